"""Holds models that ONNX Runtime has optimised to the values and gradients of their originals."""

import json
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.transformers.optimizer import optimize_model

from tools.workspace import CACHE

from .command import Command
from .model_zoo import Model, models
from .models import _arrays, _check_values, _report, _value_error, _with_loss
from .runtime import Array

# For each trainable weight, its value and its gradient.
_Weights = dict[str, tuple[Array, Array]]


def _by_transformer_optimizer(source: Path, target: Path) -> None:
    optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(target))


def _by_session(source: Path, target: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


# The start of a model's name, its optimiser, and the ops which that must have written.
_OPTIMIZERS: list[tuple[str, Callable[[Path, Path], None], set[str]]] = [
    (
        "all-MiniLM",
        _by_transformer_optimizer,
        {"Attention", "BiasGelu", "EmbedLayerNormalization", "SkipLayerNormalization"},
    ),
    ("resnet18", _by_session, {"FusedConv"}),
]


def _weights(source: Path, feeds: Mapping[str, Array], command: Command) -> _Weights:
    path = command.scratch / "with_loss.onnx"
    _with_loss(source, path)
    listed = json.loads(command("inspect", path, "--json"))["variables"]
    names = [variable["name"] for variable in listed if variable["trainable"]]
    values = command.arrays("run", path, feeds, *(word for x in names for word in ("-o", x)))
    asked = (word for name in names for word in ("--wrt", name))
    gradients = command.arrays("grad", path, feeds, "--loss", "loss", *asked)
    return {name: (values[name], gradients[name]) for name in names}


def _pooled(weights: _Weights, names: set[str]) -> tuple[Array, Array]:
    """Those weights as one, in the order of their values, which merging does not alter."""
    values, gradients = (
        np.concatenate([np.empty(0), *(weights[name][part].ravel() for name in names)])
        for part in (0, 1)
    )
    order = np.lexsort((gradients, values))
    return values[order], gradients[order]


def _gradient_error(actual: _Weights, expected: _Weights) -> float:
    """It is infinite unless both models train exactly the same numbers."""
    pairs = [(actual[name], expected[name]) for name in actual.keys() & expected.keys()]
    added, removed = actual.keys() - expected.keys(), expected.keys() - actual.keys()
    if added or removed:
        pairs.append((_pooled(actual, added), _pooled(expected, removed)))
    if not all(np.array_equal(ours[0], theirs[0]) for ours, theirs in pairs):
        return np.inf
    norm = np.linalg.norm
    return float(np.max([norm(ours[1] - theirs[1]) / norm(theirs[1]) for ours, theirs in pairs]))


def _check(original: Model, path: Path, command: Command) -> bool:
    feeds = _arrays(original.feeds[0])
    before, after = (command.arrays("run", each, feeds) for each in (original.path, path))
    values = _check_values(replace(original, path=path), command)
    values["values beside the original"] = _value_error(after, before)
    shape = next(iter(before.values())).shape
    feeds["weights"] = np.random.default_rng(0).standard_normal(shape, np.float32)
    expected, actual = (_weights(each, feeds, command) for each in (original.path, path))
    count = sum(value.size for value, _ in actual.values())
    name = f"{original.name}, optimised, with {count:,} trainable numbers"
    return _report(name, values, {"gradients": _gradient_error(actual, expected)})


def run(program: Path) -> bool:
    passed = True
    zoo = models(CACHE / "models")
    with tempfile.TemporaryDirectory() as scratch:
        command, path = Command(program, Path(scratch)), Path(scratch) / "optimized.onnx"
        for name, optimize, fused in _OPTIMIZERS:
            original = next(model for model in zoo if model.name.startswith(name))
            optimize(original.path, path)
            if missing := fused - {node.op_type for node in onnx.load(path).graph.node}:
                raise SystemExit(f"ONNX Runtime wrote no {sorted(missing)} for {original.name}.")
            passed &= _check(original, path, command)
    return passed
