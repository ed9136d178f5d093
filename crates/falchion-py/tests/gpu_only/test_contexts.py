"""A product follows the caller into a green context, and onto the per-thread default stream."""

import contextlib
import threading

import cupy
import numpy
import pytest
import torch
from torch.cuda.green_contexts import GreenContext

import falchion

# Tens of milliseconds, so a product that did not wait would come first.
CYCLES = 100_000_000

# m, n and k. Many tiles, few tiles with a long K, inputs that are repacked, and a vector.
SIZES = [(2048, 2048, 256), (64, 256, 8192), (200, 300, 251), (1, 4096, 512)]

# Green contexts are kept for good, since the allocator of PyTorch remembers their streams.
CONTEXTS = []


@pytest.fixture(scope="module")
def green():
    torch.zeros(1, device="cuda")
    CONTEXTS.append(GreenContext.create(num_sms=16, device_id=0))
    return CONTEXTS[-1]


@contextlib.contextmanager
def current(context):
    context.set_context()
    try:
        yield
    finally:
        context.pop_context()


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(("is_current", "has_stream"), [(True, False), (True, True), (False, True)])
def test_a_product_waits_for_the_work_of_a_green_context(
    green, whole, size, is_current, has_stream
):
    m, n, k = size
    new, weight = (torch.tensor(whole((rows, k), "float16"), device="cuda") for rows in [m, n])
    x, expected = torch.zeros_like(new), (new.double() @ weight.double().T).half()
    torch.cuda.synchronize()
    with contextlib.ExitStack() as stack:
        if is_current:
            stack.enter_context(current(green))
        if has_stream:
            stack.enter_context(torch.cuda.stream(green.Stream()))
        # The first round loads every kernel, which may wait for the device.
        for _ in range(2):
            x.zero_()
            torch.cuda._sleep(CYCLES)
            x.copy_(new)
            assert torch.equal(falchion.matmul(x, weight.T), expected)
    assert torch.equal(falchion.matmul(new, weight.T), expected)


SPIN = r"""
extern "C" __global__ void spin(long long cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}
"""


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_a_product_waits_for_the_work_of_the_per_thread_stream(whole, size):
    m, n, k = size
    spin, values, weights = cupy.RawKernel(SPIN, "spin"), whole((m, k)), whole((n, k))
    with cupy.cuda.Stream.ptds:
        new, weight = cupy.array(values, "float16"), cupy.array(weights, "float16")
        x = cupy.empty_like(new)
        for _ in range(2):
            x.fill(0)
            spin((1,), (1,), (numpy.int64(CYCLES),))
            x[...] = new
            assert (
                falchion.linear(x, weight).get() == (values @ weights.T).astype("float16")
            ).all()


@pytest.mark.parametrize("k", [256, 251])
@pytest.mark.parametrize("has_own_thread", [False, True])
def test_a_graph_is_captured_on_the_per_thread_stream(whole, k, has_own_thread):
    weights, inputs, results = whole((300, k), "float16"), whole((3, 200, k), "float16"), []

    def replay():
        with cupy.cuda.Stream.ptds as stream:
            x, weight = cupy.zeros((200, k), "float16"), cupy.array(weights)
            y = falchion.linear(x, weight)
            stream.begin_capture()
            try:
                falchion.linear(x, weight, out=y)
            finally:
                graph = stream.end_capture()
            for values in inputs:
                x.set(values)
                graph.launch(stream)
                results.append(y.get())

    if has_own_thread:
        thread = threading.Thread(target=replay)
        thread.start()
        thread.join()
    else:
        replay()
    numpy.testing.assert_array_equal(results, inputs @ weights.T)
