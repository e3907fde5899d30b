"""Real models whose branches, loops and sizes only a run settles. ONNX Runtime is their oracle."""

import subprocess
import sys
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torchvision.models import detection

from .runtime import Array

# Only the model's file is taken from the package, so nothing of it is installed.
_SILERO_VERSION = "6.3"


@dataclass(frozen=True)
class RunTimeModel:
    name: str
    path: Path
    # Each is a list of feeds that are run in order.
    streams: list[list[dict[str, Array]]]
    # The inputs that take an output of the stream's previous run, with that output.
    carried: dict[str, str]
    # The output whose first size must be 0 in some runs and not in others.
    detections: str | None = None


def _silero_file(folder: Path) -> Path:
    path = folder / f"silero_vad-{_SILERO_VERSION}.onnx"
    if not path.exists():
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", f"--dest={folder}"]
        subprocess.check_call(
            [sys.executable, "-m", "pip", *download, f"silero-vad=={_SILERO_VERSION}"]
        )
        with zipfile.ZipFile(folder / f"silero_vad-{_SILERO_VERSION}-py3-none-any.whl") as wheel:
            path.write_bytes(wheel.read("silero_vad/data/silero_vad.onnx"))
    return path


def _chunks(rate: int, batch: int) -> list[dict[str, Array]]:
    """A noisy vowel in chunks of 32 ms, each with the 4 ms before it, as the model expects."""
    count, step, context = 4, rate * 32 // 1000, rate * 4 // 1000
    random = np.random.default_rng(rate + batch)
    phase = 2 * np.pi * np.arange(count * step + context) / rate
    pitch = random.uniform(100, 200, (batch, 1))
    sound = sum(np.sin(k * pitch * phase) / k for k in range(1, 16)) / 5
    sound = (sound + random.normal(0, 0.01, (batch, len(phase)))).astype(np.float32)
    rest = {"sr": np.array(rate), "state": np.zeros((2, batch, 128), np.float32)}
    return [rest | {"input": sound[:, i * step : (i + 1) * step + context]} for i in range(count)]


def _take_variance(norm: torch.nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
    norm.running_var = torch.full([norm.num_features], float(inputs[0].var()))


def _detector(example: torch.Tensor) -> torch.nn.Module:
    """Random weights, scaled so that noise has clear detections and a flat grey image has none."""
    torch.manual_seed(0)
    model = detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None,
        num_classes=4,
        image_mean=[0.5] * 3,
        image_std=[0.25] * 3,
        rpn_post_nms_top_n_test=40,
        box_score_thresh=0.5,
    )
    # The batch norms take the example's variances, and no means, so that grey gives only zeros.
    norms = [x for x in model.modules() if isinstance(x, torch.nn.BatchNorm2d)]
    model.eval()
    with torch.no_grad():
        hooks = [norm.register_forward_pre_hook(_take_variance) for norm in norms]
        model([example])
        for hook in hooks:
            hook.remove()
        model.rpn.head.cls_logits.weight *= 20
        model.roi_heads.box_predictor.cls_score.weight *= 8
        model.roi_heads.box_predictor.cls_score.bias.zero_()
        for layer in (model.roi_heads.box_head.fc6, model.roi_heads.box_head.fc7):
            layer.bias.zero_()
    return model


def _detector_file(folder: Path, example: Array) -> Path:
    path = folder / "faster-rcnn.onnx"
    if not path.exists():
        image = torch.from_numpy(example)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                _detector(image),
                ([image],),
                path,
                input_names=["image"],
                output_names=["boxes", "labels", "scores"],
                dynamic_axes={"image": {1: "height", 2: "width"}},
                opset_version=17,
                dynamo=False,
            )
    return path


def run_time_models(folder: Path) -> Iterator[RunTimeModel]:
    """What is downloaded or exported is kept in `folder`."""
    streams = [_chunks(rate, batch) for rate in (16000, 8000) for batch in (1, 3)]
    yield RunTimeModel("Silero VAD", _silero_file(folder), streams, {"state": "stateN"})

    random = np.random.default_rng(0)
    images = [random.random((3, *size), np.float32) for size in [(240, 320), (300, 200), (97, 131)]]
    images.append(np.full((3, 160, 160), 0.5, np.float32))
    path = _detector_file(folder, images[0])
    yield RunTimeModel("Faster R-CNN", path, [[{"image": x}] for x in images], {}, "boxes")
