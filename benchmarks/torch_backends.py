"""PyTorch's process-wide settings for a fair comparison on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def configure_cuda(*, tf32: bool) -> None:
    # By default PyTorch rounds to TF32 in cuDNN, but not in matrix products.
    torch.backends.cuda.matmul.allow_tf32 = tf32
    torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cudnn.benchmark = True


@contextmanager
def untuned() -> Iterator[None]:
    """Convolutions in this scope neither time cuDNN's algorithms nor fix the choice of later ones.

    PyTorch keeps the first plan of each convolution, tuned or not. `deterministic` is part of that
    cache's key, so the plans made here are never found again.
    """
    cudnn = torch.backends.cudnn
    before = cudnn.benchmark, cudnn.deterministic
    cudnn.benchmark, cudnn.deterministic = False, True
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.deterministic = before


def describe(device: str) -> str:
    hardware = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    return f"PyTorch {torch.__version__} on {hardware}"
