"""The standard's linalg extension, and more.

Factorizations are collective if the matrix is split, refuse NaN and infinity, and have no gradient.
Heat's tuning arguments have no effect: `procs_to_merge`, `qr_procs_to_merge`, `maxmergedim`,
`no_of_merges` and `silent`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from hearth import _core, _products
from hearth._array import A, Array, Axes
from hearth._creation import array_beside
from hearth._elementwise import stored
from hearth._errors import LinAlgError
from hearth._manipulation import matrix_transpose, transpose, tril, triu
from hearth._products import cross, dot, matmul, outer, tensordot, vdot, vecdot

__all__ = [
    "LinAlgError",
    "cg",
    "cholesky",
    "conjugate_gradients",
    "cross",
    "det",
    "diagonal",
    "dot",
    "eigh",
    "eigvalsh",
    "hierarchical_svd",
    "hsvd_rank",
    "hsvd_rtol",
    "inv",
    "lanczos",
    "lstsq",
    "lu",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "projection",
    "qr",
    "randomized_svd",
    "rsvd",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "transpose",
    "tril",
    "triu",
    "vdot",
    "vecdot",
    "vector_norm",
]


class QRResult(NamedTuple):
    Q: Any
    R: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class LUResult(NamedTuple):
    permutation: Any
    L: Any
    U: Any


class LstsqResult(NamedTuple):
    solution: Any
    residuals: Any
    rank: Any
    singular_values: Any


class HierarchicalSVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any
    error: float


class CGResult(NamedTuple):
    x: Any
    converged: bool
    iterations: int
    residual: float


def _cutoff(rtol: Any) -> tuple[Any, Any]:
    return (None, rtol) if isinstance(rtol, Array) else (rtol, None)


def diagonal(x: A, /, *, offset: int = 0) -> A:
    """A view of a diagonal of the last two axes."""
    return _core.diagonal(x, offset, -2, -1)


def trace(x: A, /, *, offset: int = 0, dtype: Any = None) -> A:
    """The sum of a diagonal of the last two axes."""
    return _products.trace(x, offset, -2, -1, dtype)


def matrix_power(x: A, n: int, /) -> A:
    """The product of `n` copies, or for a negative `n` of the inverse."""
    return _core.linalg.matrix_power(x, n)


def vector_norm(x: A, /, axis: Axes = None, keepdims: bool = False, ord: float | None = 2) -> A:
    """The norm of any order. Order 0 counts the elements that are not 0."""
    return _core.linalg.vector_norm(x, axis, keepdims, 2 if ord is None else ord)


def matrix_norm(
    x: A, /, axis: Axes = None, keepdims: bool = False, ord: float | str | None = "fro"
) -> A:
    """The norm of two axes, by default the last: "fro", "nuc", or 1, 2 or inf with either sign."""
    if axis is not None:
        if not isinstance(axis, (tuple, list)) or len(axis) != 2:
            raise ValueError(f"matrix_norm: axis is {axis}; give two axes")
        kept = matrix_norm(_core.moveaxis(x, axis, (-2, -1)), keepdims=True, ord=ord)
        return _core.moveaxis(kept, (-2, -1), axis) if keepdims else kept[..., 0, 0]
    if ord is None or isinstance(ord, str):
        return _core.linalg.named_norm(x, keepdims, ord or "fro")
    return _core.linalg.matrix_norm(x, keepdims, ord)


def norm(x: A, /, axis: Axes = None, keepdims: bool = False, ord: Any = None) -> A:
    """`matrix_norm` over two axes, and otherwise `vector_norm`. Arguments are in Heat's order."""
    axes = tuple(range(x.ndim)) if axis is None else axis
    if ord is None or not isinstance(axes, (tuple, list)) or len(axes) != 2:
        return vector_norm(x, axis, keepdims, ord)
    return matrix_norm(x, axes, keepdims, ord)


def projection(a: A, b: A) -> A:
    """The part of the vector `a` that lies along the vector `b`."""
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"projection: expected vectors, got shapes {a.shape} and {b.shape}")
    return vecdot(b, a) / vecdot(b, b) * b


def qr(x: Array, /, mode: str = "reduced", procs_to_merge: int = 2) -> QRResult:
    """Q and R, which has no negative entry on its diagonal. With the mode "r", Q is None."""
    return QRResult(*_core.linalg.qr(x, mode))


def svd(
    x: Array, /, full_matrices: bool = True, compute_uv: bool = True, qr_procs_to_merge: int = 2
) -> Any:
    """U, S and Vh, or without `compute_uv` S. Every rank works on a square of the short side."""
    return SVDResult(*_core.linalg.svd(x, full_matrices)) if compute_uv else svdvals(x)


def svdvals(x: A, /) -> A:
    """The singular values, in descending order."""
    return _core.linalg.svdvals(x)


def matrix_rank(x: A, /, *, rtol: Any = None) -> A:
    """The number of singular values above `rtol` times the largest."""
    return _core.linalg.matrix_rank(x, *_cutoff(rtol))


def pinv(x: A, /, *, rtol: Any = None) -> A:
    """The pseudo-inverse, without the singular values up to `rtol` times the largest."""
    return _core.linalg.pinv(x, *_cutoff(rtol))


