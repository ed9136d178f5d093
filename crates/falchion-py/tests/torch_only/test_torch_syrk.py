"""`syrk` as an operator of PyTorch's."""

import pytest
import torch


def operands(on_torch, dtype):
    torch.manual_seed(0)
    shapes = [(2, 3, 4), (2, 3, 3)]
    return [torch.randn(it, dtype=dtype, device=on_torch.place).requires_grad_() for it in shapes]


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_derivatives(on_torch, dtype):
    def ours(a, c):
        return on_torch.syrk(a, c, alpha=0.5, beta=-3)

    tensors = operands(on_torch, dtype)
    assert torch.autograd.gradcheck(ours, tensors, fast_mode=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(ours, tensors, fast_mode=True)


def test_tracers_and_autocast(on_torch):
    def ours(a, c):
        return on_torch.syrk(a, c, beta=2)

    a, c = operands(on_torch, torch.float32)
    expected = ours(a, c)
    torch.library.opcheck(torch.ops.falchion.syrk, (a, c, None, 1.5, 2.0))
    assert torch.equal(torch.compile(ours, fullgraph=True, backend="aot_eager")(a, c), expected)
    assert torch.equal(torch.vmap(ours)(a, c), expected)
    assert torch.equal(torch.vmap(ours, (0, None))(a, c[1])[1], expected[1])
    with torch.autocast(on_torch.place, torch.bfloat16):
        narrow = ours(a, c)
    assert torch.equal(narrow, ours(a.bfloat16(), c.bfloat16()))
