#include "ops/rroi_pool/op.h"
#include "pooling/cpu_backward.h"
#include "pooling/cpu_forward.h"
#include "runtime/dtypes.h"

namespace rotated_ops {

// Goes through the RoI's cells once, where going through its bins would test each cell several times.
template <class S>
RO_FLATTEN void pool_triple(const CoverReader reader, const PoolShape& shape, const Map<S> map, const Result<S> out) {
  using T = Computed<S>;
  struct Member {
    int32_t cell, bin;
  };
  thread_local std::vector<Member> member_storage;
  thread_local std::vector<int32_t> first_storage;
  const int64_t bins = shape.bins_h * shape.bins_w;
  first_storage.resize(bins);
  int32_t* const firsts = first_storage.data();  // each bin's first cell, or -1
  for (int row = 0, bin = 0; row < shape.bins_h; ++row) {
    for (int column = 0; column < shape.bins_w; ++column) firsts[bin++] = reader.cell_under_bin(row, column);
  }
  Appender<Member> list{member_storage};
  reader.each_cell_with_its_bin([&](int32_t cell, int32_t bin) { list.make_room(1), *list.next++ = {cell, bin}; });
  Member *const members = member_storage.data(), *others_end = members;
  for (const Member* member = list.next; member > members; --member) firsts[member[-1].bin] = member[-1].cell;
  for (const Member* member = members; member < list.next; ++member) {
    *others_end = *member;
    others_end += firsts[member->bin] != member->cell;
  }

  const S blank = narrow<S>(reader.blank<T>().value);
  const int64_t step = out.strides.cell;
  for (int64_t c = 0; c < map.channels; ++c) {
    const S* plane = map.data + c * map.channel_stride;
    const Result<S> own = out.at(0, c);
    for (int64_t bin = 0; bin < bins; ++bin)
      own.values[bin * step] = firsts[bin] < 0 ? blank : plane[firsts[bin] * map.cell_stride];
    for (int64_t bin = 0; own.argmax && bin < bins; ++bin) own.argmax[bin * step] = firsts[bin];
    for (const Member* member = members; member < others_end; ++member) {
      // In lanes, as a branch here would be a guess.
      using Lanes = Pack<T>;
      const int64_t at = member->bin * step;
      Maximum<Lanes> best{Lanes(widen(own.values[at])), typename Maximum<Lanes>::Cell(own.argmax ? own.argmax[at] : 0)};
      best.add(Lanes(widen(plane[member->cell * map.cell_stride])), member->cell);
      own.values[at] = narrow<S>(best.value[0]);
      if (own.argmax) own.argmax[at] = int32_t(best.cell[0]);
    }
  }
  // Only small lists stay for the next call.
  if (member_storage.size() + bins > 1 << 16)
    member_storage = std::vector<Member>(), first_storage = std::vector<int32_t>();
}

namespace {

constexpr int64_t kCachedBytes = 512 << 10;

template <class S> struct Scatter {
  using T = Computed<S>;
  const S* grad;
  Strides grad_strides;
  const int32_t* argmax;
  Strides argmax_strides;
  uint32_t cells;
  int64_t bins;

  // Steps through gradients, their cells, and sums.
  struct Axis {
    int64_t count, from, cell, to;
  };

  // `to` points at `channel` of the RoI's image.
  void add_roi(int64_t roi, int64_t channel, int64_t channels, T* to, Strides to_strides) const {
    Axis outer{channels, grad_strides.channel, argmax_strides.channel, to_strides.channel};
    Axis inner{bins, grad_strides.cell, argmax_strides.cell, 0};
    if (argmax_strides.channel == 1) std::swap(outer, inner);
    for (int64_t i = 0; i < outer.count; ++i) {
      const S* from = grad + roi * grad_strides.item + channel * grad_strides.channel + i * outer.from;
      const int32_t* cell = argmax + roi * argmax_strides.item + channel * argmax_strides.channel + i * outer.cell;
      T* sums = to + i * outer.to;
      // The same piece of the next RoI is too far on for the hardware to foresee.
      for (int64_t j = 0; j < inner.count; j += 16) {
        __builtin_prefetch(from + grad_strides.item + j * inner.from, 0, 2);
        __builtin_prefetch(cell + argmax_strides.item + j * inner.cell, 0, 2);
      }
#pragma GCC unroll 4
      for (int64_t j = 0; j < inner.count; ++j, from += inner.from, cell += inner.cell, sums += inner.to) {
        if (uint32_t(*cell) < cells) sums[*cell * to_strides.cell] += widen(*from);
      }
    }
  }
};

}  // namespace

void rroi_pool(Queue queue, const View& input, const View& rois, Level level, const View& out, const View& argmax,
               PoolMethod method) {
  with_feature_type(input.dtype, [&](auto feature) {
    using S = decltype(feature);
    with_method(method, [&](auto make) {
      pool<S>(queue.threads, make, input, roi_table(rois, level), out, argmax.strided<int32_t>());
    });
  });
}

void rroi_pool_backward(Queue queue, const View& grad, const View& argmax, const View& rois, Level level,
                        const View& input_grad) {
  const PoolShape shape = pool_shape(input_grad, grad);
  with_feature_type(grad.dtype, [&](auto feature) {
    using S = decltype(feature);
    using T = Computed<S>;
    const int64_t cells = shape.height * shape.width;
    const Scatter<S> scatter{grad.strided<S>(),  strides_of(grad), argmax.strided<int32_t>(),
                             strides_of(argmax), uint32_t(cells),  shape.bins_h * shape.bins_w};
    const int64_t cached_planes = clamp<int64_t>(kCachedBytes / sizeof(T) / cells, 4, 32);
    GradientSummer<S>(queue.threads, roi_table(rois, level), input_grad, grad, {cached_planes, false})
        .sum([&](int64_t roi, const SumBlock<T>& block, int) {
          scatter.add_roi(roi, block.first_channel, block.channels, block.sums, block.strides);
        });
  });
}

}  // namespace rotated_ops
