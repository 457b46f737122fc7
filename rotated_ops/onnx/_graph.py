"""Writes standard ONNX nodes from array expressions.

ONNX Script would do this, but the exporter's tracer has no loops, and its compiler rounds constants to float32.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Union

import numpy as np
from onnxscript import ir, opset18

BOOL, INT32, INT64 = ir.DataType.BOOL, ir.DataType.INT32, ir.DataType.INT64
FLOAT, DOUBLE = ir.DataType.FLOAT, ir.DataType.DOUBLE

Operand = Union["Value", float]


class _Scope:
    """The graph being written."""

    def __init__(self, nodes: list[ir.Node] | None) -> None:
        # Of a loop or a branch. Outside one, nodes go to the exporter.
        self.nodes = nodes
        self.constants: dict[tuple[str, ir.DataType], Value] = {}


_scope: ContextVar[_Scope] = ContextVar("scope")
# Names must differ across all nested graphs.
_names = (f"rotated_ops_{number}" for number in itertools.count())


def _operator(op_type: str, dtype: ir.DataType | None = None, reflected: bool = False) -> Callable[..., "Value"]:
    def method(*operands: Operand) -> "Value":
        return emit(op_type, *_alike(operands[::-1] if reflected else operands), dtype=dtype)

    return method


class Value:
    """A tensor of the graph. Python numbers beside it take its dtype, and ``/`` of integers truncates."""

    def __init__(self, source: ir.Value) -> None:
        assert source.dtype is not None
        self.source, self.dtype = source, source.dtype

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __rpow__ = _operator("Pow", reflected=True)
    __lt__, __le__ = _operator("Less", BOOL), _operator("LessOrEqual", BOOL)
    __gt__, __ge__ = _operator("Greater", BOOL), _operator("GreaterOrEqual", BOOL)
    __and__, __or__, __invert__ = _operator("And"), _operator("Or"), _operator("Not")
    __neg__, __abs__, __matmul__ = _operator("Neg"), _operator("Abs"), _operator("MatMul")
    equals, is_nan = _operator("Equal", BOOL), _operator("IsNaN", BOOL)
    floor, ceil, round = _operator("Floor"), _operator("Ceil"), _operator("Round")
    sqrt, exp, log, sin = _operator("Sqrt"), _operator("Exp"), _operator("Log"), _operator("Sin")

    def __getitem__(self, index: Union["Value", int, slice]) -> "Value":
        """Indexes or slices the first axis."""
        if not isinstance(index, slice):
            return self.take(index, axis=0)
        start, stop = (end if end is not None else last for end, last in ((index.start, 0), (index.stop, 2**63 - 1)))
        return emit("Slice", self, sizes(start), sizes(stop), sizes(0))

    def take(self, index: Union["Value", int], axis: int) -> "Value":
        return emit("Gather", self, as_value(index, INT64), axis=axis)

    def pick(self, index: "Value") -> "Value":
        """``self[index]`` of two vectors, which onnxruntime does faster this way."""
        return emit("GatherElements", self, index)

    def columns(self, count: int) -> list["Value"]:
        return [self.take(column, axis=-1) for column in range(count)]

    def to(self, dtype: ir.DataType) -> "Value":
        return self if dtype == self.dtype else emit("Cast", self, dtype=dtype, to=int(dtype))

    def shape(self, **span: int) -> "Value":
        """The sizes of the axes from ``start`` to ``end``."""
        return emit("Shape", self, dtype=INT64, **span)

    def size(self, axis: int = 0) -> "Value":
        return self.shape()[axis]

    def reshape(self, *shape: Operand) -> "Value":
        return emit("Reshape", self, sizes(*shape), allowzero=1)

    def flatten(self) -> "Value":
        return emit("Reshape", self, sizes(-1))

    def expand(self, *shape: Operand) -> "Value":
        return emit("Expand", self, sizes(*shape))

    def unsqueeze(self, axis: int) -> "Value":
        return emit("Unsqueeze", self, sizes(axis))

    def squeeze(self, axis: int) -> "Value":
        return emit("Squeeze", self, sizes(axis))

    def permute(self, *axes: int) -> "Value":
        return emit("Transpose", self, perm=axes)

    def reduce(self, kind: str, axis: int = 0) -> "Value":
        return emit(f"Reduce{kind}", self, sizes(axis), keepdims=0)

    def count(self, axis: int = 0) -> "Value":
        """Of true elements."""
        return self.to(INT64).reduce("Sum", axis)

    def nonzero(self) -> "Value":
        """The positions of the true elements, counted row by row."""
        return emit("NonZero", self.flatten(), dtype=INT64).flatten()

    def put(self, index: "Value", values: "Value") -> "Value":
        """A copy of a vector with some elements replaced."""
        return emit("ScatterElements", self, index, values)

    def divmod(self, divisor: "Value") -> tuple["Value", "Value"]:
        """Of indices. Only an empty list of them comes with a divisor of 0, which runtimes refuse."""
        quotient = self / maximum(divisor, 1)
        return quotient, self - quotient * divisor

    def clamp(self, low: Operand, high: Operand) -> "Value":
        return minimum(maximum(self, low), high)

    def order(self, axis: int = 0, descending: bool = True) -> "Value":
        """The indices that sort values with no NaN. ONNX promises that ties go to the lower index."""
        inputs = self, sizes(self.size(axis))
        return emit_many("TopK", inputs, [self.dtype, INT64], axis=axis, largest=int(descending))[1]


def emit_many(
    op_type: str, inputs: Sequence[Value | None], dtypes: Sequence[ir.DataType], **attributes: Any
) -> list[Value]:
    if (nodes := _scope.get().nodes) is None:
        # The tracer garbles a loop's inputs and outputs, so it only supplies a node in the right place.
        blank: Any = opset18.Constant(value_int=0)
        node = blank.producer()
        node.attributes.clear()
    else:
        nodes.append(node := ir.node("Constant", []))
    node.op_type, node.version, node.name = op_type, opset18.version, next(_names)
    node.attributes.update({attribute.name: attribute for attribute in ir.convenience.convert_attributes(attributes)})
    node.resize_inputs(len(inputs))
    for index, value in enumerate(inputs):
        node.replace_input_with(index, None if value is None else value.source)
    node.resize_outputs(len(dtypes))
    for output, dtype in zip(node.outputs, dtypes, strict=True):
        output.name, output.dtype = next(_names), dtype
    return [Value(output) for output in node.outputs]


def emit(op_type: str, *inputs: Value, dtype: ir.DataType | None = None, **attributes: Any) -> Value:
    """A node with one output, by default of its first input's dtype."""
    return emit_many(op_type, inputs, [dtype or inputs[0].dtype], **attributes)[0]


