"""One other engine as a contestant. Usage: python -m engines.peers WORK VARIANT FOLDER"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from engines.networks import keep_ultralytics_offline, load

CORES = len(os.sched_getaffinity(0))
Run = Callable[[], object]


def pytorch(net: nn.Module, variant: str) -> Callable[[torch.Tensor], torch.Tensor]:
    if "channels_last" in variant:
        net = net.to(memory_format=torch.channels_last)
    if "one_thread" in variant:
        torch.set_num_threads(1)
    forward: Callable[[torch.Tensor], torch.Tensor] = net
    if "compiled" in variant:
        forward = torch.compile(net, options={"freezing": not net.training})
    return forward


def train(net: nn.Module, data: list[torch.Tensor], batch: int, variant: str) -> Run:
    features, labels = data
    forward = pytorch(net, variant)
    optimizer = torch.optim.Adam(net.parameters(), fused=True)

    def epoch() -> float:
        total = 0.0
        for rows in torch.randperm(len(labels)).split(batch):
            optimizer.zero_grad()
            logits = forward(features.index_select(0, rows))
            loss = nn.functional.cross_entropy(logits, labels.index_select(0, rows))
            loss.backward()
            optimizer.step()
            total += loss.item() * len(rows)
        return total / len(labels)

    torch.manual_seed(4)
    return epoch


def onnx_file(net: nn.Module, x: torch.Tensor, folder: Path) -> Path:
    torch.onnx.export(net, (x,), folder / "net.onnx", input_names=["x"], dynamo=False)
    return folder / "net.onnx"


def onnx_runtime(net: nn.Module, x: torch.Tensor, folder: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(onnx_file(net, x, folder), options)
    feed = {"x": x.numpy()}
    return lambda: session.run(None, feed)[0]


def open_vino(net: nn.Module, x: torch.Tensor, folder: Path, threads: int, waits: bool) -> Run:
    # Its converter, which importing the package also loads, would send figures on its use.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    # It would choose bfloat16 where the processor has it.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    compiled = openvino.Core().compile_model(onnx_file(net, x, folder), "CPU", settings)
    request = compiled.create_infer_request()
    request.set_input_tensor(openvino.Tensor(x.numpy()))

    def run() -> object:
        request.start_async()
        request.wait()
        return request.get_output_tensor().data

    return run if waits else lambda: request.infer(share_outputs=True)[0]


def ncnn_net(net: nn.Module, x: torch.Tensor, folder: Path, threads: int) -> Run:
    import ncnn
    import pnnx

    os.chdir(folder)
    torch.jit.trace(net, x[:1]).save("net.pt")
    subprocess.run(
        [pnnx.EXEC_PATH, "net.pt", f"inputshape={list(x[:1].shape)}".replace(" ", ""), "fp16=0"],
        check=True,
        capture_output=True,
    )
    engine = ncnn.Net()
    engine.opt.num_threads = threads
    engine.opt.use_bf16_storage = engine.opt.use_fp16_storage = False
    engine.opt.use_fp16_packed = engine.opt.use_fp16_arithmetic = False
    engine.load_param("net.ncnn.param")
    engine.load_model("net.ncnn.bin")
    records = list(x.numpy())

    def one(record: object) -> object:  # It has no batch axis.
        with engine.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(record))
            return np.array(extractor.extract("out0")[1])

    return lambda: [one(record) for record in records]


def predict(net: nn.Module, x: torch.Tensor, variant: str, folder: Path) -> Run:
    engines: dict[str, Callable[[nn.Module, torch.Tensor, Path, int], Run]] = {
        "onnxruntime": onnx_runtime,
        "openvino": partial(open_vino, waits=False),
        "openvino_async": partial(open_vino, waits=True),
        "ncnn": ncnn_net,
    }
    if engine := engines.get(variant.split()[0]):
        return engine(net, x, folder, 1 if "one_thread" in variant else CORES)
    torch.set_grad_enabled(False)
    forward = pytorch(net, variant)
    return lambda: forward(x)


def detect(variant: str, folder: Path) -> Run:
    keep_ultralytics_offline(folder)
    from ultralytics import YOLO

    model = YOLO(folder / f"yolo11n.{variant}", "detect")
    model(folder / "photo.jpg", verbose=False)
    torch.set_num_threads(CORES)  # Its first call leaves one core unused.
    return lambda: model(folder / "photo.jpg", verbose=False)[0].boxes.conf[:10]


def prepare(work: str, variant: str, folder: Path) -> Run:
    kind, name, *_ = work.split("/")
    if kind == "detect":
        return detect(variant, folder)
    net, data = load(name, folder)
    if kind == "train":
        return train(net, data, int(work.split("/")[-1]), variant)
    return predict(net.eval(), data[0], variant, folder)


def serve(run: Run, folder: Path) -> None:
    np.save(folder / "result.npy", np.asarray(run()))
    print("> ready", flush=True)
    for wanted in map(float, sys.stdin):
        times: list[float] = []
        end = time.perf_counter() + wanted
        while (start := time.perf_counter()) < end:
            run()
            times.append(time.perf_counter() - start)
        peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
        print(">", statistics.median(times), float(peak) * 1024 / 1e6, flush=True)


if __name__ == "__main__":
    serve(prepare(sys.argv[1], sys.argv[2], Path(sys.argv[3])), Path(sys.argv[3]))
