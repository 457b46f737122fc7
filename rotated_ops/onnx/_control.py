"""Loops and branches whose course depends on the data."""

from collections.abc import Callable, Sequence

from onnxscript import ir

from ._graph import BOOL, INT64, Operand, Value, arange, as_value, emit_many, maximum, minimum, placeholder, subgraph


def _loop(body: Callable[..., Sequence[Value]], turns: Value | None, enter: Value, *state: Value) -> list[Value]:
    counters = placeholder(INT64, ir.Shape([])), placeholder(BOOL, ir.Shape([]))
    graph = subgraph(body, *counters, *(placeholder(value.dtype) for value in state))
    dtypes = [Value(output).dtype for output in graph.outputs[1:]]
    return emit_many("Loop", [turns, enter, *state], dtypes, body=graph)


def repeat_while(condition: Callable[..., Value], step: Callable[..., Sequence[Value]], *state: Value) -> list[Value]:
    """``while condition(*state): state = step(*state)``. The state may change its shapes."""

    def body(_turn: Value, _go_on: Value, *old: Value) -> list[Value]:
        new = step(*old)
        return [condition(*new), *new]

    return _loop(body, None, condition(*state), *state)


def stack_each(function: Callable[[Value], Value], count: Value, item_shape: Sequence[Operand]) -> Value:
    """``stack([function(i) for i in range(count)])``."""

    def body(turn: Value, go_on: Value) -> list[Value]:
        return [go_on, function(turn).flatten()]

    (items,) = _loop(body, count, as_value(True, BOOL))
    return items.reshape(count, *item_shape)


def map_chunks(function: Callable[[Value], Value], count: Value, limit: Operand, *row_shape: Operand) -> Value:
    """``function(arange(count))``, at most ``limit`` rows at a time, so that its temporaries stay in the cache.

    The last chunk is filled up with its last index.
    """
    chunks = (count + limit - 1) / limit
    length = (count - 1) / maximum(chunks, 1) + 1
    offsets, last = arange(length), count - 1
    rows = stack_each(lambda chunk: function(minimum(chunk * length + offsets, last)), chunks, (length, *row_shape))
    return rows.reshape(chunks * length, *row_shape)[:count]


def branch(condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    first, second = subgraph(lambda: [then()]), subgraph(lambda: [otherwise()])
    return emit_many("If", [condition], [Value(first.outputs[0]).dtype], then_branch=first, else_branch=second)[0]
