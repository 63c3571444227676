"""Hearth's own optimizers. A step is one pass over all tensors of a group."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hearth import _core
from hearth._arguments import arguments, number
from hearth._devices import optional_device
from hearth._dtypes import optional_dtype
from hearth._tensor import Tensor
from hearth.optim._groups import Params, checked_groups, native_group, numbers_of, refuse_unheeded
from hearth.optim.optimizer import Optimizer

__all__ = [
    "LAMB",
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "FusedOptimizer",
    "HybridDeviceOptimizer",
    "Lamb",
    "Lion",
]

Betas = tuple[float, float]


class FusedOptimizer(Optimizer):
    """The base of Hearth's own optimizers, all of which also take these `options`:

    master_weights: keep a float32 copy of each 16-bit parameter, and update that.
    state_dtype: the dtype of moments; by default the parameter's, or its master copy's.
    device: refuse to step a parameter that is elsewhere.
    foreach, fused, capturable: PyTorch's, which have no effect.
    """

    _steps_in_python = False
    _algorithm: str

    def _start(self, scope: dict[str, Any], *hybrid: dict[str, Any]) -> None:
        groups = checked_groups(scope["params"])
        options = arguments(scope, "params", "options") | scope["options"]
        options = arguments(options, "foreach", "fused", "capturable")
        if "decoupled_weight_decay" in options:
            options["adam_w_mode"] = options.pop("decoupled_weight_decay")
        options["state_dtype"] = optional_dtype(options.get("state_dtype"))
        options["device"] = optional_device(options.get("device"))
        defaults = arguments(options, "master_weights", "state_dtype", "device")
        in_force = self._in_force = {name for name, value in options.items() if value is True}
        if options.get("adam_w_mode", self._algorithm == "AdamW"):
            in_force.add("decoupled_weight_decay")
        for group in groups:
            refuse_unheeded(group, self._in_force)
        native = getattr(_core.training, self._algorithm)(
            [native_group(group, numbers_of(defaults)) for group in groups], options, *hybrid
        )
        self._adopt(native, groups, defaults)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        if isinstance(param_group, Mapping):
            refuse_unheeded(param_group, self._in_force)
        super().add_param_group(param_group)

    def step(
        self,
        closure: Callable[[], Any] | None = None,
        *,
        grads: Sequence[Tensor | None] = (),
        grad_scale: float = 1.0,
        output_params: Sequence[Tensor | None] = (),
    ) -> Any:
        """Calls `closure`, updates each parameter that has a gradient, and returns the loss.

        `grads` take the place of the parameters' own, and are divided by `grad_scale`. The results
        are written to `output_params` too. Both lists run through all groups, and may hold None.
        """
        loss = None if closure is None else closure()
        self._native.step(grads, number("grad_scale", grad_scale), output_params)
        return loss


class SGD(FusedOptimizer):
    """Stochastic gradient descent. With momentum, its state is "momentum_buffer"."""

    _algorithm = "SGD"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        wd_after_momentum: bool = False,
        **options: Any,
    ) -> None:
        self._start(locals())


class Adam(FusedOptimizer):
    """Its state is "exp_avg", "exp_avg_sq" and, with `amsgrad`, "max_exp_avg_sq".

    With `adam_w_mode`, or PyTorch's `decoupled_weight_decay`, the decay shrinks the weight.
    """

    _algorithm = "Adam"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        adam_w_mode: bool = False,
        bias_correction: bool = True,
        **options: Any,
    ) -> None:
        self._start(locals())


class AdamW(FusedOptimizer):
    """Adam whose decay shrinks the weight, and does not join the gradient."""

    _algorithm = "AdamW"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        amsgrad: bool = False,
        *,
        adam_w_mode: bool = True,
        bias_correction: bool = True,
        **options: Any,
    ) -> None:
        self._start(locals())


class Adagrad(FusedOptimizer):
    """Its state is "sum". With `adagrad_w_mode` the decay joins the final direction."""

    _algorithm = "Adagrad"

    def __init__(
        self,
        params: Params,
        lr: float = 0.01,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        adagrad_w_mode: bool = False,
        **options: Any,
    ) -> None:
        self._start(locals())


class Lion(FusedOptimizer):
    """Steps by the sign of a blend of gradient and momentum. Its state is "exp_avg"."""

    _algorithm = "Lion"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        weight_decay: float = 0.0,
        **options: Any,
    ) -> None:
        self._start(locals())


class LAMB(FusedOptimizer):
    """Adam's update, scaled for each tensor by a trust ratio from `min_coeff` to `max_coeff`."""

    _algorithm = "LAMB"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.01,
        *,
        adam_w_mode: bool = True,
        bias_correction: bool = True,
        min_coeff: float = 0.0,
        max_coeff: float = math.inf,
        **options: Any,
    ) -> None:
        self._start(locals())


Lamb = LAMB


class HybridDeviceOptimizer(FusedOptimizer):
    """Keeps and updates on the host the state of `offload_fraction` of the GPU's elements.

    `optimizer` is the class whose rule both sides follow, and `options` are its own.
    """

    def __init__(
        self,
        params: Params,
        optimizer: type[FusedOptimizer] = AdamW,
        *,
        offload_fraction: float = 0.5,
        overlap_cpu_optimizer_d2h_h2d: bool = True,
        pin_cpu_grads: bool = True,
        pin_cpu_params: bool = True,
        param_update_in_fp32: bool = False,
        **options: Any,
    ) -> None:
        hybrid = arguments(locals(), "params", "optimizer", "options")
        if optimizer not in (SGD, Adam, AdamW, Adagrad, Lion, LAMB):
            raise TypeError(f"optimizer must be one of Hearth's classes, not {optimizer!r}")
        self._algorithm = optimizer._algorithm
        self._start({"params": params, "options": options}, hybrid)
