"""Convolutions, pooling, patches and blocks."""

import itertools
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from validation.golden.cases import Cases, Floats


def _first(x: Any) -> Any:
    return x.movedim(-1, 1)


def _last(x: Any) -> Any:
    return x.movedim(1, -1)


def _counting(*shape: int) -> Any:
    return np.arange(1.0, np.prod(shape) + 1).reshape(shape)


def _depthwise(x: Any, weights: Any, bias: Any = None, **settings: Any) -> Any:
    """For weights [height, width, channels, multiplier], one channel at a time."""
    planes = [
        functional.conv2d(x[:, [c]], weights[:, :, [c]].permute(3, 2, 0, 1), **settings)
        for c in range(x.shape[1])
    ]
    return torch.cat(planes, 1) + (0 if bias is None else bias[:, None, None])


def _add_convolutions(cases: Cases) -> None:
    cases.torch(
        "conv1d",
        "causal and grouped",
        [Floats((1, 2, 5)), Floats((2, 1, 2))],
        lambda x, w: functional.conv1d(functional.pad(x, (2, 0)), w, None, 2, 0, 2, groups=2),
    )
    cases.torch(
        "conv2d",
        "SameDiff's layouts, in groups",
        [Floats((1, 3, 2, 4)), Floats((2, 1, 2, 2)), Floats((2,))],
        lambda x, w, b: _last(functional.conv2d(_first(x), w.permute(3, 2, 0, 1), b, groups=2)),
    )
    cases.torch(
        "conv3d",
        "the window inside, in groups",
        [Floats((1, 4, 2, 1, 3)), Floats((2, 2, 1, 2, 2))],
        lambda x, w: functional.conv3d(x, _first(w), groups=2),
    )
    cases.torch(
        "depthwise_conv",
        "SameDiff's layouts",
        [Floats((1, 3, 2, 2)), Floats((2, 1, 2, 3)), Floats((6,))],
        lambda x, w, b: _last(_depthwise(_first(x), w, b, stride=(1, 2))),
    )
    cases.torch(
        "depthwise_conv",
        "separable",
        [Floats((1, 2, 2, 3)), Floats((2, 2, 1, 2)), Floats((1, 4, 1, 1)), Floats((1,))],
        lambda x, depth, point, b: functional.conv2d(
            _depthwise(x, depth.permute(2, 3, 1, 0), padding=(0, 1), stride=(1, 2)), point, b
        ),
    )


def _add_transposed(cases: Cases) -> None:
    op = "conv_transpose"
    cases.torch(
        op,
        "every setting differs by axis",
        [Floats((1, 2, 2, 3)), Floats((2, 2, 2, 2)), Floats((4,))],
        lambda x, w, b: functional.conv_transpose2d(x, w, b, (2, 1), (0, 1), (1, 0), 2, (1, 2)),
    )
    cases.torch(
        op,
        "output padding beyond the stride",
        [Floats((2, 1, 2)), Floats((1, 1, 2))],
        lambda x, w: functional.conv_transpose1d(x, w, padding=1, output_padding=2, dilation=3),
    )
    cases.torch(
        op,
        "a volume in SameDiff's layouts",
        [Floats((1, 1, 2, 2, 2)), Floats((2, 1, 2, 1, 2))],
        lambda x, w: _last(functional.conv_transpose3d(_first(x), w.permute(4, 3, 0, 1, 2))),
    )
    cases.torch(
        op,
        "same padding",
        [Floats((1, 1, 3)), Floats((1, 1, 3))],
        lambda x, w: [functional.conv_transpose1d(x, w, stride=2)[..., i : i + 6] for i in (0, 1)],
    )


def _dilation(x: Any, weights: Any) -> Any:
    """With the channels last, same padding, the strides (1, 2) and the dilations (2, 1)."""
    padded = np.pad(x, [(0, 0), (1, 1), (0, 1), (0, 0)], constant_values=-np.inf)
    y = np.empty((1, 3, 2, 2))
    for i, j in itertools.product(range(3), range(2)):
        y[:, i, j] = (padded[:, i : i + 3 : 2, 2 * j : 2 * j + 2] + weights).max((1, 2))
    return y


def _masked(x: Any, mask: Any, pool: Any) -> Any:
    """For x [batch, channels, ...], from the kept positions of each example alone."""
    kept = np.broadcast_to(mask, x[:, 0].shape)
    return np.array(
        [
            pool(row[:, keep]) if keep.any() else np.zeros(len(row))
            for row, keep in zip(x, kept, strict=True)
        ]
    )


