"""The base of all layers and networks."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import hearth as ht
from hearth import _core
from hearth._array import Array
from hearth._devices import which_gpu
from hearth._dndarray import DNDarray
from hearth._dtypes import canonical_heat_type
from hearth._tensor import Tensor, destination
from hearth.nn._table import Table
from hearth.nn.parameter import Parameter, _whole_on_each_rank
from hearth.nn.sharding import _shard_if_asked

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


def _batch_among(values: Iterable[Any]) -> Tensor | None:
    """The first tensor, also within lists and dicts. Its length is what this rank counts for."""
    for value in values:
        if isinstance(value, (list, tuple, Mapping)):
            value = _batch_among(value.values() if isinstance(value, Mapping) else value)
        if isinstance(value, Tensor):
            return value
    return None


def _sharding_afterwards(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def construct(self: Module, /, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        # Only the outermost constructor is sure to have written the first values.
        if type(self).__init__ is construct:
            _shard_if_asked(self.named_parameters(prefix=type(self).__name__))

    return construct


def _no_forward(self: Module, *args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError(f"{type(self).__name__} implements no forward")


class Module:
    """A part of a network. A subclass assigns layers and Parameters, and implements `forward`."""

    training: bool
    _parameters: Table[Parameter | None]
    _buffers: Table[Tensor | None]
    _modules: Table[Module | None]
    _transient_buffers: frozenset[str] = frozenset()
    _pre_hooks: tuple[_Hook, ...] = ()
    _post_hooks: tuple[_Hook, ...] = ()
    forward: Callable[..., Any] = _no_forward
    # The C++ module with the same tensors and children, made when one is first needed.
    _mirror: Any = None
    # Whether calls go through the mirror, since a wrapper has hooks there.
    _is_wrapped = False
    # In a batch norm, whose samples its statistics are of: this rank's "own", or "shared" ones.
    _batch_statistics = ""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls):
            cls.__init__ = _sharding_afterwards(cls.__init__)  # type: ignore[method-assign]

    def __init__(self) -> None:
        vars(self).update({table: Table(self) for table in _TABLES}, training=True)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs `forward` with its hooks.

        If the first argument is the only DNDarray, `forward` gets this rank's samples of it, and
        the result is cut as it is. A backward pass then sums the parameters' gradients over ranks.
        """
        if args and type(args[0]) is not Tensor and isinstance(args[0], DNDarray):
            rest = args[1:]
            if not any(isinstance(x, DNDarray) for x in (*rest, *kwargs.values())):
                return self._call_on_array(args[0], rest, kwargs)
        # The mirror also keeps a checkpoint's second run from writing to buffers.
        if self._is_wrapped or (self._buffers._entries and _core.autograd.is_recomputing()):
            return self._call_through(self._mirrored(), args, kwargs)
        if self._pre_hooks or self._post_hooks:
            return self._run(args, kwargs)
        return self.forward(*args, **kwargs)

    def _call_through(self, native: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        batch = args[0] if args and type(args[0]) is Tensor else _batch_among((*args, kwargs))
        return native.call(lambda _: self._run(args, kwargs), batch)

    def _call_on_array(self, x: DNDarray, rest: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def forward(shard: Tensor) -> Tensor:
            output = self._run((shard, *rest), kwargs)
            if not isinstance(output, Tensor):
                kind = type(output).__name__
                raise TypeError(f"forward: for a DNDarray it must return a Tensor, not a {kind}")
            return output

        return self._mirrored().call_on_array(forward, x)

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

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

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

    def __delattr__(self, name: str) -> None:
        table = self._table_of(name)
        if table is None:
            object.__delattr__(self, name)
        else:
            del vars(self)[table][name]

    def _table_of(self, name: str) -> str | None:
        return next((table for table in _TABLES if name in vars(self).get(table, ())), None)

    def _store(self, table: str, name: str, value: Any) -> None:
        if table not in vars(self):
            raise AttributeError(f"cannot assign {name!r} before super().__init__() is called")
        kind = {"_parameters": Parameter, "_buffers": Tensor, "_modules": Module}[table]
        if kind is Tensor:
            value = _whole_on_each_rank(repr(name), value)
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"{name!r} must be a {kind.__name__} or None, not a {type(value).__name__}"
            )
        if not name or "." in name or "/" in name:
            raise ValueError(f'the name {name!r} is empty, or holds a "." or "/"')
        vars(self)[table][name] = value

    def _register(self, table: str, name: str, value: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not a {type(name).__name__}")
        if self._table_of(name) != table and (name in vars(self) or hasattr(type(self), name)):
            raise ValueError(f"the name {name!r} is taken")
        self._store(table, name, value)

    def _changed(self) -> None:
        """Follows each change to the tables of parameters, buffers and children."""
        if self._mirror is not None:
            self._reflect_in(self._mirror)

    def _reflect_in(self, mirror: Any) -> None:
        parameters, buffers, children = (
            [(name, x) for name, x in getattr(self, table).items() if x is not None]
            for table in _TABLES
        )
        mirror.reflect(parameters, buffers, [(name, x._mirrored()) for name, x in children])

    def _mirrored(self) -> Any:
        if self._mirror is None:
            mirror = _core.training.new_mirror(self._batch_statistics)
            self._reflect_in(mirror)
            self._mirror = mirror
        return self._mirror

    def __getstate__(self) -> dict[str, Any]:
        own = {k: v for k, v in vars(self).items() if k not in ("_mirror", "_is_wrapped")}
        return own | {table: dict(own[table]) for table in _TABLES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Module.__init__(self)
        for name, value in state.items():
            if name in _TABLES:
                vars(self)[name].update(value)
            else:
                vars(self)[name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter. None holds the place, and is not listed."""
        self._register("_parameters", name, param)

    def register_buffer(
        self, name: str, tensor: Tensor | DNDarray | None, persistent: bool = True
    ) -> None:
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
            if x is not None
            and (name in module._parameters or name not in module._transient_buffers)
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
            _core.training.check_present(own[name])
            if x.shape != own[name].shape:
                raise ValueError(
                    f'load_state_dict: "{name}" has shape {x.shape}, '
                    f"where the module's has {own[name].shape}"
                )
        for name, x in values.items():
            own[name].copy_((_core.gather(x) if isinstance(x, DNDarray) else x).detach())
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
        if mode is not self.training:
            _core.training.outdate_recordings()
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
        device, dtype = destination(targets, device, dtype)
        flat = _core.training.new_mirror("")
        tensors = (*self.parameters(), *self.buffers())
        flat.reflect([(str(number), x) for number, x in enumerate(tensors)], [], [])
        if dtype is not None:
            flat.convert(canonical_heat_type(dtype))
        if device is not None:
            flat.move(ht.sanitize_device(device))
        return self

    def cpu(self: M) -> M:
        return self.to(ht.cpu)

    def cuda(self: M, device: Any = None) -> M:
        """To this rank's GPU, or to the one of that number or name."""
        return self.to(which_gpu(device))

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
