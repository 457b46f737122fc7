#include "ops/link_text/op.h"
#include "search/cpu_tree.h"

namespace rotated_ops {

void link_text(Queue queue, const View& segments, LinkRule link_rule, const View& roots) {
  with_real_type(segments.dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::lay_out(roots.count()).build(queue.threads, {segments.dense<T>()});
    const LineGroups<RegisterTeam<T>> groups{job.tree};
    const Collinearity<T> rule(link_rule);
    int64_t* out = roots.dense<int64_t>();
    job.each_box(queue.threads, [&](int32_t position) { groups.link(position, rule); });
    job.each_box(queue.threads, [&](int32_t index) { out[index] = groups.root_of(index); });
  });
}

void link_text_paper(Queue queue, const View& squares, const View& proposals, double max_angle, const View& roots) {
  with_real_type(squares.dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::lay_out(roots.count()).build(queue.threads, {squares.dense<T>()});
    job.each_box(queue.threads, [&](int32_t position) { job.locate(position); });
    merge_in_order(job.tree, job.position_of_rank, proposals.dense<T>(), max_angle, roots.dense<int64_t>());
  });
}

}  // namespace rotated_ops
