"""Every op, on values that a diverged network or a broken label file hands over."""

import math
from functools import partial

import pytest
import torch
from calls import CALLS, assert_equal, each_call, run

import rotated_ops as ops

NOT_FINITE = [math.nan, math.inf, -math.inf]
FINITE = [1e30, -1e30, 1e-20, 1e-42, 0.0, -3.0]
# Here one input's row bears on the results of others.
JOINT = ("nms", "reading_order", "fuse", "link_text", "match_anchors", "select_anchors", "own widths", "batched")
ROW_BY_ROW = [name for name in CALLS if not any(word in name for word in JOINT)]
row_by_row = pytest.mark.parametrize("name", ROW_BY_ROW)


def with_one_value(call, device, values, dtype=torch.float32):
    """The inputs, with a row for each value in each field, a huge angle, and five ordinary rows; and without these."""
    place, first = (1, 1) if call.pools else (0, 0)  # a RoI's batch index has tests of its own
    fields = call.inputs(device)[place][0].numel()
    changes = [(field, value) for field in range(first, fields) for value in values] + [(fields - 1, 1e6)]
    ordinary = [tensor.to(dtype) for tensor in call.inputs(device, len(changes) + 5)]
    changed = [tensor.clone() for tensor in ordinary]
    for row, (field, value) in enumerate(changes):
        changed[place][row].view(-1)[field] = value
    return changed, ordinary


@row_by_row
def test_a_bad_row_spoils_no_other(backend, name):
    call = CALLS[name]
    changed, ordinary = with_one_value(call, backend.device, NOT_FINITE + FINITE)
    results, expected = (
        run(call.function, inputs, call.differentiable and not call.pools) for inputs in (changed, ordinary)
    )
    for result, usual in zip(results, expected, strict=True):
        # A list of RoIs for each of two images repeats the rows, so the last five are ordinary there too.
        assert_equal(result[-5:], usual[-5:])


@row_by_row
def test_nan_never_becomes_a_number(backend, name):
    call = CALLS[name]
    changed, ordinary = with_one_value(call, backend.device, [math.nan])
    result, usual = call.function(*changed), call.function(*ordinary)
    bad = changed[call.pools].flatten(1).isnan().any(1).nonzero()[:, 0]
    if result.dtype == torch.bool:
        assert not result[bad].any()
    elif name != "selection_targets":  # it leaves such boxes out
        # Only a result that does not depend on the field may stay as it was.
        result, usual = result[bad].reshape(len(bad), -1), usual[bad].reshape(len(bad), -1)
        assert (result.isnan().any(1) | (result == usual).all(1)).all()


@row_by_row
def test_finite_extremes_give_what_float64_gives(backend, name):
    call = CALLS[name]
    changed, _ = with_one_value(call, backend.device, FINITE)
    result, exact = call.function(*changed), call.function(*(tensor.double() for tensor in changed))
    if not result.is_floating_point():
        assert_equal(result, exact)
        return
    result, exact = result.reshape(len(result), -1).double(), exact.reshape(len(exact), -1)
    size = exact.abs().amax(1, keepdim=True).clamp(min=1)
    agree = ((result - exact).abs() <= 2e-5 * size) | (result == exact.float()) | (result.isnan() & exact.isnan())
    assert agree.all(), changed[call.pools][(~agree.all(1)).nonzero()[:, 0] % len(changed[call.pools])]
    assert call.pools or not exact.isnan().any()


@each_call()
@pytest.mark.parametrize("share", [0.1, 1])
def test_any_mix_of_values_is_answered_and_repeats(backend, deterministic, call, share):
    inputs = call.inputs(backend.device, 70)
    values = backend.tensor(NOT_FINITE + FINITE + [3.4e38, 7.0])
    for place, tensor in enumerate(inputs):
        spoilt = tensor[:, 1:] if call.pools and place == 1 else tensor
        drawn = values[torch.randint(len(values), spoilt.shape)]
        spoilt.copy_(drawn.where(torch.rand_like(drawn) < share, spoilt))
    first, second = (run(call.function, inputs, call.differentiable) for _ in range(2))
    assert_equal(first, second, equal_nan=True)


@pytest.mark.parametrize("name", [name for name in ROW_BY_ROW if "RRoI" not in name])
def test_sizes_around_every_vector_warp_and_block(backend, name):
    call = CALLS[name]
    inputs = call.inputs(backend.device, 130)
    whole = call.function(*inputs)
    for count in (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129):
        # Views that start in the middle of their storage.
        part = call.function(*(tensor[-count:] if len(tensor) == 130 else tensor for tensor in inputs))
        torch.testing.assert_close(part, whole[-count:])


@each_call()
def test_expanded_views(backend, deterministic, call):
    expanded = [tensor[:1].expand(tensor.shape) for tensor in call.inputs(backend.device)]
    copies = [tensor.contiguous() for tensor in expanded]
    assert_equal(*(run(call.function, inputs, call.differentiable) for inputs in (expanded, copies)))


@each_call(lambda call: len(call.make_inputs(1)) > 1)
def test_mixed_devices_are_refused(call):
    first, *others = call.inputs("cpu")
    with pytest.raises(ValueError, match="expected the device of"):
        call.function(first, *(tensor.to("meta") for tensor in others))


@each_call()
def test_complex_numbers_are_refused(call):
    first, *others = call.inputs("cpu")
    with pytest.raises(TypeError, match="complex64"):
        call.function(first.to(torch.complex64), *others)


SUPPRESSORS = {
    "nms": ops.nms,
    "skew_nms": lambda boxes, scores, threshold: ops.skew_nms(boxes, scores, threshold, max_angle=0),
    "quad_nms": lambda boxes, *others: ops.quad_nms(ops.to_corners(boxes), *others),
    "nms_padded": lambda boxes, scores, threshold: ops.nms_padded(boxes[None], scores[None], threshold, 4)[0][0],
    "soft_nms": lambda *arguments: ops.soft_nms(*arguments, sigma=1e-9)[0],
    "fuse_boxes": lambda *arguments: ops.fuse_boxes(*arguments).indices,
}


@pytest.mark.parametrize("name", SUPPRESSORS)
def test_thresholds_of_0_1_and_nan_with_tied_scores(backend, name):
    # A box, its equal, one that overlaps it a little, and one that only touches it.
    boxes = backend.tensor([[0, 0, 4, 2, 0], [0, 0, 4, 2, 0], [3.5, 0, 4, 2, 0], [-4, 0, 4, 2, 0]])
    scores = backend.tensor([0.5] * 4)
    assert [index for index in SUPPRESSORS[name](boxes, scores, 0).tolist() if index >= 0] == [0, 3]
    assert SUPPRESSORS[name](boxes, scores, 1).tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="iou_threshold: expected a number, got nan"):
        SUPPRESSORS[name](boxes, scores, math.nan)


@pytest.mark.parametrize(
    ("function", "row", "option"),
    [
        (partial(ops.select_anchors, stride=8), "select_anchors", "threshold"),
        (partial(ops.inside_image, image_size=(9, 9)), "area", "padding"),
        (ops.match_anchors, "match_anchors", "high"),
        (ops.link_text, "link_text", "max_gap"),
        (ops.soft_nms, "soft_nms", "min_score"),
        (lambda _, **options: ops.BoxCoder(**options), "area", "max_log_scale"),
    ],
)
def test_an_option_of_nan_is_refused(function, row, option):
    with pytest.raises(ValueError, match=f"{option}: expected a number, got nan"):
        function(*CALLS[row].inputs("cpu"), **{option: math.nan})
