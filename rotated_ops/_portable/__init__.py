"""The operators again, in plain torch. Each twin has its operator's name and arguments."""

import warnings
from collections.abc import Callable
from typing import Any

import torch

from .box3d_iou import box3d_iou
from .box_iou import box_iou
from .min_area_box import min_area_box
from .nms import nms, nms_padded
from .overlapping_pairs import overlapping_pairs
from .points_in_boxes import points_in_boxes, points_in_boxes3d
from .rroi_align import rroi_align
from .rroi_pool import rroi_pool
from .soft_nms import soft_nms
from .to_corners import to_corners

TWINS: dict[str, Callable[..., Any]] = {
    twin.__name__: twin
    for twins in (
        (box_iou, box3d_iou, overlapping_pairs, min_area_box, points_in_boxes, points_in_boxes3d, to_corners),
        (nms, nms_padded, soft_nms, rroi_align, rroi_pool),
    )
    for twin in twins
}


def export(name: str, *args: Any) -> Any:
    """Calls a twin for an exporter, whose file cannot call a kernel. Loops have no gradient there, so nothing has."""
    if name not in TWINS:
        raise NotImplementedError(f"rotated_ops::{name} cannot be exported. Call it on the exported model's results.")
    args = torch.utils._pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach(), args)
    if not torch.jit.is_tracing():
        return TWINS[name](*args)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # only the argument checks read sizes as numbers
        return TWINS[name](*args)
