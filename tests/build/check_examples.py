"""Runs the examples as a user would. Usage: check_examples.py FOLDER_OF_PROGRAMS"""

import gzip
import json
import os
import pty
import random
import re
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
import zlib
from pathlib import Path
from xml.etree import ElementTree

PROGRAMS = Path(sys.argv.pop(1)).resolve()
SAMPLE = Path(__file__).resolve().parents[2] / "examples/data/fashion-mnist"
FULL_DATA = Path("/usr/share/datasets/fashion-mnist")


def grey_png(pixels: bytes, side: int) -> bytes:
    rows = b"".join(b"\0" + pixels[y * side : (y + 1) * side] for y in range(side))
    chunks = [
        b"IHDR" + struct.pack(">IIB4x", side, side, 8),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


class Examples(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, name: str, *flags: str | Path) -> subprocess.CompletedProcess[str]:
        command = [PROGRAMS / name, *flags]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def figure(self, label: str, name: str, *flags: str | Path) -> float:
        done = self.start(name, *flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        return float(re.findall(rf"^{label} ([\d.]+)", done.stdout, re.MULTILINE)[0])

    def test_train_mnist_learns_saves_and_repeats_itself(self) -> None:
        def weights(*flags: str) -> bytes:
            self.assertGreater(self.figure("accuracy", "train_mnist", "--device=cpu", *flags), 0.8)
            return (self.folder / "output/mlp.safetensors").read_bytes()

        self.assertEqual(weights(), weights())
        self.assertNotEqual(weights(), weights("--seed", "1"))

    def test_kills_at_any_moment_change_nothing(self) -> None:
        flags = ["--device=cpu", "--batch-size=4", "--epochs=8"]
        self.figure("accuracy", "train_mnist", *flags, "--output=whole")
        checkpoints = self.folder / "output/checkpoints"
        delays = random.Random(1)
        for kill in range(6):
            known = set(checkpoints.glob("*"))
            command = [str(PROGRAMS / "train_mnist"), *flags, "--resume"]
            quiet = subprocess.DEVNULL
            with subprocess.Popen(command, cwd=self.folder, stdout=quiet, stderr=quiet) as child:
                # A new name is nearly always a checkpoint in mid-write.
                while child.poll() is None and set(checkpoints.glob("*")) <= known:
                    pass
                time.sleep(delays.uniform(0, 0.1) if kill % 2 else 0)
                child.kill()
            if kill == 0:
                self.assertEqual(child.returncode, -signal.SIGKILL)
        self.figure("accuracy", "train_mnist", *flags, "--resume")
        whole, resumed = (self.folder / name / "mlp.safetensors" for name in ["whole", "output"])
        self.assertEqual(whole.read_bytes(), resumed.read_bytes())
        self.assertEqual(len(list(checkpoints.iterdir())), 2)

    def test_the_others_learn_the_sample(self) -> None:
        self.assertGreater(self.figure("accuracy", "train_cnn"), 0.85)
        self.assertEqual(len(ElementTree.parse(self.folder / "output/cnn.svg").findall("{*}g")), 2)
        self.assertGreater(self.figure("accuracy", "train_lstm"), 0.75)
        self.assertLess(self.figure("RMSE", "train_autoencoder"), 0.14)
        self.assertGreater(self.figure("accuracy", "train_resnet"), 0.78)

    @unittest.skipUnless(FULL_DATA.is_dir(), "needs Debian's dataset-fashion-mnist")
    def test_the_main_job_on_all_the_data(self) -> None:
        self.assertGreater(self.figure("accuracy", "train_mlp", FULL_DATA, "out"), 0.84)
        flags = ["--data", str(FULL_DATA), "--batch-size", "40000", "--epochs", "10"]
        self.assertGreater(self.figure("accuracy", "train_mnist", *flags), 0.65)

    @unittest.skipUnless(FULL_DATA.is_dir(), "needs Debian's dataset-fashion-mnist")
    def test_the_cnn_on_all_the_data(self) -> None:
        self.assertGreater(self.figure("accuracy", "train_cnn", "--data", FULL_DATA), 0.91)

    def test_train_image_folder_learns_pictures_of_clothes(self) -> None:
        pixels = gzip.decompress((SAMPLE / "train-images-idx3-ubyte.gz").read_bytes())[16:]
        labels = gzip.decompress((SAMPLE / "train-labels-idx1-ubyte.gz").read_bytes())[8:]
        for i, label in enumerate(labels[:1500]):
            if name := {1: "trouser", 7: "sneaker", 8: "bag"}.get(label):
                (self.folder / "photos" / name).mkdir(parents=True, exist_ok=True)
                (self.folder / f"photos/{name}/{i}.PNG").write_bytes(
                    grey_png(pixels[784 * i : 784 * (i + 1)], 28)
                )
        (self.folder / "photos/.DS_Store").touch()
        done = self.start("train_image_folder", "photos", "--epochs=6")
        self.assertRegex(done.stdout, r"accuracy (1|0\.9)", done.stderr)
        self.assertEqual(json.loads(done.stdout[done.stdout.index("[") :])[0]["className"], "bag")
        self.assertIn("expected DIR", self.start("train_image_folder").stderr)

    def test_train_table_learns_classes_and_numbers(self) -> None:
        draw = random.Random(1)
        lines = ["Flats", "", "Area;Town;Price;Dear"]
        for _ in range(600):
            area, town = draw.uniform(20, 120), draw.choice(["Bonn", "Köln"])
            price = area * 3000 + (town == "Köln") * 90000
            lines += [f"{area:.1f};{town};{price:.2f};{price > 250000}".replace(".", ",")]
        (self.folder / "flats.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
        self.assertGreater(
            self.figure("accuracy", "train_table", "flats.csv", "--label=dear", "--ignore=price"),
            0.95,
        )
        output = self.start("train_table", "flats.csv", "--label", "price").stdout.split()
        self.assertLess(float(output[output.index("RMSE") + 1]), 5000)
        self.assertAlmostEqual(float(output[-1]), float(output[-2].rstrip(":")), delta=15000)
        self.assertIn("only Area, Town", self.start("train_table", "flats.csv", "--label=x").stderr)

    def test_a_terminal_gets_a_bar(self) -> None:
        terminal, program_side = pty.openpty()
        command = [str(PROGRAMS / "train_mnist"), "--epochs=1"]
        subprocess.run(
            command, cwd=self.folder, stdout=program_side, stderr=program_side, check=True
        )
        self.assertRegex(os.read(terminal, 4096).decode(), r"\[ +\] 1/157")

    def test_bad_flags_are_explained(self) -> None:
        self.assertIn("--batch-size N", self.start("train_mnist", "--help").stdout)
        for flag in ["--epochs=2x", "--batch-size=0", "--device=gpu", "--data=nowhere", "--bad"]:
            done = self.start("train_mnist", flag)
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, f"^error: .*expected.*{flag.split('=')[-1]}")


if __name__ == "__main__":
    unittest.main()
