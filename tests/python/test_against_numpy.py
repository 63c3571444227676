"""Seeded calls on random cuts, beside NumPy. HEARTH_TEST_CASES sets the number for each test."""

import operator
import os
import warnings

import hearth as ht
import numpy as np
import pytest
from cases import ALL, FLOATS, INEXACT, INTEGERS, NUMBERS, REAL, Draws, assert_same

CASES = int(os.environ.get("HEARTH_TEST_CASES", "150"))
FAMILIES = []


def family(case):
    FAMILIES.append(case)
    return case


def compare(draws, name, *pairs, same_dtype=True, **options):
    """Calls the function of that name. Each argument is a pair for the two libraries."""
    draws.made.append(f"{name} {options}")
    function = operator.attrgetter(name)
    expected = function(np)(*(pair[1] for pair in pairs), **options)
    assert_same(function(ht)(*(pair[0] for pair in pairs), **options), expected, same_dtype)


def both(value):
    return value, value


@family
def elementwise(draws):
    name, dtypes = draws.choice(
        [(name, INEXACT) for name in ("exp", "sin", "cosh", "sign", "conj", "real", "imag")]
        + [(name, FLOATS) for name in ("sqrt", "log1p", "atan", "floor", "round", "signbit")]
        + [(name, NUMBERS) for name in ("abs", "negative", "square", "isfinite")]
    )
    compare(draws, name, draws.pair(draws.shape(), dtypes))


@family
def operators(draws):
    name, dtypes = draws.choice(
        [(name, NUMBERS) for name in ("add", "sub", "mul", "eq", "ne")]
        + [(name, REAL) for name in ("lt", "ge")]
        + [(name, FLOATS) for name in ("truediv", "floordiv", "mod")]
        + [(name, ("bool", *INTEGERS)) for name in ("and_", "or_", "xor")]
    )
    x, a = draws.pair(draws.shape(), dtypes)
    y, b = draws.pair(draws.broadcastable(a.shape), a.dtype.name)
    apply = getattr(operator, name)
    assert_same(apply(x, y), apply(a, b))
    assert_same(apply(b, x), apply(b, a))
    number = draws.values((), a.dtype).item()
    assert_same(apply(number, x), apply(number, a))
    if in_place := getattr(operator, f"i{name.rstrip('_')}", None):
        assert in_place(x, y) is x
        assert_same(x, apply(a, b))


@family
def reductions(draws):
    name, dtypes, shortest = draws.choice(
        [(name, ALL, 0) for name in ("sum", "all", "any", "count_nonzero")]
        + [(name, REAL, 1) for name in ("min", "max", "argmin", "argmax")]
        + [(name, FLOATS, 1) for name in ("mean", "var", "std", "median", "ptp")]
        + [("prod", ("int64", "float64"), 0), ("linalg.vector_norm", INEXACT, 0)]
    )
    x, a = draws.pair(draws.shape(1, 3, shortest), dtypes)
    axes = draws.axis(a.ndim) if name.startswith("arg") or name == "median" else draws.axes(a.ndim)
    compare(draws, name, (x, a), axis=axes, keepdims=draws.flag())


@family
def scans_and_orders(draws):
    x, a = pair = draws.pair(draws.shape(1), REAL)
    axis = draws.axis(a.ndim)
    compare(draws, "cumulative_sum", pair, axis=axis, include_initial=draws.flag())
    compare(draws, "sort", pair, axis=axis)
    compare(draws, "argsort", pair, axis=axis, stable=True)
    compare(draws, "diff", pair, axis=axis, n=draws.integer(0, 2))
    compare(draws, "unique_all", pair)
    compare(draws, "nonzero", pair)
    ordered = np.sort(draws.values((draws.integer(0, 9),), a.dtype))
    side = draws.choice(["left", "right"])
    compare(draws, "searchsorted", (draws.place(ordered), ordered), pair, side=side)
    order = np.argsort(a, axis)
    compare(draws, "take_along_axis", (x, a), (draws.place(order), order), axis=axis)


