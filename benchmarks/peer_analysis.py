"""The linear algebra, FFT and estimator cases of peers.py."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

FACTORIZATIONS = ("qr", "qr-deficient", "svd", "solve")
TRANSFORMS = ("fft", "fft2")
ESTIMATORS = ("cdist", "kmeans", "lasso")
ANALYSIS_CASES = (*FACTORIZATIONS, *TRANSFORMS, *ESTIMATORS)
KMEANS_ITERATIONS = 30
# Heat takes seconds for one, so its time is that of a few, scaled up.
HEAT_KMEANS_ITERATIONS = 2
LASSO_ALPHA = 0.01


@dataclass(frozen=True)
class Problem:
    """Ways to solve one case, of which the fastest counts, and the test of a result."""

    ways: dict[str, Callable[[], Any]]
    is_right: Callable[[Any], bool]
    scale: float = 1  # Multiplies the time.


class Peer:
    """Moves arrays to and from a library."""

    def __init__(self, name: str, device: str) -> None:
        self.name = name
        self.device = device
        self.np = import_module("numpy")
        self.xp = import_module("scipy" if name == "sklearn" else name)
        self.random = self.np.random.default_rng(0)

    def uniform(self, *shape: int) -> Any:
        return self.random.random(shape, self.np.float32)

    def array(self, values: Any, split: int | None = 0) -> Any:
        if self.name == "heat":
            return self.xp.array(values, split=split, device=self.device)
        if self.name == "torch":
            return self.xp.tensor(values, device="cuda" if self.device == "gpu" else "cpu")
        return values

    def values(self, array: Any) -> Any:
        return array.cpu().numpy() if self.name in ("heat", "torch") else array

    def is_near(self, found: Any, expected: Any, tolerance: float = 1e-4) -> bool:
        norm = self.np.linalg.norm
        return bool(norm(self.values(found) - expected) <= tolerance * norm(expected))


def factorization(peer: Peer, case: str) -> Problem:
    linalg = peer.xp.linalg
    if case == "solve":
        matrix, side = peer.random.random((4000, 4000)), peer.random.random(4000)
        a, b = peer.array(matrix), peer.array(side, None)
        expected = peer.np.linalg.solve(matrix, side)
        return Problem({"lu": lambda: linalg.solve(a, b)}, lambda x: peer.is_near(x, expected))

    values = peer.uniform(200_000, 100)
    if case == "qr-deficient":
        values[:, 50] = 0
    x = peer.array(values)

    def is_product(factors: Any) -> bool:
        left, *middle, right = map(peer.values, factors)
        product = (left * middle[0] if middle else left) @ right
        return bool(peer.np.allclose(product, values, atol=0.01))

    if case == "svd":
        return Problem({"thin": lambda: linalg.svd(x, full_matrices=False)}, is_product)
    options = {"mode": "economic", "check_finite": False} if peer.name == "sklearn" else {}
    return Problem({"reduced": lambda: linalg.qr(x, **options)}, is_product)


def transform(peer: Peer, case: str) -> Problem:
    fft = peer.xp.fft
    options = {"workers": -1} if peer.name == "sklearn" else {}
    name = "fft" if case == "fft" else "rfftn"
    values = peer.uniform(2**25).view("complex64") if case == "fft" else peer.uniform(4096, 4096)
    x = peer.array(values)
    expected = getattr(peer.np.fft, name)(values)
    return Problem(
        {name: lambda: getattr(fft, name)(x, **options)}, lambda y: peer.is_near(y, expected)
    )


def cdist(peer: Peer) -> Problem:
    values = peer.uniform(10_000, 18)
    x = peer.array(values)
    ways: dict[str, Callable[[], Any]]
    if peer.name == "heat":
        ways = {"expanded": lambda: peer.xp.spatial.cdist(x, quadratic_expansion=True)}
    elif peer.name == "torch":
        ways = {"expanded": lambda: peer.xp.cdist(x, x)}
    else:
        ways = {"expanded": lambda: import_module("sklearn.metrics").euclidean_distances(x)}
    last_row = peer.np.linalg.norm(values - values[-1], axis=1)
    return Problem(ways, lambda found: peer.is_near(found[-1], last_row))


def kmeans(peer: Peer) -> Problem:
    values = peer.uniform(1_000_000, 32)
    x, start = peer.array(values), peer.array(values[:8], None)
    if peer.name == "heat":
        steps = HEAT_KMEANS_ITERATIONS
        make = peer.xp.cluster.KMeans
        return Problem(
            {f"{steps} iterations": lambda: make(8, start, max_iter=steps, tol=-1).fit(x)},
            lambda model: model.n_iter_ == steps,
            KMEANS_ITERATIONS / steps,
        )
    make = import_module("sklearn.cluster").KMeans
    return Problem(
        {"lloyd": lambda: make(8, init=start, max_iter=KMEANS_ITERATIONS, tol=0).fit(x)},
        lambda model: model.n_iter_ == KMEANS_ITERATIONS,
    )


def lasso(peer: Peer) -> Problem:
    np = peer.np
    values = peer.uniform(1_000_000, 100)
    truth = np.zeros(100, np.float32)
    truth[::10] = range(1, 11)
    targets = values @ truth + 0.1 * peer.random.standard_normal(len(values), np.float32)
    if peer.name == "heat":
        # It takes a column of ones for the intercept, and does not converge in reasonable time.
        x = peer.array(np.hstack([np.ones_like(values[:, :1]), values]))
        y = peer.array(targets[:, None])
        make = peer.xp.regression.lasso.Lasso

        def one_sweep() -> Any:
            model = make(LASSO_ALPHA, max_iter=1)
            model.fit(x, y)
            return model

        return Problem({"one sweep": one_sweep}, lambda model: model.n_iter == 1)
    make = import_module("sklearn.linear_model").Lasso
    columns = np.asfortranarray(values)
    return Problem(
        {
            "columns": lambda: make(LASSO_ALPHA).fit(columns, targets),
            "gram, overwriting": lambda: make(LASSO_ALPHA, precompute=True, copy_X=False).fit(
                columns, targets
            ),
        },
        lambda model: bool(np.array_equal(model.coef_ > 0.5, truth > 0)),
    )


def make_problem(peer_name: str, device: str, case: str) -> Problem:
    warnings.simplefilter("ignore")
    peer = Peer(peer_name, device)
    if case in FACTORIZATIONS:
        return factorization(peer, case)
    if case in TRANSFORMS:
        return transform(peer, case)
    return {"cdist": cdist, "kmeans": kmeans, "lasso": lasso}[case](peer)
