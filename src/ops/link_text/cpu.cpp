#include "ops/link_text/op.h"
#include "ops/link_text/paper.h"
#include "search/cpu_tree.h"

namespace rotated_ops {
namespace {

template <class T> struct CpuLinker {
  int threads;

  void each(const LinkJob<T>& job, LinkStep step, int32_t count) const {
    parallel_ranges(count, 4096, threads, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) job.run(step, int32_t(i));
    });
  }

  BoxTree<T> link(const T* segments, int32_t count, const Rules<T>& rules, int64_t* roots) const {
    const auto job = BoxTree<T>::lay_out(count).build(threads, {segments});
    const LineGroups<RegisterTeam<T>> groups{job.tree};
    job.each_box(threads, [&](int32_t position) { groups.link(position, rules); });
    job.each_box(threads, [&](int32_t index) { groups.report(index, roots, job.sorted); });
    return job;
  }

  void sort(const BoxTree<T>& job) const { sort_by_key(job.sorted, job.scratch, job.tree.count, threads); }
};

}  // namespace

void link_text(Queue queue, const View& boxes, Along along, const std::vector<LinkRule>& rules, const View& roots,
               const View& order, const View& lines) {
  with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    link_into_lines<T>(CpuLinker<T>{queue.threads}, boxes, along, rules, roots, order, lines);
  });
}

void link_text_paper(Queue queue, const View& squares, const View& proposals, double max_angle, const View& roots,
                     const View& order) {
  with_real_type(squares.dtype, [&](auto real) {
    using T = decltype(real);
    const CpuLinker<T> linker{queue.threads};
    const auto job = BoxTree<T>::lay_out(roots.count()).build(queue.threads, {squares.dense<T>()});
    const Groups<T> groups{squares.dense<T>(), roots.dense<int64_t>(), job.sorted, job.tree.count};
    T* merged = proposals.dense<T>();
    int64_t* places = order.dense<int64_t>();
    job.each_box(queue.threads, [&](int32_t position) { job.locate(position); });
    merge_in_order(job.tree, job.position_of_rank, merged, max_angle, roots.dense<int64_t>());
    job.each_box(queue.threads, [&](int32_t index) { job.sorted[index] = {uint64_t(groups.roots[index]), index}; });
    linker.sort(job);
    job.each_box(queue.threads, [&](int32_t slot) {
      groups.key_along(slot, groups.size_at(slot), -merged[5 * int64_t(job.sorted[slot].index) + 4]);
    });
    linker.sort(job);
    job.each_box(queue.threads, [&](int32_t slot) { groups.write_place(slot, places); });
  });
}

}  // namespace rotated_ops
