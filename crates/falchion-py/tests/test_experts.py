"""Grouped products and the mixture-of-experts layer, with each library's arrays."""

import pickle

import numpy
import pytest

from falchion import QuantizedExperts, QuantizedWeight

# The ends of four groups in an axis of 70: uneven, with empty ones and a rest, going back, and too far.
ENDS = [[3, 40, 41, 70], [0, 33, 33, 50], [20, 5, -1, 64], [10, 30, 900, 2**31 - 1]]

EXPERTS, HIDDEN, WIDTH = 4, 64, 32


def ranges(ends):
    ends = numpy.maximum.accumulate(numpy.clip([0, *ends], 0, 70))
    return [slice(start, end) for start, end in zip(ends, ends[1:])]


def transposed(lib, array):
    """The same values, with the last two axes the other way round in memory."""
    return lib.put(numpy.ascontiguousarray(array.swapaxes(-1, -2))).swapaxes(-1, -2)


@pytest.fixture(params=["rows", "columns"])
def put(request, lib):
    return lib.put if request.param == "rows" else lambda array: transposed(lib, array)


@pytest.mark.parametrize("ends", ENDS)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_groups_cut_each_axis(lib, put, whole, ends, dtype):
    offsets, cuts = lib.put(numpy.array(ends, "int32")), ranges(ends)
    a, b, expected = whole((70, 24), dtype), whole((4, 24, 19), dtype), numpy.zeros((70, 19), dtype)
    for group, cut in enumerate(cuts):
        expected[cut] = a[cut] @ b[group]
    lib.assert_equal(lib.grouped_matmul(put(a), put(b), offsets), expected)
    lib.assert_equal(lib.grouped_matmul(put(b.mT), put(a.T), offsets), expected.T)

    sums = numpy.stack([a[cut].T @ expected[cut].clip(-3, 3) for cut in cuts])
    lib.assert_equal(lib.grouped_matmul(put(a.T), put(expected.clip(-3, 3)), offsets), sums)


def test_stacks_without_offsets_are_a_batch(lib, whole):
    a, b = whole((3, 5, 8)), whole((3, 8, 6))
    lib.assert_equal(lib.grouped_matmul(lib.put(a), lib.put(b)), a @ b)


@pytest.mark.parametrize(
    ("a", "b", "groups", "result"),
    [
        ((0, 8), (2, 8, 4), 2, (0, 4)),
        ((5, 0), (2, 0, 4), 2, (5, 4)),
        ((5, 8), (0, 8, 4), 0, (5, 4)),
        ((5, 0), (0, 4), 2, (2, 5, 4)),
        ((5, 8), (8, 4), 0, (0, 5, 4)),
    ],
)
def test_nothing_to_multiply_gives_zeros(lib, whole, a, b, groups, result):
    offsets = lib.put(numpy.zeros(groups, "int32"))
    found = lib.grouped_matmul(lib.put(whole(a)), lib.put(whole(b)), offsets)
    lib.assert_equal(found, numpy.zeros(result, "float32"))


def test_groups_that_do_not_fit_are_refused(lib, whole):
    a, b, ends = whole((5, 8)), whole((2, 8, 4)), numpy.array([2, 5], "int32")
    for arrays, kind, text in [
        ((a, b, ends[:1]), ValueError, r"offsets has shape \(1,\).*\(2,\)"),
        ((a, b, ends.astype("float32")), TypeError, "offsets is float32"),
        ((a.T, b, ends), ValueError, r"a of shape \(8, 5\)"),
        ((b.mT, b, ends), ValueError, "in groups"),
        ((a, b), ValueError, "without offsets"),
    ]:
        with pytest.raises(kind, match=text):
            lib.grouped_matmul(*map(lib.put, arrays))


@pytest.fixture
def layer(rng):
    """x, `gate_up`, `down`, and two ids and weights for each token. Some ids are those of no expert."""
    shapes = (3, 7, HIDDEN), (EXPERTS, 2 * WIDTH, HIDDEN), (EXPERTS, HIDDEN, WIDTH)
    arrays = [(rng.normal(size=shape) / 4).astype("float16") for shape in shapes]
    ids, weights = rng.integers(-1, EXPERTS + 1, (3, 7, 2)), rng.random((3, 7, 2), "float32")
    return *arrays, ids, numpy.where((ids < 0) | (ids == EXPERTS), numpy.nan, weights)


