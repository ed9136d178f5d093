"""Runs each test with the arrays of every `--library`, on the `--device`.

`torch_only` is collected if PyTorch is among them, and `gpu_only` if the device is a GPU.
"""

import functools
import importlib

import numpy
import pytest

import falchion


def pytest_addoption(parser):
    parser.addoption("--library", action="append", choices=["numpy", "torch", "cupy"], default=[])
    parser.addoption("--device", choices=["emulator", "cuda"], default="emulator")


def libraries(config):
    return config.getoption("library") or ["numpy"]


def pytest_report_header(config):
    return f"{', '.join(libraries(config))} on {config.getoption('device')}: {falchion.__file__}"


def pytest_ignore_collect(collection_path, config):
    is_wanted = {
        "torch_only": "torch" in libraries(config),
        "gpu_only": config.getoption("device") == "cuda",
    }
    return None if is_wanted.get(collection_path.name, True) else True


def pytest_generate_tests(metafunc):
    if "lib" in metafunc.fixturenames:
        names, device = libraries(metafunc.config), metafunc.config.getoption("device")
        metafunc.parametrize("lib", [Library(name, device) for name in names], ids=names)


class Library:
    """One library's arrays on one device, and Falchion's functions for them."""

    def __init__(self, name, device):
        self.name, self.module = name, importlib.import_module(name)
        self.on_gpu = device == "cuda" and name != "numpy"
        # The `device` for PyTorch, and that for Falchion.
        self.place, option = ("cuda", None) if self.on_gpu else ("cpu", "emulator")
        self.option = option
        self.matmul = functools.partial(falchion.matmul, device=option)
        self.warm_up = functools.partial(falchion.warm_up, device=option)
        self.linear = functools.partial(falchion.linear, device=option)
        self.grouped_matmul = functools.partial(falchion.grouped_matmul, device=option)
        self.conv = functools.partial(falchion.conv, device=option)
        self.conv_transpose = functools.partial(falchion.conv_transpose, device=option)
        self.syrk = functools.partial(falchion.syrk, device=option)
        self.moe = functools.partial(falchion.moe, device=option)

    def put(self, array):
        if self.name == "torch":
            return self.module.tensor(array, device=self.place)
        return self.module.array(array)

    def get(self, array):
        if self.name == "torch":
            return array.cpu().numpy()
        return array.get() if self.name == "cupy" else array

    def strided(self, memory, shape, strides):
        """A view from the start of the vector `memory`, whose `strides` count elements."""
        if self.name == "torch":
            return memory.as_strided(shape, strides)
        steps = tuple(stride * memory.itemsize for stride in strides)
        return self.module.lib.stride_tricks.as_strided(memory, shape, steps)

    def assert_equal(self, array, expected):
        numpy.testing.assert_array_equal(self.get(array), expected, strict=True)


@pytest.fixture
def on_torch(request):
    return Library("torch", request.config.getoption("device"))


@pytest.fixture
def rng():
    return numpy.random.default_rng(9)


@pytest.fixture
def whole(rng):
    """Makes arrays of small integers, whose products are exact in every type."""
    return lambda shape, dtype="float32": numpy.asarray(rng.integers(-3, 4, shape)).astype(dtype)
