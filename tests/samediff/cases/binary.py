"""Elementwise functions of two arrays or more."""

import math
from typing import Any

import numpy as np

from .table import SPECIAL, UNIT, X, Y, case, ints

WHOLE_X = np.array([[7.4, -7.6, 12.2], [3.3, -2.5, 5.8]])
WHOLE_Y = np.array([[2.7, 3.2, -5.1], [-2.4, 6.6, 1.3]])
WITH_ZERO = np.array([[0, -1.5, 2.2], [-0.7, 0, 1.9]])
TIED = np.array([[-1.7, 1, 0.3], [0.5, 2.6, 1]])


def each_form(
    custom: str, numbers: str, function: Any, x: Any = X, y: Any = Y, flags: str = "", **fields: Any
) -> None:
    """`numbers` are those among the scalar, broadcast and pairwise ops, with "-" for none."""
    kind = "Bool" if function(x, y).dtype == bool else ""
    scalar, broadcast, pairwise = (part.strip("-").split(",") for part in numbers.split())
    case(custom, [x, y[0]], function(x, y[0]), flags, **fields)
    for n in filter(None, scalar):
        case(f"Scalar{kind}:{n}", [x], function(x, y[0, 2]), flags, scalar=y[0, 2], **fields)
    for n in filter(None, broadcast):
        expected = function(x, y[:, 1:2])
        case(f"Broadcast{kind}:{n}", [x, y[:, 1]], expected, flags, dimension=[0], **fields)
    for n in filter(None, pairwise):
        case(f"Pairwise{kind}:{n}", [x, y], function(x, y), flags, **fields)


def whole(function: Any) -> Any:
    return lambda x, y: function(x.astype(int), y.astype(int)).astype(float)


@np.vectorize
def lower_gamma(a: float, x: float) -> float:
    """By Gauss's quadrature in u = t^(1/4), which smooths the integrand at 0."""
    nodes, weights = np.polynomial.legendre.leggauss(200)
    u = (nodes + 1) / 2 * x**0.25
    return (weights * 2 * u ** (4 * a - 1) * np.exp(-(u**4))).sum() * x**0.25 / math.gamma(a)


def relative_error(x: Any, y: Any) -> Any:
    return abs(x - y) / (abs(x) + abs(y))


each_form("add", "0 0 0", np.add)
each_form("subtract", "1 1 6", np.subtract)
each_form("multiply", "2 2 3", np.multiply)
each_form("divide realdiv", "3 3 2", np.divide)
each_form("reversedivide", "4 4 11", lambda x, y: y / x)
each_form("reversesubtract", "5 5 5", lambda x, y: y - x)
each_form("squaredsubtract", "22,44 17 20", lambda x, y: (x - y) ** 2)
each_form("assign", "14 6 1,9", lambda x, y: y + 0 * x, flags="rough")
each_form("maximum", "6 14 7", np.maximum)
each_form("minimum", "13 13 8", np.minimum)
each_form("", "24 16 34", lambda x, y: np.where(abs(x) > abs(y), x, y))
each_form("", "25 15 35", lambda x, y: np.where(abs(x) < abs(y), x, y))
each_form(
    "divide_no_nan",
    "23,46 21,31 22,38",
    lambda x, y: x / np.where(y == 0, np.inf, y),
    y=WITH_ZERO,
    flags="rough",
)
each_form("floordiv", "20 19 18", np.floor_divide)
each_form("floormod mod", "15,21 18,22 19,23", np.mod)
INTEGERS = ints([[-7, 7, -7], [7, -8, 5]]), ints([[2, -2, 3], [4, -3, -2]])
each_form("floormod", "21 18 19", np.mod, *INTEGERS)
each_form("mod", "15 22 23", np.fmod, *INTEGERS)
each_form("", "18 - 15", np.fmod)
each_form("", "17 - 14", np.vectorize(math.remainder))
each_form("Pow", "31 7 4", np.power, UNIT)
each_form("", "45 - -", lambda x, y: y**x, y=abs(Y))
each_form("", "32 34 31", lambda x, y: y * x ** (y - 1), UNIT)
each_form("", "38 - -", lambda x, y: np.log(x) / np.log(y), UNIT, abs(Y))
each_form("tf_atan2", "- - -", np.arctan2)
each_form("", "26 26 16", lambda x, y: np.arctan2(y, x))
each_form("igamma", "47 32 39", lower_gamma, 1 + 5 * UNIT, abs(Y))
each_form("igammac", "48 33 40", lambda a, x: 1 - lower_gamma(a, x), 1 + 5 * UNIT, abs(Y))
each_form("", "34 - -", lambda x, y: x * (1 - y) + y / 2)
each_form("", "37 - 37", lambda x, y: np.where(np.isnan(x), y, x), SPECIAL, flags="rough")
each_form("", "42 - -", lambda x, y: np.clip(x, -y, y))
each_form("", "- - 24", relative_error)
each_form("", "- - 25", lambda x, y: (relative_error(x, y) > 0.5) * 1.0, flags="rough", t=[0.5])
each_form(
    "",
    "- - 26",
    lambda x, y: ((relative_error(x, y) > 0.5) & (abs(x - y) >= 1.7)) * 1.0,
    flags="rough",
    t=[0.5, 1.7],
)
each_form("", "- - 32", lambda z, c: np.exp(c) - z * c, UNIT)
each_form(
    "",
    "- - 33",
    lambda z, c: np.exp(c) - z * c + z * np.log(z) - z + np.log(2 * np.pi * z) / 2,
    UNIT,
)
case("axpy Pairwise:10", [X, Y], 0.3 * X + Y, t=[0.3])
each_form("", "33 - 12", lambda x, y: np.where(y > 1, y, x), t=[1, 0, 1e-5, 3])
each_form("", "- - 13", lambda x, y: np.where(x > 0.5, y, x), t=[0.5, 0, 1e-5, 3])

