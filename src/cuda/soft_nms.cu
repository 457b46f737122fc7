#include "cuda/box_tree.cuh"
#include "search/decay.h"

namespace rotated_ops {
namespace {

template <class T> __global__ void decay_scores(const BoxTree<T> job, const DecayRule rule, const T* scores,
                                                int64_t limit, int64_t* keep, T* kept_scores, int64_t* kept) {
  Decay<WarpTeam<T>>(job, rule).run(scores, limit, keep, kept_scores, kept);
}

}  // namespace

void soft_nms(Queue queue, Dtype dtype, const void* boxes, const void* scores, const int64_t* labels, int64_t count,
              DecayRule rule, int64_t limit, void* workspace, int64_t* keep, void* kept_scores, int64_t* kept) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::build(queue, {static_cast<const T*>(boxes), nullptr, dtype, labels}, count, workspace);
    launch(queue, decay_scores<T>, 1, kWarpSize, job, rule, static_cast<const T*>(scores), limit, keep,
           static_cast<T*>(kept_scores), kept);
  });
}

}  // namespace rotated_ops
