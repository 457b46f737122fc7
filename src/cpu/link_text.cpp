#include "cpu/box_tree.h"
#include "search/lines.h"

namespace rotated_ops {

void link_lines(Queue queue, Dtype dtype, const void* segments, int64_t count, LinkRule link_rule, void* workspace,
                int64_t* roots) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::build(queue.threads, {static_cast<const T*>(segments)}, count, workspace);
    const LineGroups<RegisterTeam<T>> groups{job.tree};
    const Collinearity<T> rule(link_rule);
    job.each_box(queue.threads, [&](int32_t position) { groups.link(position, rule); });
    job.each_box(queue.threads, [&](int32_t index) { roots[index] = groups.root_of(index); });
  });
}

void link_in_order(Queue queue, Dtype dtype, const void* squares, void* proposals, int64_t count, double max_angle,
                   void* workspace, int64_t* roots) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::build(queue.threads, {static_cast<const T*>(squares)}, count, workspace);
    job.each_box(queue.threads, [&](int32_t position) { job.locate(position); });
    merge_in_order(job.tree, job.position_of_rank, static_cast<T*>(proposals), max_angle, roots);
  });
}

}  // namespace rotated_ops
