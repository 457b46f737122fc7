"""Named after its class, so that `import rotated_ops.nn.RRoIPool` works too."""

from torch import Tensor, nn

from .._core.arrays import Data
from ..functional._feature_maps import OutputSize
from ..functional.rroi_pool import Method, rroi_pool


class RRoIPool(nn.Module):
    """:func:`rotated_ops.rroi_pool` as a module. Call it with ``(input, rois)``.

    >>> import torch
    >>> RRoIPool((7, 7), 1 / 16)(torch.rand(1, 256, 38, 50), [torch.tensor([[400, 300, 200, 40, 0.5]])]).shape
    torch.Size([1, 256, 7, 7])
    """

    def __init__(self, output_size: OutputSize, spatial_scale: float = 1.0, *, method: Method = "cover") -> None:
        super().__init__()
        self.output_size = output_size
        self.spatial_scale = spatial_scale
        self.method = method

    def forward(self, input: Tensor, rois: Data) -> Tensor:
        return rroi_pool(input, rois, self.output_size, self.spatial_scale, method=self.method)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}, spatial_scale={self.spatial_scale}, method={self.method!r}"
