"""Runs what today's PyTorch exports, and has NumPy read what Sconce writes."""

import os
import subprocess
import unittest
from pathlib import Path

import numpy as np
import torch
from peer_support import DRIVER, PeerTest
from torch import nn


class Net(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(2, 3)

    def forward(self, x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.linear(x), x.sum(1, keepdim=True) + y


def inputs(rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.randn(2, rows).t(), torch.randint(9, (rows, 4))


class Programs(PeerTest):
    def check(self, net: nn.Module, file: Path) -> None:
        for given in map(inputs, [1, 5]):
            outputs = self.arrays_from("predict", file, self.saved(*given))
            torch.testing.assert_close(tuple(outputs.values()), net(*given))

    def refusal(self, file: Path, *given: torch.Tensor, **environment: str) -> str:
        command = [DRIVER, Path("predict"), file, self.saved(*given), self.folder / "out.npz"]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        self.assertEqual(done.returncode, 1)
        return done.stderr

    def test_torchscript(self) -> None:
        net = Net().eval()
        script = torch.jit.script(net)
        for program in [script, torch.jit.freeze(script), torch.jit.trace(net, inputs(3))]:
            program.save(self.folder / "model.bin")
            self.check(net, self.folder / "model.bin")

    def test_package(self) -> None:
        net = Net()
        rows = {0: torch.export.Dim("rows", max=64)}
        x, y = inputs(3)
        program = torch.export.export(net, (x.contiguous(), y), dynamic_shapes=(rows, rows))
        torch._inductor.aoti_compile_and_package(program, package_path=str(self.folder / "a.pt2"))
        file = (self.folder / "a.pt2").rename(self.folder / "model.bin")
        self.check(net, file)
        for given, description in [
            ((x.double(), y), "float64 (3, 2)"),
            ((torch.ones(3, 3), y), "float32 (3, 3)"),
            ((x, y[:2]), "float32 (3, 2) and int64 (2, 4)"),
            (inputs(65), "float32 (65, 2)"),
            ((x,), "float32 (3, 2)"),
        ]:
            message = self.refusal(file, *given)
            self.assertIn("expected float32 (1 to 64, 2) and int64 (1 to 64, 4)", message)
            self.assertIn(f"got {description}", message)
        if torch.backends.cpu.get_cpu_capability().startswith("AVX"):
            self.assertIn("needs AVX", self.refusal(file, x, y, ATEN_CPU_CAPABILITY="default"))

    def test_numpy(self) -> None:
        values = np.arange(24).reshape(2, 3, 4).transpose(2, 0, 1)
        arrays = {f"é {kind}": values.astype(kind) for kind in "?bBhHiIlLefdFD"}
        arrays |= {"scalar": np.array(1.5), "empty": np.zeros((0, 2)), "large": np.arange(3e5)}
        np.savez_compressed(self.folder / "in.npz", **arrays)
        expected = {name: torch.from_numpy(array) for name, array in arrays.items()}
        found = self.arrays_from("convert", self.folder / "in.npz")
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
        np.save(self.folder / "in.npy", values)
        self.output_of(DRIVER, "convert", self.folder / "in.npy", self.folder / "out.npy")
        np.testing.assert_array_equal(np.load(self.folder / "out.npy"), values, strict=True)


if __name__ == "__main__":
    unittest.main()
