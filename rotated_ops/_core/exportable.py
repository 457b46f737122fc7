"""Functions of torch that its ONNX exporter, or onnxruntime, lacks. Outside an ONNX export they are torch's own."""

import torch
from torch import Tensor

from .modes import in_onnx_export


def _in_units_of_larger(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    unit = x.abs().maximum(y.abs())
    unit = unit.masked_fill(unit == 0, 1)
    return x / unit, y / unit, unit


def hypot(x: Tensor, y: Tensor) -> Tensor:
    if not in_onnx_export():
        return torch.hypot(x, y)
    x, y, unit = _in_units_of_larger(x, y)
    return (x * x + y * y).sqrt() * unit


def atan2(y: Tensor, x: Tensor) -> Tensor:
    if not in_onnx_export():
        return torch.atan2(y, x)
    # The exporter's own turns NaN into 0, and in onnxruntime it takes only float32. One correction cubes its error.
    x, y, _ = _in_units_of_larger(x.masked_fill(x == 0, 0), y)
    rough = torch.atan2(y.abs().float(), x.float()).abs().to(x.dtype)
    angle = rough + (y.abs() * rough.cos() - x * rough.sin()) / (x * x + y * y).sqrt().clamp(min=1.0)
    return angle.where(y >= 0, -angle)


def _last(values: Tensor) -> Tensor:
    """`values[..., -1:]`, with a size that torch knows to be 1 even after a filter. It would mislabel a slice's."""
    place = torch.ones_like(values, dtype=torch.int64).sum(-1, keepdim=True)
    return torch.cat([torch.zeros_like(place, dtype=values.dtype), values], -1).gather(-1, place)


def stable_argsort(values: Tensor, descending: bool = False, most: int | None = None) -> Tensor:
    """The first `most` indices, along the last axis. In ONNX the place of NaN is left open."""
    if not in_onnx_export():
        return values.argsort(dim=-1, descending=descending, stable=True)[..., :most]
    size = values.shape[-1]
    count = min(most, size) if most and type(most) is type(size) is int else size
    best, order = values.topk(count, largest=descending)
    # ONNX has only TopK, and OpenVINO's shuffles equal values. So a second one goes by run of equal values and index.
    runs = (best != torch.cat([best[..., :1], best[..., :-1]], -1)).float().cumsum(-1).long()
    runs = (_last(runs) + (values != _last(best)).long()).scatter(-1, order, runs)
    coarse = (size // 2**15 + 1) * (size // 2**15 + 1)  # so that the keys fit OpenVINO's 32 bits
    indices = torch.arange(size, device=values.device).div(coarse, rounding_mode="trunc")
    return (runs * (size // coarse + 1) + indices).topk(count, largest=False).indices[..., :most]
