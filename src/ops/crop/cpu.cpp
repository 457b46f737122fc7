// A lane is a pixel of a row.
#include <algorithm>

#include "ops/crop/op.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd.h"

namespace rotated_ops {
namespace {

// A row is worked on in runs of this many pixels.
constexpr int kRun = 128;

// The even lanes of a and b. Each 16 bytes take theirs from the same 16 bytes of both, which is one instruction.
struct EvenLanes {
  static constexpr int source(int lane) { return lane / 4 * 4 + lane % 2 * 2 + lane / 2 % 2 * kLanes<float>; }
};

// Samples kCropChannels channels of an image, from `first` on, in lanes of T.
template <class S, class T> class Sampler {
  using Pixels = Pack<T>;
  using Cells = Like<Pixels, int32_t>;
  static constexpr int kWidth = kLanes<T>;
  static constexpr bool kReadsWords = sizeof(T) == 4 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;

 public:
  using Sums = T[kCropChannels][kRun];
  // Bytes are read from words with a mask and no shift, so each channel's sums may be scaled up.
  T scales[kCropChannels];

  Sampler(const S* image, Strides strides, int64_t first, const PoolShape& shape)
      : shape_(shape), cell_stride_(strides.cell), interleaved_(strides.channel == 1 && cell_stride_ > 1) {
    reads_words_ = kReadsWords && shape.width >= 8 && shape.height > 2 && cell_stride_ >= 1 &&
                   cell_stride_ <= (interleaved_ ? 4 : 3);
    for (int j = 0; j < kCropChannels; ++j) {
      planes_[j] = image + lo(first + j, shape.channels - 1) * strides.channel;
      scales[j] = reads_words_ && interleaved_ ? 1 << 8 * j : 1;
    }
  }

  // Adds one sample to each of the pixels [left, left + count), or with kFirst starts their sums.
  template <bool kFirst>
  void add(const CropFrame<T>& frame, const SampleLine<Pixels> line, int left, int count, Sums& sums) const {
    const auto update = [&, blank = Pixels(frame.blank)](int x, auto add_to) {
      Pixels own[kCropChannels];
      RO_UNROLL for (int j = 0; j < kCropChannels; ++j) own[j] = kFirst ? blank : Pixels::load(sums[j] + x);
      add_to(own);
      RO_UNROLL for (int j = 0; j < kCropChannels; ++j) own[j].store(sums[j] + x);
    };
    const Pixels columns = Pixels::generate([](int lane) { return T(lane); }) + Pixels(left);
    if constexpr (kReadsWords) {
      // All places first, so that no read waits for a division.
      if (Places places; reads_words_ && find_inner_places(line, columns, count, places)) {
        const auto add_all = [&, weight = Pixels(frame.weight), pitch = shape_.width * cell_stride_](auto read) {
          for (int x = 0; x < count; x += kWidth) {
            update(x, [&](auto& own) {
              add_sample(read(0, places.offsets + x), read(pitch, places.offsets + x), Pixels::load(places.right + x),
                         Pixels::load(places.lower + x), weight, own);
            });
          }
        };
        if (interleaved_)
          return add_all([*this](int64_t row, const uint32_t* at) { return read_interleaved(row, at); });
        return add_all([*this](int64_t row, const uint32_t* at) { return read_planar(row, at); });
      }
    }
    const auto read = [&](Pixels y, Pixels x0, Pixels x1) { return read_anywhere(y, x0, x1); };
    for (int x = 0; x < count; x += kWidth)
      update(x, [&](auto& own) { frame.add(line.at(columns + Pixels(x)), shape_, read, own); });
  }

  // A turned row of the crop meets new lines of the image here and there, and each would stall it. So all lines
  // under a quadrilateral are asked for at once, if they fit the cache.
  void prefetch(const Point<T> (&corners)[4]) const {
    constexpr int kMostRows = 512, kLine = 64, kMostLinesInRow = 16;
    const T last_x = shape_.width - 1, last_y = shape_.height - 1;
    const auto row_at = [&](T y) { return int(clamp(y, T(0), last_y)); };
    int top = INT32_MAX, bottom = 0;
    for (const Point<T>& corner : corners) top = lo(top, row_at(corner.y)), bottom = hi(bottom, row_at(corner.y + 1));
    if (bottom - top >= kMostRows) return;
    T lefts[kMostRows], rights[kMostRows];
    std::fill_n(lefts, bottom - top + 1, last_x), std::fill_n(rights, bottom - top + 1, T(0));
    for (int i = 0; i < 4; ++i) {
      Point<T> a = corners[i], b = corners[(i + 1) % 4];
      if (a.y > b.y) std::swap(a, b);
      const T slope = (b.x - a.x) / hi(b.y - a.y, T(1));
      for (int y = row_at(a.y), end = row_at(b.y + 1); y <= end; ++y) {
        const T x = clamp(a.x + slope * clamp(y - a.y, T(0), hi(b.y - a.y, T(1))), T(0), last_x);
        lefts[y - top] = lo(x, lefts[y - top]), rights[y - top] = hi(x, rights[y - top]);
      }
    }
    for (int j = 0; j < (interleaved_ ? 1 : kCropChannels); ++j) {
      for (int y = top; y <= bottom; ++y) {
        const auto line = [&](T x) {
          return uintptr_t(planes_[j] + (y * shape_.width + int(x)) * cell_stride_) / kLine;
        };
        const uintptr_t first = line(lefts[y - top]), last = lo(line(rights[y - top] + 2), first + kMostLinesInRow);
        for (uintptr_t at = first; at <= last; ++at) __builtin_prefetch(reinterpret_cast<void*>(at * kLine));
      }
    }
  }

 private:
  struct alignas(64) Places {
    uint32_t offsets[kRun];
    T right[kRun], lower[kRun];
  };

  // False unless all are so far inside that nothing needs clamping, and no word passes the image's end.
  RO_INLINE bool find_inner_places(const SampleLine<Pixels>& line, Pixels columns, int count, Places& places) const {
    using Bits = Like<Pixels, uint32_t>;  // which rank a negative number and NaN above all others
    Bits most_x(0u), most_y(0u);
    const Bits width(shape_.width), step(cell_stride_);
    for (int x = 0; x < count; x += kWidth, columns = columns + Pixels(kWidth)) {
      const Point<Pixels> p = line.at(columns);
      most_x = hi(most_x, bit_cast<Bits>(p.x)), most_y = hi(most_y, bit_cast<Bits>(p.y));
      const Cells x0 = cast<int32_t>(p.x), y0 = cast<int32_t>(p.y);
      ((bit_cast<Bits>(y0) * width + bit_cast<Bits>(x0)) * step).store(places.offsets + x);
      (p.x - cast<T>(x0)).store(places.right + x), (p.y - cast<T>(y0)).store(places.lower + x);
    }
    const auto below = [](Bits most, int64_t end) {
      return bit_cast<Pixels>(lo(most, Bits(bit_cast<uint32_t>(kInfinity<T>)))) < Pixels(end);
    };
    return all(below(most_x, shape_.width - 1) & below(most_y, shape_.height - 2));
  }

  // One word holds both neighbours of all channels.
  RO_INLINE Neighbours<Pixels> read_interleaved(int64_t row, const uint32_t* offsets) const {
    using Words = Pack<uint64_t>;
    const auto gather = [&](int start) {
      return load_words<uint64_t>(planes_[0] + row, [&](int lane) { return offsets[lane / 2 * 4 + lane % 2 + start]; });
    };
    const auto low_halves = [](Words a, Words b) {
      return bit_cast<Cells>(shuffle<EvenLanes>(bit_cast<Pixels>(a), bit_cast<Pixels>(b)));
    };
    const Words a = gather(0), b = gather(2), shift(8 * cell_stride_);
    const Cells left = low_halves(a, b), right = low_halves(a.raw >> shift.raw, b.raw >> shift.raw);
    Neighbours<Pixels> pixels;
    RO_UNROLL for (int j = 0; j < kCropChannels; ++j) {
      pixels.left[j] = cast<T>(left & Cells(0xff << 8 * j)), pixels.right[j] = cast<T>(right & Cells(0xff << 8 * j));
    }
    return pixels;
  }

  // One word holds both neighbours of a channel.
  RO_INLINE Neighbours<Pixels> read_planar(int64_t row, const uint32_t* offsets) const {
    Neighbours<Pixels> pixels;
    RO_UNROLL for (int j = 0; j < kCropChannels; ++j) {
      const Cells words = load_words<int32_t>(planes_[j] + row, [&](int lane) { return offsets[lane]; });
      pixels.left[j] = cast<T>(words & Cells(0xff));
      pixels.right[j] = cast<T>(Cells(words.raw >> Cells(8 * cell_stride_).raw) & Cells(0xff));
    }
    return pixels;
  }

  template <class Word, class Offset> static RO_INLINE Pack<Word> load_words(const S* from, Offset offset) {
    const auto word = [&](int lane) {
      Word value;
      memcpy(&value, from + offset(lane), sizeof(value));
      return value;
    };
#if defined(__AVX2__) && !defined(__AVX512F__)
    // Broadcasts and blends leave the shuffle units free, which the compiler's inserts would keep busy.
    const auto wide = [&](int lane) { return bit_cast<__m256i>(Pack<Word>(word(lane))); };
    constexpr int kOne = sizeof(Word) == 8 ? 0xcc : 0xaa, kTwo = sizeof(Word) == 8 ? 0xf0 : 0xcc;
    const auto two = [&](int lane) { return _mm256_blend_epi32(wide(lane), wide(lane + 1), kOne); };
    const auto four = [&](int lane) { return _mm256_blend_epi32(two(lane), two(lane + 2), kTwo); };
    if constexpr (sizeof(Word) == 8)
      return bit_cast<Pack<Word>>(four(0));
    else
      return bit_cast<Pack<Word>>(_mm256_blend_epi32(four(0), four(4), 0xf0));
#else
    return Pack<Word>::generate(word);
#endif
  }

  RO_INLINE Neighbours<Pixels> read_anywhere(Pixels y, Pixels left, Pixels right) const {
    const Cells row = cast<int32_t>(y) * Cells(shape_.width);
    Neighbours<Pixels> pixels;
    for (int j = 0; j < kCropChannels; ++j) {
      const auto gather = [&](const Cells& cells) {
        const auto read = [&](int lane) { return T(widen(planes_[j][cells[lane] * cell_stride_])); };
        return Pixels::generate(read) * Pixels(scales[j]);
      };
      pixels.left[j] = gather(row + cast<int32_t>(left)), pixels.right[j] = gather(row + cast<int32_t>(right));
    }
    return pixels;
  }

  const S* planes_[kCropChannels];
  PoolShape shape_;
  int64_t cell_stride_;
  bool interleaved_, reads_words_;
};

// These loops are plain enough for the compiler to vectorise.
template <class S, class T> RO_INLINE void store_run(const T (&sums)[kCropChannels][kRun], const T* scales, int count,
                                                     int channels, S* __restrict__ out, Strides strides) {
  S values[kCropChannels][kRun];
  for (int j = 0; j < channels; ++j) {
    S* to = strides.cell == 1 ? out + j * strides.channel : values[j];
    const T per_scale = 1 / scales[j];
    for (int x = 0; x < count; ++x) {
      if constexpr (std::is_same_v<S, uint8_t>) {
        to[x] = uint8_t(int32_t(mad(sums[j][x], per_scale, T(0.5))));  // a mean of bytes needs no clamping
      } else {
        to[x] = narrow<S>(Computed<S>(sums[j][x]));
      }
    }
  }
  if (strides.cell == 1) return;
  if (strides.cell == 3) {
    for (int64_t x = 0; x < count; ++x)
      out[3 * x] = values[0][x], out[3 * x + 1] = values[1][x], out[3 * x + 2] = values[2][x];
    return;
  }
  for (int j = 0; j < channels; ++j) {
    for (int x = 0; x < count; ++x) out[x * strides.cell + j] = values[j][x];
  }
}

// Rows [top, bottom) of one crop.
template <class T, class S> RO_FLATTEN void crop_rows(const S* image, Strides from, const double* quad, int64_t width,
                                                      const PoolShape shape, int top, int bottom, S* out, Strides to) {
  const CropFrame<T> frame(quad, shape.bins_h, width);
  const bool has_no_value = std::is_same_v<S, uint8_t> && frame.blank != 0;
  const int filled = has_no_value ? 0 : int(clamp<int64_t>(width, 0, shape.bins_w));
  for (int64_t first = 0; first < shape.channels; first += kCropChannels) {
    const Sampler<S, T> sampler(image, from, first, shape);
    sampler.prefetch({frame.at(0, top), frame.at(filled, top), frame.at(filled, bottom), frame.at(0, bottom)});
    const int channels = int(lo<int64_t>(kCropChannels, shape.channels - first));
    for (int y = top; y < bottom; ++y) {
      S* row = out + first * to.channel + y * shape.bins_w * to.cell;
      for (int left = 0; left < filled; left += kRun) {
        const int count = lo(kRun, filled - left);
        alignas(64) T sums[kCropChannels][kRun];
        int samples = 0;
        frame.template each_line<Pack<T>>(y, [&](const SampleLine<Pack<T>>& line) {
          samples++ ? sampler.template add<false>(frame, line, left, count, sums)
                    : sampler.template add<true>(frame, line, left, count, sums);
        });
        if (samples > 4) poll_interrupt();
        store_run(sums, sampler.scales, count, channels, row + left * to.cell, to);
      }
      if (filled == shape.bins_w) continue;
      for (int j = 0; j < (to.cell == 1 ? channels : first == 0); ++j)
        std::fill(row + j * to.channel + filled * to.cell, row + j * to.channel + shape.bins_w * to.cell, S(0));
    }
  }
}

}  // namespace

void crop(Queue queue, const View& image, const View& quads, const View& widths, const View& out) {
  const PoolShape shape = pool_shape(image, out);
  const Strides from = strides_of(image), to = strides_of(out);
  with_crop_types(image.dtype, shape, [&](auto pixel, auto real) {
    using S = decltype(pixel);
    constexpr int64_t kBandRows = 32;
    const int64_t bands = ceil_div(shape.bins_h, kBandRows), size = shape.channels * shape.bins_h * shape.bins_w;
    prefer_huge_pages(out.data, shape.rois * size * sizeof(S));
    parallel_for(shape.rois * bands, threads_for(queue.threads, 0.5 * shape.rois * size), [&](int64_t task, int) {
      const int64_t crop = task / bands, top = task % bands * kBandRows;
      crop_rows<decltype(real)>(image.strided<S>(), from, quads.dense<double>() + 8 * crop,
                                widths.dense<int64_t>()[crop], shape, int(top), int(lo(top + kBandRows, shape.bins_h)),
                                out.strided<S>() + crop * size, to);
    });
  });
}

}  // namespace rotated_ops
