#include "cpu/memory.h"
#include "cpu/simd.h"
#include "cpu/sort.h"
#include "suppression/job.h"

namespace rotated_ops {
namespace {

template <class T> struct RegisterTeam {
  using Real = T;
  using Reals = Pack<T>;
  static constexpr int kLog2Width = __builtin_ctz(kLanes<T>);
  template <class U> using Lanes = Like<Reals, U>;

  template <class F> static RO_INLINE auto generate(F function) {
    return Lanes<decltype(function(0))>::generate(function);
  }
  template <class U> static RO_INLINE Lanes<U> load(const U* lanes) { return Lanes<U>::load(lanes); }
  template <class U> static RO_INLINE void store(U* lanes, Lanes<U> value) { value.store(lanes); }
  static RO_INLINE uint32_t vote(Mask<kLanes<T>> mask) { return mask.bits(); }
  template <class V> static RO_INLINE auto lowest(V v) {
    return reduce(v, [](V a, V b) { return lo(a, b); });
  }
  template <class V> static RO_INLINE auto highest(V v) {
    return reduce(v, [](V a, V b) { return hi(a, b); });
  }

  // Words that other teams use at the same time.
  template <class U> static RO_INLINE U read(const U* word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
  template <class U> static RO_INLINE void write(U* word, U value) { __atomic_store(word, &value, __ATOMIC_RELAXED); }
  static RO_INLINE void acquire() { __atomic_thread_fence(__ATOMIC_ACQUIRE); }
  static RO_INLINE void set_bits(uint32_t* word, uint32_t bits) { __atomic_fetch_or(word, bits, __ATOMIC_RELAXED); }
  // Returns the bits that remain.
  static RO_INLINE uint32_t clear_bits(uint32_t* word, uint32_t bits) {
    return __atomic_and_fetch(word, ~bits, __ATOMIC_ACQ_REL);
  }
};

// A thread decides this many neighbouring boxes at a time, best first. They fit its cache, and only
// those near the district's border can be blocked.
constexpr int64_t kDistrict = 4096;

template <class T> struct Job : NmsJob<RegisterTeam<T>> {
  Keyed* scratch;

  Job(int64_t count, Workspace& workspace)
      : NmsJob<RegisterTeam<T>>(count, workspace), scratch(workspace.take<Keyed>(count)) {}

  RO_FLATTEN void build_items(int level, int64_t begin, int64_t end) const {
    for (int64_t i = begin; i < end; ++i) {
      if (level == 0) prefetch_leaf(i + 2);
      this->build(level, int32_t(i));
    }
  }

  // A leaf gathers its boxes from all over the input.
  void prefetch_leaf(int64_t leaf) const {
    for (int64_t p = leaf * kLanes<T>; p < lo<int64_t>((leaf + 1) * kLanes<T>, this->tree.count); ++p) {
      const int64_t index = this->sorted[p].index;
      __builtin_prefetch(this->boxes + 5 * index + 2), __builtin_prefetch(this->rank_of_index + index);
    }
  }

  void build_tree(int threads, const void* scores, Dtype score_dtype) const {
    const auto each_box = [&](auto step) {
      parallel_ranges(this->tree.count, kDistrict, threads, [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) step(int32_t(i));
      });
    };
    const auto& tree = this->tree;
    each_box([&](int32_t i) { this->key_by_score(i, scores, score_dtype); });
    sort_by_key(this->sorted, scratch, tree.count, threads);
    each_box([&](int32_t i) { this->key_by_place(i); });
    if (this->needs_place_order()) sort_by_key(this->sorted, scratch, tree.count, threads);
    for (int level = 0; level <= tree.top; ++level) {
      parallel_ranges(tree.items_at(level), 256, threads,
                      [&](int64_t begin, int64_t end, int) { build_items(level, begin, end); });
    }
  }

  void decide_district(const Rule<T>& rule, int64_t begin, int64_t end, int64_t limit) const {
    const auto& tree = this->tree;
    Keyed* order = this->sorted + begin;
    for (int32_t p = int32_t(begin); p < end; ++p) order[p - begin] = {uint64_t(tree.rank_at(p)), p};
    sort_by_key(order, scratch + begin, end - begin, 1);
    const Greedy<RegisterTeam<T>> greedy(tree, rule);
    // Once a district has `limit` kept boxes, none of its others can be among the best `limit`.
    for (int64_t i = 0, kept = 0; i < end - begin && kept < limit; ++i) {
      greedy.decide(order[i].index, {begin, begin + kDistrict});
      if (limit < end - begin) kept += RegisterTeam<T>::read(tree.kept + order[i].key / 32) >> order[i].key % 32 & 1;
    }
  }

  int64_t list_kept(int64_t limit, int64_t* keep) const {
    int64_t kept = 0;
    for (int64_t first = 0; first < this->tree.count; first += 32) {
      for (uint32_t bits = this->tree.kept[first / 32]; bits && kept < limit; bits &= bits - 1) {
        keep[kept++] = this->index_of_rank[first + lowest_bit(bits)];
      }
    }
    return kept;
  }
};

}  // namespace

int64_t nms_workspace_bytes(Queue, Dtype dtype, int64_t count) {
  Workspace workspace;
  with_real_type(dtype, [&](auto real) { Job<decltype(real)>(count, workspace); });
  return workspace.bytes();
}

void nms(Queue queue, Dtype dtype, const void* boxes, Dtype score_dtype, const void* scores, const int64_t* labels,
         int64_t count, SuppressionRule suppression_rule, int64_t limit, void* buffer, int64_t* keep, int64_t* kept) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    Workspace workspace(buffer);
    Job<T> job(count, workspace);
    prefer_huge_pages(buffer, workspace.bytes());
    job.boxes = static_cast<const T*>(boxes), job.labels = labels;
    const Rule<T> rule(suppression_rule);
    job.build_tree(queue.threads, scores, score_dtype);
    parallel_ranges(count, kDistrict, queue.threads,
                    [&](int64_t begin, int64_t end, int) { job.decide_district(rule, begin, end, limit); });
    *kept = job.list_kept(limit, keep);
  });
}

}  // namespace rotated_ops
