"""Activations, and the derivatives that SameDiff offers as ops."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from validation.golden.cases import Cases, Floats

# A point on each piece of each function, and on no joint.
_PIECES = np.array([-7, -2.75, -1.5, -0.375, 0.25, 0.75, 2.25, 3.5, 6.5])
# Where formulas made of max and abs go wrong, and where exp overflows.
_SMOOTH = np.array([-200, -9, -1.5, -0.125, 0, 0.5, 3, 200])


def _slope(function: Callable[[Any], Any]) -> Callable[..., Any]:
    def pull_back(x: Any, cotangent: Any = None) -> Any:
        y = function(x.requires_grad_())
        return torch.autograd.grad(y, x, torch.ones_like(y) if cotangent is None else cotangent)

    return pull_back


def _add_piecewise(cases: Cases) -> None:
    functions: dict[str, Callable[[Any], Any]] = {
        "leaky_relu": lambda x: (functional.leaky_relu(x), functional.leaky_relu(x, 1.5)),
        "thresholded_relu": lambda x: [functional.threshold(x, t, 0) for t in (1, -2)],
        "elu": lambda x: (functional.elu(x), functional.elu(x, 0.5)),
        "celu": lambda x: (functional.celu(x), functional.celu(x, 2)),
        "selu": lambda x: (functional.selu(x), 3 * functional.elu(x, 2)),
        "hard_tanh": lambda x: (functional.hardtanh(x), functional.relu6(x)),
        "hard_sigmoid": lambda x: ((0.2 * x + 0.5).clamp(0, 1), functional.hardsigmoid(x)),
        "hard_swish": functional.hardswish,
        "hard_tanh_derivative": _slope(functional.hardtanh),
        "leaky_relu_derivative": _slope(lambda x: functional.leaky_relu(x, 0.25)),
        "softsign_derivative": _slope(functional.softsign),
    }
    for op, function in functions.items():
        cases.torch(op, "every piece", [_PIECES], function)
    cases.torch("prelu", "a slope for each channel", [Floats((2, 3, 2)), Floats((3,))], torch.prelu)
    cases.numpy(
        "prelu",
        "a slope that broadcasts",
        [Floats((2, 2, 3)), Floats((2, 1))],
        lambda x, slope: np.where(x > 0, x, slope * x),
    )
    cases.torch(
        "crelu",
        "each axis",
        [Floats((2, 3))],
        lambda x: [torch.cat([x.relu(), (-x).relu()], axis) for axis in (-1, 0)],
    )


def _add_smooth(cases: Cases) -> None:
    functions: dict[str, Callable[[Any], Any]] = {
        "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
        "swish": lambda x: (functional.silu(x), x * torch.sigmoid(1.702 * x)),
        "mish": functional.mish,
        "log_sigmoid": functional.logsigmoid,
        "softsign": functional.softsign,
    }
    for op, function in functions.items():
        cases.torch(op, "values", [Floats((2, 4), -4, 4)], function)
        cases.torch(op, "zero and the tails", [_SMOOTH], function)


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_piecewise(cases)
    _add_smooth(cases)
    pair = [Floats((3, 2)), Floats((3, 2))]
    cases.torch("sigmoid_derivative", "values", pair, _slope(torch.sigmoid))
    cases.torch("softmax_derivative", "columns", pair, _slope(lambda x: x.softmax(0)))
    cases.torch(
        "softmax_jacobian_diagonal",
        "rows",
        [Floats((2, 3))],
        lambda x: torch.stack([torch.func.jacrev(lambda r: r.softmax(0))(row).diag() for row in x]),
    )
