// A lane is a box.
#include "ops/boxes/op.h"
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/parallel.h"

namespace rotated_ops {
namespace {

template <class V> struct Fields {
  V x, y, w, h, angle;
};

template <class T, class F> RO_FLATTEN void visit_range(const T* boxes, int64_t begin, int64_t end, const F& visit) {
  for (int64_t i = begin; i < end; i += kLanes<T>) {
    const auto field = fields_of<Boxes::kFields>(boxes + Boxes::kFields * i, end - i);
    visit(Fields<Pack<T>>{field(0), field(1), field(2), field(3), field(4)}, i, end - i);
  }
}

// Calls visit(fields, index of the first box, boxes left) for each register of boxes.
template <class T, class F> void visit_boxes(Queue queue, const View& boxes, F visit) {
  parallel_ranges(boxes.count(1), 4096, threads_for(queue.threads, 3.0 * boxes.count(1)),
                  [&](int64_t begin, int64_t end, int) { visit_range(boxes.dense<T>(), begin, end, visit); });
}

// Fills a row of `out` for each box, with rule(fields, row).
template <int kFields, class F> void map_boxes(Queue queue, const View& boxes, const View& out, F rule) {
  with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    T* rows = out.dense<T>();
    visit_boxes<T>(queue, boxes, [&](const auto& box, int64_t first, int64_t left) {
      Pack<T> row[kFields];
      rule(box, row);
      store_rows(row, rows + kFields * first, left);
    });
  });
}

// As torch's, these keep a NaN in either argument.
template <class V> RO_INLINE V maximum(V a, V b) { return select(a == a, hi(a, b), a); }
template <class V> RO_INLINE V minimum(V a, V b) { return select(a == a, lo(a, b), a); }

template <class V> RO_INLINE V round_down(V v) {
  const V nearest = nearest_integer(v);
  return select(nearest > v, nearest - V(1), nearest);
}

template <class V> RO_INLINE Bounds<V> upright_bounds(const Fields<V>& box) {
  const Direction<V> along = direction<Scalar<V>>(box.angle);
  const V c = magnitude(along.c) * V(0.5), s = magnitude(along.s) * V(0.5), w = hi(V(0), box.w), h = hi(V(0), box.h);
  const V dx = w * c + h * s, dy = w * s + h * c;
  return {box.x - dx, box.x + dx, box.y - dy, box.y + dy};
}

template <class V> struct Stretch {
  V middle, length;
};

// The part of the axis (c, s) where the box's cross-section meets an image whose centre is at `-offset`.
template <class V> RO_INLINE Stretch<V> visible(V length, V breadth, V c, V s, Point<V> offset, V height, V width) {
  V low = -length * V(0.5), high = length * V(0.5);
  const auto limit = [&](V start, V slope, V reach) {
    const auto flat = magnitude(slope) < V(1e-15);  // then the other axis decides
    const V first = (-reach * V(0.5) - start) / slope, second = (reach * V(0.5) - start) / slope;
    low = select(flat, low, maximum(low, minimum(first, second)));
    high = select(flat, high, minimum(high, maximum(first, second)));
  };
  limit(offset.x, c, width + breadth * magnitude(s));
  limit(offset.y, s, height + breadth * magnitude(c));
  limit(offset.x * c + offset.y * s, V(1), width * magnitude(c) + height * magnitude(s));
  return {select(high > low, (low + high) * V(0.5), V(0)), hi(V(0), high - low)};
}

template <class V> RO_INLINE void respell(const Fields<V>& box, Form form, V (&row)[5]) {
  using T = Scalar<V>;
  const T end = T(form.start + form.quarters * kQuarterTurn);
  const V quarter = V(T(kQuarterTurn)), start = V(T(form.start)), period = V(T(form.quarters)), sign = V(T(form.sign));
  V angle = box.angle * sign;
  // Subtracting many rounded turns would add up their errors.
  if (any(magnitude(angle) > V(5))) {
    angle = each_lane(angle, [](T a) { return magnitude(a) > 5 ? std::atan2(std::sin(a), std::cos(a)) : a; });
  }
  const V wanted = form.quarters == 2 ? select(box.w < box.h, V(1), V(0)) : V(0);
  const V periods = round_down(((angle - start) / quarter + wanted) / period);
  const V added = select((angle >= start) & (angle < V(end)) & (wanted == V(0)), V(0), wanted - periods * period);
  // Taking the angle's own quarter turns out first keeps upright boxes exactly upright.
  const V own = select(added == V(0), V(0), nearest_integer(angle / quarter));
  const V turned = (angle - own * quarter) + (own + added) * quarter;
  const V odd = form.quarters == 2 ? wanted : added - V(2) * round_down(added * V(0.5));
  row[0] = box.x, row[1] = box.y;
  row[2] = select(odd == V(1), box.h, box.w), row[3] = select(odd == V(1), box.w, box.h);
  row[4] = lo(V(std::nextafter(end, T(form.start))), hi(start, turned)) * sign;
}

}  // namespace

void to_xyxy(Queue queue, const View& boxes, const View& out) {
  map_boxes<4>(queue, boxes, out, [](const auto& box, auto& row) {
    const auto bounds = upright_bounds(box);
    row[0] = bounds.left, row[1] = bounds.top, row[2] = bounds.right, row[3] = bounds.bottom;
  });
}

void inside_image(Queue queue, const View& boxes, const View& out, Region region) {
  with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    using V = Pack<T>;
    bool* inside = out.dense<bool>();
    visit_boxes<T>(queue, boxes, [&](const auto& box, int64_t first, int64_t left) {
      const Bounds<V> own = upright_bounds(box);
      const uint32_t lanes = ((own.left >= V(T(region.left))) & (own.right <= V(T(region.right))) &
                              (own.top >= V(T(region.top))) & (own.bottom <= V(T(region.bottom))))
                                 .bits();
      for (int lane = 0; lane < lo<int64_t>(kLanes<T>, left); ++lane) inside[first + lane] = lanes >> lane & 1;
    });
  });
}

void clip(Queue queue, const View& boxes, const View& out, double height, double width) {
  map_boxes<Boxes::kFields>(queue, boxes, out, [&](const auto& box, auto& row) {
    using V = decltype(box.x);
    const auto [c, s] = direction<Scalar<V>>(box.angle);
    const Point<V> offset{box.x - V(width / 2), box.y - V(height / 2)};
    const Stretch<V> u = visible(box.w, box.h, c, s, offset, V(height), V(width));
    const Stretch<V> v = visible(box.h, box.w, -s, c, offset, V(height), V(width));
    row[0] = box.x + u.middle * c - v.middle * s, row[1] = box.y + u.middle * s + v.middle * c;
    row[2] = u.length, row[3] = v.length, row[4] = box.angle;
  });
}

void canonicalize(Queue queue, const View& boxes, const View& out, Form form) {
  map_boxes<Boxes::kFields>(queue, boxes, out, [&](const auto& box, auto& row) { respell(box, form, row); });
}

}  // namespace rotated_ops
