"""What NumPy has and the other libraries lack: masks, matrices, byte orders, records and files."""

import functools

import numpy
import pytest

import falchion

matmul = functools.partial(falchion.matmul, device="emulator")
linear = functools.partial(falchion.linear, device="emulator")
ARGUMENTS = ["x", "weight", "bias", "out"]


class Metres(numpy.ndarray):
    """Has a unit, which a product would have to square."""

    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


@pytest.mark.parametrize("name", ARGUMENTS)
@pytest.mark.parametrize(
    "wrap", [lambda it: numpy.ma.masked_less(it, 0), lambda it: it.view(Metres)]
)
def test_a_subclass_with_a_meaning_of_its_own_is_refused(whole, name, wrap):
    arguments = {it: whole((4, 4)) for it in ARGUMENTS}
    with pytest.raises(TypeError, match=f"{name} is a .* can mean more than its elements"):
        linear(**{**arguments, name: wrap(arguments[name])})


def test_a_subclass_that_only_adds_a_name_is_taken(whole):
    a = whole((4, 4))
    tagged = a.view(type("Tagged", (numpy.ndarray,), {}))
    numpy.testing.assert_array_equal(matmul(tagged, tagged), a @ a)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_a_matrix_gives_a_matrix(whole):
    a, b = whole((4, 8)), whole((4, 4))
    product = matmul(b, a.view(numpy.matrix)[:, ::-2])
    numpy.testing.assert_array_equal(product * b, b @ a[:, ::-2] @ b)


def byte_swapped(array):
    return array.astype(array.dtype.newbyteorder())


def field(array):
    """The same values, each in a record that is one byte longer."""
    records = numpy.zeros(array.shape, [("value", array.dtype), ("flag", "uint8")])
    records["value"] = array
    return records["value"]


def unaligned(array):
    moved = numpy.zeros(array.nbytes + 1, "uint8")[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


@pytest.mark.parametrize("dtype", ["float16", "complex128"])
@pytest.mark.parametrize("name", ARGUMENTS)
@pytest.mark.parametrize("store", [byte_swapped, field, unaligned])
def test_numbers_are_read_and_written_however_they_are_stored(whole, dtype, name, store):
    arguments = dict(zip(ARGUMENTS, (whole(it, dtype) for it in [(20, 8), (16, 8), 16, (20, 16)])))
    expected = arguments["x"] @ arguments["weight"].T + arguments["bias"]
    arguments[name] = store(arguments[name])
    assert linear(**arguments) is arguments["out"]
    numpy.testing.assert_array_equal(arguments["out"], expected)


@pytest.mark.parametrize("store", [numpy.copy, byte_swapped, field])
def test_an_out_that_cannot_hold_the_result_is_refused(whole, store):
    a, out = whole((4, 4)), store(whole((4, 4)))
    folded = numpy.lib.stride_tricks.as_strided(out, strides=[out.strides[1]] * 2)
    with pytest.raises(ValueError, match="the elements of out overlap"):
        matmul(a, a, out=folded)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="out is read-only"):
        matmul(a, a, out=out)


def test_a_read_only_broadcast_is_read(whole):
    a, b = numpy.broadcast_to(whole(4), (2, 3, 4)), whole((4, 4))
    numpy.testing.assert_array_equal(matmul(a, b), a @ b)


@pytest.mark.parametrize("step", [1, -2])
def test_narrow_slices_of_a_terabyte_take_no_room(whole, tmp_path, step):
    # The file has holes wherever nothing is written.
    huge = numpy.memmap(tmp_path / "huge", "float32", "w+", shape=(2, 16, 2**33))
    (tmp_path / "huge").unlink()
    a, out, b = huge[..., :16][..., ::step], huge[..., 32:40], whole((16 // abs(step), 8))
    a[...] = values = whole(a.shape)
    matmul(a, b, out=out)
    numpy.testing.assert_array_equal(out, values @ b)
