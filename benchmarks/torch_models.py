"""The workloads in PyTorch. These are their definition."""

import contextlib
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import torch_other_models
from batches import RESNET_BLOCKS, batch
from torch import Tensor, nn


def stack(sizes: list[int], activation: Callable[[], nn.Module]) -> nn.Module:
    layers = [m for a, b in pairwise(sizes) for m in (nn.Linear(a, b), activation())]
    return nn.Sequential(*layers[:-1])


def conv_bn(a: int, b: int, k: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(a, b, k, stride, k // 2, bias=False), nn.BatchNorm2d(b))


class Residual(nn.Module):
    def __init__(self, a: int, b: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_bn(a, b, 3, stride), nn.ReLU(), conv_bn(b, b, 3, 1))
        self.skip = conv_bn(a, b, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.body(x) + self.skip(x))


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(64, 256), nn.Linear(256, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0][-1])


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(256), nn.Linear(256, 768))
        self.out = nn.Linear(256, 256)
        self.ff = nn.Sequential(nn.LayerNorm(256), stack([256, 1024, 256], nn.GELU))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).view(-1, 128, 3, 4, 64).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).reshape(x.shape))
        return x + self.ff(x)


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token, self.position = nn.Embedding(1000, 256), nn.Parameter(torch.randn(128, 256))
        blocks = [Block() for _ in range(4)]
        self.body = nn.Sequential(*blocks, nn.LayerNorm(256), nn.Linear(256, 1000))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(self.token(x) + self.position)


def lenet() -> nn.Module:
    first = (nn.Conv2d(1, 20, 5), nn.ReLU(), nn.MaxPool2d(2))
    second = (nn.Conv2d(20, 50, 5), nn.ReLU(), nn.MaxPool2d(2))
    return nn.Sequential(*first, *second, nn.Flatten(), stack([800, 500, 10], nn.ReLU))


def resnet20() -> nn.Module:
    body = (conv_bn(3, 16, 3, 1), nn.ReLU(), *[Residual(*b) for b in RESNET_BLOCKS])
    return nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


MODELS: dict[str, Callable[[], nn.Module]] = {
    "tiny_mlp": lambda: stack([16, 64, 64, 1], nn.Tanh),
    "mlp": lambda: stack([784, 512, 256, 10], nn.ReLU),
    "lenet": lenet,
    "resnet20": resnet20,
    "lstm": Recurrent,
    "transformer": Decoder,
    "pinn": lambda: stack([2, 64, 64, 64, 1], nn.Tanh),
    **torch_other_models.MODELS,
}


def loss_function(name: str, model: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
    def u(x: Tensor, t: Tensor) -> Tensor:
        return model(torch.cat([x, t], 1))

    def burgers(x: Tensor, t: Tensor) -> Tensor:
        def first(x: Tensor) -> Any:
            value, pull = torch.func.vjp(u, x, t)
            u_x, u_t = pull(torch.ones_like(value))
            return u_x, (value, u_t)

        u_x, pull, (value, u_t) = torch.func.vjp(first, x, has_aux=True)
        (u_xx,) = pull(torch.ones_like(u_x))
        return (u_t + value * u_x - 0.01 * u_xx).square().mean()

    def supervised(x: Tensor, y: Tensor) -> Tensor:
        out = model(x)
        if y.is_floating_point():
            return F.mse_loss(out, y)
        return F.cross_entropy(out.flatten(0, -2), y.flatten())

    return burgers if name == "pinn" else supervised


def make_step(
    name: str,
    *,
    compiled: bool,
    device: str = "cpu",
    batch_size: int | None = None,
    channels_last: bool = True,
    bfloat16: bool = False,
) -> Callable[[], float]:
    """The batch stays on the device, and a step waits for the device by reading the loss."""
    torch.manual_seed(0)
    model = MODELS[name]().to(device)
    x, y = (torch.from_numpy(array).to(device) for array in batch(name, batch_size))
    if x.dim() == 4 and channels_last:
        model = model.to(memory_format=torch.channels_last)
        x = x.contiguous(memory_format=torch.channels_last)
    loss_of = loss_function(name, model)
    loss_of = torch.compile(loss_of) if compiled else loss_of
    adam = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    torch.set_flush_denormal(True)

    def step() -> float:
        adam.zero_grad()
        with torch.autocast(device, torch.bfloat16) if bfloat16 else contextlib.nullcontext():
            loss = loss_of(x, y)
        loss.backward()
        adam.step()
        return float(loss.item())

    return step


def dump(name: str, path: str) -> None:
    """Saves a batch and weights, and the loss and gradients that they give in float64.

    Dense and recurrent weights are transposed to [inputs, outputs]. Biases and scales are moved off
    their initial 0 and 1, where some gradients vanish and a relative error would mean nothing.
    """
    x, y = map(torch.from_numpy, batch(name))
    torch.manual_seed(0)
    model = MODELS[name]()
    for vector in (weight.data for weight in model.parameters() if weight.dim() == 1):
        vector.add_(torch.randn_like(vector), alpha=0.3)
    model.double()
    loss = loss_function(name, model)(*[a.double() if a.is_floating_point() else a for a in (x, y)])
    loss.backward()

    weights = dict(model.named_parameters())
    arrays = {"x": x, "y": y, "loss": loss.detach(), "weights": len(weights)}
    for i, (key, weight) in enumerate(weights.items()):
        dense = weight.dim() == 2 and key not in ("position", "token.weight")
        arrays[f"weight{i}"] = weight.detach().T if dense else weight.detach()
        arrays[f"gradient{i}"] = weight.grad.T if dense else weight.grad
    np.savez(path, **arrays)
