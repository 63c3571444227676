"""Optimizers that step a local one for a model on all ranks."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, SupportsFloat

import hearth as ht
from hearth import _core
from hearth._arguments import arguments, expect, number
from hearth._dtypes import bfloat16, canonical_heat_type, float16, float32
from hearth.communication import Communicator, sanitize_comm
from hearth.optim._bound import Stateful, stepped_by_library
from hearth.optim._groups import ParamGroup
from hearth.optim._schedule import LRScheduler
from hearth.optim.optimizer import Optimizer

if TYPE_CHECKING:
    from hearth.nn.module import Module
    from hearth.optim.grad_scaler import GradScaler

__all__ = ["DASO", "DataParallelOptimizer"]


class _Distributed(Stateful):
    _steps_in_python = False
    local_optimizer: Optimizer

    @property
    def param_groups(self) -> tuple[ParamGroup, ...]:
        return self.local_optimizer.param_groups

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the gradients, or fills them with zeros."""
        expect("set_to_none", set_to_none, bool)
        self._native.zero_grad(set_to_none)


class DataParallelOptimizer(_Distributed):
    """Steps a local optimizer, for models in `nn.DataParallel`. Its state is the local one's.

    The wrapper chooses the mode, so `blocking` has no effect.
    """

    def __init__(self, torch_optimizer: Optimizer, blocking: bool = False) -> None:
        expect("blocking", blocking, bool)
        local = stepped_by_library("torch_optimizer", torch_optimizer, Optimizer)
        self._native = _core.training.new_data_parallel_optimizer(local)
        self.local_optimizer = self.torch_optimizer = torch_optimizer
        self.blocking_parameter_updates = blocking

    def step(self) -> None:
        """Completes the reduction if that is still owed, and updates at once. All ranks call it."""
        self._native.step()

    def state_dict(self) -> dict[str, Any]:
        return self.local_optimizer.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.local_optimizer.load_state_dict(state_dict)


class DASO(_Distributed):
    """Averages gradients within a node, and between nodes parameters: seldom, and in 16 bits.

    Wrap the model in `nn.DataParallelMultiGPU`, set `last_batch`, and end each epoch with
    `epoch_loss_logic`. `scheduler` steps after every batch. `ranks_per_node` takes each run of
    that many ranks for a node. Construction and its state, which holds the model, are collective.
    """

    def __init__(
        self,
        local_optimizer: Optimizer,
        total_epochs: int,
        comm: Any = None,
        warmup_epochs: int = 4,
        cooldown_epochs: int = 4,
        scheduler: LRScheduler | None = None,
        stability_level: float = 0.05,
        max_global_skips: int = 8,
        sending_chunk_size: int = 10_000_000,
        downcast_type: Any = bfloat16,
        use_mpi_groups: bool = True,
        skip_reduction_factor: int = 2,
        local_skip_factor: int = 4,
        verbose: bool = False,
        *,
        ranks_per_node: int | None = None,
    ) -> None:
        comm = sanitize_comm(comm)
        if isinstance(downcast_type, str):
            raise TypeError("downcast_type must be a dtype, not a str")
        downcast_type = canonical_heat_type(downcast_type)
        if downcast_type not in (bfloat16, float16, float32):
            raise ValueError(f"downcast_type is {downcast_type}; use bfloat16, float16 or float32")
        self._native = _core.training.new_daso(
            stepped_by_library("local_optimizer", local_optimizer, Optimizer),
            arguments(locals(), "local_optimizer", "scheduler"),
            None if scheduler is None else stepped_by_library("scheduler", scheduler, LRScheduler),
        )
        self.local_optimizer, self.scheduler = local_optimizer, scheduler
        self._total_epochs, self._verbose = total_epochs, verbose

    def step(self) -> bool:
        """Updates, then sends and merges as is due. False if the scaler skipped. Collective."""
        return self._native.step()

    @property
    def last_batch(self) -> int | None:
        """The index of an epoch's last batch, from 0. `step` needs it."""
        return self._native.last_batch()

    @last_batch.setter
    def last_batch(self, index: int) -> None:
        self._native.set_last_batch(operator.index(index))

    def epoch_loss_logic(self, loss: SupportsFloat, loss_globally_averaged: bool = False) -> None:
        """Ends an epoch, and chooses the next one's skips from the mean loss. Collective."""
        expect("loss_globally_averaged", loss_globally_averaged, bool)
        self._native.end_epoch(number("loss", loss), loss_globally_averaged)

    def add_scaler(self, scaler: GradScaler) -> None:
        """From now on `step` unscales, skips an overflow on that node, and updates the scale."""
        expect("scaler", scaler, ht.optim.GradScaler)
        self._native.add_scaler(scaler._native)

    def set_model(self, model: Module) -> None:
        """Gives all ranks the model of rank 0. Call it after loading weights. Collective."""
        expect("model", model, ht.nn.Module)
        inner = model.module if isinstance(model, ht.nn.DataParallel) else model
        _core.training.set_daso_model(self._native, inner._mirrored())

    def reset(self) -> None:
        """Goes back to the first epoch, from rank 0's model. Collective."""
        self._native.reset()

    def request_stop(self) -> None:
        """Any rank may ask. `should_stop` then turns true on all ranks in the same step."""
        self._native.request_stop()

    def should_stop(self) -> bool:
        return self._native.should_stop()

    def print0(self, *args: Any, **kwargs: Any) -> None:
        """Prints on rank 0, if `verbose`. Showing a split array is collective."""
        texts = [str(value) for value in args] if self._verbose else []
        if self._verbose and self.comm.rank == 0:
            print(*texts, **kwargs)

    @property
    def comm(self) -> Communicator:
        return self._native.comm()

    @property
    def node_comm(self) -> Communicator:
        """The ranks of this node."""
        return self._native.node_comm()

    @property
    def total_epochs(self) -> int:
        return self._total_epochs

    @property
    def epoch(self) -> int:
        """The number of epochs finished."""
        return self._native.epoch()

    @property
    def current_batch(self) -> int:
        """The index of the batch that the next step belongs to."""
        return self._native.current_batch()

    @property
    def global_skip(self) -> int:
        """Steps from one exchange between nodes to the next; 0 while blocking."""
        return self._native.global_skip()

    @property
    def local_skip(self) -> int:
        """Steps from one average of a node's gradients to the next."""
        return self._native.local_skip()

    @property
    def batches_to_wait(self) -> int:
        """Steps from the start of an exchange to its merge."""
        return self._native.batches_to_wait()
