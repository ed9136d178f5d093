"""Block scales, and packed weights under PyTorch's tracers."""

import io

import pytest
import torch
from torch.nn import functional

import falchion

E4M3 = torch.float8_e4m3fn


@pytest.fixture
def whole(on_torch):
    torch.manual_seed(0)
    return lambda *shape: torch.randint(-3, 4, shape, device=on_torch.place).float()


def spread(scales, shape, rows=1):
    each = scales.repeat_interleave(128, -1).repeat_interleave(rows, 0)
    return each[: shape[0], ..., : shape[-1]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_quantize(on_torch, whole, dtype):
    full = (whole(3, 4, 300) * 7.3 ** whole(3, 4, 300)).to(dtype)
    for x in [full, full[:, 1], full[..., :130], full[0].T, full[1, 2], full[:0], 0 * full]:
        codes, scales = falchion.quantize(x, device=on_torch.option)
        blocks = functional.pad(x.float().cpu(), (0, -x.shape[-1] % 128)).unflatten(-1, (-1, 128))
        expected = blocks.abs().amax(-1).clamp(min=1e-4) / 448
        assert torch.equal(scales.cpu(), expected)
        scaled = (blocks * expected.reciprocal()[..., None]).flatten(-2)[..., : x.shape[-1]]
        assert codes.dtype == E4M3 and torch.equal(codes.cpu().float(), scaled.to(E4M3).float())


@pytest.mark.parametrize(
    ("rows", "n", "k"), [((5,), 200, 320), ((2, 3), 256, 128), ((3,), 2, 256), ((0,), 130, 130)]
)
def test_block_scales(on_torch, whole, rows, n, k):
    x, weight, bias, depth = whole(*rows, k), whole(n, k), whole(n), -(-k // 128)
    of_x, of_weight = whole(depth, *rows).movedim(0, -1), whole(-(-n // 128), depth)
    sums = (x * spread(of_x, x.shape)) @ (weight * spread(of_weight, weight.shape, 128)).T + bias
    options = {"x_scale": of_x, "weight_scale": of_weight}
    assert torch.equal(on_torch.linear(x.to(E4M3), weight.to(E4M3), bias, **options), sums)
    gated = on_torch.linear(x.to(E4M3), weight.to(E4M3), bias, gated="relu", **options)
    torch.testing.assert_close(gated, sums[..., : n // 2].relu() * sums[..., n // 2 :])


def test_one_scale_for_x_goes_with_blocks_of_the_weight(on_torch, whole):
    x, weight, of_weight, of_rows = whole(3, 256), whole(130, 256), whole(2, 2), whole(3, 1)
    sums = x @ (weight * spread(of_weight, weight.shape, 128)).T
    for scale in [2.0, of_rows]:
        result = on_torch.linear(x.to(E4M3), weight.to(E4M3), x_scale=scale, weight_scale=of_weight)
        assert torch.equal(result, scale * sums)


def test_scales_of_other_blocks_are_refused(on_torch, whole):
    x, weight, out = whole(3, 256).to(E4M3), whole(130, 256).to(E4M3), whole(3, 130)
    before = out.clone()
    for of_x, of_weight, kind, text in [
        (whole(3, 8), whole(2, 2), ValueError, r"x_scale has shape \(3, 8\).*\(3, 2\)"),
        (whole(3, 2), whole(2, 3), ValueError, r"weight_scale has shape \(2, 3\).*\(2, 2\)"),
        (whole(3, 8), whole(5, 8), ValueError, r"x_scale has shape \(3, 8\).*\(3, 2\)"),
        (None, whole(2, 2), ValueError, r"x_scale is None.*\(3, 2\)"),
        (whole(3, 2).half(), whole(2, 2), TypeError, "x_scale is float16"),
    ]:
        with pytest.raises(kind, match=text):
            on_torch.linear(x, weight, x_scale=of_x, weight_scale=of_weight, out=out)
    assert torch.equal(out, before)


def test_short_sums_are_exact_for_small_integers(on_torch, whole):
    x, weight = whole(200, 256), whole(300, 256)
    result = on_torch.linear(x.to(E4M3), weight.to(E4M3), fast_accum=True, out_dtype=torch.float16)
    assert torch.equal(result, (x @ weight.T).half())


class Model(torch.nn.Module):
    """A quantised layer, a sparse one and a block-scaled one."""

    def __init__(self, on_torch, whole):
        super().__init__()
        self.device = on_torch.option
        self.first = falchion.QuantizedWeight.from_int8(whole(16, 8).to(torch.int8), whole(16) / 8)
        self.second = falchion.SparseWeight(
            (whole(200, 8) * whole(8).new_tensor([1, 0, 0, 1] * 2)).bfloat16()
        )
        self.register_buffer("third", whole(6, 200).to(E4M3))
        self.register_buffer("scales", whole(1, 2))

    def forward(self, x):
        x = falchion.linear(x, self.first, gated="silu", device=self.device)
        codes, scales = falchion.quantize(
            falchion.linear(x, self.second, device=self.device), device=self.device
        )
        return falchion.linear(
            codes, self.third, x_scale=scales, weight_scale=self.scales, device=self.device
        )


def test_tracers_see_one_graph(on_torch, whole):
    model, x, file = Model(on_torch, whole), whole(2, 5, 8).bfloat16(), io.BytesIO()
    expected = model(x)
    assert expected.shape == (2, 5, 6) and expected.abs().sum() > 0
    assert torch.equal(torch.compile(model, fullgraph=True, backend="aot_eager")(x), expected)
    torch.export.save(torch.export.export(model, (x,)), file)
    assert torch.equal(torch.export.load(file).module()(x), expected)
    with torch.autocast(on_torch.place, torch.bfloat16):
        assert torch.equal(model(x.float()), expected)
    assert torch.equal(
        torch.vmap(lambda it: on_torch.linear(it, model.first))(x), on_torch.linear(x, model.first)
    )
    torch.library.opcheck(
        torch.ops.falchion.linear, (x, model.first.data), {"packing": model.first.packing}
    )
    checks = ["test_autograd_registration", "test_faketensor"]
    torch.library.opcheck(torch.ops.falchion.quantize, (x.requires_grad_(),), test_utils=checks)


def test_gradients_pass_a_packed_weight(on_torch, whole):
    weight = Model(on_torch, whole).first
    x, bias = (whole(*it).bfloat16().requires_grad_() for it in [(5, 8), (16,)])
    ours, theirs = (
        torch.autograd.grad(on_torch.linear(x, it, bias, gated="silu").sum(), (x, bias))
        for it in (weight, weight.dequantize().bfloat16())
    )
    torch.testing.assert_close(ours, theirs)
    codes, scales = whole(3, 256).to(E4M3), whole(3, 2).requires_grad_()
    with pytest.raises(NotImplementedError, match="block scales"):
        on_torch.linear(codes, codes, x_scale=scales, weight_scale=whole(1, 2)).sum().backward()
