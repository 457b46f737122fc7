"""Exported graphs in stock onnxruntime and OpenVINO, against the kernels. Exporting is slow, so graphs are few."""

import io
import math
import subprocess
import sys

import pytest
import torch
from exported import Call, Detector, grid_boxes, spoiled
from samples import clustered_boxes, random_boxes, random_boxes3d, random_rois

import rotated_ops as ro

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
needs_loops = pytest.mark.skipif(torch.__version__ < (2, 11), reason="this torch exports no loops")
runtimes = pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])


def export(model, *examples, axes=None):
    shapes = axes and [dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in axes]
    shapes = (tuple(shapes),) if shapes and isinstance(model, Call) else shapes
    return torch.onnx.export(model, examples, dynamo=True, dynamic_shapes=shapes, verbose=False).model_proto


def export_by_tracing(model, *examples, axes):
    names, file = [f"input{index}" for index in range(len(examples))], io.BytesIO()
    sizes = {name: {axis: f"{name}_{axis}" for axis in own} for name, own in zip(names, axes, strict=True)}
    torch.onnx.export(model, examples, file, dynamo=False, opset_version=18, input_names=names, dynamic_axes=sizes)
    return onnx.load_from_string(file.getvalue())


def load(model, runtime="onnxruntime"):
    onnx.checker.check_model(model)
    if runtime == "openvino":
        core, settings = pytest.importorskip("openvino").Core(), {"INFERENCE_PRECISION_HINT": "f32"}
        compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU", settings)
        run = lambda feed: compiled(feed).to_tuple()  # noqa: E731
    else:
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        run = lambda feed: session.run(None, feed)  # noqa: E731

    def call(*inputs):
        feed = {spec.name: tensor.numpy() for spec, tensor in zip(model.graph.input, inputs, strict=True)}
        return tuple(map(torch.from_numpy, run(feed)))

    return call


def check(loaded, function, *inputs, atol=2e-5):
    with torch.no_grad():
        torch.testing.assert_close(loaded(*inputs), tuple(function(*inputs)), atol=atol, rtol=1e-5, equal_nan=True)


@pytest.fixture(scope="module")
def detector():
    torch.manual_seed(0)
    model = Detector()
    return model, export(model, torch.randn(2, 3, 64, 96))


@needs_loops
@runtimes
def test_a_detector(detector, runtime):
    model, loaded = detector[0], load(detector[1], runtime)
    images = torch.randn(2, 3, 64, 96)
    assert all(20 < count < 100 for count in model(images)[1])
    for given in (images, images * 0, images * torch.tensor([0, 1.5]).view(2, 1, 1, 1)):
        check(loaded, model, given, atol=1e-4)


# From the operator list of TensorRT 10.15, docs/operators.md in onnx/onnx-tensorrt: what each takes as data.
FLOAT, INT32, INT64, BOOL = (getattr(onnx.TensorProto, name) for name in ("FLOAT", "INT32", "INT64", "BOOL"))
TENSORRT = {
    name: types
    for names, types in {
        "And Not Or": {BOOL},
        "AveragePool Clip Conv Cos CumSum Exp Floor Gemm Log MatMul Round Sin Sqrt": {FLOAT},
        "Abs Add Div Equal Greater GreaterOrEqual IsNaN Less LessOrEqual Max Min Mod Mul Neg Pad Pow Range ReduceMax "
        "ReduceSum Relu ScatterElements Sign Sub TopK": {FLOAT, INT32, INT64},
        "Cast Concat Constant ConstantOfShape Expand Gather GatherElements GatherND Identity Loop Reshape Slice Split "
        "Squeeze Tile Transpose Unsqueeze Where": {FLOAT, INT32, INT64, BOOL},
    }.items()
    for name in names.split()
}


def graphs(graph):
    inner = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return [graph, *(each for body in inner for each in graphs(body))]


@needs_loops
def test_a_detector_has_fixed_shapes_and_keeps_tensorrts_rules(detector):
    model = onnx.shape_inference.infer_shapes(detector[1], strict_mode=True, data_prop=True)
    assert not model.functions
    assert [(opset.domain, 9 <= opset.version <= 24) for opset in model.opset_import] == [("", True)]
    types, shapes, nodes = {}, {}, []
    for graph in graphs(model.graph):
        nodes += graph.node
        for value in (*graph.input, *graph.value_info, *graph.output):
            tensor = value.type.tensor_type
            types[value.name], shapes[value.name] = tensor.elem_type, [size.dim_value for size in tensor.shape.dim]
        for constant in graph.initializer:
            types[constant.name], shapes[constant.name] = constant.data_type, list(constant.dims)
    assert set(types.values()) <= {FLOAT, INT32, INT64, BOOL}
    assert sum(node.op_type == "Loop" for node in nodes) == 3
    for node in nodes:
        data = node.input[0] if node.input and node.input[0] else node.output[0]
        assert types[data] in TENSORRT[node.op_type], node.op_type
        assert all(0 not in shapes[name] for name in node.output), node.op_type
        options = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type == "Loop":
            before, after = options["body"].input[2:], options["body"].output[1:]
            assert [shapes[value.name] for value in before] == [shapes[value.name] for value in after]
        if node.op_type == "TopK":
            assert options.get("sorted", 1)
            assert shapes[node.output[0]][options.get("axis", -1)] < 3840


def sift(boxes, scores, labels):
    chosen = scores != 0.25  # as in a detector, the number of candidates depends on the data
    keep = ro.nms(boxes[chosen], scores[chosen], 0.5, labels=labels[chosen])
    return keep, ro.box_iou(boxes, boxes[scores > 0.2], mode="iof")


