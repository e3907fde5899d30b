"""PyTorch's gradients of a model, and how far others are from them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch

from .model_zoo import Feeds, Model
from .runtime import Array

# Within this of 0, rounding decides on which side of its kink a ReLU's input falls.
_KINK_WIDTH = 1e-5


def backpropagate(
    module: torch.nn.Module, feeds: Feeds, cotangent: Array, relu_outputs: Sequence[Array]
) -> None:
    """Leaves the gradients in the weights and the feeds.

    A ReLU at its kink takes the side that it has in `relu_outputs`, which are in the order of the
    calls. One unit in millions on the other side would change a gradient by half a percent.
    """
    remaining = iter(relu_outputs)

    def take_side(_: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        x, active = inputs[0], torch.from_numpy(next(remaining) > 0)
        moved = torch.where(active, _KINK_WIDTH, -_KINK_WIDTH) - x.detach()
        return x + moved * ((x.abs() < _KINK_WIDTH) & ((x > 0) != active))

    relus = [layer for layer in module.modules() if isinstance(layer, torch.nn.ReLU)]
    hooks = [relu.register_forward_pre_hook(take_side) for relu in relus]
    module.zero_grad()
    for x in feeds.values():
        x.grad = None
    module(*feeds.values()).backward(torch.from_numpy(cotangent))
    for hook in hooks:
        hook.remove()


def _largest_error(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> float:
    """A gradient that should be zero, like that of a key's bias, is measured against the others."""
    floor = 1e-3 * np.median([np.linalg.norm(value) for value in expected.values()])
    errors = [
        np.linalg.norm(actual[k] - g) / max(np.linalg.norm(g), floor) for k, g in expected.items()
    ]
    return float(np.max(errors))


def _forms(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    """Each weight's name, value and gradient; and the same with a batch norm folded into it."""
    for name, weight in module.named_parameters():
        if weight.grad is not None:
            yield name, weight, weight.grad
    layers = [(name, layer) for name, layer in module.named_modules() if not list(layer.children())]
    for (name, conv), (_, norm) in pairwise(layers):
        if isinstance(conv, torch.nn.Conv2d) and isinstance(norm, torch.nn.BatchNorm2d):
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            each = scale.reshape(-1, 1, 1, 1)
            yield f"{name} folded", conv.weight * each, conv.weight.grad / each
            yield f"{name} bias", norm.bias - norm.running_mean * scale, norm.bias.grad


def gradient_error(
    model: Model, feeds: Feeds, stored: Mapping[str, Array], ours: Mapping[str, Array]
) -> float:
    """Exporters rename, transpose and copy weights, so these are told by their values."""
    forms = [
        (name, value.detach().numpy(), g.detach().numpy())
        for name, value, g in _forms(model.module)
    ]
    actual: dict[str, Array] = {}
    expected = {name: x.grad.numpy() for name, x in feeds.items() if x.grad is not None}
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
    return _largest_error(actual, expected)
