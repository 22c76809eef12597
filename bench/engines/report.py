"""The table and the chart of docs/performance.md."""

from dataclasses import dataclass
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from engines.contest import Contestant

PEERS = ["PyTorch", "torch.compile", "ONNX Runtime", "OpenVINO", "ncnn", "ultralytics"]
SIDES = ["Plain LibTorch", "Tuned LibTorch", *PEERS]
UNITS = [(1.0, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")]
HEADER = (
    f"| Work | Sconce | {' | '.join(SIDES)} | Peak MB, Sconce / tuned |\n"
    + "|---" * (len(SIDES) + 3)
    + "|"
)


@dataclass
class Row:
    title: str
    steps: int
    best: dict[str, Contestant]

    def ratio(self, side: str) -> float:
        return self.best[side].seconds / self.best["Sconce"].seconds

    def __str__(self) -> str:
        own, tuned = self.best["Sconce"], self.best["Tuned LibTorch"]
        seconds = own.seconds / self.steps
        scale, unit = next(u for u in UNITS if seconds * u[0] >= 0.9995)
        time = f"{seconds * scale:.3g} {unit}"
        ratios = [f"{self.ratio(side):.2f}x" if side in self.best else "" for side in SIDES]
        memory = f"{own.megabytes:.0f} / {tuned.megabytes:.0f}"
        return f"| {' | '.join([self.title, time, *ratios, memory])} |"


def draw_chart(rows: list[Row], file: Path) -> None:
    figure = Figure(figsize=(8, 1 + 0.45 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        bars = [(place - 0.2, "Tuned LibTorch", "#1f6fb2", "")]
        if peers := [side for side in PEERS if side in row.best]:
            fastest = min(peers, key=row.ratio)
            bars.append((place + 0.2, fastest, "#e08a1e", f" {fastest}"))
        for height, side, color, name in bars:
            label = "against the fastest other peer" if name else "against tuned LibTorch"
            bar = axes.barh(height, row.ratio(side), 0.4, color=color, label=label)
            axes.bar_label(bar, [f"{row.ratio(side):.2f}x{name}"], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [row.title for row in rows], fontsize=9)
    axes.set_xlabel("How many times as fast Sconce is")
    axes.margins(x=0.25, y=0.01)
    axes.invert_yaxis()
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles[:2], labels[:2], loc="outside upper right", ncols=2, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sconce"}):
        figure.savefig(file, metadata={"Date": None})
