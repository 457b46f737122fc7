// A thread is an anchor.
#include "ops/match_anchors/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

template <class T> __global__ void prepare(const Matching<T> m) {
  if (thread_in_grid() < m.gt_count) m.prepare(thread_in_grid());
}

template <class T> __global__ void label(const Matching<T> m) {
  using Bits = typename Matching<T>::Bits;
  const int64_t i = thread_in_grid();
  if (i >= m.anchor_count) return;
  bool contends = false;
  const auto outcome = m.scan(read_box(m.anchors + 5 * i), [&](int64_t j, T iou) {
    // A stale value is only lower, which costs an atomic and changes nothing.
    const Bits bits = bit_cast<Bits>(iou);
    const volatile Bits* best = m.best_overlap + j;
    if (iou > 0 && bits >= *best) contends |= bits >= atomicMax(m.best_overlap + j, bits);
  });
  m.labels[i] = outcome.label, m.indices[i] = outcome.index;
  m.contending_gt[i] = contends ? int32_t(outcome.aligned_gt) : -1;
}

template <class T> __global__ void claim(const Matching<T> m) {
  const int64_t i = thread_in_grid();
  if (i >= m.anchor_count || m.contending_gt[i] < 0) return;
  m.scan(read_box(m.anchors + 5 * i), [&](int64_t j, T iou) {
    if (iou > 0 && iou == bit_cast<T>(m.best_overlap[j])) atomicMin(m.best_anchor + j, int32_t(i));
  });
}

template <class T> __global__ void promote(const Matching<T> m) {
  if (thread_in_grid() < m.gt_count) m.promote(thread_in_grid());
}

}  // namespace

void match_anchors(Queue queue, const View& anchors, const View& gt, MatchRule rule, const View& labels,
                   const View& indices) {
  match_each_image(anchors, gt, rule, labels, indices, [&](const auto& m, auto real) {
    using T = decltype(real);
    launch_threads(queue, prepare<T>, m.gt_count, m);
    launch_threads(queue, label<T>, m.anchor_count, m);
    launch_threads(queue, claim<T>, m.anchor_count, m);
    launch_threads(queue, promote<T>, m.gt_count, m);
  });
}

}  // namespace rotated_ops
