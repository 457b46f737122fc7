#include "cpu/box_tree.h"
#include "search/decay.h"

namespace rotated_ops {

void soft_nms(Queue queue, Dtype dtype, const void* boxes, const void* scores, const int64_t* labels, int64_t count,
              DecayRule rule, int64_t limit, void* workspace, int64_t* keep, void* kept_scores, int64_t* kept) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    const auto job =
        BoxTree<T>::build(queue.threads, {static_cast<const T*>(boxes), nullptr, dtype, labels}, count, workspace);
    job.each_box(queue.threads, [&](int32_t position) { job.locate(position); });
    Decay<RegisterTeam<T>>(job, rule).run(static_cast<const T*>(scores), limit, keep, static_cast<T*>(kept_scores),
                                          kept);
  });
}

}  // namespace rotated_ops
