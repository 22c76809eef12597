"""What the checks of models share. Each takes the build directory as its argument."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch

BUILD = Path(sys.argv.pop(1)).resolve()
DRIVER = BUILD / "tests/run_for_peers"
os.environ |= {"SCONCE_CACHE_DIR": str(BUILD / "cache"), "HF_HOME": str(BUILD / "cache/python")}


class PeerTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        torch.manual_seed(0)

    def output_of(self, *command: str | Path) -> str:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def arrays_from(self, *words: str | Path) -> dict[str, torch.Tensor]:
        self.printed = self.output_of(DRIVER, *words, self.folder / "out.npz")
        with np.load(self.folder / "out.npz") as arrays:
            return {name: torch.from_numpy(arrays[name]) for name in arrays}

    def saved(self, *inputs: torch.Tensor) -> Path:
        torch.save(inputs, self.folder / "in")
        return self.folder / "in"
