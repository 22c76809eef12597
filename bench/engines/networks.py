"""The benchmarks' networks in PyTorch, with the weights and data that the C++ side wrote."""

import os
from pathlib import Path

import numpy as np
import torch
import torchvision
from beside_python import photo
from PIL import Image
from torch import nn


def small_network(name: str) -> list[nn.Module]:
    def dense(*widths: int) -> list[nn.Module]:
        pairs = zip(widths, widths[1:], strict=False)
        return [nn.Flatten(), *[m for p in pairs for m in (nn.Linear(*p), nn.ReLU(True))][:-1]]

    def pooled(*layers: nn.Module) -> list[nn.Module]:
        return [*layers, nn.ReLU(True), nn.MaxPool2d(2)]

    if name == "lenet":
        first, second = nn.Conv2d(1, 6, 5, padding=2), nn.Conv2d(6, 16, 5)
        return pooled(first) + pooled(second) + dense(400, 120, 84, 10)
    if name == "cnn":
        first, second = nn.Conv2d(1, 32, 3, padding=1), nn.Conv2d(32, 64, 3, padding=1)
        layers = pooled(first, nn.BatchNorm2d(32)) + pooled(second, nn.BatchNorm2d(64))
        return layers + dense(3136, 128, 10)
    return dense(784, 128, 64, 10)


def load(name: str, folder: Path) -> tuple[nn.Module, list[torch.Tensor]]:
    """The network, and its inputs and any labels."""
    is_small = name in ["mlp", "lenet", "cnn"]
    net = nn.Sequential(*small_network(name)) if is_small else torchvision.models.get_model(name)
    arrays = [torch.from_numpy(array) for array in np.load(folder / "materials.npz").values()]
    net.load_state_dict(dict(zip(net.state_dict(), arrays, strict=False)))
    return net, arrays[len(net.state_dict()) :]


def keep_ultralytics_offline(folder: Path) -> None:
    """Or it would install packages, and send figures on its use."""
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    os.environ["YOLO_CONFIG_DIR"] = str(folder)
    # Importing it would otherwise hold this process and its children to one thread.
    os.environ.setdefault("OMP_NUM_THREADS", str(len(os.sched_getaffinity(0))))


def export_yolo(folder: Path) -> None:
    """An untrained YOLO11n that finds 100 candidates in a square photo, as in a busy scene."""
    keep_ultralytics_offline(folder)
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    (folder / "photo.jpg").write_bytes(photo(640, 640, 92))
    pixels = torch.from_numpy(np.array(Image.open(folder / "photo.jpg"))).permute(2, 0, 1) / 255
    torch.manual_seed(1)
    net = DetectionModel("yolo11n.yaml", verbose=False)
    with torch.no_grad():
        # Without the photo's own statistics, its values would fade to nothing on their way.
        for norm in [part for part in net.modules() if isinstance(part, nn.BatchNorm2d)]:
            norm.momentum = 1
        net.train()(pixels[None])
        best = net.eval()(pixels[None])[0][0, 4:].amax(0).logit()
        for branch in net.model[-1].cv3:
            branch[-1].bias += torch.tensor(0.25).logit() - best.topk(100).values[-1]
    torch.save({"model": net, "train_args": {}}, folder / "yolo11n.pt")
    YOLO(folder / "yolo11n.pt").export(format="torchscript", imgsz=640)
