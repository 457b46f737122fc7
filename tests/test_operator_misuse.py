"""`torch.ops.rotated_ops.*` checks its own arguments. Under the sanitizers, a stray access fails too."""

import math

import pytest
import torch
from calls import operator_calls
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import tree_leaves, tree_map_only


def wrong_tensors(tensor):
    yield from (tensor[:-1], tensor[:1], tensor[:0], tensor[..., :-1], tensor[..., :0], tensor[None], tensor.sum())
    yield from (tensor.flatten(), tensor.transpose(0, -1), torch.cat([tensor, tensor]), torch.cat([tensor, tensor], -1))
    dtypes = torch.bool, torch.uint8, torch.int32, torch.int64, torch.half, torch.double, torch.complex64
    yield from (tensor.to(dtype) for dtype in dtypes)
    extremes = (math.nan, -1e30, 1e30) if tensor.is_floating_point() else (-(2**31), -1, 2**31 - 1)
    yield from (torch.full_like(tensor, value) for value in extremes)


def wrong_values(value):
    if isinstance(value, torch.Tensor):
        yield from wrong_tensors(value.detach())
    elif isinstance(value, (list, tuple)):
        yield from ([], value[:-1], [*value, *value])
        for place, item in enumerate(value):
            yield from ([*value[:place], wrong, *value[place + 1 :]] for wrong in wrong_values(item))
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from (-1, 0, value + 1, 2**40, 2**62, -(2**63))
    elif isinstance(value, float):
        yield from (math.nan, math.inf, -math.inf, -1.0, 0.0, 1e-300, 1e300)
    elif isinstance(value, str):
        yield "other"


@pytest.mark.parametrize("name", sorted(torch.ops.rotated_ops))
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_a_wrong_argument_raises_or_gives_the_promised_shape(backend, name):
    operator, refused = getattr(torch.ops.rotated_ops, name).default, 0
    for arguments in operator_calls(backend.device)[name][:3]:
        for place, argument in enumerate(arguments):
            for wrong in wrong_values(argument):
                given = [*arguments[:place], wrong, *arguments[place + 1 :]]
                try:
                    with torch.no_grad():
                        results = operator(*given)
                except (ValueError, TypeError, IndexError, RuntimeError, MemoryError):
                    refused += 1
                    continue
                with (
                    torch._subclasses.FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True) as fake,
                    torch.no_grad(),
                ):
                    promised = operator(*tree_map_only(torch.Tensor, fake.from_tensor, given))
                for result, promise in zip(tree_leaves(results), tree_leaves(promised), strict=True):
                    sizes = zip(result.shape, promise.shape, strict=True)
                    assert result.dtype == promise.dtype
                    assert all(isinstance(fixed, torch.SymInt) or size == fixed for size, fixed in sizes)
    assert refused
