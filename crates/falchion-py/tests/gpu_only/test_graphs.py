"""The operators in PyTorch's CUDA graphs: captured by hand, for training, and by the compiler."""

import copy

import pytest
import torch

import falchion


@pytest.fixture
def models():
    """The same model twice: PyTorch's, and converted."""
    torch.manual_seed(0)
    layers = torch.nn.Linear(72, 200), torch.nn.GELU(), torch.nn.Linear(200, 50)
    theirs = torch.nn.Sequential(*layers).cuda()
    return theirs, falchion.nn.convert(copy.deepcopy(theirs))


def assert_trains_alike(theirs, ours):
    for _ in range(4):
        x, found = torch.randn(33, 72, device="cuda"), []
        for model in (theirs, ours):
            model.zero_grad()
            loss = model(x).square().sum()
            loss.backward()
            found.append([loss.detach().clone(), *(it.grad.clone() for it in model.parameters())])
        torch.testing.assert_close(found[1], found[0], rtol=1e-4, atol=1e-4)


def test_graphed_callables_give_the_gradients(models):
    sample = torch.randn(33, 72, device="cuda")
    assert_trains_alike(models[0], torch.cuda.make_graphed_callables(models[1], (sample,)))


def test_the_compiler_captures_both_passes(models):
    torch._dynamo.utils.counters.clear()
    assert_trains_alike(models[0], torch.compile(models[1], mode="reduce-overhead", fullgraph=True))
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def test_a_fused_call_replays_with_new_inputs_and_scales():
    torch.manual_seed(0)
    x, weight, bias = (torch.randn(it, device="cuda").half() for it in [(5, 64), (96, 64), 96])
    scales = torch.rand(5, device="cuda")

    def call():
        return falchion.linear(x, weight, bias, gated="silu", x_scale=scales, weight_scale=0.5)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = call()
    for _ in range(3):
        for tensor in (x, weight, scales):
            tensor.normal_()
        graph.replay()
        assert torch.equal(y, call())


def test_a_graph_replays_packed_and_block_scaled_products():
    codes = torch.randint(-3, 4, (256, 256), device="cuda")
    packed = falchion.QuantizedWeight.from_int8(
        codes.to(torch.int8), torch.ones(256, device="cuda")
    )
    floats, of_floats = codes.to(torch.float8_e4m3fn), torch.rand(2, 2, device="cuda")
    x, graph = torch.randn(9, 256, dtype=torch.bfloat16, device="cuda"), torch.cuda.CUDAGraph()

    def layers():
        codes, scales = falchion.quantize(falchion.linear(x, packed))
        return falchion.linear(codes, floats, x_scale=scales, weight_scale=of_floats)

    with torch.cuda.graph(graph):
        result = layers()
    for _ in range(3):
        x.normal_()
        graph.replay()
        assert torch.equal(result, layers())


def test_a_graph_replays_a_layer_of_experts_with_new_choices():
    torch.manual_seed(0)
    shapes = (40, 128), (16, 192, 128), (16, 128, 96), (40, 3)
    x, gate_up, down, weights = (torch.randn(it, device="cuda").bfloat16() for it in shapes)
    ids, graph = torch.zeros(40, 3, dtype=torch.int64, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = falchion.moe(x, gate_up, down, ids, weights)
    for _ in range(3):
        ids.random_(-1, 16)
        graph.replay()
        assert torch.equal(result, falchion.moe(x, gate_up, down, ids, weights))
