"""Predictions with ties, a class that is never the label, and scikit-learn's figures for them."""

import numpy as np
import sklearn
from sklearn import metrics
from sklearn.calibration import calibration_curve

from tests.training.golden.table import write


def main() -> None:
    random = np.random.default_rng(1)
    labels = random.integers(0, 4, 60)
    weights = np.exp(random.normal(size=(60, 6)) + 1.5 * np.eye(6)[labels] - [0, 0, 0, 0, 0, 9])
    scores = np.round(weights / weights.sum(1, keepdims=True), 2)
    untied = scores + np.arange(6, 0, -1) * 1e-6
    chosen, hot = scores.argmax(1), np.eye(6)[labels]
    rows = {
        "scores": scores,
        "labels": labels,
        "accuracy": metrics.accuracy_score(labels, chosen),
        "top 2": metrics.top_k_accuracy_score(labels, untied, k=2, labels=range(6)),
        "mcc": metrics.matthews_corrcoef(labels, chosen),
        "confusion": metrics.confusion_matrix(labels, chosen, labels=range(6)),
    }
    for average in ("macro", "micro", "weighted"):
        how = {"average": average, "zero_division": 0}
        figures = metrics.precision_recall_fscore_support(labels, chosen, **how)[:3]
        rows[average] = [*figures, metrics.fbeta_score(labels, chosen, beta=2, **how)]

    binary = [
        metrics.accuracy_score,
        metrics.precision_score,
        metrics.recall_score,
        metrics.f1_score,
        metrics.matthews_corrcoef,
    ]
    rows["binary"] = [
        np.mean([f(hot[:, i], scores[:, i] >= 0.3) for i in range(4)]) for f in binary
    ]
    rows["auroc"] = metrics.roc_auc_score(hot[:, :4], scores[:, :4], average=None)
    rows["auprc"] = metrics.average_precision_score(hot[:, :4], scores[:, :4], average=None)
    rows["curve"] = np.transpose(
        metrics.roc_curve(hot[:, 1], scores[:, 1], drop_intermediate=False)
    )[1:]
    rows["reliability"] = np.transpose(calibration_curve(hot[:, 0], scores[:, 0], n_bins=4))
    rows["brier"] = sum(metrics.brier_score_loss(hot[:, i], scores[:, i]) for i in range(6))

    targets = np.round(random.normal(size=(30, 2)) + np.array([0, 1e6]), 2)
    guesses = np.round(targets + random.normal(size=(30, 2)) / 2, 2)
    regression = [
        metrics.mean_squared_error,
        metrics.mean_absolute_error,
        metrics.root_mean_squared_error,
        metrics.r2_score,
    ]
    pearson = np.mean([np.corrcoef(targets[:, i], guesses[:, i])[0, 1] for i in range(2)])
    rows |= {"targets": targets, "guesses": guesses}
    rows["regression"] = [*(f(targets, guesses) for f in regression), pearson]
    write("metrics.txt", f"scikit-learn {sklearn.__version__}", rows)


if __name__ == "__main__":
    main()
