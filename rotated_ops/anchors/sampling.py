"""Which anchors to train on."""

import torch

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import check_shape, real_number, whole_number
from .._core.items import LABEL


def sample_anchors(
    labels: ArrayLike[Array],
    count: int = 256,
    positive_fraction: float = 0.5,
    *,
    generator: torch.Generator | None = None,
) -> Array:
    """Draws a balanced random sample of each image's anchors to train on. It never synchronises a GPU.

    Args:
        labels: Of shape ``(..., N)``, as from :func:`match_anchors`: above 0 for a positive anchor, 0 for a negative
            one and -1 for one that is ignored.
        count: The size of an image's sample. Negatives fill what positives leave, as far as there are any.
        positive_fraction: The largest share of ``count`` that may be positive.
        generator: The source of random numbers, if not torch's global one.

    Returns:
        A copy of ``labels`` with -1 for every anchor that was not drawn.

    >>> sample = sample_anchors([1] * 10 + [0] * 100, count=8, positive_fraction=0.25)
    >>> int((sample == 1).sum()), int((sample == 0).sum())
    (2, 6)
    """
    count, fraction = whole_number("count", count, 0), real_number("positive_fraction", positive_fraction)
    if not 0 <= fraction <= 1:
        raise ValueError(f"positive_fraction: expected a number in [0, 1], got {fraction}")
    (tensor,), any_tensor = to_tensors(labels=(labels, LABEL._replace(optional=False)))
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
