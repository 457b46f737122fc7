// A lane is a pair.
#include "ops/box_loss/op.h"
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/parallel.h"

namespace rotated_ops {
namespace {

// With N = 5, the gradient.
template <int N, class T> RO_FLATTEN void fill_range(Loss loss, Squashing steps, const T* pred, const T* target,
                                                     const T* grad, bool of_pred, T* out, int64_t begin, int64_t end) {
  using V = Pack<T>;
  for (int64_t i = begin; i < end; i += kLanes<T>) {
    V p[5], t[5];
    for (int k = 0; k < 5; ++k)
      p[k] = fields_of<5>(pred + 5 * i, end - i)(k), t[k] = fields_of<5>(target + 5 * i, end - i)(k);
    const V upstream = N ? fields_of<1>(grad + i, end - i)(0) : V(1);
    const auto result =
        pair_loss<N>(loss, steps, [&](int k) { return p[k]; }, [&](int k) { return t[k]; }, of_pred, upstream);
    if constexpr (N > 0) {
      store_rows(result.by, out + 5 * i, end - i);
    } else {
      store_first(result.value, out + i, int(end - i));
    }
  }
}

}  // namespace

void box_loss(Queue queue, const View& pred, const View& target, const View& grad, const View& out, Loss loss,
              Squashing steps, bool of_pred) {
  const int64_t count = pred.count(1);
  with_real_type(out.dtype, [&](auto real) {
    using T = decltype(real);
    parallel_ranges(count, 2048, threads_for(queue.threads, 8.0 * count), [&](int64_t begin, int64_t end, int) {
      (grad ? fill_range<5, T> : fill_range<0, T>)(loss, steps, pred.dense<T>(), target.dense<T>(), grad.dense<T>(),
                                                   of_pred, out.dense<T>(), begin, end);
    });
  });
}

}  // namespace rotated_ops
