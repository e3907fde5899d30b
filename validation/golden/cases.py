"""Evaluates cases with an outside library, and writes them as golden_cases.cc reads them."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

_BFLOAT16_BITS = 8


@dataclass(frozen=True)
class Floats:
    """Random values in [low, high] that every float type holds exactly.

    They are distinct if the range has room, and never zero, so that none lies on a tie or a kink.
    """

    shape: tuple[int, ...]
    low: float = -2.0
    high: float = 2.0

    def draw(self, seed: int) -> Any:
        """The values, as a float64 array."""
        largest = max(abs(self.low), abs(self.high))
        step = 2.0 ** (math.ceil(math.log2(largest)) - _BFLOAT16_BITS)
        grid = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
        grid = grid[grid != 0]
        count = math.prod(self.shape)
        generator = np.random.RandomState(seed)  # NumPy has frozen this one's stream.
        return generator.choice(grid, count, replace=count > len(grid)).reshape(self.shape)


def _line(role: str, value: Any) -> str:
    array = np.asarray(value.detach() if isinstance(value, torch.Tensor) else value)
    dtype = "any" if array.dtype == np.float64 else array.dtype.name
    exact = role == "in" or array.dtype.kind != "f"
    elements = " ".join(f"{float(x):.{17 if exact else 9}g}" for x in array.ravel())
    return f"{role} {dtype} [{' '.join(map(str, array.shape))}] [{elements}]"


class Cases:
    """The cases of one family. Float64 arrays take each of a row's types; others keep their own."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def numpy(
        self, op: str, name: str, inputs: Sequence[Any], function: Callable[..., Any]
    ) -> None:
        """Adds a case. `function` takes arrays, and returns an array or a tuple of them."""
        title = f"case {op}: {name}"
        if title in self.lines:
            raise ValueError(f"{title} is given twice")
        arrays = [
            x.draw(zlib.crc32(f"{title} {i}".encode())) if isinstance(x, Floats) else np.asarray(x)
            for i, x in enumerate(inputs)
        ]
        self.lines += [title, *(_line("in", array) for array in arrays)]
        result = function(*arrays)
        outputs = result if isinstance(result, tuple | list) else [result]
        self.lines += [_line("out", output) for output in outputs]

    def torch(
        self, op: str, name: str, inputs: Sequence[Any], function: Callable[..., Any]
    ) -> None:
        """The same, for a function of tensors."""
        self.numpy(op, name, inputs, lambda *arrays: function(*map(torch.tensor, arrays)))
