"""`linear` adds its bias and applies its activation."""

import math

import numpy
import pytest

ACTIVATIONS = {
    "relu": lambda x: max(x, 0.0),
    "gelu": lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + math.exp(-x)),
}


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("of_x", [(24,), (33, 24), (2, 3, 24), (0, 24)])
def test_the_bias_is_added_to_every_row(lib, whole, dtype, of_x):
    x, weight, bias = whole(of_x, dtype), whole((41, 24), dtype), whole(41, dtype)
    lib.assert_equal(lib.linear(lib.put(x), lib.put(weight), lib.put(bias)), x @ weight.T + bias)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_the_activation_follows_the_bias(lib, whole, name):
    x, weight, bias = whole((33, 24)) / 8, whole((40, 24)), whole(40)
    result = lib.linear(lib.put(x), lib.put(weight), lib.put(bias), activation=name)
    expected = numpy.vectorize(ACTIVATIONS[name])((x @ weight.T + bias).astype("float64"))
    # The two forms of GELU differ by up to 5e-4.
    numpy.testing.assert_allclose(lib.get(result), expected, rtol=1e-5, atol=2e-5)


def test_the_fast_gelu_is_within_its_bound_of_the_precise_one(lib, whole):
    x, weight = whole((33, 24)) / 8, whole((40, 24))
    result = lib.get(lib.linear(lib.put(x), lib.put(weight), activation="fast_gelu_tanh"))
    sums = (x @ weight.T).astype("float64")
    error = result - numpy.vectorize(ACTIVATIONS["gelu_tanh"])(sums)
    assert (abs(error) <= 2.5e-4 * abs(sums)).all()


def test_a_transposed_weight_and_out_keep_the_bias_on_the_columns(lib, whole):
    x, weight, bias = whole((16, 24), "float16"), whole((24, 16), "float16"), whole(16, "float16")
    out = lib.put(numpy.zeros((16, 16), "float16")).T
    lib.linear(lib.put(x), lib.put(weight).T, lib.put(bias), activation="relu", out=out)
    lib.assert_equal(out, numpy.maximum(x @ weight + bias, 0))


def test_without_features_the_result_is_the_bias(lib, whole):
    x, weight, bias = whole((3, 0)), whole((4, 0)), whole(4)
    result = lib.linear(lib.put(x), lib.put(weight), lib.put(bias))
    lib.assert_equal(result, numpy.tile(bias, (3, 1)))