def sift_in_every_way(boxes, scores, labels):
    return (
        *sift(boxes, scores, labels),
        ro.skew_nms(boxes, scores),
        *ro.nms_padded(boxes[None], scores[None], 0.3, 20, labels=labels[None].float(), max_candidates=90),
        *ro.soft_nms(boxes, scores, max_output=30),
    )


def scenes():
    for count, objects in [(0, 1), (1, 1), (65, 1), (900, 30)]:
        scores = torch.rand(count).round(decimals=2) - 0.5
        scores[::11], scores[1::17], scores[3::23] = math.nan, -math.inf, -0.0
        yield spoiled(clustered_boxes(count, objects)), scores, torch.randint(3, (count,))
    yield grid_boxes(300).float(), torch.rand(300), torch.randint(2, (300,))


@pytest.fixture(scope="module")
def sifting():
    return export(Call(sift), random_boxes(5), torch.rand(5), torch.arange(5), axes=[(0,)] * 3)


@needs_loops
@runtimes
def test_any_number_of_boxes(sifting, runtime):
    loaded = load(sifting, runtime)
    for scene in scenes():
        check(loaded, sift, *scene)


def test_the_older_exporter_keeps_the_loops():
    model = export_by_tracing(Call(sift_in_every_way), random_boxes(5), torch.rand(5), torch.arange(5), axes=[(0,)] * 3)
    loaded = load(model)
    for scene in scenes():
        check(loaded, sift_in_every_way, *scene)


def pool(features, rois):
    return ro.rroi_pool(features, rois, (2, 3), 0.5), ro.rroi_align(features, rois, (2, 3), 0.5, 2)


@needs_loops
def test_pooling_of_any_size():
    model = export(Call(pool), torch.rand(2, 3, 8, 9), random_rois(4), axes=[(0, 2, 3), (0,)])
    for runtime in ("onnxruntime", "openvino"):
        loaded = load(model, runtime)
        for images, side, count in [(2, 17, 150), (1, 1, 1), (3, 5, 0)]:
            rois = spoiled(random_rois(count, images, field=40, sides=(0.5, 40)))
            check(loaded, pool, torch.randn(images, 3, side, side + 2), rois)


def measure(boxes, others):
    coder = ro.BoxCoder((10, 10, 5, 5, 1), along_anchor=True)
    return (
        *(ro.canonicalize(boxes, form) for form in ("le90", "oc")),
        ro.convert(boxes, "detectron2", "xywha"),
        ro.quad_to_box(ro.to_corners(others)),
        ro.area(ro.min_area_box(ro.to_corners(ro.enlarge(others, 1.4)))),
        ro.flip(ro.rotate(boxes, 0.3, (10.1, 20)), (80, 90), "horizontal"),
        ro.clip(ro.resize(boxes, (80, 90), (100, 70)), (80, 90)),
        ro.inside_image(boxes, (80, 90)),
        ro.points_in_boxes(others[:, :2], boxes),
        coder.encode(boxes, others),
    )


@pytest.mark.parametrize(
    ("exporter", "dtype"), [pytest.param(export, torch.float64, marks=needs_loops), (export_by_tracing, torch.float32)]
)
def test_box_functions(exporter, dtype):
    loaded = load(exporter(Call(measure), random_boxes(3).to(dtype), random_boxes(3).to(dtype), axes=[(0,)] * 2))
    far_turned = random_boxes(50) * torch.tensor([1, 1, 1, 1, 100])
    for boxes in (random_boxes(0), random_boxes(1), random_boxes(200), far_turned):
        check(loaded, measure, boxes.to(dtype), random_boxes(len(boxes)).to(dtype), atol=1e-4)


@needs_loops
def test_a_program_that_calls_the_kernels():
    def function(a, b):
        return ro.box3d_iou(a, b), a[:, 0].round().argsort(stable=True)

    inputs = random_boxes3d(40), random_boxes3d(5)
    check(load(ro.onnx.export(torch.export.export(Call(function), inputs)).model_proto), function, *inputs)


def test_the_users_own_operators_are_left_alone():
    model, inputs = Call(torch.atan2), (torch.rand(3), torch.rand(3))
    ours, stock = ro.onnx.export(model, inputs).model_proto, export(model, *inputs)
    assert [node.op_type for node in ours.graph.node] == [node.op_type for node in stock.graph.node]


def test_errors_are_those_of_eager_mode():
    with pytest.raises(NotImplementedError, match="rotated_ops::quad_iou cannot be exported"):
        ro.onnx.export(Call(ro.quad_iou), (torch.rand(5, 4, 2), torch.rand(3, 4, 2)))
    with pytest.raises(ValueError, match=r"^iou_threshold: expected a number in \[0, 1\], got 50"):
        ro.onnx.export(Call(lambda boxes: ro.nms(boxes, boxes[:, 0], 50)), (random_boxes(5),))


@pytest.mark.skipif(torch.__version__ >= (2, 11), reason="this torch exports loops")
def test_an_older_torch_names_the_version_that_exports_loops():
    with pytest.raises(NotImplementedError, match=r"torch 2\.11"):
        ro.onnx.export(Call(lambda boxes: ro.nms(boxes, boxes[:, 0], 0.5)), (random_boxes(5),))


def test_without_the_extra_only_exporting_fails():
    code = "import sys; sys.modules.update(onnx=None, onnxscript=None); import rotated_ops.onnx as o; o.export(None)"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "[onnx]" in error.splitlines()[-1]


def test_a_reference_detector_pads_an_image_of_any_size():
    pytest.importorskip("timm")
    backbone = ro.models.RRPN("resnet18", pretrained=False).backbone

    def batch(image):
        return (backbone._batch([image]),)

    check(load(export(Call(batch), torch.rand(3, 64, 96), axes=[(1, 2)])), batch, torch.rand(3, 250, 131))
