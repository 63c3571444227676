"""Attention and the transformer encoder."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from hearth import _core
from hearth._tensor import Tensor
from hearth.nn import functional as F, init
from hearth.nn._arguments import count, probability, refuse
from hearth.nn.containers import ModuleList
from hearth.nn.layers._activations import Dropout
from hearth.nn.layers._base import Layer
from hearth.nn.layers._linear import Linear
from hearth.nn.layers._normalization import LayerNorm
from hearth.nn.module import Module
from hearth.nn.sharding import GatheredParameters

__all__ = ["MultiheadAttention", "TransformerEncoder", "TransformerEncoderLayer"]

_PROJECTIONS = ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight")
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": F.relu, "gelu": F.gelu}


class MultiheadAttention(Layer):
    """Attention with its projections. Here a bool mask is true where attention is forbidden."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        refuse("MultiheadAttention", add_bias_kv=add_bias_kv, add_zero_attn=add_zero_attn)
        self.embed_dim = count("embed_dim", embed_dim, 1)
        self.num_heads = count("num_heads", num_heads, 1)
        if embed_dim % num_heads:
            raise ValueError(f"num_heads is {num_heads}, and must divide embed_dim, {embed_dim}")
        self.head_dim = embed_dim // num_heads
        self.dropout = probability("dropout", dropout)
        self.kdim = embed_dim if kdim is None else count("kdim", kdim)
        self.vdim = embed_dim if vdim is None else count("vdim", vdim)
        self.batch_first = batch_first
        is_packed = self.kdim == self.vdim == embed_dim
        self._add_parameter("in_proj_weight", is_packed, (3 * embed_dim, embed_dim), device, dtype)
        for name, width in zip(_PROJECTIONS[1:], (embed_dim, self.kdim, self.vdim), strict=True):
            self._add_parameter(name, not is_packed, (embed_dim, width), device, dtype)
        self._add_parameter("in_proj_bias", bias, (3 * embed_dim,), device, dtype)
        for weight in self._projections():
            if weight is not None:
                init.xavier_uniform_(weight)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        if bias:
            init.zeros_(self.in_proj_bias)
            with GatheredParameters(self.out_proj.bias):
                init.zeros_(self.out_proj.bias)

    def _projections(self) -> list[Tensor | None]:
        return [getattr(self, name) for name in _PROJECTIONS]

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output and the weights. It is fused only without `need_weights`.

        `is_causal` needs no mask, and applies together with one.
        """
        options = {
            "dropout": self.dropout,
            "kdim": self.kdim,
            "vdim": self.vdim,
            "batch_first": self.batch_first,
            "is_causal": is_causal,
            "need_weights": need_weights,
            "average_attn_weights": average_attn_weights,
        }
        heads, *weights = _core.functional.multihead_attention(
            *(query, key, value, key_padding_mask, attn_mask),
            *(*self._projections(), self.in_proj_bias),
            {
                "width": self.embed_dim,
                "heads": self.num_heads,
                "training": self.training,
                "options": options,
            },
        )
        return self.out_proj(heads), weights[0] if weights else None


class TransformerEncoderLayer(Layer):
    """Self-attention and two linear layers. `activation` is "relu", "gelu" or a function."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Tensor], Tensor] = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if not callable(activation) and activation not in _ACTIVATIONS:
            error = ValueError if isinstance(activation, str) else TypeError
            raise error(f'activation is {activation!r}; give "relu", "gelu" or a function')
        shared: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        self.self_attn = MultiheadAttention(
            d_model, nhead, dropout, batch_first=batch_first, **shared
        )
        self.linear1 = Linear(d_model, dim_feedforward, **shared)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **shared)
        self.norm_first = norm_first
        self.norm1 = LayerNorm(d_model, layer_norm_eps, autocast_result=norm_first, **shared)
        self.norm2 = LayerNorm(d_model, layer_norm_eps, autocast_result=norm_first, **shared)
        self.dropout1 = Dropout(dropout)
        self.dropout2 = Dropout(dropout)
        self.activation = activation if callable(activation) else _ACTIVATIONS[activation]

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        masks = (src_mask, src_key_padding_mask, is_causal)
        if self.norm_first:
            x = src + self._sa_block(self.norm1(src), *masks)
            return x + self._ff_block(self.norm2(x))
        x = self.norm1(src + self._sa_block(src, *masks))
        return self.norm2(x + self._ff_block(x))

    def _sa_block(
        self, x: Tensor, mask: Tensor | None, padding: Tensor | None, is_causal: bool = False
    ) -> Tensor:
        y, _ = self.self_attn(
            x, x, x, padding, need_weights=False, attn_mask=mask, is_causal=is_causal
        )
        return self.dropout1(y)

    def _ff_block(self, x: Tensor) -> Tensor:
        return self.dropout2(self.linear2(self.dropout(self.activation(self.linear1(x)))))


class TransformerEncoder(Layer):
    """Copies of a layer, then `norm`. `enable_nested_tensor` and `mask_check` have no effect."""

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__()
        self.num_layers = count("num_layers", num_layers, 1)
        self.layers = ModuleList([copy.deepcopy(encoder_layer) for _ in range(num_layers)])
        self.norm = norm

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        masks = {"src_mask": mask, "src_key_padding_mask": src_key_padding_mask}
        for layer in self.layers:
            src = layer(src, **masks, is_causal=bool(is_causal))
        return src if self.norm is None else self.norm(src)
