"""Exported graphs in stock onnxruntime, against the kernels."""

import math
import subprocess
import sys

import pytest
import torch
from samples import clustered_boxes, random_boxes, random_rois

import rotated_ops as ro
import rotated_ops.onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")

NAN, INF, PI = math.nan, math.inf, math.pi
MODES = ("iou", "iof", "ios")


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, inputs):
        return self.function(*inputs)


def domains(graph):
    inner = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return {node.domain for node in graph.node}.union(*map(domains, inner))


class Exported:
    """A function with a list of results, exported with the given axes of each input dynamic."""

    def __init__(self, function, *examples, axes=(0,), **options):
        axes = axes if isinstance(axes, list) else [axes] * len(examples)
        shapes = [[dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in axes]]
        model = ro.onnx.export(Call(function), (list(examples),), dynamic_shapes=shapes, **options).model_proto
        onnx.checker.check_model(model, full_check=True)
        assert domains(model.graph) == {""}
        assert not model.functions
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), settings, ["CPUExecutionProvider"])
        self.function = function

    def __call__(self, *inputs):
        feed = {spec.name: tensor.numpy() for spec, tensor in zip(self.session.get_inputs(), inputs, strict=True)}
        return [torch.from_numpy(result) for result in self.session.run(None, feed)]

    def check(self, *inputs, atol=0.0, rtol=0.0):
        torch.testing.assert_close(self(*inputs), list(self.function(*inputs)), atol=atol, rtol=rtol, equal_nan=True)


def spoiled(boxes):
    """With some that are empty and some that are not finite, in the last five columns."""
    boxes = boxes.clone()
    faults = [(-3, 0), (-2, -1), *((field, value) for field in range(-5, 0) for value in (NAN, INF, -INF))]
    for row, (field, value) in zip(range(1, len(boxes), 3), faults, strict=False):
        boxes[row, field] = value
    return boxes


def grid_boxes(count, field=12):
    """Upright, on whole pixels: equal boxes, shared edges, and overlaps that tie with thresholds."""
    corner, sides = torch.randint(field, (count, 2)), torch.randint(1, 7, (count, 2))
    angles = torch.randint(-3, 4, (count, 1)).double() * PI / 2
    return torch.cat([corner + sides / 2, sides, angles], dim=1)


@pytest.fixture(scope="module", params=[torch.float32, torch.float64], ids=["float32", "float64"])
def overlaps(request):
    def function(a, b):
        return [ro.box_iou(a, b, mode=mode) for mode in MODES]

    exported = Exported(function, random_boxes(3).to(request.param), random_boxes(4).to(request.param))
    # The kernels' own error, on boxes of ordinary shape.
    return exported, request.param, 30 * torch.finfo(request.param).eps


@pytest.mark.parametrize(("n", "m"), [(0, 0), (0, 3), (3, 0), (1, 1), (1, 9), (150, 170)])
def test_box_iou(overlaps, n, m):
    exported, dtype, atol = overlaps
    exported.check(
        spoiled(random_boxes(n, field=40)).to(dtype), spoiled(random_boxes(m, field=40)).to(dtype), atol=atol
    )


def test_box_iou_is_exact_for_equal_and_upright_boxes(overlaps):
    exported, dtype, _ = overlaps
    boxes = grid_boxes(200).to(dtype)
    exported.check(boxes, boxes)
    boxes = random_boxes(100).to(dtype)
    assert all((ratios.diagonal() == 1).all() for ratios in exported(boxes, boxes))


def test_box_iou_of_shared_edges_at_any_scale(overlaps):
    exported, dtype, atol = overlaps
    boxes = random_boxes(60, field=1, sides=(10, 40)).double()
    boxes[:5, 4] = torch.tensor([1e3, -1e5, 2e6, 1e12, PI / 4])
    x, y, w, h, angle = boxes.unbind(1)
    others = [torch.stack([x + k * w * angle.cos(), y + k * w * angle.sin(), w, h, angle], 1) for k in (0.5, 1)]
    others += [torch.stack([x, y, h, w, angle + PI / 2], 1), torch.stack([x, y, w, h, angle + 1e-6], 1)]
    for power in (0, -30, 30) if dtype == torch.float32 else (0, -250, 250):
        scale = torch.tensor([10.0**power] * 4 + [1], dtype=torch.float64)
        exported.check((boxes * scale).to(dtype), (torch.cat(others) * scale).to(dtype), atol=atol)


