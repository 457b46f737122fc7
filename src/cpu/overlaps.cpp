#include "cpu/boxes.h"
#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "kernels.h"

namespace rotated_ops {
namespace {

// Shapes of a Kind are stored and computed as T, and their overlaps are stored as Out.
template <class Kind, class T, class Out> class Overlaps {
  using V = Pack<T>;
  using Shapes = typename Kind::template Of<V>;
  static constexpr int kWidth = kLanes<T>, kFields = Kind::kFields;
  // Columns a tile: their bounds stay in the first-level cache.
  static constexpr int kTileColumns = 4096 / sizeof(T), kMaxPacks = kTileColumns / kWidth;

  // Collects scattered pairs until they fill whole registers.
  class PairQueue {
   public:
    explicit PairQueue(Mode mode) : mode_(mode) {}

    RO_INLINE void push(const Shapes& a, int lane_a, const Shapes& b, int lane_b, Out* out) {
      zip_fields(a_, a, [&](T* lanes, const V& from) { lanes[size_] = from.raw[lane_a]; });
      zip_fields(b_, b, [&](T* lanes, const V& from) { lanes[size_] = from.raw[lane_b]; });
      out_[size_] = out;
      if (++size_ == kCapacity) flush();
    }

    RO_FLATTEN void flush() {
      for (int first = 0; first < size_; first += kWidth) {
        const auto load = [&](const T* lanes) { return V::load(lanes + first); };
        const V ratio = overlap(map_fields(a_, load), map_fields(b_, load), mode_);
        for (int i = first; i < lo(first + kWidth, size_); ++i) *out_[i] = Out(ratio[i - first]);
      }
      size_ = 0;
    }

   private:
    static constexpr int kCapacity = 64;
    alignas(kRegisterBytes) typename Kind::template Of<T[kCapacity]> a_{}, b_{};
    Out* out_[kCapacity];
    int size_ = 0;
    Mode mode_;
  };

  // Fills rows x columns of a matrix whose rows lie `pitch` apart.
  static void fill_tile(const T* a, int64_t rows, const T* b, int columns, Out* out, int64_t pitch, Mode mode) {
    const int last = (columns - 1) / kWidth, last_size = columns - last * kWidth;
    Shapes shapes[kMaxPacks];
    Bounds<V> bounds[kMaxPacks];
    for (int p = 0; p <= last; ++p) {
      shapes[p] = load_boxes<Kind>(b + kFields * kWidth * p, columns - kWidth * p);
      bounds[p] = bounds_of(shapes[p]);
    }

    PairQueue queue(mode);
    for (int64_t first = 0; first < rows; first += kWidth) {
      const Shapes row_shapes = load_boxes<Kind>(a + kFields * first, rows - first);
      const Bounds<V> row_bounds = bounds_of(row_shapes);
      for (int lane = 0; lane < lo<int64_t>(kWidth, rows - first); ++lane) {
        const auto broadcast = [&](const V& lanes) { return V(lanes.raw[lane]); };
        const Bounds<V> mine = map_fields(row_bounds, broadcast);
        Out* row = out + (first + lane) * pitch;

        // Zero the row, and list the packs that hold a near shape, with no branch to mispredict.
        uint32_t near[kMaxPacks];  // the pack's number above its 16 lane bits
        int near_packs = 0;
        const auto note = [&](int p, uint32_t lanes) {
          near[near_packs] = p << 16 | lanes;
          near_packs += lanes != 0;
        };
        for (int p = 0; p < last; ++p) {
          Like<V, Out>(0).store(row + p * kWidth);
          note(p, may_meet(mine, bounds[p]).bits());
        }
        store_first(Like<V, Out>(0), row + last * kWidth, last_size);
        note(last, may_meet(mine, bounds[last]).bits() & first_bits(last_size));

        // A whole pack costs about as much as queueing three pairs.
        int near_pairs = 0;
        for (int i = 0; i < near_packs; ++i) near_pairs += __builtin_popcount(near[i] & 0xffff);
        if (near_pairs >= lo(Kind::kFields == 5 ? 3 : 6, kWidth) * near_packs) {
          const Shapes shape = map_fields(row_shapes, broadcast);
          for (int i = 0; i < near_packs; ++i) {
            const int p = near[i] >> 16;
            store_first(cast<Out>(overlap(shape, shapes[p], mode)), row + p * kWidth, p == last ? last_size : kWidth);
          }
          continue;
        }
        for (int i = 0; i < near_packs; ++i) {
          const int p = near[i] >> 16;
          for (uint32_t lanes = near[i] & 0xffff; lanes; lanes &= lanes - 1) {
            queue.push(row_shapes, lane, shapes[p], lowest_bit(lanes), row + p * kWidth + lowest_bit(lanes));
          }
        }
      }
    }
    queue.flush();
  }

 public:
  static void fill_matrices(int threads, const T* a, const T* b, Out* out, int64_t batches, int64_t rows,
                            int64_t columns, Mode mode) {
    const int64_t tiles = ceil_div(columns, kTileColumns);
    // Each strip of rows prepares its columns anew, so strips are tall, yet enough for all threads.
    const int64_t strip = clamp<int64_t>(rows / (4 * threads), 64, 4096) / kWidth * kWidth,
                  strips = ceil_div(rows, strip);
    parallel_for(batches * tiles * strips, threads, [&](int64_t task, int) {
      const int64_t batch = task / tiles / strips, row = task / tiles % strips * strip,
                    column = task % tiles * kTileColumns;
      fill_tile(a + kFields * (batch * rows + row), lo(strip, rows - row), b + kFields * (batch * columns + column),
                int(lo<int64_t>(kTileColumns, columns - column)), out + (batch * rows + row) * columns + column,
                columns, mode);
    });
  }

  static void fill_aligned(int threads, const T* a, const T* b, Out* out, int64_t count, Mode mode) {
    parallel_ranges(count, 2048, threads, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; i += kWidth) {
        const V ratio =
            overlap(load_boxes<Kind>(a + kFields * i, end - i), load_boxes<Kind>(b + kFields * i, end - i), mode);
        store_first(cast<Out>(ratio), out + i, int(end - i));
      }
    });
  }
};

}  // namespace

void overlaps(Queue queue, Shape shape, Dtype dtype, const void* a, const void* b, void* out, int64_t batches,
              int64_t rows, int64_t columns, Mode mode) {
  with_shape_and_result(shape, dtype, [&](auto kind, auto real, auto result) {
    using T = decltype(real);
    using Out = decltype(result);
    using Loops = Overlaps<decltype(kind), T, Out>;
    prefer_huge_pages(out, batches * rows * columns * sizeof(Out));
    const int threads = threads_for(queue.threads, batches * (0.5 * rows * columns + 2.0 * (rows + columns)));
    const T *first = static_cast<const T*>(a), *second = static_cast<const T*>(b);
    if (rows == 1 && columns == 1) {
      Loops::fill_aligned(threads, first, second, static_cast<Out*>(out), batches, mode);
    } else {
      Loops::fill_matrices(threads, first, second, static_cast<Out*>(out), batches, rows, columns, mode);
    }
  });
}

}  // namespace rotated_ops
