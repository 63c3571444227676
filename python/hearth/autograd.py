"""Operations with a derivative of your own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from hearth import _core
from hearth._dndarray import DNDarray
from hearth._modes import is_grad_enabled
from hearth._tensor import Tensor

__all__ = ["Function", "FunctionCtx"]


class FunctionCtx:
    """What one call keeps for its backward pass. It takes any attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._saved: tuple[Tensor | None, ...] = ()
        self._constant: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps these. If one is then changed in place, the backward pass is an error."""
        for x in tensors:
            if x is not None and not isinstance(x, Tensor):
                raise TypeError(f"save_for_backward takes Tensors, not a {type(x).__name__}")
        self._saved = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self._saved

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """These outputs need no gradient, and `backward` gets zeros for them."""
        self._constant = outputs


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _tensor_positions(values: tuple[Any, ...]) -> list[int]:
    return [k for k, x in enumerate(values) if isinstance(x, Tensor)]


class _Backward:
    """One call's rule. The graph holds it, so it holds no tensor of the graph."""

    def __init__(self, function: type[Function], ctx: FunctionCtx, inputs: list[int]) -> None:
        self.function, self.ctx, self.inputs = function, ctx, inputs
        self.outputs: list[int] = []
        self.output_count = 0

    def __call__(self, saved: list[Any], gradients: list[Any]) -> list[Any]:
        incoming = dict(zip(self.outputs, gradients, strict=True))
        self.ctx._saved = tuple(saved)
        try:
            arguments = map(incoming.get, range(self.output_count))
            results = _as_tuple(self.function.backward(self.ctx, *arguments))
        finally:
            self.ctx._saved = ()
        name, wanted = self.function.__name__, len(self.ctx.needs_input_grad)
        if len(results) < wanted or any(x is not None for x in results[wanted:]):
            raise ValueError(f"{name}: backward returned {len(results)} gradients, not {wanted}")
        for k, x in enumerate(results):
            if x is not None and not (k in self.inputs and isinstance(x, Tensor)):
                raise TypeError(f"{name}: backward returned a {type(x).__name__} for input {k}")
        return [results[k] for k in self.inputs]


class Function:
    """Subclass it with the static methods `forward(ctx, *args)` and `backward(ctx, *gradients)`.

    `backward` returns a gradient or None for each argument, and must not write to those it gets.
    With `setup_context(ctx, inputs, output)`, `forward` takes no `ctx`. Autograd records nothing
    within either pass, so there are no second derivatives.
    """

    forward: ClassVar[Callable[..., Any]]
    backward: ClassVar[Callable[..., Any]]
    setup_context: ClassVar[Callable[..., None] | None] = None

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Calls `forward`, and records the call."""
        if any(isinstance(x, DNDarray) for x in args):
            raise TypeError(f"{cls.__name__}: a Function takes Tensors, such as a larray")
        records = is_grad_enabled()
        ctx = FunctionCtx(
            tuple(records and isinstance(x, Tensor) and x.requires_grad for x in args)
        )
        rule = _Backward(cls, ctx, _tensor_positions(args))
        result: Any = None

        def forward() -> tuple[Any, ...]:
            nonlocal result
            if cls.setup_context is None:
                result = cls.forward(ctx, *args)
            else:
                result = cls.forward(*args)
                cls.setup_context(ctx, args, result)
            outputs = _as_tuple(result)
            rule.outputs, rule.output_count = _tensor_positions(outputs), len(outputs)
            saved, ctx._saved = ctx._saved, ()
            return [outputs[k] for k in rule.outputs], saved

        inputs = [args[k] for k in rule.inputs]
        recorded = _core.autograd.apply_function(cls.__name__, forward, rule, inputs)
        constant, ctx._constant = {id(x) for x in ctx._constant}, ()
        outputs = list(_as_tuple(result))
        for k, y in zip(rule.outputs, recorded, strict=True):
            outputs[k] = y.detach() if id(outputs[k]) in constant else y
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]
