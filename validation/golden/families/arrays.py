"""Gathers, scatters, sorting, searching, tiling and diagonals."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from validation.golden.cases import Cases, Floats


def _counting(*shape: int) -> Any:
    return np.arange(1.0, np.prod(shape) + 1).reshape(shape)


def _applied_at(ufunc: Any, x: Any, indices: Any, updates: Any) -> Any:
    result = x.copy()
    ufunc.at(result, (slice(None), indices), updates)
    return result


def _add_gathers_and_scatters(cases: Cases) -> None:
    cases.numpy(
        "take_along_axis",
        "a middle axis, with the others broadcast",
        [_counting(2, 3, 1), np.array([[[2, 0], [-1, 1]]])],
        lambda x, indices: np.take_along_axis(x, indices, 1),
    )
    ufuncs = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "max": np.maximum,
        "min": np.minimum,
    }
    for name, ufunc in ufuncs.items():
        cases.numpy(
            "scatter",
            f"{name}, on repeated columns",
            [Floats((2, 3)), np.array([[2, 0], [-1, 2]]), Floats((2, 2, 2), 0.5, 2)],
            partial(_applied_at, ufunc),
        )
    cases.torch(
        "scatter_along_axis",
        "products, in a corner",
        [Floats((3, 3)), np.array([[2, 0], [2, 1], [2, 0]]), Floats((3, 2))],
        lambda x, indices, updates: x.scatter_reduce(0, indices, updates, "prod"),
    )


def _reduced_by_id(reduce: Callable[..., Any], empty: float, data: Any, ids: Any) -> Any:
    rows = [data[ids == segment] for segment in range(4)]
    return np.array([reduce(x, axis=0) if len(x) else np.full(2, empty) for x in rows])


def _add_segments(cases: Cases) -> None:
    reductions: dict[str, Callable[..., Any]] = {
        "sum": np.sum,
        "prod": np.prod,
        "max": np.max,
        "min": np.min,
        "mean": np.mean,
        "sqrt_n": lambda x, axis: np.sum(x, axis) / np.sqrt(len(x)),
    }
    for name, reduce in reductions.items():
        cases.numpy(
            f"segment_{name}",
            "a matrix of ids, with empty segments",
            [Floats((2, 2, 2)), np.array([[2, 0], [2, 2]])],
            partial(_reduced_by_id, reduce, float(name == "prod")),
        )


def _add_orderings(cases: Cases) -> None:
    cases.numpy("sort", "a middle axis", [Floats((2, 3, 2))], lambda x: np.sort(x, 1))
    cases.torch("sort", "the top two", [Floats((2, 4))], lambda x: tuple(torch.topk(x, 2)))
    cases.numpy(
        "argsort",
        "many ties",
        [(np.arange(80.0) * 7 % 5).reshape(40, 2)],
        lambda x: np.argsort(x, 0, kind="stable"),
    )
    cases.numpy(
        "unique",
        "sub-arrays along a middle axis",
        [np.array([[[1.0, 1], [0, 1], [2, 1], [0, 1]], [[1, 1], [0, 3], [0, 0], [0, 3]]])],
        lambda x: np.unique(x, True, True, True, axis=1),
    )
    cases.numpy("non_zero", "three axes", [_counting(2, 3, 2) % 3 // 2], np.argwhere)


def _add_copies(cases: Cases) -> None:
    cases.numpy(
        "tile", "more repeats than axes", [_counting(2, 2)], lambda x: np.tile(x, (2, 1, 2))
    )
    cases.numpy("repeat", "a first axis", [_counting(2, 3)], lambda x: np.repeat(x, 2, 0))
    for mode in ("reflect", "symmetric", "edge", "wrap"):
        cases.numpy(
            "pad_with_copies",
            f"{mode}, beyond one period",
            [_counting(1, 3)],
            partial(np.pad, pad_width=((1, 0), (2, 7)), mode=mode),
        )
    vectors = [_counting(2), _counting(3), _counting(1)]
    cases.numpy("meshgrid", "cartesian", vectors, np.meshgrid)
    cases.numpy("meshgrid", "in order", vectors, partial(np.meshgrid, indexing="ij"))


def _add_diagonals(cases: Cases) -> None:
    offsets = (-3, -1, 0, 1, 2, 9)
    for op, function in (("triu", np.triu), ("tril", np.tril)):
        cases.numpy(
            op,
            "offsets inside and outside",
            [_counting(1, 2, 3)],
            lambda x, function=function: [function(x, k) for k in offsets],
        )
    cases.numpy(
        "diag_part",
        "offsets inside and outside",
        [_counting(2, 2, 3)],
        lambda x: [np.diagonal(x, k, -2, -1) for k in offsets],
    )
    cases.torch(
        "diag",
        "a batch, with offsets",
        [_counting(2, 2)],
        lambda x: [torch.diag_embed(x, k) for k in (-1, 0, 2)],
    )
    cases.torch(
        "set_diag",
        "a batch, with offsets",
        [_counting(2, 3, 3), _counting(2, 2) + 20],
        lambda x, diagonal: [torch.diagonal_scatter(x, diagonal, k, 1, 2) for k in (-1, 1)],
    )


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_gathers_and_scatters(cases)
    _add_segments(cases)
    _add_orderings(cases)
    _add_copies(cases)
    _add_diagonals(cases)
