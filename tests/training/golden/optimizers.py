"""Each row trains the model of tests/training/fixture.h for some steps, and keeps its weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import optim
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.optim import lr_scheduler as rates

from tests.training.golden.table import write

STEPS = 12
torch.set_default_dtype(torch.float64)
X = torch.tensor([[1, 2, 3], [-1, 0.5, 2]])
Y = torch.tensor([1.0, -1.0])


class AdaBelief(optim.Optimizer):
    """Algorithm 2 of Zhuang et al., 2020. PyTorch has none."""

    def __init__(
        self, weights: Any, lr: float = 1e-3, betas: Any = (0.9, 0.999), eps: float = 1e-8
    ) -> None:
        super().__init__(weights, {})
        self.settings, self.t = (lr, *betas, eps), 0

    @torch.no_grad()
    def step(self) -> None:
        lr, b1, b2, eps = self.settings
        self.t += 1
        for w in self.param_groups[0]["params"]:
            m, s = self.state.get(w, (0, 0))
            m = b1 * m + (1 - b1) * w.grad
            s = b2 * s + (1 - b2) * (w.grad - m) ** 2 + eps
            self.state[w] = m, s
            w -= lr * m / (1 - b1**self.t) / ((s / (1 - b2**self.t)).sqrt() + eps)


def train(
    make: Callable[..., Any],
    schedule: Any = None,
    adjust: Any = None,
    l1: float = 0,
    **settings: Any,
) -> Any:
    w = torch.tensor([1, -2, 0.5], requires_grad=True)
    b = torch.tensor([0.25], requires_grad=True)
    optimizer = make([w, b], **settings)
    scheduler = schedule and schedule(optimizer)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = ((torch.tanh(X @ w + b) - Y) ** 2).mean()
        (loss + l1 * (w.abs().sum() + b.abs().sum())).backward()
        if adjust:
            adjust([w, b])
        optimizer.step()
        if scheduler:
            scheduler.step()
    return torch.cat([w, b]).detach()


def grouped(weights: Any) -> Any:
    groups = [{"params": weights[:1]}, {"params": weights[1:], "lr": 0.3, "weight_decay": 0}]
    return optim.AdamW(groups, lr=0.1, weight_decay=0.2)


def main() -> None:
    odd = {"lr": 0.05, "betas": (0.5, 0.75), "eps": 0.125}
    adams = {
        "adam": optim.Adam,
        "adamw": optim.AdamW,
        "amsgrad": partial(optim.Adam, amsgrad=True),
        "adabelief": AdaBelief,
        "adamax": optim.Adamax,
        "nadam": optim.NAdam,
    }
    rows = {name: train(make) for name, make in adams.items()}
    rows |= {f"{name}, odd": train(make, **odd) for name, make in adams.items()}
    sgd = partial(train, optim.SGD, lr=0.1)
    rows |= {
        "sgd": train(optim.SGD, lr=0.01),
        "sgd, odd": sgd(momentum=0.8),
        "nesterov": train(optim.SGD, lr=0.01, momentum=0.9, nesterov=True),
        "nesterov, odd": sgd(momentum=0.5, nesterov=True),
        "adagrad": train(optim.Adagrad),
        "adagrad, odd": train(optim.Adagrad, lr=0.2, eps=0.1, initial_accumulator_value=0.5),
        "rmsprop": train(optim.RMSprop),
        "rmsprop, odd": train(
            optim.RMSprop, lr=0.05, alpha=0.7, eps=0.1, momentum=0.5, centered=True
        ),
        "adadelta": train(optim.Adadelta),
        "adadelta, odd": train(optim.Adadelta, lr=0.5, rho=0.6, eps=0.01),
        "noop": train(optim.SGD, lr=1),
        "l1": sgd(l1=0.05),
        "l2": train(optim.Adam, lr=0.1, weight_decay=0.3),
        "weight decay": train(optim.NAdam, lr=0.1, weight_decay=0.3, decoupled_weight_decay=True),
        "maximize": train(optim.Adam, lr=0.1, weight_decay=0.3, maximize=True),
        "clip norm": sgd(adjust=partial(clip_grad_norm_, max_norm=1.5)),
        "clip value": sgd(adjust=partial(clip_grad_value_, clip_value=0.5)),
        "groups": train(grouped),
        "exponential": sgd(partial(rates.ExponentialLR, gamma=0.8)),
        "step": sgd(partial(rates.StepLR, step_size=5, gamma=0.5)),
        "polynomial": sgd(partial(rates.PolynomialLR, total_iters=9, power=2)),
        "cosine": sgd(partial(rates.CosineAnnealingLR, T_max=12, eta_min=0.01)),
        "restarts": sgd(partial(rates.CosineAnnealingWarmRestarts, T_0=5)),
        "piecewise": sgd(partial(rates.MultiStepLR, milestones=[3, 7], gamma=0.5)),
        "cycle": sgd(
            partial(rates.CyclicLR, base_lr=0.02, max_lr=0.1, step_size_up=4, cycle_momentum=False)
        ),
        "warmup": sgd(partial(rates.LinearLR, start_factor=0.25, total_iters=3)),
    }
    write("optimizers.txt", f"PyTorch {torch.__version__.split('+')[0]}", rows)


if __name__ == "__main__":
    main()
