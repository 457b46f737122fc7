// Links segments of text into lines. A backend supplies the loops, the search and the sort.
#pragma once

#include <vector>

#include "kernels.h"
#include "ops/link_text/groups.h"
#include "ops/link_text/sides.h"

namespace rotated_ops {

// By Python's names, of which two are keywords here.
enum class Along { either_side, long_side, w };
constexpr const char* value_names(Along) { return "auto, long, w"; }

// Gives each box the lowest index in its line, and its place there. A line stands in the row of that root, and the
// other rows of `lines` are 0. There is a rule for each Spacing.
void link_text(Queue queue, const View& boxes, Along along, const std::vector<LinkRule>& link_rules, const View& roots,
               const View& order, const View& lines);
RO_EXPOSE(link_text)

// The RRPN paper's Algorithm 3, in place on its (x, y, h, w, theta). `squares` are upright boxes of
// side w around them. A proposal's root is the one that took it in, or itself.
void link_text_paper(Queue queue, const View& squares, const View& proposals, double max_angle, const View& roots,
                     const View& order);
RO_EXPOSE_ON_CPU(link_text_paper)

enum class LinkStep { spell_both, rate, compare, choose, spell_one, enclose, place };

template <class T> struct LinkJob {
  const T* boxes;
  Along along;
  T *both_sides, *segments, *lines;
  Spacing* spacings;
  int64_t* order;
  Sides<T> sides;
  Groups<T> groups;

  RO_INLINE void run(LinkStep step, int32_t i) const {
    const int64_t row = 5 * int64_t(i);
    switch (step) {
      case LinkStep::spell_both:
        spacings[2 * i] = spacings[2 * i + 1] = Spacing::words;  // the rule that allows most
        return Sides<T>::spell(boxes + row, both_sides + 2 * row);
      case LinkStep::rate:
        return sides.rate(i);
      case LinkStep::compare:
        return sides.compare(i);
      case LinkStep::choose:
        return sides.choose(i, segments + row, spacings + i);
      case LinkStep::spell_one:
        return spell_alone(row, segments + row);
      case LinkStep::enclose:
        return enclose(i);
      case LinkStep::place:
        return groups.write_place(i, order);
    }
  }

 private:
  RO_INLINE void spell_alone(int64_t row, T* segment) const {
    copy_segment(boxes + row, along != Along::w && boxes[row + 2] < boxes[row + 3], segment);
  }

  RO_INLINE void enclose(int32_t slot) const {
    const int64_t row = 5 * int64_t(groups.members[slot].index);
    const int32_t size = groups.size_at(slot);
    for (int k = 0; k < 5; ++k) lines[row + k] = 0;
    if (size == 0) return;
    size == 1 ? spell_alone(row, lines + row) : groups.enclose(slot, size, lines + row);
    groups.key_along(slot, size, lines[row + 4]);
  }
};

// backend.each(job, step, count) runs a step for each item. backend.link(segments, count, rules, roots) gives a tree
// whose `sorted` holds the groups' members, which backend.sort(tree) sorts.
template <class T, class Backend> void link_into_lines(const Backend& backend, const View& boxes, Along along,
                                                       const std::vector<LinkRule>& link_rules, const View& roots,
                                                       const View& order, const View& lines) {
  const int32_t count = int32_t(roots.count()), side_count = along == Along::either_side ? 2 * count : 0;
  LinkJob<T> job{boxes.dense<T>(), along};
  job.lines = lines.dense<T>(), job.order = order.dense<int64_t>();
  int64_t* side_roots = with_workspace([&](Workspace& workspace) {
    job.segments = workspace.take<T>(5 * int64_t(count)), job.both_sides = workspace.take<T>(5 * int64_t(side_count));
    job.spacings = workspace.take<Spacing>(side_count), job.sides.chains = workspace.take<Chain>(side_count);
    return workspace.take<int64_t>(side_count);
  });
  const auto rule = [&](Spacing spacing) { return Collinearity<T>(link_rules.at(size_t(spacing))); };
  const Rules<T> rules{rule(Spacing::pieces), rule(Spacing::usual), rule(Spacing::words),
                       side_count ? job.spacings : nullptr};

  if (side_count) {
    backend.each(job, LinkStep::spell_both, count);
    const auto tree = backend.link(job.both_sides, side_count, rules, side_roots);
    backend.sort(tree);
    job.sides.groups = {job.both_sides, side_roots, tree.sorted, side_count};
    backend.each(job, LinkStep::rate, side_count);
    backend.each(job, LinkStep::compare, side_count);
  }
  backend.each(job, side_count ? LinkStep::choose : LinkStep::spell_one, count);
  const auto tree = backend.link(job.segments, count, rules, roots.dense<int64_t>());
  backend.sort(tree);
  job.groups = {job.segments, roots.dense<int64_t>(), tree.sorted, count};
  backend.each(job, LinkStep::enclose, count);
  backend.sort(tree);
  backend.each(job, LinkStep::place, count);
}

}  // namespace rotated_ops
