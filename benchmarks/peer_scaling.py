#!/usr/bin/env python3
"""Times the scaling cases of hearth-bench on Heat or PyTorch DDP, on all ranks of the job.

    srun --mpi=pmi2 -N 4 python peer_scaling.py heat --scaling strong,weak --json heat-4.json

The sizes and the file's form are those of hearth-bench, so plot_scaling.py draws both. Both peers
need mpi4py; DDP uses it only to start.
"""

from __future__ import annotations

import argparse
import json
import os
import socket
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from peer_analysis import HEAT_KMEANS_ITERATIONS, KMEANS_ITERATIONS, LASSO_ALPHA, Problem
from peer_models import RECIPES
from peers import Job, WrongResultError, mpi_job, time_training

ALLREDUCE_CASES = ("allreduce-small", "allreduce")
ARRAY_CASES = ("moments", "sort", "resplit", "matmul-00", "cdist", "kmeans", "lasso")
CASES_OF_PEER = {
    "heat": ("lenet", "mlp", *ALLREDUCE_CASES, *ARRAY_CASES),
    "ddp": ("lenet", "mlp", *ALLREDUCE_CASES),
}

Rows = Callable[..., int]


def allreduce(job: Job, elements: int) -> Problem:
    torch = import_module("torch")

    def summed(x: Any) -> Any:
        if job.peer == "ddp":
            torch.distributed.all_reduce(x)
        else:
            heat = import_module("heat")
            heat.MPI_WORLD.Allreduce(heat.MPI.IN_PLACE, x)
        return x

    zeros = torch.zeros(elements, device=job.torch_device)
    return Problem({"": lambda: summed(zeros)}, lambda x: bool((summed(x + 1) == job.size).all()))


def array_problem(case: str, rows: Rows) -> Problem:
    """The checks are of sums, and so gather nothing."""
    ht = import_module("heat")

    def uniform(*shape: int) -> Any:
        return ht.random.rand(*shape, split=0)

    def total(array: Any) -> float:
        return float(array.astype(ht.float64).sum())

    def sums_to(expected: float) -> Callable[[Any], bool]:
        return lambda result: abs(total(result) / expected - 1) < 1e-3

    if case == "moments":
        x = uniform(rows(20_000), 2_500)
        expected = 2_500 * (0.5 + 12**-0.5)
        return Problem({"": lambda: ht.mean(x, 0) + ht.std(x, 0)}, sums_to(expected))
    if case == "sort":
        x = uniform(rows(2_000_000))
        return Problem(
            {"": lambda: ht.sort(x, 0)[0]},
            lambda y: sums_to(total(x))(y) and bool((y.larray.diff() >= 0).all()),
        )
    if case == "resplit":
        x = uniform(rows(8_000), 8_000)
        return Problem({"": lambda: ht.resplit(x, 1)}, sums_to(total(x)))
    if case == "matmul-00":
        a, b = uniform(rows(3_000), 3_000), uniform(3_000, 3_000)
        return Problem({"": lambda: a @ b}, sums_to(total(a.sum(0) * b.sum(1).resplit())))
    if case == "cdist":
        x = uniform(rows(10_000, 2), 18)
        squares = 2 * (len(x) * total(x**2) - total(x.sum(0) ** 2))
        return Problem(
            {"": lambda: ht.spatial.cdist(x, quadratic_expansion=True)},
            lambda distances: sums_to(squares)(distances**2),
        )
    if case == "kmeans":
        x = uniform(rows(1_000_000), 32)
        start, steps = x[:8].resplit(), HEAT_KMEANS_ITERATIONS
        return Problem(
            {f"{steps} iterations": lambda: ht.cluster.KMeans(8, start, steps, -1).fit(x)},
            lambda model: model.n_iter_ == steps,
            KMEANS_ITERATIONS / steps,
        )
    x = uniform(rows(1_000_000), 101)
    x.larray[:, 0] = 1
    y = x[:, 1::10].sum(1, keepdims=True)

    def one_sweep() -> Any:
        model = ht.regression.lasso.Lasso(LASSO_ALPHA, max_iter=1)
        model.fit(x, y)
        return model

    return Problem({"one sweep": one_sweep}, lambda model: model.n_iter == 1)


