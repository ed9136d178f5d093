"""Gradients and tangents, beside those of PyTorch's own operators."""

import weakref

import pytest
import torch
from torch import func

USES = {
    "sum": lambda y: y.sum(),
    "sum over rows": lambda y: y.sum(0).sin().sum(),
    "transpose": lambda y: torch.atleast_2d(y).mT.contiguous().cumsum(-1).sin().sum(),
    "cat": lambda y: torch.cat([torch.atleast_2d(y), torch.atleast_2d(y).detach()], -1)
    .cumsum(-1)
    .sin()
    .sum(),
}


def gradients(function, tensors, needs, use):
    leaves = [it.detach().requires_grad_(at in needs) for at, it in enumerate(tensors)]
    use(function(*leaves)).backward()
    return [leaves[at].grad for at in needs]


@pytest.mark.parametrize("use", USES)
def test_a_gradient_may_have_any_strides(case, use):
    case.assert_same(lambda f: gradients(f, case.tensors, range(len(case.tensors)), USES[use]))


def test_each_tensor_alone_gets_its_gradient(case):
    for at in range(len(case.tensors)):
        case.assert_same(lambda f, at=at: gradients(f, case.tensors, [at], USES["cat"]))


def test_tangents_of_all_tensors_and_of_each(case):
    tensors, tangents = case.tensors, tuple(map(torch.randn_like, case.tensors))

    def along(function, at):
        def partial(it):
            return function(*tensors[:at], it, *tensors[at + 1 :])

        return func.jvp(partial, (tensors[at],), (tangents[at],))

    case.assert_same(lambda f: func.jvp(f, tensors, tangents))
    case.assert_same(lambda f: [along(f, at) for at in range(len(tensors))])


def test_second_derivatives(case):
    every = tuple(range(len(case.tensors)))
    tangents = tuple(map(torch.randn_like, case.tensors))

    def first(f):
        # The loss must not oscillate, or it would magnify the rounding of large results.
        return func.grad(lambda *tensors: f(*tensors).asinh().sum(), every)

    case.assert_same(lambda f: func.vjp(first(f), *case.tensors)[1](tangents))
    case.assert_same(lambda f: func.jvp(first(f), case.tensors, tangents))


def test_complex_gradients_are_conjugated(on_torch):
    torch.manual_seed(0)
    options = {"dtype": torch.complex128, "device": on_torch.place, "requires_grad": True}
    x, weight, bias = (torch.randn(it, **options) for it in [(2, 3), (2, 3), (2,)])
    assert torch.autograd.gradcheck(on_torch.linear, (x, weight, bias), check_forward_ad=True)
    assert torch.autograd.gradcheck(on_torch.matmul, (x, weight.mT), check_forward_ad=True)


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn])
def test_the_scales_and_the_bias_of_narrow_inputs_can_be_trained(on_torch, whole, dtype):
    x, weight = on_torch.put(whole((5, 16))), on_torch.put(whole((8, 16)))
    tensors = [on_torch.put(whole(shape)) for shape in [(8,), (5, 1), (8,)]]

    def ours(bias, rows, columns):
        return on_torch.linear(
            x.to(dtype), weight.to(dtype), bias, x_scale=rows, weight_scale=columns
        )

    def theirs(bias, rows, columns):
        return x @ weight.T * rows * columns + bias

    found = [gradients(f, tensors, range(3), lambda y: y.square().sum()) for f in [ours, theirs]]
    torch.testing.assert_close(*found)


def test_a_small_scale_does_not_flush_a_float16_gradient(on_torch):
    x = torch.ones(1, 8, dtype=torch.float16, device=on_torch.place, requires_grad=True)
    weight = torch.full_like(x, 2**15)
    on_torch.linear(x, weight, x_scale=2**-30).sum().backward()
    assert x.grad.eq(2**-15).all()


def test_only_what_the_gradients_read_is_saved(on_torch, whole):
    x, weight, bias, residual = (on_torch.put(whole(it)) for it in [(4, 8), (6, 8), 6, (4, 6)])
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda it: saved.append(it.shape), lambda it: it):
        on_torch.linear(x.requires_grad_(), weight, bias, residual=residual)
    assert saved == [weight.shape]


def test_the_graph_keeps_no_tensor_alive_that_it_does_not_read(on_torch, whole):
    x, weight = on_torch.put(whole((4, 8))).requires_grad_() * 2, on_torch.put(whole((6, 8)))
    y = on_torch.linear(x, weight)
    references, loss = [weakref.ref(x), weakref.ref(y)], y.sum()
    del x, y
    assert [it() for it in references] == [None, None] and loss.requires_grad


def test_out_carries_the_gradient(on_torch, whole):
    x, weight, out = (on_torch.put(whole((4, 4))) for _ in range(3))
    assert on_torch.linear(x, weight.requires_grad_(), out=out) is out
    out.sum().backward()
    assert torch.equal(weight.grad, x.sum(0).expand(4, 4))
