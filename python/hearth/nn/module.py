"""The base of all layers and networks."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import hearth as ht
from hearth._array import Array
from hearth._dndarray import DNDarray
from hearth._tensor import Tensor
from hearth.nn.parameter import Parameter

__all__ = ["Module"]

M = TypeVar("M", bound="Module")
_TABLES = ("_parameters", "_buffers", "_modules")


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class _Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool


class RemovableHandle:
    """Removes a hook, when asked or at the end of a `with` block. Dropping it keeps the hook."""

    def __init__(self, module: Module, table: str, hook: _Hook) -> None:
        self._module, self._table, self._hook = weakref.ref(module), table, hook

    def remove(self) -> None:
        module = self._module()
        if module is not None:
            hooks = getattr(module, self._table)
            setattr(module, self._table, tuple(h for h in hooks if h is not self._hook))

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _no_forward(self: Module, *args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError(f"{type(self).__name__} implements no forward")


class Module:
    """A part of a network. A subclass assigns layers and Parameters, and implements `forward`."""

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _transient_buffers: frozenset[str] = frozenset()
    _pre_hooks: tuple[_Hook, ...] = ()
    _post_hooks: tuple[_Hook, ...] = ()
    forward: Callable[..., Any] = _no_forward

    def __init__(self) -> None:
        vars(self).update(training=True, _parameters={}, _buffers={}, _modules={})

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs `forward` with its hooks."""
        return self._run(args, kwargs)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook, with_kwargs in self._pre_hooks:
            if with_kwargs:
                args, kwargs = hook(self, args, kwargs) or (args, kwargs)
            elif (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        output = self.forward(*args, **kwargs)
        for hook, with_kwargs in self._post_hooks:
            changed = hook(self, args, kwargs, output) if with_kwargs else hook(self, args, output)
            output = output if changed is None else changed
        return output

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args[, kwargs])` first. What it returns replaces those."""
        return self._add_hook("_pre_hooks", _Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args[, kwargs], output)` last. It may return another output."""
        return self._add_hook("_post_hooks", _Hook(hook, with_kwargs), prepend)

    def _add_hook(self, table: str, hook: _Hook, prepend: bool) -> RemovableHandle:
        if not callable(hook.function):
            raise TypeError(f"hook must be callable, not a {type(hook.function).__name__}")
        others = getattr(self, table)
        setattr(self, table, (hook, *others) if prepend else (*others, hook))
        return RemovableHandle(self, table, hook)

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        for table in _TABLES:
            if name in own.get(table, ()):
                return own[table][name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        table = self._table_of(name)
        if isinstance(value, (Parameter, Module)):
            wanted = "_parameters" if isinstance(value, Parameter) else "_modules"
            if table not in (None, wanted):
                delattr(self, name)
            table = wanted
        if table is None:
            object.__setattr__(self, name, value)
        else:
            self._store(table, name, value)
            vars(self).pop(name, None)

    def __delattr__(self, name: str) -> None:
        table = self._table_of(name)
        if table is None:
            object.__delattr__(self, name)
        else:
            del vars(self)[table][name]
            self._changed()

    def __dir__(self) -> list[str]:
        names = {*super().__dir__(), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if name.isidentifier())

    def _table_of(self, name: str) -> str | None:
        return next((table for table in _TABLES if name in vars(self).get(table, ())), None)

    def _store(self, table: str, name: str, value: Any) -> None:
        if table not in vars(self):
            raise AttributeError(f"cannot assign {name!r} before super().__init__() is called")
        kind = {"_parameters": Parameter, "_buffers": Tensor, "_modules": Module}[table]
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"{name!r} must be a {kind.__name__} or None, not a {type(value).__name__}"
            )
        if not name or "." in name or "/" in name:
            raise ValueError(f'the name {name!r} is empty, or holds a "." or "/"')
        vars(self)[table][name] = value
        self._changed()

    def _register(self, table: str, name: str, value: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not a {type(name).__name__}")
        is_attribute = name in vars(self) or hasattr(type(self), name)
        if is_attribute or self._table_of(name) not in (None, table):
            raise ValueError(f"the name {name!r} is taken")
        self._store(table, name, value)

    def _changed(self) -> None:
        """Follows each change to the tables of parameters, buffers and children."""

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter. None holds the place, and is not listed."""
        self._register("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds a tensor that moves with the module, and is in its state if `persistent`."""
        self._register("_buffers", name, tensor)
        others = self._transient_buffers - {name}
        self._transient_buffers = others if persistent else others | {name}

    def add_module(self, name: str, module: Module | None) -> None:
        """Adds a child."""
        self._register("_modules", name, module)

    register_module = add_module

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This one and all below it, by their paths, but for those in `memo`."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def _members(
        self, table: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, module in owners:
            for name, member in getattr(module, table).items():
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield _joined(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """By paths such as "features.0.weight". A tied one is listed by its first name."""
        return self._members("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._members("_buffers", prefix, recurse, remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return self._members("_modules", "", False, True)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (x for _, x in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (x for _, x in self.named_buffers(recurse=recurse))

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def get_submodule(self, target: str) -> Module:
        """The module at a path such as "features.0"."""
        module = self
        for name in target.split(".") if target else ():
            module = getattr(module, name)
            if not isinstance(module, Module):
                raise AttributeError(f"{name!r} in {target!r} is not a module")
        return module

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a path such as "features.0.weight"."""
        path, _, name = target.rpartition(".")
        parameter = self.get_submodule(path)._parameters.get(name)
        if parameter is None:
            raise AttributeError(f"{target!r} is not a parameter")
        return parameter

    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> dict[str, Tensor]:
        """Parameters and persistent buffers, tied ones by each name. The entries alias them."""
        return {
            prefix + _joined(path, name): x if keep_vars else x.detach()
            for path, module in self.named_modules(remove_duplicate=False)
            for name, x in (*module._parameters.items(), *module._buffers.items())
            if x is not None and name not in module._transient_buffers
        }

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copies values in, from our arrays, NumPy's or PyTorch's. If it raises, nothing changed.

        With `strict` the names must match. Collective if an entry is a split DNDarray.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"state_dict must be a dict, not a {type(state_dict).__name__}")
        own = self.state_dict()
        # Older files of PyTorch's lack this count, and PyTorch loads them too.
        missing = [n for n in own if n not in state_dict and not n.endswith("num_batches_tracked")]
        unexpected = [name for name in state_dict if name not in own]
        if strict and (missing or unexpected):
            raise ValueError(f"load_state_dict: missing {missing}, unexpected {unexpected}")
        values = {name: state_dict[name] for name in own if name in state_dict}
        for name, x in values.items():
            values[name] = x = x if isinstance(x, Array) else ht.as_tensor(x)
            if x.shape != own[name].shape:
                raise ValueError(
                    f'load_state_dict: "{name}" has shape {x.shape}, '
                    f"where the module's has {own[name].shape}"
                )
        for name, x in values.items():
            own[name].copy_((ht._core.gather(x) if isinstance(x, DNDarray) else x).detach())
        return IncompatibleKeys(missing, unexpected)

    def apply(self: M, fn: Callable[[Module], object]) -> M:
        """Calls `fn` on every module below this one, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self: M, mode: bool = True) -> M:
        """Sets `training`, here and below."""
        if not isinstance(mode, bool):
            raise TypeError(f"train: mode must be a bool, not a {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: M) -> M:
        return self.train(False)

    def requires_grad_(self: M, requires_grad: bool = True) -> M:
        """Thaws or freezes all parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the gradients, or fills them with zeros."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad.zero_()

    def to(
        self: M, *targets: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False
    ) -> M:
        """Moves parameters, gradients and buffers, and converts the floating ones.

        They keep their identity, so optimizers follow. `non_blocking` has no effect.
        """
        like = ht.tensor((), ht.float32, ht.cpu).to(*targets, device=device, dtype=dtype)
        other = ht.tensor((), ht.float64, ht.cpu).to(*targets, device=device, dtype=dtype)
        converts = like.dtype is other.dtype
        moves = device is not None or any(
            isinstance(t, (Array, ht.Device, str)) or type(t).__name__ == "device" for t in targets
        )
        if not like.is_floating_point():
            raise TypeError(f"to: parameters cannot be {like.dtype}")
        for x in (*self.parameters(), *self.buffers()):
            x.data = x.data.to(
                device=like.device if moves else None,
                dtype=like.dtype if converts and x.is_floating_point() else None,
            )
        return self

    def cpu(self: M) -> M:
        return self.to(ht.cpu)

    def cuda(self: M, device: Any = None) -> M:
        """To this rank's GPU, or to the one of that number or name."""
        return self.to(f"gpu:{device}" if isinstance(device, int) else device or ht.gpu)

    gpu = cuda

    def half(self: M) -> M:
        return self.to(ht.float16)

    def bfloat16(self: M) -> M:
        return self.to(ht.bfloat16)

    def float(self: M) -> M:
        return self.to(ht.float32)

    def double(self: M) -> M:
        return self.to(ht.float64)

    def extra_repr(self) -> str:
        """What the module's line in `repr` says of its settings."""
        return ""

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines()
        if not self._modules and len(lines) <= 1:
            return f"{type(self).__name__}({''.join(lines)})"
        for name, child in self._modules.items():
            lines += f"({name}): {child!r}".splitlines()
        return "\n  ".join([f"{type(self).__name__}(", *lines]) + "\n)"
