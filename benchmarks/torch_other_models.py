"""The definitions, in PyTorch, of models with other layers and sizes than the benchmark's."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def odd_mlp() -> nn.Module:
    layers = (nn.Linear(333, 517), nn.SiLU(), nn.Linear(517, 129), nn.SiLU(), nn.Linear(129, 37))
    return nn.Sequential(*layers)


def mobilenet() -> nn.Module:
    def layer(a: int, b: int, k: int, stride: int = 1, groups: int = 1) -> nn.Module:
        convolution = nn.Conv2d(a, b, k, stride, k // 2, groups=groups, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(b), nn.ReLU6())

    layers = [layer(3, 24, 3)]
    for a, b, stride in [(24, 48, 1), (48, 96, 2), (96, 96, 1), (96, 160, 2)]:
        layers += [layer(a, a, 3, stride, groups=a), layer(a, b, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(160, 10))


class Gated(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.wide = nn.Conv1d(44, 88, 3, dilation=dilation, padding=dilation)
        self.mix = nn.Conv1d(44, 44, 1)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = self.wide(x).chunk(2, 1)
        return x + self.mix(value.tanh() * gate.sigmoid())


def wavenet() -> nn.Module:
    first = nn.Conv1d(1, 44, 1)
    return nn.Sequential(first, *[Gated(2**i) for i in range(5)], nn.Conv1d(44, 1, 1))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def activated(layer: nn.Module) -> nn.Module:
            return nn.Sequential(layer, nn.GroupNorm(8, layer.out_channels), nn.SiLU())

        down = [(3, 24, 1), (24, 40, 2), (40, 72, 2)]
        self.down = nn.ModuleList(activated(nn.Conv2d(a, b, 3, s, 1)) for a, b, s in down)
        self.up = nn.ModuleList()
        for a, b in [(72, 40), (40, 24)]:
            layers = (nn.ConvTranspose2d(a, b, 4, 2, 1), nn.Conv2d(2 * b, b, 3, 1, 1))
            self.up.append(nn.ModuleList(map(activated, layers)))
        self.head = nn.Conv2d(24, 3, 3, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [x := layer(x) for layer in self.down]
        for (enlarge, merge), skip in zip(self.up, skips[-2::-1], strict=True):
            x = merge(torch.cat([enlarge(x), skip], 1))
        return self.head(x)


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru, self.head = nn.GRU(40, 100, bidirectional=True), nn.Linear(200, 17)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.gru(x)[0])


MODELS: dict[str, Callable[[], nn.Module]] = {
    "odd_mlp": odd_mlp,
    "mobilenet": mobilenet,
    "wavenet": wavenet,
    "unet": UNet,
    "bigru": Tagger,
}
