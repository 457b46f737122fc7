"""A loop that every exporter can follow, and whose state keeps its shape."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.modes import in_onnx_export, mode

Step = Callable[..., tuple[Tensor, ...]]

# A trace points to the scripts that it calls, but does not keep them alive.
_scripts: list[object] = []


def repeat(step: Step, state: Sequence[Tensor], constants: Sequence[Tensor]) -> Sequence[Tensor]:
    """Sets `state = step(*state, *constants)` while `state[0]` is true, and returns the rest of the state.

    `step` may use no tensor and no size but those of its arguments, and must return new tensors.
    """
    if in_onnx_export() and (mode.is_for_onnx or not torch.jit.is_tracing()) and torch.__version__ < "2.11":
        raise NotImplementedError("To export loops to ONNX, install torch 2.11 or later, or pass dynamo=False.")
    if torch.jit.is_tracing():
        state = _scripted(step, state, constants)(*state, *constants)
    elif torch.compiler.is_compiling() and not any(tensor.requires_grad for tensor in constants):
        # Unlike torch.while_loop, this does not send the step through torch.compile. It allows no shared memory.
        operands = [tuple(tensor.clone() for tensor in group) for group in (state, constants)]
        state = torch.ops.higher_order.while_loop(lambda goes_on, *_: goes_on.clone(), step, *operands)
    else:
        while state[0]:
            state = step(*state, *constants)
    return state[1:]


def _scripted(step: Step, state: Sequence[Tensor], constants: Sequence[Tensor]) -> Any:
    """Tracing would keep only the turns that the example took. So one step is traced, and a script repeats it."""
    outer = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        examples = tuple(tensor.clone() for tensor in (*state, *constants))  # the tracer knows a tensor by its identity
        traced = torch.jit.trace(lambda *tensors: step(*tensors), examples, check_trace=False)
    finally:
        torch._C._set_tracing_state(outer)  # type: ignore[attr-defined]
    names = [f"t{index}" for index in range(len(state) + len(constants))]
    every, own = ", ".join(names), ", ".join(names[: len(state)])
    source = f"def loop({every}):\n while bool(t0):\n  {own} = step({every})\n return {own}\n"
    unit = torch.jit.CompilationUnit()
    unit.define(source, lambda name: traced if name == "step" else None)
    name = f"__torch__.rotated_ops.loop{len(_scripts)}"  # a saved file can call only functions of that prefix
    _scripts.append(torch._C._create_function_from_graph(name, unit.loop.inlined_graph))
    return _scripts[-1]


def is_fixed(*sizes: Any) -> bool:
    """Whether these sizes are known while exporting. torch.jit.trace hands out every size as a tensor."""
    return all(type(size) is int for size in sizes)


def count_up(count: Any, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device).to(like.dtype)
