"""Norms along chosen axes and of groups of channels."""

from typing import Any

import numpy as np
from torch.nn import functional

from validation.golden.cases import Cases, Floats


def _outer_batch_norm(x: Any, scale: Any, bias: Any) -> tuple[Any, ...]:
    """With statistics for each pair of a first and a last index."""
    rows = x.transpose(0, 1).flatten(1)
    y = functional.batch_norm(rows, None, None, scale.flatten(), bias.flatten(), training=True)
    return y.unflatten(1, scale.shape).transpose(0, 1), x.mean(1), x.var(1, correction=0)


def _even_response_norm(x: Any) -> Any:
    """ONNX's definition for the size 2, with the channels last."""
    sums = np.stack([(x[..., c : c + 2] ** 2).sum(-1) for c in range(x.shape[-1])], -1)
    return x / (1 + 3 / 2 * sums) ** 0.75


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    x = Floats((2, 3, 2))
    pair = Floats((2,))
    cases.torch(
        "layer_norm",
        "a middle axis and no bias",
        [x, Floats((3,))],
        lambda x, scale: functional.layer_norm(x.mT, (3,), scale).mT,
    )
    cases.torch(
        "rms_norm",
        "two axes",
        [x, Floats((3, 2))],
        lambda x, scale: functional.rms_norm(x, (3, 2), scale, 1e-5),
    )
    cases.torch(
        "rms_norm",
        "the first axis",
        [Floats((3, 2)), Floats((3,))],
        lambda x, scale: functional.rms_norm(x.T, (3,), scale, 0.5).T,
    )
    cases.torch(
        "batch_norm",
        "channels last",
        [x, pair, pair, pair, Floats((2,), 0.5, 2)],
        lambda x, scale, bias, mean, var: functional.batch_norm(x.mT, mean, var, scale, bias).mT,
    )
    cases.torch(
        "batch_norm_training", "two axes", [x, Floats((2, 2)), Floats((2, 2))], _outer_batch_norm
    )
    cases.torch(
        "group_norm",
        "two groups",
        [Floats((2, 4, 2)), Floats((4,)), Floats((4,))],
        lambda x, scale, bias: functional.group_norm(x, 2, scale, bias),
    )
    cases.torch(
        "group_norm",
        "one group, with the channels last",
        [x, pair, pair],
        lambda x, scale, bias: functional.group_norm(x.mT, 1, scale, bias, 0.25).mT,
    )
    cases.torch(
        "instance_norm",
        "images",
        [Floats((2, 2, 2, 2)), pair, pair],
        lambda x, scale, bias: functional.instance_norm(x, weight=scale, bias=bias),
    )
    cases.torch(
        "local_response_norm",
        "an odd size",
        [Floats((2, 4, 1, 2))],
        lambda x: functional.local_response_norm(x, 3, alpha=2, beta=0.5, k=1.5),
    )
    cases.numpy(
        "local_response_norm",
        "an even size, channels last",
        [Floats((1, 2, 3))],
        _even_response_norm,
    )