def test_box_iou_broadcasts_and_promotes():
    def function(a, b):
        return ro.box_iou(a, b), ro.box_iou(a[:, :, None], b, aligned=True), ro.box_iou(b[0], b[0], aligned=True)

    exported = Exported(function, random_boxes(2, 3).half(), random_boxes(4).int(), axes=[(0, 1), (0,)])
    for images, n, m in [(3, 20, 7), (0, 2, 2), (1, 1, 1)]:
        exported.check(random_boxes(images, n, field=30).half(), random_boxes(m, field=30).int(), atol=4e-6)


@pytest.fixture(scope="module")
def suppression():
    def function(boxes, scores, labels):
        return (
            ro.nms(boxes, scores, 0.5),
            ro.nms(boxes, scores, 0.25, labels=labels, max_output=150),
            ro.nms(boxes, scores, 0.5, mode="iof", labels=labels.float().log() * 0),
            ro.nms(boxes.double(), labels, 0.6, mode="ios"),
            ro.skew_nms(boxes, scores),
        )

    return Exported(function, random_boxes(5), torch.rand(5), torch.arange(5))


@pytest.mark.parametrize(("count", "objects"), [(0, 1), (1, 1), (2, 1), (129, 1), (1500, 30), (1500, 1500)])
def test_nms(suppression, count, objects):
    scores = torch.rand(count).round(decimals=2) - 0.5
    scores[::11], scores[1::17], scores[2::19], scores[3::23] = NAN, -INF, INF, -0.0
    suppression.check(spoiled(clustered_boxes(count, objects)), scores, torch.randint(3, (count,)))


def test_nms_with_overlaps_equal_to_the_threshold(suppression):
    boxes = grid_boxes(600, field=20).float()
    assert (ro.box_iou(boxes, boxes) == 0.5).sum() > 100
    suppression.check(boxes, torch.rand(600), torch.randint(2, (600,)))


def test_nms_of_a_chain_keeps_every_other_box(suppression):
    boxes = torch.tensor([[2.0 * k, 0, 10, 4, 0] for k in range(301)])
    assert suppression(boxes, torch.zeros(301), torch.ones(301).long())[0].tolist() == list(range(0, 301, 2))


def test_nms_padded():
    def function(boxes, scores, labels):
        return ro.nms_padded(boxes, scores, 0.3, 20, labels=labels)

    exported = Exported(function, random_boxes(2, 5), torch.rand(2, 5), torch.ones(2, 5).int(), axes=(0, 1))
    for shape in [(3, 200), (2, 9), (1, 1), (2, 0), (0, 4)]:
        exported.check(random_boxes(*shape), torch.rand(shape), torch.randint(2, shape).int())


def test_soft_nms():
    def function(boxes, scores, labels):
        linear = ro.soft_nms(boxes, scores, 0.4, method="linear", labels=labels, max_output=60)
        return *linear, *ro.soft_nms(boxes, scores, sigma=0.3, min_score=0.05)

    exported = Exported(function, random_boxes(5), torch.rand(5).double(), torch.arange(5), optimize=False)
    for count in (0, 1, 200):
        scores = torch.rand(count).double().round(decimals=1)
        scores[1::9], scores[2::13] = NAN, -1
        exported.check(spoiled(clustered_boxes(count, 20)), scores, torch.randint(2, (count,)), atol=1e-13)


@pytest.fixture(scope="module")
def pooling():
    def function(features, rois):
        maxima = [ro.rroi_pool(features, rois, (2, 3), 0.5, method=method) for method in ("cover", "paper")]
        return [*maxima, *(ro.rroi_align(features, rois, (2, 3), 0.5, ratio) for ratio in (0, 2))]

    return Exported(function, torch.rand(2, 3, 8, 9), random_rois(4), axes=[(0, 1, 2, 3), (0,)])


def check_pooling(exported, features, rois):
    results, expected = exported(features, rois), exported.function(features, rois)
    torch.testing.assert_close(results[:2], expected[:2], atol=0, rtol=0, equal_nan=True)
    torch.testing.assert_close(results[2:], expected[2:], equal_nan=True)


@pytest.mark.parametrize("count", [0, 1, 300])
@pytest.mark.parametrize("shape", [(2, 3, 17, 23), (1, 1, 1, 1), (1, 2, 0, 4)])
def test_pooling(pooling, shape, count):
    rois = random_rois(count, images=shape[0], field=80, sides=(0.5, 60))
    rois[:, 1:3] -= 20
    check_pooling(pooling, torch.randn(shape), spoiled(rois))


