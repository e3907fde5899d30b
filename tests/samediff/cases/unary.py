"""Elementwise functions of one array."""

import math
from typing import Any

import numpy as np

from .table import SPECIAL, UNIT, X, Y, case, ints, sigmoid


def slope(function: Any, x: Any) -> Any:
    """By a five-point difference, so that no derivative is restated."""
    h = 1e-3
    return (8 * (function(x + h) - function(x - h)) - function(x + 2 * h) + function(x - 2 * h)) / (
        12 * h
    )


def softplus(x: Any) -> Any:
    return np.log1p(np.exp(x))


def rational_tanh(x: Any) -> Any:
    u = 2 * x / 3
    return 1.7159 * np.sign(u) * (1 - 1 / (1 + abs(u) + u**2 + 1.41645 * u**4))


def selu(x: Any) -> Any:
    return 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))


# The op, the legacy number of its derivative, the function, and a point in its domain.
FUNCTIONS = [
    ("identity TransformSame:15 TransformSame:21 TransformAny:0", None, lambda x: x, X),
    ("TransformSame:0", None, abs, X),
    ("TransformSame:1", None, np.sign, X),
    ("TransformSame:3", None, np.negative, X),
    ("TransformSame:5 TransformStrict:18", None, lambda x: x * (1 - x), X),
    ("cube TransformSame:6", 21, lambda x: x**3, X),
    ("TransformSame:7", None, lambda x: 1 - x, X),
    ("TransformSame:11", None, np.reciprocal, X),
    ("square TransformSame:12", None, np.square, X),
    ("TransformSame:17", None, np.ceil, X),
    ("Floor TransformSame:18", None, np.floor, X),
    ("TransformFloat:1", None, np.sqrt, UNIT),
    ("TransformFloat:3", None, lambda x: x**-0.5, UNIT),
    ("TransformStrict:20", None, lambda x: np.where(x <= 0, np.finfo("f2").tiny, x), X),
    ("TransformStrict:22", None, np.cos, X),
    ("TransformStrict:23", None, np.exp, X),
    ("TransformStrict:24", None, np.log, UNIT),
    ("sigmoid TransformStrict:26", 6, sigmoid, X),
    ("TransformStrict:27", None, np.sin, X),
    ("softplus TransformStrict:28", None, softplus, X),
    ("tanh TransformStrict:29", 4, np.tanh, X),
    ("TransformStrict:30", None, np.arccos, UNIT),
    ("TransformStrict:31", None, np.arcsin, UNIT),
    ("TransformStrict:32", None, np.arctan, X),
    ("hardtanh TransformStrict:33", 5, lambda x: np.clip(x, -1, 1), X),
    ("softsign TransformStrict:34", 7, lambda x: x / (1 + abs(x)), X),
    ("elu TransformStrict:35", None, lambda x: np.where(x > 0, x, np.expm1(x)), X),
    ("hardsigmoid TransformStrict:36", 10, lambda x: np.clip(0.2 * x + 0.5, 0, 1), X),
    ("rationaltanh TransformStrict:37", 11, rational_tanh, X),
    ("rectifiedtanh TransformStrict:38", 12, lambda x: np.maximum(np.tanh(x), 0), X),
    ("TransformStrict:39", 16, np.sinh, X),
    ("TransformStrict:40", None, np.cosh, X),
    ("TransformStrict:41", 8, np.tan, UNIT),
    ("selu TransformStrict:42", 9, selu, X),
    ("TransformStrict:43", 13, lambda x: x * sigmoid(x), X),
    ("Log1p TransformStrict:44", None, np.log1p, UNIT),
    ("TransformStrict:45", None, np.vectorize(math.erf), X),
    ("TransformStrict:46", 14, np.arccosh, UNIT + 2),
    ("TransformStrict:47", 15, np.arcsinh, X),
    ("TransformStrict:49", 17, lambda x: np.log(sigmoid(x)), X),
    ("TransformStrict:50", None, np.vectorize(math.erfc), X),
    ("TransformStrict:51", None, np.expm1, X),
    ("TransformStrict:52", None, np.arctanh, UNIT),
    ("TransformStrict:53", 54, lambda x: x * sigmoid(1.702 * x), X),
    ("TransformStrict:57", 58, lambda x: x * np.tanh(softplus(x)), X),
    ("lgamma", None, np.vectorize(math.lgamma), X),
    ("crelu", None, lambda x: np.maximum(np.hstack([x, -x]), 0), X),
]
for ops, derivative, function, x in FUNCTIONS:
    case(ops, [x], function(x))
    if derivative:
        case(f"TransformStrict:{derivative}", [x], slope(function, x))

