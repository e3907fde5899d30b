"""Dense and recurrent layers, normalisation, attention and losses."""

import itertools
from typing import Any

import numpy as np

from .table import UNIT, X, Y, case, ints, pattern, sigmoid, softmax

W, BIAS = pattern(3, 2), np.array([0.5, -0.25])
IMAGE = pattern(2, 2, 1, 3)
MEAN, VARIANCE, GAIN, OFFSET = X[0], UNIT[0], Y[0], Y[1]

case("xw_plus_b", [X, W, BIAS], X @ W + BIAS)
case("relu_layer", [X, W, BIAS], np.maximum(X @ W + BIAS, 0))
case("biasadd", [IMAGE, GAIN], IMAGE + GAIN, b=[0])
case("biasadd", [IMAGE, BIAS], IMAGE + BIAS[:, None, None], b=[1])
case("prelu", [IMAGE, GAIN], np.where(IMAGE < 0, GAIN * IMAGE, IMAGE), i=[1, 2])
case("softmax", [X], softmax(X, 0), i=[0])
case("log_softmax", [X], np.log(softmax(X)))
case("softmax_bp", [X, Y], softmax(X) * (Y - (softmax(X) * Y).sum(1, keepdims=True)), i=[1])

NORMAL = (IMAGE - MEAN) / np.sqrt(VARIANCE + 0.01)
case("batchnorm", [IMAGE, MEAN, VARIANCE, GAIN, OFFSET], NORMAL * GAIN + OFFSET, i=[1, 1], t=[0.01])
SHIFTED = (NORMAL + OFFSET).swapaxes(1, 3)
case("batchnorm", [IMAGE.swapaxes(1, 3), MEAN, VARIANCE, OFFSET], SHIFTED, i=[0, 1, 1], t=[0.01])
INPUTS = [IMAGE, GAIN, OFFSET, MEAN, VARIANCE]
case("fused_batch_norm", INPUTS, NORMAL * GAIN + OFFSET, i=[0, 0], t=[0.01])
PIXELS = IMAGE.reshape(-1, 3)
NORMAL = (IMAGE - PIXELS.mean(0)) / np.sqrt(PIXELS.var(0) + 0.01)
OUTPUTS = ((NORMAL * GAIN + OFFSET).swapaxes(1, 3), PIXELS.mean(0), PIXELS.var(0, ddof=1))
case("fused_batch_norm", [IMAGE.swapaxes(1, 3), GAIN, OFFSET], OUTPUTS, i=[1, 1], t=[0.01])
NORMAL = (IMAGE - IMAGE.mean((1, 3), keepdims=True)) / IMAGE.std((1, 3), keepdims=True)
case("layer_norm", [IMAGE, GAIN, OFFSET], NORMAL * GAIN + OFFSET, i=[1, 3], b=[0])
case("layer_norm", [IMAGE, BIAS], NORMAL * BIAS[:, None, None], i=[1, 3], b=[1])
NEARBY = np.stack([(IMAGE[..., max(c - 1, 0) : c + 2] ** 2).sum(-1) for c in range(3)], -1)
case("lrn", [IMAGE], IMAGE / (2 + 0.3 * NEARBY) ** 0.75, i=[1], t=[2, 0.3, 0.75])


def attend(q: Any, k: Any, v: Any, scale: float, mask: Any = 1) -> Any:
    scores = np.exp(k.swapaxes(-1, -2) @ q * scale) * mask
    weights = scores / scores.sum(-2, keepdims=True)
    return v @ weights, weights


Q, K, V = pattern(2, 4, 2), pattern(2, 4, 3, seed=1), pattern(2, 2, 3, seed=2)
MASK = ints([[1, 1, 0], [1, 0, 1]])
case("dot_product_attention", [Q, K, V], attend(Q, K, V, 1)[0], i=[0, 0])
case("dot_product_attention", [Q, K, V, MASK], attend(Q, K, V, 0.5, MASK[..., None]), i=[1, 1])
MAPS = [pattern(2, 3, 4, seed=3), pattern(2, 3, 4, seed=4), pattern(2, 3, 2, seed=5)]
PROJECTED = [w @ x[:, None] for w, x in zip(MAPS, [Q, K, V], strict=True)]
HEADS = attend(*PROJECTED, 3**-0.5, MASK[:, None, :, None])[0].reshape(2, 6, 2)
INPUTS = [Q, K, V, *MAPS, pattern(6, 3), MASK]
case("multi_head_dot_product_attention", INPUTS, pattern(6, 3).T @ HEADS, i=[1, 0])

# Three steps of a batch of two, with three features and two units.
STEPS, H, C = pattern(3, 2, 3), pattern(2, 2, seed=1), pattern(2, 2, seed=2)
WX, WH, B, PEEP = pattern(3, 8, seed=3), pattern(2, 8, seed=4), pattern(8, seed=5), pattern(6)


