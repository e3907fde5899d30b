"""Writes a PyTorch module as an ONNX file, with its feeds beside it."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor


class Function(torch.nn.Module):
    """A function of tensors as a module. The weights that it uses are those of `body`."""

    def __init__(
        self, function: Callable[..., Tensor], body: torch.nn.Module | None = None
    ) -> None:
        super().__init__()
        self.function, self.body = function, body

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


def export(module: torch.nn.Module, inputs: list[Tensor], path: Path) -> None:
    """The inputs are named x0, x1 and so on, and the result y. The .npz is written last."""
    feeds = {f"x{i}": x.detach().numpy() for i, x in enumerate(inputs)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        names = {"input_names": list(feeds), "output_names": ["y"]}
        torch.onnx.export(module, tuple(inputs), path, opset_version=18, dynamo=False, **names)
    np.savez(path.with_suffix(".npz"), **feeds)