@family
def rearranging(draws):
    x, a = pair = draws.pair(draws.shape(1), ALL)
    axis = draws.axis(a.ndim)
    compare(draws, "flip", pair, axis=draws.axes(a.ndim))
    compare(draws, "roll", pair, both(draws.integer(-9, 9)), axis=draws.choice([None, axis]))
    compare(draws, "reshape", pair, both(tuple(draws.random.permutation(a.shape).tolist())))
    compare(draws, "moveaxis", pair, both(axis), both(draws.axis(a.ndim)))
    compare(draws, "tile", pair, both(tuple(n % 3 for n in draws.shape(1))))
    counts = draws.random.integers(0, 3, a.shape[axis])
    compare(draws, "repeat", pair, (draws.place(counts), counts), axis=axis)
    compare(draws, "unstack", pair, axis=axis)
    compare(draws, "broadcast_to", pair, both((2, *(3 if n == 1 else n for n in a.shape))))
    y, b = draws.pair(a.shape, a.dtype.name)
    compare(draws, draws.choice(["concat", "stack"]), ([x, y], [a, b]), axis=axis)
    compare(draws, "where", draws.pair(draws.broadcastable(a.shape), "bool"), pair, (y, b))
    if a.ndim > 1:
        compare(draws, draws.choice(["tril", "triu"]), pair, k=draws.integer(-3, 3))
    if a.size > 0:
        mode = draws.choice(["constant", "edge", "wrap", "symmetric"])
        compare(draws, "pad", pair, both((draws.integer(0, 3), draws.integer(0, 3))), mode=mode)


@family
def indexing(draws):
    x, a = draws.pair(draws.shape(), REAL)
    key, numpy_key = draws.keys(a.shape)
    draws.made.append(repr(numpy_key))
    assert_same(x[key], a[numpy_key])
    y, b = draws.pair(draws.broadcastable(a[numpy_key].shape), a.dtype.name)
    if draws.flag():
        x[key] = draws.choice([y, b, b.tolist()]) if b.size else y
        a[numpy_key] = b
    else:
        x[key] += y
        a[numpy_key] += b
    assert_same(x, a)


@family
def products(draws):
    dtype = draws.choice(NUMBERS)
    stack, (m, k, n) = draws.shape(0, 1), draws.shape(3)
    left = draws.choice([(k,), (m, k), (*stack, m, k)])
    right = draws.choice([(k,), (k, n), (*stack, k, n)])
    compare(draws, "matmul", draws.pair(left, dtype), draws.pair(right, dtype))
    compare(draws, "vecdot", draws.pair(left, dtype), draws.pair((k,), dtype))
    compare(draws, "tensordot", draws.pair((m, k, n), dtype), draws.pair((k, n, 2), dtype))


@family
def linear_algebra(draws):
    dtype = draws.choice(INEXACT)
    stack, (m, n) = draws.shape(0, 1), draws.shape(2, 2, 1)
    compare(draws, "linalg.svdvals", draws.pair((*stack, m, n), dtype))
    root = draws.values((*stack, n, n), dtype) / n
    positive = root @ root.conj().mT + 4 * np.eye(n, dtype=dtype)
    matrix = draws.place(positive), positive
    for name in ("cholesky", "inv", "slogdet", "eigvalsh", "pinv", "matrix_rank", "trace"):
        compare(draws, f"linalg.{name}", matrix)
    side = draws.choice([(n,), (n, m), (*stack, n, m)])
    compare(draws, "linalg.solve", matrix, draws.pair(side, dtype))


@family
def transforms(draws):
    name = draws.choice(["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
    pair = draws.pair(draws.shape(1, 3, 2), FLOATS if name in ("rfft", "ihfft") else INEXACT)
    norm = draws.choice(["backward", "ortho", "forward"])
    points = draws.choice([None, draws.integer(1, 12)])
    compare(draws, f"fft.{name}", pair, n=points, axis=draws.axis(pair[1].ndim), norm=norm)
    if "h" not in name:
        compare(draws, f"fft.{name}n", pair, norm=norm)


@pytest.mark.parametrize("case", FAMILIES)
def test_gives_what_numpy_gives(case, device):
    # A GPU compiles a kernel for most cases.
    for seed in range(CASES if device is ht.cpu else CASES // 10):
        draws = Draws([FAMILIES.index(case), seed])
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                case(draws)
        except Exception as error:
            raise AssertionError(f"seed {seed}: {draws.made}") from error
