"""Quantised and sparse weights, from each library's arrays."""

import pickle

import numpy
import pytest

import falchion
from falchion import QuantizedWeight, SparseWeight

N, K = 24, 160


def words(codes, axis, order=(0, 1, 2, 3, 4, 5, 6, 7)):
    """Nibbles in 32-bit words along `axis`, where nibble i has the code `order[i]` of eight."""
    moved = numpy.moveaxis(codes, axis, -1).astype("uint32")
    eights = moved.reshape(*moved.shape[:-1], -1, 8)[..., list(order)]
    packed = (eights << 4 * numpy.arange(8, dtype="uint32")).sum(-1, dtype="uint32")
    return numpy.moveaxis(packed, -1, axis).view("int32")


@pytest.fixture
def layer(rng):
    """Codes (k, n), and zeros and scales for groups of 64."""
    scales = rng.choice([0.25, 0.5, -1], (3, N)).astype("float16")
    return rng.integers(16, size=(K, N)), rng.integers(1, 16, (3, N)), scales


@pytest.fixture
def gptq(lib, layer):
    codes, zeros, scales = layer
    tensors = map(lib.put, [words(codes, 0), words(zeros, 1), scales])
    return QuantizedWeight.from_gptq(*tensors, group_size=64, version=2)


def assert_holds(lib, weight, values, whole):
    assert weight.shape == values.shape
    lib.assert_equal(weight.dequantize(), values.astype("float32"))
    x = whole((2, 3, values.shape[1]), "float16")
    lib.assert_equal(
        lib.linear(lib.put(x), weight), (x.astype("float32") @ values.T).astype("float16")
    )


@pytest.mark.parametrize("version", [1, "gptq_v2"])
@pytest.mark.parametrize("is_reordered", [False, True])
def test_gptq(lib, layer, rng, whole, version, is_reordered):
    (codes, zeros, scales), groups = layer, numpy.arange(K) // 64
    groups = rng.permutation(groups) if is_reordered else groups
    tensors = map(lib.put, [words(codes, 0), words(zeros - (version == 1), 1), scales, groups])
    weight = QuantizedWeight.from_gptq(*tensors, group_size=64, version=version)
    assert_holds(lib, weight, ((codes - zeros[groups]) * scales[groups]).T, whole)


def test_awq(lib, layer, whole):
    (codes, zeros, scales), groups, order = layer, numpy.arange(K) // 64, [0, 2, 4, 6, 1, 3, 5, 7]
    tensors = map(lib.put, [words(codes, 1, order), words(zeros, 1, order), scales])
    weight = QuantizedWeight.from_awq(*tensors, group_size=64)
    assert_holds(lib, weight, ((codes - zeros[groups]) * scales[groups]).T, whole)


@pytest.mark.parametrize(
    ("shape", "block"), [((), None), ((N,), None), ((N, 1), None), ((2, 2), (16, 128))]
)
def test_int8(lib, rng, whole, shape, block):
    codes, scale = whole((N, K), "int8"), numpy.asarray(rng.choice([0.5, 2], shape), "float32")
    weight = QuantizedWeight.from_int8(lib.put(codes), lib.put(scale), block=block)
    each = scale.repeat(16, 0).repeat(128, 1)[:N, :K] if block else scale.reshape(-1, 1)
    assert_holds(lib, weight, codes * each, whole)


