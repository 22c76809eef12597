"""Compares with Pillow and torchvision. Usage: check_with_pillow.py READER [IMAGE...]"""

import io
import itertools
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

RANDOM = np.random.default_rng(1)
# Where each of Adam7's passes starts, and its steps: y, x, y, x.
PASSES = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]
PNG_DEPTHS = {0: [1, 2, 4, 8, 16], 2: [8, 16], 3: [1, 2, 4, 8], 4: [8, 16], 6: [8, 16]}


def png(color_type: int, depth: int, interlaced: bool) -> bytes:
    """Written here, as Pillow writes only some forms."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    samples = RANDOM.integers(2**depth, size=(19, 21, {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[color_type]))
    rows = b""
    for y, x, down, across in PASSES if interlaced else [(0, 0, 1, 1)]:
        for row in samples[y::down, x::across]:
            bits = row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
            rows += b"\0" + np.packbits(bits).tobytes()
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 21, 19, depth, color_type, 0, 0, interlaced)]
    chunks += [b"PLTE" + RANDOM.bytes(3 * 2**depth), b"tRNS\x80"] if color_type == 3 else []
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, [*chunks, b"IDAT" + zlib.compress(rows), b"IEND"])
    )


def saved(mode: str, kind: str, size: tuple[int, int] = (203, 151), **options: object) -> bytes:
    coarse = Image.frombytes(mode, (40, 30), RANDOM.bytes(40 * 30 * 4))
    file = io.BytesIO()
    coarse.resize(size).save(file, kind, **options)
    return file.getvalue()


def files() -> Iterator[tuple[str, bytes]]:
    for color_type, depths in PNG_DEPTHS.items():
        for depth, interlaced in itertools.product(depths, [False, True]):
            yield f"png_{color_type}_{depth}_{interlaced}", png(color_type, depth, interlaced)
    for mode, subsampling, progressive in itertools.product(
        ["RGB", "L", "CMYK"], [0, 1, 2], [False, True]
    ):
        yield (
            f"jpeg_{mode}_{subsampling}_{progressive}",
            saved(mode, "JPEG", subsampling=subsampling, progressive=progressive),
        )
    yield "jpeg_restarts", saved("RGB", "JPEG", restart_marker_blocks=3)
    yield "jpeg_large", saved("RGB", "JPEG", (4000, 3000))
    for mode, lossless in itertools.product(["RGB", "RGBA"], [False, True]):
        yield f"webp_{mode}_{lossless}", saved(mode, "WEBP", lossless=lossless)
    yield (
        "webp_animated",
        saved("RGB", "WEBP", save_all=True, append_images=[Image.new("RGB", (203, 151))]),
    )
    for kind, orientation in itertools.product(["JPEG", "PNG", "WEBP"], range(1, 9)):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif.update({0x10F: "maker", 0x112: orientation})
        yield f"{kind}_turned_{orientation}", saved("RGB", kind, exif=exif)


def rgb(file: Path) -> Image.Image:
    image = ImageOps.exif_transpose(Image.open(file))
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGBA" if "transparency" in image.info else "RGB").convert("RGB")


def gaps(file: Path, output: Path) -> Iterator[tuple[str, float, float]]:
    """Each check's name, its largest difference in levels of 255, and the most allowed."""
    ours = load_file(output / file.name)
    image = rgb(file)
    pixels = functional.pil_to_tensor(image)

    def gap(planes: torch.Tensor, expected: torch.Tensor | Image.Image) -> float:
        return float((planes * 255 - functional.to_image(expected)).abs().max())

    yield "pixels", gap(ours["pixels"].permute(2, 0, 1) / 255, pixels), 0
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    for name, source in {"Pillow": image, "tensor": pixels}.items():
        cropped = functional.center_crop(functional.resize(source, [256]), [224])
        yield f"imagenet, {name}", gap(ours["imagenet"] * deviation + mean, cropped), 1
        yield f"bilinear, {name}", gap(ours["bilinear"], functional.resize(source, [47, 61])), 1
    yield (
        "bicubic",
        gap(ours["bicubic"], functional.resize(image, [47, 61], InterpolationMode.BICUBIC)),
        1,
    )
    color = functional.adjust_contrast(functional.adjust_brightness(pixels / 255, 1.2), 0.7)
    color = functional.adjust_hue(functional.adjust_saturation(color, 1.4), -0.13)
    yield "color", gap(ours["color"], color * 255), 0.51
    image.save(output / "theirs.jpg", quality=100)
    for extension, expected in {
        "png": image,
        "webp": image,
        "jpg": rgb(output / "theirs.jpg"),
    }.items():
        written = functional.pil_to_tensor(rgb(output / f"{file.name}.{extension}"))
        yield f"saved {extension}", gap(written / 255, expected), 0


def main(reader: str, given: list[Path]) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, content in [] if given else files():
            (folder / name).write_bytes(content)
        images = given or sorted(folder.iterdir())
        subprocess.run([reader, folder / "output", *images], check=True)
        faults = [
            f"{file.name}: {name} differs by {gap}"
            for file in images
            for name, gap, most in gaps(file, folder / "output")
            if not gap <= most + 1e-3
        ]
    print(f"{len(images)} pictures compared")
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], [Path(word) for word in sys.argv[2:]]))
