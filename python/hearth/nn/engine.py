"""ZeRO: training with the optimizer's state, the gradients and the weights sharded."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from hearth import _core
from hearth._arguments import expect, number
from hearth._dtypes import DType, float16
from hearth._nesting import map_arrays
from hearth._tensor import Tensor
from hearth.communication import Communicator, sanitize_comm
from hearth.nn.containers import ModuleDict, ModuleList, ParameterDict, ParameterList
from hearth.nn.module import Module
from hearth.nn.parameter import Parameter
from hearth.optim._bound import Stateful, stepped_by_library
from hearth.optim._groups import Params, checked_groups, native_group, refuse_unheeded
from hearth.optim._schedule import LRScheduler
from hearth.optim.optimizer import Optimizer

__all__ = ["Engine", "initialize", "weights_in"]

Config = Mapping[str, Any] | str | os.PathLike[str]


def _read(config: Config, auto_values: dict[str, Any], comm: Communicator) -> Any:
    if isinstance(config, Mapping):
        return _core.training.config_from_json(json.dumps(dict(config)), auto_values)
    expect("config", config, dict, str, os.PathLike)
    return _core.training.config_from_file(os.fspath(config), auto_values, comm)


def _in_float16(inputs: Any) -> Any:
    def narrowed(x: Any) -> Any:
        return x.to(float16) if isinstance(x, Tensor) and x.is_floating_point() else x

    return map_arrays(narrowed, inputs)


def _listed_parameters(module: Module) -> Iterator[Parameter]:
    """Those in the module's containers, which are never called, and so would not gather them."""
    for child in module.children():
        if isinstance(child, (ModuleDict, ModuleList, ParameterDict, ParameterList)):
            yield from child.parameters(recurse=False)
            yield from _listed_parameters(child)


class _ConfiguredOptimizer(Optimizer):
    """The one that the configuration names. The Engine steps it."""

    _steps_in_python = False

    def __init__(self, native: Any, groups: list[dict[str, Any]]) -> None:
        self._adopt(native, groups or [{}], {})

    def step(self, closure: Any = None) -> Any:
        loss = None if closure is None else closure()
        self._native.step()
        return loss


class _ConfiguredSchedule(LRScheduler):
    def __init__(self, native: Any, optimizer: Optimizer) -> None:
        self._native, self.optimizer = native, optimizer


