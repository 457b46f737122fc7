// NMS of a sparse scene, such as the tiles of an aerial image, where most boxes are kept. A search for each box
// would mostly find nothing. So this searches once for each leaf, lists every pair whose bounds meet, and gives
// the geometry full registers of them.
#pragma once

#include <vector>

#include "ops/nms/rule.h"
#include "runtime/cpu/memory.h"
#include "search/cpu_tree.h"

namespace rotated_ops {

template <class T, class Kind> class SparseScene {
  using Team = RegisterTeam<T>;
  using V = Pack<T>;
  using Ints = Like<V, Int<T>>;
  using Leaf = typename Tree<Team, Kind>::Leaf;
  static constexpr int kShift = Team::kLog2Width, kWidth = 1 << kShift;

  // Work counts in pairs. Above this much for each box, a search from each kept box is quicker.
  static constexpr int64_t kWorkPerBox = 9, kWorkOfLeaves = 3;
  static constexpr int kProbes = 16, kLeavesPerTask = 256, kBufferedPairs = 256;

 public:
  SparseScene(const BoxTree<T, Kind>& job, const Rule<T>& rule) : job_(job), tree_(job.tree), rule_(rule) {}

  // Marks the kept boxes, or returns false if the scene is too crowded.
  bool decide(int threads) const {
    if (!looks_sparse()) return false;
    const int32_t leaves = tree_.items_at(0);
    std::vector<std::vector<Pair>> found(ceil_div(leaves, kLeavesPerTask));
    // The probes may have missed a pile.
    std::atomic<int64_t> budget{2 * kWorkPerBox * tree_.count};
    parallel_ranges(leaves, kLeavesPerTask, threads, [&](int64_t begin, int64_t end, int) {
      found[begin / kLeavesPerTask] = find_suppressions(int32_t(begin), int32_t(end), budget);
    });
    if (budget < 0) return false;

    // The arrays that the tree was sorted in are free, and mostly large enough.
    int64_t total = 0;
    for (const auto& part : found) total += part.size();
    const bool fits = total <= tree_.count;
    const Scratch<Keyed> more_room(fits ? 0 : 2 * total);
    Keyed *all = fits ? job_.sorted : more_room.data(), *end = all;
    for (const auto& part : found) {
      for (const Pair ranks : part) *end++ = {uint64_t(ranks.first), ranks.second};
    }
    sort_by_key(all, fits ? job_.scratch : end, total, threads);
    for (int64_t first = 0; first < tree_.count; first += 32) job_.marks[first / 32] = first_bits(tree_.count - first);
    for (const Keyed* pair = all; pair < end; ++pair) {
      const uint32_t better_is_kept = job_.marks[pair->key / 32] >> pair->key % 32 & 1;
      job_.marks[pair->index >> 5] &= ~(better_is_kept << (pair->index & 31));
    }
    return true;
  }

 private:
  struct Pair {
    int32_t first, second;
  };

  bool looks_sparse() const {
    const int32_t leaves = tree_.items_at(0), step = hi(leaves / kProbes, 4);
    int64_t budget = kWorkPerBox * kWidth * ceil_div(leaves, step);
    for (int32_t leaf = 0; leaf < leaves && budget >= 0; leaf += step)
      budget -= each_near_pair(leaf, budget, [](Pair) {});
    return budget >= 0;
  }

  // As the ranks of the better box and of the worse.
  RO_FLATTEN std::vector<Pair> find_suppressions(int32_t begin, int32_t end,
                                                 std::atomic<int64_t>& shared_budget) const {
    std::vector<Pair> found;
    found.reserve((end - begin) * kWidth);
    Pair pairs[kBufferedPairs + kWidth];
    int count = 0;
    const int64_t budget = shared_budget;
    int64_t work = 0;
    for (int32_t leaf = begin; leaf < end && work <= budget; ++leaf) {
      work += each_near_pair(leaf, budget - work, [&](Pair pair) {
        pairs[count++] = pair;
        if (count == kBufferedPairs) test(pairs, std::exchange(count, 0), found);
      });
    }
    test(pairs, count, found);
    shared_budget -= work;
    return found;
  }

  // Visits the pairs of a box of this leaf and a later one. Returns the work, and stops once that is over the budget.
  template <class Visit> RO_INLINE int64_t each_near_pair(int32_t index, int64_t budget, Visit visit) const {
    const Leaf& own = tree_.leaves[index];
    const uint32_t own_lanes = *tree_.undecided_under(0, index) & Team::vote(is_solid(own.boxes()));
    if (!own_lanes) return 0;
    const Bounds<V> own_bounds = bounds_of(own.boxes());
    const Ints own_high = Team::load(own.label_high);
    const auto& parent = tree_.node(1, index >> kShift);
    const int place = index & (kWidth - 1);
    const Ints min_label(parent.min_label[place]), max_label(parent.max_label[place]);

    constexpr int kRows = kWidth < 64 / kWidth ? kWidth : 64 / kWidth;
    uint64_t own_columns = 0;
    for (int row = 0; row < kRows; ++row) own_columns |= uint64_t(own_lanes) << row * kWidth;

    int64_t work = 0;
    const auto allowed = [&](int level, int32_t item) {
      const auto& node = tree_.node(level, item);
      const uint32_t earlier = first_bits((index >> (level - 1) * kShift) - (int64_t(item) << kShift));
      return ~earlier & (work <= budget ? ~0u : 0) &
             Team::vote((Team::load(node.min_label) <= max_label) & (Team::load(node.max_label) >= min_label));
    };
    const auto around = map_fields(parent.bounds, [&](const T* lanes) { return V(lanes[place]); });
    tree_.search(around, allowed, [&](int32_t other_index, uint32_t) {
      const Leaf& other = tree_.leaves[other_index];
      Bounds<T[kWidth]> bounds;
      const Bounds<V> all = bounds_of(other.boxes());
      Team::store(bounds.left, all.left), Team::store(bounds.right, all.right);
      Team::store(bounds.top, all.top), Team::store(bounds.bottom, all.bottom);
      asm("" : "+m"(bounds));  // a broadcast from memory is free, and one from a register is not
      work += kWorkOfLeaves;
      // A word has a bit for each of some rows' pairs, so that one loop with one hard branch visits them.
      for (int first = 0; first < kWidth; first += kRows) {
        uint64_t near = 0, earlier_columns = 0;
        RO_UNROLL for (int row = 0; row < kRows; ++row) {
          const int lane = first + row;
          const auto one = map_fields(bounds, [&](const T* lanes) { return V(lanes[lane]); });
          const auto meets = (one.left <= own_bounds.right) & (own_bounds.left <= one.right) &
                             (one.top <= own_bounds.bottom) & (own_bounds.top <= one.bottom);
          near |= uint64_t(Team::vote(meets & (own_high == Ints(other.label_high[lane])))) << row * kWidth;
          earlier_columns |= uint64_t((1u << lane) - 1) << row * kWidth;
        }
        near &= own_columns & (other_index == index ? earlier_columns : ~uint64_t(0));
        for (; near; near &= near - 1, ++work) {
          const unsigned bit = __builtin_ctzll(near);
          visit(Pair{(index << kShift) + int(bit % kWidth), (other_index << kShift) + first + int(bit / kWidth)});
        }
      }
    });
    return work;
  }

  // A register of the boxes at any positions.
  struct Gathered {
    typename Kind::template Of<V> shapes;
    Ints rank, label_low;
  };

  template <class Position> RO_INLINE Gathered gather(Position position) const {
    // From a field of the first leaf to the same of each lane's box.
    int64_t offsets[kWidth];
    RO_UNROLL for (int lane = 0; lane < kWidth; ++lane) {
      offsets[lane] = int64_t(position(lane) >> kShift) * (sizeof(Leaf) / sizeof(T)) + (position(lane) & (kWidth - 1));
    }
    const auto load = [&](const auto* field) { return Team::generate([&](int lane) { return field[offsets[lane]]; }); };
    const Leaf& first = *tree_.leaves;
    return {map_fields(first.box, load), load(first.rank), job_.input.labels ? load(first.label_low) : Ints(0)};
  }

  // `pairs` has room for a register more. Each step is a loop of its own, whose rounds the CPU can overlap.
  __attribute__((noinline, flatten)) void test(Pair* pairs, int count, std::vector<Pair>& found) const {
    if (count == 0) return;
    std::fill_n(pairs + count, kWidth, Pair{0, 0});
    constexpr int kRegisters = kBufferedPairs / kWidth;
    const int registers = int(ceil_div(count, kWidth));
    typename Kind::template Of<V> better[kRegisters], worse[kRegisters];
    Int<T> better_ranks[kBufferedPairs], worse_ranks[kBufferedPairs];
    uint32_t bits[kRegisters];
    for (int i = 0; i < registers; ++i) {
      const Gathered a = gather([&](int lane) { return pairs[i * kWidth + lane].first; });
      const Gathered b = gather([&](int lane) { return pairs[i * kWidth + lane].second; });
      const auto swap = b.rank < a.rank;
      better[i] = a.shapes, worse[i] = b.shapes;
      zip_fields(better[i], b.shapes, [&](V& own, V other) { own = select(swap, other, own); });
      zip_fields(worse[i], a.shapes, [&](V& own, V other) { own = select(swap, other, own); });
      lo(a.rank, b.rank).store(better_ranks + i * kWidth), hi(a.rank, b.rank).store(worse_ranks + i * kWidth);
      // Boxes meet themselves in the padding of `pairs`, and in that of the last leaf.
      bits[i] = Team::vote((a.label_low == b.label_low) & !(a.rank == b.rank));
    }
    for (int i = 0; i < registers; ++i) bits[i] &= Team::vote(suppresses(rule_, better[i], worse[i]));
    int hits = 0;
    for (int i = 0; i < registers; ++i) {
      RO_UNROLL for (int lane = 0; lane < kWidth; ++lane) {
        pairs[hits] = {int32_t(better_ranks[i * kWidth + lane]), int32_t(worse_ranks[i * kWidth + lane])};
        hits += bits[i] >> lane & 1;
      }
    }
    found.insert(found.end(), pairs, pairs + hits);
  }

  const BoxTree<T, Kind>& job_;
  const Tree<Team, Kind>& tree_;
  const Rule<T>& rule_;
};

}  // namespace rotated_ops
