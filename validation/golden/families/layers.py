"""Products, convolutions, pooling, norms and attention."""

import numpy as np
import torch
from torch.nn import functional

from validation.golden.cases import Cases, Floats


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    cases.numpy(
        "matmul",
        "leading axes of other ranks",
        [Floats((2, 1, 2, 3)), Floats((3, 3, 2))],
        np.matmul,
    )
    cases.torch(
        "conv2d",
        "every setting differs by axis",
        [Floats((1, 4, 5, 4)), Floats((2, 2, 2, 3)), Floats((2,))],
        lambda x, w, b: functional.conv2d(x, w, b, (2, 1), (0, 1), (2, 1), groups=2),
    )
    cases.torch(
        "max_pool",
        "every setting differs by axis",
        [Floats((1, 2, 5, 4))],
        lambda x: functional.max_pool2d(x, (2, 3), (2, 1), (0, 1), (2, 1), ceil_mode=True),
    )
    cases.torch(
        "layer_norm",
        "two axes",
        [Floats((2, 2, 3)), Floats((2, 3)), Floats((2, 3))],
        lambda x, scale, bias: functional.layer_norm(x, (2, 3), scale, bias),
    )
    cases.torch(
        "attention",
        "causal heads",
        [Floats((2, 3, 2)), Floats((2, 3, 2)), Floats((2, 3, 1))],
        lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
    )
    cases.torch(
        "log_softmax", "a middle axis", [Floats((2, 3, 2))], lambda x: torch.log_softmax(x, 1)
    )
