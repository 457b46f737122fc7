// A tensor as a kernel sees it. Python owns the memory, and has checked the sizes.
#pragma once

#include <stdexcept>

#include "runtime/dtypes.h"

namespace rotated_ops {

template <class T> constexpr Dtype dtype_of() {
  if constexpr (std::is_same_v<T, float>) return Dtype::float32;
  if constexpr (std::is_same_v<T, double>) return Dtype::float64;
  if constexpr (std::is_same_v<T, Half>) return Dtype::float16;
  if constexpr (std::is_same_v<T, BFloat16>) return Dtype::bfloat16;
  if constexpr (std::is_same_v<T, uint8_t>) return Dtype::uint8;
  if constexpr (std::is_same_v<T, int32_t>) return Dtype::int32;
  if constexpr (std::is_same_v<T, int64_t>) return Dtype::int64;
  if constexpr (std::is_same_v<T, bool>) return Dtype::boolean;
}

// For the host only: it is too large to pass to a CUDA kernel. A negative axis counts from the end.
struct View {
  static constexpr int kMaxRank = 64;

  void* data = nullptr;
  Dtype dtype = Dtype::float32;
  int rank = -1;  // stays so for None
  int64_t sizes[kMaxRank], strides[kMaxRank];

  explicit operator bool() const { return rank >= 0; }
  int64_t size(int axis) const { return sizes[checked(axis)]; }
  // In elements.
  int64_t stride(int axis) const { return strides[checked(axis)]; }

  // The product of the sizes, without the last `trailing`.
  int64_t count(int trailing = 0) const {
    int64_t product = 1;
    for (int axis = 0; axis < rank - trailing; ++axis) product *= sizes[axis];
    return product;
  }

  bool is_contiguous() const {
    int64_t step = 1;
    for (int axis = rank - 1; axis >= 0; step *= sizes[axis--]) {
      if (sizes[axis] != 1 && strides[axis] != step) return count() == 0;
    }
    return true;
  }

  // The first element, for a kernel that follows the strides. None gives null.
  template <class T> T* strided() const {
    if (*this && dtype != dtype_of<T>()) throw std::logic_error("rotated-ops: a kernel got a wrong dtype");
    return static_cast<T*>(data);
  }

  // The elements as one array. None gives null.
  template <class T> T* dense() const {
    if (!is_contiguous()) throw std::logic_error("rotated-ops: a kernel got a tensor that is not contiguous");
    return strided<T>();
  }

 private:
  int checked(int axis) const {
    if (axis < -rank || axis >= rank) throw std::logic_error("rotated-ops: a kernel got too few dimensions");
    return axis < 0 ? axis + rank : axis;
  }
};

}  // namespace rotated_ops
