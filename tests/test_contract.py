"""What every op promises. A new op adds a row to CALLS."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pytest
import torch
from samples import BOX_LOSSES, clustered_boxes, random_boxes, random_boxes3d, random_quads, random_rois
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import rotated_ops as ops


@dataclass
class Call:
    function: object
    make_inputs: object  # from a number of boxes
    differentiable: bool = False  # in the first input
    pools: bool = False
    fixed_size: bool = True

    def inputs(self, device, count=12):
        return [tensor.to(device) for tensor in self.make_inputs(count)]


def one_set(count):
    return [random_boxes(count)]


def two_sets(count):
    return [random_boxes(count, field=40), random_boxes(count + 3, field=40)]


def aligned_pairs(count):
    return random_boxes(2, count, field=30)


def detections(count):
    return [clustered_boxes(count, count // 6 + 1), torch.rand(count)]


def anchor_maps(count):
    return [torch.rand(count, 3, 4) * 2, torch.rand(count, 3, 4), torch.randn(count, 2, 3, 4)]


def features_and_rois(count):
    return [torch.randn(2, 20, 14, 16), random_rois(count)]


def channels_last(module):
    """Also passes the RoIs as a list."""
    return lambda features, rois: module(features.to(memory_format=torch.channels_last), [rois[:, 1:]] * 2)


def on_pyramid(module):
    return lambda features, rois: module({"fine": features, "coarse": features[..., ::2, ::2]}, rois)


CALLS = {
    "box_iou": Call(ops.box_iou, two_sets, True),
    "box_iou aligned": Call(partial(ops.box_iou, mode="ios", aligned=True), aligned_pairs, True),
    "box_iou batched": Call(ops.box_iou, lambda n: [random_boxes(n), random_boxes(2, 4)], True),
    "quad_iou": Call(ops.quad_iou, lambda n: [random_quads(n), random_quads(n + 3)]),
    "quad_iou aligned": Call(
        partial(ops.quad_iou, mode="iof", aligned=True), lambda n: [random_quads(n), random_quads(1)]
    ),
    "box3d_iou": Call(ops.box3d_iou, lambda n: [random_boxes3d(n), random_boxes3d(4)], True),
    "quad_nms": Call(
        lambda q, s: ops.quad_nms(q, s, 0.1), lambda n: [random_quads(n, 20), torch.rand(n)], fixed_size=False
    ),
    "soft_nms": Call(lambda b, s: ops.soft_nms(b, s)[1], detections, fixed_size=False),
    "fuse_boxes": Call(lambda b, s: ops.fuse_boxes(b, s, 0.4).boxes, detections, True, fixed_size=False),
    "nms": Call(lambda b, s: ops.nms(b, s, 0.5), detections, fixed_size=False),
    "nms labelled": Call(
        lambda b, s, labels: ops.nms(b, s, 0.5, labels=labels, max_output=9),
        lambda n: [*detections(n), torch.randint(2, (n,)).float()],
        fixed_size=False,
    ),
    "skew_nms": Call(ops.skew_nms, detections, fixed_size=False),
    "skew_nms with gt": Call(
        lambda b, s, gt: ops.skew_nms(b, s, gt=gt), lambda n: [*detections(n), random_boxes(3)], fixed_size=False
    ),
    "rroi_pool": Call(lambda x, r: ops.rroi_pool(x, r, (2, 3), 0.9), features_and_rois, True, True),
    "RRoIPool channels-last": Call(channels_last(ops.nn.RRoIPool(2, method="paper")), features_and_rois, True, True),
    "rroi_align": Call(lambda x, r: ops.rroi_align(x, r, (2, 3), 0.9), features_and_rois, True, True),
    "RRoIAlign channels-last": Call(channels_last(ops.nn.RRoIAlign(2, 1.0, 2)), features_and_rois, True, True),
    "MultiScaleRRoIAlign": Call(
        on_pyramid(ops.nn.MultiScaleRRoIAlign(2, (1, 0.5), canonical_size=64)), features_and_rois, True, True
    ),
    "crop": Call(lambda x, r: ops.crop(x[0], r[:, 1:], 3, 5), features_and_rois, pools=True),
    "crop to own widths": Call(
        lambda x, r: ops.crop(x[0], ops.to_corners(r[:, 1:]), 3)[0], features_and_rois, pools=True, fixed_size=False
    ),
    "nms_padded": Call(
        lambda b, s: ops.nms_padded(b, s, 0.2, 3)[0], lambda n: [random_boxes(n, 6, field=30), torch.rand(n, 6)]
    ),
    **{name: Call(getattr(ops.losses, name), aligned_pairs, True) for name in BOX_LOSSES},
    "match_anchors": Call(lambda a, gt: ops.match_anchors(a, gt)[1], two_sets),
    "link_text": Call(lambda b, s: ops.link_text(b, s, max_gap=3).boxes, detections, fixed_size=False),
    "link_text order": Call(lambda b, s: ops.link_text(b, s, max_gap=3).order, detections, fixed_size=False),
    "link_text paper": Call(lambda b, s: ops.link_text(b, method="paper").boxes, detections, fixed_size=False),
    "encode": Call(ops.BoxCoder(along_anchor=True).encode, aligned_pairs, True),
    "decode": Call(ops.BoxCoder().decode, aligned_pairs, True),
    "selection_targets": Call(
        lambda gt: ops.selection_targets(gt, [(9, 9)], [8])[0].shape, lambda n: [random_boxes(n, 3)]
    ),
    "select_anchors": Call(
        lambda *maps: ops.select_anchors(*maps, 8, max_anchors=5).boxes, anchor_maps, fixed_size=False
    ),
    "quad_to_box": Call(ops.quad_to_box, lambda n: [torch.randn(n, 4, 2) * 9], True),
    "area": Call(ops.area, one_set, True),
    "to_xyxy": Call(ops.to_xyxy, one_set, True),
    "from_xyxy": Call(ops.from_xyxy, lambda n: [torch.rand(n, 4) * 50], True),
    "inside_image": Call(partial(ops.inside_image, image_size=(90, 80)), one_set),
    "points_in_boxes": Call(ops.points_in_boxes, lambda n: [torch.rand(n, 2) * 100, random_boxes(4)]),
    "points_in_quads": Call(ops.points_in_quads, lambda n: [torch.rand(n, 2) * 30, random_quads(4, 30)]),
    "enlarge": Call(partial(ops.enlarge, factor=1.4), one_set, True),
    "rotate": Call(partial(ops.rotate, angle=0.3, center=(40, 50)), one_set, True),
    "flip": Call(partial(ops.flip, image_size=(90, 80), axis="vertical"), one_set, True),
    "resize": Call(partial(ops.resize, old_size=(90, 80), new_size=(50, 70)), one_set, True),
    "clip": Call(partial(ops.clip, image_size=(90, 80)), one_set, True),
    "min_area_box": Call(ops.min_area_box, lambda n: [torch.randn(n, 6, 2) * 9]),
    "to_corners": Call(ops.to_corners, one_set, True),
    "convert": Call(partial(ops.convert, src="opencv", dst="rrpn"), one_set, True),
    "canonicalize": Call(partial(ops.canonicalize, form="oc"), one_set, True),
}


def each_call(condition=lambda call: True):
    return pytest.mark.parametrize("call", [pytest.param(c, id=name) for name, c in CALLS.items() if condition(c)])


def run(function, inputs, differentiable):
    """The result and, if asked, the gradient of the first input."""
    if not differentiable:
        return [function(*inputs)]
    first = inputs[0].detach().requires_grad_()
    result = function(first, *inputs[1:])
    weights = torch.arange(result.numel(), device=result.device).reshape(result.shape) % 5
    return [result, *torch.autograd.grad(result, first, weights.to(result.dtype))]


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


# Gradients are compared bit for bit, which atomics on CUDA would not allow.
pytestmark = pytest.mark.usefixtures("deterministic")


@each_call()
def test_strides_do_not_matter_and_inputs_are_not_modified(backend, call):
    inputs = call.inputs(backend.device)
    spread = [torch.stack([tensor + 1, tensor], dim=-1)[..., 1] for tensor in inputs]
    assert_equal(run(call.function, spread, call.differentiable), run(call.function, inputs, call.differentiable))
    assert_equal(spread, inputs)


@each_call()
def test_no_boxes(backend, call):
    result, *gradients = run(call.function, call.inputs(backend.device, 0), call.differentiable)
    usual = call.function(*call.inputs(backend.device))
    assert (result.numel(), result.ndim, result.dtype, result.device) == (0, usual.ndim, usual.dtype, usual.device)
    assert not any(gradient.any() for gradient in gradients)


@each_call(lambda call: not call.pools)
@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16, torch.int16, torch.int64], ids=str)
def test_narrow_dtypes_are_computed_in_float32(device, call, narrow):
    inputs = [tensor.to(narrow) for tensor in call.inputs(device)]
    assert_equal(call.function(*inputs), call.function(*(tensor.float() for tensor in inputs)))


@each_call(lambda call: not call.pools)
def test_float64_promotes(device, call):
    first, *others = call.inputs(device)
    result = call.function(first.double(), *others)
    assert result.dtype in (torch.float64, torch.int64, torch.bool)
    assert_equal(result, call.function(first.double(), *(tensor.double() for tensor in others)))


def _read_only(array):
    array.flags.writeable = False
    return array


@each_call(lambda call: not call.pools)
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        _read_only,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(">f8"),
    ],
    ids=["plain", "read-only", "fortran", "list", "reversed", "big-endian"],
)
@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.filterwarnings("error")
def test_arrays_in_arrays_out(call, form, count):
    inputs = [tensor.double() for tensor in call.inputs("cpu", count)]
    result = call.function(*(form(tensor.numpy()) for tensor in inputs))
    assert isinstance(result, np.ndarray)
    assert_equal(torch.from_numpy(result), call.function(*inputs))


@each_call()
def test_an_array_joins_a_tensor(device, call):
    first, *others = call.inputs(device)
    assert_equal(call.function(first, *(tensor.cpu().numpy() for tensor in others)), call.function(first, *others))


@each_call()
def test_the_thread_count_does_not_matter(call, set_threads):
    inputs = call.inputs("cpu", 1500)
    set_threads(1)
    expected = run(call.function, inputs, call.differentiable)
    set_threads(3)
    assert_equal(run(call.function, inputs, call.differentiable), expected)


@each_call()
def test_calls_from_several_threads(device, call):
    inputs = call.inputs(device, 300)
    with ThreadPoolExecutor(4) as pool:
        assert_equal(list(pool.map(lambda _: call.function(*inputs), range(8))), [call.function(*inputs)] * 8)


@each_call()
def test_autocast_changes_nothing(device, call):
    inputs = call.inputs(device)
    with torch.autocast(device):
        result = call.function(*inputs)
    assert_equal(result, call.function(*inputs))


@cache
def operator_calls(device):
    """The arguments with which CALLS reach each registered operator."""
    seen = defaultdict(list)

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "rotated_ops":
                seen[op.name().removeprefix("rotated_ops::")].append(args)
            return op(*args, **(kwargs or {}))

    with Recorder():
        for call in CALLS.values():
            run(call.function, call.inputs(device), call.differentiable)
    return seen


@pytest.mark.parametrize("name", sorted(torch.ops.rotated_ops))
def test_opcheck(device, name):
    assert operator_calls(device)[name], "no row of CALLS reaches this operator"
    tracks = "backward" not in name
    for args in operator_calls(device)[name]:
        leaves = tree_map_only(torch.Tensor, lambda t: t.detach().requires_grad_(tracks and t.requires_grad), args)
        assert set(torch.library.opcheck(getattr(torch.ops.rotated_ops, name).default, leaves).values()) == {"SUCCESS"}


@each_call()
# Older versions of torch need these for results whose size depends on the data.
@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True)
def test_compiles_whole_with_dynamic_shapes(device, call):
    torch.compiler.reset()
    # One op goes through code generation, which may change layouts. For the others tracing is the test.
    compiler = "inductor" if call is CALLS["RRoIPool channels-last"] else "aot_eager"
    compiled = torch.compile(lambda *inputs: call.function(*inputs), fullgraph=True, dynamic=True, backend=compiler)
    for count in (12, 31):
        inputs = call.inputs(device, count)
        assert_equal(run(compiled, inputs, call.differentiable), run(call.function, inputs, call.differentiable))


@each_call()
def test_exports(device, call):
    class Model(torch.nn.Module):
        def forward(self, inputs):
            return call.function(*inputs)

    example = call.inputs(device)
    shapes = [[{dim: torch.export.Dim.AUTO for dim in range(tensor.ndim)} for tensor in example]]
    exported = torch.export.export(Model(), (example,), dynamic_shapes=shapes).module()
    inputs = call.inputs(device, 31)
    results = run(lambda *tensors: exported(list(tensors)), inputs, call.differentiable)
    assert_equal(results, run(call.function, inputs, call.differentiable))


@each_call(lambda call: call.fixed_size)
def test_shapes_on_the_meta_device(call):
    result, expected = call.function(*call.inputs("meta")), call.function(*call.inputs("cpu"))
    assert (result.shape, result.stride(), result.dtype) == (expected.shape, expected.stride(), expected.dtype)


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@needs_gpu
@each_call()
def test_a_side_stream(call):
    inputs = call.inputs("cuda", 300)
    expected = call.function(*inputs)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10_000_000)  # a kernel on the wrong stream would run before its inputs exist
        result = call.function(*(tensor.clone() for tensor in inputs)).cpu()
    assert_equal(result, expected.cpu())


@needs_gpu
@each_call(lambda call: call.fixed_size)
def test_cuda_graph_capture(call):
    inputs, graph = call.inputs("cuda"), torch.cuda.CUDAGraph()
    call.function(*inputs)
    with torch.cuda.graph(graph):
        result = call.function(*inputs)
    for tensor, fresh in zip(inputs, call.inputs("cuda"), strict=True):
        tensor.copy_(fresh)
    graph.replay()
    assert_equal(result, call.function(*inputs))


FILTERED = ["box_iou", "box_iou aligned", "nms labelled", "skew_nms", "quad_nms", "soft_nms", "fuse_boxes", "decode"]


@pytest.mark.parametrize("name", [*FILTERED, "iou_loss", "match_anchors", "link_text", "clip", "min_area_box"])
def test_exports_after_a_filter_on_the_data(name):
    class Model(torch.nn.Module):
        def forward(self, inputs, ratings):
            return CALLS[name].function(*(tensor[ratings[: len(tensor)] > 0.3] for tensor in inputs))

    inputs = list(CALLS[name].inputs("cpu"))
    exported, ratings = torch.export.export(Model(), (inputs, torch.rand(20))).module(), torch.rand(20)
    assert_equal(exported(inputs, ratings), Model()(inputs, ratings))
