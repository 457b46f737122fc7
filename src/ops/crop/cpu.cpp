// A lane is a pixel of a row.
#include <algorithm>

#include "ops/crop/op.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd.h"

namespace rotated_ops {
namespace {

constexpr int kChannels = CropFrame::kChannels;

template <int first> struct EveryOther {
  static constexpr int source(int lane) { return 2 * lane + first; }
};

// Reads kChannels channels of an image, from `first` on, into lanes of T.
template <class S, class T> class Reader {
  using Pixels = Pack<T>;
  using Cells = Like<Pixels, int32_t>;
  static constexpr bool kReadsWords = sizeof(T) == 4 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;

 public:
  Reader(const S* image, Strides strides, int64_t first, const PoolShape& shape)
      : width_(int(shape.width)), cell_stride_(strides.cell), interleaved_(strides.channel == 1 && cell_stride_ > 1) {
    for (int j = 0; j < kChannels; ++j) planes_[j] = image + lo(first + j, shape.channels - 1) * strides.channel;
    if (kReadsWords && cell_stride_ >= 1 && cell_stride_ <= (interleaved_ ? 4 : 3)) {
      last_word_cell_ = int(shape.height * shape.width - 1 - ceil_div(7, cell_stride_));
    }
  }

  RO_INLINE CropFrame::Neighbours<Pixels> operator()(Pixels y, Pixels left, Pixels right) const {
    const Cells row = cast<int32_t>(y) * Cells(width_), left_cells = row + cast<int32_t>(left);
    if constexpr (kReadsWords) {
      if (all(left_cells <= Cells(last_word_cell_))) return from_words(left_cells * Cells(int(cell_stride_)));
    }
    CropFrame::Neighbours<Pixels> pixels;
    for (int j = 0; j < kChannels; ++j) {
      const auto gather = [&](const Cells& cells) {
        return cast<T>(Like<Pixels, Computed<S>>::generate(
            [&](int lane) { return widen(planes_[j][cells[lane] * cell_stride_]); }));
      };
      pixels.left[j] = gather(left_cells), pixels.right[j] = gather(row + cast<int32_t>(right));
    }
    return pixels;
  }

 private:
  // One word holds both neighbours of a channel or, if interleaved, of all. At the right border it
  // holds another row's pixel, whose share is 0.
  RO_INLINE CropFrame::Neighbours<Pixels> from_words(Cells offsets) const {
    alignas(kRegisterBytes) uint32_t at[kLanes<T>];
    offsets.store(at);
    asm("" : "+m"(at));  // loading the offsets is faster than extracting them from the register
    const auto gather = [&](auto word, const S* from, int start) {
      return bit_cast<Cells>(Pack<decltype(word)>::generate([&](int lane) {
        memcpy(&word, from + at[start + lane], sizeof(word));
        return word;
      }));
    };
    const auto byte_at = [](Cells words, int place) { return cast<T>(Cells(words.raw >> 8 * place & 0xff)); };
    CropFrame::Neighbours<Pixels> pixels;
    if (interleaved_) {
      const Cells a = gather(uint64_t(), planes_[0], 0), b = gather(uint64_t(), planes_[0], kLanes<uint64_t>);
      const auto moved = [&](Cells words) {
        return bit_cast<Cells>(bit_cast<Pack<uint64_t>>(words).raw >> 8 * int(cell_stride_));
      };
      const Cells left = shuffle<EveryOther<0>>(a, b), right = shuffle<EveryOther<0>>(moved(a), moved(b));
      RO_UNROLL for (int j = 0; j < kChannels; ++j) pixels.left[j] = byte_at(left, j),
                                                    pixels.right[j] = byte_at(right, j);
    } else {
      RO_UNROLL for (int j = 0; j < kChannels; ++j) {
        const Cells words = gather(uint32_t(), planes_[j], 0);
        pixels.left[j] = byte_at(words, 0), pixels.right[j] = byte_at(words, int(cell_stride_));
      }
    }
    return pixels;
  }

  const S* planes_[kChannels];
  int width_, last_word_cell_ = -1;  // words of later cells would pass the end of the image
  int64_t cell_stride_;
  bool interleaved_;
};

template <class S, class T> RO_INLINE void store_pixels(Pack<T> values, S* to, int count) {
  if constexpr (std::is_same_v<S, uint8_t>) {
    const auto bytes = cast<uint8_t>(cast<int32_t>(clamp(values, Pack<T>(0), Pack<T>(255)) + Pack<T>(0.5)));
    count >= kLanes<T> ? bytes.store(to) : void(memcpy(to, &bytes, count));
  } else {
    for (int lane = 0; lane < lo(count, kLanes<T>); ++lane) to[lane] = narrow<S>(Computed<S>(values[lane]));
  }
}

// Rows [top, bottom) of one crop.
template <class T, class S> RO_FLATTEN void crop_rows(const S* image, Strides strides, const double* quad,
                                                      int64_t width, const PoolShape shape, int top, int bottom,
                                                      S* out) {
  using Pixels = Pack<T>;
  constexpr int kWidth = kLanes<T>, kPacks = 8;
  const CropFrame frame(quad, shape.bins_h, hi<int64_t>(width, 1));
  const int filled = int(clamp<int64_t>(width, 0, shape.bins_w));
  const Pixels lanes = Pixels::generate([](int lane) { return T(lane); });
  for (int64_t first = 0; first < shape.channels; first += kChannels) {
    const Reader<S, T> reader(image, strides, first, shape);
    const int channels = int(lo<int64_t>(kChannels, shape.channels - first));
    for (int y = top; y < bottom; ++y) {
      const auto row = [&](int j) { return out + ((first + j) * shape.bins_h + y) * shape.bins_w; };
      for (int left = 0; left < filled; left += kPacks * kWidth) {
        const int packs = int(lo<int64_t>(kPacks, ceil_div(filled - left, kWidth)));
        Pixels columns[kPacks], sums[kPacks][kChannels];
        for (int k = 0; k < kPacks; ++k) columns[k] = lanes + Pixels(left + k * kWidth);
        frame.blend(y, columns, packs, shape, reader, sums);
        for (int j = 0; j < channels; ++j) {
          for (int k = 0, x = left; k < packs; ++k, x += kWidth) store_pixels(sums[k][j], row(j) + x, filled - x);
        }
      }
      for (int j = 0; j < channels; ++j) std::fill(row(j) + filled, row(j) + shape.bins_w, S(0));
    }
  }
}

}  // namespace

void crop(Queue queue, const View& image, const View& quads, const View& widths, const View& out) {
  const PoolShape shape = pool_shape(image, out);
  const Strides strides = strides_of(image);
  with_crop_types(image.dtype, shape, [&](auto pixel, auto real) {
    using S = decltype(pixel);
    constexpr int64_t kBandRows = 32;
    const int64_t bands = ceil_div(shape.bins_h, kBandRows), size = shape.channels * shape.bins_h * shape.bins_w;
    prefer_huge_pages(out.data, shape.rois * size * sizeof(S));
    parallel_for(shape.rois * bands, threads_for(queue.threads, 1.0 * shape.rois * size), [&](int64_t task, int) {
      const int64_t crop = task / bands, top = task % bands * kBandRows;
      crop_rows<decltype(real)>(image.strided<S>(), strides, quads.dense<double>() + 8 * crop,
                                widths.dense<int64_t>()[crop], shape, int(top), int(lo(top + kBandRows, shape.bins_h)),
                                out.dense<S>() + crop * size);
    });
  });
}

}  // namespace rotated_ops
