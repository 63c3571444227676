#!/usr/bin/env python3
"""Rewrites network_values.txt: attention, GPT-2, and the layers over one to three axes.

Needs PyTorch, and transformers for GPT-2.
"""

from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from recording import LINES, labels, record, store, wave
from torch import nn
from torch.nn import functional as f


def record_module(
    name: str, module: nn.Module, call: Callable[..., torch.Tensor], *shapes: tuple[int, ...]
) -> None:
    """The parameters are waves that are exact in 16 bits."""
    for k, parameter in enumerate(module.double().parameters()):
        parameter.data = (wave(parameter.shape, k) * 32).round() / 64
    record(name, lambda *inputs: call(module, *inputs), *shapes)
    for key, parameter in module.named_parameters():
        store(f"{name}.{key}", parameter.grad)


def record_attention() -> None:
    attend = f.scaled_dot_product_attention
    shapes = (2, 3, 4, 8), (2, 3, 5, 8), (2, 3, 5, 6)
    allowed = labels((4, 5), 3) > 0
    allowed[2] = False
    record("attention", attend, *shapes)
    record("attention_causal", lambda *x: attend(*x, is_causal=True, scale=0.7), *shapes)
    record("attention_allowed", lambda *x: attend(*x, allowed), *shapes)
    record("attention_added", attend, *shapes, (3, 1, 5))
    record("attention_broadcast", attend, (2, 3, 4, 8), (2, 1, 5, 8), (5, 6))

    def packed(qkv: torch.Tensor) -> torch.Tensor:
        parts = (x.unflatten(2, (2, 8)).transpose(1, 2) for x in qkv.chunk(3, 2))
        return attend(*parts, is_causal=True).transpose(1, 2).flatten(2)

    record("self_attention", packed, (2, 5, 48))


def record_attention_modules() -> None:
    future = torch.ones(4, 4, dtype=torch.bool).triu(1)
    padding = torch.arange(4) >= torch.tensor([[4], [2]])
    record_module(
        "mha_self",
        nn.MultiheadAttention(6, 2, batch_first=True),
        lambda m, x: m(x, x, x, attn_mask=future)[0],
        (2, 4, 6),
    )
    record_module(
        "mha_cross",
        nn.MultiheadAttention(6, 3),
        lambda m, q, k, v, mask: m(q, k, v, wave((2, 4), 5), attn_mask=mask)[0],
        *((3, 2, 6), (4, 2, 6), (4, 2, 6), (6, 3, 4)),
    )
    record_module(
        "mha_unbatched",
        nn.MultiheadAttention(6, 2, bias=False, kdim=3, vdim=5),
        lambda m, q, k, v: torch.cat(m(q, k, v, padding[1]), 1),
        *((3, 6), (4, 3), (4, 5)),
    )
    record_module(
        "mha_each_head",
        nn.MultiheadAttention(6, 2),
        lambda m, x: torch.cat([y.flatten() for y in m(x, x, x, average_attn_weights=False)]),
        (4, 3, 6),
    )
    record_module(
        "encoder_layer",
        nn.TransformerEncoderLayer(6, 2, 10, 0),
        lambda m, x: m(x, future, padding),
        (4, 2, 6),
    )
    layer = nn.TransformerEncoderLayer(6, 2, 10, 0, "gelu", 0.01, True, True, False)
    record_module(
        "encoder",
        nn.TransformerEncoder(layer, 2, nn.LayerNorm(6), enable_nested_tensor=False),
        lambda m, x: m(x, future),
        (2, 4, 6),
    )


