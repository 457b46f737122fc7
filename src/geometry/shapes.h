// What lets the IoU loops and the NMS engine serve both boxes and quadrilaterals.
#pragma once

#include "geometry/overlap.h"
#include "geometry/quad_overlap_float.h"
#include "runtime/view.h"

namespace rotated_ops {

// Where a shape roughly is. Only speed depends on it.
template <class T> struct Place {
  T x, y;
  bool solid;
};

struct Boxes {
  static constexpr int kFields = 5;
  template <class V> using Of = Box<V>;

  template <class Field> static RO_INLINE auto make(Field field) { return make_box(field); }
  template <class V> static RO_INLINE Point<V> centre(const Box<V>& box) { return {box.x, box.y}; }
  template <class V> static RO_INLINE Box<V> empty() { return {V(kInfinity<Scalar<V>>), V(0), V(1), V(1), V(1), V(0)}; }
  template <class T> static RO_INLINE Place<T> place(const T* box) {
    T poison = 0;
    for (int k = 0; k < kFields; ++k) poison += nan_unless_finite(box[k]);
    return {box[0], box[1], bool((box[2] > 0) & (box[3] > 0) & (poison == 0))};
  }
};

struct Quads {
  static constexpr int kFields = 8;
  template <class V> using Of = Quad<V>;

  template <class Field> static RO_INLINE auto make(Field field) {
    if constexpr (std::is_same_v<decltype(field(0)), float>) {
      // It only reorders corners, so they stay float32 numbers.
      return map_fields(make_quad([&](int k) { return double(field(k)); }), [](double v) { return float(v); });
    } else {
      return make_quad(field);
    }
  }
  template <class V> static RO_INLINE Point<V> centre(const Quad<V>& q) {
    return {q.x[0] * V(0.5) + q.x[2] * V(0.5), q.y[0] * V(0.5) + q.y[2] * V(0.5)};
  }
  template <class V> static RO_INLINE Quad<V> empty() {
    const V far(kInfinity<Scalar<V>>), zero(0);
    return {{far, far, far, far}, {zero, zero, zero, zero}};
  }
  template <class T> static RO_INLINE Place<T> place(const T* fields) {
    const Quad<T> quad = make([&](int k) { return fields[k]; });
    return {centre(quad).x, centre(quad).y, is_solid(quad)};
  }
};

template <class Kind, class T> RO_INLINE auto read_shape(const T* shapes, int64_t index) {
  return Kind::make([&](int k) { return shapes[Kind::kFields * index + k]; });
}

// Calls function(kind, a value of the type that it is stored and computed in). Boxes are (..., 5) in
// float32 or float64, and quadrilaterals (..., 4, 2) in float64.
template <class F> void with_shape(const View& shapes, F function) {
  if (shapes.size(-1) != Boxes::kFields) return function(Quads(), double());
  with_real_type(shapes.dtype, [&](auto real) { function(Boxes(), real); });
}

// Calls function(kind, a value of the type it is computed in, a value of the type of `out`).
template <class F> void with_shape_and_result(const View& shapes, const View& out, F function) {
  with_real_type(out.dtype, [&](auto result) {
    shapes.size(-1) != Boxes::kFields ? function(Quads(), double(), result) : function(Boxes(), result, result);
  });
}

}  // namespace rotated_ops
