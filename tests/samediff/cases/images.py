"""Ops on images, which are [..., height, width, channels]."""

import colorsys
from typing import Any

import numpy as np

from .table import case, ints, pattern

IMAGE = pattern(1, 3, 2, 3) * 0.625 + 0.5
PLANE = pattern(1, 3, 4, 1)
SIZE = ints([5, 3])


def per_pixel(function: Any, image: Any) -> Any:
    return np.apply_along_axis(lambda pixel: function(*pixel), -1, image)


HSV = per_pixel(colorsys.rgb_to_hsv, IMAGE)
case("rgb_to_hsv", [IMAGE], HSV)
case("hsv_to_rgb", [np.moveaxis(HSV, -1, 1)], np.moveaxis(IMAGE, -1, 1), i=[1])
case("adjust_hue", [IMAGE], per_pixel(colorsys.hsv_to_rgb, HSV + np.array([0.3, 0, 0])), t=[0.3])
case("adjust_saturation", [IMAGE, 0.5], per_pixel(colorsys.hsv_to_rgb, HSV * [1, 0.5, 1]))
MEAN = IMAGE.mean((1, 2))
case("adjust_contrast adjust_contrast_v2", [IMAGE], MEAN + 2 * (IMAGE - MEAN), t=[2])
PAIR = np.concatenate([IMAGE, IMAGE**2 / 2])
case("adjust_contrast", [PAIR], 2 * PAIR - PAIR.mean((0, 1, 2)), t=[2])
case("adjust_contrast_v2", [PAIR], 2 * PAIR - PAIR.mean((1, 2), keepdims=True), t=[2])
case("rgb_to_grs", [IMAGE], IMAGE @ [[0.2989], [0.587], [0.114]])
LUMA = [0.299, 0.587, 0.114]
for op, matrix in [
    (
        "rgb_to_yiq",
        [LUMA, [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]],
    ),
    (
        "rgb_to_yuv",
        [LUMA, [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]],
    ),
    (
        "yiq_to_rgb",
        [[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049]],
    ),
    ("yuv_to_rgb", [[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]]),
]:
    case(op, [IMAGE], IMAGE @ np.transpose(matrix))


def resized(place: Any, weight: Any, keep_inside: bool = False) -> Any:
    """`place` says where pixel i of m lies among n, and `weight` what a pixel that far counts."""
    result = PLANE
    for axis, m in zip([1, 2], SIZE, strict=True):
        n = PLANE.shape[axis]
        matrix = np.zeros((m, n))
        for i in range(m):
            for j in range(n) if keep_inside else range(-3, n + 3):
                matrix[i, np.clip(j, 0, n - 1)] += weight(j - place(i, m, n))
        matrix /= matrix.sum(1, keepdims=True)
        result = np.moveaxis(np.tensordot(matrix, result, (1, axis)), 0, axis)
    return result


def asymmetric(i: int, m: int, n: int) -> float:
    return i * n / m


def corners(i: int, m: int, n: int) -> float:
    return i * (n - 1) / (m - 1)


def centres(i: int, m: int, n: int) -> float:
    return (i + 0.5) * n / m - 0.5


def tent(d: float) -> float:
    return max(1 - abs(d), 0)


def keys(a: float) -> Any:
    near, far = [a + 2, -a - 3, 0, 1], [a, -5 * a, 8 * a, -4 * a]
    return lambda d: np.polyval(near if abs(d) < 1 else far, abs(d)) * (abs(d) < 2)


case("resize_bilinear", [PLANE, SIZE], resized(asymmetric, tent), b=[0, 0])
case("resize_bilinear", [PLANE], resized(corners, tent), i=SIZE, b=[1, 0])
case("resize_bilinear", [PLANE, SIZE], resized(centres, tent), b=[0, 1])
case("resize_nearest_neighbor", [PLANE, SIZE], resized(asymmetric, lambda d: -1 < d <= 0))
case("resize_bicubic", [PLANE, SIZE], resized(asymmetric, keys(-0.75)), b=[0, 0])
case("resize_bicubic", [PLANE, SIZE], resized(centres, keys(-0.5), True), b=[0, 1])
case("resize_area", [PLANE, ints([1, 2])], PLANE.reshape(1, 1, 3, 2, 2, 1).mean((2, 4)))
case("image_resize", [PLANE, SIZE], resized(centres, tent), i=[0], b=[0, 0])
case("image_resize", [PLANE, SIZE], resized(centres, lambda d: -0.5 < d <= 0.5), i=[1])
case("image_resize", [PLANE, SIZE], resized(centres, keys(-0.5), True), i=[2])
LANCZOS = resized(centres, lambda d: np.sinc(d) * np.sinc(d / 3) * (abs(d) < 3), True)
case("image_resize", [PLANE, SIZE], LANCZOS, i=[5])

BOXES = np.array([[0, 0, 1, 1], [0.5, 1, 1.5, 0]])
CROPS = np.array([PLANE[0, ::2, ::3], [PLANE[0, 1, ::-3], [[9], [9]]]])
case("crop_and_resize", [PLANE, BOXES, ints([0, 0]), ints([2, 2])], CROPS, "rough", i=[0], t=[9])
# The second box covers 0.8 of the first.
BOXES = np.array([[0, 0, 1, 1], [0, 0, 1, 0.8], [2, 2, 3, 3], [4, 4, 5, 5]])
SCORES = np.array([0.6, 0.9, 0.7, 0.1])
case("non_max_suppression", [BOXES, SCORES], ints([1, 2, 3]), i=[4], t=[0.5])
case("non_max_suppression_v3", [BOXES, SCORES, ints(4), 0.9, 0.2], ints([1, 2, 0]))
