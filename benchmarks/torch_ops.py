"""The cases of the ops suite: single ops and small idioms, as PyTorch's users write them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, randn
from torch.nn import functional


@dataclass(frozen=True)
class Case:
    function: Callable[..., Tensor]
    make_inputs: Callable[[], list[Tensor]]
    differentiable: bool = True


def _doubles(*shape: int) -> Tensor:
    return randn(shape, dtype=torch.float64)


def _below(limit: int, *shape: int) -> Tensor:
    return torch.randint(limit, shape)


def _rotate(x: Tensor, angle: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * angle.cos() + torch.cat((-second, first), -1) * angle.sin()


CASES = {
    "sin": Case(torch.sin, lambda: [randn(1 << 20)]),
    "pow": Case(lambda x: x.abs() ** 1.7, lambda: [randn(1 << 20)]),
    "softplus": Case(functional.softplus, lambda: [randn(1 << 20)]),
    "tanh-f64": Case(torch.tanh, lambda: [_doubles(1 << 20)]),
    "add-int64": Case(
        lambda x, y: x * 3 + y,
        lambda: [_below(99, 1 << 20), _below(99, 1 << 20)],
        differentiable=False,
    ),
    "add-f16": Case(lambda x, y: x * y + y, lambda: [randn(1 << 20).half(), randn(1 << 20).half()]),
    "argmax": Case(lambda x: x.argmax(-1), lambda: [randn(64, 32000)], differentiable=False),
    "topk": Case(lambda x: x.topk(50)[0], lambda: [randn(32, 32000)]),
    "cumsum": Case(lambda x: x.cumsum(-1), lambda: [randn(512, 2048)]),
    "prod": Case(lambda x: x.prod(-1), lambda: [1 + randn(8192, 64) / 9]),
    "logsumexp-f64": Case(lambda x: x.logsumexp(-1), lambda: [_doubles(2048, 256)]),
    "rms-norm": Case(
        lambda x: x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt(), lambda: [randn(2048, 576)]
    ),
    "rotary": Case(_rotate, lambda: [randn(4, 9, 256, 64), randn(256, 64)]),
    "masked-attention": Case(
        functional.scaled_dot_product_attention,
        lambda: [
            randn(2, 8, 512, 64),
            randn(2, 8, 512, 64),
            randn(2, 8, 512, 64),
            randn(2, 1, 512, 512),
        ],
    ),
    "small-batched-matmul": Case(torch.matmul, lambda: [randn(20000, 4, 4), randn(20000, 4, 4)]),
    "small-batched-matmul-f64": Case(
        torch.matmul, lambda: [_doubles(20000, 3, 3), _doubles(20000, 3, 3)]
    ),
    "embedding": Case(
        lambda w, i: functional.embedding(i, w), lambda: [randn(30000, 256), _below(30000, 32, 128)]
    ),
    "gather-elements": Case(
        lambda x, i: x.gather(1, i), lambda: [randn(2048, 512), _below(512, 2048, 256)]
    ),
    "scatter-add": Case(
        lambda x, i: torch.zeros(5000, 64).scatter_add(0, i[:, None].expand(-1, 64), x),
        lambda: [randn(40000, 64), _below(5000, 40000)],
    ),
    "depthwise-7x7": Case(
        lambda x, w: functional.conv2d(x, w, padding=3, groups=96),
        lambda: [randn(8, 96, 28, 28), randn(96, 1, 7, 7)],
    ),
    "conv-f64": Case(
        lambda x, w: functional.conv2d(x, w, padding=1),
        lambda: [_doubles(4, 16, 32, 32), _doubles(16, 16, 3, 3)],
    ),
    "conv3d": Case(
        lambda x, w: functional.conv3d(x, w, padding=1),
        lambda: [randn(2, 16, 16, 32, 32), randn(16, 16, 3, 3, 3)],
    ),
    "bilinear": Case(
        lambda x: functional.interpolate(x, scale_factor=2, mode="bilinear"),
        lambda: [randn(4, 32, 64, 64)],
    ),
    "grid-sample": Case(
        lambda x, g: functional.grid_sample(x, g, align_corners=False),
        lambda: [randn(4, 16, 64, 64), randn(4, 64, 64, 2).tanh()],
    ),
    "reflect-pad": Case(
        lambda x: functional.pad(x, (3, 3, 3, 3), "reflect"), lambda: [randn(4, 32, 96, 96)]
    ),
    "instance-norm": Case(functional.instance_norm, lambda: [randn(4, 64, 64, 64)]),
    "pixel-shuffle": Case(lambda x: functional.pixel_shuffle(x, 2), lambda: [randn(4, 64, 64, 64)]),
    "pairwise-distance": Case(
        lambda x, y: (x[:, None] - y).square().sum(-1).min(1)[0],
        lambda: [randn(2000, 16), randn(100, 16)],
    ),
}