def lstsq(a: Array, b: Any, /, *, rtol: Any = None) -> LstsqResult:
    """The solution of least norm that minimises the norm of a @ x - b."""
    return LstsqResult(*_core.linalg.lstsq(a, array_beside(b, a), *_cutoff(rtol)))


def eigh(x: Array, /) -> EighResult:
    """Ascending eigenvalues and their vectors, from the lower triangle of a gathered copy."""
    return EighResult(*_core.linalg.eigh(x))


def eigvalsh(x: A, /) -> A:
    """The eigenvalues of `eigh`."""
    return _core.linalg.eigvalsh(x)


def cholesky(x: A, /, *, upper: bool = False) -> A:
    """The triangular factor of a positive definite matrix."""
    return _core.linalg.cholesky(x, upper)


def lu(x: Array, /) -> LUResult:
    """With row pivoting: x[permutation] is L @ U."""
    return LUResult(*_core.linalg.lu(x))


def solve(x1: A, x2: Any, /, out: A | None = None, *, check_condition: bool = True) -> A:
    """The x of x1 @ x = x2. A matrix that is singular to working precision is a LinAlgError."""
    return stored(_core.linalg.solve(x1, array_beside(x2, x1), check_condition), out)


def inv(x: A, /, *, check_condition: bool = True) -> A:
    """The inverse. A matrix that is singular to working precision is a LinAlgError."""
    return _core.linalg.inv(x, check_condition)


def solve_triangular(a: A, b: Any, /, *, upper: bool = True, unit_diagonal: bool = False) -> A:
    """`solve` for one triangle of `a`."""
    return _core.linalg.solve_triangular(a, array_beside(b, a), upper, unit_diagonal)


def det(x: A, /) -> A:
    """The determinant."""
    return _core.linalg.det(x)


def slogdet(x: Array, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude."""
    return SlogdetResult(*_core.linalg.slogdet(x))


def randomized_svd(
    x: Array,
    /,
    rank: int,
    *,
    oversamples: int = 10,
    power_iterations: int = 2,
    seed: int | None = None,
) -> SVDResult:
    """The leading singular triplets, from a random sketch."""
    options = {"oversamples": oversamples, "power_iterations": power_iterations, "seed": seed}
    return SVDResult(*_core.linalg.randomized_svd(x, rank, options))


def hierarchical_svd(
    x: Array, /, *, max_rank: int | None = None, rtol: float | None = None, oversamples: int = 5
) -> HierarchicalSVDResult:
    """A truncated SVD that merges those of the shards, and a bound on its relative error."""
    options = {"max_rank": max_rank, "rtol": rtol, "oversamples": oversamples}
    return HierarchicalSVDResult(*_core.linalg.hierarchical_svd(x, options))


def conjugate_gradients(
    a: A | Callable[[A], A],
    b: A,
    /,
    x0: A | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    max_iterations: int | None = None,
    preconditioner: Callable[[A], A] | None = None,
) -> CGResult:
    """Solves with a positive definite matrix, or its product function. Not converging warns."""
    method = _core.linalg.cg_of_function if callable(a) else _core.linalg.cg
    options = {"x0": x0, "rtol": rtol, "atol": atol, "max_iterations": max_iterations}
    return CGResult(*method(a, b, options, preconditioner))


def cg(A: Any, b: Any, x0: Any = None, out: Any = None, **options: Any) -> Any:
    """The solution of `conjugate_gradients` alone, as Heat returns it."""
    return stored(conjugate_gradients(A, b, x0, **options).x, out)


def lanczos(A: Any, m: int, v0: Any = None, *, seed: int | None = None) -> tuple[Any, Any]:
    """`m` orthonormal columns V and the tridiagonal T, for a Hermitian matrix or its function."""
    method = _core.linalg.lanczos_of_function if callable(A) else _core.linalg.lanczos
    return tuple(method(A, m, {"v0": v0, "seed": seed}))


def rsvd(
    A: Array,
    svd_rank: int,
    n_oversamples: int = 10,
    power_iter: int = 0,
    qr_procs_to_merge: int = 2,
) -> tuple[Any, ...]:
    """`randomized_svd` as Heat spells it: U, S and Vh."""
    return randomized_svd(A, svd_rank, oversamples=n_oversamples, power_iterations=power_iter)


def _as_in_heat(found: HierarchicalSVDResult, compute_sv: bool) -> tuple[Any, ...]:
    return found if compute_sv else (found.U, found.error)


def hsvd_rank(
    A: Array,
    maxrank: int,
    compute_sv: bool = False,
    maxmergedim: int | None = None,
    safetyshift: int = 5,
    silent: bool = True,
) -> tuple[Any, ...]:
    """`hierarchical_svd` as Heat spells it: U, with `compute_sv` S and Vh, and the error."""
    return _as_in_heat(hierarchical_svd(A, max_rank=maxrank, oversamples=safetyshift), compute_sv)


def hsvd_rtol(
    A: Array,
    rtol: float,
    compute_sv: bool = False,
    maxrank: int | None = None,
    maxmergedim: int | None = None,
    safetyshift: int = 5,
    no_of_merges: int | None = None,
    silent: bool = True,
) -> tuple[Any, ...]:
    """`hsvd_rank`, with the rank that meets a tolerance."""
    found = hierarchical_svd(A, max_rank=maxrank, rtol=rtol, oversamples=safetyshift)
    return _as_in_heat(found, compute_sv)