def assert_is_layer(lib, found, x, gate_up, down, ids, weights):
    expected = numpy.zeros(x.shape)
    for *token, choice in numpy.argwhere((ids >= 0) & (ids < len(down))):
        expert = ids[(*token, choice)]
        gate, up = numpy.split(gate_up[expert].astype("float64") @ x[tuple(token)], 2)
        hidden = gate / (1 + numpy.exp(-gate)) * up
        expected[tuple(token)] += weights[(*token, choice)] * (down[expert] @ hidden)
    assert lib.get(found).dtype == x.dtype
    numpy.testing.assert_allclose(lib.get(found), expected, atol=numpy.abs(expected).max() / 300)


@pytest.mark.parametrize(("dtype", "of_ids"), [("float16", "int32"), ("float32", "int64")])
def test_layer(lib, put, layer, dtype, of_ids):
    arrays = *(it.astype(dtype) for it in layer[:3]), layer[3].astype(of_ids), layer[4]
    assert_is_layer(lib, lib.moe(*map(put, arrays)), *arrays)


def test_interleaved_rows_are_the_same_layer(lib, layer):
    x, gate_up, *rest = layer
    turns = gate_up.reshape(EXPERTS, 2, WIDTH, HIDDEN).swapaxes(1, 2).reshape(gate_up.shape)
    assert_is_layer(lib, lib.moe(*map(lib.put, [x, turns, *rest]), interleaved=True), *layer)


def test_a_map_names_the_local_experts(lib, layer):
    *arrays, ids, weights = layer
    local = numpy.array([2, -1, 0, 2], "int32")
    found = lib.moe(*map(lib.put, layer), expert_map=lib.put(local))
    assert_is_layer(lib, found, *arrays, numpy.append(local, -1)[ids], weights)


def test_no_tokens(lib, layer):
    x, gate_up, down, ids, weights = layer
    found = lib.moe(*map(lib.put, [x[:0], gate_up, down, ids[:0], weights[:0]]))
    lib.assert_equal(found, x[:0])


def mxfp4(lib, rng, n, k):
    blocks = rng.integers(256, size=(EXPERTS, n, k // 32, 16), dtype="uint8")
    scales = rng.integers(122, 125, blocks.shape[:3], dtype="uint8")
    return QuantizedExperts.from_mxfp4(lib.put(blocks), lib.put(scales))


def int4(lib, rng, n, k):
    def expert():
        codes, zeros = (
            rng.integers(2**32, size=shape, dtype="uint32").view("int32")
            for shape in [(k // 8, n), (k // 32, n // 8)]
        )
        scales = (rng.random((k // 32, n)) / 16).astype("float16")
        tensors = map(lib.put, [codes, zeros, scales])
        return QuantizedWeight.from_gptq(*tensors, group_size=32, version=2)

    return QuantizedExperts(expert() for _ in range(EXPERTS))


@pytest.mark.parametrize("make", [mxfp4, int4])
def test_quantised_experts(lib, rng, layer, make):
    x, _, _, ids, weights = layer
    both = make(lib, rng, 2 * WIDTH, HIDDEN), make(lib, rng, HIDDEN, WIDTH)
    assert (len(both[0]), both[1].shape) == (EXPERTS, (EXPERTS, HIDDEN, WIDTH))
    values = [numpy.stack([lib.get(it[e].dequantize()) for e in range(EXPERTS)]) for it in both]
    for experts in [both, pickle.loads(pickle.dumps(both))]:
        found = lib.moe(lib.put(x), *experts, lib.put(ids), lib.put(weights))
        assert_is_layer(lib, found, x, *values, ids, weights)


def test_experts_are_packed_alike(lib, rng):
    first, other = mxfp4(lib, rng, 8, 32)[0], mxfp4(lib, rng, 8, 64)[0]
    for weights, kind, text in [
        ([first, other], ValueError, "expert 1 .* is not packed as the first"),
        ([first, first.data], TypeError, "not a QuantizedWeight"),
        ([], ValueError, "at least one expert"),
    ]:
        with pytest.raises(kind, match=text):
            QuantizedExperts(weights)


def test_layers_that_do_not_fit_are_refused(lib, layer):
    x, gate_up, down, ids, weights = layer
    for at, array, kind, text in [
        (1, gate_up[:3], ValueError, r"gate_up has shape \(3, 64, 64\)"),
        (1, gate_up[0], ValueError, "needs three axes"),
        (2, down.mT, ValueError, r"down \(4, 32, 64\)"),
        (2, down.astype("float32"), TypeError, "down is float32"),
        (3, ids[:2], ValueError, r"expert_ids has shape \(2, 7, 2\)"),
        (3, weights, TypeError, "expert_ids is float32"),
        (4, weights[..., :1], ValueError, "as expert_ids has"),
    ]:
        with pytest.raises(kind, match=text):
            lib.moe(*map(lib.put, [*layer[:at], array, *layer[at + 1 :]]))