def lstm_step(z: Any, c: Any, peep: Any, clip: float = np.inf, squash: Any = np.tanh) -> Any:
    """From the sums for the input gate, the forget gate, the candidate and the output gate."""
    i, f, g = sigmoid(z[0] + peep[:2] * c), sigmoid(z[1] + peep[2:4] * c), squash(z[2])
    c = np.clip(f * c + i * g, -clip, clip)
    o = sigmoid(z[3] + peep[4:] * c)
    return i, c, f, o, g, np.tanh(c), o * np.tanh(c)


def lstm(xs: Any, wx: Any, wh: Any, b: Any, h: Any, c: Any, peep: Any, **options: Any) -> Any:
    hs = []
    for x in xs:
        _, c, *_, h = lstm_step(np.split(x @ wx + h @ wh + b, 4, -1), c, peep, **options)
        hs.append(h)
    return np.array(hs), h, c


HS, LAST_H, LAST_C = lstm(STEPS, WX, WH, B, H, C, PEEP, clip=0.4)
INPUTS = [STEPS.swapaxes(0, 1), WX, WH, B, H, C, PEEP]
OUTPUTS = (HS.swapaxes(0, 1), LAST_H, LAST_C)
case("lstmLayer", INPUTS, OUTPUTS, i=[1, 0, 2, 0, 0], t=[0.4], b=[1, 0, 1, 1, 1, 1, 1, 1])
PLAIN = [0, 0 * H, 0 * C, 0 * PEEP]
HS = lstm(STEPS[::-1], WX, WH, *PLAIN, squash=lambda z: 1.5 * np.tanh(0.7 * z))[0][::-1]
FLAGS = [0, 0, 0, 0, 0, 1, 0, 0]
INPUTS = [STEPS.transpose(1, 2, 0), WX, WH]
case("lstmLayer", INPUTS, HS.transpose(1, 2, 0), i=[2, 1, 2, 6, 0], t=[0, 1.5, 0.7], b=FLAGS)
BOTH = [lstm(STEPS, WX, WH, *PLAIN)[0], lstm(STEPS[::-1], -WX, WH / 2, *PLAIN)[0][::-1]]
INPUTS = [STEPS, np.stack([WX, -WX]), np.stack([WH, WH / 2])]
case("lstmLayer", INPUTS, sum(BOTH), i=[0, 2, 2, 0, 0], t=[0], b=FLAGS)
case("lstmLayer", INPUTS, np.concatenate(BOTH, 2), i=[0, 3, 2, 0, 0], t=[0], b=FLAGS)
case("lstmLayer", INPUTS, np.stack(BOTH, 1), i=[3, 4, 2, 0, 0], t=[0], b=FLAGS)
INPUTS, LASTS = [STEPS, WX, WH, ints([3, 1])], BOTH[0][[2, 0], [0, 1]]
case("lstmLayer", INPUTS, LASTS, i=[0, 0, 2, 0, 0], t=[0], b=[0, 1, 0, 0, 0, 0, 1, 0])

FORGETTING = np.repeat([0, 0.5, 0, 0], 2)
_, LAST_H, LAST_C = lstm(STEPS[:1], WX, WH[:1], B + FORGETTING, H[:, :1], C, PEEP, clip=0.4)
INPUTS = [STEPS[0], H[:, :1], C, WX, WH[:1], PEEP, BIAS[:, None], B]
OUTPUTS = (np.clip(LAST_H @ BIAS[:, None], -0.05, 0.05), LAST_C)
case("lstmCell", INPUTS, OUTPUTS, i=[1, 1], t=[0.4, 0.05, 0.5])

BLOCKS = [(None, C, H)]
for x in STEPS:
    zi, zg, zf, zo = np.split(x @ WX + BLOCKS[-1][-1] @ WH + B, 4, -1)
    BLOCKS.append(lstm_step([zi, zf + 0.5, zg, zo], BLOCKS[-1][1], PEEP, 0.4))
INPUTS = [C, H, np.vstack([WX, WH]), *np.split(PEEP, 3), B]
case("lstmBlockCell", [STEPS[0], *INPUTS], BLOCKS[1], i=[1], t=[0.5, 0.4])
for layout, order in enumerate([(0, 1, 2), (1, 2, 0), (1, 0, 2)]):
    OUTPUTS = tuple(np.array(each).transpose(order) for each in zip(*BLOCKS[1:], strict=True))
    case("lstmBlock", [3, STEPS.transpose(order), *INPUTS], OUTPUTS, i=[1, layout], t=[0.5, 0.4])

R, U = np.split(sigmoid(STEPS[0] @ WX[:, :4] + H @ WH[:, :4] + B[:4]), 2, 1)
CANDIDATE = np.tanh(STEPS[0] @ WX[:, 4:6] + (R * H) @ WH[:, 4:6] + B[4:6])
JOINED = np.vstack([WX, WH])
INPUTS = [STEPS[0], H, JOINED[:, :4], JOINED[:, 4:6], B[:4], B[4:6]]
case("gruCell", INPUTS, (R, U, CANDIDATE, U * H + (1 - U) * CANDIDATE))
STATES = [H]
for x in STEPS:
    ahead, back = np.split(x @ WX + B, 4, 1), np.split(STATES[-1] @ WH, 4, 1)
    r, u = sigmoid(ahead[0] + back[0]), sigmoid(ahead[1] + back[1])
    STATES.append(u * STATES[-1] + (1 - u) * np.tanh(ahead[2] + r * back[2]))
