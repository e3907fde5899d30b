"""Ops that pick, place, find and count elements."""

from typing import Any

import numpy as np

from .table import X, Y, case, ints, pattern

ROWS = pattern(4, 2)
CHOSEN = ints([2, 0, 2])
UPDATES = pattern(3, 2, seed=1)
PLACES = ints([[1, 2], [0, 1]])


def scattered(function: Any, target: Any, places: Any, updates: Any) -> Any:
    result = target.copy()
    for place, update in zip(places, updates, strict=True):
        index = tuple(np.atleast_1d(place))
        result[index] = function(result[index], update)
    return result


case("gather", [ROWS, CHOSEN], ROWS[CHOSEN], i=[0])
case("gather", [X, PLACES, ints(1)], X[:, PLACES], "known")
case("gather", [X], X[:, [2, 0]], i=[1, 2, 0])
case("gather", [X], X[:, 2], i=[1, 2])
case("gather_nd", [X, PLACES], X[[1, 0], [2, 1]])
case("embedding_lookup", [ROWS, CHOSEN], ROWS[CHOSEN], i=[0])
case("embedding_lookup", [*ROWS, CHOSEN], ROWS[CHOSEN], "rough", i=[0])
case("invert_permutation", [ints([2, 0, 1])], ints([1, 2, 0]))
case("select Where", [X > 0, X, Y], np.where(X > 0, X, Y))
case("select", [np.array([False, True]), X, Y], np.array([Y[0], X[1]]))
case("Where", [X > 0], np.argwhere(X > 0))
case("where_np", [X > 0], np.nonzero(X > 0))
TURNS = X.copy()
TURNS[X > 0] = Y.ravel()[:3]
case("where_np", [X > 0, X, Y], TURNS)

for name, function in [
    ("add", np.add),
    ("sub", np.subtract),
    ("mul", np.multiply),
    ("div", np.divide),
    ("max", np.maximum),
    ("min", np.minimum),
]:
    case(f"scatter_{name}", [ROWS, CHOSEN, UPDATES], scattered(function, ROWS, CHOSEN, UPDATES))
REPLACED = scattered(lambda _, new: new, ROWS, [3, 0, 1], UPDATES)
case("scatter_upd scatter_update", [ROWS, ints([3, 0, 1]), UPDATES], REPLACED)
for name, function in [("update", lambda _, new: new), ("add", np.add), ("sub", np.subtract)]:
    case(f"scatter_nd_{name}", [X, PLACES, Y[:, 0]], scattered(function, X, PLACES, Y[:, 0]))
SUMMED = scattered(np.add, np.zeros((4, 2)), CHOSEN, UPDATES)
case("scatter_nd", [CHOSEN[:, None], UPDATES, ints([4, 2])], SUMMED)
DENSE = scattered(lambda _, new: new, np.full((2, 3), 9.0), PLACES, Y[:, 0])
case("compat_sparse_to_dense", [PLACES, ints([2, 3]), Y[:, 0], 9.0], DENSE)

LARGEST = np.finfo(np.float64).max
for name, function, empty in [
    ("sum", np.sum, 0),
    ("prod", np.prod, 1),
    ("mean", np.mean, 0),
    ("max", np.max, -LARGEST),
    ("min", np.min, LARGEST),
    ("sqrt_n", lambda x, axis: x.sum(axis) / len(x) ** 0.5, 0),
]:
    if name != "sqrt_n":
        parts = [function(ROWS[:3], 0), ROWS[3]]
        case(f"segment_{name}", [ROWS, ints([0, 0, 0, 1])], np.array(parts))
    parts = [function(ROWS[[1, 3]], 0), function(ROWS[[0, 2]], 0)]
    ids = ints([1, 0, 1, 0])
    case(f"unsorted_segment_{name}", [ROWS, ids], np.array(parts), i=[2])
    case(f"unsorted_segment_{name}", [ROWS, ids, ints(3)], np.array([*parts, [empty] * 2]), "rough")
case("dynamic_partition", [ROWS, ints([1, 0, 1, 1])], (ROWS[[1]], ROWS[[0, 2, 3]]), i=[2])
case("dynamic_stitch", [ints([2, 0]), ints([1]), ROWS[:2], ROWS[2:3]], ROWS[[1, 2, 0]])

HOT = np.eye(3)[[2, 0]]
case("onehot", [ints([2, 0])], 4 * HOT + 1, i=[-1, 3], t=[5, 1])
case("onehot", [ints([2, 0]), ints(3), 5.0, 1.0], 4 * HOT.T + 1, i=[0])
case("sequence_mask", [ints([1, 3])], np.arange(3) < [[1], [3]])
case("sequence_mask", [ints([1, 3])], (np.arange(4) < [[1], [3]]) * 1.0, i=[4])
case("sequence_mask", [ints([1, 3])], np.arange(3) < [[1], [3]], i=[2])
case("sequence_mask", [ints([1, 3]), ints(2)], np.arange(3) < [[1], [3]])
LABELS, GUESSES = ints([0, 1, 1]), ints([1, 1, 1])
case("confusion_matrix", [LABELS, GUESSES], ints([[0, 1], [0, 2]]))
WEIGHTED = np.array([[0, 0.5, 0], [0, 5, 0], [0, 0, 0]])
case("confusion_matrix", [LABELS, GUESSES, np.array([0.5, 2, 3])], WEIGHTED, i=[3])
case("histogram", [X], np.histogram(X, 3)[0], i=[3])
case("histogram_fixed_width", [X, np.array([-1.0, 1])], np.array([2, 1, 1, 2]), i=[4])
ORDER = np.argsort(-X)[:, :2]
TOP = (np.take_along_axis(X, ORDER, 1), ints(ORDER))
case("top_k", [X], TOP, i=[1, 2])
case("top_k", [X], TOP, i=[2], b=[1])
case("top_k", [X, ints(2)], TOP, i=[1])
PLACES = np.sort(ORDER)
UNSORTED = (np.take_along_axis(X, PLACES, 1), ints(PLACES))
case("top_k", [X], UNSORTED, i=[0, 2])
case("top_k", [X], UNSORTED, i=[2], b=[0])
case("top_k", [X, ints(2)], UNSORTED, i=[0])
case("top_k", [X, ints(2)], UNSORTED, b=[0])
case("in_top_k", [X, ints([1, 2])], np.array([True, False]), i=[2])
case("nth_element", [X, ints(0)], X.max(1), i=[1])
UNIQUE = (ints([4, 1, 7]), np.array([0, 1, 0, 2, 1]))
case("unique", [ints([4, 1, 4, 7, 1])], UNIQUE)
case("unique_with_counts", [ints([4, 1, 4, 7, 1])], (*UNIQUE, np.array([2, 2, 1])))
case("listdiff", [ints([4, 1, 7, 2]), ints([7, 4])], (ints([1, 2]), np.array([1, 3])))
