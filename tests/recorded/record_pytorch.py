#!/usr/bin/env python3
"""Rewrites pytorch_values.txt, which the tests compare with.

Needs PyTorch, and timm for Lion and LAMB.
"""

from pathlib import Path

import timm.optim
import torch
from recording import LINES, labels, record, store, wave
from torch import nn
from torch.nn import functional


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


def record_activations():
    modules = {
        "sigmoid": nn.Sigmoid(),
        "tanh": nn.Tanh(),
        "gelu": nn.GELU(),
        "gelu_tanh": nn.GELU("tanh"),
        "silu": nn.SiLU(),
        "mish": nn.Mish(),
        "leaky_relu": nn.LeakyReLU(),
        "elu": nn.ELU(0.5),
        "softplus": nn.Softplus(2, 3),
        "hardtanh": nn.Hardtanh(),
        "relu6": nn.ReLU6(),
        "softmax": nn.Softmax(1),
        "log_softmax": nn.LogSoftmax(-1),
    }
    for name, module in modules.items():
        record(name, lambda x, m=module: m(x * 8), (2, 3, 2))


def record_normalizations():
    f = functional
    record("layer_norm", lambda x, w, b: f.layer_norm(x, (2, 3), w, b), (2, 2, 3), (2, 3), (2, 3))
    record("layer_norm_bare", lambda x: f.layer_norm(x, (5,), eps=0.1), (2, 5))
    record("rms_norm", lambda x, w: f.rms_norm(x, (4,), w, 0.01), (3, 4), (4,))
    record("group_norm", lambda x, w, b: f.group_norm(x, 2, w, b), (2, 6, 2, 3), (6,), (6,))
    for name, shape in (("1d", (5, 3)), ("2d", (33, 3, 2, 2)), ("3d", (2, 3, 2, 1, 3))):
        record(
            f"batch_norm_{name}",
            lambda x, w, b: f.batch_norm(x, None, None, w, b, True),
            shape,
            (3,),
            (3,),
        )
    mean, var = wave((3,), 5), wave((3,), 6) + 2
    record(
        "batch_norm_eval", lambda x, w, b: f.batch_norm(x, mean, var, w, b), (2, 3, 2), (3,), (3,)
    )
    for name, momentum in (("moving", 0.1), ("cumulative", None)):
        norm = nn.BatchNorm1d(3, momentum=momentum).double()
        for step, batch in enumerate((4, 2, 3)):
            norm(wave((batch, 3, 2), step))
        for key, value in norm.state_dict().items():
            store(f"{name}.{key}", value)
        store(f"{name}.eval", norm.eval()(wave((2, 3), 0)))
    indices = labels((3, 9), 11) ** 2 // 20
    record("embedding", lambda w: f.embedding(indices, w, padding_idx=-4), (7, 3))


def record_more_losses():
    f = functional
    weight, classes = wave((3,), 7) + 1.5, labels((4, 2), 3)
    pairs = {
        "l1": f.l1_loss,
        "smooth_l1": lambda a, b: f.smooth_l1_loss(a, b, reduction="none", beta=0.7),
        "huber": lambda a, b: f.huber_loss(a, b, reduction="sum", delta=0.7),
        "bce": lambda a, b: f.binary_cross_entropy(a.sigmoid(), b.sigmoid(), weight),
        "bce_logits": lambda a, b: f.binary_cross_entropy_with_logits(
            a * 8, b.sigmoid(), weight, pos_weight=weight * 2
        ),
        "kl": lambda a, b: f.kl_div(a, b.sigmoid(), reduction="batchmean"),
        "kl_log": lambda a, b: f.kl_div(a, b, reduction="sum", log_target=True),
    }
    for name, loss in pairs.items():
        record(name, loss, (2, 3), (2, 3))
    for reduction in ("none", "mean"):
        common = {"ignore_index": 1, "reduction": reduction}
        modules = {
            "nll": nn.NLLLoss(weight, **common),
            "weighted": nn.CrossEntropyLoss(weight, **common),
            "smoothed": nn.CrossEntropyLoss(label_smoothing=0.2, **common),
            "weighted_smoothed": nn.CrossEntropyLoss(weight, label_smoothing=0.2, **common),
        }
        for name, module in modules.items():
            record(f"{name}_{reduction}", lambda x, m=module: m(x * 4, classes), (4, 3, 2))


def record_resampling():
    functions = {
        "avg_pool": nn.AvgPool2d((3, 2), 2, 1, ceil_mode=True),
        "avg_pool_inside": nn.AvgPool2d(3, (1, 2), 1, ceil_mode=True, count_include_pad=False),
        "adaptive": nn.AdaptiveAvgPool2d((3, 7)),
        "adaptive_global": nn.AdaptiveAvgPool2d(1),
        "upsample": nn.Upsample(scale_factor=3),
        "upsample_fraction": nn.Upsample(scale_factor=1.7),
        "upsample_size": nn.Upsample((7, 3)),
        "pad_constant": lambda x: functional.pad(x, (2, 1, 0, 3), value=0.5),
    }
    for mode in ("reflect", "replicate", "circular"):
        functions[f"pad_{mode}"] = lambda x, m=mode: functional.pad(x, (2, 1, 0, 3), m)
    for name, function in functions.items():
        record(name, function, (1, 2, 4, 5))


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


