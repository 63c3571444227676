"""Products, normalisation and attention."""

from __future__ import annotations

from hearth import _core
from hearth._tensor import Tensor
from hearth.nn._arguments import Size

__all__ = [
    "batch_norm",
    "embedding",
    "group_norm",
    "layer_norm",
    "linear",
    "rms_norm",
    "scaled_dot_product_attention",
    "self_attention",
]

_native = _core.functional


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias."""
    return _native.linear(input, weight, bias)


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that `input` names. Row `padding_idx` gets no gradient."""
    return _native.embedding(input, weight, padding_idx)


def layer_norm(
    input: Tensor,
    normalized_shape: Size,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    autocast_result: bool = False,
) -> Tensor:
    """Over the last axes. With `autocast_result` it gives autocast's dtype, and not float32."""
    return _native.layer_norm(input, normalized_shape, weight, bias, eps, autocast_result)


def rms_norm(
    input: Tensor,
    normalized_shape: Size,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    autocast_result: bool = False,
) -> Tensor:
    """As `layer_norm`, but it subtracts no mean."""
    return _native.rms_norm(input, normalized_shape, weight, eps, autocast_result)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Over each group of channels in each sample of [N, C, ...]."""
    return _native.group_norm(input, num_groups, weight, bias, eps)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """In training it uses the statistics of this rank's batch, and updates the running ones."""
    plain = (None, False, None, None)
    return _native.batch_norm(
        input, running_mean, running_var, weight, bias, training, momentum, eps, *plain, None
    )


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """For [..., tokens, width]. A bool mask is true where a query may attend."""
    return _native.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale
    )


def self_attention(
    qkv: Tensor,
    heads: int,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """Attention from [batch, tokens, 3 * width] to [batch, tokens, width], without copies."""
    return _native.self_attention(qkv, heads, attn_mask, dropout_p, is_causal, scale)
