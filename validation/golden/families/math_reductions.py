"""Products, norms, distances and statistics."""

from typing import Any

import numpy as np
import torch
from scipy import stats
from scipy.spatial import distance
from torch.nn import functional

from validation.golden.cases import Cases, Floats


def _all_ways(running: Any, identity: float) -> Any:
    """Forwards along the last axis, exclusive along the first, backwards, and both."""

    def exclusive(x: Any) -> Any:
        return running(np.concatenate([np.full_like(x[:1], identity), x[:-1]]), 0)

    return lambda x: (
        running(x, -1),
        exclusive(x),
        running(x[::-1], 0)[::-1],
        exclusive(x.T[::-1])[::-1].T,
    )


def _clip_by_norm(x: Any) -> Any:
    rows = torch.renorm(x, 2, 0, 2.0)
    columns = torch.renorm(x, 2, 1, 0.75 * len(x))
    return rows, columns, x / x.norm()


def _add_norms(cases: Cases) -> None:
    cases.numpy(
        "norm",
        "every order",
        [Floats((2, 3))],
        lambda x: [np.linalg.norm(x, p, -1) for p in (2, 1, np.inf, -np.inf, 0, 3, 0.5, -1.5)],
    )
    cases.torch(
        "normalize",
        "rows and columns",
        [Floats((2, 3))],
        lambda x: (functional.normalize(x, 2, -1), functional.normalize(x, 1, 0)),
    )
    cases.torch(
        "clip_by_norm", "rows, columns and all", [[[0.5, -1, 1], [3, 0.25, -4]]], _clip_by_norm
    )
    for op, metric in [
        ("euclidean_distance", "euclidean"),
        ("manhattan_distance", "cityblock"),
        ("cosine_distance", "cosine"),
    ]:
        cases.numpy(
            op,
            "all pairs of rows",
            [Floats((2, 1, 3)), Floats((2, 3))],
            lambda a, b, metric=metric: distance.cdist(a[:, 0], b, metric),
        )
    cases.torch(
        "cosine_similarity",
        "columns",
        [Floats((3, 2)), Floats((3, 1))],
        lambda a, b: functional.cosine_similarity(a, b, 0)[None],
    )


def _add_statistics(cases: Cases) -> None:
    cases.numpy(
        "standard_deviation",
        "both divisors",
        [Floats((2, 2, 3))],
        lambda x: (np.std(x, -1, ddof=1), np.std(x, (0, 2), keepdims=True)),
    )
    cases.numpy("standardize", "two axes", [Floats((2, 2, 2))], lambda x: stats.zscore(x, (0, 2)))
    cases.numpy(
        "moments",
        "columns",
        [Floats((3, 2))],
        lambda x: (np.mean(x, 0, keepdims=True), np.var(x, 0, keepdims=True)),
    )
    cases.numpy(
        "entropy",
        "nats and bits",
        [[[0.5, 0.125, 0.375], [0.25, 0.0625, 0.6875]]],
        lambda x: (stats.entropy(x, axis=1), stats.entropy(x, base=2, axis=1).sum()),
    )
    cases.numpy("histogram", "its own range", [Floats((4, 5))], lambda x: np.histogram(x, 7)[0])


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    cases.numpy("cumsum", "every way", [[[1.0, 2, 3], [4, 5, 7]]], _all_ways(np.cumsum, 0))
    cases.numpy("cumprod", "every way", [[[3.0, 2, 1], [4, 5, 2]]], _all_ways(np.cumprod, 1))
    cases.numpy(
        "cumprod",
        "one zero and two",
        [[[1.5, 0, -2, 0.5], [0, 3, 0, -1], [2, 0.5, 1, 0]]],
        _all_ways(np.cumprod, 1),
    )
    _add_norms(cases)
    _add_statistics(cases)
