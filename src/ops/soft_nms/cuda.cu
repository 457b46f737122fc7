#include "ops/soft_nms/op.h"
#include "search/cuda_tree.cuh"

namespace rotated_ops {
namespace {

template <class T> __global__ void decay_scores(const BoxTree<T> job, const DecayRule rule, const T* scores,
                                                int64_t limit, int64_t* keep, T* kept_scores, int64_t* kept) {
  SoftNms<WarpTeam<T>>(job, rule).run(scores, limit, keep, kept_scores, kept);
}

}  // namespace

void soft_nms(Queue queue, const View& boxes, const View& scores, const View& labels, DecayRule rule, const View& keep,
              const View& kept_scores, const View& kept) {
  with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::lay_out(queue, boxes.size(0))
                         .build(queue, {boxes.dense<T>(), nullptr, boxes.dtype, labels.dense<int64_t>()});
    launch(queue, decay_scores<T>, 1, kWarpSize, job, rule, scores.dense<T>(), keep.size(0), keep.dense<int64_t>(),
           kept_scores.dense<T>(), kept.dense<int64_t>());
  });
}

}  // namespace rotated_ops