def test_pooling_of_bins_whose_borders_meet_cell_centres(pooling):
    rois = torch.randint(1, 25, (600, 6)).float()
    rois[:, 0], rois[:, 5] = 0, torch.randint(-12, 13, (600,)).double() * PI / 12
    check_pooling(pooling, torch.randn(1, 2, 12, 12), rois)


def test_pooling_of_huge_and_tiny_rois(pooling):
    sides = [(2e6, 2e6), (2e6, 3), (3e6, 3), (300, 200), (1e-30, 1e-30), (1e-3, 40)]
    rois = torch.tensor([[0, x, 30, w, h, a] for w, h in sides for a in (0, 0.7) for x in (30, 1e30)])
    check_pooling(pooling, torch.randn(1, 40, 50, 60), rois)


def test_pooling_of_features_that_are_not_finite(pooling):
    features = torch.randn(2, 3, 20, 20)
    features[0, 0, ::5, ::4], rois = NAN, random_rois(200, field=40)
    check_pooling(pooling, features, rois)

    features[1, 1, 3::6, ::5], features[1, 2, :9] = INF, -INF
    results, expected = pooling(features, rois), pooling.function(features, rois)
    torch.testing.assert_close(results[:2], expected[:2], atol=0, rtol=0, equal_nan=True)
    # Infinity times a weight of 0 is NaN, unless the kernel has merged that weight with another.
    assert all(torch.equal(a.isfinite(), b.isfinite()) for a, b in zip(results[2:], expected[2:], strict=True))


def test_a_batch_index_that_names_no_image_pools_to_nan(pooling):
    rois = random_rois(5)
    rois[:, 0] = torch.tensor([-1, 2, 0.5, NAN, 1])
    for pooled in pooling(torch.randn(2, 3, 9, 9), rois):
        assert pooled.isnan().flatten(1).float().mean(1).tolist() == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_a_pyramid_with_lists_of_rois(dtype):
    def function(fine, coarse, first, second):
        pooled = ro.multiscale_rroi_align([fine, coarse], [first, second], 3, (1 / 8, 1 / 16), canonical_size=50)
        return pooled, ro.rroi_pool(fine, [first, second], 2, 1 / 8)

    def inputs(*counts):
        maps = [torch.randn(2, 3, side, side + 1).to(dtype) for side in (12, 6)]
        return *maps, *(spoiled(random_boxes(count, sides=(10, 90))).to(dtype) for count in counts)

    exported = Exported(function, *inputs(2, 3), axes=[(), (), (0,), (0,)])
    for given in (inputs(60, 9), inputs(0, 1)):
        torch.testing.assert_close(exported(*given), function(*given), equal_nan=True)


def test_min_area_box(dtype):
    exported = Exported(lambda points: [ro.min_area_box(points)], torch.rand(3, 4, 2, dtype=dtype), axes=(0, 1))
    quads = torch.cat([torch.randint(6, (500, 4, 2)), torch.randn(4000, 4, 2)]).to(dtype)
    quads[0, 1, 0], quads[1, 0, 1] = NAN, INF
    for points in (quads, quads[:0], quads[:9, :1], quads[:50, :2], torch.randn(20, 40, 2, dtype=dtype)):
        torch.testing.assert_close(exported(points)[0], ro.min_area_box(points), equal_nan=True)


def test_box_functions(dtype):
    def function(boxes, others):
        coder = ro.BoxCoder((10, 10, 5, 5, 1), along_anchor=True)
        return (
            *(ro.canonicalize(boxes, form) for form in ("le90", "le135", "oc")),
            ro.convert(boxes, "xywha", "rrpn"),
            ro.convert(boxes, "detectron2", "xywha"),
            ro.quad_to_box(ro.to_corners(others)),
            ro.to_corners(boxes),
            ro.from_xyxy(ro.to_xyxy(boxes)),
            ro.area(ro.enlarge(boxes, 1.4)),
            ro.rotate(boxes, 0.3, (10.1, 20)),
            ro.flip(boxes, (80, 90), "horizontal"),
            ro.resize(boxes, (80, 90), (100, 70)),
            ro.clip(boxes, (80, 90)),
            ro.inside_image(boxes, (80, 90)),
            ro.points_in_boxes(others[:, :2], boxes),
            coder.encode(boxes, others),
            coder.decode(others / 10, boxes),
        )

    exported = Exported(function, random_boxes(3).to(dtype), random_boxes(3).to(dtype))
    tolerance = 100 * torch.finfo(dtype).eps
    far_turned = random_boxes(50) * torch.tensor([1, 1, 1, 1, 100])
    for boxes in (random_boxes(0), random_boxes(1), spoiled(random_boxes(200)), grid_boxes(100), far_turned):
        exported.check(boxes.to(dtype), random_boxes(len(boxes)).to(dtype), atol=tolerance, rtol=tolerance)


