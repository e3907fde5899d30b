"""Holds real models to ONNX Runtime's values and PyTorch's gradients, also after our export."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
import torch

from tools.workspace import CACHE

from .model_zoo import Feeds, Model, models
from .runtime import Array, run_in_runtime

# The largest difference, as a share of the largest value.
_VALUE_TOLERANCE = 1e-4
# The length of the difference, as a share of the gradient's.
_GRADIENT_TOLERANCE = 1e-3


class _Command:
    def __init__(self, program: Path, scratch: Path) -> None:
        self._program, self.scratch = program, scratch

    def __call__(self, *words: str | Path) -> str:
        return subprocess.check_output([self._program, *words], text=True)

    def arrays(
        self, verb: str, path: Path, feeds: Mapping[str, Array], *words: str
    ) -> dict[str, Array]:
        given, results = self.scratch / "feeds.npz", self.scratch / "results.npz"
        np.savez(given, allow_pickle=False, **feeds)
        self(verb, path, "-i", given, "--out", results, *words)
        return dict(np.load(results))


def _arrays(feeds: Feeds) -> dict[str, Array]:
    return {name: tensor.detach().numpy() for name, tensor in feeds.items()}


def _value_error(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> float:
    return float(
        np.max([abs(actual[k] - value).max() / abs(value).max() for k, value in expected.items()])
    )


def _gradient_error(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> float:
    """A gradient that should be zero, like that of a key's bias, is measured against the others."""
    floor = 1e-3 * np.median([np.linalg.norm(value) for value in expected.values()])
    errors = [
        np.linalg.norm(actual[k] - g) / max(np.linalg.norm(g), floor) for k, g in expected.items()
    ]
    return float(np.max(errors))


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


def _forms(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    """Each weight's name, value and gradient; and the same with a batch norm folded into it."""
    for name, weight in module.named_parameters():
        if weight.grad is not None:
            yield name, weight, weight.grad
    layers = [(name, layer) for name, layer in module.named_modules() if not list(layer.children())]
    for (name, conv), (_, norm) in zip(layers, layers[1:], strict=False):
        if isinstance(conv, torch.nn.Conv2d) and isinstance(norm, torch.nn.BatchNorm2d):
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            each = scale.reshape(-1, 1, 1, 1)
            yield f"{name} folded", conv.weight * each, conv.weight.grad / each
            yield f"{name} bias", norm.bias - norm.running_mean * scale, norm.bias.grad


def _against_pytorch(model: Model, stored: Mapping[str, Array], ours: Mapping[str, Array]) -> float:
    """Exporters rename, transpose and copy weights, so these are told by their values."""
    forms = [
        (name, value.detach().numpy(), g.detach().numpy())
        for name, value, g in _forms(model.module)
    ]
    actual: dict[str, Array] = {}
    expected = {name: x.grad.numpy() for name, x in model.feeds[0].items() if x.grad is not None}
    for key, gradient in ours.items():
        if key in expected:
            actual[key] = gradient
            continue
        fits = (
            (name, theirs, mine)
            for name, value, theirs in forms
            for held, mine in [(stored[key], gradient), (stored[key].T, gradient.T)]
            if held.shape == value.shape and np.allclose(held, value, 1e-4, 1e-6)
        )
        if not (found := next(fits, None)):
            raise SystemExit(f"{model.name}: {key} is trainable, but is no weight of PyTorch's.")
        name, expected[found[0]], mine = found
        actual[name] = actual.get(name, 0) + mine
    return _gradient_error(actual, expected)


def _check_values(model: Model, command: _Command) -> dict[str, float]:
    exported = command.scratch / "exported.onnx"
    command("convert", model.path, exported)
    onnx.checker.check_model(exported, full_check=True)
    errors: dict[str, list[float]] = {"values": [], "exported values": []}
    for feeds in map(_arrays, model.feeds):
        expected = run_in_runtime(model.path, feeds)
        errors["values"].append(_value_error(command.arrays("run", model.path, feeds), expected))
        errors["exported values"].append(_value_error(run_in_runtime(exported, feeds), expected))
    return {name: float(np.max(each)) for name, each in errors.items()}


def _check_gradients(model: Model, command: _Command) -> dict[str, float]:
    feeds, path = model.feeds[0], command.scratch / "with_loss.onnx"
    floats = [name for name, x in feeds.items() if x.is_floating_point()]
    for name in floats:
        feeds[name] = feeds[name].detach().requires_grad_()
    model.module.zero_grad()
    output = model.module(*feeds.values())
    weights = torch.randn_like(output)
    output.backward(weights)

    _with_loss(model.path, path)
    listed = json.loads(command("inspect", path, "--json"))["variables"]
    wrt = floats + [variable["name"] for variable in listed if variable["trainable"]]
    words = ["--loss", "loss", *(word for name in wrt for word in ("--wrt", name))]
    arrays = _arrays(feeds | {"weights": weights})
    ours = command.arrays("grad", path, arrays, *words)
    stored = {x.name: onnx.numpy_helper.to_array(x) for x in onnx.load(path).graph.initializer}

    exported = command.scratch / "gradients.onnx"
    command("convert", path, exported, *words)
    onnx.checker.check_model(exported, full_check=True)
    theirs = {name.removesuffix(".grad"): g for name, g in run_in_runtime(exported, arrays).items()}
    return {
        "gradients": _against_pytorch(model, stored, ours),
        "exported gradients": _against_pytorch(model, stored, theirs),
    }


def run(program: Path) -> bool:
    folder = CACHE / "models"
    folder.mkdir(exist_ok=True)
    passed = True
    for model in models(folder):
        with tempfile.TemporaryDirectory() as scratch:
            command = _Command(program, Path(scratch))
            values, gradients = _check_values(model, command), _check_gradients(model, command)
        close = all(error <= _VALUE_TOLERANCE for error in values.values())
        close &= all(error <= _GRADIENT_TOLERANCE for error in gradients.values())
        errors = ", ".join(f"{name} {error:.1e}" for name, error in (values | gradients).items())
        print(f"{'' if close else 'FAILED '}{model.name}: {errors}")
        passed &= close
    return passed
