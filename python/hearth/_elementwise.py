"""Elementwise functions. Operands broadcast, and may be numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol

from hearth import _core
from hearth._array import A, Array
from hearth._creation import arrays_alike, asarray, zeros_like
from hearth._dtypes import can_cast, float32, isdtype

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "allclose",
    "angle",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "div",
    "divide",
    "divmod",
    "eq",
    "equal",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "floor",
    "floor_divide",
    "floordiv",
    "fmod",
    "fuse",
    "gcd",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "hypot",
    "imag",
    "invert",
    "isclose",
    "iscomplex",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "isreal",
    "lcm",
    "le",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lt",
    "maximum",
    "minimum",
    "mod",
    "modf",
    "mul",
    "multiply",
    "nan_to_num",
    "ne",
    "neg",
    "negative",
    "nextafter",
    "not_equal",
    "pos",
    "positive",
    "pow",
    "power",
    "rad2deg",
    "radians",
    "real",
    "reciprocal",
    "relu",
    "remainder",
    "right_shift",
    "round",
    "rsqrt",
    "sgn",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "sub",
    "subtract",
    "tan",
    "tanh",
    "trunc",
    "where",
]

_NUMBERS = (int, float, complex)


def _call(apply: Callable[..., Any], *operands: Any) -> Any:
    """For operands that are not all numbers and arrays of one kind."""
    if any(isinstance(each, _core.Expr) for each in operands):
        raise TypeError("fuse: pass each array to `fuse`, and use only those and numbers")
    places = [i for i, each in enumerate(operands) if not isinstance(each, _NUMBERS)] or [0]
    arrays = dict(zip(places, arrays_alike(*(operands[i] for i in places)), strict=True))
    result = apply(*(arrays.get(i, each) for i, each in enumerate(operands)))
    if result is NotImplemented:
        raise OverflowError("an integer is too large for any dtype")
    return result


def _evaluate(operation: Any, *operands: Any) -> Any:
    result = operation.apply(*operands)
    return _call(operation.apply, *operands) if result is NotImplemented else result


def stored(result: A, out: A | None, where: Any = True) -> A:
    """`result`, or `out` once it holds that."""
    if out is None:
        if where is not True:
            raise ValueError("`where` needs `out`, for the elements that it leaves out")
        return result
    if not isinstance(out, Array):
        raise TypeError(f"out must be an array of Hearth, not a {type(out).__name__}")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has {result.shape}")
    keeps_kind = any(
        isdtype(result.dtype, kind) and isdtype(out.dtype, kind)
        for kind in ("integral", "real floating", "complex floating")
    )
    is_widened = isdtype(result.dtype, "integral") and not isdtype(out.dtype, "bool")
    if not (keeps_kind or is_widened or can_cast(result.dtype, out.dtype)):
        raise TypeError(f"out is {out.dtype}, which cannot hold a result of {result.dtype}")
    out[...] = result if where is True else _evaluate(_core.operations["where"], where, result, out)
    return out


class Unary(Protocol):
    def __call__(self, x: A | complex, /, out: A | None = None) -> A: ...


class Binary(Protocol):
    def __call__(
        self, x1: A | complex, x2: A | complex, /, out: A | None = None, *, where: Any = True
    ) -> A: ...


def _named(function: Any, name: str, meaning: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{meaning}, for each element. `out`, if given, receives the result."
    return function


def _unary(name: str, meaning: str) -> Unary:
    operation = _core.operations[name]

    def function(x: A | complex, /, out: A | None = None) -> A:
        return stored(_evaluate(operation, x), out)

    return _named(function, name, meaning)


def _binary(name: str, meaning: str) -> Binary:
    operation = _core.operations[name]

    def function(
        x1: A | complex, x2: A | complex, /, out: A | None = None, *, where: Any = True
    ) -> A:
        return stored(_evaluate(operation, x1, x2), out, where)

    return _named(function, name, meaning)


abs = _unary("abs", "The magnitude")
acos = _unary("acos", "The inverse cosine")
acosh = _unary("acosh", "The inverse hyperbolic cosine")
asin = _unary("asin", "The inverse sine")
asinh = _unary("asinh", "The inverse hyperbolic sine")
atan = _unary("atan", "The inverse tangent")
atanh = _unary("atanh", "The inverse hyperbolic tangent")
bitwise_invert = _unary("bitwise_invert", "The bitwise complement")
ceil = _unary("ceil", "The ceiling")
conj = _unary("conj", "The complex conjugate")
cos = _unary("cos", "The cosine")
cosh = _unary("cosh", "The hyperbolic cosine")
degrees = _unary("degrees", "Radians as degrees")
exp = _unary("exp", "e ** x")
exp2 = _unary("exp2", "2 ** x")
expm1 = _unary("expm1", "exp(x) - 1")
floor = _unary("floor", "The floor")
isfinite = _unary("isfinite", "Whether it is finite")
isinf = _unary("isinf", "Whether it is infinite")
isnan = _unary("isnan", "Whether it is NaN")
isneginf = _unary("isneginf", "Whether it is -inf")
isposinf = _unary("isposinf", "Whether it is +inf")
log = _unary("log", "The natural logarithm")
log10 = _unary("log10", "The base-10 logarithm")
log1p = _unary("log1p", "log(1 + x)")
log2 = _unary("log2", "The base-2 logarithm")
logical_not = _unary("logical_not", "The logical negation")
negative = _unary("negative", "-x")
positive = _unary("positive", "+x")
radians = _unary("radians", "Degrees as radians")
real = _unary("real", "The real part")
reciprocal = _unary("reciprocal", "1 / x")
relu = _unary("relu", "max(x, 0)")
rsqrt = _unary("rsqrt", "1 / sqrt(x)")
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x))")
sign = _unary("sign", "x / abs(x), or 0")
signbit = _unary("signbit", "The sign bit")
sin = _unary("sin", "The sine")
sinh = _unary("sinh", "The hyperbolic sine")
sqrt = _unary("sqrt", "The square root")
square = _unary("square", "The square")
tan = _unary("tan", "The tangent")
tanh = _unary("tanh", "The hyperbolic tangent")
trunc = _unary("trunc", "The integer towards 0")

add = _binary("add", "x1 + x2")
atan2 = _binary("atan2", "The angle of the point (x2, x1)")
bitwise_and = _binary("bitwise_and", "x1 & x2")
bitwise_left_shift = _binary("bitwise_left_shift", "x1 << x2")
bitwise_or = _binary("bitwise_or", "x1 | x2")
bitwise_right_shift = _binary("bitwise_right_shift", "x1 >> x2")
bitwise_xor = _binary("bitwise_xor", "x1 ^ x2")
copysign = _binary("copysign", "x1 with the sign of x2")
divide = _binary("divide", "x1 / x2")
equal = _binary("equal", "x1 == x2")
floor_divide = _binary("floor_divide", "x1 // x2")
fmod = _binary("fmod", "The remainder with the sign of x1")
gcd = _binary("gcd", "The greatest common divisor")
greater = _binary("greater", "x1 > x2")
greater_equal = _binary("greater_equal", "x1 >= x2")
hypot = _binary("hypot", "sqrt(x1**2 + x2**2)")
lcm = _binary("lcm", "The least common multiple")
less = _binary("less", "x1 < x2")
less_equal = _binary("less_equal", "x1 <= x2")
logaddexp = _binary("logaddexp", "log(exp(x1) + exp(x2))")
logaddexp2 = _binary("logaddexp2", "log2(2**x1 + 2**x2)")
logical_and = _binary("logical_and", "x1 and x2")
logical_or = _binary("logical_or", "x1 or x2")
logical_xor = _binary("logical_xor", "Whether just one is true")
maximum = _binary("maximum", "The larger, or NaN")
minimum = _binary("minimum", "The smaller, or NaN")
multiply = _binary("multiply", "x1 * x2")
nextafter = _binary("nextafter", "The next number from x1 towards x2")
not_equal = _binary("not_equal", "x1 != x2")
pow = _binary("pow", "x1 ** x2")
remainder = _binary("remainder", "x1 % x2")
subtract = _binary("subtract", "x1 - x2")

# Heat's and NumPy's names.
absolute = abs
arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
bitwise_not = bitwise_invert
invert = bitwise_invert
conjugate = conj
deg2rad = radians
rad2deg = degrees
div = divide
eq = equal
floordiv = floor_divide
ge = greater_equal
gt = greater
le = less_equal
lt = less
ne = not_equal
left_shift = bitwise_left_shift
right_shift = bitwise_right_shift
mod = remainder
mul = multiply
neg = negative
pos = positive
power = pow
sgn = sign
sub = subtract


def imag(x: A, /) -> A:
    """The imaginary part of each element, which is 0 for a real array."""
    if isinstance(x, Array) and not isdtype(x.dtype, "complex floating"):
        return zeros_like(x)
    return _evaluate(_core.operations["imag"], x)


def iscomplex(x: A, /) -> A:
    """Whether each element has an imaginary part other than 0."""
    return not_equal(imag(x), 0)


def isreal(x: A, /) -> A:
    """Whether each element has the imaginary part 0."""
    return equal(imag(x), 0)


def angle(x: A, /, deg: bool = False, out: A | None = None) -> A:
    """The phase angle of each element, in radians or degrees."""
    phase = _evaluate(_core.operations["angle"], x)
    return stored(degrees(phase) if deg else phase, out)


def fabs(x: A, /, out: A | None = None) -> A:
    """`abs`, which makes float32 of integers."""
    is_exact = isinstance(x, Array) and isdtype(x.dtype, ("bool", "integral"))
    return abs(x.astype(float32) if is_exact else x, out)


def divmod(x1: A | complex, x2: A | complex, /) -> tuple[A, A]:
    """`floor_divide` and `remainder`."""
    return floor_divide(x1, x2), remainder(x1, x2)


def round(x: A, /, decimals: int = 0, out: A | None = None) -> A:
    """The nearest multiple of 10 ** -decimals. Halves go to the even one."""
    nearest = _core.operations["round"]
    if not isinstance(x, (Array, _core.Expr)):
        x = asarray(x)
    if decimals == 0 or (decimals > 0 and isdtype(x.dtype, ("bool", "integral"))):
        return stored(_evaluate(nearest, x), out)
    if decimals > 0:
        rounded = _evaluate(nearest, x * 10.0**decimals) / 10.0**decimals
        # A number that overflows on the way has no digits there to round.
        return stored(where(isfinite(rounded), rounded, x), out)
    wide = x.astype("float64") if isdtype(x.dtype, "integral") else x
    return stored((_evaluate(nearest, wide / 10**-decimals) * 10**-decimals).astype(x.dtype), out)


def clip(x: A, /, min: Any = None, max: Any = None, out: A | None = None) -> A:
    """`x` held between two bounds, each an array, a number or None."""
    bounds = -math.inf if min is None else min, math.inf if max is None else max
    return stored(_evaluate(_core.operations["clip"], x, *bounds), out)


def where(condition: A, /, x: Any = None, y: Any = None) -> Any:
    """`x` where the condition holds, and `y` elsewhere. Without those, `nonzero`."""
    if x is None and y is None:
        return tuple(_core.nonzero(condition))
    if x is None or y is None:
        raise ValueError("where: give both x and y, or neither")
    return _evaluate(_core.operations["where"], condition, x, y)


def isclose(
    x: A | complex, y: A | complex, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> A:
    """Whether each abs(x - y) is at most atol + rtol * abs(y)."""
    return _evaluate(_core.closeness(rtol, atol, equal_nan), x, y)


def allclose(
    x: Any, y: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether all elements are close. The same on every rank."""
    return bool(_core.all(isclose(x, y, rtol, atol, equal_nan), None, False))


def nan_to_num(
    x: A,
    /,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    out: A | None = None,
) -> A:
    """Replaces NaN and the infinities, the latter by default with the nearest finite values."""
    return stored(_evaluate(_core.replacement(nan, posinf, neginf), x), out)


def modf(x: A, /) -> tuple[A, A]:
    """The fractional and the integral part of each element."""
    parts = _core.operations["fractional_part"], _core.operations["integral_part"]
    return _evaluate(parts[0], x), _evaluate(parts[1], x)


def fuse(function: Callable[..., Any], /, *operands: A | complex) -> A:
    """Evaluates an elementwise expression in one pass over memory.

    `function` runs once, with a stand-in for each array: `fuse(lambda a, b: a + 2 * b, x, y)`.
    """
    result = _core.fuse(function, *operands)
    if result is NotImplemented:
        if not operands:
            raise TypeError("fuse: it needs at least one array")
        return _call(lambda *converted: _core.fuse(function, *converted), *operands)
    return result
