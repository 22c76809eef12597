"""Compares detect_objects with Ultralytics, on a YOLO11n that it trains briefly on drawn shapes."""

import json
import os
import unittest

import numpy as np
import torch
from peer_support import BUILD, PeerTest
from PIL import Image, ImageDraw

# Or it would install packages, and send figures on its use.
os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(BUILD)}

from ultralytics import YOLO  # noqa: E402
from ultralytics.cfg import get_cfg  # noqa: E402
from ultralytics.nn.tasks import DetectionModel  # noqa: E402

NAMES = {0: 'red "disc"', 1: "carré vert"}
SIDE = 96


def scene(width: int, height: int, random: np.random.Generator) -> tuple[Image.Image, torch.Tensor]:
    """Also gives each shape's class, centre and size, in fractions of the picture."""
    picture = Image.fromarray(random.integers(90, 140, (height, width, 3), dtype=np.uint8))
    pen, rows = ImageDraw.Draw(picture), []
    for _ in range(random.integers(2, 4)):
        kind, side = int(random.integers(2)), max(width, height) * random.uniform(0.15, 0.35)
        x, y = random.uniform(0, [width - side, height - side])
        (pen.rectangle if kind else pen.ellipse)((x, y, x + side, y + side), ["red", "lime"][kind])
        rows.append([kind, x + side / 2, y + side / 2, side, side])
    return picture, torch.tensor(rows).float() / torch.tensor([1, width, height, width, height])


def train(steps: int) -> DetectionModel:
    random = np.random.default_rng(0)
    net = DetectionModel("yolo11n.yaml", nc=2, verbose=False)
    net.args, net.names = get_cfg(), NAMES
    optimizer = torch.optim.Adam(net.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps)
    for _ in range(steps):
        pictures, shapes = zip(*(scene(SIDE, SIDE, random) for _ in range(8)), strict=True)
        batch = {
            "img": torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255,
            "batch_idx": torch.cat([torch.full([len(s)], i) for i, s in enumerate(shapes)]),
            "cls": torch.cat(shapes)[:, :1],
            "bboxes": torch.cat(shapes)[:, 1:],
        }
        net.loss(batch)[0].sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return net.eval()


class Detection(PeerTest):
    def compare(self, export: str, sizes: list[tuple[int, int]], **settings: object) -> None:
        random = np.random.default_rng(1)
        for size in sizes:
            file = self.folder / "pictures/{}x{}.jpg".format(*size)
            file.parent.mkdir(exist_ok=True)
            scene(*size, random)[0].save(file)
            expected = YOLO(export, "detect")(file, verbose=False, **settings)[0].boxes
            program = BUILD / "examples/detect_objects"
            found = json.loads(self.output_of(program, export, file, self.folder / "out.png"))
            self.assertGreater(len(expected), 0, size)
            self.assertEqual(len(found), len(expected), size)
            boxes = torch.tensor([item["boundingBox"]["rect"] for item in found])
            # Two of nearly one probability may change places.
            gaps, nearest = torch.cdist(expected.xyxy, boxes.float(), p=float("inf")).min(1)
            print(size, len(found), "boxes differ by", float(gaps.max()))
            self.assertLess(gaps.max(), 1, size)
            for i, label, probability in zip(nearest, expected.cls, expected.conf, strict=True):
                self.assertEqual(found[i]["className"], NAMES[int(label)])
                self.assertAlmostEqual(found[i]["probability"], float(probability), delta=0.02)

    def test_boxes(self) -> None:
        torch.save({"model": train(250), "train_args": {}}, self.folder / "shapes.pt")
        model = YOLO(self.folder / "shapes.pt")
        sizes = [(640, 480), (360, 640), (333, 517), (1001, 603), (96, 96), (61, 47)]
        self.compare(model.export(format="torchscript", imgsz=SIDE), sizes, imgsz=SIDE)
        export = model.export(format="torchscript", imgsz=[96, 128])
        self.compare(export, sizes, imgsz=[96, 128])

        drawn = self.folder / "drawn"
        self.output_of(BUILD / "examples/detect_objects", export, self.folder / "pictures", drawn)
        self.assertEqual({Image.open(file).size for file in drawn.iterdir()}, set(sizes))


if __name__ == "__main__":
    unittest.main()
