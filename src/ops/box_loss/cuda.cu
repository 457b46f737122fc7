#include "ops/box_loss/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

// With N = 5, the gradient.
template <int N, class T> __global__ void write_losses(Loss loss, Squashing steps, const T* pred, const T* target,
                                                       const T* grad, bool of_pred, T* out, int64_t count) {
  const int64_t i = thread_in_grid();
  if (i >= count) return;
  const auto result = pair_loss<N>(
      loss, steps, [&](int k) { return pred[5 * i + k]; }, [&](int k) { return target[5 * i + k]; }, of_pred,
      N ? grad[i] : T(1));
  if constexpr (N > 0) {
    for (int k = 0; k < N; ++k) out[N * i + k] = result.by[k];
  } else {
    out[i] = result.value;
  }
}

}  // namespace

void box_loss(Queue queue, const View& pred, const View& target, const View& grad, const View& out, Loss loss,
              Squashing steps, bool of_pred) {
  const int64_t count = pred.count(1);
  with_real_type(out.dtype, [&](auto real) {
    using T = decltype(real);
    launch_threads(queue, grad ? write_losses<5, T> : write_losses<0, T>, count, loss, steps, pred.dense<T>(),
                   target.dense<T>(), grad.dense<T>(), of_pred, out.dense<T>(), count);
  });
}

}  // namespace rotated_ops
