"""Random ops, from the definition of Philox4x32-10 in Salmon et al. (2011) and from SciPy."""

import math
from typing import Any

import numpy as np
from scipy import stats

from validation.golden.cases import Cases, Floats

Key = tuple[int, int]

_WORD = 2**32
_SHAPE = (2, 3)


def _block(key: Key, position: int) -> list[int]:
    high, low = divmod(key[0], _WORD)
    c1, c0 = divmod(position, _WORD)
    c3, c2 = divmod(key[1], _WORD)
    for _ in range(10):
        a_high, a_low = divmod(0xD2511F53 * c0, _WORD)
        b_high, b_low = divmod(0xCD9E8D57 * c2, _WORD)
        c0, c1, c2, c3 = b_high ^ c1 ^ low, b_low, a_high ^ c3 ^ high, a_low
        low, high = (low + 0x9E3779B9) % _WORD, (high + 0xBB67AE85) % _WORD
    return [c0, c1, c2, c3]


def _derived(key: Key, stream: int) -> Key:
    words = _block(key, 2**64 - 1 - stream)
    return words[1] * _WORD + words[0], words[3] * _WORD + words[2]


def _bits(key: Key, shape: tuple[int, ...]) -> Any:
    words = [_block(key, i // 4)[i % 4] for i in range(math.prod(shape))]
    return np.array(words, dtype=np.uint32).reshape(shape)


def _unit(key: Key, shape: tuple[int, ...] = _SHAPE) -> Any:
    high, low = _bits(key, (2, *shape)).astype(np.float64)
    return (high * 2**21 + low // 2**11) / 2**53


def _binomial(key: Key, trials: int, probability: Any) -> Any:
    successes = np.zeros(_SHAPE)
    for _ in range(trials):
        successes += _unit(key) < probability
        key = _derived(key, 0)
    return successes


def _crop(key: Key, x: Any) -> Any:
    top, left = (int(_unit(_derived(key, axis), ()) * 3) for axis in (0, 1))
    return x[top : top + 2, left : left + 1]


def add(cases: Cases) -> None:
    """Adds the family's cases. Each has the key of the first random op in a new graph."""
    key = _derived((0, 0), 0)
    centre, spread = Floats((3,)), Floats((2, 1), 0.5, 2)
    normal = np.sqrt(2 * stats.expon.ppf(_unit(key))) * np.cos(2 * np.pi * _unit(_derived(key, 0)))
    truncated = stats.truncnorm.ppf(_unit(key), -2, 2)
    kept = _bits(key, _SHAPE) >= _WORD / 4

    cases.numpy("random_bits", "more than one block", [0.0], lambda _: _bits(key, _SHAPE))
    cases.numpy(
        "random_uniform",
        "bounds that broadcast",
        [Floats((3,), -2, -1), spread],
        lambda low, high: low + (high - low) * _unit(key),
    )
    cases.numpy(
        "random_normal", "parameters that broadcast", [centre, spread], lambda m, s: m + s * normal
    )
    cases.numpy(
        "random_truncated_normal",
        "parameters that broadcast",
        [centre, spread],
        lambda m, s: m + s * truncated,
    )
    cases.numpy(
        "random_exponential",
        "a rate for each row",
        [spread],
        lambda rate: stats.expon.ppf(_unit(key)) / rate,
    )
    cases.numpy("random_integers", "a range", [0.0], lambda _: 3 + np.floor(97 * _unit(key)))
    cases.numpy(
        "random_binomial", "one trial", [Floats((3,), 0.1, 0.9)], lambda p: _binomial(key, 1, p)
    )
    cases.numpy(
        "random_binomial", "many trials", [Floats((3,), 0.1, 0.9)], lambda p: _binomial(key, 9, p)
    )
    cases.numpy("random_crop", "a block", [Floats((4, 3))], lambda x: _crop(key, x))
    cases.numpy("dropout", "in training", [Floats(_SHAPE), True], lambda x, _: x * kept / 0.75)
    cases.numpy(
        "dropout",
        "whole columns, without rescaling",
        [Floats(_SHAPE), True],
        lambda x, _: x * (_bits(key, (3,)) >= _WORD / 2),
    )
