from itertools import product

import pytest
import references
import torch
from samples import layouts, random_boxes

from rotated_ops import align_features, to_corners


@layouts
@pytest.mark.parametrize("points", [1, 5])
def test_adds_the_features_under_each_cells_box(backend, points, layout):
    features = torch.randn(2, 9, 4, 5, dtype=torch.float64).to(backend.device, memory_format=layout).requires_grad_()
    boxes = random_boxes(2, 4, 5, field=24).double()
    boxes[0, 0, :3, 2:4] = torch.tensor([[0, 6], [-5, 6], [0, 0]])
    places = torch.cat([boxes[..., None, :2], to_corners(boxes)], dim=-2)[..., :points, :] / 4 - 0.5
    expected = features.cpu().clone()
    for image, row, column in product(range(2), range(4), range(5)):
        for x, y in places[image, row, column].tolist():
            expected[image, :, row, column] += references.bilinear(features[image].cpu(), x, y)
    aligned = align_features(features, boxes.to(backend.device), 1 / 4, points)
    assert aligned.is_contiguous(memory_format=layout)
    torch.testing.assert_close(aligned.cpu(), expected)
    grad = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(out.cpu(), features, grad) for out in (aligned, expected)))


def test_wrong_arguments():
    features = torch.zeros(2, 3, 4, 5)
    with pytest.raises(ValueError, match=r"boxes: expected shape \(N, H, W, 5\), which is \(2, 4, 5, 5\)"):
        align_features(features, torch.zeros(2, 5, 4, 5))
    with pytest.raises(ValueError, match="points: expected 1 or 5, got 4"):
        align_features(features, torch.zeros(2, 4, 5, 5), points=4)
