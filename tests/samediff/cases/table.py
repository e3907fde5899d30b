"""Turns cases into the lines that converters_test.cc reads, and has the inputs that they share."""

from typing import Any

import numpy as np

LINES: list[str] = []

X = np.array([[-1.7, -0.4, 0.3], [0.9, 2.6, -3.2]])
Y = np.array([[0.8, -1.5, 2.2], [-0.7, 1.1, 1.9]])
UNIT = np.array([[0.15, 0.6, 0.25], [0.7, 0.1, 0.2]])  # Each row is a distribution.
SPECIAL = np.array([[1.5, np.inf, np.nan], [0, -2, -np.inf]])


def pattern(*shape: int, seed: int = 0) -> Any:
    """Short decimals in (-1, 1) with no symmetry, distinct as long as there are at most 101."""
    count = int(np.prod(shape))
    return ((np.arange(count) * (37 + 2 * seed) + 11 * seed + 5) % 101 - 50.5).reshape(shape) / 64


def ints(values: Any) -> Any:
    return np.array(values, np.int32)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def softmax(x: Any, axis: int = -1) -> Any:
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def _numbers(values: Any) -> str:
    flat = np.asarray(values, np.float64).ravel()
    return ",".join(f"{x:.12g}" if abs(x) < 1e12 else repr(float(x)) for x in flat)


def _array(values: Any) -> str:
    array = np.asarray(values)
    flat = array.ravel()
    listed = flat[:1] if flat.size > 1 and (flat == flat[0]).all() else flat
    return f"{array.dtype}:{_numbers(array.shape)}:{_numbers(listed)}"


def case(ops: str, inputs: list[Any], outputs: Any, flags: str = "", **fields: Any) -> None:
    """Adds a line for each of `ops`. Several outputs come as a tuple.

    The fields are `i`, `t`, `b` and `s` for the four kinds of arguments, `axes` and `scalar` for
    legacy ops, and `moments` for the mean and variance of a random result. Any other is a property.
    The flags: `rough` has no gradient to check, `fixed` needs the size of its first input, and
    `known` needs its integer inputs to be constants.
    """
    words = [f"in={_array(x)}" for x in inputs]
    for key, value in fields.items():
        text = value if key == "s" else _array(value) if key == "scalar" else _numbers(value)
        words.append(f"{key}={text}")
    words += [f"out={_array(y)}" for y in (outputs if isinstance(outputs, tuple) else (outputs,))]
    LINES.extend(" ".join([op, *flags.split(), *words]) for op in ops.split())
