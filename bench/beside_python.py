"""Times images, tables and weights beside Python. Usage: beside_python.py PROGRAM [PATTERN]"""

import io
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

CORES = len(os.sched_getaffinity(0))
REPEATS = 5


@dataclass
class Work:
    path: Path
    kind: str
    plain: Callable[[], float]
    tuned: list[Callable[[], float]]
    tolerance: float


def photo(width: int, height: int, quality: int) -> bytes:
    """Detail at every scale, and grain, so that the file is as large as a camera's."""
    random = np.random.default_rng(1)
    pixels = 128 + random.normal(0, 2.5, (height, width, 1))
    for cell in [3, 9, 27, 81]:
        size = (height // cell + 1, width // cell + 1)
        layer = (
            128
            + random.normal(0, 5 * cell**0.4, (*size, 1))
            + random.normal(0, cell**0.7, (*size, 3))
        )
        smooth = Image.fromarray(layer.clip(0, 255).astype(np.uint8)).resize((width, height))
        pixels = pixels + np.asarray(smooth) - 128
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=quality)
    return file.getvalue()


def image_work(folder: Path, kind: str, width: int, height: int, count: int) -> Work:
    content = photo(width, height, 92)
    (folder / "one").mkdir()
    for i in range(count):
        (folder / f"one/{i}.jpg").write_bytes(content)
    steps = [v2.Resize(256), v2.CenterCrop(224)]
    if kind == "augment":
        steps = [
            v2.RandomResizedCrop(224),
            v2.RandomHorizontalFlip(),
            v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        ]
    steps += [
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225], inplace=True),
    ]

    def epoch(workers: int, **options: object) -> Callable[[], float]:
        dataset = ImageFolder(folder, v2.Compose(steps), **options)
        loader = DataLoader(dataset, 32, num_workers=workers, persistent_workers=workers > 0)
        return lambda: statistics.mean(float(batch[:, 0, 0].mean()) for batch, _ in loader)

    direct = partial(decode_image, mode=ImageReadMode.RGB)
    tuned = [epoch(workers, loader=direct) for workers in [0, CORES]]
    return Work(folder, kind, epoch(CORES), tuned, 0.01 if kind == "centre" else 0.3)


def table_work(folder: Path, kind: str, form: str, rows: int) -> Work:
    random = np.random.default_rng(1)
    frame = pd.DataFrame({f"n{i}": random.normal(0, 10**i, rows).round(4) for i in range(6)})
    frame["count"] = random.integers(1000, size=rows)
    frame["town"] = pd.Series(random.integers(20, size=rows)).map("town {}".format)
    frame["day"] = pd.to_datetime(random.integers(20000, size=rows), unit="D")
    frame["label"] = random.choice(["yes", "no"], rows)
    path = folder / "table"
    read: Callable[[], pd.DataFrame]
    if form == "parquet":
        frame.to_parquet(path)
        read, faster = partial(pd.read_parquet, path), []
    else:
        style = {"sep": ";", "decimal": ","} if form == "semicolons" else {}
        frame.to_csv(path, index=False, **style)
        read = partial(pd.read_csv, path, parse_dates=["day"], **style)
        faster = [partial(read, engine="pyarrow")]

    def work(reader: Callable[[], pd.DataFrame]) -> float:
        table = reader()
        if kind == "read":
            return float(table["n0"].iloc[-1])
        days = table["day"].to_numpy("datetime64[D]").astype(float)
        numbers = table.select_dtypes("number").assign(day=days)
        waves = [wave(2 * np.pi * days / n) for n in [365.2425, 7] for wave in [np.sin, np.cos]]
        parts = [(numbers - numbers.mean()) / numbers.std(), *waves, pd.factorize(table["town"])[0]]
        pd.factorize(table["label"])
        return float(len(np.column_stack(parts).astype(np.float32)))

    return Work(path, kind, partial(work, read), [partial(work, f) for f in faster], 1e-5)


