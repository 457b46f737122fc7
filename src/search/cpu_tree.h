// Builds the search tree with a SIMD register as the team.
#pragma once

#include "runtime/cpu/memory.h"
#include "runtime/cpu/simd.h"
#include "runtime/cpu/sort.h"
#include "search/job.h"

namespace rotated_ops {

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

  static RO_INLINE void poll() { poll_interrupt(); }

  // Words that other teams use at the same time.
  template <class U> static RO_INLINE U read(const U* word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
  template <class U> static RO_INLINE void write(U* word, U value) { __atomic_store(word, &value, __ATOMIC_RELAXED); }
  static RO_INLINE void acquire() { __atomic_thread_fence(__ATOMIC_ACQUIRE); }
  static RO_INLINE void set_bits(uint32_t* word, uint32_t bits) { __atomic_fetch_or(word, bits, __ATOMIC_RELAXED); }
  static RO_INLINE bool replace(int32_t* word, int32_t expected, int32_t value) {
    return __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  }
  // Returns the bits that remain.
  static RO_INLINE uint32_t clear_bits(uint32_t* word, uint32_t bits) {
    return __atomic_and_fetch(word, ~bits, __ATOMIC_ACQ_REL);
  }
};

template <class T, class Kind = Boxes> struct BoxTree : TreeJob<RegisterTeam<T>, Kind> {
  using Team = RegisterTeam<T>;
  Keyed* scratch;

  BoxTree(int64_t count, Workspace& workspace)
      : TreeJob<Team, Kind>(count, workspace), scratch(workspace.take<Keyed>(count)) {}

  static BoxTree lay_out(int64_t count) {
    // Huge pages would save a few percent, and now and then stall a call for as long again as it takes.
    return with_workspace([&](Workspace& workspace) { return BoxTree(count, workspace); });
  }

  // A tree that is laid out can be built again and again.
  BoxTree build(int threads, TreeInput<T> input) const {
    BoxTree job = *this;
    const int64_t count = job.tree.count;
    job.input = input;
    if (input.scores) {
      job.each_box(threads, [&](int32_t i) { job.key_by_score(i); });
      sort_by_key(job.sorted, job.scratch, count, threads);
    }
    job.each_box(threads, [&](int32_t i) { job.key_by_place(i); });
    if (job.needs_place_order()) sort_by_key(job.sorted, job.scratch, count, threads, /*exact=*/false);
    job.build_levels(threads, 0);
    return job;
  }

  void build_levels(int threads, int first) const {
    for (int level = first; level <= this->tree.top; ++level) {
      parallel_ranges(this->tree.items_at(level), 256, threads,
                      [&](int64_t begin, int64_t end, int) { build_items(level, begin, end); });
    }
  }

  template <class F> void each_box(int threads, F step) const {
    parallel_ranges(this->tree.count, 4096, threads, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) step(int32_t(i));
    });
  }

 private:
  RO_FLATTEN void build_items(int level, int64_t begin, int64_t end) const {
    for (int64_t i = begin; i < end; ++i) {
      // A leaf gathers its boxes from all over the input.
      const int64_t ahead = (i + 2) * kLanes<T>;
      for (int64_t p = ahead; level == 0 && p < lo<int64_t>(ahead + kLanes<T>, this->tree.count); ++p) {
        const int64_t index = this->sorted[p].index;
        __builtin_prefetch(this->input.boxes + Kind::kFields * index + 2),
            __builtin_prefetch(this->rank_of_index + index);
      }
      this->build_item(level, int32_t(i));
    }
  }
};

}  // namespace rotated_ops
