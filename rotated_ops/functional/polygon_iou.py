"""How much polygons overlap."""

from types import ModuleType

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import broadcast_batch, check_option, check_shape, geometry_dtype
from .._core.items import POINT, Item
from .._core.registration import Operator, dense
from .box_iou import MODES, Mode

POINT_SET = Item((1, *POINT.fields))  # of any size; this one is for an empty list


def polygon_iou(a: ArrayLike[Array], b: ArrayLike[Array], *, mode: Mode = "iou", aligned: bool = False) -> Array:
    """The exact overlap of polygons, convex or not. Differentiable in both arguments.

    A polygon is a list of ``(x, y)`` vertices in either winding. Pad one that has fewer by repeating a vertex in its
    place, or by repeating the first at the end. Its sides must not cross: where they do, the parts that wind the other
    way count as negative area. The work is done in float64 whatever the dtype.

    Args:
        a: Polygons of shape ``(..., N, P, 2)``.
        b: Polygons of shape ``(..., M, Q, 2)``. Leading dimensions broadcast with those of ``a``.
        mode: What the intersection is divided by: the union (``"iou"``), the area of the polygon from ``a``
            (``"iof"``), or the smaller area (``"ios"``).
        aligned: Compare each polygon with its counterpart only. The inputs are then ``(..., P, 2)`` and
            ``(..., Q, 2)``, and broadcast.

    Returns:
        Ratios in [0, 1] of shape ``(..., N, M)``, or ``(...)`` if aligned. Equal polygons give exactly 1. One without
        area gives 0, and one that is not finite gives NaN.

    >>> corner = torch.tensor([[[0.0, 0], [4, 0], [4, 2], [2, 2], [2, 4], [0, 4]]])
    >>> polygon_iou(corner, torch.tensor([[[0.0, 0], [4, 0], [4, 4], [0, 4]], [[3, 3], [4, 3], [4, 4], [4, 4]]]))
    tensor([[0.7500, 0.0000]])
    """
    check_option("mode", mode, MODES)
    (first, second), any_tensor = to_tensors(a=(a, POINT_SET), b=(b, POINT_SET))
    return like_inputs(polygon_iou_op(first, second, mode, bool(aligned)), any_tensor)


def leading_sizes(name: str, points: Tensor, listed: bool = False) -> torch.Size:
    """Checks sets of points, which must form a list if `listed`, and returns the sizes before each set's own."""
    valid = points.ndim >= 2 + listed and points.shape[-1] == 2 and points.shape[-2] > 0
    check_shape(name, points, valid, f"(..., {'N, ' if listed else ''}P, 2) with P >= 1")
    return points.shape[:-2]


def _sizes(a: Tensor, b: Tensor, mode: str, aligned: bool) -> tuple[torch.Size, tuple[int, ...]]:
    """The batch's shape, and that of each of its matrices, which is () if aligned."""
    check_option("mode", mode, MODES)
    rows, columns = leading_sizes("a", a, not aligned), leading_sizes("b", b, not aligned)
    if aligned:
        return broadcast_batch("a", rows, "b", columns), ()
    return broadcast_batch("a", rows[:-1], "b", columns[:-1]), (rows[-1], columns[-1])


def _as_lists(polygons: Tensor, batch: torch.Size, aligned: bool) -> Tensor:
    """As (batch, N, P, 2) in float64. Aligned polygons are lists of one."""
    own = polygons.shape[aligned - 3 :]
    return dense(polygons, torch.float64, batch + own).view(batch.numel(), -1, *own[-2:])


def _allocate(a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    batch, matrix = _sizes(a, b, mode, aligned)
    return a.new_empty((*batch, *matrix), dtype=geometry_dtype(a=a, b=b))


def _run(kernels: ModuleType, queue: Queue, a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    out = _allocate(a, b, mode, aligned)
    if out.numel():
        batch = out.shape if aligned else out.shape[:-2]
        kernels.polygon_iou(queue, _as_lists(a, batch, aligned), _as_lists(b, batch, aligned), out, mode)
    return out


def _allocate_gradient(grad: Tensor, a: Tensor, b: Tensor, mode: str, aligned: bool, of_a: bool) -> Tensor:
    """The gradient of one argument in float64, not yet summed over the dimensions in which it was broadcast."""
    batch, matrix = _sizes(a, b, mode, aligned)
    check_shape("grad", grad, grad.shape == (*batch, *matrix), "of the overlaps")
    return a.new_zeros((*batch, *(a if of_a else b).shape[aligned - 3 :]), dtype=torch.float64)


def _run_backward(
    kernels: ModuleType, queue: Queue, grad: Tensor, a: Tensor, b: Tensor, mode: str, aligned: bool, of_a: bool
) -> Tensor:
    out = _allocate_gradient(grad, a, b, mode, aligned, of_a)
    if grad.numel():
        batch = grad.shape if aligned else grad.shape[:-2]
        own, other = (_as_lists(polygons, batch, aligned) for polygons in ((a, b) if of_a else (b, a)))
        upstream = dense(grad if of_a or aligned else grad.mT, torch.float64)
        kernels.polygon_iou_backward(queue, own, other, upstream, out, mode, of_a)
    return out


polygon_iou_op = Operator("polygon_iou(Tensor a, Tensor b, str mode, bool aligned) -> Tensor", _run, _allocate)
polygon_iou_backward_op = Operator(
    "polygon_iou_backward(Tensor grad, Tensor a, Tensor b, str mode, bool aligned, bool of_a) -> Tensor",
    _run_backward,
    _allocate_gradient,
)
polygon_iou_op.set_pair_gradient(polygon_iou_backward_op)
polygon_iou_backward_op.refuse_gradient("polygon_iou has no second derivative")