class Engine(Stateful):
    """Trains one model on all ranks. Every stage gives the weights of one process.

        engine = nn.initialize(net, "zero.json")
        engine.backward(loss_of(engine(x)))
        engine.step()

    `initialize` has the arguments. All that concerns values is collective.
    """

    def __init__(
        self,
        model: Module,
        config: Config,
        optimizer: Optimizer | None = None,
        *,
        lr_scheduler: LRScheduler | None = None,
        model_parameters: Params | None = None,
        auto_values: Mapping[str, Any] | None = None,
        comm: Any = None,
    ) -> None:
        expect("model", model, Module)
        self.module, self.comm = model, sanitize_comm(comm)
        groups = [] if model_parameters is None else checked_groups(model_parameters)
        for group in groups:
            refuse_unheeded(group)
        if optimizer is not None:
            stepped_by_library("optimizer", optimizer, Optimizer)
        if lr_scheduler is not None:
            stepped_by_library("lr_scheduler", lr_scheduler, LRScheduler)
        self._native = _core.training.initialize(
            model._mirrored(),
            _read(config, dict(auto_values or {}), self.comm),
            None if optimizer is None else optimizer._native,
            None if lr_scheduler is None else lr_scheduler._native,
            [native_group(group) for group in groups],
            self.comm,
        )
        self._config = self._native.config()
        for module in model.modules() if self._config.stage == 3 else [model]:
            module._is_wrapped = True
            for parameter in _listed_parameters(module):
                self.register_external_parameter(module, parameter)
        if optimizer is None and self._config.has_optimizer:
            optimizer = _ConfiguredOptimizer(self._native.optimizer(), groups)
        schedule = self._native.lr_scheduler()
        if lr_scheduler is None and schedule is not None and optimizer is not None:
            lr_scheduler = _ConfiguredSchedule(schedule, optimizer)
        self.optimizer, self.lr_scheduler = optimizer, lr_scheduler

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The model's forward pass."""
        if self._native.casts_inputs():
            args, kwargs = _in_float16((args, kwargs))
        return self.module(*args, **kwargs)

    forward = __call__

    def backward(self, loss: Tensor, retain_graph: bool = False) -> None:
        """The same as `loss.backward()`. The loss is scaled by itself."""
        expect("loss", loss, Tensor)
        self._native.backward(loss, retain_graph)

    def step(self, *, ends_accumulation: bool = False) -> bool:
        """Ends a micro-batch, and returns whether it updated.

        After the last of an accumulation it clips, updates, clears the gradients and advances the
        schedule. `ends_accumulation` makes this the last, as at the end of an epoch.
        """
        return self._native.step(ends_accumulation)

    def zero_grad(self) -> None:
        """Drops the gradients that have been accumulated."""
        self._native.zero_grad()

    def destroy(self) -> None:
        """Gives the model all its weights on every rank. The Engine is then of no further use."""
        self._native.destroy()

    def set_batch_weight(self, weight: float) -> None:
        """What this rank's next backward pass counts for, if not the length of its first tensor."""
        self._native.set_batch_weight(number("weight", weight))

    def register_external_parameter(self, module: Module, parameter: Tensor) -> None:
        """Stage 3 gathers this parameter for the forward pass of a module that does not own it."""
        expect("module", module, Module)
        self._native.register_external_parameter(module._mirrored(), parameter)
        module._is_wrapped = True

    def train(self, mode: bool = True) -> Engine:
        self.module.train(mode)
        return self

    def eval(self) -> Engine:
        return self.train(False)

    def parameters(self) -> Iterator[Parameter]:
        return self.module.parameters()

    def train_batch_size(self) -> int:
        return self._config.train_batch_size

    def train_micro_batch_size_per_gpu(self) -> int:
        return self._config.micro_batch_size

    def gradient_accumulation_steps(self) -> int:
        return self._config.accumulation_steps

    def zero_optimization_stage(self) -> int:
        return self._config.stage

    def is_gradient_accumulation_boundary(self) -> bool:
        """Whether the next `step` is the last of an accumulation."""
        return self._native.is_at_boundary()

    def get_global_grad_norm(self) -> float | None:
        """That of the last accumulation before clipping, if it clipped or checked for overflow."""
        return self._native.global_grad_norm()

    @property
    def dtype(self) -> DType:
        """That of the parameters."""
        return self._native.dtype()

    @property
    def global_steps(self) -> int:
        """The accumulations that have ended."""
        return self._native.global_steps()

    @property
    def skipped_steps(self) -> int:
        """The accumulations that overflowed."""
        return self._native.skipped_steps()

    @property
    def loss_scale(self) -> float:
        return self._native.loss_scale()

    def full_param(self, parameter: Tensor) -> Tensor:
        """A copy of the whole, at the precision of its master."""
        return self._native.full_param(parameter)

    def full_grad(self, parameter: Tensor) -> Tensor | None:
        """The mean gradient over the micro-batches so far, unscaled and unclipped."""
        return self._native.full_grad(parameter)

    def full_optimizer_state(self, parameter: Tensor, name: str) -> Tensor | None:
        """A copy of the whole of a state such as "exp_avg"."""
        return self._native.full_optimizer_state(parameter, name)

    def _transient(self, prefix: str = "") -> dict[str, Tensor]:
        """The buffers that are not persistent, which C++ does not tell from the others."""
        kept = self.module.state_dict(keep_vars=True)
        buffers = self.module.named_buffers(remove_duplicate=False)
        return {prefix + name: x for name, x in buffers if name not in kept}

    def state_dict(self) -> dict[str, Any]:
        """All that training goes on from, for any stage and number of ranks."""
        left_out = self._transient("buffers.")
        return {k: v for k, v in super().state_dict().items() if k not in left_out}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        expect("state_dict", state_dict, Mapping)
        super().load_state_dict({**state_dict, **self._transient("buffers.")})

    def weights(self, *, split: bool = False) -> dict[str, Any]:
        """The model's plain state, in host memory: with `split`, as DNDarrays cut along axis 0."""
        left_out = self._transient()
        return {k: v for k, v in self._native.weights(split).items() if k not in left_out}

    def load_weights(self, weights: Mapping[str, Any]) -> None:
        """Takes a module's state, whose entries are Tensors or DNDarrays."""
        expect("weights", weights, Mapping)
        self._native.load_weights({**weights, **self._transient()})


def initialize(
    model: Module, config: Config, optimizer: Optimizer | None = None, **options: Any
) -> Engine:
    """Gives all ranks the model of rank 0, converts it as `config` says, and shards it. Collective.

    config: DeepSpeed's, as a dict or the path of a JSON file.
    optimizer, lr_scheduler: these take the place of the configuration's.
    model_parameters: parameters or groups for the configuration's optimizer; by default all.
    auto_values: values for the keys that are "auto", by paths such as "optimizer.params.lr".
    comm: the ranks.
    """
    return Engine(model, config, optimizer, **options)


def weights_in(engine_state: Mapping[str, Any], *, split: bool = False) -> dict[str, Any]:
    """What `Engine.weights` gives, from a saved `Engine.state_dict`. Collective."""
    expect("engine_state", engine_state, Mapping)
    return _core.training.weights_in(dict(engine_state), split)
