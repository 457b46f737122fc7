"""Scenes that defeat a grid, a tree or a mask. Each is built so that the greedy result is known."""

import math

import pytest
import torch

from rotated_ops import nms, quad_nms, to_corners
from rotated_ops._core import backends


def twins(first, shift):
    """Each box and a shifted copy, their scores, and the better of each pair from the best down."""
    count = len(first)
    scores = torch.randperm(2 * count)
    winners = torch.arange(count) + count * (scores[count:] > scores[:count])
    return torch.cat([first, first + torch.tensor(shift)]), scores, winners[scores[winners].argsort(descending=True)]


def lattice(side):
    centres = torch.cartesian_prod(*[torch.arange(side) * 8.0] * 2)
    return torch.cat([centres, torch.tensor([4.0, 2]).expand(side**2, 2), torch.rand(side**2, 1) * 7], dim=1)


@pytest.mark.parametrize("rank", [-1, 2**30], ids=["worst", "best"])
def test_one_huge_box_among_a_million_small_ones(backend, rank):
    boxes, scores, winners = twins(lattice(backend.size(708, 9)), [0.1, 0, 0, 0, 0])
    boxes, scores = torch.cat([boxes, torch.tensor([[0, 0, 1e5, 1e5, 0.3]])]), torch.cat([scores, torch.tensor([rank])])
    huge = torch.tensor([len(boxes) - 1])
    keep = nms(backend.tensor(boxes), scores.to(backend.device), 0.5)
    assert torch.equal(keep.cpu(), torch.cat([huge, winners] if rank > 0 else [winners, huge]))


def test_far_outliers(backend):
    first = lattice(backend.size(300, 9))
    first[:4, :4] = torch.tensor([[1e30, 0, 4, 2], [-3e38, 3e38, 4, 2], [0, 1e12, 1e6, 1e6], [1e20, -1e20, 1e-9, 1e-9]])
    boxes, scores, winners = twins(first, [0.1, 0, 0, 0, 0])
    assert torch.equal(nms(backend.tensor(boxes), scores.to(backend.device), 0.5).cpu(), winners)


@pytest.mark.parametrize("threshold", [0, 0.5])
def test_long_thin_diagonals(backend, threshold):
    """Their upright bounds all meet."""
    steps = torch.arange(backend.size(2000, 40))[:, None]
    first = torch.tensor([0, 0, 2e4, 1, math.pi / 4]) + steps * torch.tensor([1.0, -1, 0, 0, 0])
    boxes, scores, winners = twins(first, [50.0, 50, 0, 0, 0])
    boxes, scores = backend.tensor(boxes), scores.to(backend.device)
    assert torch.equal(nms(boxes, scores, threshold).cpu(), winners)
    assert torch.equal(quad_nms(to_corners(boxes), scores, threshold).cpu(), winners)


def test_one_pile(backend):
    count = backend.size(300_000, 1100)
    boxes = backend.tensor(torch.tensor([50, 50, 30, 10, 0.4]) + torch.rand(count, 5) * 0.02)
    scores = backend.tensor(torch.randperm(count))
    assert nms(boxes, scores, 0.5).tolist() == [scores.argmax().item()]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_chain_in_which_each_box_suppresses_the_next(backend, direction):
    count = backend.size(50_000, 150)
    boxes = torch.tensor([0.0, 0, 4, 2, 0]).repeat(count, 1)
    boxes[:, 0] = 1e5 + direction * torch.arange(count)
    assert nms(backend.tensor(boxes), backend.tensor(-torch.arange(count)), 0.5).tolist() == list(range(0, count, 2))


def test_memory_grows_linearly(backend):
    kernels = backends.load_cuda() if backend.name == "cuda" else backends.cpu
    rule, keep = {"mode": "iou", "threshold": 0.5, "max_angle": 4.0}, torch.empty(1, dtype=torch.int64)

    def bytes_before_any_work(count):
        sizes = []

        def allocate(size):
            sizes.append(size)
            if len(sizes) == 1 + backend.runs_cuda_source:  # a GPU's second request would be the matrix
                raise MemoryError
            return keep

        with pytest.raises(MemoryError):
            kernels.nms((1, 0, 0, allocate), torch.empty(count, 5), torch.empty(count), None, rule, keep, None)
        return sum(sizes)

    assert bytes_before_any_work(1_000_000) < min(10.1 * bytes_before_any_work(100_000), 150e6)


def test_many_labels_in_one_pile(backend):
    count = backend.size(100_000, 100)
    boxes, labels = backend.tensor([5, 5, 4, 2, 1]).expand(2 * count, 5), torch.arange(count).repeat(2)
    keep = nms(boxes, backend.tensor(torch.zeros(2 * count)), 0.5, labels=labels.to(backend.device))
    assert keep.tolist() == list(range(count))
