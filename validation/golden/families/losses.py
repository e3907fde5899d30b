"""Losses, with their weights and reductions."""

import itertools
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from validation.golden.cases import Cases, Floats

_PAIR = [Floats((2, 3)), Floats((2, 3))]
_ROW_WEIGHTS = Floats((2, 1), 0.25, 2)
_LABELS = Floats((2, 3), 0.125, 0.875)


def _mean(losses: Any, weights: Any) -> Any:
    return (losses * weights).sum() / weights.expand_as(losses).sum()


def _each_reduction(losses: Any, weights: Any) -> tuple[Any, ...]:
    weighted = losses * weights
    count = weights.expand_as(losses).count_nonzero()
    return weighted, weighted.sum(), _mean(losses, weights), weighted.sum() / count


def _pairwise(prediction: Any, target: Any) -> Any:
    errors = (prediction - target).reshape(len(prediction), -1)
    return np.array(
        [np.mean([(a - b) ** 2 for a, b in itertools.combinations(row, 2)]) for row in errors]
    )


def _add_regression(cases: Cases) -> None:
    for name, weights in (
        ("each reduction", Floats((3,), 0.25, 2)),
        ("each reduction of a mask", np.array([True, False, True])),
    ):
        cases.torch(
            "mean_squared_error",
            name,
            [*_PAIR, weights],
            lambda p, t, w: _each_reduction(functional.mse_loss(p, t, reduction="none"), w),
        )
    cases.torch(
        "mean_absolute_error",
        "with and without weights",
        [*_PAIR, _ROW_WEIGHTS],
        lambda p, t, w: (functional.l1_loss(p, t), _mean((p - t).abs(), w)),
    )
    cases.numpy(
        "mean_pairwise_squared_error",
        "images",
        [Floats((2, 2, 2)), Floats((2, 2, 2)), Floats((2,), 0.25, 2)],
        lambda p, t, w: _pairwise(p, t) * w,
    )
    cases.torch(
        "huber_loss",
        "both pieces, and no error",
        [
            np.array([-3, -0.5, 1, 1.25, 4]),
            np.array([0.5, 0.25, 1, 0, 0.25]),
            Floats((5,), 0.25, 2),
        ],
        lambda p, t, w: (
            functional.huber_loss(p, t),
            functional.huber_loss(p, t, reduction="none", delta=1.5) * w,
        ),
    )
    cases.torch(
        "cosine_distance_loss",
        "each axis",
        [*_PAIR, Floats((3,), 0.25, 2)],
        lambda p, t, w: (1 - torch.linalg.vecdot(p, t).mean(), w * (1 - (p * t).sum(0))),
    )
    cases.torch(
        "poisson_loss",
        "plain and full",
        [Floats((4,)), np.array([0, 0.5, 2, 7]), Floats((4,), 0.25, 2)],
        lambda p, t, w: (
            functional.poisson_nll_loss(p, t),
            functional.poisson_nll_loss(p, t, full=True, reduction="none") * w,
        ),
    )


def _add_binary(cases: Cases) -> None:
    cases.torch(
        "hinge_loss",
        "both sides of both margins",
        [
            np.array([-2, -0.5, 1.5, -2, 0.25, 1.5]),
            np.array([0.0, 0, 0, 1, 1, 1]),
            Floats((), 1, 2),
        ],
        lambda s, t, w: (
            w * functional.margin_ranking_loss(s, 0 * s, 2 * t - 1, margin=1, reduction="none")
        ),
    )
    cases.torch(
        "log_loss",
        "two epsilons",
        [_LABELS, _LABELS, _ROW_WEIGHTS],
        lambda p, t, w: (
            functional.binary_cross_entropy(p, t, w.expand_as(p), reduction="none"),
            -(t * (p + 0.25).log() + (1 - t) * (1.25 - p).log()).mean(),
        ),
    )
    with_logits = functional.binary_cross_entropy_with_logits
    cases.torch(
        "sigmoid_cross_entropy",
        "weights and smoothing",
        [Floats((2, 3), -4, 4), _LABELS, _ROW_WEIGHTS],
        lambda x, t, w: (with_logits(x, t), with_logits(x, 0.75 * t + 0.125, w, reduction="none")),
    )
    cases.torch(
        "sigmoid_cross_entropy",
        "zero and the tails",
        [np.array([0.0, 0, -200, 200, 200]), np.array([1.0, 0, 1, 1, 0])],
        lambda x, t: with_logits(x, t, reduction="none"),
    )


def _add_cross_entropy(cases: Cases) -> None:
    op = "softmax_cross_entropy"
    cases.torch(
        op,
        "class weights, an ignored label and a middle axis",
        [Floats((2, 3, 2)), np.array([[0, -100], [2, 1]]), Floats((3,), 0.25, 2)],
        functional.cross_entropy,
    )
    cases.torch(
        op,
        "smoothing and an ignored label",
        [Floats((3, 3)), np.array([2, 1, 0])],
        lambda x, t: functional.cross_entropy(x, t, ignore_index=1, label_smoothing=0.25),
    )
    cases.torch(
        op,
        "each reduction of weights",
        [Floats((3, 2)), np.array([1, -100, 0]), Floats((3,), 0.25, 2)],
        lambda x, t, w: _each_reduction(
            functional.cross_entropy(x, t, reduction="none"), w * (t != -100)
        ),
    )
    cases.torch(
        "dense_softmax_cross_entropy",
        "weights, smoothing and each axis",
        [Floats((2, 3)), _LABELS, Floats((2,), 0.25, 2)],
        lambda x, t, w: (
            _mean(functional.cross_entropy(x, t, reduction="none"), w),
            functional.cross_entropy(x.T, t.T, reduction="none", label_smoothing=0.25),
        ),
    )


def _ctc(logits: Any, labels: Any, steps: Any, lengths: Any, blank: int = 0) -> Any:
    log_probabilities = logits.log_softmax(-1).transpose(0, 1)
    return functional.ctc_loss(log_probabilities, labels, steps, lengths, blank, "none")


def _add_ctc(cases: Cases) -> None:
    cases.torch(
        "ctc_loss",
        "repeats, lengths and an empty target",
        [
            Floats((3, 4, 3)),
            np.array([[1, 1], [2, -1], [7, 7]]),
            np.array([4, 2, 3]),
            np.array([2, 1, 0]),
        ],
        _ctc,
    )
    cases.torch(
        "ctc_loss",
        "the last class as the blank, and weights",
        [Floats((2, 3, 3)), np.array([[0, 1], [1, 1]]), Floats((2,), 0.25, 2)],
        lambda x, labels, w: _mean(_ctc(x, labels, (3, 3), (2, 2), blank=2), w),
    )


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_regression(cases)
    _add_binary(cases)
    _add_cross_entropy(cases)
    _add_ctc(cases)
