#include "ops/box_iou/cpu_tile.h"
#include "ops/box_iou/op.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/parallel.h"

namespace rotated_ops {
namespace {

template <class Kind, class T, class Out> void fill_matrices(int threads, const T* a, const T* b, Out* out,
                                                             int64_t batches, int64_t rows, int64_t columns,
                                                             Mode mode) {
  using Tile = OverlapTile<Kind, T, Out>;
  // Columns go into the lanes, so a matrix with very few is worked on as its transpose.
  const bool transposed = 2 * columns <= kLanes<T> && rows > 2 * kLanes<T>;
  const int64_t pitch = columns, size = rows * columns;
  if (transposed) std::swap(a, b), std::swap(rows, columns);

  const int64_t tiles = ceil_div(columns, Tile::kMaxColumns);
  // Zeroing is several times as fast in long runs as in a tile's pieces of rows. Where there are rows
  // enough, a task zeroes and fills whole ones, so that no cache line moves between cores.
  const bool whole_rows = !transposed && (tiles == 1 || batches * rows >= 256 * threads);
  if (!whole_rows) {
    parallel_ranges(batches * size, (2 << 20) / sizeof(Out), threads,
                    [&](int64_t begin, int64_t end, int) { memset(out + begin, 0, (end - begin) * sizeof(Out)); });
  }
  // Each strip of rows prepares its columns anew, so strips are tall, yet enough for all threads.
  const int64_t pieces = whole_rows ? 1 : tiles, piece = whole_rows ? columns : Tile::kMaxColumns;
  const int64_t wanted = threads == 1 ? 1 : ceil_div(2 * threads, batches * pieces);
  const int64_t strip = clamp<int64_t>(ceil_div(rows, wanted * 16) * 16, 64, 1024), strips = ceil_div(rows, strip);
  parallel_for(batches * pieces * strips, threads, [&](int64_t task, int) {
    const int64_t batch = task / pieces / strips, row = task / pieces % strips * strip, first = task % pieces * piece;
    const int64_t height = lo(strip, rows - row);
    if (whole_rows && tiles > 1) memset(out + batch * size + row * pitch, 0, height * pitch * sizeof(Out));
    for (int64_t column = first; column < lo(first + piece, columns); column += Tile::kMaxColumns) {
      const int width = int(lo<int64_t>(Tile::kMaxColumns, columns - column));
      Tile(b + Kind::kFields * (batch * columns + column), width, pitch, transposed, mode)
          .fill(a + Kind::kFields * (batch * rows + row), height,
                out + batch * size + (transposed ? column * pitch + row : row * pitch + column));
    }
  });
}

template <class Kind, class T, class Out>
void fill_aligned(int threads, const T* a, const T* b, Out* out, int64_t count, Mode mode) {
  parallel_ranges(count, 2048, threads, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; i += kLanes<T>) {
      const auto load = [&](const T* shapes) { return load_boxes<Kind>(shapes + Kind::kFields * i, end - i); };
      store_first(cast<Out>(overlap(load(a), load(b), mode)), out + i, int(end - i));
    }
  });
}

}  // namespace

void box_iou(Queue queue, const View& a, const View& b, const View& out, Mode mode, bool aligned) {
  const MatrixSizes m = matrix_sizes(out, aligned);
  with_any_shape(a, out, [&](auto kind, auto real, auto result) {
    using T = decltype(real);
    using Out = decltype(result);
    using Kind = decltype(kind);
    prefer_huge_pages(out.data, out.count() * sizeof(Out));
    const int threads = threads_for(queue.threads, m.batches * (0.5 * m.rows * m.columns + 2.0 * (m.rows + m.columns)));
    if (m.rows == 1 && m.columns == 1) {
      fill_aligned<Kind>(threads, a.dense<T>(), b.dense<T>(), out.dense<Out>(), m.batches, mode);
    } else {
      fill_matrices<Kind>(threads, a.dense<T>(), b.dense<T>(), out.dense<Out>(), m.batches, m.rows, m.columns, mode);
    }
  });
}

}  // namespace rotated_ops
