#include "ops/soft_nms/op.h"
#include "search/cpu_tree.h"

namespace rotated_ops {

int64_t soft_nms(Queue queue, const View& boxes, const View& scores, const View& labels, DecayRule rule,
                 const View& keep, const View& kept_scores) {
  return with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::lay_out(boxes.size(0))
                         .build(queue.threads, {boxes.dense<T>(), nullptr, boxes.dtype, labels.dense<int64_t>()});
    job.each_box(queue.threads, [&](int32_t position) { job.locate(position); });
    return SoftNms<RegisterTeam<T>>(job, rule).run(scores.dense<T>(), keep.size(0), keep.dense<int64_t>(),
                                                   kept_scores.dense<T>());
  });
}

}  // namespace rotated_ops
