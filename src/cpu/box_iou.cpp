#include "cpu/boxes.h"
#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "geometry/overlap.h"
#include "kernels.h"

namespace rotated_ops {
namespace {

// Collects scattered pairs until they fill whole registers.
template <class T> class PairQueue {
 public:
  explicit PairQueue(Mode mode) : mode_(mode) {}

  RO_INLINE void push(const Box<Pack<T>>& a, int lane_a, const Box<Pack<T>>& b, int lane_b, T* out) {
    zip_fields(a_, a, [&](T* lanes, const Pack<T>& from) { lanes[size_] = from.raw[lane_a]; });
    zip_fields(b_, b, [&](T* lanes, const Pack<T>& from) { lanes[size_] = from.raw[lane_b]; });
    out_[size_] = out;
    if (++size_ == kCapacity) flush();
  }

  void flush() {
    for (int first = 0; first < size_; first += kLanes<T>) {
      const auto load = [&](const T* lanes) { return Pack<T>::load(lanes + first); };
      const Pack<T> ratio = overlap(map_fields(a_, load), map_fields(b_, load), mode_);
      for (int i = first; i < lo(first + kLanes<T>, size_); ++i) *out_[i] = ratio[i - first];
    }
    size_ = 0;
  }

 private:
  static constexpr int kCapacity = 64;
  alignas(kRegisterBytes) Box<T[kCapacity]> a_{}, b_{};
  T* out_[kCapacity];
  int size_ = 0;
  Mode mode_;
};

// Columns a tile: their bounds stay in the first-level cache.
constexpr int kTileColumns = 1024;

// Fills rows x columns of a matrix whose rows lie `pitch` apart.
template <class T> void fill_tile(const T* a, int64_t rows, const T* b, int columns, T* out, int64_t pitch, Mode mode) {
  using V = Pack<T>;
  constexpr int kWidth = kLanes<T>, kMaxPacks = kTileColumns / kWidth;
  const int last = (columns - 1) / kWidth, last_size = columns - last * kWidth;
  Box<V> boxes[kMaxPacks];
  Bounds<V> bounds[kMaxPacks];
  for (int p = 0; p <= last; ++p) {
    boxes[p] = load_boxes(b + 5 * kWidth * p, columns - kWidth * p);
    bounds[p] = bounds_of(boxes[p]);
  }

  PairQueue<T> queue(mode);
  for (int64_t first = 0; first < rows; first += kWidth) {
    const Box<V> row_boxes = load_boxes(a + 5 * first, rows - first);
    const Bounds<V> row_bounds = bounds_of(row_boxes);
    for (int lane = 0; lane < lo<int64_t>(kWidth, rows - first); ++lane) {
      const auto broadcast = [&](const V& lanes) { return V(lanes.raw[lane]); };
      const Bounds<V> mine = map_fields(row_bounds, broadcast);
      T* row = out + (first + lane) * pitch;

      // Zero the row, and list the packs that hold a near box, with no branch to mispredict.
      uint32_t near[kMaxPacks];  // the pack's number above its 16 lane bits
      int near_packs = 0;
      const auto note = [&](int p, uint32_t lanes) {
        near[near_packs] = p << 16 | lanes;
        near_packs += lanes != 0;
      };
      for (int p = 0; p < last; ++p) {
        V(0).store(row + p * kWidth);
        note(p, may_meet(mine, bounds[p]).bits());
      }
      store_first(V(0), row + last * kWidth, last_size);
      note(last, may_meet(mine, bounds[last]).bits() & first_bits(last_size));

      // A whole pack costs about as much as queueing three pairs.
      int near_pairs = 0;
      for (int i = 0; i < near_packs; ++i) near_pairs += __builtin_popcount(near[i] & 0xffff);
      if (near_pairs >= lo(3, kWidth) * near_packs) {
        const Box<V> box = map_fields(row_boxes, broadcast);
        for (int i = 0; i < near_packs; ++i) {
          const int p = near[i] >> 16;
          store_first(overlap(box, boxes[p], mode), row + p * kWidth, p == last ? last_size : kWidth);
        }
        continue;
      }
      for (int i = 0; i < near_packs; ++i) {
        const int p = near[i] >> 16;
        for (uint32_t lanes = near[i] & 0xffff; lanes; lanes &= lanes - 1) {
          queue.push(row_boxes, lane, boxes[p], lowest_bit(lanes), row + p * kWidth + lowest_bit(lanes));
        }
      }
    }
  }
  queue.flush();
}

template <class T> void fill_matrices(int threads, const T* a, const T* b, T* out, int64_t batches, int64_t rows,
                                      int64_t columns, Mode mode) {
  const int64_t tiles = ceil_div(columns, kTileColumns);
  // Each strip of rows prepares its columns anew, so strips are tall, yet enough for all threads.
  const int64_t strip = clamp<int64_t>(rows / (4 * threads), 64, 4096) / kLanes<T> * kLanes<T>,
                strips = ceil_div(rows, strip);
  parallel_for(batches * tiles * strips, threads, [&](int64_t task, int) {
    const int64_t batch = task / tiles / strips, row = task / tiles % strips * strip,
                  column = task % tiles * kTileColumns;
    fill_tile(a + 5 * (batch * rows + row), lo(strip, rows - row), b + 5 * (batch * columns + column),
              int(lo<int64_t>(kTileColumns, columns - column)), out + (batch * rows + row) * columns + column, columns,
              mode);
  });
}

template <class T> void fill_aligned(int threads, const T* a, const T* b, T* out, int64_t count, Mode mode) {
  parallel_ranges(count, 2048, threads, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; i += kLanes<T>) {
      const Pack<T> ratio = overlap(load_boxes(a + 5 * i, end - i), load_boxes(b + 5 * i, end - i), mode);
      store_first(ratio, out + i, int(end - i));
    }
  });
}

}  // namespace

void box_iou(Queue queue, Dtype dtype, const void* a, const void* b, void* out, int64_t batches, int64_t rows,
             int64_t columns, Mode mode) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    prefer_huge_pages(out, batches * rows * columns * sizeof(T));
    const int threads = threads_for(queue.threads, batches * (0.5 * rows * columns + 2.0 * (rows + columns)));
    const T *first = static_cast<const T*>(a), *second = static_cast<const T*>(b);
    if (rows == 1 && columns == 1) {
      fill_aligned(threads, first, second, static_cast<T*>(out), batches, mode);
    } else {
      fill_matrices(threads, first, second, static_cast<T*>(out), batches, rows, columns, mode);
    }
  });
}

}  // namespace rotated_ops
