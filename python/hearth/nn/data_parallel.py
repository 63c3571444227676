"""One model, trained on all ranks."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NoReturn

from hearth import _core
from hearth._arguments import arguments, expect, number
from hearth._dtypes import optional_dtype
from hearth.communication import sanitize_comm
from hearth.nn.module import Module
from hearth.optim.dp_optimizer import DASO, DataParallelOptimizer

__all__ = ["DataParallel", "DataParallelMultiGPU"]


def _options(scope: dict[str, Any]) -> dict[str, Any]:
    expect("module", scope["module"], Module)
    expect("blocking_parameter_updates", scope["blocking_parameter_updates"], bool)
    options = arguments(scope, "module", "comm", "optimizer")
    return options | {"communication_dtype": optional_dtype(options["communication_dtype"])}


class DataParallel(Module):
    """After `backward`, every rank has the gradients of one process with all ranks' samples.

    That is for a loss that is a mean over its batch. Construction is collective, and gives all
    ranks the parameters and buffers of rank 0. The model is the child `module`.

    blocking_parameter_updates: reduce after the backward pass, not during it. The weights come out
        the same. Several optimizers need it.
    weight_by_batch_size: a rank counts for the length of the first tensor among the arguments.
    bucket_bytes: a bucket of gradients is sent once it holds this much.
    communication_dtype: what gradients travel as, where not as their own dtype.
    """

    def __init__(
        self,
        module: Module,
        comm: Any,
        optimizer: DataParallelOptimizer | Sequence[DataParallelOptimizer],
        blocking_parameter_updates: bool = False,
        *,
        weight_by_batch_size: bool = True,
        bucket_bytes: int = 4 << 20,
        communication_dtype: Any = None,
    ) -> None:
        options = _options(locals())
        optimizers: Any = optimizer if isinstance(optimizer, (list, tuple)) else [optimizer]
        for each in optimizers:
            if isinstance(each, DASO):
                raise TypeError("DataParallel: a DASO needs DataParallelMultiGPU(model, daso)")
            expect("optimizer", each, DataParallelOptimizer)
        if len(optimizers) > 1 and not blocking_parameter_updates:
            message = "DataParallel: non-blocking updates take one optimizer, so these are blocking"
            warnings.warn(message, UserWarning, stacklevel=3)
            options["blocking_parameter_updates"] = True
        comm = sanitize_comm(comm)
        natives = [each._native for each in optimizers]
        native = _core.training.wrap(module._mirrored(), comm, natives, options)
        self._adopt(native, module, comm, options)
        for each in optimizers:
            each.blocking_parameter_updates = self.blocking_parameter_updates

    def _adopt(self, native: Any, module: Module, comm: Any, options: dict[str, Any]) -> None:
        Module.__init__(self)
        self._native, self.module, self.comm = native, module, comm
        self._wrapped_mirror = module._mirror
        self.blocking_parameter_updates: bool = options["blocking_parameter_updates"]
        module._is_wrapped = True

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        module = self.module
        if module._mirror is not self._wrapped_mirror:
            raise ValueError("DataParallel: its module has been replaced; wrap the new one")
        return module._call_through(self._native, inputs, kwargs)

    def set_batch_weight(self, weight: float) -> None:
        """What this rank's next backward pass counts for: its number of tokens, say."""
        self._native.set_batch_weight(number("weight", weight))

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """In the block, gradients add up locally. The next pass or step reduces their sum."""
        with closing(self._native.no_sync()):
            yield

    def __getstate__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled; use its module")


class DataParallelMultiGPU(DataParallel):
    """Averages gradients within each node when the DASO asks for it, on CPUs or GPUs.

    The ranks are the DASO's, so `comm` can only name those. All else is as in DataParallel.
    """

    def __init__(
        self,
        module: Module,
        optimizer: DASO,
        comm: Any = None,
        *,
        blocking_parameter_updates: bool = False,
        weight_by_batch_size: bool = True,
        bucket_bytes: int = 4 << 20,
        communication_dtype: Any = None,
    ) -> None:
        options = _options(locals())
        expect("optimizer", optimizer, DASO)
        comm = optimizer.comm if comm is None else sanitize_comm(comm)
        native = _core.training.wrap_for_daso(module._mirrored(), comm, optimizer._native, options)
        self._adopt(native, module, comm, options)