for custom, numbers, function in [
    ("truncatediv", "19 23 17", lambda x, y: np.trunc(x / y)),
    ("", "43 - 36", np.fmod),
    ("reversemod", "16 20 21", lambda x, y: np.fmod(y, x)),
    ("", "27 27 27", np.bitwise_or),
    ("", "28 28 28", np.bitwise_xor),
    ("", "30 30 30", np.bitwise_and),
]:
    each_form(custom, numbers, whole(function), WHOLE_X, WHOLE_Y, "rough")
each_form("", "29 29 29", whole(lambda x, y: (x == 0) | (y == 0)), flags="rough")

each_form("equals", "0 0 0", np.equal, y=TIED)
each_form("greater", "1 1 1", np.greater, y=TIED)
each_form("less", "2 2 2", np.less, y=TIED)
each_form("", "3 3 3", lambda x, y: abs(x - y) <= 1e-12, y=TIED)
each_form("greater_equal", "4 4 4", np.greater_equal, y=TIED)
each_form("", "5 5 5", lambda x, y: abs(x - y) <= 0.65, y=TIED, t=[0, 0.65])
each_form("not_equals", "6,10 6,10 6,10", np.not_equal, y=TIED)
each_form("less_equal", "11 11 11", np.less_equal, y=TIED)
each_form("boolean_and", "7 7 7", np.logical_and, X > 0, Y > 0)
each_form("boolean_or", "8 8 8", np.logical_or, X > 0, Y < 0)
each_form("boolean_xor", "9 9 9", np.logical_xor, X > 0, Y > 0)
case("PairwiseBool:7", [X, TIED], (X != 1) & (TIED != 1), t=[1])

# Java files these among the transforms of one array.
case("TransformSame:7", [X, Y], np.maximum(X, Y))
case("TransformSame:15", [X, Y], np.fmod(X, Y))
case("TransformBool:3", [X, TIED], X == TIED)

A, B = ints([7, -7, 12, 1 << 30]), ints([2, 3, 5, 3])
case("divide", [A, B], ints([3, -2, 2, (1 << 30) // 3]))
case("floordiv", [A, B], A // B)
case("Pow", [A[:3], B[:3]], A[:3] ** B[:3])
case("add", [X, B[:3]], X + B[:3])
case("Scalar:2", [A[:3]], 3 * A[:3], scalar=np.int32(3))
case("bitwise_and", [A, B], A & B)
case("bitwise_or", [A, B], A | B)
case("bitwise_xor", [A, B], A ^ B)
case("shift_bits", [A, B], A << B)
case("rshift_bits", [A, B], A >> B)
BITS, BY = A.view(np.uint32), B.view(np.uint32)
case("cyclic_shift_bits", [A, B], (BITS << BY | BITS >> 32 - BY).view(np.int32))
case("cyclic_rshift_bits", [A, B], (BITS >> BY | BITS << 32 - BY).view(np.int32))
case("bits_hamming_distance", [A, B], sum(int(n).bit_count() for n in BITS ^ BY))

PARTS = [X, Y, UNIT]
case("mergeadd mergesum", PARTS, np.sum(PARTS, 0))
case("mergeavg", PARTS, np.mean(PARTS, 0))
case("mergemax", PARTS, np.max(PARTS, 0))
case("mergemaxindex", PARTS, ints(np.argmax(PARTS, 0)))