def record_rule(name, make, **options):
    """Four steps. 16-bit weights and state are computed in float32, and rounded after each."""
    for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16):
        working = torch.promote_types(dtype, torch.float32)
        weight = wave((24,), 0).to(dtype).to(working)
        optimizer = make([weight], lr=0.05, **options)
        for step in range(1, 5):
            weight.grad = wave((24,), step).to(dtype).to(working)
            optimizer.step()
            for x in (weight, *optimizer.state[weight].values()):
                x.copy_(x.to(dtype))
        store(f"{name}.{str(dtype).removeprefix('torch.')}", weight)


def record_rules():
    optim = torch.optim
    record_rule("sgd", optim.SGD, momentum=0.9, dampening=0.1, weight_decay=0.1)
    record_rule("adam", optim.Adam, weight_decay=0.1)
    record_rule("adamw", optim.AdamW, betas=(0.8, 0.5), amsgrad=True)
    record_rule(
        "adagrad", optim.Adagrad, lr_decay=0.1, weight_decay=0.1, initial_accumulator_value=0.5
    )
    record_rule("lion", timm.optim.Lion, betas=(0.9, 0.999), weight_decay=0.1)
    record_rule("lamb", timm.optim.Lamb, max_grad_norm=None)

    # PyTorch's own float16 arithmetic, which rounds the momentum before it uses it.
    weight = wave((24,), 0).half()
    sgd = optim.SGD([weight], lr=0.25, momentum=0.125)
    for step in range(1, 8):
        weight.grad = wave((24,), step).half()
        sgd.step()
    store("sgd_in_half", weight)


def record_schedule(name, make, metrics=None):
    sgd = torch.optim.SGD([torch.zeros(1)], lr=0.5, momentum=0.7)
    schedulers = make(sgd)
    history = []
    for epoch in range(20):
        history.append([sgd.param_groups[0][key] for key in ("lr", "momentum")])
        sgd.step()
        for scheduler in schedulers if isinstance(schedulers, list) else [schedulers]:
            scheduler.step(*([] if metrics is None else [metrics[epoch].item()]))
    for key, values in zip(("lr", "momentum"), zip(*history, strict=True), strict=True):
        store(f"{name}.{key}", torch.tensor(values, dtype=torch.float64))


def record_schedules():
    s = torch.optim.lr_scheduler
    schedules = {
        "step": lambda o: s.StepLR(o, 3, 0.5),
        "multi_step": lambda o: s.MultiStepLR(o, [0, 4, 4, 9]),
        "exponential": lambda o: s.ExponentialLR(o, 0.9),
        "linear": lambda o: s.LinearLR(o, 0.25, 0.75, 7),
        "polynomial": lambda o: s.PolynomialLR(o, 12, 2),
        "cosine": lambda o: s.CosineAnnealingLR(o, 8, 0.1),
        "restarts": lambda o: s.CosineAnnealingWarmRestarts(o, 3, 2, 0.1),
        "even_restarts": lambda o: s.CosineAnnealingWarmRestarts(o, 6),
        "cyclic": lambda o: s.CyclicLR(o, 0.1, 0.9, 3, 5),
        "cyclic_halving": lambda o: s.CyclicLR(o, 0.1, 0.9, 3, mode="triangular2"),
        "cyclic_fading": lambda o: s.CyclicLR(o, 0.1, 0.9, 4, mode="exp_range", gamma=0.9),
        "one_cycle": lambda o: s.OneCycleLR(o, 0.9, 20),
        "three_phase": lambda o: s.OneCycleLR(
            o, 0.9, 20, anneal_strategy="linear", three_phase=True
        ),
        "lambda": lambda o: s.LambdaLR(o, lambda epoch: 1 / (2 + epoch)),
        "chained": lambda o: [s.ExponentialLR(o, 0.9), s.StepLR(o, 3, 0.5)],
        "sequential": lambda o: s.SequentialLR(
            o, [s.LinearLR(o), s.ExponentialLR(o, 0.9), s.CosineAnnealingLR(o, 8)], [4, 11]
        ),
    }
    for name, make in schedules.items():
        record_schedule(name, make)
    metrics = wave((20,), 0) + 2
    record_schedule(
        "plateau",
        lambda o: s.ReduceLROnPlateau(o, factor=0.5, patience=1, cooldown=2, min_lr=0.05),
        metrics,
    )
    record_schedule(
        "plateau_max",
        lambda o: s.ReduceLROnPlateau(o, "max", patience=2, threshold=0.2, threshold_mode="abs"),
        metrics,
    )


record_layers()
record_rules()
record_schedules()
record_training("sgd_plain")
record_training("sgd_damped", momentum=0.9, dampening=0.2, weight_decay=0.05)
record_training("sgd_nesterov", momentum=0.8, nesterov=True)
record_activations()
record_normalizations()
record_more_losses()
record_resampling()
Path(__file__).with_name("pytorch_values.txt").write_text("\n".join(LINES) + "\n")
