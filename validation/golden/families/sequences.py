"""Recurrent layers and multi-head attention."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch.nn import functional
from torch.nn.utils import rnn

from validation.golden.cases import Cases, Floats

_UNITS = 2


def _weights(gates: int, *lead: int) -> list[Floats]:
    """Input weights for one feature, recurrent weights and a bias."""
    width = gates * _UNITS
    return [Floats((*lead, *shape), -1, 1) for shape in ((1, width), (_UNITS, width), (width,))]


def _run(
    module: Any, weights: Sequence[Any], x: Any, state: Any = None, lengths: Any = None
) -> Any:
    """Runs one of PyTorch's layers with weights in our shapes."""
    if len(weights) < 4:
        weights = [*weights, torch.zeros_like(weights[2])]
    sides = [[w[side] for w in weights] for side in (0, 1)] if module.bidirectional else [weights]
    with torch.no_grad():
        given = [w.t() for side in sides for w in side]
        for parameter, value in zip(module.parameters(), given, strict=True):
            parameter.copy_(value)
    if lengths is None:
        return module(x, state)
    first = module.batch_first
    packed, last = module(rnn.pack_padded_sequence(x, lengths, first, enforce_sorted=False), state)
    return rnn.pad_packed_sequence(packed, first, total_length=x.shape[int(first)])[0], last


def _loop(step: Callable[..., Any], x: Any, *state: Any) -> tuple[Any, ...]:
    """The outputs and the last states, for a step that gives its output and then its states."""
    outputs = []
    for row in x:
        output, *rest = step(row, *state)
        state = tuple(rest[: len(state)])
        outputs.append(output)
    return np.array(outputs), *state


def _bidirectional_lstm(x: Any, w: Any, r: Any, b: Any, lengths: Any) -> tuple[Any, ...]:
    module = torch.nn.LSTM(1, _UNITS, batch_first=True, bidirectional=True)
    outputs, (hidden, cell) = _run(module, [w, r, b], x, None, lengths)
    return outputs, hidden, cell


def _backward_lstm(x: Any, *weights: Any) -> Any:
    """In ONNX's order of gates, with the steps last and a forget bias of 1."""
    w, r, b = (torch.cat([a.chunk(4, -1)[k] for k in (0, 2, 3, 1)], -1) for a in weights)
    b = b + torch.tensor([0, 1, 0, 0]).repeat_interleave(_UNITS)
    outputs, _ = _run(torch.nn.LSTM(1, _UNITS), [w, r, b], x.permute(2, 0, 1).flip(0))
    return outputs.flip(0).permute(1, 2, 0)


def _peephole_step(x: Any, hidden: Any, cell: Any, *weights: Any) -> tuple[Any, ...]:
    """SameDiff's lstmCell, with a forget bias of 0.5 and a cell clip of 0.75."""
    w, r, b, peepholes = weights
    i, g, f, o = np.split(x @ w + hidden @ r + b, 4, -1)
    p = np.split(peepholes, 3)
    i, f, g = expit(i + p[0] * cell), expit(f + p[1] * cell + 0.5), np.tanh(g)
    cell = np.clip(f * cell + i * g, -0.75, 0.75)
    o = expit(o + p[2] * cell)
    return o * np.tanh(cell), cell, i, f, g, o


def _coupled_lstm(x: Any, w: Any, r: Any, b: Any) -> tuple[Any, ...]:
    def step(row: Any, hidden: Any, cell: Any) -> tuple[Any, ...]:
        i, _, g, o = np.split(row @ w + hidden @ r + b, 4, -1)
        i, o = (np.clip(0.2 * z + 0.5, 0, 1) for z in (i, o))
        cell = (1 - i) * cell + i * 2 * np.tanh(0.5 * g)
        hidden = o * cell / (1 + abs(cell))
        return hidden, hidden, cell

    return _loop(step, x, *np.zeros((2, x.shape[1], _UNITS)))


def _add_lstm(cases: Cases) -> None:
    cases.torch(
        "lstm_layer",
        "both directions, lengths and the batch first",
        [Floats((2, 2, 1)), *_weights(4, 2), np.array([1, 2])],
        _bidirectional_lstm,
    )
    cases.torch(
        "lstm", "backwards, in other orders", [Floats((1, 1, 3)), *_weights(4)], _backward_lstm
    )
    cases.numpy(
        "lstm_layer",
        "coupled gates and other activations",
        [Floats((2, 1, 1)), *_weights(4)],
        _coupled_lstm,
    )
    cells = np.array([[3, -0.25], [0.5, -4]])
    cases.numpy(
        "lstm_cell",
        "peepholes, a clip and a forget bias",
        [Floats((2, 1)), Floats((2, 2), -1, 1), cells, *_weights(4), Floats((6,), -0.5, 0.5)],
        _peephole_step,
    )


