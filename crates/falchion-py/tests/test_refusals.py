"""Bad arguments raise an error that names them, and nothing is written."""

import numpy
import pytest

import falchion

SQUARE = (4, 4)


@pytest.fixture
def ones(lib):
    return lambda shape=SQUARE, dtype="float32": lib.put(numpy.ones(shape, dtype))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda ones: {"x": [[1.0]]}, TypeError, "the first argument is a list"),
        (lambda ones: {"weight": 2}, TypeError, "weight is a int"),
        (lambda ones: {"x": ones(())}, ValueError, "x has no dimensions"),
        (lambda ones: {"x": ones((4, 5))}, ValueError, "the inner sizes are 5 and 4"),
        (lambda ones: {"weight": ones((1, 4, 4))}, ValueError, "more than 2 dimensions"),
        (
            lambda ones: {"x": ones(dtype="float16")},
            TypeError,
            "x is float16, but weight is float32",
        ),
        (lambda ones: {"x": ones(dtype="int64")}, TypeError, "x is .*int64, but Falchion has only"),
        (lambda ones: {"bias": ones(3)}, ValueError, r"bias has shape \(3,\), .* \(4, 4\)"),
        (lambda ones: {"bias": ones(4, "float16")}, TypeError, "bias is float16"),
        (lambda ones: {"bias": ones((1, 4, 4))}, ValueError, "does not broadcast"),
        (
            lambda ones: {"x": ones((3, 4))},
            ValueError,
            r"out has shape \(4, 4\), but needs \(3, 4\)",
        ),
        (lambda ones: {"activation": "tanh"}, ValueError, "activation is 'tanh'"),
        (lambda ones: {"device": "cpu"}, ValueError, "device is 'cpu'"),
    ],
)
def test_a_bad_argument_is_named(lib, ones, change, error, message):
    out = ones()
    with pytest.raises(error, match=message):
        lib.linear(**{"x": ones(), "weight": ones(), "out": out, **change(ones)})
    lib.assert_equal(out, numpy.ones(SQUARE, "float32"))


def test_batches_must_broadcast(lib, ones):
    with pytest.raises(ValueError, match="batches of 2 and 3"):
        lib.matmul(ones((2, 4, 4)), ones((3, 4, 4)))


def test_types_without_a_kernel_are_named(lib, ones):
    with pytest.raises(TypeError, match="s32 × s32"):
        lib.matmul(ones(dtype="int32"), ones(dtype="int32"))
    with pytest.raises(TypeError, match="f64 × f64"):
        lib.linear(ones(dtype="float64"), ones(dtype="float64"), activation="relu")


def test_out_and_out_dtype_must_agree(lib, ones):
    with pytest.raises(TypeError, match="out is float32, but out_dtype is float16"):
        lib.matmul(ones(), ones(), out=ones(), out_dtype=lib.module.float16)


@pytest.mark.parametrize("strides", [(0, 1), (1, 1), (3, 1), (6, 9)])
def test_the_elements_of_out_must_be_distinct(lib, ones, strides):
    memory = ones(64)
    with pytest.raises(ValueError, match="the elements of out overlap"):
        lib.matmul(ones(), ones(), out=lib.strided(memory, SQUARE, strides))
    lib.assert_equal(memory, numpy.ones(64, "float32"))


def test_a_refusal_leaves_no_bias_in_out(lib, ones):
    x, out = ones(dtype="float64"), ones(dtype="float64")
    with pytest.raises(TypeError, match="f64 × f64"):
        lib.linear(x, x, 2 * x[0], activation="relu", out=out)
    lib.assert_equal(out, numpy.ones(SQUARE))


def test_the_emulator_runs_only_when_asked():
    with pytest.raises(ValueError, match='a is on the CPU: .* device="emulator"'):
        falchion.matmul(numpy.ones(SQUARE), numpy.ones(SQUARE))
