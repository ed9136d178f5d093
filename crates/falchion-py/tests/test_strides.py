"""Arrays may have any strides, and are copied only where no kernel takes them as they lie."""

import math

import numpy
import pytest

from falchion._registry import library_of


@pytest.fixture
def copies(lib, monkeypatch):
    """The shapes of the temporary arrays that calls have made."""
    library, shapes = library_of(lib.put(numpy.zeros(1))), []
    make = library.temporary

    def temporary(like, shape, dtype):
        shapes.append(shape)
        return make(like, shape, dtype)

    monkeypatch.setattr(library, "temporary", temporary)
    return shapes


def random_window(rng, shape):
    """The shape of a larger array, and what takes a view of `shape` with a unit stride from it."""
    is_transposed = rng.random() < 0.5
    stored = (*shape[:-2], shape[-1], shape[-2]) if is_transposed else shape
    steps = [*rng.integers(1, 3, len(shape) - 1), 1]
    starts = rng.integers(0, 3, len(shape))
    cuts = [slice(int(at), int(at + n * by), int(by)) for at, n, by in zip(starts, stored, steps)]

    def view(array):
        return array[tuple(cuts)].swapaxes(-1, -2) if is_transposed else array[tuple(cuts)]

    return [cut.stop + int(rng.integers(0, 3)) for cut in cuts], view


def test_random_windows_are_read_and_written_in_place(lib, rng, whole, copies):
    for _ in range(100):
        dtype = rng.choice(["float16", "float32"])
        m, n, k = rng.integers(1, 40, 3)
        stack = rng.integers(1, 4, rng.integers(0, 3))
        stacks = [numpy.where(rng.random(len(stack)) < 0.3, 1, stack) for _ in "ab"]
        shapes = (*stacks[0], m, k), (*stacks[1], k, n), (*numpy.maximum(*stacks), m, n)
        sizes, views = zip(*(random_window(rng, shape) for shape in shapes))
        expected = [whole(size, dtype) for size in sizes]
        arrays = [lib.put(array) for array in expected]

        a, b, out = (view(array) for view, array in zip(views, arrays))
        assert lib.matmul(a, b, out=out) is out
        a, b, out = (view(array) for view, array in zip(views, expected))
        out[...] = a @ b
        for array, values in zip(arrays, expected):
            lib.assert_equal(array, values)
    assert copies == []


def random_view(lib, rng, memory, shape):
    """A view of the vector `memory` with any strides, and the index in it of each element."""
    strides = [int(rng.choice([0, 1, 1, 2, 3, *rng.integers(4, 200, 4)])) for _ in shape]
    start = int(rng.integers(0, 200))
    view = lib.strided(memory[start:], shape, strides)
    indices = numpy.asarray(
        start + numpy.moveaxis(numpy.indices(shape), 0, -1) @ numpy.intp(strides)
    )
    # PyTorch has no negative strides.
    flips = [
        slice(None, None, -1 if lib.name != "torch" and rng.random() < 0.15 else 1) for _ in shape
    ]
    return view[(*flips, ...)], indices[(*flips, ...)]


def random_shapes(rng, is_linear):
    """The shapes of the inputs, which for `linear` include the bias, and that of the result."""
    m, n, k = (int(side) for side in rng.integers(1, rng.choice([4, 20]), 3))
    rows, columns = ([side] if rng.random() < 0.85 else [] for side in [m, n])
    stack = [int(side) for side in rng.integers(1, 4, rng.integers(0, 3))]

    def broadcast(shape):
        return [1 if rng.random() < 0.25 else it for it in shape[rng.integers(0, len(shape) + 1) :]]

    of_a = [*(stack if rows else []), *rows, k]
    if is_linear:
        result = [*of_a[:-1], *columns]
        return [of_a, [*columns, k], broadcast(result)], result
    of_b = [*(broadcast(stack) if columns else []), k, *columns]
    return [of_a, of_b], (numpy.zeros(of_a) @ numpy.zeros(of_b)).shape


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "int8"])
def test_random_strides_give_what_numpy_does(lib, rng, whole, dtype):
    written = 0
    for _ in range(120):
        is_linear, values = rng.random() < 0.5, whole(9000, dtype)
        if dtype == "complex64":
            values += 1j * whole(9000, dtype)
        # All are views of one vector, so `out` often overlaps the inputs.
        memory, (shapes, of_out) = lib.put(values), random_shapes(rng, is_linear)
        views, indices = zip(*(random_view(lib, rng, memory, tuple(it)) for it in shapes))
        out, targets = random_view(lib, rng, memory, tuple(of_out))

        a, b, *bias = (values[it].astype(numpy.result_type(dtype, "float64")) for it in indices)
        exact = a @ b.T + bias[0] if is_linear else a @ b
        expected = numpy.asarray(exact.clip(-128, 127) if dtype == "int8" else exact).astype(dtype)
        function = lib.linear if is_linear else lib.matmul
        lib.assert_equal(function(*views, out_dtype=memory.dtype), expected)
        if numpy.unique(targets).size == math.prod(of_out):
            assert function(*views, out=out) is out
            values[targets], written = expected, written + 1
        else:
            with pytest.raises(ValueError, match="the elements of out overlap"):
                function(*views, out=out)
        lib.assert_equal(memory, values)
    assert written >= 40


@pytest.mark.parametrize(
    ("shape", "strides", "copied"),
    [
        ((7, 3, 5), (0, 5, 1), []),
        ((7, 3, 5), (1, 9, 1), []),
        ((5,), (3,), []),
        ((3, 5), (1, 1), [(3, 5)]),
        ((3, 5), (0, 1), [(3, 5)]),
        ((3, 5), (200, 2), [(3, 5)]),
        ((7, 2, 3, 5), (0, 40, 10, 2), [(1, 2, 3, 5)]),
    ],
)
def test_only_what_no_kernel_takes_is_copied(lib, whole, copies, shape, strides, copied):
    a, b = lib.strided(lib.put(whole(500)), shape, strides), whole((5, 4))
    lib.assert_equal(lib.matmul(a, lib.put(b)), lib.get(a) @ b)
    assert copies == copied


@pytest.mark.parametrize(
    ("dtype", "step", "copied"), [("float32", 1, []), ("float32", 2, [(1, 4)]), ("float64", 2, [])]
)
def test_a_bias_takes_no_second_array_of_the_results_size(lib, whole, copies, dtype, step, copied):
    x, weight, bias = (whole(shape, dtype) for shape in [(30, 5), (4, 5), 4 * step])
    result = lib.linear(lib.put(x), lib.put(weight), lib.put(bias)[::step])
    lib.assert_equal(result, x @ weight.T + bias[::step])
    assert copies == copied


@pytest.mark.parametrize(("start", "copied"), [(8, []), (7, [(6, 8)]), (0, [(6, 8)])])
def test_out_may_be_columns_of_an_inputs_array(lib, whole, copies, start, copied):
    values, b = whole((6, 16)), whole((8, 8))
    both = lib.put(values)
    lib.matmul(both[:, :8], lib.put(b), out=both[:, start : start + 8])
    values[:, start : start + 8] = values[:, :8] @ b
    lib.assert_equal(both, values)
    assert copies == copied


def test_the_axes_of_out_may_interleave(lib, whole):
    a, b, memory = whole((3, 5)), whole((5, 2)), lib.put(numpy.zeros(8, "float32"))
    lib.assert_equal(
        lib.matmul(lib.put(a), lib.put(b), out=lib.strided(memory, (3, 2), (2, 3))), a @ b
    )