def time_case(job: Job, case: str, scaling: str, arguments: argparse.Namespace) -> dict[str, Any]:
    if case in RECIPES:
        usual = RECIPES[case].batch_size
        batch_size = arguments.batch_size or usual
        if scaling == "strong":
            batch_size, rest = divmod(arguments.batch_size or 8 * usual, job.size)
            if rest:
                raise SystemExit(f"{job.peer} needs a --batch-size that {job.size} ranks divide")
        return time_training(job, case, batch_size, arguments.repeats)

    def rows(usual: int, power: int = 1) -> int:
        growth = job.size ** (1 / power) if scaling == "weak" else 1
        return max(round(usual * float(arguments.scale * growth)), 1)

    if case in ALLREDUCE_CASES:
        elements = max(round(4_000_000 * arguments.scale), 1) if case == "allreduce" else 1
        problem = allreduce(job, elements)
    else:
        problem = array_problem(case, rows)
    ((way, solve),) = problem.ways.items()
    ms = job.median_ms(solve, arguments.repeats)
    if job.maximum(float(not problem.is_right(solve()))):
        raise WrongResultError(f"{job.peer} {case}: the result is wrong")
    return {"ms": ms * problem.scale, "settings": {"way": way}}


def start_ddp(world: Any, device: str) -> None:
    torch = import_module("torch")
    address, port = os.environ.get("MASTER_ADDR", socket.gethostname()), 0
    if world.rank == 0:
        with socket.socket() as probe:
            probe.bind(("", 0))
            port = probe.getsockname()[1]
    address, port = world.bcast((address, port))
    if device == "gpu":
        torch.cuda.set_device(world.rank % torch.cuda.device_count())
    torch.distributed.init_process_group(
        "nccl" if device == "gpu" else "gloo",
        f"tcp://{address}:{port}",
        rank=world.rank,
        world_size=world.size,
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("peer", choices=CASES_OF_PEER)
    add("cases", nargs="*", metavar="CASE", help=" ".join(CASES_OF_PEER["heat"]))
    add("--scaling", default="strong", help="strong, weak or strong,weak")
    add("--scale", type=float, default=1, help="multiplies the first axis of arrays")
    add("--batch-size", type=int, help="samples a rank, or in strong scaling of all")
    add("--device", choices=("cpu", "gpu"), default="cpu")
    add("--repeats", type=int, default=7)
    add("--json", type=Path)
    arguments = parser.parse_intermixed_args()
    arguments.scaling = arguments.scaling.split(",")
    arguments.cases = arguments.cases or CASES_OF_PEER[arguments.peer]
    if unknown := set(arguments.cases) - set(CASES_OF_PEER[arguments.peer]):
        parser.error(f"{arguments.peer} has no case {', '.join(sorted(unknown))}")
    if set(arguments.scaling) - {"strong", "weak"}:
        parser.error("--scaling is strong, weak or strong,weak")
    return arguments


def core_share(mpi: Any) -> int:
    """The threads that a rank of Hearth would take: ranks share each core that they may use."""
    own = os.sched_getaffinity(0)
    masks = mpi.COMM_WORLD.Split_type(mpi.COMM_TYPE_SHARED).allgather(own)
    return max(1, int(sum(1 / sum(core in mask for mask in masks) for core in own) + 1e-6))


def main() -> None:
    arguments = parse_arguments()
    warnings.simplefilter("ignore")
    torch, mpi = import_module("torch"), import_module("mpi4py.MPI")
    world = mpi.COMM_WORLD
    threads = int(os.environ.get("OMP_NUM_THREADS") or core_share(mpi))
    torch.set_num_threads(threads)
    versions = {"torch": torch.__version__}
    if arguments.peer == "ddp":
        start_ddp(world, arguments.device)
    else:
        import_module("heat").use_device(arguments.device)
        versions["heat"] = import_module("heat").__version__
    job = mpi_job(arguments.peer, arguments.device)
    nodes = len(set(world.allgather(mpi.Get_processor_name())))
    results = []
    for scaling in arguments.scaling:
        for case in arguments.cases:
            result = {"case": case, "peer": job.peer, "scaling": scaling, "scale": arguments.scale}
            result |= {"device": job.device, "ranks": job.size, "nodes": nodes, "threads": threads}
            results.append(result | time_case(job, case, scaling, arguments))
            if job.rank > 0:
                continue
            print(json.dumps(results[-1]), flush=True)
            if arguments.json:
                document = {"format": 1, "versions": versions, "results": results}
                arguments.json.write_text(json.dumps(document) + "\n")
    if arguments.peer == "ddp":
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
