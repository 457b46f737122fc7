// Soft-NMS, on a tree whose ranks are the boxes' indices. Each pick changes the next, so one team does
// it all. Every item of the tree knows the best score under each child, so a pick costs only the
// leaves that it touches.
#pragma once

#include "geometry/overlap.h"
#include "kernels.h"
#include "search/job.h"

namespace rotated_ops {

// An IoU above `threshold` scales a score by exp(-IoU^2 / sigma) or, unless `gaussian`, by 1 - IoU.
struct DecayRule {
  bool gaussian;
  double threshold, sigma, min_score;
  RO_FIELDS(gaussian, threshold, sigma, min_score)
};

// As nms of one image, with scores of the boxes' dtype. It also writes the scores that the kept boxes were left with.
int64_t soft_nms(Queue queue, const View& boxes, const View& scores, const View& labels, DecayRule rule,
                 const View& keep, const View& kept_scores);
RO_EXPOSE_ON_CPU(soft_nms)

template <class Team> class SoftNms {
  using T = typename Team::Real;
  using I = Int<T>;
  using V = typename Team::Reals;
  using Ints = Like<V, I>;
  static constexpr int kShift = Team::kLog2Width, kWidth = 1 << kShift;
  static constexpr T kGone = -1;  // scores that take part are at least 0

 public:
  RO_TEAM SoftNms(const TreeJob<Team>& job, const DecayRule& rule) : job_(job), tree_(job.tree), rule_(rule) {}

  RO_TEAM int64_t run(const T* scores, int64_t limit, int64_t* keep, T* kept_scores) {
    start(scores);
    int64_t count = 0;
    for (; count < limit && best_score_ >= 0; ++count) {
      Team::write(keep + count, int64_t(best_rank_));
      Team::write(kept_scores + count, best_score_);
      pick(job_.position_of_rank[best_rank_]);
    }
    return count;
  }

 private:
  static RO_TEAM Ints lane_numbers() {
    return Team::generate([](int lane) { return I(lane); });
  }
  RO_TEAM T* scores_under(int level, int32_t index) const {
    return job_.scores + (int64_t(tree_.first_item[level]) + index) * kWidth;
  }
  RO_TEAM I* ranks_under(int level, int32_t index) const {
    return level == 0 ? tree_.leaves[index].rank : tree_.node(level, index).best_rank;
  }

  RO_TEAM void start(const T* scores) {
    for (int level = 1; level <= tree_.top; ++level) {
      for (int32_t index = 0; index < tree_.items_at(level); ++index) Team::store(scores_under(level, index), V(kGone));
    }
    for (int32_t leaf = 0; leaf < tree_.items_at(0); ++leaf) {
      const auto score = [&](int lane) {
        return int64_t(leaf) * kWidth + lane < tree_.count ? scores[tree_.leaves[leaf].rank[lane]] : kGone;
      };
      update(leaf, Team::read(tree_.undecided_under(0, leaf)), Team::generate(score));
    }
  }

  RO_TEAM void pick(int32_t position) {
    const int32_t own = position >> kShift;
    const auto is_picked = lane_numbers() == Ints(position & (kWidth - 1));
    update(own, Team::vote(is_picked), select(is_picked, V(kGone), Team::load(scores_under(0, own))));
    const Box<V> box = tree_.box_at(position);
    if (!all(is_solid(box))) return;
    const auto every_child = [](int, int32_t) { return ~0u; };
    tree_.search_label(position, bounds_of(box), every_child, [&](int32_t leaf, uint32_t lanes) {
      if (!lanes) return;
      const Ints lane_bit = Team::generate([](int lane) { return I(1u << lane); });
      const V iou =
          select((lane_bit & Ints(I(lanes))) == Ints(0), V(0), overlap(tree_.leaves[leaf].boxes(), box, Mode::iou));
      if (Team::vote(iou > V(T(rule_.threshold))))
        update(leaf, lanes, Team::load(scores_under(0, leaf)) * share_left(iou));
    });
  }

  RO_TEAM V share_left(V iou) const {
    const auto decays = iou > V(T(rule_.threshold));
    if (!rule_.gaussian) return select(decays, V(1) - iou, V(1));
    const V exponent = select(decays, iou * iou / V(T(rule_.sigma)), V(0));
    return each_lane(exponent, [](T value) { return value == 0 ? T(1) : std::exp(-value); });
  }

  // Stores a leaf's scores, drops those of `lanes` that are too low, and tells its ancestors.
  RO_TEAM void update(int32_t index, uint32_t lanes, V scores) {
    const auto stays = scores >= V(T(rule_.min_score));
    Team::store(scores_under(0, index), select(stays, scores, V(kGone)));
    if (const uint32_t dropped = lanes & ~Team::vote(stays)) tree_.mark_decided(index, dropped);
    for (int level = 0;; ++level) {
      const V below = Team::load(scores_under(level, index));
      const T score = Team::highest(below);
      const I rank = Team::lowest(select(below == V(score), Team::load(ranks_under(level, index)), Ints(INT32_MAX)));
      if (level == tree_.top) {
        best_score_ = score, best_rank_ = rank;
        return;
      }
      const auto own = lane_numbers() == Ints(index & (kWidth - 1));
      index >>= kShift;
      T* parent_scores = scores_under(level + 1, index);
      I* parent_ranks = ranks_under(level + 1, index);
      const V old_scores = Team::load(parent_scores);
      const Ints old_ranks = Team::load(parent_ranks);
      if (Team::vote(own & (old_scores == V(score)) & (old_ranks == Ints(rank)))) return;
      Team::store(parent_scores, select(own, V(score), old_scores));
      Team::store(parent_ranks, select(own, Ints(rank), old_ranks));
    }
  }

  const TreeJob<Team>& job_;
  const Tree<Team>& tree_;
  const DecayRule rule_;
  T best_score_ = kGone;
  I best_rank_ = 0;
};

}  // namespace rotated_ops
