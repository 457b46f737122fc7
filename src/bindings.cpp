// Exposes kernels.h to Python. It is compiled once for each backend, under the name RO_MODULE.
#include <pybind11/pybind11.h>

#include <tuple>
#include <type_traits>

#include "kernels.h"

namespace py = pybind11;
using namespace rotated_ops;

namespace {

// How an argument travels: pointers and enums as integers, structs as tuples.
template <class T> struct Wire {
  using Type = std::conditional_t<std::is_pointer_v<T>, uintptr_t, std::conditional_t<std::is_enum_v<T>, int, T>>;
  static T unpack(Type value) { return (T)value; }
};

template <class T, class... Fields> struct TupleWire {
  using Type = std::tuple<typename Wire<Fields>::Type...>;
  static T unpack(const Type& values) {
    return std::apply([](auto... value) { return T{Wire<Fields>::unpack(value)...}; }, values);
  }
};

using Size = int64_t;
template <> struct Wire<Queue> : TupleWire<Queue, int, int, uintptr_t> {};
template <> struct Wire<SuppressionRule> : TupleWire<SuppressionRule, Mode, double, double> {};
template <> struct Wire<DecayRule> : TupleWire<DecayRule, bool, double, double, double> {};
template <> struct Wire<RoiTable> : TupleWire<RoiTable, const void*, Dtype, double, double, double> {};
template <> struct Wire<PairStrides> : TupleWire<PairStrides, Size, Size, Size> {};
template <> struct Wire<LinkRule> : TupleWire<LinkRule, double, double, double, double> {};
template <> struct Wire<MatchRule> : TupleWire<MatchRule, double, double, double> {};
template <> struct Wire<Strides> : TupleWire<Strides, Size, Size, Size> {};
template <> struct Wire<PoolShape> : TupleWire<PoolShape, Size, Size, Size, Size, Size, Size, Size> {};

template <class Result, class... Args> void expose(py::module_& module, const char* name, Result (*kernel)(Args...)) {
  module.def(
      name, [kernel](typename Wire<Args>::Type... args) { return kernel(Wire<Args>::unpack(args)...); },
      py::call_guard<py::gil_scoped_release>());
}

}  // namespace

PYBIND11_MODULE(RO_MODULE, module) {
  module.attr("compiler") = RO_COMPILER;
  module.attr("target") = RO_TARGET;
  expose(module, "overlaps", overlaps);
  expose(module, "box_iou_backward", box_iou_backward);
  expose(module, "points_in_shapes", points_in_shapes);
  expose(module, "box_loss", box_loss);
  expose(module, "tree_workspace_bytes", tree_workspace_bytes);
  expose(module, "link_lines", link_lines);
  expose(module, "link_in_order", link_in_order);
  expose(module, "match_workspace_bytes", match_workspace_bytes);
  expose(module, "match_anchors", match_anchors);
  expose(module, "nms", nms);
  expose(module, "soft_nms", soft_nms);
  expose(module, "min_area_box_workspace_bytes", min_area_box_workspace_bytes);
  expose(module, "min_area_box", min_area_box);
  expose(module, "wants_channels_last", wants_channels_last);
  expose(module, "rroi_pool", rroi_pool);
  expose(module, "rroi_pool_backward", rroi_pool_backward);
  expose(module, "rroi_align", rroi_align);
  expose(module, "rroi_align_backward", rroi_align_backward);
  expose(module, "crop", crop);
  expose(module, "to_corners", to_corners);
}
