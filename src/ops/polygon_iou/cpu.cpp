// A lane is an edge.
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd.h"

// After simd.h, whose overloads its templates call.
#include "ops/polygon_iou/op.h"

namespace rotated_ops {
namespace {

PolygonPairs prepare(Queue queue, const View& a, const View& b) {
  const PolygonPairs pairs = with_workspace([&](Workspace& space) { return PolygonPairs(a, b, space); });
  const int threads = threads_for(queue.threads, 3.0 * (a.count(1) + b.count(1)));
  parallel_ranges(pairs.count(), ceil_div(4096, pairs.a.size), threads, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) pairs.prepare(i);
  });
  return pairs;
}

// Roughly, in nanoseconds, if a pair meets.
int64_t cost_of_a_pair(const PolygonPairs& pairs) { return 10 * (pairs.a.size + pairs.b.size); }

template <class T>
RO_FLATTEN void fill_range(const PolygonPairs& pairs, Mode mode, T* out, int64_t begin, int64_t end) {
  using V = Pack<double>;
  constexpr int kBatch = 256;
  for (int64_t i = begin / pairs.columns; begin < end; ++i) {
    const int64_t row_end = lo((i + 1) * pairs.columns, end), shift = pairs.first_column(i) - i * pairs.columns;
    const Summary& own = pairs.a.summaries[i];
    // Most pairs of a matrix are apart. They are sorted out with no branch.
    for (int met[kBatch]; begin < row_end; begin = lo(begin + kBatch, row_end)) {
      int count = 0;
      const Summary* others = pairs.b.summaries + (begin + shift);
      for (int k = 0; k < lo<int64_t>(kBatch, row_end - begin); ++k) {
        out[begin + k] = T(overlap_if_apart(own, others[k]));
        met[count] = k, count += polygon_detail::meet(own.bounds, others[k].bounds);
      }
      for (int k = 0; k < count; ++k) {
        out[begin + met[k]] = T(polygon_overlap<V>(pairs, i, begin + met[k] + shift, mode, poll_interrupt));
      }
    }
  }
}

}  // namespace

void polygon_iou(Queue queue, const View& a, const View& b, const View& out, Mode mode) {
  const PolygonPairs pairs = prepare(queue, a, b);
  const int64_t cost = cost_of_a_pair(pairs);
  with_real_type(out.dtype, [&](auto real) {
    auto* ratios = out.dense<decltype(real)>();
    parallel_ranges(out.count(), ceil_div(1 << 16, cost), threads_for(queue.threads, 0.2 * cost * out.count()),
                    [&](int64_t begin, int64_t end, int) { fill_range(pairs, mode, ratios, begin, end); });
  });
}

void polygon_iou_backward(Queue queue, const View& own, const View& other, const View& grad, const View& out, Mode mode,
                          bool own_is_first) {
  const PolygonPairs pairs = prepare(queue, own, other);
  const int64_t cost = cost_of_a_pair(pairs) * pairs.columns;
  const double* upstream = grad.dense<double>();
  double* slopes = out.dense<double>();
  const int threads = threads_for(queue.threads, 0.5 * cost * pairs.a.count);
  parallel_ranges(pairs.a.count, ceil_div(1 << 15, cost), threads, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = pairs.first_column(i);
      for (int64_t j = 0; j < pairs.columns; ++j) {
        if (j % 1024 == 1023) poll_interrupt();
        add_polygon_gradient<Pack<double>>(pairs, i, first + j, mode, own_is_first, upstream[i * pairs.columns + j],
                                           slopes + 2 * pairs.a.size * i, poll_interrupt);
      }
    }
  });
}

}  // namespace rotated_ops