def test_sparse(lib, rng, whole):
    values = whole((N, K), "float16") * (rng.random((N, K // 4, 4)).argsort().reshape(N, K) < 2)
    assert_holds(lib, SparseWeight(lib.put(values)), values, whole)
    x, weight = whole((5, K), "int8"), SparseWeight(lib.put(values.astype("int8")))
    lib.assert_equal(lib.linear(lib.put(x), weight), x.astype("int32") @ values.astype("int32").T)
    values[7, 4:8] = 1
    with pytest.raises(ValueError, match="row 7 has 4 non-zeros in columns 4 to 7"):
        SparseWeight(lib.put(values))


def test_the_fused_options_and_any_strides(lib, gptq, whole):
    values = lib.get(gptq.dequantize())
    x, bias, residual = (whole(it, "float16") for it in [(4, 3, 2 * K), (N,), (4, 6, N)])
    for cut in [
        numpy.s_[:, :, :K],
        numpy.s_[::2, 1:],
        numpy.s_[1, 2],
        numpy.s_[:, 0],
        numpy.s_[:0],
    ]:
        rows, added = lib.put(x)[cut][..., -K:], lib.put(residual)[:, ::2][cut][..., :N]
        sums = lib.get(rows).astype("float32") @ values.T + bias
        result = lib.linear(rows, gptq, lib.put(bias), residual=added, activation="relu", out=added)
        lib.assert_equal(result, (sums + residual[:, ::2][cut]).clip(0).astype("float16"))
        gated = lib.linear(
            rows,
            gptq,
            lib.put(bias.astype("float32")),
            gated="relu",
            out_dtype=lib.put(values).dtype,
        )
        lib.assert_equal(gated, sums[..., : N // 2].clip(0) * sums[..., N // 2 :])
    lib.warm_up(gptq, 40, gated="silu")


def test_a_weight_is_saved_and_serves_another_library(lib, gptq, whole):
    values, saved = lib.get(gptq.dequantize()), gptq.to_bytes()
    assert_holds(lib, pickle.loads(pickle.dumps(gptq)), values, whole)
    x = whole((2, K), "float16")
    on_host = QuantizedWeight.from_bytes(saved, x)
    lib.assert_equal(lib.linear(lib.put(x), on_host), (x @ values.T).astype("float16"))
    with pytest.raises(ValueError, match="int4 is no SparseWeight"):
        SparseWeight.from_bytes(saved, x)
    with pytest.raises(ValueError, match="no packed weight"):
        QuantizedWeight.from_bytes(saved[:-1], x)


def test_an_ambiguous_zero_point_is_reported(layer):
    codes, zeros, scales = layer
    with pytest.warns(UserWarning, match="72 zero points are stored as 15"):
        QuantizedWeight.from_gptq(
            words(codes, 0), words(zeros | 15, 1), scales, group_size=64, version=1
        )


def test_what_does_not_fit_is_named(lib, layer, gptq, whole):
    qweight, qzeros, scales = map(lib.put, [words(layer[0], 0), words(layer[1], 1), layer[2]])
    x, out = lib.put(whole((2, K), "float16")), lib.put(numpy.ones((2, N), "float16"))
    blocks, options = lib.put(numpy.zeros((2, 18), "uint8")), {"group_size": 64, "version": 2}
    of_gptq = QuantizedWeight.from_gptq
    for call, kind, text in [
        (
            lambda: of_gptq(qweight, qzeros, scales.T, **options),
            ValueError,
            r"\[24, 3\].*\[3, 24\]",
        ),
        (lambda: of_gptq(scales, qzeros, scales, **options), TypeError, "qweight is float16"),
        (lambda: of_gptq(qweight, qzeros, qzeros, **options), TypeError, "scales is int32"),
        (
            lambda: of_gptq(qweight, qzeros, scales, group_size=0, version=2),
            ValueError,
            "group_size",
        ),
        (lambda: of_gptq(qweight, qzeros, scales, group_size=64, version=3), ValueError, "version"),
        (lambda: of_gptq(qweight, [0], scales, **options), TypeError, "qzeros is a list"),
        (lambda: QuantizedWeight.from_gguf(blocks, "Q4_0", (2, 64)), ValueError, r"\[36\].*\[72\]"),
        (lambda: QuantizedWeight.from_gguf(blocks, "Q5_0", (2, 32)), ValueError, "Q5_0"),
        (lambda: QuantizedWeight.from_mxfp4(blocks[None], blocks[None]), ValueError, "dimensions"),
        (lambda: QuantizedWeight.from_nvfp4(blocks, blocks), ValueError, "weight_scale_2"),
        (lambda: lib.linear(x[:, 1:], gptq, out=out), ValueError, r"\(2, 159\).*\(24, 160\)"),
        (lambda: lib.linear(lib.put(whole((2, K))), gptq), TypeError, "x is float32"),
        (
            lambda: lib.linear(x, gptq, weight_scale=lib.put(whole(3)), out=out),
            ValueError,
            r"\(3,\).*\(24,\)",
        ),
        (falchion.QuantizedWeight, TypeError, "state the format"),
    ]:
        with pytest.raises(kind, match=text):
            call()
    assert (lib.get(out) == 1).all()
