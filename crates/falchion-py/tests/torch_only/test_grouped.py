"""`grouped_matmul` as an operator of PyTorch's."""

import pytest
import torch

ENDS = [3, 3, 20, 22]

# The shapes of the factors, where the groups cut the axis of 24.
SHAPES = {"m": ((24, 8), (4, 8, 6)), "k": ((5, 24), (24, 6)), "n": ((4, 5, 8), (8, 24))}


def reference(a, b):
    positions, ends = torch.arange(24, device=a.device), torch.tensor([0, *ENDS], device=a.device)
    masks = ((ends[:-1, None] <= positions) & (positions < ends[1:, None])).to(a.dtype)
    rule = {(2, 3): "gm,mk,gkn->mn", (2, 2): "gk,mk,kn->gmn", (3, 2): "gn,gmk,kn->mn"}
    return torch.einsum(rule[a.ndim, b.ndim], masks, a, b)


@pytest.fixture
def offsets(on_torch):
    return torch.tensor(ENDS, dtype=torch.int32, device=on_torch.place)


@pytest.fixture(params=SHAPES)
def factors(request, on_torch):
    torch.manual_seed(0)
    shapes = SHAPES[request.param]
    return tuple(torch.randn(it, device=on_torch.place, requires_grad=True) for it in shapes)


def test_derivatives(on_torch, factors, offsets):
    def derivatives(function):
        first = torch.autograd.grad(function(*factors).square().sum(), factors, create_graph=True)
        second = torch.autograd.grad(sum(it.sum() for it in first), factors)
        return first, second, torch.func.jvp(function, factors, tuple(it.cos() for it in factors))

    found = derivatives(lambda a, b: on_torch.grouped_matmul(a, b, offsets))
    torch.testing.assert_close(found, derivatives(reference), rtol=1e-4, atol=1e-3)


def test_tracers_and_autocast(on_torch, factors, offsets):
    def ours(a, b):
        return on_torch.grouped_matmul(a, b, offsets)

    expected = ours(*factors)
    torch.library.opcheck(torch.ops.falchion.grouped_matmul, (*factors, offsets))
    assert torch.equal(torch.compile(ours, fullgraph=True, backend="aot_eager")(*factors), expected)
    both = torch.vmap(ours, (0, None))(torch.stack([factors[0], -factors[0]]), factors[1])
    assert torch.equal(both, torch.stack([expected, -expected]))
    with torch.autocast(on_torch.place, torch.bfloat16):
        narrow = ours(*factors)
    assert torch.equal(narrow, ours(*(it.bfloat16() for it in factors)))


def test_block_scales(on_torch, offsets):
    torch.manual_seed(0)
    a, b, of_a, of_b = (
        torch.randint(-3, 4, shape, device=on_torch.place).float()
        for shape in [(24, 256), (4, 144, 256), (24, 2), (4, 2, 2)]
    )
    each = of_b.repeat_interleave(128, 1).repeat_interleave(128, 2)[..., :144]
    expected = reference(a * of_a.repeat_interleave(128, 1), b.mT * each)
    codes = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn).mT
    options = {"a_scale": of_a, "b_scale": of_b, "out_dtype": torch.bfloat16}
    assert torch.equal(on_torch.grouped_matmul(*codes, offsets, **options), expected.bfloat16())
    with pytest.raises(ValueError, match="both a_scale and b_scale"):
        on_torch.grouped_matmul(*codes, offsets, a_scale=of_a)
