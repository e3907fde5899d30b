"""Colour spaces, resizing and crops."""

import colorsys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage
from torch.nn import functional

from validation.golden.cases import Cases, Floats

# One pixel in each sixth of the hue circle.
_PIXELS = np.array([[14, 9, 2], [7, 12, 3], [1, 15, 6], [4, 10, 13], [8, 5, 11], [13, 2, 7]]) / 16.0


def _each_pixel(function: Callable[..., Any], x: Any) -> Any:
    return np.array([function(*pixel) for pixel in x])


def _through_hsv(x: Any, delta: Any = 0.0, factor: Any = 1.0) -> Any:
    hsv = _each_pixel(colorsys.rgb_to_hsv, x)
    hsv[:, :1] = (hsv[:, :1] + delta) % 1
    hsv[:, 1:2] = np.clip(hsv[:, 1:2] * factor, 0, 1)
    return _each_pixel(colorsys.hsv_to_rgb, hsv)


def _add_colours(cases: Cases) -> None:
    cases.numpy("rgb_to_hsv", "every sector", [_PIXELS], partial(_each_pixel, colorsys.rgb_to_hsv))
    cases.numpy(
        "hsv_to_rgb",
        "every sector, with channels first",
        [np.array([[1, 3, 7, 9, 13, 15], [8, 3, 12, 15, 5, 10], [14, 9, 6, 4, 11, 13]]) / 16.0],
        lambda x: _each_pixel(colorsys.hsv_to_rgb, x.T).T,
    )
    cases.numpy("adjust_hue", "a turn for each pixel", [_PIXELS, Floats((6, 1))], _through_hsv)
    cases.numpy(
        "adjust_saturation",
        "factors within and beyond the limits",
        [_PIXELS, np.array([[0.5], [1.25], [3], [-1], [0.25], [1.5]])],
        lambda x, factor: _through_hsv(x, factor=factor),
    )
    cases.numpy(
        "adjust_contrast",
        "a mean for each image and channel",
        [Floats((2, 2, 2, 2))],
        lambda x: 1.5 * x - 0.5 * x.mean((1, 2), keepdims=True),
    )


def _filtered(kernel: Callable[[Any], Any], x: Any) -> Any:
    """Antialiased to [3, 5], through a dense matrix of weights for each axis."""
    for axis, new in enumerate((3, 5)):
        old = x.shape[axis]
        distances = np.abs((np.arange(new)[:, None] + 0.5) * old / new - 0.5 - np.arange(old))
        weights = kernel(distances / max(old / new, 1))
        x = np.moveaxis(
            np.tensordot(weights / weights.sum(1, keepdims=True), x, (1, axis)), 0, axis
        )
    return x


def _mitchell(x: Any) -> Any:
    near = np.polyval([21, -36, 0, 16], x) / 18
    far = np.polyval([-7, 36, -60, 32], x) / 18
    return np.select([x < 1, x < 2], [near, far])


def _add_resizes(cases: Cases) -> None:
    settings: dict[str, dict[str, Any]] = {
        "nearest": {"mode": "nearest-exact"},
        "nearest, asymmetric": {"mode": "nearest"},
        "linear": {"mode": "bilinear"},
        "linear, with corners aligned": {"mode": "bilinear", "align_corners": True},
        "linear, antialiased": {"mode": "bilinear", "antialias": True},
        "cubic, reading the edge": {"mode": "bicubic"},
        "cubic, antialiased": {"mode": "bicubic", "antialias": True},
    }
    for name, setting in settings.items():
        cases.torch(
            "resize",
            name,
            [np.arange(14.0).reshape(1, 1, 7, 2) * 5 % 17],
            partial(functional.interpolate, size=(3, 5), **setting),
        )
    cases.torch(
        "resize",
        "a scale that the size was rounded from",
        [Floats((1, 1, 5))],
        partial(functional.interpolate, scale_factor=1.5, mode="linear"),
    )
    cases.numpy(
        "resize",
        "area",
        [Floats((7, 2, 1))],
        lambda x: x.repeat(3, 0).repeat(5, 1).reshape(3, 7, 5, 2, 1).mean((1, 3)),
    )
    kernels: dict[str, Callable[[Any], Any]] = {
        "lanczos3": lambda x: np.sinc(x) * np.sinc(x / 3) * (x < 3),
        "lanczos5": lambda x: np.sinc(x) * np.sinc(x / 5) * (x < 5),
        "gaussian": lambda x: np.exp(-(x**2) / (2 * 0.5**2)) * (x < 1.5),
        "mitchell": _mitchell,
    }
    for name, kernel in kernels.items():
        cases.numpy("resize", name, [Floats((7, 2, 1))], partial(_filtered, kernel))


def _crops(order: int, images: Any, boxes: Any, indices: Any) -> Any:
    crops = []
    for (top, left, bottom, right), index in zip(boxes, indices, strict=True):
        rows = np.linspace(top, bottom, 2) * (images.shape[1] - 1)
        columns = np.linspace(left, right, 3) * (images.shape[2] - 1)
        points = np.meshgrid(rows, columns, range(images.shape[3]), indexing="ij")
        crops.append(ndimage.map_coordinates(images[index], points, order=order, cval=7))
    return np.array(crops)


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_colours(cases)
    _add_resizes(cases)
    boxes = np.array([[2, 1, 13, 11], [15, -3, 3, 14]]) / 16.0
    for order, method in enumerate(("nearest", "linear")):
        cases.numpy(
            "crop_and_resize",
            f"{method}, with a box that is flipped and sticks out",
            [Floats((2, 3, 3, 2)), boxes, np.array([1, 0])],
            partial(_crops, order),
        )