def as_value(value: Any, dtype: ir.DataType) -> Value:
    if isinstance(value, Value):
        return value
    known, key = _scope.get().constants, (repr(value), dtype)
    if key not in known:
        known[key] = emit("Constant", dtype=dtype, value=ir.tensor(np.array(value, dtype.numpy())))
    return known[key]


def as_count(size: Operand) -> Value:
    """A scalar from a size that may be symbolic."""
    return as_value(size, INT64).reshape()


def _alike(operands: Sequence[Operand]) -> list[Value]:
    dtype = next((operand.dtype for operand in operands if isinstance(operand, Value)), DOUBLE)
    return [as_value(operand, dtype) for operand in operands]


minimum, maximum = _operator("Min"), _operator("Max")


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    first, second = _alike([chosen, otherwise])
    return emit("Where", condition, first, second, dtype=first.dtype)


def concat(parts: Sequence[Value], axis: int = 0) -> Value:
    return emit("Concat", *parts, axis=axis)


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return concat([part.unsqueeze(axis) for part in parts], axis)


def sizes(*parts: Operand) -> Value:
    """An int64 vector of numbers, scalars and vectors."""
    if not any(isinstance(part, Value) for part in parts):
        return as_value(parts, INT64)
    return concat([part.flatten() if isinstance(part, Value) else sizes(part) for part in parts])


def arange(count: Value) -> Value:
    return emit("Range", as_value(0, count.dtype), count, as_value(1, count.dtype))


def full(value: float, dtype: ir.DataType, *shape: Operand) -> Value:
    return as_value(value, dtype).expand(*shape)


def placeholder(dtype: ir.DataType, shape: ir.Shape | None = None) -> Value:
    return Value(ir.Value(name=next(_names), type=ir.TensorType(dtype), shape=shape))


@contextmanager
def _writing_to(nodes: list[ir.Node] | None) -> Iterator[None]:
    token = _scope.set(_Scope(nodes))
    try:
        yield
    finally:
        _scope.reset(token)


def subgraph(function: Callable[..., Sequence[Value]], *inputs: Value) -> ir.Graph:
    """The body of a loop or a branch. It may read the values of the graphs around it."""
    nodes: list[ir.Node] = []
    with _writing_to(nodes):
        outputs = [emit("Identity", output).source for output in function(*inputs)]
    return ir.Graph([value.source for value in inputs], outputs, nodes=nodes, name=next(_names))


def for_any_arguments(translate: Callable[..., Any]) -> Callable[..., Any]:
    """torch 2.7 passes over a translation whose parameters are not named as the operator's are, unless it has none."""
    translate.__signature__ = inspect.Signature()  # type: ignore[attr-defined]
    return translate


def translation(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function of values fit the exporter's table of translations."""

    def wrap(argument: Any) -> Any:
        if isinstance(argument, (list, tuple)):
            return [wrap(item) for item in argument]
        return Value(argument) if isinstance(argument, ir.Value) else argument

    @functools.wraps(function, assigned=("__name__",))
    def translate(*arguments: Any, **options: Any) -> Any:
        with _writing_to(None):
            result = function(*wrap(arguments), **{name: wrap(option) for name, option in options.items()})
        return result.source if isinstance(result, Value) else [value.source for value in result]

    return for_any_arguments(translate)


def geometry_dtype(*values: Value) -> ir.DataType:
    """The dtype that the kernels compute these in."""
    return DOUBLE if any(value.dtype == DOUBLE for value in values) else FLOAT
