"""Times models beside LibTorch and other engines. Usage: beside_engines.py BENCH [PATTERN]

Without a pattern, it also rewrites the table and the chart of docs/performance.md.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from engines.contest import Contestant, race
from engines.networks import export_yolo
from engines.report import HEADER, Row, draw_chart

HERE = Path(__file__).resolve().parent
OWN_SIDES = {"sconce": "Sconce", "plain": "Plain LibTorch", "tuned": "Tuned LibTorch"}
PYTORCH = {
    "PyTorch": ["eager", "channels_last"],
    "torch.compile": ["compiled channels_last"],
}
ENGINES = {
    "ONNX Runtime": ["onnxruntime"],
    "OpenVINO": ["openvino", "openvino_async"],
    "ncnn": ["ncnn"],
}


@dataclass
class Work:
    name: str
    title: str
    steps: int = 1

    @property
    def tolerance(self) -> float:
        """Training is erratic at first, and int8 is compared with float32."""
        if self.name.startswith("train") or "int8" in self.name:
            return 0.15
        return 0.02 if self.name.startswith("detect") else 1e-4

    @property
    def peers(self) -> dict[str, list[str]]:
        """The ways to run each. The fastest counts."""
        if self.name.startswith("detect"):
            return {"ultralytics": ["pt", "torchscript"]}
        if re.search("int8|script|serve", self.name):
            return {}
        peers = PYTORCH if self.name.startswith("train") else PYTORCH | ENGINES
        if "mlp" in self.name:
            return {side: [ways[0], f"{ways[0]} one_thread"] for side, ways in peers.items()}
        return peers


WORKS = [
    Work("train/mlp/fit/32", "MLP epoch, batch 32"),
    Work("train/mlp/fit/256", "MLP epoch, batch 256"),
    Work("train/mlp/fit/40000", "MLP epoch, batch 40,000"),
    Work("train/lenet/64", "LeNet step, batch 64", 20),
    Work("train/cnn/64", "Two-conv CNN step, batch 64", 20),
    Work("train/resnet18/16", "ResNet-18 step, batch 16", 2),
    Work("predict/mlp/1", "MLP predict, batch 1"),
    Work("predict/resnet18/1", "ResNet-18 predict, batch 1"),
    Work("predict/resnet18/16", "ResNet-18 predict, batch 16"),
    Work("predict/resnet50/1", "ResNet-50 predict, batch 1"),
    Work("predict/mobilenet_v2/1", "MobileNetV2 predict, batch 1"),
    Work("detect/yolo11n", "YOLO11n, JPEG to boxes"),
    Work("predict/resnet18_int8/1", "ResNet-18 in int8, batch 1"),
    Work("predict/resnet50_int8/1", "ResNet-50 in int8, batch 1"),
    Work("train/resnet18_script/16", "ResNet-18 step from TorchScript", 2),
    Work("serve/mlp/16x1000", "MLP request, 16 clients", 16000),
    Work("serve/transformer_16x64/16x100", "Transformer request, 16 clients", 1600),
]


def measure(bench: str, work: Work, folder: Path) -> Row:
    if work.name.startswith("detect"):
        export_yolo(folder)
    serve: list[str | Path] = [bench, f"^{work.name}$", "--folder", folder, "--serve"]
    listing = subprocess.check_output([*serve, "list"], text=True)
    contestants = [
        Contestant(OWN_SIDES[side], [*serve, str(number)])
        for number, side in enumerate(re.findall("^> (.*)", listing, re.MULTILINE))
    ]
    python: list[str | Path] = [sys.executable, "-B", "-W", "ignore", "-m", "engines.peers"]
    contestants += [
        Contestant(side, [*python, work.name, way, folder])
        for side, ways in work.peers.items()
        for way in ways
    ]
    race(contestants, folder, work.tolerance)
    slowest_first = sorted(contestants, key=lambda contestant: -contestant.seconds)
    return Row(work.title, work.steps, {c.side: c for c in slowest_first})


def publish(rows: list[Row]) -> None:
    page = HERE.parent / "docs/performance.md"
    chart = "![The table's ratios as bars](performance.svg)\n\n"
    table = "\n".join([HEADER, *map(str, rows)]) + "\n"
    old = rf"({re.escape(chart)})?\| Work \| Sconce \| Plain LibTorch \|.*\n(\|.*\n)*"
    page.write_text(re.sub(old, chart + table, page.read_text("utf-8")), "utf-8")
    draw_chart(rows, page.with_suffix(".svg"))


def main(bench: str, pattern: str) -> None:
    os.environ["PYTHONPATH"] = os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")])
    # Where glibc's limits end up in a long program. Lower ones cost the peers page faults.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(32 << 20), MALLOC_TRIM_THRESHOLD_=str(64 << 20))
    rows: list[Row] = []
    for work in WORKS:
        if re.search(pattern, work.name):
            if not rows:
                print(HEADER)
            with tempfile.TemporaryDirectory() as scratch:
                rows.append(measure(bench, work, Path(scratch)))
            print(rows[-1], flush=True)
    if not pattern:
        publish(rows)


if __name__ == "__main__":
    main(sys.argv[1], "".join(sys.argv[2:]))
