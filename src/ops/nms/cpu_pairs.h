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
    mark_kept(found);
    return true;
  }

 private:
  struct Pair {
    int32_t first, second;
  };

  // Goes through the suppressions in the order of their better boxes, each of which is decided by then.
  void mark_kept(const std::vector<std::vector<Pair>>& found) const {
    const auto each_found = [&](auto visit) {
      for (const auto& part : found) std::for_each(part.begin(), part.end(), visit);
    };
    // The array that the tree was sorted in is free.
    int64_t *next = reinterpret_cast<int64_t*>(job_.scratch), total = 0;
    std::fill_n(next, tree_.count, 0);
    each_found([&](Pair ranks) { ++next[ranks.first]; });
    for (int32_t rank = 0; rank < tree_.count; ++rank) total += std::exchange(next[rank], total);
    const Scratch<Pair> sorted(total);
    each_found([&](Pair ranks) { sorted.data()[next[ranks.first]++] = ranks; });

    uint32_t* kept = job_.marks;
    for (int64_t first = 0; first < tree_.count; first += 32) kept[first / 32] = first_bits(tree_.count - first);
    std::for_each(sorted.data(), sorted.data() + total, [&](Pair ranks) {
      const uint32_t better_is_kept = kept[ranks.first >> 5] >> (ranks.first & 31) & 1;
      kept[ranks.second >> 5] &= ~(better_is_kept << (ranks.second & 31));
    });
  }

  bool looks_sparse() const {
    const int32_t leaves = tree_.items_at(0), step = hi(leaves / kProbes, 4);
    int64_t budget = kWorkPerBox * kWidth * ceil_div(leaves, step);
    for (int32_t leaf = 0; leaf < leaves && budget >= 0; leaf += step)
      budget -= each_near_pair(leaf, budget, [](Pair, uint64_t) {});
    return budget >= 0;
  }

  // As the ranks of the better box and of the worse.
  RO_FLATTEN std::vector<Pair> find_suppressions(int32_t begin, int32_t end,
                                                 std::atomic<int64_t>& shared_budget) const {
    std::vector<Pair> found;
    found.reserve((end - begin) * kWidth);
    Pair pairs[kBufferedPairs + kWidth + 4];
    int count = 0;
    const int64_t budget = shared_budget;
    int64_t work = 0;
    for (int32_t leaf = begin; leaf < end && work <= budget; ++leaf) {
      work += each_near_pair(leaf, budget - work, [&](Pair corner, uint64_t near) {
        // The CPU cannot predict how many there are, so four are written at a time, and any excess is written over.
        Pair* next = pairs + count;
        count += __builtin_popcountll(near);
        do {
          RO_UNROLL for (int i = 0; i < 4; ++i, near &= near - 1) {
            const unsigned bit = __builtin_ctzll(near | uint64_t(1) << 63);
            *next++ = {corner.first + int(bit % kWidth), corner.second + int(bit / kWidth)};
          }
        } while (near);
        if (count > kBufferedPairs - 64) test(pairs, std::exchange(count, 0), found);
      });
    }
    test(pairs, count, found);
    shared_budget -= work;
    return found;
  }

  // Finds the pairs of a box of this leaf and a later one. In visit(corner, near), bit i stands for the positions
  // corner.first + i % kWidth and corner.second + i / kWidth. Returns the work, and stops once that is over the budget.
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
        work += __builtin_popcountll(near);
        visit(Pair{index << kShift, (other_index << kShift) + first}, near);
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
