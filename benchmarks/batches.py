"""The workloads' inputs, which both peers share."""

from collections.abc import Callable
from typing import Any

import batch_sizes
import numpy as np

Array = np.ndarray[Any, Any]

# The channels in, the channels out and the stride of each residual block.
RESNET_BLOCKS = [
    *[(16, 16, 1)] * 3,
    *[(16, 32, 2), (32, 32, 1), (32, 32, 1)],
    *[(32, 64, 2), (64, 64, 1), (64, 64, 1)],
]

_rng = np.random.default_rng(0)


def normal(*shape: int) -> Array:
    return _rng.standard_normal(shape, dtype=np.float32)


def _classes(count: int, *shape: int) -> Array:
    return _rng.integers(0, count, shape)


def batch(name: str, size: int | None = None) -> tuple[Array, Array]:
    n = size or (batch_sizes.DEFAULT | batch_sizes.OTHER_MODELS)[name]
    makers: dict[str, Callable[[], tuple[Array, Array]]] = {
        "tiny_mlp": lambda: (normal(n, 16), normal(n, 1)),
        "mlp": lambda: (normal(n, 784), _classes(10, n)),
        "lenet": lambda: (normal(n, 1, 28, 28), _classes(10, n)),
        "resnet20": lambda: (normal(n, 3, 32, 32), _classes(10, n)),
        "lstm": lambda: (normal(64, n, 64), _classes(10, n)),
        "transformer": lambda: (_classes(1000, n, 128), _classes(1000, n, 128)),
        "pinn": lambda: (normal(n, 1), normal(n, 1)),
        "odd_mlp": lambda: (normal(n, 333), _classes(37, n)),
        "mobilenet": lambda: (normal(n, 3, 32, 32), _classes(10, n)),
        "wavenet": lambda: (normal(n, 1, 500), normal(n, 1, 500)),
        "unet": lambda: (normal(n, 3, 40, 40), normal(n, 3, 40, 40)),
        "bigru": lambda: (normal(50, n, 40), _classes(17, 50, n)),
    }
    return makers[name]()
