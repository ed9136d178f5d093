"""Classifies an image with one of timm's models, before and after `falchion.nn.convert`."""

from __future__ import annotations

import argparse
from pathlib import Path

import timm
import torch
from PIL import Image, ImageOps

import falchion.nn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--model", default="resnet18.a1_in1k", help="its name in timm")
    parser.add_argument("--device", choices=["cuda", "emulator"], default="cuda")
    options = parser.parse_args()
    is_emulated = options.device == "emulator"

    image = ImageOps.exif_transpose(Image.open(options.image)).convert("RGB")
    model = timm.create_model(options.model, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    place, order = "cpu" if is_emulated else "cuda", torch.channels_last
    model, x = (it.to(place, memory_format=order) for it in (model, transform(image)[None]))

    with torch.no_grad():
        theirs = model(x)[0].softmax(0).topk(5)
        falchion.nn.convert(model, "emulator" if is_emulated else None)
        ours = model(x)[0].softmax(0).topk(5)
    labels = timm.data.ImageNetInfo()
    for name, (shares, classes) in [("PyTorch", theirs), ("Falchion", ours)]:
        pairs = zip(classes.tolist(), shares.tolist())
        print(
            f"{name}:", "; ".join(f"{labels.index_to_description(at)} {it:.2%}" for at, it in pairs)
        )
    if not torch.equal(theirs.indices, ours.indices):
        raise SystemExit("the top five classes differ")


if __name__ == "__main__":
    main()
