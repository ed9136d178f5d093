"""Times PyTorch's causal attention as the example `attention_speed` times Falchion's."""

import time
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from statistics import median

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

# Batches, heads, length and head size.
SHAPES = [
    (4, 32, 4096, 128),
    (16, 32, 1024, 128),
    (1, 32, 16384, 128),
    (4, 32, 4096, 64),
]
BACKENDS = {
    "default": None,
    "flash": SDPBackend.FLASH_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
}

REST_SECONDS = 0.5
LAUNCHES = 600
SAMPLE = 21


def using(backend: SDPBackend | None) -> AbstractContextManager[object]:
    """Allows only this backend, or leaves the choice to PyTorch."""
    return nullcontext() if backend is None else sdpa_kernel(backend)


def milliseconds(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> list[float]:
    """The time of each launch, in a run that follows a rest."""
    scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.cuda.synchronize()
    time.sleep(REST_SECONDS)

    # Nothing waits until all is queued, so that the GPU never idles between two events.
    events = [torch.cuda.Event(enable_timing=True) for _ in range(LAUNCHES + 1)]
    events[0].record()
    for event in events[1:]:
        scaled_dot_product_attention(q, k, v, is_causal=True)
        event.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) for start, end in pairwise(events)]


def main() -> None:
    """Prints a line for each shape and backend."""
    torch.manual_seed(1)
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, "
        f"cuDNN {torch.backends.cudnn.version()}: "
        f"medians of the first and last {SAMPLE} of {LAUNCHES} launches"
    )
    for shape in SHAPES:
        batches, heads, length, head_size = shape
        q, k, v = torch.randn(3, *shape, device="cuda", dtype=torch.bfloat16)
        # Two products, each of half a square.
        operations = 2 * batches * heads * length * length * head_size
        for name, backend in BACKENDS.items():
            with using(backend):
                times = milliseconds(q, k, v)
            rested = operations / median(times[:SAMPLE]) / 1e9
            sustained = operations / median(times[-SAMPLE:]) / 1e9
            print(
                f"{batches}×{heads}×{length}×{head_size} {name}: "
                f"{rested:.0f} TFLOP/s rested, {sustained:.0f} sustained"
            )


if __name__ == "__main__":
    main()
