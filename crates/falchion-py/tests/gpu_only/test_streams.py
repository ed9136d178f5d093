"""A product is queued on the caller's current stream, so a graph can capture it."""

import subprocess
import sys

import cupy
import pytest
import torch

import falchion

# The second is unaligned, so its inputs are copied to a workspace.
DEPTHS = [256, 251]


@pytest.mark.parametrize("k", DEPTHS)
def test_a_graph_of_pytorch_replays_with_new_inputs(whole, k):
    x, weight = (torch.tensor(whole((n, k), "float16"), device="cuda") for n in [200, 300])
    falchion.linear(x, weight)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = falchion.linear(x, weight)
    for _ in range(3):
        x.copy_(torch.tensor(whole((200, k), "float16")))
        graph.replay()
        assert torch.equal(y, (x.double() @ weight.double().T).half())


@pytest.mark.parametrize("k", DEPTHS)
def test_a_graph_of_cupy_replays_with_new_inputs(whole, k):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, weight = (cupy.array(whole((n, k), "float16")) for n in [200, 300])
        y = falchion.linear(x, weight)
        stream.begin_capture()
        falchion.linear(x, weight, out=y)
        graph = stream.end_capture()
        for _ in range(3):
            x.set(whole((200, k), "float16"))
            graph.launch()
            assert (y.get() == x.get() @ weight.get().T).all()


def test_a_product_waits_for_the_earlier_work_of_its_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(64, 64, device="cuda")
        falchion.matmul(x, x)
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        assert falchion.matmul(x, x).eq(64).all()


def strided_linear(x, weight, bias, out):
    """A call that copies every array: none has a stride of 1."""
    falchion.linear(x[:, ::2], weight[:, ::2], bias[::2], out=out[:, ::2])


STRIDED_SHAPES = [(40, 64), (24, 64), 48, (40, 48)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_graph_of_pytorch_repeats_the_copies(whole, dtype):
    arrays = [torch.tensor(whole(shape, dtype), device="cuda") for shape in STRIDED_SHAPES]
    strided_linear(*arrays)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        strided_linear(*arrays)
    x, weight, bias, out = (array[..., ::2] for array in arrays)
    for _ in range(3):
        for array, shape in zip(arrays, STRIDED_SHAPES):
            array.copy_(torch.tensor(whole(shape, dtype)))
        graph.replay()
        assert torch.equal(out, x @ weight.T + bias)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_graph_of_cupy_repeats_the_copies_in_memory_of_its_own(whole, dtype):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        arrays = [cupy.array(whole(shape, dtype)) for shape in STRIDED_SHAPES]
        strided_linear(*arrays)
        stream.begin_capture()
        try:
            strided_linear(*arrays)
        finally:
            graph = stream.end_capture()
        # These get the memory of the copies, if those came from CuPy's pool.
        later = [cupy.full(it, 7, dtype) for it in [(40, 32), (24, 32), 24, (40, 24)] * 3]
        for _ in range(3):
            for array, shape in zip(arrays, STRIDED_SHAPES):
                array.set(whole(shape, dtype))
            graph.launch()
            x, weight, bias, out = (array.get()[..., ::2] for array in arrays)
            assert (out == x @ weight.T + bias).all()
        assert all((array.get() == 7).all() for array in later)


def test_the_first_call_of_a_process_may_be_captured():
    program = """
import falchion, torch
x, graph = torch.zeros(200, 251, dtype=torch.float16, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = falchion.linear(x, x)
x.fill_(1)
graph.replay()
assert y.eq(251).all()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
