// Turns a matrix of 2, 4 or 8-byte elements on its side, a square of registers at a time.
#pragma once

#include "runtime/cpu/simd.h"

namespace rotated_ops {
namespace transpose_detail {

// Alternates the lanes of one half of a with those of the same half of b.
template <int N, int half> struct Zip {
  static constexpr int source(int lane) { return lane / 2 + half * N / 2 + lane % 2 * N; }
};

// log2(N) rounds of zipping transpose the square.
template <int round, class T, int N> RO_INLINE void zip_rounds(Pack<T, N> (&rows)[N]) {
  if constexpr (round < N) {
    Pack<T, N> zipped[N];
#pragma GCC unroll 16
    for (int i = 0; i < N / 2; ++i) {
      zipped[2 * i] = shuffle<Zip<N, 0>>(rows[i], rows[i + N / 2]);
      zipped[2 * i + 1] = shuffle<Zip<N, 1>>(rows[i], rows[i + N / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < N; ++i) rows[i] = zipped[i];
    zip_rounds<2 * round>(rows);
  }
}

}  // namespace transpose_detail

// to[column * to_pitch + row] = from[row * from_pitch + column]
template <class S>
void transpose(const S* from, int64_t from_pitch, S* to, int64_t to_pitch, int64_t rows, int64_t columns) {
  constexpr int N = kLanes<Computed<S>>;
  using Row = Pack<std::conditional_t<sizeof(S) == 2, int16_t, Computed<S>>, N>;
  // The last square of a side overlaps the one before, unless so few rows are left that they are
  // quicker to move one by one. 7 x 7 bins leave one.
  const int64_t square_rows = rows < N || columns < N ? 0 : rows % N <= N / 4 ? rows - rows % N : rows;
  for (int64_t r = square_rows; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) to[c * to_pitch + r] = from[r * from_pitch + c];
  }
  for (int64_t next_column = 0; next_column < columns; next_column += N) {
    for (int64_t next_row = 0; next_row < square_rows; next_row += N) {
      const int64_t r = lo(next_row, rows - N), c = lo(next_column, columns - N);
      Row square[N];
#pragma GCC unroll 16
      for (int i = 0; i < N; ++i) square[i] = Row::load(from + (r + i) * from_pitch + c);
      transpose_detail::zip_rounds<1>(square);
#pragma GCC unroll 16
      for (int i = 0; i < N; ++i) square[i].store(to + (c + i) * to_pitch + r);
    }
  }
}

}  // namespace rotated_ops