def _add_pooling(cases: Cases) -> None:
    cases.torch(
        "average_pool",
        "channels last",
        [Floats((1, 3, 4, 2))],
        lambda x: _last(functional.avg_pool2d(_first(x), (3, 2), padding=(1, 0))),
    )
    cases.torch(
        "p_norm_pool",
        "three orders",
        [Floats((1, 2, 2, 3))],
        lambda x: [functional.lp_pool2d(x.abs(), p, 2, (2, 1)) for p in (1, 2, 3)],
    )
    cases.torch(
        "max_pool_indices",
        "every setting differs by axis",
        [Floats((2, 2, 4, 3))],
        lambda x: functional.max_pool2d_with_indices(x, (2, 3), (2, 1), (0, 1), (2, 1), True),
    )
    cases.numpy(
        "morphological_dilation",
        "SameDiff's layouts",
        [Floats((1, 3, 3, 2)), Floats((2, 2, 2))],
        _dilation,
    )
    pools = {
        "global_max_pool": lambda x: x.max(-1),
        "global_average_pool": lambda x: x.mean(-1),
        "global_sum_pool": lambda x: x.sum(-1),
        "global_p_norm_pool": lambda x: np.linalg.norm(x, 3, -1),
    }
    for op, pool in pools.items():
        cases.numpy(
            op,
            "over time, with a row all masked",
            [Floats((3, 2, 3)), np.array([[1, 0, 1], [0, 0, 0], [1, 1, 1]], bool)],
            lambda x, mask, pool=pool: _masked(x, mask, pool),
        )
        cases.numpy(
            op,
            "over space, with and without a mask",
            [Floats((1, 2, 3, 2)), np.array([[[1, 1, 0]]])],
            lambda x, mask, pool=pool: (
                _masked(np.moveaxis(x, -1, 1), mask != 0, pool),
                pool(x.reshape(6, 2).T).reshape(1, 1, 1, 2),
            ),
        )


def _patches(x: Any) -> Any:
    """Of 2 x 2 elements that are two apart across, with the channels last."""
    rows = [[x[0, i : i + 2, j : j + 3 : 2].ravel() for j in range(2)] for i in range(2)]
    return np.array([rows])


def _places(x: Any, block: tuple[int, int]) -> list[Any]:
    """For x [batch, height, width, channels], the elements at each place of a block."""
    return [x[:, i :: block[0], j :: block[1]] for i, j in itertools.product(*map(range, block))]


def _add_blocks(cases: Cases) -> None:
    cases.torch(
        "unfold",
        "patches",
        [_counting(1, 2, 3, 3)],
        lambda x: functional.unfold(x, 2, padding=(0, 1), stride=(1, 2)).unflatten(2, (2, 2)),
    )
    cases.numpy("unfold", "patches, with the channels last", [_counting(1, 3, 4, 2)], _patches)

    image = _counting(1, 2, 6, 2)
    deep = np.concatenate(_places(image, (2, 3)), -1)
    cases.numpy("space_to_depth", "channels last", [image], lambda _: deep)
    cases.numpy("depth_to_space", "channels last", [deep], lambda _: image)
    cases.torch(
        "space_to_depth",
        "channel major",
        [_counting(1, 2, 2, 4)],
        lambda x: functional.pixel_unshuffle(x, 2),
    )
    cases.torch(
        "depth_to_space",
        "channel major",
        [_counting(1, 8, 1, 2)],
        lambda x: functional.pixel_shuffle(x, 2),
    )

    images = _counting(2, 3, 2, 1)
    batch = np.concatenate(_places(np.pad(images, [(0, 0), (1, 0), (0, 1), (0, 0)]), (2, 3)))
    cases.numpy("space_to_batch", "pads, with the channels last", [images], lambda _: batch)
    cases.numpy("batch_to_space", "pads, with the channels last", [batch], lambda _: images)

    cases.torch(
        "upsample",
        "a volume",
        [_counting(1, 2, 1, 2, 2)],
        lambda x: functional.interpolate(x, scale_factor=(2, 1, 3)),
    )


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_convolutions(cases)
    _add_transposed(cases)
    _add_pooling(cases)
    _add_blocks(cases)
