// A thread is an anchor of one image, and each launch serves the whole batch.
#include "ops/match_anchors/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

// Calls lead(j, overlap) where the anchor overlaps gt j at least as much as any anchor so far.
template <class T, class Scan, class Lead> RO_TEAM void scan_gt(const Matching<T>& m, Scan& scan, Lead lead) {
  using Bits = typename Matching<T>::Bits;
  const Bounds<T> own = bounds_of(scan.anchor);
  for (int64_t j = 0; j < m.gt_count; ++j) {
    if (!may_meet(own, map_fields(m.bounds, [&](const T* all) { return all[j]; }))) continue;
    const T record = bit_cast<T>(Bits(*static_cast<const volatile Bits*>(m.best_overlap + j)));
    m.meet(scan, j, record, [&](T iou) {
      if (iou > 0 && iou >= record) lead(j, bit_cast<Bits>(iou));
    });
  }
}

template <class T> __global__ void prepare(const Matching<T> batch) {
  if (thread_in_grid() >= batch.images * batch.gt_count) return;
  const int64_t j = thread_in_grid() % batch.gt_count;
  batch.of_image(thread_in_grid() / batch.gt_count).prepare(j, j);
}

template <class T> __global__ void label(const Matching<T> batch) {
  if (thread_in_grid() >= batch.images * batch.anchor_count) return;
  const Matching<T> m = batch.of_image(thread_in_grid() / batch.anchor_count);
  const int64_t i = thread_in_grid() % m.anchor_count;
  bool contends = false;
  typename Matching<T>::template Scan<T> scan{read_box(m.anchors + 5 * i)};
  scan_gt(m, scan, [&](int64_t j, auto bits) { contends |= bits >= atomicMax(m.best_overlap + j, bits); });
  const auto outcome = m.outcome_of(scan);
  m.labels[i] = outcome.label, m.indices[i] = outcome.index;
  m.contending_gt[i] = contends ? int32_t(scan.aligned.gt) : -1;
}

template <class T> __global__ void claim(const Matching<T> batch) {
  if (thread_in_grid() >= batch.images * batch.anchor_count || batch.contending_gt[thread_in_grid()] < 0) return;
  const Matching<T> m = batch.of_image(thread_in_grid() / batch.anchor_count);
  const int64_t i = thread_in_grid() % m.anchor_count;
  // With bests that nothing beats, only the gt's records can make the scan measure a pair.
  typename Matching<T>::template Scan<T> scan{read_box(m.anchors + 5 * i), {T(2)}, {T(2)}};
  scan_gt(m, scan, [&](int64_t j, auto) { atomicMin(m.best_anchor + j, int32_t(i)); });
}

template <class T> __global__ void promote(const Matching<T> batch) {
  if (thread_in_grid() >= batch.images * batch.gt_count) return;
  batch.of_image(thread_in_grid() / batch.gt_count).promote(thread_in_grid() % batch.gt_count);
}

}  // namespace

void match_anchors(Queue queue, const View& anchors, const View& gt, MatchRule rule, const View& labels,
                   const View& indices) {
  with_matching(anchors, gt, rule, labels, indices, [&](const auto& batch, auto real) {
    using T = decltype(real);
    launch_threads(queue, prepare<T>, batch.images * batch.gt_count, batch);
    launch_threads(queue, label<T>, batch.images * batch.anchor_count, batch);
    launch_threads(queue, claim<T>, batch.images * batch.anchor_count, batch);
    launch_threads(queue, promote<T>, batch.images * batch.gt_count, batch);
  });
}

}  // namespace rotated_ops