def _gru_step(x: Any, hidden: Any, w: Any, r: Any, b: Any, recurrent_bias: Any) -> tuple[Any, ...]:
    """Of Cho et al. (2014), which resets before the product."""
    share = np.split(x @ w + b + recurrent_bias, 3, -1)
    matrices = np.split(r, 3, -1)
    reset, update = (expit(share[k] + hidden @ matrices[k]) for k in (0, 1))
    candidate = np.tanh(share[2] + (reset * hidden) @ matrices[2])
    return update * hidden + (1 - update) * candidate, reset, update, candidate


def _torch_gru(x: Any, hidden: Any, *weights: Any) -> tuple[Any, ...]:
    outputs, last = _run(torch.nn.GRU(1, _UNITS), weights, x, hidden[None])
    return outputs, last[0]


def _bidirectional_rnn(x: Any, hidden: Any, *weights: Any) -> tuple[Any, ...]:
    outputs, last = _run(torch.nn.RNN(1, _UNITS, bidirectional=True), weights, x, hidden)
    both = torch.stack(outputs.chunk(2, -1), 1)
    return both, both.sum(1), last


def _each_activation(x: Any, w: Any, r: Any) -> list[Any]:
    z = x @ w
    del r  # It meets a state of zeros.
    return [
        z.relu(),
        2 * z - 1,
        functional.leaky_relu(z),
        functional.threshold(z, 1, 0),
        functional.elu(z, 0.5),
        functional.softplus(z),
        z.clamp(-1.25, 1.25).sigmoid(),
    ]


def _sru_step(x: Any, cell: Any, w: Any, b: Any) -> tuple[Any, ...]:
    z, f, r = np.split(x @ w, 3, -1)
    f, r = expit(f + b[:_UNITS]), expit(r + b[_UNITS:])
    cell = f * cell + (1 - f) * z
    return r * np.tanh(cell) + (1 - r) * x, cell


def _add_other_layers(cases: Cases) -> None:
    state = Floats((1, _UNITS), -1, 1)
    gru = [*_weights(3), Floats((6,), -1, 1)]
    cases.torch("gru_layer", "linear before reset", [Floats((2, 1, 1)), state, *gru], _torch_gru)
    cases.numpy("gru_cell", "reset first", [Floats((1, 1)), state, *gru], _gru_step)
    cases.torch(
        "rnn_layer",
        "both directions, stacked and summed",
        [Floats((2, 1, 1)), Floats((2, 1, _UNITS)), *_weights(1, 2)],
        _bidirectional_rnn,
    )
    cases.torch(
        "rnn_cell",
        "the other activations",
        [np.array([[1.5], [-0.5]]), np.array([[1, -1.5]]), Floats((2, 2))],
        _each_activation,
    )
    sru = [Floats((2, 6), -1, 1), Floats((4,), -1, 1)]
    cases.numpy(
        "sru_layer",
        "a state and a bias",
        [Floats((2, 1, 2)), state, *sru],
        lambda x, cell, w, b: _loop(lambda row, c: _sru_step(row, c, w, b), x, cell),
    )
    cases.numpy("sru_cell", "a state and a bias", [Floats((1, 2)), state, *sru], _sru_step)


def _multi_head(query: Any, key: Any, value: Any, *rest: Any) -> Any:
    *weights, biases, output_bias, visible = rest
    module = torch.nn.MultiheadAttention(4, 2, kdim=1, vdim=2, batch_first=True)
    projections = [module.q_proj_weight, module.k_proj_weight, module.v_proj_weight]
    with torch.no_grad():
        for parameter, matrix in zip([*projections, module.out_proj.weight], weights, strict=True):
            parameter.copy_(matrix.T)
        module.in_proj_bias.copy_(biases)
        module.out_proj.bias.copy_(output_bias)
    return module(query, key, value, ~visible, average_attn_weights=False)


def add(cases: Cases) -> None:
    """Adds the family's cases."""
    _add_lstm(cases)
    _add_other_layers(cases)
    shapes = [(2, 2, 4), (2, 3, 1), (2, 3, 2), (4, 4), (1, 4), (2, 4), (4, 4), (12,), (4,)]
    cases.torch(
        "attention",
        "two heads, biases and padded keys",
        [*(Floats(shape, -1, 1) for shape in shapes), np.array([[1, 1, 0], [1, 1, 1]], bool)],
        _multi_head,
    )
    cases.torch(
        "attention_weights",
        "causal, with a float mask",
        [Floats((3, 2)), Floats((3, 2)), Floats((3,))],
        lambda q, k, mask: (0.5 * q @ k.T + mask + torch.full((3, 3), -np.inf).triu(1)).softmax(-1),
    )
