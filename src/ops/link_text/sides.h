// Which side of a segment its text runs along.
//
// Each segment is linked twice, once along each side. That gives the true lines, and false chains across them. A
// chain is rated by how much it looks like a line, and a segment takes the side whose chain most outdoes the other
// chains of its members. So a narrow "I" follows the words beside it, and not the "I" below it.
#pragma once

#include "ops/link_text/line.h"

namespace rotated_ops {

// No letter is narrower than this, and the search from such a side would cover much of a page.
constexpr double kMaxNarrowness = 25;
// What a joint costs even with no gap, in heights. So stacked words never outdo the words themselves.
constexpr double kJointCost = 0.12;
// Along a line, heights agree and lengths differ. Lengths count only up to this spread of their logarithms.
constexpr double kSpreadWeight = 12, kMaxLengthSpread = 0.15;
// Separate words are at least this many in a line, this long and this far apart on average, in heights.
constexpr double kMinWords = 3, kMinWordLength = 1.2, kMinWordSpace = 0.15;
// Pieces of one detection overlap by at least this much on average.
constexpr double kMinPieceOverlap = 0.3;

template <class T> RO_INLINE void copy_segment(const T* box, bool turned, T* segment) {
  segment[0] = box[0], segment[1] = box[1], segment[2] = box[2 + turned], segment[3] = box[3 - turned];
  // An upright segment then reads downwards, and one that is written a quarter turn on reads to the right.
  segment[4] = !turned ? box[4] : box[4] + T(direction<T>(box[4]).s > T(0.5) ? -kQuarterTurn : kQuarterTurn);
}

// What a group of sides is worth as a line. It stands in the row of the group's root.
struct Chain {
  float rating, lead;
  Spacing spacing;
};

template <class T> struct Sides {
  // Rows 2i and 2i + 1 are box i along its long and along its short side.
  Groups<T> groups;
  Chain* chains;

  static RO_INLINE void spell(const T* box, T* both) {
    copy_segment(box, box[2] < box[3], both), copy_segment(box, !(box[2] < box[3]), both + 5);
    if (both[2] > both[3] * T(kMaxNarrowness)) both[5] = kInfinity<T>;
  }

  // The logarithm of the chain's ink over its white space. A lone side gets that of its aspect ratio.
  RO_INLINE void rate(int32_t first) const {
    const int32_t size = groups.size_at(first);
    if (size == 0) return;
    const T* root = groups.segment_at(first);
    Chain& chain = chains[groups.members[first].index];
    chain = {logf(float(root[2] / root[3])), 0, Spacing::usual};
    // A short side that links to nothing is never chosen.
    if (size == 1 && groups.members[first].index % 2) chain.lead = -kInfinity<float>;
    if (size == 1) return;

    double lengths = 0, areas = 0, sums[2] = {}, squares[2] = {};
    for (int32_t slot = first; slot < first + size; ++slot) {
      const T* own = groups.segment_at(slot);
      lengths += double(own[2]) / root[3], areas += double(own[2]) / root[3] * (double(own[3]) / root[3]);
      for (int k = 0; k < 2; ++k) {
        const double change = logf(float(own[2 + k] / root[2 + k]));
        sums[k] += change / size, squares[k] += change * change / size;
      }
    }
    T line[5];
    groups.enclose(first, size, line);
    // From here on, in mean heights.
    const double height = areas / lengths, span = double(line[2]) / root[3] / height, length = lengths / height;
    const double ink = lo(length, span), joints = size - 1;
    const auto spread = [&](int k) { return sqrt(hi(0.0, squares[k] - sums[k] * sums[k])); };
    double likeness = kSpreadWeight * (lo(spread(0), kMaxLengthSpread) - spread(1));
    likeness *= likeness > 0 ? (size - 2.0) / (size + 2.0) : joints / size;  // a few may agree or differ by chance
    chain.rating = float(log(ink / (1 + span - ink + kJointCost * joints)) + likeness);
    // A few narrow segments are more likely short lines in a stack.
    chain.lead = float(lo(0.0, log(length / size)) / joints);
    const double space = (span - length) / joints;
    if (size >= kMinWords && length > kMinWordLength * size && space > kMinWordSpace) chain.spacing = Spacing::words;
    if (space < -kMinPieceOverlap) chain.spacing = Spacing::pieces;
  }

  RO_INLINE void compare(int32_t first) const {
    const int32_t size = groups.size_at(first);
    if (size < 2) return;
    double others = 0;
    for (int32_t slot = first; slot < first + size; ++slot) others += chain_of(groups.members[slot].index ^ 1).rating;
    Chain& chain = chains[groups.members[first].index];
    chain.lead += float(chain.rating - others / size);
  }

  RO_INLINE void choose(int32_t index, T* segment, Spacing* spacing) const {
    const int32_t side = 2 * index + (chain_of(2 * index + 1).lead > chain_of(2 * index).lead);
    copy_segment(groups.segments + 5 * int64_t(side), false, segment);
    *spacing = chain_of(side).spacing;
  }

  RO_INLINE const Chain& chain_of(int32_t side) const { return chains[groups.roots[side]]; }
};

}  // namespace rotated_ops
