import pytest
import torch
from samples import clustered_boxes

from rotated_ops import fuse_boxes, quad_iou, quad_nms, to_corners


def test_the_mean_of_corners_however_they_are_listed(device):
    shape = torch.tensor([[10, 10], [90, 14], [84, 40], [12, 30]], dtype=torch.float64)
    quads, scores = shape + torch.randn(16, 4, 2), torch.rand(16, dtype=torch.float64)
    scores[0] = 1
    listed = torch.stack([(quad.flip(0) if i & 4 else quad).roll(i, 0) for i, quad in enumerate(quads)])
    fused = fuse_boxes(listed.to(device), scores.to(device), 0.3).boxes.cpu()
    torch.testing.assert_close(fused, (quads * scores[:, None, None]).sum(0, keepdim=True) / scores.sum())


def test_groups_are_those_of_quad_nms(backend):
    count = backend.size(400, 60)
    quads = backend.tensor(to_corners(clustered_boxes(count, count // 10)) + torch.randn(count, 4, 2) / 2)
    scores, labels = backend.tensor(torch.rand(count)), backend.tensor(torch.randint(2, (count,)))
    fused, keep = fuse_boxes(quads, scores, 0.3, labels=labels), quad_nms(quads, scores, 0.3, labels=labels)
    hits = (quad_iou(quads, quads[keep]) > 0.3) & (labels[:, None] == labels[keep])
    assert torch.equal(fused.indices, keep)
    assert torch.equal(fused.groups, hits.byte().argmax(1))


@pytest.mark.parametrize("shape", [torch.clone, to_corners], ids=["boxes", "quads"])
def test_threads_change_nothing(shape, set_threads):
    """NMS splits its work only from 4,096 boxes."""
    shapes, scores = shape(clustered_boxes(20_000, 2000)), torch.rand(20_000)
    set_threads(1)
    expected = fuse_boxes(shapes, scores, 0.3)
    set_threads(3)
    torch.testing.assert_close(fuse_boxes(shapes, scores, 0.3), expected, rtol=0, atol=0)
    assert 100 < len(expected.boxes) < 10_000


def test_broken_quadrilaterals_stay_alone_and_unchanged():
    quads = to_corners(torch.tensor([[0, 0, 8, 2, 0.1]] * 3))
    quads[0, 0, 0], quads[1] = torch.nan, 0
    torch.testing.assert_close(fuse_boxes(quads, torch.ones(3), 0).boxes, quads, rtol=0, atol=0, equal_nan=True)
