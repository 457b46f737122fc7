// A lane is an anchor.
#include <vector>

#include "ops/match_anchors/op.h"
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/sort.h"

namespace rotated_ops {
namespace {

// The first of a gt's best anchors, among those that one thread has seen.
template <class T> struct Leader {
  T overlap = 0;
  int32_t anchor = Matching<T>::kNoAnchor;

  void offer(Leader other) {
    if (other.overlap > overlap || (other.overlap == overlap && other.anchor < anchor)) *this = other;
  }
};

template <class T> RO_INLINE T record_of(const Matching<T>& m, int64_t j) {
  return bit_cast<T>(__atomic_load_n(m.best_overlap + j, __ATOMIC_RELAXED));
}

// An anchor that meets many gt is mostly larger than they are. Its best are then among the first, and rule out the
// rest.
template <class T> void prepare_largest_first(const Matching<T>& m) {
  const Scratch<Keyed> memory(2 * m.gt_count);
  Keyed* order = memory.data();
  for (int32_t j = 0; j < m.gt_count; ++j)
    order[j] = {score_key(m.gt[5 * int64_t(j) + 2] * m.gt[5 * int64_t(j) + 3]), j};
  sort_by_key(order, order + m.gt_count, m.gt_count, 1);
  for (int64_t j = 0; j < m.gt_count; ++j) m.prepare(j, order[j].index);
}

// Calls lead(j, overlap, lane) where the best lane overlaps gt j at least as much as any anchor so far. A
// register of gt at a time is first tested against all lanes together, by place and by area.
template <class T, class Scan, class Lead> RO_INLINE void scan_gt(const Matching<T>& m, Scan& scan, Lead lead) {
  using V = Pack<T>;
  // A lane that is NaN overlaps nothing by more than 0, so it may be left out.
  const V far(kInfinity<T>);
  const auto lowest = [&](V v) { return V(reduce(lo(v, far), [](V a, V b) { return lo(a, b); })); };
  const auto highest = [&](V v) { return V(reduce(hi(v, -far), [](V a, V b) { return hi(a, b); })); };
  const Bounds<V> own = bounds_of(scan.anchor);
  const Bounds<V> around{lowest(own.left), highest(own.right), lowest(own.top), highest(own.bottom)};
  const V least_area = lowest(scan.anchor.w * scan.anchor.h), most_area = highest(scan.anchor.w * scan.anchor.h);
  V weakest = lowest(scan.aligned.overlap);
  for (int64_t first = 0; first < m.gt_count; first += kLanes<T>) {
    const auto load = [&](const T* all) { return V::load(all + first); };
    uint32_t near = may_meet(around, map_fields(m.bounds, load)).bits() & first_bits(m.gt_count - first);
    if (!near) continue;
    const V records = V::generate([&](int lane) { return record_of(m, lo(first + lane, m.gt_count - 1)); });
    near &= ~sizes_keep_iou_below(least_area, most_area, load(m.areas), lo(weakest, records)).bits();
    for (; near; near &= near - 1) {
      const int64_t j = first + lowest_bit(near);
      const T record = records[lowest_bit(near)];
      m.meet(scan, j, record, [&](V iou) {
        weakest = lowest(scan.aligned.overlap);
        if (!any((iou >= V(record)) & (iou > V(0)))) return;
        const V best = highest(iou);
        lead(j, best[0], lowest_bit((iou == best).bits()));
      });
    }
  }
}

template <class T> RO_FLATTEN void label(const Matching<T>& m, int64_t first, int count, Leader<T>* leaders) {
  typename Matching<T>::template Scan<Pack<T>> scan{load_boxes(m.anchors + 5 * first, count)};
  scan_gt(m, scan, [&](int64_t j, T overlap, int lane) {
    leaders[j].offer({overlap, int32_t(first + lane)});
    // This may overwrite another thread's higher record, which only costs time.
    __atomic_store_n(m.best_overlap + j, bit_cast<typename Matching<T>::Bits>(overlap), __ATOMIC_RELAXED);
  });
  const auto outcome = m.outcome_of(scan);
  for (int lane = 0; lane < count; ++lane) {
    m.labels[first + lane] = outcome.label[lane], m.indices[first + lane] = outcome.index[lane];
    m.contending_gt[first + lane] = int32_t(scan.aligned.gt[lane]);
  }
}

}  // namespace

void match_anchors(Queue queue, const View& anchors, const View& gt, MatchRule rule, const View& labels,
                   const View& indices) {
  with_matching(anchors, gt, rule, labels, indices, [&](const auto& batch, auto real) {
    using T = decltype(real);
    const int threads = threads_for(queue.threads, batch.anchor_count * (4 + 0.1 * batch.gt_count));
    for (int64_t image = 0; image < batch.images; ++image) {
      const Matching<T> m = batch.of_image(image);
      prepare_largest_first(m);
      std::vector<Leader<T>> leaders(threads * m.gt_count);
      parallel_ranges(m.anchor_count, kLanes<T>, threads, [&](int64_t begin, int64_t end, int worker) {
        label(m, begin, int(end - begin), leaders.data() + worker * m.gt_count);
      });
      for (int64_t j = 0; j < m.gt_count; ++j) {
        for (int worker = 1; worker < threads; ++worker) leaders[j].offer(leaders[worker * m.gt_count + j]);
        m.best_anchor[j] = leaders[j].anchor, m.promote(j);
      }
    }
  });
}

}  // namespace rotated_ops
