"""Quantises a Llama's layers with the package `gguf`, and checks the logits that Falchion gives with them."""

from __future__ import annotations

import argparse
import copy
from typing import Literal

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import falchion

PROMPT = "The capital of France is"


class Quantized(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, weight: falchion.QuantizedWeight, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        device: Literal["emulator"] | None = "emulator" if x.is_cpu else None
        return falchion.linear(x, self.weight, self.bias, device=device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--kind", choices=["Q4_0", "Q8_0", "MXFP4"], default="Q4_0")
    parser.add_argument("--device", choices=["cuda", "emulator"], default="cuda")
    options = parser.parse_args()
    kind, place = (
        gguf.GGMLQuantizationType[options.kind],
        "cuda" if options.device == "cuda" else "cpu",
    )
    torch.set_grad_enabled(False)

    # `exact` and `theirs` get the package's own values of the quantised weights, in float32 and in float16.
    exact = AutoModelForCausalLM.from_pretrained(options.checkpoint, dtype=torch.float32)
    weights = {}
    for name, module in exact.model.named_modules():
        if isinstance(module, torch.nn.Linear):
            blocks = gguf.quantize(module.weight.numpy(), kind)
            weights[name] = falchion.QuantizedWeight.from_gguf(blocks, kind, module.weight.shape)
            module.weight.copy_(torch.from_numpy(gguf.dequantize(blocks, kind)))
    theirs, ours = (copy.deepcopy(exact).to(place, torch.float16) for _ in range(2))
    for name, weight in weights.items():
        ours.model.set_submodule(
            name, Quantized(weight.to(place), ours.model.get_submodule(name).bias)
        )

    tokenizer = AutoTokenizer.from_pretrained(options.checkpoint)
    tokens = tokenizer(PROMPT, return_tensors="pt").input_ids
    expected, errors = exact(tokens).logits, []
    print(f"{len(weights)} weights in {options.kind}, float16 beside float32")
    for name, model in [("PyTorch", theirs), ("Falchion", ours)]:
        logits = model(tokens.to(place)).logits.float().cpu()
        errors.append((logits - expected).square().mean().sqrt().item())
        word = tokenizer.decode(logits[0, -1].argmax())
        print(
            f"{name:9} error: rms {errors[-1]:.4f}, max {(logits - expected).abs().max():.4f}  {word!r}"
        )
    if not errors[1] <= 1.5 * errors[0]:
        raise SystemExit("Falchion's error is over 1.5 times PyTorch's")


if __name__ == "__main__":
    main()
