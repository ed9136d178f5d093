"""Decoding agrees with the formats' own packages."""

import gguf
import numpy
import pytest
import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import preset_name_to_scheme
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

from falchion import QuantizedWeight

N, K = 24, 512


def assert_decodes(on_torch, weight, expected, tolerance):
    """Both the host and the kernel give the `expected` values, the kernel within bfloat16's rounding."""
    torch.testing.assert_close(
        torch.as_tensor(weight.dequantize()), expected, rtol=tolerance, atol=tolerance / 16
    )
    identity = torch.eye(K, dtype=torch.bfloat16, device=on_torch.place)
    values = on_torch.linear(identity, weight, out_dtype=torch.float32).T.cpu()
    torch.testing.assert_close(values, expected, rtol=2**-7, atol=2**-8 * expected.abs().max())


# Where a block has its floats, of which not all bits are numbers.
@pytest.mark.parametrize(
    ("name", "floats"),
    [("Q4_0", [0]), ("Q8_0", [0]), ("Q4_K", [0, 2]), ("Q6_K", [208]), ("MXFP4", [])],
)
def test_gguf(on_torch, rng, name, floats):
    kind = gguf.GGMLQuantizationType[name]
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(256, size=(N, K // values, size), dtype="uint8")
    blocks[..., 0] = rng.integers(120, 130, blocks.shape[:2])
    for at in floats:
        blocks[..., at : at + 2] = (
            (rng.normal(size=(*blocks.shape[:2], 1)) / 500).astype("float16").view("uint8")
        )
    expected = torch.from_numpy(numpy.array(gguf.dequantize(blocks.reshape(N, -1), kind)))
    assert_decodes(on_torch, QuantizedWeight.from_gguf(blocks, kind, (N, K)), expected, 1e-6)


@pytest.mark.parametrize(
    ("preset", "format"),
    [
        ("W4A16", "pack-quantized"),
        ("W4A16_ASYM", "pack-quantized"),
        ("W8A16", "pack-quantized"),
        ("W8A8", "int-quantized"),
        ("FP8_DYNAMIC", "float-quantized"),
        ("NVFP4A16", "nvfp4-pack-quantized"),
        ("MXFP4A16", "mxfp4-pack-quantized"),
    ],
)
def test_compressed_tensors(on_torch, preset, format):
    torch.manual_seed(0)
    scheme, values = preset_name_to_scheme(preset, ["Linear"]), torch.randn(N, K)
    size, state = scheme.weights.group_size or K, {"weight": values}
    if preset == "NVFP4A16":
        state["weight_global_scale"] = generate_gparam(values.min(), values.max())
    ends = values.view(N, -1, size).aminmax(dim=2)
    found = calculate_qparams(*ends, scheme.weights, state.get("weight_global_scale"))
    state["weight_scale"], state["weight_zero_point"] = found
    compressor = BaseCompressor.get_value_from_registry(format)
    saved = compressor.compress(state, scheme)
    expected = compressor.decompress(saved, scheme)["weight"].float()

    if format == "pack-quantized":
        weight = QuantizedWeight.from_compressed_tensors(
            **saved, group_size=size, bits=scheme.weights.num_bits
        )
    elif preset == "NVFP4A16":
        weight = QuantizedWeight.from_nvfp4(saved.pop("weight_packed"), **saved)
    elif preset == "MXFP4A16":
        weight = QuantizedWeight.from_mxfp4(saved["weight_packed"], saved["weight_scale"])
    else:
        make = QuantizedWeight.from_int8 if preset == "W8A8" else QuantizedWeight.from_fp8
        weight = make(saved["weight"], saved["weight_scale"])
    assert (expected - values).norm() < 0.2 * values.norm()
    # The package decodes NVFP4 into bfloat16.
    assert_decodes(on_torch, weight, expected, 2**-8 if preset == "NVFP4A16" else 1e-6)
