"""Holds real models to ONNX Runtime's values and PyTorch's gradients, also after our export."""

import json
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch

from tools.workspace import CACHE

from . import fine_tuning
from .command import Command
from .model_zoo import Feeds, Model, models
from .pytorch_gradients import backpropagate, gradient_error
from .run_time_zoo import RunTimeModel, run_time_models
from .runtime import Array, run_in_runtime

# The largest difference, as a share of the largest value.
_VALUE_TOLERANCE = 1e-4
# The length of the difference, as a share of the gradient's.
_GRADIENT_TOLERANCE = 1e-3


def _arrays(feeds: Feeds) -> dict[str, Array]:
    return {name: tensor.detach().numpy() for name, tensor in feeds.items()}


def _array_error(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return np.inf
    return float(abs(actual - expected).max() / abs(expected).max()) if expected.size else 0.0


def _value_error(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> float:
    return float(np.max([_array_error(actual[name], value) for name, value in expected.items()]))


def _with_loss(source: Path, target: Path) -> None:
    """Adds the input `weights`, and the output `loss`, which is the first output times those."""
    model = onnx.load(source)
    output = model.graph.output[0]
    rank = len(output.type.tensor_type.shape.dim)
    model.graph.node.append(onnx.helper.make_node("Mul", [output.name, "weights"], ["loss"]))
    for ports, name in [(model.graph.input, "weights"), (model.graph.output, "loss")]:
        ports.append(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * rank)
        )
    onnx.save(model, target)


def _check_values(model: Model, command: Command) -> dict[str, float]:
    exported = command.scratch / "exported.onnx"
    command("convert", model.path, exported)
    onnx.checker.check_model(exported, full_check=True)
    errors: dict[str, list[float]] = {"values": [], "exported values": []}
    for feeds in map(_arrays, model.feeds):
        expected = run_in_runtime(model.path, feeds)
        errors["values"].append(_value_error(command.arrays("run", model.path, feeds), expected))
        errors["exported values"].append(_value_error(run_in_runtime(exported, feeds), expected))
    return {name: float(np.max(each)) for name, each in errors.items()}


def _check_gradients(model: Model, command: Command) -> dict[str, float]:
    path, exported = command.scratch / "with_loss.onnx", command.scratch / "gradients.onnx"
    _with_loss(model.path, path)
    graph = onnx.load(path).graph
    stored = {x.name: onnx.numpy_helper.to_array(x) for x in graph.initializer}
    relus = [node.output[0] for node in graph.node if node.op_type == "Relu"]
    floats = [name for name, x in model.feeds[0].items() if x.is_floating_point()]
    listed = json.loads(command("inspect", path, "--json"))["variables"]
    wrt = floats + [variable["name"] for variable in listed if variable["trainable"]]
    asked = ["--loss", "loss", *(word for name in wrt for word in ("--wrt", name))]
    shown = [word for name in ["loss", *relus] for word in ("-o", name)]

    feeds = {name: x.detach().requires_grad_(name in floats) for name, x in model.feeds[0].items()}
    cotangent = torch.randn_like(model.module(*feeds.values())).numpy()
    arrays = _arrays(feeds) | {"weights": cotangent}
    gradients = command.arrays("grad", path, arrays, *asked)
    ours = command.arrays("run", path, arrays, *shown) | {
        f"{name}.grad": gradients[name] for name in wrt
    }
    command("convert", path, exported, *asked, *shown)
    onnx.checker.check_model(exported, full_check=True)

    def error(results: Mapping[str, Array]) -> float:
        backpropagate(model.module, feeds, cotangent, [results[name] for name in relus])
        return gradient_error(model, feeds, stored, {name: results[f"{name}.grad"] for name in wrt})

    return {"gradients": error(ours), "exported gradients": error(run_in_runtime(exported, arrays))}


def _results(
    model: RunTimeModel, engine: Callable[[Mapping[str, Array]], dict[str, Array]]
) -> list[dict[str, Array]]:
    """Of every run. Each engine carries its own state along, so that errors can add up."""
    results = []
    for stream in model.streams:
        state: dict[str, Array] = {}
        for feeds in stream:
            results.append(engine(feeds | state))
            state = {name: results[-1][output] for name, output in model.carried.items()}
    return results


def _check_run_time_values(model: RunTimeModel, command: Command) -> dict[str, float]:
    saved, exported = command.scratch / "saved.ctg", command.scratch / "exported.onnx"
    command("convert", model.path, saved)
    command("convert", model.path, exported)
    onnx.checker.check_model(exported, full_check=True)
    expected = _results(model, partial(run_in_runtime, model.path))
    if model.detections and len({len(each[model.detections]) > 0 for each in expected}) < 2:
        raise SystemExit(f"{model.name} needs an image with detections, and one without.")
    actual = {
        "values": _results(model, partial(command.arrays, "run", model.path)),
        "saved values": _results(model, partial(command.arrays, "run", saved)),
        "exported values": _results(model, partial(run_in_runtime, exported)),
    }
    return {
        name: float(np.max(list(map(_value_error, results, expected))))
        for name, results in actual.items()
    }


def _report(name: str, values: dict[str, float], gradients: dict[str, float]) -> bool:
    close = all(error <= _VALUE_TOLERANCE for error in values.values())
    close &= all(error <= _GRADIENT_TOLERANCE for error in gradients.values())
    errors = ", ".join(f"{kind} {error:.1e}" for kind, error in (values | gradients).items())
    print(f"{'' if close else 'FAILED '}{name}: {errors}")
    return close


def run(program: Path) -> bool:
    folder = CACHE / "models"
    folder.mkdir(exist_ok=True)
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        command = Command(program, Path(scratch))
        for model in models(folder):
            values, gradients = _check_values(model, command), _check_gradients(model, command)
            passed &= _report(model.name, values, gradients)
        for name, errors in fine_tuning.errors(command, folder):
            passed &= _report(name, errors, {})
        for changing in run_time_models(folder):
            passed &= _report(changing.name, _check_run_time_values(changing, command), {})
    return passed
