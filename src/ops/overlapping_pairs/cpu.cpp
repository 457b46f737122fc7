#include "ops/overlapping_pairs/op.h"
#include "search/cpu_tree.h"

namespace rotated_ops {
namespace {

// Pairs wait on the stack, so that threads seldom touch the count that they share.
template <class Search> RO_FLATTEN void search_range(const Search& search, int64_t begin, int64_t end, int64_t* count) {
  constexpr int kBatch = 1024;
  uint64_t keys[kBatch + 32];
  decltype(search.min_overlap) ratios[kBatch + 32];
  int waiting = 0;
  const auto flush = [&] {
    const int64_t first = __atomic_fetch_add(count, waiting, __ATOMIC_RELAXED);
    for (int i = 0; i < waiting; ++i) search.store(first + i, keys[i], ratios[i]);
    waiting = 0;
  };
  for (int32_t position = int32_t(begin); position < end; ++position) {
    search.search(position, [&](int32_t leaf, uint32_t lanes, auto found) {
      for (; lanes; lanes &= lanes - 1) {
        keys[waiting] = search.key_of(position, leaf, lowest_bit(lanes)), ratios[waiting++] = found[lowest_bit(lanes)];
      }
      if (waiting >= kBatch) flush();
    });
  }
  flush();
}

}  // namespace

void find_pairs(Queue queue, const View& a, const View& b, const View& a_labels, const View& b_labels, Mode mode,
                double min_overlap, const View& pairs, const View& overlaps, const View& count) {
  const int threads = threads_for(queue.threads, 30.0 * (a.size(0) + b.size(0)));
  const auto build = [&](auto kind, int64_t size, auto input) {
    using T = std::decay_t<decltype(*input.boxes)>;
    return BoxTree<T, decltype(kind)>::lay_out(size).build(threads, input).tree;
  };
  *count.dense<int64_t>() = 0;
  prefer_huge_pages(pairs.data, pairs.count() * sizeof(int64_t));
  with_pair_search<RegisterTeam>(a, b, a_labels, b_labels, mode, min_overlap, pairs, overlaps, build, [&](auto search) {
    const int64_t seekers = search.seekers.count;
    parallel_ranges(seekers, clamp<int64_t>(seekers / (16 * threads), 1, 1024), threads,
                    [&](int64_t begin, int64_t end, int) { search_range(search, begin, end, count.dense<int64_t>()); });
  });
}

void sort_pairs(Queue queue, const View& pairs, const View& found, const View& rows, const View& columns,
                const View& overlaps) {
  with_real_type(found.dtype, [&](auto real) {
    const SortedPairs<decltype(real)> sorted(pairs, found, rows, columns, overlaps);
    sort_by_key(sorted.pairs, Scratch<Keyed>(sorted.count).data(), sorted.count, queue.threads);
    for (const View* result : {&rows, &columns}) prefer_huge_pages(result->data, sorted.count * sizeof(int64_t));
    parallel_ranges(sorted.count, 1 << 15, queue.threads, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) sorted.unpack(i);
    });
  });
}

}  // namespace rotated_ops
