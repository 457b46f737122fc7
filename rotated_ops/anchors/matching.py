"""Which anchors to train on."""

import math

import torch

from .. import _native
from .._arrays import Array, ArrayLike, like_inputs, to_tensors
from .._checks import check_shape, real_number, whole_number


def match_anchors(
    anchors: ArrayLike, gt: ArrayLike, *, high: float = 0.7, low: float = 0.3, max_angle: float = math.pi / 12
) -> tuple[Array, Array]:
    """Labels anchors as in section IV-C of the RRPN paper, without building the anchors × gt matrix.

    An anchor is *aligned* with a gt if their long sides differ by at most ``max_angle``. It is positive if it overlaps
    an aligned gt by more than ``high``, or is the first of a gt's best-overlapping aligned anchors. Otherwise it is
    negative if its best IoU is under ``low``, or over ``high``. The rest, and anchors that are not finite, are ignored.

    Args:
        anchors: Shape ``(N, 5)``.
        gt: Shape ``(..., G, 5)``. Pad a batch with zeros: empty boxes match nothing. With no gt, all are negative.

    Returns:
        int64 labels (1 positive, 0 negative, -1 ignored) and gt indices, both of shape ``(..., N)``. The index is that
        of the best-overlapping gt, among the aligned ones for a positive anchor, or -1 if none overlaps.

    >>> match_anchors([[0, 0, 8, 2, 0.0], [3, 0, 8, 2, 0.0], [50, 0, 8, 2, 0.0]], [[0, 0, 8, 2, 0.05]])
    (array([ 1, -1,  0]), array([ 0,  0, -1]))
    """
    rule = real_number("high", high), real_number("low", low), real_number("max_angle", max_angle)
    tensors, any_tensor = to_tensors(anchors=anchors, gt=gt)
    labels, indices = _native.match_anchors(*(tensor.detach() for tensor in tensors), *rule)
    return like_inputs(labels, any_tensor), like_inputs(indices, any_tensor)


def sample_anchors(
    labels: ArrayLike, count: int = 256, positive_fraction: float = 0.5, *, generator: torch.Generator | None = None
) -> Array:
    """Draws a balanced sample from each row of ``(..., N)`` labels, and sets all others to -1. It never synchronises.

    Args:
        labels: Above 0 for positive, 0 for negative, -1 for ignored.
        count: The size of a sample. Negatives fill what positives leave, as far as there are any.
        positive_fraction: The most of ``count`` that may be positive.

    >>> sample = sample_anchors([1] * 10 + [0] * 100, count=8, positive_fraction=0.25)
    >>> int((sample == 1).sum()), int((sample == 0).sum())
    (2, 6)
    """
    count, fraction = whole_number("count", count, 0), real_number("positive_fraction", positive_fraction)
    if not 0 <= fraction <= 1:
        raise ValueError(f"positive_fraction: expected a number in [0, 1], got {fraction}")
    (tensor,), any_tensor = to_tensors(labels=labels)
    check_shape("labels", tensor, tensor.ndim >= 1, "(..., N)")
    tensor = tensor if tensor.dtype.is_signed else tensor.long()
    options = {} if generator is None else {"generator": generator}
    lots = torch.rand(tensor.shape, device=tensor.device, **options)  # type: ignore[call-overload]

    def draw(eligible: torch.Tensor, most: int, room: torch.Tensor | int) -> torch.Tensor:
        drawn, indices = lots.where(eligible, -1).topk(min(most, tensor.shape[-1]))
        taken = (drawn >= 0) & (torch.arange(drawn.shape[-1], device=tensor.device) < room)
        return torch.zeros_like(eligible).scatter_(-1, indices, taken)

    positive = draw(tensor > 0, int(count * fraction), count)
    negative = draw(tensor == 0, count, count - positive.sum(-1, keepdim=True))
    return like_inputs(tensor.where(positive | negative, -1), any_tensor)
