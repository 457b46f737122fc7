// Fills some rows of a run of columns of the overlap matrix. Far pairs cost a zero. Near ones are
// computed a register at a time: in place where they lie together, and otherwise through a queue.
#pragma once

#include "ops/box_iou/column_index.h"
#include "runtime/cpu/boxes.h"

namespace rotated_ops {

// Shapes of a Kind are stored and computed as T, and their overlaps are stored as Out.
template <class Kind, class T, class Out> class OverlapTile {
  using V = Pack<T>;
  using Ints = Like<V, Int<T>>;
  using Shapes = typename Kind::template Of<V>;
  static constexpr int kWidth = kLanes<T>;

 public:
  // Their shapes and bounds stay in the first-level cache.
  static constexpr int kMaxColumns = 4096 / sizeof(T);

  // Rows of the output lie `pitch` apart. A `transposed` tile has the matrix's rows as its columns.
  // Unless the tile is as wide as the matrix and not transposed, the caller has zeroed the output.
  RO_FLATTEN OverlapTile(const T* b, int columns, int64_t pitch, bool transposed, Mode mode)
      : columns_(columns),
        packs_(int(ceil_div(columns, kWidth))),
        pitch_(transposed ? 1 : pitch),
        step_(transposed ? pitch : 1),
        transposed_(transposed),
        mode_(mode) {
    for (int p = 0; p < packs_; ++p) {
      const Shapes shapes = load_boxes<Kind>(b + Kind::kFields * kWidth * p, columns - kWidth * p);
      zip_fields(shapes_, shapes, [&](T* all, V lanes) { lanes.store(all + p * kWidth); });
      bounds_[p] = bounds_of(shapes);
    }
  }

  RO_FLATTEN void fill(const T* a, int64_t rows, Out* out) {
    const bool indexed = packs_ > 1 && rows >= kIndexedRows + kIndexedPacks / packs_;
    if (indexed) index_.build(bounds_, columns_);
    for (int64_t first = 0; first < rows; first += kWidth, out += kWidth * pitch_) {
      const int count = int(lo<int64_t>(kWidth, rows - first));
      const Shapes shapes = load_boxes<Kind>(a + Kind::kFields * first, count);
      const Bounds<V> bounds = bounds_of(shapes);
      const Bounds<Ints> slabs = indexed ? index_.slabs_of(bounds) : Bounds<Ints>{};
      if (pitch_ == columns_ && !transposed_) memset(out, 0, count * pitch_ * sizeof(Out));
      for (int lane = 0; lane < count; ++lane) {
        if (!indexed || !look_up_row(slabs, lane)) {
          scan_row(shapes, lane, map_fields(bounds, [&](const V& lanes) { return V(lanes[lane]); }),
                   out + lane * pitch_);
        }
        if (queued_ >= kMaxColumns) flush(shapes, out);
      }
      flush(shapes, out);
    }
  }

 private:
  // Building the index costs about as much as scanning this many rows, and this many packs more.
  static constexpr int kIndexedRows = 32, kIndexedPacks = 1024;
  // The index does not pay once a row is near more than one in this many columns.
  static constexpr int kCrowded = 10;

  // The queue is emptied once it holds a row's worth.
  static constexpr int kCapacity = 2 * kMaxColumns + kWidth + ColumnIndex<T, kMaxColumns>::kSpill;

  // A queued pair is its column, times kWidth, plus its row's lane.
  RO_INLINE void push(int row, Ints columns, uint32_t lanes) {
    queued_ += store_chosen(Ints(columns.raw * kWidth + row), lanes, queue_ + queued_);
  }

  RO_INLINE void flush(const Shapes& rows, Out* out) {
    if (queued_) Ints(queue_[0]).store(queue_ + queued_);
    for (const Int<T>* pairs = queue_; pairs < queue_ + queued_; pairs += kWidth) {
      const auto column = [&](int lane) { return uint32_t(pairs[lane]) / kWidth; };
      const Ints row_lanes = Ints::load(pairs) & Ints(kWidth - 1);
      Shapes a = map_fields(rows, [&](const V& lanes) { return permute(lanes, row_lanes); });
      Shapes b =
          map_fields(shapes_, [&](const T* all) { return V::generate([&](int lane) { return all[column(lane)]; }); });
      if (transposed_) std::swap(a, b);
      overlap(a, b, mode_).store(ratios_ + (pairs - queue_));
    }
    for (int i = 0; i < queued_; ++i) {
      out[(queue_[i] & (kWidth - 1)) * pitch_ + uint32_t(queue_[i]) / kWidth * step_] = Out(ratios_[i]);
    }
    queued_ = 0;
  }

  // Queues the columns that the index finds, unless they are too many.
  RO_INLINE bool look_up_row(const Bounds<Ints>& slabs, int lane) {
    const auto near = index_.near(slabs, lane);
    const int words = (columns_ + 63) / 64, count = near.count(words);
    if (count * kCrowded > columns_) return false;
    near.list(words, lane, queue_ + queued_);
    queued_ += count;
    return true;
  }

  // Tests every column.
  RO_INLINE void scan_row(const Shapes& rows, int lane, const Bounds<V>& row, Out* out) {
    // The packs that hold a near shape, listed with no branch to mispredict.
    uint32_t near[kMaxColumns / kWidth];  // the pack's number above its 16 lane bits
    int near_packs = 0, near_pairs = 0;
    const auto note = [&](int p, uint32_t lanes) {
      near[near_packs] = p << 16 | lanes;
      near_packs += lanes != 0, near_pairs += __builtin_popcount(lanes);
    };
    const int last = packs_ - 1;
    for (int p = 0; p < last; ++p) note(p, may_meet(row, bounds_[p]).bits());
    note(last, may_meet(row, bounds_[last]).bits() & first_bits(columns_ - last * kWidth));

    // A queued pair costs about twice as much as a lane in place.
    if (transposed_ || 2 * near_pairs <= kWidth * near_packs) {
      const Ints lanes = Ints::generate([](int i) { return Int<T>(i); });
      for (int i = 0; i < near_packs; ++i) push(lane, lanes + Ints((near[i] >> 16) * kWidth), near[i] & 0xffff);
      return;
    }
    const Shapes shape = map_fields(rows, [&](const V& lanes) { return V(lanes[lane]); });
    for (int i = 0; i < near_packs; ++i) {
      const int first = (near[i] >> 16) * kWidth;
      const V ratio = overlap(shape, map_fields(shapes_, [&](const T* all) { return V::load(all + first); }), mode_);
      store_first(cast<Out>(ratio), out + first, columns_ - first);
    }
  }

  alignas(kRegisterBytes) typename Kind::template Of<T[kMaxColumns]> shapes_;
  Bounds<V> bounds_[kMaxColumns / kWidth];
  ColumnIndex<T, kMaxColumns> index_;
  Int<T> queue_[kCapacity];
  T ratios_[kCapacity];
  int queued_ = 0;
  const int columns_, packs_;
  const int64_t pitch_, step_;  // from row to row, and from column to column
  const bool transposed_;
  const Mode mode_;
};

}  // namespace rotated_ops
