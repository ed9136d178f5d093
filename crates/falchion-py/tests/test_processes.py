"""The emulator goes along with forks and signals."""

import multiprocessing
import signal
import threading

import numpy
import pytest

import falchion

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def check_product():
    a = numpy.full((20, 20), 2, "float32")
    assert (falchion.matmul(a, a, device="emulator") == 80).all()


def check_product_in_a_child():
    child = multiprocessing.get_context("fork").Process(target=check_product)
    child.start()
    # Only a child that hangs takes this long.
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_a_forked_child_runs_products():
    check_product()
    check_product_in_a_child()


def test_a_fork_may_come_while_other_threads_are_in_calls():
    is_done = threading.Event()

    def work():
        while not is_done.is_set():
            check_product()

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(10):
            check_product_in_a_child()
    finally:
        is_done.set()
        for thread in threads:
            thread.join()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("exception", [KeyboardInterrupt, TimeoutError])
def test_a_signal_stops_a_long_call_and_out_stays_as_it_was(dtype, exception):
    x, out = numpy.ones((2048, 2048), dtype), numpy.zeros((2048, 2048), dtype)
    signals = []

    def handler(number, frame):
        # Pending signals merge, so the count gets this far only if handlers run during the call.
        signals.append(number)
        if len(signals) == 10:
            raise exception

    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        with pytest.raises(exception):
            falchion.linear(x, x, x[0], out=out, device="emulator")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert not out.any()
    check_product()
