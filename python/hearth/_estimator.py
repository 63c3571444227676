"""What the estimators share."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping
from importlib import import_module
from typing import Any, ClassVar, Generic, TypeVar

from hearth import _core
from hearth._array import Array
from hearth._creation import array_beside, asarray
from hearth._errors import NotFittedError
from hearth._state import checked_state

E = TypeVar("E", bound="Estimator")
P = TypeVar("P", bound="Predictor")
T = TypeVar("T")


def operands(x: Any, *others: Any) -> list[Any]:
    """As arrays that go together. What is not ours is taken to be the same on all ranks."""
    first = x if isinstance(x, Array) else asarray(x)
    return [first, *(None if other is None else array_beside(other, first) for other in others)]


class Learnt(Generic[T]):
    """An attribute that `fit` sets."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Estimator | None, owner: type | None = None) -> T:
        return self if estimator is None else estimator._learnt(self._name)  # type: ignore[return-value]

    def __set__(self, estimator: Estimator, value: T) -> None:
        raise AttributeError(f"{self._name} cannot be assigned; use load_state_dict")


class Estimator:
    """The base of all estimators. Samples are the rows of a matrix, which may be cut in any way.

    Calls are collective if it is split. Parameters are attributes, and a change takes effect at
    the next `fit`, `partial_fit` or `load_state_dict`. A fit that raises changes nothing.
    """

    n_features_in_ = Learnt[int]("The number of features.")

    _estimator_type: ClassVar[str | None] = None
    # The name of the C++ class, and the parameters that it is not given.
    _kind: ClassVar[str]
    _without_effect: ClassVar[tuple[str, ...]] = ("copy",)

    def _start(self, **parameters: Any) -> None:
        vars(self).update(parameters)
        self._names = tuple(parameters)
        self._adopt(self._unfitted(parameters))

    def _options(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """The parameters as C++ spells them."""
        return parameters

    def _unfitted(self, parameters: dict[str, Any]) -> Any:
        used = {k: v for k, v in parameters.items() if k not in self._without_effect}
        return getattr(_core.ml, self._kind)(self._options(used))

    def _current(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names}

    def _adopt(self: E, native: Any) -> E:
        # It is never changed from here on, so other threads can use it during a fit.
        self._native, self._in_effect = native, self._current()
        return self

    def _fit(self: E, *data: Any) -> E:
        native = self._unfitted(self._current())
        native.fit(*operands(*data))
        return self._adopt(native)

    def _partial_fit(self: E, *data: Any) -> E:
        if all(value is self._in_effect[name] for name, value in self._current().items()):
            native = copy.copy(self._native)
        else:
            native = self._unfitted(self._current())
            native.load_state_dict(self.state_dict())
        native.partial_fit(*operands(*data))
        return self._adopt(native)

    def _learnt(self, name: str) -> Any:
        state = self._native.state_dict()
        if not state:
            raise NotFittedError(f"{self._kind}: it is not fitted yet; call fit first")
        if name not in state:
            raise AttributeError(f"{self._kind}: its parameters give it no {name}")
        return state[name]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. `deep` has no effect, since none is an estimator."""
        return self._current()

    def set_params(self: E, **parameters: Any) -> E:
        """Changes parameters, or none if any is wrong."""
        for name in parameters:
            if name not in self._names:
                known = ", ".join(self._names)
                raise ValueError(f"{self._kind} has no parameter {name}; it has {known}")
        self._unfitted(self._current() | parameters)
        vars(self).update(parameters)
        return self

    def is_fitted(self) -> bool:
        """Whether it has learnt anything."""
        return self._native.is_fitted()

    def state_dict(self) -> dict[str, Any]:
        """What it has learnt, for `hearth.save` or a Checkpoint. The parameters are not in it."""
        return self._native.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes a copy of a state, on the current device."""
        native = self._unfitted(self._current())
        native.load_state_dict(checked_state(self._kind, state))
        self._adopt(native)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": self.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._native = self._unfitted(self._in_effect)
        self._native.load_state_dict(state["_native"])

    def __repr__(self) -> str:
        defaults = {k: v.default for k, v in inspect.signature(type(self)).parameters.items()}
        shown = []
        for name, value in self._current().items():
            # Showing a split array would be collective.
            text = f"<array of shape {value.shape}>" if isinstance(value, Array) else repr(value)
            if text != repr(defaults.get(name)):
                shown.append(f"{name}={text}")
        return f"{type(self).__name__}({', '.join(shown)})"

    # scikit-learn's Pipeline asks for these.
    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted()

    def __sklearn_tags__(self) -> Any:
        utils = import_module("sklearn.utils")
        needs_targets = self._estimator_type in ("classifier", "regressor")
        return utils.Tags(self._estimator_type, utils.TargetTags(needs_targets))


class Transformer(Estimator):
    def fit(self: E, x: Any, y: Any = None) -> E:
        """Learns from the samples alone: `y` has no effect."""
        return self._fit(x)

    def transform(self, x: Any) -> Any:
        """A new array, with a row for each sample."""
        return self._native.transform(*operands(x))

    def fit_transform(self, x: Any, y: Any = None, **options: Any) -> Any:
        """`fit`, and then `transform` of the same samples."""
        return self.fit(x, y, **options).transform(x)


class InvertibleTransformer(Transformer):
    def inverse_transform(self, x: Any) -> Any:
        """The samples that `transform` maps to `x`."""
        return self._native.inverse_transform(*operands(x))


class IncrementalTransformer(InvertibleTransformer):
    def partial_fit(self: E, x: Any, y: Any = None) -> E:
        """Adds samples to those seen so far. `y` has no effect."""
        return self._partial_fit(x)


class Predictor(Estimator):
    def fit(self: P, x: Any, y: Any) -> P:
        """Learns from samples and their targets."""
        return self._fit(x, self._targets(y))

    def predict(self, x: Any) -> Any:
        """The target of each sample, split if they are."""
        return self._native.predict(*operands(x))

    def fit_predict(self, x: Any, y: Any) -> Any:
        """`fit`, and then `predict` of the same samples."""
        return self.fit(x, y).predict(x)

    def score(self, x: Any, y: Any) -> float:
        """A classifier's share of right labels, or a regressor's R^2."""
        return self._native.score(*operands(x, self._targets(y)))

    def _targets(self, y: Any) -> Any:
        if y is None:
            raise TypeError(f"{self._kind}: y must be an array, not None")
        return y


class Classifier(Predictor):
    _estimator_type = "classifier"
    classes_ = Learnt[Any]("The distinct labels, in ascending order.")

    def predict_proba(self, x: Any) -> Any:
        """A row for each sample, with a column for each of `classes_`."""
        return self._native.predict_proba(*operands(x))
