"""Times contestants that each run in a process of their own.

A contestant does its work once, saves result.npy and says "> ready". Then, for each number of
seconds that it reads, it works that long, and says "> MEDIAN_SECONDS PEAK_MEGABYTES".
"""

import statistics
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

ROUNDS = 5
SECONDS_A_ROUND = 0.3
# Idle OpenMP and ONNX Runtime threads spin for a while, which would slow the next contestant.
PAUSE = 0.25


@dataclass
class Contestant:
    side: str
    command: list[str | Path]
    times: list[float] = field(default_factory=list)
    megabytes: float = 0

    @property
    def seconds(self) -> float:
        """The first round only warms up."""
        return statistics.median(self.times[1:])


def answer_of(child: subprocess.Popen[str]) -> list[str]:
    assert child.stdout
    for line in child.stdout:
        if line.startswith("> "):
            return list(line.split()[1:])
    raise RuntimeError(f"expected an answer from {child.args!r}, got its end")


def race(contestants: list[Contestant], folder: Path, tolerance: float) -> None:
    """Checks each result against the first contestant's, and then has them take turns."""
    with ExitStack() as stack:
        children, results = [], []
        for contestant in contestants:
            child = subprocess.Popen(
                contestant.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
            answer_of(child)
            results.append(np.load(folder / "result.npy").astype(float).ravel())
            gap = np.abs(results[-1] - results[0]).max() / np.abs(results[0]).max()
            if not gap <= tolerance:
                raise RuntimeError(f"the result of {contestant.side} differs by {gap}")
        for _ in range(1 + ROUNDS):
            for contestant, child in zip(contestants, children, strict=True):
                time.sleep(PAUSE)
                print(SECONDS_A_ROUND, file=child.stdin, flush=True)
                seconds, contestant.megabytes = map(float, answer_of(child))
                contestant.times.append(seconds)