def test_the_translated_aten_ops(dtype):
    def function(a, b):
        return torch.nextafter(a, b), torch.atan2(a, b), torch.hypot(a, b)

    limits = torch.finfo(dtype)
    special = torch.tensor([0, 1, 2, 3, limits.tiny / 4, limits.tiny, 2 * limits.tiny, limits.max, INF], dtype=dtype)
    values = torch.cat([special, -special, torch.randn(40, dtype=dtype) * 5])
    a, b = torch.cartesian_prod(values, values).T.contiguous()
    results, expected = Exported(function, a[:3].clone(), b[:3].clone())(a, b), function(a, b)
    assert torch.equal(results[0], expected[0])
    torch.testing.assert_close(results[1:], expected[1:], atol=limits.tiny, rtol=2 * limits.eps)


def test_stable_sorts_and_choices_of_booleans():
    def function(a):
        sorts = *a.sort(stable=True), *a.sort(dim=0, descending=True, stable=True), *(a > 0).int().sort(stable=True)
        return *sorts, torch.where(a > 0, a > 1, a < -1)

    values = torch.tensor([NAN, INF, -INF, 0, 1, -1, 2])[torch.randint(7, (30, 40))]
    exported = Exported(function, values, axes=(0, 1))
    exported.check(values)
    exported.check(values[:0])


class Detector(torch.nn.Module):
    """Two stages, with a number of proposals that depends on the data."""

    def __init__(self):
        super().__init__()
        self.anchors = ro.nn.AnchorGenerator(8, scales=(2,), ratios=(3,))
        self.backbone = torch.nn.Conv2d(3, 6 * self.anchors.anchors_per_cell, 8, stride=8)
        self.pool = ro.nn.RRoIAlign(2, 1 / 8)
        self.head = torch.nn.Linear(4 * self.backbone.out_channels, 6)

    def forward(self, image):
        features = self.backbone(image)
        outputs = features.permute(0, 2, 3, 1).reshape(-1, 6)
        boxes, scores = ro.BoxCoder().decode(outputs[:, :5], self.anchors(features)), outputs[:, 5]
        likely = scores > 0
        boxes, scores = boxes[likely], scores[likely]
        proposals = boxes[ro.nms(boxes, scores, 0.5, max_output=50)]
        outputs = self.head(self.pool(features, [proposals]).flatten(1))
        boxes = ro.BoxCoder().decode(outputs[:, :5], proposals)
        return boxes[ro.nms(boxes, outputs[:, 5], 0.1)]


@pytest.mark.parametrize("options", [{}, {"optimize": False, "opset_version": 18}], ids=["default", "plain"])
def test_a_detector_from_a_file(tmp_path, options):
    model, free = Detector().eval(), torch.export.Dim.DYNAMIC
    path, shapes = tmp_path / "detector.onnx", [{2: free, 3: free}]
    ro.onnx.export(model, (torch.randn(1, 3, 64, 48),), path, dynamic_shapes=shapes, **options)
    image = torch.randn(1, 3, 96, 120)
    (boxes,) = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(
        None, {"image": image.numpy()}
    )
    assert 5 < len(boxes) < 50
    torch.testing.assert_close(torch.from_numpy(boxes), model(image), atol=1e-4, rtol=1e-5)


def test_an_op_with_no_translation_is_named():
    with pytest.raises(NotImplementedError, match="rotated_ops::match_anchors has no ONNX translation"):
        Exported(ro.match_anchors, random_boxes(5), random_boxes(3))


def test_options_are_checked_as_in_eager_mode():
    with pytest.raises(ValueError, match=r"^iou_threshold: expected a number in \[0, 1\], got 50"):
        Exported(lambda boxes: ro.nms(boxes, boxes[:, 0], 50), random_boxes(5))
    with pytest.raises(ValueError, match=r"^spatial_scale: expected a positive"):
        Exported(lambda rois: ro.rroi_pool(rois[None, None], rois, 2, -1), random_rois(5))


def test_the_torchscript_exporter_is_refused():
    with pytest.raises(ValueError, match="dynamo: expected True"):
        ro.onnx.export(Detector(), (), dynamo=False)


def test_without_the_extra_only_exporting_fails():
    code = "import sys; sys.modules.update(onnx=None, onnxscript=None); import rotated_ops.onnx as o; o.export(None)"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert error.splitlines()[-1].endswith('pip install ".[onnx]"')