INNER = math.sqrt(2 / math.pi) * (X + (0.044715 * X) ** 3)
case("TransformStrict:55", [X], X / 2 * (1 + np.tanh(INNER)))
INNER = 0.797885 * X + (0.0356774 * X) ** 3
OUTER = 0.398942 * X + (0.0535161 * X) ** 3
case("TransformStrict:56", [X], 0.5 + OUTER / np.cosh(INNER) ** 2 + np.tanh(INNER) / 2)
case("sigmoid_bp", [X, Y], slope(sigmoid, X) * Y)
case("tanh_bp", [X, Y], slope(np.tanh, X) * Y)

HALVES = np.array([-2.5, -0.5, 0.4, 0.5, 1.5, 2.5])
case("TransformSame:4", [HALVES], np.array([-3.0, -1, 0, 1, 2, 3]), "rough")
case("rint TransformStrict:48", [HALVES], np.rint(HALVES), "rough")
case("TransformSame:4 TransformSame:17 TransformSame:18", [ints([-3, 4])], ints([-3, 4]))
case("TransformFloat:1", [ints([4, 9])], np.array([2.0, 3]))
case("identity_n", [X, ints([1, 2])], (X, ints([1, 2])))
case("stop_gradient", [X], X, "rough")
case("cast", [X], X.astype(np.int32), i=[9])
case("toggle_bits", [ints([0, 5, -1])], ints([-1, -6, 0]))

case("TransformStrict:2", [X], 1.5 * np.tanh(0.7 * X), t=[1.5, 0.7])
case("TransformStrict:3", [X], 1.5 * X + 0.7, t=[1.5, 0.7])
case("TransformStrict:19", [X], np.clip(2 * X, -3.79297773665, 3.79297773665) / 2, t=[2])
case("TransformStrict:25", [X], np.where(abs(X - 0.5) > 1.5, np.floor(3 * X) - 1, X), t=[-1, 2])
case("clipbyvalue ClipByValue TransformSame:19", [X], np.clip(X, -1, 2), t=[-1, 2])
case("ClipByValue", [X, -1.0, 2.0], np.clip(X, -1, 2))
case("TransformSame:13", [X], np.where(X > 0.5, 7, X), t=[0.5, 7, 1e-5, 3])

for custom, number, value, expected in [
    ("relu", 39, 0.0, np.maximum(X, 0)),
    ("relu", 39, 0.5, np.maximum(X, 0.5)),
    ("lrelu", 35, 0.2, np.where(X < 0, 0.2 * X, X)),
    ("elu", 7, 0.6, np.where(X < 0, 0.6 * np.expm1(X), X)),
    ("", 8, 0.6, np.where(X < 0, 0.6 * np.exp(X), 1)),
    ("", 36, 0.2, np.where(X < 0, 0.2, 1)),
    ("", 41, 0.5, (X > 0.5) * 1.0),
    ("", 49, 0.5, (X > 0.5) * 1.0),
]:
    case(custom, [X], expected, t=[value])
    case(f"Scalar:{number}", [X], expected, scalar=value)
case("relu6", [3 * X], np.clip(3 * X, 0, 6), t=[0])
case("Scalar:40", [3 * X], np.clip(3 * X, 1, 6), scalar=1.0)
case("thresholdedrelu", [X], np.where(X > 0.5, X, 0), t=[0.5])

for number, expected in [
    (1, np.isinf(SPECIAL)),
    (2, np.isnan(SPECIAL)),
    (3, np.isfinite(SPECIAL)),
    (4, ~np.isfinite(SPECIAL)),
    (6, SPECIAL > 0),
    (8, SPECIAL < 0),
]:
    case(f"TransformBool:{number}", [SPECIAL], expected)
case("boolean_not TransformBool:7", [X > 0], X <= 0)

# ND4J's conditions in the order of their numbers, against the value 2 with an epsilon of 0.1.
Z = np.array([-np.inf, -3, -2, 1, 1.95, 2, 3, np.nan])
CONDITIONS = [abs(Z - 2) <= 0.1, abs(Z - 2) > 0.1, Z < 2, Z > 2, Z <= 2, Z >= 2, abs(Z) < 2]
CONDITIONS += [abs(Z) > 2, np.isinf(Z), np.isnan(Z), Z == 2, Z != 2, abs(Z) >= 2, abs(Z) <= 2]
for mode, expected in enumerate([*CONDITIONS, np.isfinite(Z), ~np.isfinite(Z)]):
    case("TransformBool:5", [Z], expected, t=[2, 0.1, mode])
