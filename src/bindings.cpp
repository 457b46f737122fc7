// Exposes every op's kernels to Python. It is compiled once for each backend, under the name RO_MODULE.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <sstream>
#include <vector>

#define RO_EXPOSE(kernel) static const Exposed kernel##_exposed(#kernel, kernel);
#include "kernels.h"
#include "runtime/cpu/interrupt.h"

namespace py = pybind11;

namespace rotated_ops {
namespace {

// Strings that are made once and never freed, as they may outlive the interpreter.
py::handle lasting(const char* text) { return PyUnicode_InternFromString(text); }

std::vector<py::handle> split_names(const char* list) {
  std::vector<py::handle> names;
  std::istringstream stream(list);
  for (std::string name; std::getline(stream >> std::ws, name, ',');) names.push_back(lasting(name.c_str()));
  return names;
}

py::object owned(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

py::object call_method(py::handle object, py::handle name) {
  return owned(PyObject_CallMethodNoArgs(object.ptr(), name.ptr()));
}

template <class Enum> Enum enum_named(py::handle name) {
  static const auto names = split_names(value_names(Enum()));
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].equal(name)) return Enum(i);
  }
  throw py::value_error(py::str("expected one of {}, got {!r}").format(value_names(Enum()), name));
}

Dtype dtype_named(py::handle dtype) {
  static std::vector<std::pair<py::handle, Dtype>> seen;
  for (const auto& [object, code] : seen) {
    if (object.is(dtype)) return code;
  }
  const Dtype code = enum_named<Dtype>(py::str(dtype).attr("removeprefix")("torch."));
  return seen.emplace_back(dtype.inc_ref(), code).second;
}

void* address_of(py::handle tensor) {
  static const py::handle data_ptr = lasting("data_ptr");
  return PyLong_AsVoidPtr(call_method(tensor, data_ptr).ptr());
}

// Each `read` turns one Python value into what a kernel takes.
void read(py::handle tensor, View& view) {
  static const py::handle dtype = lasting("dtype"), shape = lasting("shape"), stride = lasting("stride");
  if (tensor.is_none()) return;
  const py::tuple sizes = tensor.attr(shape), strides = call_method(tensor, stride);
  if (sizes.size() > View::kMaxRank) throw py::value_error("expected a tensor of at most 64 dimensions");
  view.data = address_of(tensor), view.dtype = dtype_named(tensor.attr(dtype)), view.rank = int(sizes.size());
  for (int axis = 0; axis < view.rank; ++axis) {
    view.sizes[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(sizes.ptr(), axis));
    view.strides[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(strides.ptr(), axis));
  }
}

template <class T> void read(py::handle value, std::vector<T>& items);

template <class T> void read(py::handle value, T& option) {
  if constexpr (std::is_arithmetic_v<T>) {
    option = value.cast<T>();
  } else if constexpr (std::is_enum_v<T>) {
    option = enum_named<T>(value);
  } else {
    static const auto names = split_names(T::kFieldNames);
    size_t next = 0;
    std::apply([&](auto&... field) { (read(value[names[next++]], field), ...); }, option.fields());
  }
}

template <class T> void read(py::handle value, std::vector<T>& items) {
  for (const py::handle item : value) read(item, items.emplace_back());
}

// One call of a kernel: its queue, and the memory that it has asked for.
class Call {
 public:
  // Python's Queue: threads, device, stream, and the function that allocates bytes there.
  explicit Call(const py::tuple& given)
      : queue{given[0].cast<int>(), given[1].cast<int>(), given[2].cast<uintptr_t>()},
        allocator_(given[3]),
        outer_(std::exchange(current, this)) {
    this_thread_watch.is_caller = true, this_thread_watch.last_look = rough_seconds();
  }
  ~Call() { current = outer_; }  // a signal handler may call a kernel during another

  void* allocate(int64_t bytes) {
#ifdef RO_CPU_BACKEND
    // Asking torch would take longer than a small kernel does.
    if (bytes < (64 << 10)) return small_.emplace_back(new char[bytes]).get();
#endif
    py::gil_scoped_acquire gil;
    return address_of(tensors_.emplace_back(allocator_(bytes)));
  }

  static inline thread_local Call* current = nullptr;
  const Queue queue;

 private:
  py::object allocator_;
  Call* outer_;
  std::vector<std::unique_ptr<char[]>> small_;
  std::vector<py::object> tensors_;
};

template <class> using Handle = py::handle;

// Without this, a tuple would zero each view's sizes and strides.
template <class T> struct Slot {
  Slot() {}
  T value;
};

struct Exposed {
  static inline std::vector<std::function<void(py::module_&)>> all;

  template <class Result, class... Args> Exposed(const char* name, Result (*kernel)(Queue, Args...)) {
    const auto run = [kernel](const py::tuple& queue, Handle<Args>... values) {
      std::tuple<Slot<std::decay_t<Args>>...> slots;
      const auto read_and_run = [&](auto&... slot) {
        (read(values, slot.value), ...);
        Call call(queue);
        py::gil_scoped_release no_gil;
        return kernel(call.queue, slot.value...);
      };
      return std::apply(read_and_run, slots);
    };
    all.push_back([name, run](py::module_& module) { module.def(name, run); });
  }
};

}  // namespace

void* allocate(int64_t bytes) { return Call::current->allocate(bytes); }

void handle_signals() {
  py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals()) throw py::error_already_set();
}

}  // namespace rotated_ops

// The build writes this list of every src/ops/NAME/op.h.
#include "every_op.h"

PYBIND11_MODULE(RO_MODULE, module) {
  module.attr("compiler") = RO_COMPILER;
  module.attr("target") = RO_TARGET;
  for (const auto& expose : rotated_ops::Exposed::all) expose(module);
}
