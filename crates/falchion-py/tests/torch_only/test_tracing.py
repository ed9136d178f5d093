"""What records or transforms PyTorch's operators gets an error, and `torch.compile` the product."""

import subprocess
import sys

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning")


class Layer(torch.nn.Module):
    def __init__(self, linear, weight):
        super().__init__()
        self.linear, self.weight = linear, weight

    def forward(self, x):
        return self.linear(x + 1, self.weight, self.weight[0]) * 2


@pytest.fixture
def layer(on_torch, whole):
    return Layer(on_torch.linear, on_torch.put(whole((8, 8))))


def counted(layer, x):
    with FlopCounterMode(display=False):
        return layer(x)


def traced(mode, **options):
    return lambda layer, x: make_fx(layer, tracing_mode=mode, **options)(x)


TRACERS = {
    "make_fx real": traced("real"),
    "make_fx fake": traced("fake", _allow_non_fake_inputs=True),
    "make_fx symbolic": traced("symbolic", _allow_non_fake_inputs=True),
    "make_fx pre-dispatch": traced("real", pre_dispatch=True),
    "jit.trace": torch.jit.trace,
    "export": lambda layer, x: torch.export.export(layer, (x,), strict=False),
    "dispatch mode": counted,
    "vmap": lambda layer, x: torch.func.vmap(layer)(x),
    "vjp": torch.func.vjp,
    "jvp": lambda layer, x: torch.func.jvp(layer, (x,), (x,)),
    "functionalize": lambda layer, x: torch.func.functionalize(layer)(x),
}


@pytest.mark.parametrize("name", TRACERS)
def test_a_tracer_gets_an_error(on_torch, whole, layer, name):
    x = on_torch.put(whole((4, 8)))
    with pytest.raises(RuntimeError, match="Falchion cannot run under"):
        TRACERS[name](layer, x)
    assert torch.equal(layer(x), ((x + 1) @ layer.weight.T + layer.weight[0]) * 2)


def test_a_single_graph_cannot_hold_a_call(on_torch, whole, layer):
    torch.compiler.reset()
    x = on_torch.put(whole((4, 8)))
    with pytest.raises(torch._dynamo.exc.Unsupported):
        torch.compile(layer, backend="eager", fullgraph=True)(x)
    with pytest.raises(torch._dynamo.exc.Unsupported):
        torch.export.export(layer, (x,), strict=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_compile_runs_the_call_between_its_graphs(on_torch, whole, layer, dynamic):
    torch.compiler.reset()
    operators = set()

    def backend(graph, inputs):
        operators.update(str(node.target) for node in graph.graph.nodes)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(layer, backend=backend, dynamic=dynamic)
    for rows in [4, 4, 7]:
        x = on_torch.put(whole((rows, 8)))
        assert torch.equal(compiled(x), ((x + 1) @ layer.weight.T + layer.weight[0]) * 2)
    assert operators and "new_empty" not in operators


def test_the_first_call_of_a_process_may_be_compiled(on_torch):
    place, device = ("cuda", None) if on_torch.on_gpu else ("cpu", "emulator")
    program = f"""
import falchion, torch
square = torch.compile(lambda x: falchion.matmul(x + 1, x, device={device!r}), backend="eager")
assert square(torch.ones(4, 4, device={place!r})).eq(8).all()
"""
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", program], check=True)


def test_a_default_device_is_no_tracer(on_torch, whole):
    values = whole((4, 4))
    x = on_torch.put(values)
    with torch.device("meta"):
        product = on_torch.matmul(x, x)
    on_torch.assert_equal(product, values @ values)
