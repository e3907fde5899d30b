"""Ops that reduce axes, or work along them."""

from typing import Any

import numpy as np

from .table import SPECIAL, UNIT, X, Y, case, ints, pattern

EVERY_AXIS = 2**31 - 1
CUBE = pattern(2, 3, 2)
SPARSE = np.array([[0, 0, 2.0], [1, 0, 3]])


def reduction(custom: str, legacy: str, function: Any, x: Any = X, **fields: Any) -> None:
    """`function` takes an array and an axis, or None for all."""
    case(custom, [x], function(x, 1), i=[1], **fields)
    case(legacy, [x], function(x, 0)[None], axes=[0], b=[1, 1], **fields)
    case(legacy, [x], function(x, None), axes=[EVERY_AXIS], b=[0, 1], **fields)


def entropy(x: Any, axis: Any) -> Any:
    return -(x * np.log(x)).sum(axis)


def norm(x: Any, axis: Any, p: float = 2) -> Any:
    return (abs(x) ** p).sum(axis) ** (1 / p)


reduction("reduce_sum", "ReduceSame:0", np.sum)
reduction("reduce_max", "ReduceSame:1", np.max)
reduction("reduce_min", "ReduceSame:2", np.min)
reduction("reduce_prod", "ReduceSame:3", np.prod)
reduction("reduce_norm1", "ReduceSame:4 ReduceFloat:2", lambda x, a: abs(x).sum(a))
reduction("reduce_norm_max", "ReduceSame:5 ReduceFloat:4", lambda x, a: abs(x).max(a))
reduction("", "ReduceSame:6", lambda x, a: abs(x).min(a))
reduction("reduce_mean", "ReduceFloat:0", np.mean)
reduction("", "ReduceFloat:1", lambda x, a: abs(x).mean(a))
reduction("reduce_norm2", "ReduceFloat:3 ReduceFloat:5", norm)
reduction("", "ReduceFloat:6", lambda x, a: norm(x, a, 3), t=[3])
reduction("reduce_sqnorm", "ReduceFloat:7", lambda x, a: (x * x).sum(a))
reduction("", "ReduceFloat:8", entropy, UNIT)
reduction("", "ReduceFloat:9", lambda x, a: np.log(entropy(x, a)), UNIT)
reduction("", "ReduceFloat:10", lambda x, a: entropy(x, a) / np.log(2), UNIT)
reduction("reduce_logsumexp", "", lambda x, a: np.log(np.exp(x).sum(a)))
reduction("reduce_variance", "", np.var)
reduction("reduce_stdev", "", np.std)
reduction("", "ReduceLong:0", lambda x, a: (x != 0).sum(a), SPARSE)
reduction("", "ReduceLong:1", lambda x, a: (x == 0).sum(a), SPARSE)
reduction("", "ReduceLong:2", lambda x, a: (x > 0.5).sum(a), t=[0.5, 1e-5, 3])
reduction("", "ReduceBool:0", np.any, SPARSE != 0)
reduction("", "ReduceBool:1", np.all, SPARSE != 0)
reduction("", "ReduceBool:2", lambda x, a: np.isfinite(x).all(a), SPECIAL)
reduction("", "ReduceBool:3", lambda x, a: (~np.isfinite(x)).any(a), SPECIAL)
reduction("", "ReduceBool:4", lambda x, a: np.isnan(x).any(a), SPECIAL)
reduction("", "ReduceBool:5", lambda x, a: np.isinf(x).any(a), SPECIAL)
reduction("", "ReduceBool:6", lambda x, a: (x > 0).any(a), SPARSE)
reduction("", "ReduceBool:7", lambda x, a: (x < 0).any(a), -SPARSE)
reduction("argmax", "IndexReduce:0", np.argmax)
reduction("argmin", "IndexReduce:1", np.argmin)
reduction("argamax", "IndexReduce:2", lambda x, a: abs(x).argmax(a))
reduction("argamin", "IndexReduce:3", lambda x, a: abs(x).argmin(a))
case("IndexReduce:4", [X], np.array([-1, 0]), axes=[1], t=[0.5, 1e-5, 3])
case("IndexReduce:5", [X], np.array([-1, 1]), axes=[1], t=[0.5, 1e-5, 3])

