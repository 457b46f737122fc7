"""Which boxes or quadrilaterals overlap, without their matrix."""

from types import ModuleType
from typing import Any, Generic

import torch
from torch import Tensor
from typing_extensions import NamedTuple

from .._core.arrays import Array, ArrayLike, Data, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import check_count, check_option, check_shape, geometry_dtype, real_number, same_sizes
from .._core.items import BOX, LABEL, QUAD, Item
from .._core.registration import Operator, dense
from ._detections import label_codes
from .box_iou import MODES, Mode, box_iou_backward_op


class OverlappingPairs(NamedTuple, Generic[Array]):
    """The result of :func:`overlapping_pairs`. Each field has one entry for each pair."""

    rows: Array
    """The int64 index of the pair's shape in ``a``."""
    columns: Array
    """The int64 index of the pair's shape in ``b``."""
    overlaps: Array
    """How much the two overlap."""


def overlapping_pairs(
    a: ArrayLike[Array],
    b: ArrayLike[Array],
    min_overlap: float = 0.0,
    *,
    mode: Mode = "iou",
    labels: tuple[Data, Data] | None = None,
) -> OverlappingPairs[Array]:
    """The entries of :func:`box_iou`'s or :func:`quad_iou`'s matrix that exceed ``min_overlap``.

    The matrix is never built. Time and memory follow the number of shapes and of close pairs, so both sets may hold
    millions. A shape that is empty or not finite pairs with nothing. The overlaps of boxes are differentiable.

    Args:
        a: Boxes of shape ``(N, 5)``, or quadrilaterals of shape ``(N, 4, 2)``.
        b: ``M`` shapes of the same kind. If it is ``a`` itself, each shape pairs with itself too.
        min_overlap: A pair is listed if its overlap is greater than this number, which lies in [0, 1].
        mode: What the intersection is divided by, as in :func:`box_iou`.
        labels: The labels of ``a`` and of ``b``, of shapes ``(N,)`` and ``(M,)``. Only shapes with equal labels pair.
            Use them to keep classes apart, or to search all the images of a data set in one call.

    Returns:
        The pairs, sorted by row and then by column.

    >>> a = torch.tensor([[0, 0, 4, 2, 0.0], [50, 0, 4, 2, 0.0]])
    >>> b = torch.tensor([[50, 0, 4, 2, 0.0], [9, 9, 4, 2, 0.7], [1, 0, 4, 2, 0.0]])
    >>> overlapping_pairs(a, b, 0.5)
    OverlappingPairs(rows=tensor([0, 1]), columns=tensor([2, 0]), overlaps=tensor([0.6000, 1.0000]))
    """
    check_option("mode", mode, MODES)
    threshold = real_number("min_overlap", min_overlap)
    if labels is not None and not (isinstance(labels, (tuple, list)) and len(labels) == 2):
        raise TypeError("labels: expected a pair, the labels of a and those of b")
    a_labels, b_labels = labels or (None, None)
    (first, second, *codes), any_tensor = to_tensors(
        a=(a, BOX), b=(b, BOX), **{"labels[0]": (a_labels, LABEL), "labels[1]": (b_labels, LABEL)}
    )
    if first.ndim == 3 or second.ndim == 3:  # an empty list is of the other set's kind
        first, second = (s.reshape(0, *QUAD.fields) if s.shape == (0, *BOX.fields) else s for s in (first, second))
    rows, columns, overlaps = overlapping_pairs_op(first, second, *codes, threshold, mode)
    return OverlappingPairs(
        like_inputs(rows, any_tensor), like_inputs(columns, any_tensor), like_inputs(overlaps, any_tensor)
    )


def _check(a: Tensor, b: Tensor, a_labels: Tensor | None, b_labels: Tensor | None) -> Item:
    item = QUAD if a.ndim == 3 and a.shape[-1] != BOX.fields[0] else BOX
    if (a_labels is None) != (b_labels is None):
        raise TypeError("labels: expected the labels of both a and b")
    for side, (name, shapes, labels) in enumerate((("a", a, a_labels), ("b", b, b_labels))):
        count = item.leading(name, shapes, "N")
        check_count(name, count[0], "shapes")
        if labels is not None:
            check_shape(f"labels[{side}]", labels, same_sizes(labels.shape, count), f"({count[0]},)")
            if labels.is_complex():
                raise TypeError(f"labels[{side}]: expected a real dtype, got {labels.dtype}")
    return item


def _allocate(a: Tensor, b: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    rows = a.new_empty(count, dtype=torch.int64)
    return rows, torch.empty_like(rows), a.new_empty(count, dtype=geometry_dtype(a=a, b=b))


def _fake(a: Tensor, b: Tensor, a_labels: Tensor | None, b_labels: Tensor | None, *_: object) -> tuple[Tensor, ...]:
    _check(a, b, a_labels, b_labels)
    return _allocate(a, b, torch.library.get_ctx().new_dynamic_size())  # type: ignore[arg-type]


def _run(
    kernels: ModuleType,
    queue: Queue,
    a: Tensor,
    b: Tensor,
    a_labels: Tensor | None,
    b_labels: Tensor | None,
    min_overlap: float,
    mode: str,
) -> tuple[Tensor, Tensor, Tensor]:
    item, dtype = _check(a, b, a_labels, b_labels), geometry_dtype(a=a, b=b)
    if not 0 <= min_overlap <= 1:
        raise ValueError(f"min_overlap: expected a number in [0, 1], got {min_overlap}")
    if not len(a) or not len(b):
        return _allocate(a, b, 0)
    if a_labels is not None and b_labels is not None and a_labels.is_floating_point() != b_labels.is_floating_point():
        a_labels, b_labels = a_labels.double(), b_labels.double()
    shapes = [dense(side, dtype if item is BOX else torch.float64) for side in (a, b)]
    codes, counter = (label_codes(a_labels), label_codes(b_labels)), a.new_empty((), dtype=torch.int64)
    # Most scenes fit this guess. For the others, the first search only counts.
    room = min(len(a) * len(b), 8 * (len(a) + len(b)) + 2**18)
    while True:
        pairs, found = counter.new_empty((room, 2)), a.new_empty(room, dtype=dtype)
        kernels.find_pairs(queue, *shapes, *codes, mode, min_overlap, pairs, found, counter)
        check_count("a, b", count := int(counter), "overlapping pairs")
        if count <= room:
            break
        room = count
    results = _allocate(a, b, count)
    if count:
        kernels.sort_pairs(queue, pairs, found, *results)
    return results


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:2], *output[:2])
    ctx.mode = inputs[-1]


def _backward(ctx: Any, _rows: Tensor, _columns: Tensor, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, rows, columns = ctx.saved_tensors
    if a.ndim == 3:
        raise NotImplementedError("overlapping_pairs has no gradient for quadrilaterals: detach them")

    def gradient(of_a: bool) -> Tensor:
        by_pair = box_iou_backward_op(grad, a[rows], b[columns], ctx.mode, True, of_a)
        return grad.new_zeros((a if of_a else b).shape).index_add(0, rows if of_a else columns, by_pair)

    by_a, by_b = (gradient(side == 0) if ctx.needs_input_grad[side] else None for side in (0, 1))
    return by_a, by_b, None, None, None, None


overlapping_pairs_op = Operator(
    "overlapping_pairs(Tensor a, Tensor b, Tensor? a_labels, Tensor? b_labels, float min_overlap, str mode)"
    " -> (Tensor, Tensor, Tensor)",
    _run,
    _fake,
)
overlapping_pairs_op.set_gradient(_backward, _save)
