"""`moe` as an operator of PyTorch's, and in the blocks of `transformers`."""

import pytest
import torch
import transformers
from torch.nn import functional
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssMLP
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeSparseMoeBlock

# x, `gate_up`, `down`, the weights and both biases.
SHAPES = (9, 16), (4, 24, 16), (4, 16, 12), (9, 2), (4, 24), (4, 16)


@pytest.fixture
def tensors(on_torch):
    torch.manual_seed(0)
    return [torch.randn(it, device=on_torch.place).div(2).requires_grad_() for it in SHAPES]


@pytest.fixture
def ids(on_torch):
    """Expert 1 has no token, and −1 and 4 are no experts."""
    return torch.tensor([0, 2, 3, 3, -1, 2, 4, 0, -1, -1] * 2, device=on_torch.place)[:18].view(
        9, 2
    )


@pytest.fixture
def ours(on_torch, ids):
    def layer(x, gate_up, down, weights, gate_up_bias, down_bias, **options):
        biases = {"gate_up_bias": gate_up_bias, "down_bias": down_bias}
        return on_torch.moe(x, gate_up, down, ids[: len(x)], weights, **biases, **options)

    return layer


def reference(ids, x, gate_up, down, weights, gate_up_bias, down_bias, weights_on_input=False):
    is_expert, experts, weights = (ids >= 0) & (ids < 4), ids.clamp(0, 3), weights[..., None]
    before, after = (weights, 1) if weights_on_input else (1, weights)
    sums = before * torch.einsum("th,tcwh->tcw", x, gate_up[experts]) + gate_up_bias[experts]
    gate, up = sums.chunk(2, -1)
    results = torch.einsum("tcw,tchw->tch", functional.silu(gate) * up, down[experts])
    return (is_expert[..., None] * after * (results + down_bias[experts])).sum(1)


def with_gradients(result, tensors):
    return result, torch.autograd.grad(result.float().square().sum(), tensors)


@pytest.mark.parametrize("weights_on_input", [False, True])
def test_gradients(ours, ids, tensors, weights_on_input):
    found = with_gradients(ours(*tensors, weights_on_input=weights_on_input), tensors)
    expected = with_gradients(reference(ids, *tensors, weights_on_input), tensors)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert not found[1][1][1].any() and not found[1][2][1].any()


def test_nan_beside_no_expert_stays_out(ours, ids, tensors):
    expected = with_gradients(ours(*tensors), tensors)
    with torch.no_grad():
        tensors[3][(ids < 0) | (ids > 3)] = torch.nan
        for at in [1, 2, 4, 5]:
            tensors[at][1] = torch.nan
    torch.testing.assert_close(with_gradients(ours(*tensors), tensors), expected, rtol=0, atol=0)


def test_no_tokens_give_gradients_of_zero(ours, tensors):
    x, gate_up, down, weights, *biases = tensors
    result, gradients = with_gradients(ours(x[:0], gate_up, down, weights[:0], *biases), tensors)
    assert result.shape == (0, 16) and not any(it.any() for it in gradients)


def test_tracers_and_autocast(on_torch, ours, ids, tensors):
    arguments = (*tensors[:3], ids, *tensors[3:])
    torch.library.opcheck(torch.ops.falchion.moe, arguments)
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    expected = with_gradients(ours(*tensors), tensors)
    torch.testing.assert_close(with_gradients(compiled(*tensors), tensors), expected)
    with torch.autocast(on_torch.place, torch.bfloat16):
        narrow = ours(*tensors)
    assert narrow.dtype == torch.bfloat16
    found = with_gradients(narrow, tensors)[1]
    for gradient, exact in zip(found, expected[1]):
        torch.testing.assert_close(gradient, exact, rtol=0, atol=exact.abs().max().item() / 16)


def test_block_scaled_experts(on_torch, ids):
    torch.manual_seed(0)
    x, gate_up, down, weights, of_gate_up, of_down = (
        torch.randn(it, device=on_torch.place)
        for it in [(9, 256), (4, 256, 256), (4, 256, 128), (9, 2), (4, 2, 2), (4, 2, 1)]
    )
    x, codes = x.div(16).bfloat16(), [it.to(torch.float8_e4m3fn) for it in (gate_up, down)]
    gate_up, down = (
        it.float() * scales.repeat_interleave(128, 1).repeat_interleave(128, 2)
        for it, scales in zip(codes, [of_gate_up, of_down])
    )
    expected = reference(ids, x.float(), gate_up, down, weights, *x.new_zeros(2, 4, 256))
    found = on_torch.moe(x, *codes, ids, weights, gate_up_scale=of_gate_up, down_scale=of_down)
    # The inputs of both products are rounded to three bits.
    assert (found - expected).norm() < expected.norm() / 12


def qwen(on_torch):
    config = transformers.Qwen3MoeConfig(
        hidden_size=32, moe_intermediate_size=24, num_experts=6, num_experts_per_tok=2
    )
    block = Qwen3MoeSparseMoeBlock(config)
    experts = block.experts
    return block, lambda x, *routing: on_torch.moe(
        x, experts.gate_up_proj, experts.down_proj, *routing
    )


def gpt_oss(on_torch):
    config = transformers.GptOssConfig(
        hidden_size=32, intermediate_size=24, num_local_experts=6, num_experts_per_tok=2
    )
    block = GptOssMLP(config)
    experts = block.experts
    return block, lambda x, *routing: on_torch.moe(
        x,
        experts.gate_up_proj.mT,
        experts.down_proj.mT,
        *routing,
        activation="clamped_swiglu",
        interleaved=True,
        gate_up_bias=experts.gate_up_proj_bias,
        down_bias=experts.down_proj_bias,
    )


@pytest.mark.parametrize("make", [qwen, gpt_oss])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
def test_blocks_of_transformers(on_torch, make, dtype, tolerance):
    torch.manual_seed(0)
    block, forward = make(on_torch)
    block.to(on_torch.place, dtype)
    for parameter in block.parameters():
        # These are large enough for gpt-oss's clamps to act.
        torch.nn.init.normal_(parameter, std=0.8)
    x = torch.randn(2, 11, 32, dtype=dtype, device=on_torch.place, requires_grad=True)

    def run():
        result = block(x)
        result = result[0] if isinstance(result, tuple) else result
        return result, *with_gradients(result, [x, *block.parameters()])[1]

    expected = run()
    block.experts.forward = forward
    for ours, theirs in zip(run(), expected):
        assert (ours - theirs).float().norm() < tolerance * theirs.float().norm()
