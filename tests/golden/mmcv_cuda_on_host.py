"""Runs the kernels that mmcv has only for CUDA on the CPU, thread by thread, from the sources that it ships."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import mmcv
import torch
from mmcv import _ext

# Takes the place of mmcv's header of this name.
HELPER = """
#include <math.h>
#include <stdint.h>
#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
struct { int x, y; } blockIdx, threadIdx, blockDim{1, 1}, gridDim{1, 1};
template <class A, class B> auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> auto max(A a, B b) { return a > b ? a : b; }
template <class A, class B> void atomicAdd(A* sum, B value) { *sum += value; }
void __syncthreads() {}
#include "common_cuda_helper.hpp"
"""
SOURCES = Path(mmcv.__file__).parent / "ops/csrc/common/cuda"


def launch(header, kernel, blocks, *arguments):
    """Compiles `kernel` for float32 with these arguments written into its call, and runs blocks of one thread."""

    def spelled(value):
        if isinstance(value, torch.Tensor):
            assert value.is_contiguous()
            kind = {torch.float32: "float", torch.int32: "int", torch.int64: "int64_t"}[value.dtype]
            return f"({kind}*){value.data_ptr()}"
        return str(value).lower()

    call = f"{kernel}_cuda_kernel<float>({', '.join(map(spelled, arguments))})"
    loop = f"for (gridDim.x = {blocks}; blockIdx.x < gridDim.x; ++blockIdx.x) {call};"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cuda.h").touch()
        (folder / "pytorch_cuda_helper.hpp").write_text(HELPER)
        source = f'#include <float.h>\n#include "{header}"\nextern "C" void run() {{ {loop} }}'
        (folder / "run.cpp").write_text(source)
        options = ["-std=c++17", "-w", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{folder}", f"-I{SOURCES}"]
        subprocess.run(["c++", *options, "run.cpp", "-o", "run.so"], cwd=folder, check=True)
        ctypes.CDLL(str(folder / "run.so")).run()


def min_area_polygons(points, out):
    launch("min_area_polygons_cuda.cuh", "min_area_polygons", 1, len(points), points, out)


def points_in_polygons_forward(points, polygons, out):
    arguments = out.numel(), points, polygons, *out.shape, out
    launch("points_in_polygons_cuda_kernel.cuh", "points_in_polygons_forward", out.numel(), *arguments)


def convex_iou(points, polygons, out):
    launch("convex_iou_cuda_kernel.cuh", "convex_iou", 1, len(points), len(polygons), points, polygons, out)


def convex_giou(points, polygons, out):
    launch("convex_iou_cuda_kernel.cuh", "convex_giou", 1, len(points), len(polygons), points, polygons, out)


def _riroi(way, source, rois, out, maps, pooled, *, spatial_scale, num_samples, num_orientations, clockwise, **_):
    sizes = maps.shape[1] // num_orientations, *maps.shape[2:], *pooled.shape[2:], num_orientations
    arguments = pooled.numel(), source, rois, spatial_scale, num_samples, clockwise, *sizes, out
    launch("riroi_align_rotated_cuda_kernel.cuh", f"riroi_align_rotated_{way}", 1, *arguments)


def riroi_align_rotated_forward(maps, rois, out, **options):
    _riroi("forward", maps, rois, out, maps, out, **options)


def riroi_align_rotated_backward(grad, rois, out, **options):
    _riroi("backward", grad, rois, out, out, grad, **options)


def chamfer_distance_forward(a, b, distances_a, distances_b, nearest_a, nearest_b):
    for own, other, *out in (a, b, distances_a, nearest_a), (b, a, distances_b, nearest_b):
        arguments = *own.shape[:2], own, other.shape[1], other, *out
        launch("chamfer_distance_cuda_kernel.cuh", "chamfer_distance_forward", 1, *arguments)


def chamfer_distance_backward(a, b, nearest_a, nearest_b, grad_a, grad_b, out_a, out_b):
    for own, other, *rest in (a, b, grad_a, nearest_a, out_a, out_b), (b, a, grad_b, nearest_b, out_b, out_a):
        arguments = *own.shape[:2], own, other.shape[1], other, *rest
        launch("chamfer_distance_cuda_kernel.cuh", "chamfer_distance_backward", 1, *arguments)


def roi_pool_forward(maps, rois, out, argmax, *, spatial_scale, **_):
    arguments = out.numel(), maps, rois, out, argmax, *out.shape[2:], spatial_scale, *maps.shape[1:]
    launch("roi_pool_cuda_kernel.cuh", "roi_pool_forward", 1, *arguments)


def roi_pool_backward(grad, rois, argmax, out, **_):
    arguments = grad.numel(), grad, rois, argmax, out, *grad.shape[2:], *out.shape[1:]
    launch("roi_pool_cuda_kernel.cuh", "roi_pool_backward", 1, *arguments)


def _focal(way, logits, target, weight, out, *, gamma, alpha):
    arguments = out.numel(), logits, target, weight, out, gamma, alpha, logits.shape[1]
    launch("sigmoid_focal_loss_cuda_kernel.cuh", f"sigmoid_focal_loss_{way}", 1, *arguments)


def sigmoid_focal_loss_forward(*tensors, **options):
    _focal("forward", *tensors, **options)


def sigmoid_focal_loss_backward(*tensors, **options):
    _focal("backward", *tensors, **options)


def supply():
    """Replaces the entries of mmcv's compiled module that have a function of their name here."""
    for name, function in globals().items():
        if not name.startswith("_") and hasattr(_ext, name):
            setattr(_ext, name, function)
