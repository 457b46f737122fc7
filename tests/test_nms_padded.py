import math

import pytest
import torch
from samples import random_boxes

from rotated_ops import nms, nms_padded


def one_by_one(boxes, scores, threshold, limit, labels=None, min_score=None, max_candidates=None):
    rows = []
    for image, own in enumerate(scores.tolist()):
        allowed = [i for i, score in enumerate(own) if score != -math.inf and (min_score is None or score >= min_score)]
        allowed.sort(key=lambda i: math.inf if math.isnan(own[i]) else -own[i])
        allowed = allowed[:max_candidates]
        own_labels = None if labels is None else labels[image, allowed]
        kept = nms(boxes[image, allowed], scores[image, allowed], threshold, labels=own_labels, max_output=limit)
        rows.append([allowed[i] for i in kept.tolist()])
    return [row + [-1] * (limit - len(row)) for row in rows], [len(row) for row in rows]


def assert_is_nms_of_each_image(*arguments, **options):
    keep, counts = nms_padded(*arguments, **options)
    assert (keep.tolist(), counts.tolist()) == one_by_one(*arguments, **options)


def ragged_scores(images, count):
    """Quarters, which tie and which every dtype holds, with padding and NaN. The last image is all padding."""
    scores = torch.randint(-8, 8, (images, count)) / 4
    scores[torch.rand(images, count) < 0.2] = -math.inf
    scores[torch.rand(images, count) < 0.1] = math.nan
    scores[-1] = -math.inf
    return scores


@pytest.mark.parametrize(("count", "limit"), [(70, 5), (70, 130), (70, 0), (0, 4), (1, 1)])
def test_is_nms_of_each_image(backend, dtype, count, limit):
    boxes, scores = backend.tensor(random_boxes(3, count), dtype), backend.tensor(torch.rand(3, count))
    assert_is_nms_of_each_image(boxes, scores, 0.2, limit, labels=torch.randint(2, (3, count)).to(backend.device))


@pytest.mark.parametrize("min_score", [None, -math.inf, 0, 0.25, math.inf])
@pytest.mark.parametrize("max_candidates", [None, 0, 1, 33, 1000])
def test_only_candidates_take_part(backend, dtype, min_score, max_candidates):
    boxes, scores = backend.tensor(random_boxes(3, 90)), backend.tensor(ragged_scores(3, 90), dtype)
    assert_is_nms_of_each_image(boxes, scores, 0.3, 80, min_score=min_score, max_candidates=max_candidates)


@pytest.mark.parametrize("min_score", [None, -0.5, 2, 2.5, -1e30, 1e30])
def test_integer_scores(backend, min_score):
    boxes, scores = backend.tensor(random_boxes(2, 40)), torch.randint(-5, 5, (2, 40)).to(backend.device)
    assert_is_nms_of_each_image(boxes, scores, 0.3, 40, min_score=min_score)


def test_a_score_that_is_written_like_min_score_stays(backend, dtype):
    boxes, scores = backend.tensor(random_boxes(1, 2, field=1e4)), backend.tensor([[0.7, 0.69]], dtype)
    assert nms_padded(boxes, scores, 0.5, 2, min_score=0.7)[0].tolist() == [[0, -1]]


@pytest.mark.parametrize(("images", "count"), [(9, 1100), (2, 9000)])
def test_threads_share_the_images_or_each_image(device, set_threads, images, count):
    set_threads(3)
    boxes, scores = random_boxes(images, count, field=900).to(device), ragged_scores(images, count).to(device)
    assert_is_nms_of_each_image(boxes, scores, 0.3, 3000, max_candidates=count - 100)


@pytest.mark.parametrize(("option", "value"), [("min_score", math.nan), ("max_candidates", -1)])
def test_a_wrong_option_is_named(option, value):
    with pytest.raises(ValueError, match=option):
        nms_padded(random_boxes(1, 2), torch.rand(1, 2), 0.5, 2, **{option: value})