# From TensorFlow the axes are an input, and an empty one reduces nothing.
case("ReduceSame:0", [CUBE, ints([0, -1])], CUBE.sum((0, 2)), axes=[EVERY_AXIS], b=[0, 1])
case("ReduceSame:0", [X, ints([])], X, "known", axes=[EVERY_AXIS], b=[0, 1])
case("argmax", [X, ints(0)], X.argmax(0))
case("ReduceFloat:0", [ints([1, 2])], 1.5)
case("reduce_logsumexp", [X], np.log(np.exp(X).sum(1, keepdims=True)), i=[1], t=[1])

case("SummaryStats:0", [X], X.var(1, ddof=1), axes=[1], biasCorrected=1, keepDims=0)
case("SummaryStats:0", [X], X.var(1, keepdims=True), axes=[1], biasCorrected=0, keepDims=1)
case("SummaryStats:1", [X], X.std(ddof=1), biasCorrected=1)
case("reduce_variance", [X], X.var(1, ddof=1), i=[1], b=[0, 1])
case("moments", [CUBE], (CUBE.mean((0, 2)), CUBE.var((0, 2))), i=[0, 2])
SUMS = [3.0, X.sum(1), (X * X).sum(1)]
case("normalize_moments", SUMS, (X.mean(1) + 0.5, X.var(1)), t=[0.5])
case("standardize", [X], (X - X.mean(1)[:, None]) / X.std(1)[:, None], i=[1])
case("zero_fraction", [SPARSE], 0.5, "rough")
case("ismax", [X], X.max(1)[:, None] == X, i=[1])
case("is_non_decreasing", [np.array([1.0, 1, 2])], True)
case("is_strictly_increasing", [np.array([1.0, 1, 2])], False)
case("is_numeric_tensor", [X], True)

CLIPPED = X * np.minimum(1, 2 / norm(X, 1))[:, None]
case("clipbynorm", [X], CLIPPED, i=[1], t=[2])
case("clipbynorm", [X, 2.0, ints([1])], CLIPPED)
case("clipbyavgnorm", [X], X * 0.5 / (norm(X, None) / X.size), t=[0.5])

case("cumsum", [X], X.cumsum(1), i=[0, 0, 1])
case("cumsum", [X, ints(1)], X[:, ::-1].cumsum(1)[:, ::-1] - X, i=[1, 1])
case("cumprod", [X], X.cumprod(0) / X, i=[1, 0, 0])
case("cumsum", [X], X.cumsum().reshape(X.shape), i=[0, 0])
ACROSS = CUBE.transpose(1, 0, 2).reshape(3, 4).cumsum(1).reshape(3, 2, 2).transpose(1, 0, 2)
case("cumsum", [CUBE], ACROSS, i=[0, 0, 0, 2])

COSINE = (X * Y).sum(1) / norm(X, 1) / norm(Y, 1)
for number, expected in [
    (0, abs(X - Y).sum(1)),
    (1, norm(X - Y, 1)),
    (2, COSINE),
    (3, (X * Y).sum(1)),
    (5, 1 - COSINE),
    (6, 1 - np.minimum(X, Y).sum(1) / np.maximum(X, Y).sum(1)),
]:
    case(f"Reduce3:{number}", [X, Y], expected, axes=[1])
case("Reduce3:3", [X, Y], (X * Y).sum(0, keepdims=True), axes=[0], keepDims=1)
case("Reduce3:4", [UNIT, UNIT + SPARSE / 100], 2.0, "rough", t=[0, 0, 0.015])
case("Reduce3:7", [X, X + SPARSE], np.array([1, 2]) / 3, "rough", axes=[1])
