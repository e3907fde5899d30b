"""Convolution, pooling and other ops that slide a window or move blocks."""

from typing import Any

import numpy as np

from .table import case, ints, pattern

VALID, SAME, CAUSAL = range(3)


class Window:
    """Lists of sizes, strides, pads and dilations, and a kind of padding."""

    def __init__(self, size: Any, strides: Any, pads: Any, dilations: Any, mode: int) -> None:
        self.size, self.strides, self.pads, self.dilations = size, strides, pads, dilations
        self.mode = mode
        self.arguments = [*size, *strides, *pads, *dilations, mode]

    def taps(self, x: Any, fill: float = 0) -> Any:
        """[batch, channels, window..., positions...], read one element at a time."""
        sizes, strides = np.array(x.shape[2:]), np.array(self.strides)
        span = (np.array(self.size) - 1) * self.dilations + 1
        before = np.array(self.pads)
        count = (sizes + 2 * before - span) // strides + 1
        if self.mode != VALID:
            count = -(-sizes // strides)
            before = (
                span - 1 if self.mode == CAUSAL else ((count - 1) * strides + span - sizes) // 2
            )
        result = np.full([*x.shape[:2], *self.size, *count], fill, float)
        for tap in np.ndindex(*self.size):
            for position in np.ndindex(*count):
                at = position * strides + np.multiply(tap, self.dilations) - before
                if (at >= 0).all() and (at < sizes).all():
                    result[:, :, *tap, *position] = x[:, :, *at]
        return result

    def flat_taps(self, x: Any, fill: float = 0) -> Any:
        taps = self.taps(x, fill)
        return taps.reshape(*x.shape[:2], -1, *taps.shape[x.ndim :])

    def convolve(self, x: Any, w: Any) -> Any:
        """The weights are [window..., inputs, outputs]."""
        return np.einsum("nct...,tco->no...", self.flat_taps(x), w.reshape(-1, *w.shape[-2:]))


def adjoint(function: Any, shape: Any, y: Any) -> Any:
    """Of a linear function, by applying it to each basis vector."""
    basis = np.eye(int(np.prod(shape))).reshape(-1, *shape)
    return np.array([(function(e) * y).sum() for e in basis]).reshape(shape)


def last(x: Any) -> Any:
    return np.moveaxis(x, 1, -1)


LINE, IMAGE, VOLUME = pattern(1, 2, 6), pattern(1, 2, 4, 5), pattern(1, 2, 3, 3, 4)
BIAS = np.array([0.5, -0.25, 1])
PADDED = Window([2, 3], [1, 2], [0, 1], [2, 1], VALID)
EVEN = Window([2, 3], [1, 2], [0, 0], [1, 1], SAME)
SOLID = Window([2, 1, 3], [1, 2, 1], [1, 0, 0], [1, 1, 1], VALID)
W, SOLID_W = pattern(2, 3, 2, 3, seed=1), pattern(2, 1, 3, 2, 3, seed=1)

for window in [Window([3], [2], [1], [1], VALID), Window([3], [1], [0], [2], CAUSAL)]:
    y = window.convolve(LINE, W[0])
    case("conv1d", [LINE, W[0], BIAS], y + BIAS[:, None], i=[*window.arguments, 0])
Y = Window([3], [2], [0], [1], SAME).convolve(LINE, W[0])
case("conv1d", [last(LINE), W[0]], last(Y), i=[3, 2, 0, 1, 1])
case("conv3dnew", [VOLUME, SOLID_W], SOLID.convolve(VOLUME, SOLID_W), i=[*SOLID.arguments, 0])

for window in [PADDED, EVEN]:
    i = window.arguments
    y = window.convolve(IMAGE, W)
    case("conv2d", [IMAGE, W], y, i=[*i, 0])
    case("conv2d", [IMAGE, W.transpose(3, 2, 0, 1)], y, i=[*i, 0, 1])
    case("conv2d", [last(IMAGE), W.transpose(3, 0, 1, 2), BIAS], last(y) + BIAS, i=[*i, 1, 2])
    apart = np.hstack([window.convolve(IMAGE[:, [c]], W[:, :, [c]]) for c in range(2)])
    case("depthwise_conv2d sconv2d", [IMAGE, W], apart, i=[*i, 0])
    mix = pattern(1, 1, 6, 3)
    mixed = last(apart) @ mix[0, 0] + BIAS
    case("sconv2d", [last(IMAGE), W, mix, BIAS], mixed, i=[*i, 1])

    seed = pattern(*y.shape, seed=2)
    back = adjoint(lambda x, w=window: w.convolve(x, W), IMAGE.shape, seed)
    case("deconv2d_tf", [ints(last(IMAGE).shape), W, last(seed)], last(back), i=[*i, 1])
    # With the same padding, the result is the stride times as large.
    shape = (1, 2, 4, 6 if window.mode == SAME else 5)
    back = adjoint(lambda x, w=window: w.convolve(x, W), shape, seed)
    case("deconv2d", [seed, W, BIAS[:2]], back + BIAS[:2, None, None], i=[*i, 0])

    taps = window.flat_taps(IMAGE, np.nan)
    case("maxpool2d", [IMAGE], np.nanmax(taps, 2), i=[*i, 0, 0])
    case("avgpool2d", [last(IMAGE)], last(np.nanmean(taps, 2)), i=[*i, 0, 1])
    case("avgpool2d", [IMAGE], np.nansum(taps, 2) / 6, i=[*i, 1, 0])
    case("pnormpool2d", [IMAGE], np.nansum(abs(taps) ** 3, 2) ** (1 / 3), i=[*i, 3, 0])

SEED = pattern(*SOLID.convolve(VOLUME, SOLID_W).shape, seed=2)
BACK = adjoint(lambda x: SOLID.convolve(x, SOLID_W), VOLUME.shape, SEED)
case("deconv3d", [SEED, SOLID_W], BACK, i=[*SOLID.arguments, 0])
TAPS = SOLID.flat_taps(VOLUME, np.nan)
case("maxpool3dnew", [last(VOLUME)], last(np.nanmax(TAPS, 2)), i=[*SOLID.arguments, 0, 1])
case("avgpool3dnew", [VOLUME], np.nanmean(TAPS, 2), i=[*SOLID.arguments, 0, 0])

GREATEST = EVEN.flat_taps(IMAGE, -np.inf).max(2)
for layout, arrange in enumerate([np.array, last]):
    where = np.vectorize(arrange(IMAGE).ravel().tolist().index)(arrange(GREATEST))
    i = [*EVEN.arguments, 0, layout]
    case("max_pool_with_argmax", [arrange(IMAGE)], (arrange(GREATEST), where), i=i)

DILATED = (EVEN.taps(IMAGE, -np.inf) + W[..., 0].transpose(2, 0, 1)[..., None, None]).max((2, 3))
RATES, STRIDES = [1, 1, 1, 1], [1, 1, 2, 1]
case("dilation2d", [last(IMAGE), W[..., 0]], last(DILATED), i=[1, *RATES, *STRIDES])
case("dilation2d", [last(IMAGE), W[..., 0], ints(RATES), ints(STRIDES)], last(DILATED), i=[1])
case("im2col", [IMAGE], PADDED.taps(IMAGE, 9), i=PADDED.arguments, t=[9])
# The flag changes the number of positions, but the first is still where the pads put it.
GROWN = np.pad(IMAGE, [(0, 0), (0, 0), (0, 1), (0, 2)])
COLUMNS = Window([2, 3], [1, 2], [0, 0], [1, 1], VALID).taps(GROWN)
case("im2col", [IMAGE], COLUMNS, i=EVEN.arguments)
COLUMNS = pattern(*PADDED.taps(IMAGE).shape)
case("col2im", [COLUMNS], adjoint(PADDED.taps, IMAGE.shape, COLUMNS), i=[1, 2, 0, 1, 4, 5, 2, 1, 0])
PATCHES = EVEN.flat_taps(IMAGE).transpose(0, 3, 4, 2, 1).reshape(1, 4, 3, 12)
case("extract_image_patches", [last(IMAGE)], PATCHES, i=[2, 3, 1, 2, 1, 1, 1])

WIDE = pattern(1, 2, 4, 2)
DEEP = np.concatenate([WIDE[:, y::2, x::2] for y in range(2) for x in range(2)], 3)
for layout, arrange in enumerate([lambda x: np.moveaxis(x, -1, 1), np.array]):
    case("space_to_depth", [arrange(WIDE)], arrange(DEEP), i=[2, layout])
    case("depth_to_space", [arrange(DEEP)], arrange(WIDE), i=[2, layout])
PADS = ints([[0, 2], [1, 1]])
GROWN = np.pad(WIDE, [(0, 0), *PADS, (0, 0)])
BATCH = np.concatenate([GROWN[:, y::2, x::2] for y in range(2) for x in range(2)])
case("space_to_batch", [WIDE, PADS], BATCH, i=[2])
case("batch_to_space", [BATCH, PADS], WIDE, i=[2])
BATCH = np.concatenate([GROWN[:, y::2, x::3] for y in range(2) for x in range(3)])
case("space_to_batch_nd", [WIDE, ints([2, 3]), PADS], BATCH)
case("batch_to_space_nd", [BATCH, ints([2, 3]), PADS], WIDE)
case("upsampling2d", [WIDE], WIDE.repeat(2, 3), i=[1, 2, 1])
case("upsampling2d", [WIDE], WIDE.repeat(2, 1), i=[2, 1, 0])
case("upsampling3d", [WIDE[None]], WIDE[None].repeat(2, 1).repeat(2, 3), i=[2, 1, 2, 0])