def record_gpt() -> None:
    config = transformers.GPT2Config(
        vocab_size=11, n_positions=6, n_embd=8, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = transformers.GPT2LMHeadModel(config).double().eval()
    for k, parameter in enumerate(model.parameters()):
        parameter.data = wave(parameter.shape, k) / 2
    logits = model(labels((2, 5), 11)).logits
    logits.backward(wave(logits.shape, 9))
    store("gpt", logits)
    for key, parameter in model.transformer.named_parameters():
        store(f"gpt.{key}", parameter.grad)


def record_convolutions() -> None:
    record("conv1d", lambda *x: f.conv1d(*x, 2, 3, 2, 2), (2, 4, 9), (6, 2, 3), (6,))
    record("conv3d", f.conv3d, (2, 2, 4, 3, 4), (3, 2, 2, 2, 3), (3,))
    record(
        "conv3d_options",
        lambda x, w: f.conv3d(x, w, None, (2, 1, 2), (3, 0, 1), (2, 1, 1), 2),
        *((2, 4, 5, 3, 4), (6, 2, 3, 2, 2)),
    )
    record("conv3d_thin", lambda x, w: f.conv3d(x, w, padding=1), (2, 1, 2, 3), (2, 2, 3, 3, 3))
    record(
        "conv_transpose1d",
        lambda *x: f.conv_transpose1d(*x, 3, 2, 1, 2, 2),
        *((2, 4, 5), (4, 3, 3), (6,)),
    )
    record(
        "conv_transpose2d", lambda *x: f.conv_transpose2d(*x, 2), (2, 3, 3, 2), (3, 2, 2, 2), (2,)
    )
    record(
        "conv_transpose2d_options",
        lambda *x: f.conv_transpose2d(*x, (2, 1), (1, 2), (1, 0), 2, (1, 2)),
        *((2, 4, 3, 4), (4, 3, 3, 2), (6,)),
    )
    record(
        "conv_transpose3d",
        lambda *x: f.conv_transpose3d(*x, (2, 3, 1), (1, 0, 1), (0, 2, 0), 2),
        *((2, 4, 3, 2, 3), (4, 2, 4, 2, 3), (4,)),
    )


def record_other_layers() -> None:
    rows, images, volumes = (2, 2, 9), (1, 2, 5, 7), (2, 2, 5, 4, 6)
    cases = {
        "max_pool1d": (nn.MaxPool1d(3, 2, 1, 2, ceil_mode=True), rows),
        "max_pool3d": (
            nn.MaxPool3d((3, 2, 3), (2, 1, 2), (1, 0, 1), (1, 2, 1), False, True),
            volumes,
        ),
        "avg_pool1d": (nn.AvgPool1d(4, 3, 1, True, False), rows),
        "avg_pool3d": (nn.AvgPool3d((2, 3, 3), 2, (0, 1, 1), True), volumes),
        "adaptive_avg_pool1d": (nn.AdaptiveAvgPool1d(4), rows),
        "adaptive_avg_pool3d": (nn.AdaptiveAvgPool3d((3, 5, 2)), volumes),
        "adaptive_avg_pool3d_global": (nn.AdaptiveAvgPool3d(1), volumes),
        "adaptive_max_pool1d": (nn.AdaptiveMaxPool1d(5), rows),
        "adaptive_max_pool2d": (nn.AdaptiveMaxPool2d((3, 9)), images),
        "adaptive_max_pool3d": (nn.AdaptiveMaxPool3d((3, 2, 4)), volumes),
        "linear_resize": (nn.Upsample(scale_factor=1.7, mode="linear"), rows),
        "bilinear": (nn.Upsample(scale_factor=2, mode="bilinear"), images),
        "bilinear_corners": (nn.Upsample((8, 3), mode="bilinear", align_corners=True), images),
        "trilinear": (nn.Upsample((2, 7, 6), mode="trilinear"), volumes),
        "constant_pad1d": (nn.ConstantPad1d((1, 2), 0.5), rows),
        "zero_pad2d": (nn.ZeroPad2d(1), images),
        "reflection_pad2d": (nn.ReflectionPad2d((2, 0, 1, 3)), images),
        "replication_pad3d": (nn.ReplicationPad3d((1, 0, 0, 2, 2, 1)), volumes),
        "circular_pad1d": (nn.CircularPad1d(2), rows),
    }
    for name, (module, shape) in cases.items():
        record(name, module, shape)
    record("max_pool3d_ties", lambda x: f.max_pool3d(x - x.detach() + x.round(), 2), volumes[1:])
    record("prelu", f.prelu, (2, 3, 4), (3,))
    record("prelu_shared", f.prelu, (7,), (1,))


record_attention()
record_attention_modules()
record_gpt()
record_convolutions()
record_other_layers()
Path(__file__).with_name("network_values.txt").write_text("\n".join(LINES) + "\n")
