#!/usr/bin/env python3
"""Rewrites pytorch_values.txt, which pytorch_test.cpp compares with. Needs PyTorch.

Inputs are `wave`s, which both sides can compute, so only results are stored: at most 24 evenly
spaced values of each, and its sum.
"""

import math
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

LINES = []


def wave(shape, phase):
    positions = torch.arange(math.prod(shape), dtype=torch.float64)
    return torch.sin(positions * positions * 0.01 + positions + phase).reshape(shape)


def labels(shape, classes):
    return (torch.arange(math.prod(shape)) * 7 % classes).reshape(shape)


def store(name, tensor):
    flat = tensor.detach().flatten()
    values = [*flat[:: -(-len(flat) // 24)].tolist(), flat.sum().item()]
    LINES.append(" ".join([name, *(f"{value:.12g}" for value in values)]))


def record(name, function, *shapes):
    inputs = [wave(shape, k).requires_grad_() for k, shape in enumerate(shapes)]
    result = function(*inputs)
    result.backward(wave(result.shape, 9))
    store(name, result)
    for k, x in enumerate(inputs):
        store(f"{name}.grad{k}", x.grad)


def record_layers():
    record("linear", functional.linear, (3, 7, 20), (9, 20), (9,))
    for name, batch, inputs, outputs in (("few", 19, 4, 6), ("many", 3, 32, 40)):
        record(
            f"conv_{name}",
            functional.conv2d,
            (batch, inputs, 7, 8),
            (outputs, inputs, 3, 3),
            (outputs,),
        )
        record(
            f"conv_{name}_options",
            lambda x, w: functional.conv2d(x, w, None, (2, 1), (1, 2), (1, 2), 2),
            (batch, inputs, 7, 8),
            (outputs, inputs // 2, 3, 2),
        )
    record("pool", lambda x: functional.max_pool2d(x, 2), (9, 3, 7, 6))
    record(
        "pool_options",
        lambda x: functional.max_pool2d(x, (3, 2), 2, 1, (1, 2), ceil_mode=True),
        (2, 3, 8, 9),
    )
    for reduction in ("none", "mean", "sum"):
        record(
            f"mse_{reduction}",
            lambda a, b, r=reduction: functional.mse_loss(a, b, reduction=r),
            (4, 3),
            (4, 3),
        )
        record(
            f"cross_entropy_{reduction}",
            lambda x, r=reduction: functional.cross_entropy(
                x * 30, labels((6, 2), 5), ignore_index=4, reduction=r
            ),
            (6, 5, 2),
        )


def record_training(name, **options):
    net = nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 5)
    ).double()
    for k, parameter in enumerate(net.parameters()):
        parameter.data = wave(parameter.shape, k) / 4
    sgd = torch.optim.SGD(net.parameters(), lr=0.1, **options)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(sgd, 6, eta_min=0.01)
    for step in range(8):
        sgd.zero_grad()
        functional.cross_entropy(net(wave((16, 1, 8, 8), step)), labels((16,), 5)).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 0.5)
        sgd.step()
        schedule.step()
    for key, value in net.state_dict().items():
        store(f"{name}.{key}", value)


record_layers()
record_training("sgd_plain")
record_training("sgd_damped", momentum=0.9, dampening=0.2, weight_decay=0.05)
record_training("sgd_nesterov", momentum=0.8, nesterov=True)
Path(__file__).with_name("pytorch_values.txt").write_text("\n".join(LINES) + "\n")
