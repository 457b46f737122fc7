// A lane is an anchor.
#include <algorithm>

#include "ops/match_anchors/op.h"
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/parallel.h"

namespace rotated_ops {
namespace {

// Stores `value` while replaces(value, stored).
template <class U, class F> void improve(U* word, U value, F replaces) {
  U stored = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (replaces(value, stored) &&
         !__atomic_compare_exchange_n(word, &stored, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

// The lanes that overlap gt j at least as much as any anchor so far.
template <class T> RO_INLINE uint32_t leading(const Matching<T>& m, int64_t j, Pack<T> iou) {
  const T best = bit_cast<T>(__atomic_load_n(m.best_overlap + j, __ATOMIC_RELAXED));
  return ((iou >= Pack<T>(best)) & (iou > Pack<T>(0))).bits();
}

template <class T> RO_FLATTEN void label(const Matching<T>& m, int64_t first, int count) {
  uint32_t contenders = 0;
  const auto outcome = m.scan(load_boxes(m.anchors + 5 * first, count), [&](int64_t j, Pack<T> iou) {
    const uint32_t lanes = leading(m, j, iou);
    if (!lanes) return;
    contenders |= lanes;
    const T highest = reduce(iou, [](Pack<T> a, Pack<T> b) { return hi(a, b); });
    improve(m.best_overlap + j, bit_cast<typename Matching<T>::Bits>(highest), std::greater<>());
  });
  for (int lane = 0; lane < count; ++lane) {
    m.labels[first + lane] = outcome.label[lane], m.indices[first + lane] = outcome.index[lane];
    m.contending_gt[first + lane] = contenders >> lane & 1 ? int32_t(outcome.aligned_gt[lane]) : -1;
  }
}

template <class T> RO_FLATTEN void claim(const Matching<T>& m, int64_t first, int count) {
  if (*std::max_element(m.contending_gt + first, m.contending_gt + first + count) < 0) return;
  m.scan(load_boxes(m.anchors + 5 * first, count), [&](int64_t j, Pack<T> iou) {
    if (const uint32_t lanes = leading(m, j, iou))
      improve(m.best_anchor + j, int32_t(first + lowest_bit(lanes)), std::less<>());
  });
}

}  // namespace

void match_anchors(Queue queue, const View& anchors, const View& gt, MatchRule rule, const View& labels,
                   const View& indices) {
  match_each_image(anchors, gt, rule, labels, indices, [&](const auto& m, auto real) {
    using T = decltype(real);
    const int threads = threads_for(queue.threads, m.anchor_count * (4 + 0.3 * m.gt_count));
    for (int64_t j = 0; j < m.gt_count; ++j) m.prepare(j);
    for (auto step : {label<T>, claim<T>}) {
      parallel_ranges(m.anchor_count, kLanes<T>, threads,
                      [&](int64_t begin, int64_t end, int) { step(m, begin, int(end - begin)); });
    }
    for (int64_t j = 0; j < m.gt_count; ++j) m.promote(j);
  });
}

}  // namespace rotated_ops
