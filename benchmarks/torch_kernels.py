"""The single kernels in PyTorch. program/single_kernels.cc has the same."""

from collections.abc import Callable

import torch
from torch import Tensor


def _tanh_into_c_order() -> Callable[[], Tensor]:
    x, out = torch.randn(2048, 2048).T, torch.empty(2048, 2048)
    return lambda: torch.tanh(x, out=out)


def _applied(function: Callable[[Tensor], Tensor], *shape: int) -> Callable[[], Tensor]:
    x = torch.randn(shape)
    return lambda: function(x)


KERNELS: dict[str, Callable[[], Callable[[], Tensor]]] = {
    "softmax": lambda: _applied(lambda x: x.softmax(-1), 256, 3000),
    "max": lambda: _applied(lambda x: x.amax(1), 1769472, 9),
    "exp": lambda: _applied(torch.exp, 1500, 150),
    "variance": lambda: _applied(lambda x: x.var((1, 2, 3)), 100, 5, 10, 10),
    "tanh": _tanh_into_c_order,
}


def make_call(name: str) -> Callable[[], float]:
    """Like a step, a call gives a number that has to be finite."""
    kernel = KERNELS[name]()
    total = float(kernel().sum())

    def call() -> float:
        kernel()
        return total

    return call