case("gru", [STEPS, H, WX[:, :6], WH[:, :6], B[:6]], np.array(STATES[1:]))

STATES = [(None, C)]
for x in STEPS[..., :2]:
    z, f, r = np.split(x @ WH[:, :6] + np.r_[0, 0, B[:4]], 3, 1)
    c = sigmoid(f) * STATES[-1][1] + sigmoid(-f) * z
    STATES.append((sigmoid(r) * np.tanh(c) + sigmoid(-r) * x, c))
case("sruCell", [STEPS[0, :, :2], C, WH[:, :6], B[:4]], STATES[1])
OUTPUTS = tuple(np.stack(each, 2) for each in zip(*STATES[1:], strict=True))
case("sru", [STEPS[..., :2].transpose(1, 2, 0), WH[:, :6].T, B[:4], C], OUTPUTS)


def loss(op: str, x: Any, labels: Any, losses: Any, i: Any = (), **fields: Any) -> None:
    """With each kind of reduction. A weight of 0 is a step of the last, so none is moved."""
    weights = ints([0, 3]).reshape(2, *[1] * (losses.ndim - 1))
    spread = np.broadcast_to(weights, losses.shape)
    total = (losses * spread).sum()
    for kind, y in enumerate(
        [losses * spread, total, total / spread.sum(), total / (spread > 0).sum()]
    ):
        case(op, [x, weights, labels], y, i=[kind, *i], **fields)


SOFT, HARD, ERROR = UNIT[::-1], ints([[0, 1, 0], [0, 0, 1]]), abs(X - Y)
loss("absolute_difference_loss", X, Y, ERROR)
loss("mean_sqerr_loss", X, Y, ERROR**2)
loss("hinge_loss", X, HARD, np.maximum(0, 1 - (2 * HARD - 1) * X))
loss("huber_loss", X, Y, np.where(ERROR < 2, ERROR**2 / 2, 2 * ERROR - 2), t=[2])
LOSSES = -SOFT * np.log(UNIT + 0.01) - (1 - SOFT) * np.log(1.01 - UNIT)
loss("log_loss", UNIT, SOFT, LOSSES, t=[0.01])
SMOOTH = 0.8 * SOFT + 0.1
LOSSES = -SMOOTH * np.log(sigmoid(X)) - (1 - SMOOTH) * np.log(sigmoid(-X))
loss("sigm_cross_entropy_loss", X, SOFT, LOSSES, t=[0.2])
LOGS = np.log(softmax(X))
loss("softmax_cross_entropy_loss", X, SOFT, -((0.7 * SOFT + 0.1) * LOGS).sum(1), t=[0.3])
PAIRS = [[(a - b) ** 2 for a, b in itertools.combinations(row, 2)] for row in X - Y]
loss("mean_pairwssqerr_loss", X, Y, 2 * np.mean(PAIRS, 1, keepdims=True))
loss("cosine_distance_loss", X, Y, 1 - (X * Y).sum(1, keepdims=True), i=[1])
loss("log_poisson_loss", X, UNIT, np.exp(X) - UNIT * X, i=[0])
case("softmax_cross_entropy_loss", [X, 1.0, SOFT], -(SOFT * LOGS).sum(1).mean(), i=[3], t=[0])
case("softmax_cross_entropy_loss_with_logits", [X, SOFT], -(SOFT * LOGS).sum(1), i=[1])
case("sparse_softmax_cross_entropy_loss_with_logits", [ints([2, 0]), X], -LOGS[[0, 1], [2, 0]])
LOSSES = -GAIN * SOFT * np.log(sigmoid(X)) - (1 - SOFT) * np.log(sigmoid(-X))
case("weighted_cross_entropy_with_logits", [SOFT, X, GAIN], LOSSES)
case("l2_loss", [X], (X * X).sum() / 2)


def ctc(scores: Any, labels: list[int]) -> Any:
    """Sums over every path. The blank is class 0."""
    paths = itertools.product(range(3), repeat=len(scores))
    spelling = [p for p in paths if [c for c, _ in itertools.groupby(p) if c] == labels]
    return -np.log(sum(np.exp(scores[range(len(scores)), p].sum()) for p in spelling))


SCORES = np.log(softmax(pattern(2, 3, 3)))
LOSSES = np.array([ctc(SCORES[0], [2, 1]), ctc(SCORES[1, :2], [1])])
case("ctc_loss", [ints([[2, 1], [1, 0]]), SCORES, ints([2, 1]), ints([3, 2])], LOSSES, i=[0])
