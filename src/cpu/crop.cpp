// A lane is a pixel of a row.
#include "geometry/crop.h"

#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace rotated_ops {
namespace {

using Pixels = Pack<double>;
constexpr int kWidth = kLanes<double>, kChannels = CropFrame::kChannels;
using Cells = Like<Pixels, int32_t>;

// Reads kChannels channels of an image, from `first` on.
template <class S> struct Reader {
  const S* planes[kChannels];
  int64_t cell_stride;
  // For bytes: one 8-byte word holds both neighbours of a channel or, if interleaved, of all. Words
  // of later cells than this would pass the end of the image.
  double last_word_cell = -1;
  bool interleaved;

  Reader(const S* image, Strides strides, int64_t first, const PoolShape& shape)
      : cell_stride(strides.cell), interleaved(strides.channel == 1 || shape.channels == 1) {
    for (int j = 0; j < kChannels; ++j) planes[j] = image + lo(first + j, shape.channels - 1) * strides.channel;
    if (sizeof(S) == 1 && cell_stride >= 1 && cell_stride <= 4 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) {
      last_word_cell = double(shape.height * shape.width - 1 - ceil_div(7, cell_stride));
    }
  }

  RO_INLINE CropFrame::Neighbours<Pixels> operator()(Pixels left, Pixels right) const {
    CropFrame::Neighbours<Pixels> pixels;
    if (sizeof(S) == 1 && all(left <= Pixels(last_word_cell))) {
      // At the right border the word holds another row's pixel, whose share is 0.
      const auto offsets = cast<int64_t>(left * Pixels(double(cell_stride)));
      Pack<uint64_t> words;
#pragma GCC unroll 3
      for (int j = 0; j < kChannels; ++j) {
        if (j == 0 || !interleaved) words = gather_words(planes[j], offsets);
        const int shift = interleaved ? 8 * int(planes[j] - planes[0]) : 0;
        pixels.left[j] = byte_at(words, shift), pixels.right[j] = byte_at(words, shift + 8 * int(cell_stride));
      }
      return pixels;
    }
    const Cells left_cells = cast<int32_t>(left), right_cells = cast<int32_t>(right);
    for (int j = 0; j < kChannels; ++j) {
      const auto gather = [&](const Cells& cells) {
        return cast<double>(
            Like<Pixels, Computed<S>>::generate([&](int lane) { return widen(planes[j][cells[lane] * cell_stride]); }));
      };
      pixels.left[j] = gather(left_cells), pixels.right[j] = gather(right_cells);
    }
    return pixels;
  }

  static RO_INLINE Pack<uint64_t> gather_words(const S* from, const Pack<int64_t>& offsets) {
    return Pack<uint64_t>::generate([&](int lane) {
      uint64_t word;
      memcpy(&word, from + offsets[lane], sizeof(word));
      return word;
    });
  }

  // The low bits of 2^52 count in ones, which converts without AVX-512's instruction for it.
  static RO_INLINE Pixels byte_at(Pack<uint64_t> words, int shift) {
    return bit_cast<Pixels>((words.raw >> shift & 0xff) | bit_cast<uint64_t>(0x1p52)) - Pixels(0x1p52);
  }
};

template <class S> RO_INLINE void store_pixels(Pixels values, S* to, int count) {
  if constexpr (std::is_same_v<S, uint8_t>) {
    const auto bytes = cast<uint8_t>(cast<int32_t>(clamp(values, Pixels(0), Pixels(255)) + Pixels(0.5)));
    count >= kWidth ? bytes.store(to) : void(memcpy(to, &bytes, count));
  } else {
    for (int lane = 0; lane < lo(count, kWidth); ++lane) to[lane] = narrow<S>(Computed<S>(values[lane]));
  }
}

// Rows [top, bottom) of one crop.
template <class S> RO_FLATTEN void crop_rows(const S* image, Strides strides, const double* quad, int64_t width,
                                             const PoolShape& shape, int top, int bottom, S* out) {
  const CropFrame frame(quad, shape.bins_h, hi<int64_t>(width, 1));
  const int filled = int(clamp<int64_t>(width, 0, shape.bins_w));
  const Pixels lanes = Pixels::generate([](int lane) { return double(lane); });
  for (int64_t first = 0; first < shape.channels; first += kChannels) {
    const Reader<S> reader(image, strides, first, shape);
    const int channels = int(lo<int64_t>(kChannels, shape.channels - first));
    for (int y = top; y < bottom; ++y) {
      const auto row = [&](int j) { return out + ((first + j) * shape.bins_h + y) * shape.bins_w; };
      for (int x = 0; x < filled; x += kWidth) {
        Pixels sums[kChannels];
        frame.blend(y, lanes + Pixels(x), shape, reader, sums);
        for (int j = 0; j < channels; ++j) store_pixels(sums[j], row(j) + x, filled - x);
      }
      for (int j = 0; j < channels; ++j) std::fill(row(j) + filled, row(j) + shape.bins_w, S(0));
    }
  }
}

}  // namespace

void crop(Queue queue, Dtype dtype, const void* image, Strides strides, const double* quads, const int64_t* widths,
          PoolShape shape, void* out) {
  with_pixel_type(dtype, [&](auto pixel) {
    using S = decltype(pixel);
    constexpr int64_t kBandRows = 16;
    const int64_t bands = ceil_div(shape.bins_h, kBandRows), size = shape.channels * shape.bins_h * shape.bins_w;
    parallel_for(shape.rois * bands, threads_for(queue.threads, 1.0 * shape.rois * size), [&](int64_t task, int) {
      const int64_t crop = task / bands, top = task % bands * kBandRows;
      crop_rows(static_cast<const S*>(image), strides, quads + 8 * crop, widths[crop], shape, int(top),
                int(lo(top + kBandRows, shape.bins_h)), static_cast<S*>(out) + crop * size);
    });
  });
}

}  // namespace rotated_ops
