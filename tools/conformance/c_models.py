"""Networks from PyTorch, through ONNX, as C: their loss and its gradient by the input."""

import ctypes
import math
import re
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from .command import Command

# Of the largest element.
_TOLERANCE = 2e-5


class _LastStep(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        last: torch.Tensor = self.layer(x)[0][:, -1]
        return last


class _WithLoss(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.net = nn.Sequential(*layers)

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(self.net(x), labels)


def _convolutional() -> nn.Module:
    first = nn.Conv2d(3, 12, 3, padding=1), nn.BatchNorm2d(12), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(12, 24, 3, stride=2, groups=3), nn.GELU(), nn.AdaptiveAvgPool2d(1)
    return _WithLoss(*first, *second, nn.Flatten(), nn.Linear(24, 5))


def _transformer() -> nn.Module:
    layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, batch_first=True)
    return _WithLoss(layer, nn.Flatten(), nn.Linear(10 * 32, 5))


def _recurrent(layer: nn.Module) -> nn.Module:
    return _WithLoss(_LastStep(layer), nn.Linear(48, 5))


# Each with the shape of one example.
_MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "dense": (lambda: _WithLoss(nn.Linear(40, 100), nn.Tanh(), nn.Linear(100, 5)), (40,)),
    "convolutional": (_convolutional, (3, 28, 30)),
    "lstm": (lambda: _recurrent(nn.LSTM(7, 48, 2, batch_first=True)), (25, 7)),
    "gru": (lambda: _recurrent(nn.GRU(7, 24, batch_first=True, bidirectional=True)), (25, 7)),
    "transformer": (_transformer, (10, 32)),
}


def _error(command: Command, name: str, batch: int) -> float:
    build, shape = _MODELS[name]
    torch.manual_seed(0)
    module = build().eval()
    x, labels = torch.randn(batch, *shape, requires_grad=True), torch.randint(5, (batch,))
    model, source = command.scratch / "model.onnx", command.scratch / f"{name}{batch}.c"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (x, labels),
            model,
            input_names=["x", "labels"],
            output_names=["loss"],
            dynamic_axes={"x": {0: "batch"}, "labels": {0: "batch"}},
            dynamo=False,
        )
    words = "-o", "loss", "--loss", "loss", "--wrt", "x", "--size", f"batch={batch}"
    command("convert", model, source, *words)
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, source, "-lm", "-o", source.with_suffix(".so")], check=True)

    work_bytes = int(re.findall(r"_WORK_BYTES (\d+)", source.with_suffix(".h").read_text())[0])
    loss, gradient = torch.empty(()), torch.empty_like(x)
    arrays = x, labels, loss, gradient, torch.empty(work_bytes, dtype=torch.uint8)
    function = ctypes.CDLL(str(source.with_suffix(".so")))[source.stem]
    if function(*(ctypes.c_void_p(array.data_ptr()) for array in arrays)) != 0:
        return math.inf
    expected = module.double()(x.double(), labels)
    pairs = (loss, expected), (gradient, torch.autograd.grad(expected, x)[0])
    return max(float((a - b).abs().max() / b.abs().max()) for a, b in pairs)


def run(program: Path) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        command = Command(program, Path(scratch))
        errors = {name: max(_error(command, name, batch) for batch in (1, 6)) for name in _MODELS}
    for name, error in errors.items():
        print(f"{name} as C: the loss and the gradient are within {error:.1e} of PyTorch's")
    return all(error <= _TOLERANCE for error in errors.values())
