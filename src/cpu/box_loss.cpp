// A lane is a pair.
#include "geometry/box_loss.h"

#include "cpu/boxes.h"
#include "cpu/parallel.h"
#include "kernels.h"

namespace rotated_ops {
namespace {

// With N = 5, the gradient.
template <int N, class T> RO_FLATTEN void fill_range(Loss loss, const T* pred, const T* target, const T* grad,
                                                     bool of_pred, T* out, int64_t begin, int64_t end) {
  using V = Pack<T>;
  for (int64_t i = begin; i < end; i += kLanes<T>) {
    V p[5], t[5];
    for (int k = 0; k < 5; ++k)
      p[k] = fields_of<5>(pred + 5 * i, end - i)(k), t[k] = fields_of<5>(target + 5 * i, end - i)(k);
    const V upstream = N ? fields_of<1>(grad + i, end - i)(0) : V(1);
    const auto result = pair_loss<N>(loss, [&](int k) { return p[k]; }, [&](int k) { return t[k]; }, of_pred, upstream);
    if constexpr (N > 0) {
      store_rows(result.by, out + 5 * i, end - i);
    } else {
      store_first(result.value, out + i, int(end - i));
    }
  }
}

}  // namespace

void box_loss(Queue queue, Dtype dtype, Loss loss, const void* pred, const void* target, const void* grad, bool of_pred,
              void* out, int64_t count) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    parallel_ranges(count, 2048, threads_for(queue.threads, 8.0 * count), [&](int64_t begin, int64_t end, int) {
      (grad ? fill_range<5, T> : fill_range<0, T>)(loss, static_cast<const T*>(pred), static_cast<const T*>(target),
                                                   static_cast<const T*>(grad), of_pred, static_cast<T*>(out), begin,
                                                   end);
    });
  });
}

}  // namespace rotated_ops
