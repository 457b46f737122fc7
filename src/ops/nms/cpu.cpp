#include "ops/nms/cpu_pairs.h"
#include "ops/nms/greedy.h"
#include "ops/nms/op.h"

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

// Returns how many it has put in `keep`.
template <class T, class Kind>
int64_t suppress(int threads, const BoxTree<T, Kind>& job, const Rule<T>& rule, int64_t limit, int64_t* keep) {
  const int64_t count = job.tree.count;
  const bool stops_early = 4 * limit < lo(count, kDistrict);
  if (stops_early || !SparseScene<T, Kind>(job, rule).decide(threads)) {
    parallel_ranges(count, kDistrict, threads,
                    [&](int64_t begin, int64_t end, int) { decide_district(job, rule, begin, end, limit); });
  }
  return list_kept(job, limit, keep);
}

// One image of a batch at a time, in memory that serves them all.
template <class T> class Screener {
 public:
  Screener(int64_t count, int64_t most, Workspace& workspace)
      : count_(count),
        most_(most),
        order_(workspace.take<Keyed>(count)),
        scratch_(workspace.take<Keyed>(count)),
        boxes_(workspace.take<T>(5 * most)),
        labels_(workspace.take<int64_t>(most)),
        room_for_tree_(workspace) {
    BoxTree<T>(most, workspace);
  }

  int64_t run(int threads, const T* boxes, const int64_t* labels, const Ranking& ranking, int64_t image,
              const Rule<T>& rule, int64_t limit, int64_t* keep) const {
    const int64_t first = image * count_;
    int64_t candidates = 0;
    for (int32_t i = 0; i < count_; ++i) {
      order_[candidates] = {ranking.key(first + i), i};
      candidates += ranking.takes_part(order_[candidates].key);
    }
    if (candidates == 0) return 0;
    sort_by_key(order_, scratch_, candidates, threads);
    candidates = lo(candidates, most_);
    for (int64_t rank = 0; rank < candidates; ++rank) {
      std::copy_n(boxes + 5 * (first + order_[rank].index), 5, boxes_ + 5 * rank);
      if (labels) labels_[rank] = labels[first + order_[rank].index];
    }
    Workspace room = room_for_tree_;
    const auto job = BoxTree<T>(candidates, room).build(threads, {boxes_, nullptr, {}, labels ? labels_ : nullptr});
    const int64_t kept = suppress(threads, job, rule, limit, keep);
    for (int64_t i = 0; i < kept; ++i) keep[i] = order_[keep[i]].index;
    return kept;
  }

 private:
  int64_t count_, most_;
  Keyed *order_, *scratch_;
  T* boxes_;
  int64_t* labels_;
  Workspace room_for_tree_;
};

}  // namespace

int64_t nms(Queue queue, const View& shapes, const View& scores, const View& labels, SuppressionRule suppression,
            const View& keep, const View& leaders) {
  if (!scores.is_contiguous()) throw std::logic_error("rotated-ops: a kernel got scores that are not contiguous");
  const auto run = [&](auto kind, const auto* fields) {
    using T = std::decay_t<decltype(*fields)>;
    const auto job = BoxTree<T, decltype(kind)>::lay_out(scores.count())
                         .build(queue.threads, {fields, scores.data, scores.dtype, labels.dense<int64_t>()});
    const Rule<T> rule(suppression);
    const int64_t kept = suppress(queue.threads, job, rule, keep.count(), keep.dense<int64_t>());
    if (leaders) find_leaders(queue.threads, job, rule, leaders.dense<int64_t>());
    return kept;
  };
  if (shapes.size(-1) == Boxes::kFields)
    return with_real_type(shapes.dtype, [&](auto real) { return run(Boxes(), shapes.dense<decltype(real)>()); });
  if (shapes.dtype == Dtype::float64) return run(Quads(), shapes.dense<double>());

  // Halfway to the next float32, float64 decides as quad_iou's rounded result would.
  const float rounded = float(suppression.threshold);
  suppression.threshold = (double(rounded) + std::nextafter(rounded, 1.0f)) / 2;
  double* wide = with_workspace([&](Workspace& workspace) { return workspace.take<double>(shapes.count()); });
  std::copy_n(shapes.dense<float>(), shapes.count(), wide);
  return run(Quads(), wide);
}

void nms_padded(Queue queue, const View& boxes, const View& scores, const View& labels, SuppressionRule suppression,
                Screening screening, const View& keep, const View& kept) {
  const int64_t images = scores.size(0), count = scores.size(1), limit = keep.size(1);
  const Ranking ranking(scores, screening.min_score);
  // Threads share out the images if there are enough, and otherwise each image.
  const int threads = threads_for(queue.threads, 100.0 * images * count);
  const bool by_image = images >= 2 * threads || count < 2 * kDistrict;
  const int workers = by_image && images > 1 ? threads : 1;
  with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    const auto screeners = with_workspace([&](Workspace& workspace) {
      std::vector<Screener<T>> all;
      for (int i = 0; i < workers; ++i) all.emplace_back(count, screening.most, workspace);
      return all;
    });
    const Rule<T> rule(suppression);
    parallel_for(images, workers, [&](int64_t image, int worker) {
      int64_t* row = keep.dense<int64_t>() + image * limit;
      const int64_t filled = kept.dense<int64_t>()[image] = screeners[worker].run(
          by_image ? 1 : threads, boxes.dense<T>(), labels.dense<int64_t>(), ranking, image, rule, limit, row);
      std::fill(row + filled, row + limit, -1);
    });
  });
}

}  // namespace rotated_ops
