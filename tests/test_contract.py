"""What every op promises."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from calls import ALL_CALLS, CALLS, assert_equal, each_call, operator_calls, run
from torch.utils._pytree import tree_map_only

# Gradients are compared bit for bit, which atomics on CUDA would not allow.
pytestmark = pytest.mark.usefixtures("deterministic")


@each_call(among=ALL_CALLS)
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
@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16, torch.int16], ids=str)
def test_narrow_dtypes_are_computed_in_float32(device, call, narrow):
    inputs = [tensor.to(narrow) for tensor in call.inputs(device)]
    assert_equal(call.function(*inputs), call.function(*(tensor.float() for tensor in inputs)))


@each_call(lambda call: not call.pools)
@pytest.mark.parametrize("wide", [torch.int32, torch.int64], ids=str)
def test_wide_integers_are_computed_in_float64(device, call, wide):
    inputs = [tensor.to(wide) for tensor in call.inputs(device)]
    assert_equal(call.function(*inputs), call.function(*(tensor.double() for tensor in inputs)))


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


@each_call(among=ALL_CALLS)
def test_the_thread_count_does_not_matter(call, set_threads):
    # NMS shares its work out in districts of 4,096 boxes.
    inputs = call.inputs("cpu", 1500 if call.fixed_size or call.pools else 10_000)
    set_threads(1)
    expected = run(call.function, inputs, call.differentiable)
    set_threads(3)
    assert_equal(run(call.function, inputs, call.differentiable), expected)


@each_call(among=ALL_CALLS)
def test_calls_from_several_threads(device, call):
    inputs = call.inputs(device, 300)
    with ThreadPoolExecutor(4) as pool:
        assert_equal(list(pool.map(lambda _: call.function(*inputs), range(8))), [call.function(*inputs)] * 8)


@each_call(among=ALL_CALLS)
def test_autocast_changes_nothing(device, call):
    inputs = call.inputs(device)
    with torch.autocast(device):
        result = call.function(*inputs)
    assert_equal(result, call.function(*inputs))


@pytest.mark.parametrize("name", sorted(torch.ops.rotated_ops))
def test_opcheck(device, name):
    assert operator_calls(device)[name], "no row of CALLS reaches this operator"
    tracks = "backward" not in name
    for args in operator_calls(device)[name]:
        leaves = tree_map_only(torch.Tensor, lambda t: t.detach().requires_grad_(tracks and t.requires_grad), args)
        assert set(torch.library.opcheck(getattr(torch.ops.rotated_ops, name).default, leaves).values()) == {"SUCCESS"}


@each_call(lambda call: call.compiles, ALL_CALLS)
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
@pytest.mark.parametrize("one_mask", [True, False])
def test_exports_after_a_filter_on_the_data(name, one_mask):
    if not one_mask and torch.__version__ < "2.10":
        pytest.skip("this torch cannot broadcast the results of two filters")

    class Model(torch.nn.Module):
        def forward(self, inputs, ratings):
            masks = [ratings[: len(tensor)] > 0.3 for tensor in inputs]
            if one_mask and len(inputs[0]) == len(inputs[-1]):
                masks = masks[:1] * len(inputs)
            return CALLS[name].function(*(tensor[mask] for tensor, mask in zip(inputs, masks, strict=True)))

    inputs = list(CALLS[name].inputs("cpu"))
    exported, ratings = torch.export.export(Model(), (inputs, torch.rand(20))).module(), torch.rand(20)
    assert_equal(exported(inputs, ratings), Model()(inputs, ratings))
