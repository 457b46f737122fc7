// A warp searches for one shape.
#include <sort.cuh>

#include "ops/overlapping_pairs/op.h"
#include "search/cuda_tree.cuh"

namespace rotated_ops {
namespace {

template <class Search> __global__ void search_pairs(const Search search, unsigned long long* count) {
  if (thread_in_grid() / kWarpSize >= search.seekers.count) return;
  const int32_t position = int32_t(thread_in_grid() / kWarpSize);
  const int lane = lane_in_warp();
  search.search(position, [&](int32_t leaf, uint32_t lanes, auto ratio) {
    unsigned long long first = 0;
    if (lane == 0) first = atomicAdd(count, static_cast<unsigned long long>(__popc(lanes)));
    first = __shfl_sync(kWholeWarp, first, 0);
    if (lanes >> lane & 1) {
      search.store(first + __popc(lanes & first_bits(lane)), search.key_of(position, leaf, lane), ratio);
    }
  });
}

template <class T> __global__ void unpack_pairs(const SortedPairs<T> sorted) {
  if (thread_in_grid() < sorted.count) sorted.unpack(thread_in_grid());
}

}  // namespace

void find_pairs(Queue queue, const View& a, const View& b, const View& a_labels, const View& b_labels, Mode mode,
                double min_overlap, const View& pairs, const View& overlaps, const View& count) {
  const auto build = [&](auto kind, int64_t size, auto input) {
    using T = std::decay_t<decltype(*input.boxes)>;
    return BoxTree<T, decltype(kind)>::lay_out(queue, size).build(queue, input).tree;
  };
  fill_zero(queue, count.data, sizeof(int64_t));
  with_pair_search<WarpTeam>(a, b, a_labels, b_labels, mode, min_overlap, pairs, overlaps, build, [&](auto search) {
    launch_threads(queue, search_pairs<decltype(search)>, int64_t(search.seekers.count) * kWarpSize, search,
                   reinterpret_cast<unsigned long long*>(count.dense<int64_t>()));
  });
}

void sort_pairs(Queue queue, const View& pairs, const View& found, const View& rows, const View& columns,
                const View& overlaps) {
  with_real_type(found.dtype, [&](auto real) {
    using T = decltype(real);
    const SortedPairs<T> sorted(pairs, found, rows, columns, overlaps);
    const size_t scratch_bytes = sort_scratch_bytes(queue, int32_t(sorted.count));
    sort_by_key(queue, sorted.pairs, int32_t(sorted.count), allocate(scratch_bytes), scratch_bytes);
    launch_threads(queue, unpack_pairs<T>, sorted.count, sorted);
  });
}

}  // namespace rotated_ops
