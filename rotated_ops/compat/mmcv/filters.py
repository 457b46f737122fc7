"""The turned copies of a filter in S²A-Net's oriented convolution."""

from torch import Tensor

from ..._core.checks import check_shape


def active_rotated_filter(input: Tensor, indices: Tensor) -> Tensor:
    """Turns each filter in R ways, by moving its weights.

    Args:
        input: Filters of shape ``(outputs, inputs, orientations, H, W)``.
        indices: Shape ``(orientations, H, W, R)``. For each of the R turns, the place that each weight moves to,
            counted from 1 through orientations, rows and columns.

    Returns:
        The weights of a convolution, of shape ``(outputs * R, inputs * orientations, H, W)``.
    """
    check_shape("input", input, input.ndim == 5, "(outputs, inputs, orientations, H, W)")
    check_shape("indices", indices, indices.shape[:-1] == input.shape[2:], "(orientations, H, W, R)")
    outputs, inputs, orientations, height, width = input.shape
    turns = indices.shape[-1]
    shape = outputs, turns, inputs, orientations * height * width
    places = (indices.flatten(0, 2).T.long() - 1)[:, None].expand(shape)
    turned = input.new_zeros(shape).scatter_(3, places, input.flatten(2)[:, None].expand(shape))
    return turned.view(outputs * turns, inputs * orientations, height, width)