def weights_work(folder: Path, form: str, megabytes: int) -> Work:
    """Both sides read every value, as a file that is only mapped has not been read yet."""
    tensors = {f"layer.{i}": torch.rand(1000, 1000) for i in range(megabytes // 4)}
    path = folder / "weights.npz"
    readers: list[Callable[[], Iterable[torch.Tensor]]]
    if form.startswith("safetensors"):
        save_file(tensors, path)
        readers = [lambda: load_file(path).values()]
    elif form == "pth":
        torch.save(tensors, path)
        readers = [lambda: torch.load(path).values(), lambda: torch.load(path, mmap=True).values()]
    else:
        np.savez(path, **{name: tensor.numpy() for name, tensor in tensors.items()})
        readers = [lambda: [torch.from_numpy(array) for array in np.load(path).values()]]

    def work(reader: Callable[[], Iterable[torch.Tensor]]) -> float:
        return sum(float(tensor.mean()) for tensor in reader())

    plain, *tuned = (partial(work, reader) for reader in readers)
    return Work(path, "mapped" if form.endswith("mapped") else "weights", plain, list(tuned), 1e-3)


def works() -> Iterator[tuple[str, Callable[[Path], Work]]]:
    for kind, width, height, count in [
        ("centre", 500, 375, 1280),
        ("centre", 500, 375, 12800),
        ("centre", 4000, 3000, 64),
        ("centre", 4000, 3000, 640),
        ("centre", 1920, 1080, 256),
        ("augment", 500, 375, 1280),
        ("augment", 4000, 3000, 64),
    ]:
        yield (
            f"images/{kind}/{width}x{height}/{count}",
            partial(image_work, kind=kind, width=width, height=height, count=count),
        )
    for kind, form, rows in [
        ("read", "csv", 1000),
        ("read", "csv", 10**6),
        ("read", "csv", 10**7),
        ("read", "semicolons", 10**6),
        ("read", "parquet", 10**6),
        ("encode", "csv", 10**6),
        ("encode", "csv", 10**7),
    ]:
        yield f"table/{kind}/{form}/{rows}", partial(table_work, kind=kind, form=form, rows=rows)
    for form in ["safetensors", "safetensors_mapped", "pth", "npz"]:
        for size in [12, 1000]:
            yield f"weights/{form}/{size}MB", partial(weights_work, form=form, megabytes=size)


def compare(program: str, work: Work) -> str:
    """Alternates the contestants. The first round warms them up."""
    ours: list[float] = []
    theirs: list[list[float]] = [[] for _ in [work.plain, *work.tuned]]
    command = [program, work.kind, str(work.path)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdin and child.stdout
        while len(ours) <= (REPEATS if sum(theirs[0]) < 15 else 1):
            print(file=child.stdin, flush=True)
            seconds, figure, peak = map(float, child.stdout.readline().split())
            ours.append(seconds)
            for times, run in zip(theirs, [work.plain, *work.tuned], strict=True):
                start = time.perf_counter()
                expected = run()
                times.append(time.perf_counter() - start)
                if not math.isclose(figure, expected, abs_tol=work.tolerance):
                    child.kill()
                    sys.exit(f"expected the peer's {expected}, got {figure}")
        # Closing its input would not end it: the loaders' forked workers hold that pipe too.
        child.kill()
    own, plain, *tuned = (statistics.median(times[1:]) for times in [ours, *theirs])
    cells = [f"{peer:.3g} s ({peer / own:.2f}x)" for peer in [plain, min([plain, *tuned])]]
    files = [work.path] if work.path.is_file() else list(work.path.glob("*/0.jpg"))
    return f"{files[0].stat().st_size / 1e6:.2f} | {own:.3g} s | {' | '.join(cells)} | {peak:.0f}"


if __name__ == "__main__":
    print(
        "| Work | File MB | Sconce | Plain peer | Best peer | Peak MB |\n|---|---|---|---|---|---|"
    )
    for name, make in works():
        if re.search("".join(sys.argv[2:]), name):
            with tempfile.TemporaryDirectory() as scratch:
                print(f"| {name} | {compare(sys.argv[1], make(Path(scratch)))} |", flush=True)
