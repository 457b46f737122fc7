#include "ops/nms/op.h"
#include "search/cpu_tree.h"

namespace rotated_ops {
namespace {

// A thread decides this many neighbouring boxes at a time, best first. They fit its cache, and only
// those near the district's border can be blocked.
constexpr int64_t kDistrict = 4096;

template <class T, class Kind>
void decide_district(const BoxTree<T, Kind>& job, const Rule<T>& rule, int64_t begin, int64_t end, int64_t limit) {
  Keyed* order = job.sorted + begin;
  for (int32_t p = int32_t(begin); p < end; ++p) order[p - begin] = {uint64_t(job.tree.rank_at(p)), p};
  sort_by_key(order, job.scratch + begin, end - begin, 1);
  const Greedy<RegisterTeam<T>, Kind> greedy(job.tree, rule, job.marks);
  // Once a district has `limit` kept boxes, none of its others can be among the best `limit`.
  for (int64_t i = 0, kept = 0; i < end - begin && kept < limit; ++i) {
    greedy.decide(order[i].index, {begin, begin + kDistrict});
    if (limit < end - begin) kept += RegisterTeam<T>::read(job.marks + order[i].key / 32) >> order[i].key % 32 & 1;
  }
}

template <class Job> int64_t list_kept(const Job& job, int64_t limit, int64_t* keep) {
  int64_t kept = 0;
  for (int64_t first = 0; first < job.tree.count; first += 32) {
    for (uint32_t bits = job.marks[first / 32]; bits && kept < limit; bits &= bits - 1) {
      keep[kept++] = job.index_of_rank[first + lowest_bit(bits)];
    }
  }
  return kept;
}

template <class T, class Kind>
void find_leaders(int threads, const BoxTree<T, Kind>& job, const Rule<T>& rule, int64_t* leaders) {
  const Greedy<RegisterTeam<T>, Kind> greedy(job.tree, rule, job.marks);
  for (int32_t leaf = 0; leaf < job.tree.items_at(0); ++leaf) greedy.reopen_kept(leaf);
  job.build_levels(threads, 1);
  job.each_box(threads, [&](int32_t position) {
    leaders[job.index_of_rank[job.tree.rank_at(position)]] = job.index_of_rank[greedy.leader_of(position)];
  });
}

}  // namespace

void nms(Queue queue, const View& shapes, const View& scores, const View& labels, SuppressionRule suppression,
         const View& keep, const View& kept, const View& leaders) {
  const int64_t count = scores.size(-1), limit = keep.size(-1);
  with_shape(shapes, [&](auto kind, auto real) {
    using Kind = decltype(kind);
    using T = decltype(real);
    const Rule<T> rule(suppression);
    const auto tree = BoxTree<T, Kind>::lay_out(count);
    for (int64_t image = 0; image < kept.count(); ++image) {
      const auto job = tree.build(queue.threads, image_input<Kind, T>(shapes, scores, labels, image));
      parallel_ranges(count, kDistrict, queue.threads,
                      [&](int64_t begin, int64_t end, int) { decide_district(job, rule, begin, end, limit); });
      kept.dense<int64_t>()[image] = list_kept(job, limit, keep.dense<int64_t>() + image * limit);
      if (leaders) find_leaders(queue.threads, job, rule, leaders.dense<int64_t>());
    }
  });
}

}  // namespace rotated_ops
