"""Convolutions beside PyTorch's own."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing._internal.common_methods_invocations import op_db

import falchion


@pytest.fixture(autouse=True)
def true_float32():
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if tensor.ndim > 2 else tensor


def with_gradients(function, tensors, gradient):
    result, pull_back = torch.func.vjp(function, *tensors)
    return [result, *pull_back(gradient)]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_every_sample_with_its_gradients(on_torch, record_property, rank, name, dtype):
    (info,) = (it for it in op_db if it.name == f"nn.functional.{name}{rank}d")
    count = 0
    for sample in info.sample_inputs(on_torch.place, dtype, requires_grad=False):
        tensors = [it for it in (sample.input, *sample.args) if it is not None]

        def theirs(*tensors, options=sample.kwargs):
            return info.op(*tensors, **options)

        def ours(*tensors, options=sample.kwargs):
            return getattr(on_torch, name)(*tensors, **options)

        more, stride = (
            torch.tensor(sample.kwargs.get(*it)) for it in [("output_padding", 0), ("stride", 1)]
        )
        if (more >= stride).any():
            with pytest.raises(ValueError, match="output_padding"):
                ours(*tensors)
            continue
        wide = [it.cpu().double() for it in tensors]
        gradient = torch.randn_like(theirs(*wide)).to(dtype)
        exact = with_gradients(theirs, wide, gradient.double())
        sizes = with_gradients(theirs, map(torch.abs, wide), gradient.abs().double())
        for order in (torch.Tensor.contiguous, channels_last):
            found = with_gradients(ours, map(order, tensors), order(gradient.to(on_torch.place)))
            for it, expected, size in zip(found, exact, sizes):
                assert (it.dtype, it.shape) == (dtype, expected.shape)
                assert (
                    (it.cpu() - expected).abs() <= max(torch.finfo(dtype).eps, 1e-5) * size + 1e-7
                ).all()
        count += 1
    assert count > 0
    record_property("samples", count)


@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_fused_options_have_all_derivatives(on_torch, activation):
    shapes = (2, 4, 5, 6), (6, 2, 3, 2), (6,), (2, 6, 3, 4)
    tensors = tuple(torch.randn(it, device=on_torch.place) for it in shapes)

    def ours(x, weight, bias, residual):
        return on_torch.conv(x, weight, bias, 2, 1, 1, 2, activation, residual=residual)

    def theirs(x, weight, bias, residual):
        return getattr(functional, activation)(
            functional.conv2d(x, weight, bias, 2, 1, 1, 2) + residual
        )

    def derivatives(function):
        first = torch.func.grad(lambda *it: function(*it).square().sum(), (0, 1, 2, 3))
        second = torch.func.grad(lambda *it: sum(each.sin().sum() for each in first(*it)), (0, 1))
        members = torch.func.vmap(lambda x: function(x, *tensors[1:]))(
            torch.stack([tensors[0], -tensors[0]])
        )
        return (
            first(*tensors),
            second(*tensors),
            torch.func.jvp(function, tensors, tensors),
            members,
        )

    torch.testing.assert_close(derivatives(ours), derivatives(theirs), rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("is_last", [False, True])
def test_opcheck(on_torch, is_last):
    x, weight, bias = (
        torch.randn(it, device=on_torch.place, requires_grad=True)
        for it in [(2, 4, 5, 6), (3, 4, 3, 2), (3,)]
    )
    options = "fprop", [], [2, 1], [1, 0], [1, 1], [1, 1], 1, is_last, "silu"
    torch.library.opcheck(torch.ops.falchion.conv.default, (x, weight, bias, None, None, *options))


@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
def test_a_converted_model_trains_and_compiles(on_torch, order):
    theirs = nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1, padding_mode="reflect"),
        nn.ReLU(inplace=True),
        nn.Conv2d(8, 8, 3, padding="same", groups=8, bias=False),
        nn.ConvTranspose2d(8, 4, 3, 2, 1, output_padding=1),
    ).to(on_torch.place, memory_format=order)
    ours = falchion.nn.convert(copy.deepcopy(theirs), on_torch.option)
    assert [type(it).__module__ for it in ours].count("falchion.nn") == 3
    x = torch.randn(2, 3, 9, 8, device=on_torch.place).contiguous(memory_format=order)

    def step(model):
        result = model(x)
        return (
            result,
            result.stride(),
            torch.autograd.grad(result.square().sum(), [*model.parameters()]),
        )

    for model in (ours, torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")):
        torch.testing.assert_close(step(model), step(theirs), rtol=1e-4, atol=1e-4)
    with torch.autocast(on_torch.place, torch.bfloat16):
        torch.testing.assert_close(step(ours), step(theirs), rtol=0.05, atol=0.1)


def test_what_has_no_kernel_is_not_converted():
    for module in [nn.Conv1d(2, 2, 1).double(), nn.ConvTranspose1d(2, 2, 2, 1, 0, 1, dilation=2)]:
        assert type(falchion.nn.convert(module)).__module__.startswith("torch.")


def test_tf32_follows_cudnns_setting(on_torch):
    x = torch.full((1, 8, 4), 1 + 2**-12, device=on_torch.place)
    weight = torch.ones(8, 8, 2, device=on_torch.place)
    assert (on_torch.conv(x, weight) == 16 + 2**-8).all()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        assert (on_torch.conv(x, weight) == 16).all()
