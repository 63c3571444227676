"""The training cases' recipes, and their models in PyTorch, which is imported at first use."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from typing import Any


@dataclass(frozen=True)
class Recipe:
    sample: tuple[int, ...]  # An image, or a row of tokens.
    classes: int
    batch_size: int
    bf16: bool = False


RECIPES = {
    "lenet": Recipe((1, 28, 28), 10, 64),
    "mlp": Recipe((1, 28, 28), 10, 64),
    "resnet20": Recipe((3, 32, 32), 10, 64),
    "resnet18": Recipe((3, 32, 32), 10, 256, bf16=True),
    "resnet50": Recipe((3, 224, 224), 1000, 128, bf16=True),
    "gpt": Recipe((1024,), 50257, 16, bf16=True),
}


def make_model(name: str) -> Any:
    from torch import nn

    def dense(*widths: int) -> list[Any]:
        layers: list[Any] = [nn.Flatten()]
        for inputs, outputs in pairwise(widths):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
        return layers[:-1]

    def convolution(inputs: int, outputs: int) -> list[Any]:
        return [nn.Conv2d(inputs, outputs, 3), nn.ReLU(inplace=True), nn.MaxPool2d(2)]

    if name == "mlp":
        return nn.Sequential(*dense(784, 2048, 2048, 10))
    if name == "lenet":
        return nn.Sequential(*convolution(1, 6), *convolution(6, 16), *dense(400, 120, 84, 10))
    if name == "resnet20":
        return make_resnet20()
    if name == "gpt":
        return make_gpt(RECIPES[name])
    return getattr(import_module("torchvision.models"), name)(num_classes=RECIPES[name].classes)


def make_resnet20() -> Any:
    from torch import nn

    def normed(inputs: int, outputs: int, kernel: int, stride: int = 1) -> Any:
        conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(outputs))

    class Block(nn.Module):  # type: ignore[misc]
        def __init__(self, inputs: int, width: int) -> None:
            super().__init__()
            stride = width // inputs
            self.first, self.second = normed(inputs, width, 3, stride), normed(width, width, 3)
            self.shortcut = normed(inputs, width, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x: Any) -> Any:
            return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()

    blocks = [Block(*pair) for pair in pairwise([16] * 4 + [32] * 3 + [64] * 3)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)]
    return nn.Sequential(normed(3, 16, 3), nn.ReLU(inplace=True), *blocks, *head)


def make_gpt(recipe: Recipe, width: int = 768, heads: int = 12, layers: int = 12) -> Any:
    from torch import nn

    class Block(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.mix = nn.Linear(width, width)
            self.mlp = nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                nn.GELU("tanh"),
                nn.Linear(4 * width, width),
            )

        def forward(self, x: Any) -> Any:
            parts = self.qkv(x).unflatten(2, (3, heads, -1)).unbind(2)
            attended = nn.functional.scaled_dot_product_attention(
                *(part.transpose(1, 2) for part in parts), is_causal=True
            )
            x = x + self.mix(attended.transpose(1, 2).flatten(2))
            return x + self.mlp(x)

    class Gpt(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.words = nn.Embedding(recipe.classes, width)
            self.places = nn.Embedding(recipe.sample[0], width)
            self.body = nn.Sequential(*(Block() for _ in range(layers)), nn.LayerNorm(width))
            for parameter in self.parameters():
                if parameter.ndim == 2:
                    nn.init.normal_(parameter, 0, 0.02)

        def forward(self, tokens: Any) -> Any:
            x = self.body(self.words(tokens) + self.places.weight)
            return nn.functional.linear(x.flatten(0, 1), self.words.weight)

    return Gpt()
