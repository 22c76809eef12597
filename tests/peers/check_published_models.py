"""Compares the zoo with torchvision, and models from the hub with timm and transformers."""

import copy
import json
import re
import unittest
from collections.abc import Callable
from pathlib import Path

from peer_support import BUILD, PeerTest

# isort: split
# These read the cache's place as they load.
import numpy as np
import timm
import torch
import transformers
from PIL import Image, ImageDraw
from torchvision import models

CLASSIFY = BUILD / "examples/classify_image"


def draw(file: Path, shape: str, seed: int) -> Path:
    random = np.random.default_rng(seed)
    picture = Image.fromarray(random.integers(256, size=(4, 5, 3), dtype=np.uint8))
    picture = picture.resize((401, 300))
    x, y, side = random.integers([80, 30, 130], [150, 70, 200]).tolist()
    colour = tuple(random.integers(256, size=3).tolist())
    getattr(ImageDraw.Draw(picture), shape)((x, y, x + side, y + side), colour, "black", 5)
    file.parent.mkdir(parents=True, exist_ok=True)
    picture.save(file)
    return file


class PublishedModels(PeerTest):
    def test_zoo_has_torchvisions_outputs_and_gradients(self) -> None:
        nets = {f"resnet{n}": models.get_model(f"resnet{n}") for n in [18, 34, 50, 101, 152]}
        nets |= {f"mobilenet{w}": models.mobilenet_v2(width_mult=w) for w in [0.35, 1, 1.4]}
        nets["vit"] = models.VisionTransformer(32, 8, 2, 4, 32, 48)
        torch.nn.init.normal_(nets["vit"].heads.head.weight)
        for name, net in nets.items():
            with self.subTest(name):
                for _ in range(2):
                    net(torch.randn(8, 3, 32, 32))  # Moves the running statistics.
                x = torch.randn(2, 3, 32, 32)
                (logits := net.eval()(x)).square().sum().backward()
                torch.save(net.state_dict(), self.folder / "net.pth")
                found = self.arrays_from("zoo", name, self.folder / "net.pth", self.saved(x))
                expected = {"0": logits.detach()} | {k: p.grad for k, p in net.named_parameters()}
                self.assertEqual(found.keys(), expected.keys())
                for key, values in expected.items():
                    # A ReLU that rounding tips over changes a few gradients.
                    limit = 1e-4 if key == "0" else 2e-2
                    self.assertLessEqual((found[key] - values).norm(), limit * values.norm(), key)

    def test_training_has_the_gradients_of_float64(self) -> None:
        x, file = torch.randn(6, 3, 64, 64), self.folder / "net.pt"

        def gradients(net: torch.nn.Module, images: torch.Tensor) -> dict[str, torch.Tensor]:
            net(images).square().sum().backward()
            return {name: weight.grad for name, weight in net.named_parameters()}

        def gap(found: dict[str, torch.Tensor], exact: dict[str, torch.Tensor]) -> float:
            flat = [torch.cat([side[name].flatten() for name in exact]) for side in (found, exact)]
            return float((flat[0] - flat[1]).norm() / flat[1].norm())

        nets = {"resnet18": models.resnet18(), "mobilenet1": models.mobilenet_v2(dropout=0.0)}
        for name, net in nets.items():
            exact = gradients(copy.deepcopy(net).double(), x.double())
            own = gap(gradients(copy.deepcopy(net), x), exact)
            forms = {"script": torch.jit.script(net), "trace": torch.jit.trace(net, x)}
            for form in [name, *forms]:
                with self.subTest(f"{name} {form}"):
                    if form in forms:
                        forms[form].save(file)
                    else:
                        torch.save(net.state_dict(), file)
                    kind = "script" if form in forms else name
                    found = gap(self.arrays_from("train", kind, file, self.saved(x)), exact)
                    print(name, form, "differs by", found, "and PyTorch's float32 by", own)
                    self.assertLess(found, 2e-2)  # About 5e-5, unless a ReLU tips over.
                    self.assertIn("+ Relu", self.printed)

    def compare(
        self,
        name: str,
        prepare: Callable[[Image.Image], torch.Tensor],
        classify: Callable[[torch.Tensor], torch.Tensor],
        embed: Callable[[torch.Tensor], torch.Tensor],
        labels: list[str],
    ) -> None:
        source = f"hf://{name}"
        file = draw(self.folder / "picture.jpg", "ellipse", 1)
        x = prepare(Image.open(file))
        with torch.no_grad():
            logits, features = classify(x), embed(x)[0]
        found = self.arrays_from("predict", source, self.saved(x))["0"]
        print(name, "logits differ by", float((found - logits).abs().max()))
        torch.testing.assert_close(found, logits, rtol=0, atol=1e-3)

        best = logits[0].softmax(0).topk(5)
        top = json.loads(self.output_of(CLASSIFY, source, file))
        self.assertEqual([item["className"] for item in top], [labels[i] for i in best.indices])
        np.testing.assert_allclose([item["probability"] for item in top], best.values, rtol=0.03)
        embedding = self.arrays_from("embed", source, file)["0"]
        self.assertGreater(torch.cosine_similarity(embedding, features, 0), 0.999)

    def compare_with_timm(self, name: str) -> None:
        net = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
        self.compare(
            name,
            lambda picture: transform(picture)[None],
            net,
            lambda x: net.forward_head(net.forward_features(x), pre_logits=True),
            models.ResNet18_Weights.DEFAULT.meta["categories"],
        )

    def test_resnets(self) -> None:
        self.compare_with_timm("timm/resnet18.a1_in1k")
        self.compare_with_timm("timm/resnet50.a1_in1k")

    def test_vit(self) -> None:
        name = "google/vit-base-patch16-224"
        net = transformers.AutoModelForImageClassification.from_pretrained(name)
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        self.compare(
            name,
            lambda picture: processor(picture, return_tensors="pt").pixel_values,
            lambda x: net(x).logits,
            lambda x: net.vit(x).last_hidden_state[:, 0],
            [net.config.id2label[i] for i in range(1000)],
        )

    def test_fine_tune(self) -> None:
        shapes = ["ellipse", "rectangle"]
        for seed in range(60):
            draw(self.folder / f"set/{shapes[seed % 2]}/{seed}.jpg", shapes[seed % 2], seed)
        flags = ["--output", str(self.folder / "out"), "--epochs", "2", "--batch-size", "8"]
        output = self.output_of(BUILD / "examples/fine_tune", self.folder / "set", *flags)
        self.assertGreater(float(re.findall(r"accuracy ([\d.]+)", output)[0]), 0.9)
        for shape in shapes:
            file = draw(self.folder / "new.jpg", shape, 100)
            top = json.loads(self.output_of(CLASSIFY, self.folder / "out", file))
            self.assertEqual(top[0]["className"], shape)


if __name__ == "__main__":
    unittest.main()
