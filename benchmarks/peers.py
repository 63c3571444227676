#!/usr/bin/env python3
"""Times hearth-bench's cases on one of its peers, and prints one JSON line a case.

    peers.py torch --device gpu lenet    one process, PyTorch eager
    peers.py ddp --ranks 2 lenet mlp     PyTorch's DistributedDataParallel over gloo
    peers.py numpy axpy
    mpiexec -n 2 python peers.py heat lenet axpy

Only the named peer need be installed. `benchmarks/compare` runs them all beside Hearth.
"""

from __future__ import annotations

import argparse
import gc
import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from peer_analysis import ANALYSIS_CASES, FACTORIZATIONS, TRANSFORMS, make_problem
from peer_models import RECIPES, make_model

CPU_TRAINING_CASES = tuple(name for name, recipe in RECIPES.items() if not recipe.bf16)
TRAINING_CASES = (*RECIPES, *(f"{name}-captured" for name in RECIPES))
ARRAY_SHAPES = {
    "axpy": (50_000_000,),
    "axpy-fused": (50_000_000,),
    "exp": (50_000_000,),
    "sum0": (20_000, 2_500),
    "std0": (20_000, 2_500),
    "cumsum": (50_000_000,),
    "mask": (10_000_000,),
    "small-add": (1_000,),
    "small-mean": (1_000,),
    "resplit": (8_000, 8_000),
    "sort": (2_000_000,),
    "argsort": (2_000_000,),
    "median": (1_000_000,),
    "axpy-fused-large": (2**28,),
    "std0-large": (20_000, 12_500),
    **{f"matmul-{a}{b}": (3_000, 3_000) for a in "01r" for b in "01r" if a + b != "rr"},
}
OPTIMIZER_CASES = ("sgd", "adam", "adagrad", "adam-small")
HDF5_CASES = ("hdf5-load", "hdf5-save")
FILE_CASES = (*HDF5_CASES, "csv-load")
CASES = (*TRAINING_CASES, *ARRAY_SHAPES, *OPTIMIZER_CASES, *FILE_CASES, *ANALYSIS_CASES)
ONE_PROCESS_ARRAY_CASES = tuple(case for case in ARRAY_SHAPES if case != "resplit")
CASES_OF_PEER = {
    "heat": (
        *CPU_TRAINING_CASES,
        *(case for case in ARRAY_SHAPES if case != "argsort"),
        *FILE_CASES,
        # Its rfftn halves another axis than NumPy's does.
        *(case for case in ANALYSIS_CASES if case not in ("solve", "fft2")),
    ),
    "ddp": CPU_TRAINING_CASES,
    "torch": (
        *TRAINING_CASES,
        *ONE_PROCESS_ARRAY_CASES,
        *OPTIMIZER_CASES,
        *FACTORIZATIONS,
        *TRANSFORMS,
        "cdist",
    ),
    "numpy": (*ONE_PROCESS_ARRAY_CASES, "csv-load", *FACTORIZATIONS),
    "sklearn": ANALYSIS_CASES,  # With SciPy.
    "h5py": HDF5_CASES,
    "pandas": ("csv-load",),
}

Settings = dict[str, Any]


class WrongResultError(Exception):
    """A peer computed something else than the case asks for."""


@dataclass(frozen=True)
class Job:
    """The processes that run a case together."""

    peer: str
    device: str
    rank: int = 0
    size: int = 1
    maximum: Callable[[float], float] = float  # Over all ranks, so also a barrier.
    total: Callable[[float], float] = float

    def seconds(self, work: Callable[[], object], calls: int) -> float:
        """The slowest rank's time for one call of `work`."""
        self.synchronize()
        self.maximum(0.0)
        start = time.perf_counter()
        for _ in range(calls):
            work()
        self.synchronize()
        return self.maximum((time.perf_counter() - start) / calls)

    def median_ms(self, work: Callable[[], object], repeats: int, seconds: float = 0.25) -> float:
        """Warms up, then takes the median of `repeats` runs of about `seconds` each."""
        self.seconds(work, 2)
        calls = 1
        while (each := self.seconds(work, calls)) * calls < seconds / 4:
            calls *= 4
        calls = math.ceil(seconds / each)
        return 1e3 * statistics.median(self.seconds(work, calls) for _ in range(repeats))

    def synchronize(self) -> None:
        if self.device == "gpu":
            import_module("torch").cuda.synchronize()

    @property
    def torch_device(self) -> str:
        return "cuda" if self.device == "gpu" else "cpu"


def mpi_job(peer: str, device: str) -> Job:
    mpi = import_module("mpi4py.MPI")
    world = mpi.COMM_WORLD
    maximum = partial(world.allreduce, op=mpi.MAX)
    return Job(peer, device, world.rank, world.size, maximum, world.allreduce)


def setting_choices(job: Job, case: str) -> dict[str, list[Any]]:
    """What a careful user would try, with the likeliest value first."""
    name = case.removesuffix("-captured")
    if RECIPES[name].bf16:
        # These take minutes to set up, and no other setting comes close.
        extra = "compile" if case == "gpt-captured" else "graph" if case != name else "eager"
        return {
            "sgd": ["fused"],
            "channels_last": [name != "gpt"],
            "cudnn_benchmark": [True],
            extra: [True],
        }
    choices: dict[str, list[Any]] = {"sgd": ["fused", "foreach", "plain"]}
    if case != name:
        choices["graph"] = [True]
    if name != "mlp":
        choices["channels_last"] = [True, False]
        if job.device == "gpu":
            choices["cudnn_benchmark"] = [True, False]
    if job.peer == "heat":
        choices["blocking"] = [True, False]
    if job.peer == "ddp":
        choices["gradient_as_bucket_view"] = [True, False]
        choices["static_graph"] = [True, False]
        choices["bucket_cap_mb"] = [25, 1, 100]
    return choices


class Training:
    """Steps of SGD with momentum on one random batch."""

    def __init__(self, job: Job, case: str, batch_size: int, settings: Settings) -> None:
        import torch

        self.job = job
        # Momentum decays into denormals once the batch is learnt, which would slow the peer.
        torch.set_flush_denormal(True)
        torch.backends.cudnn.benchmark = settings.get("cudnn_benchmark", False)
        layout = torch.channels_last if settings.get("channels_last") else torch.contiguous_format
        torch.manual_seed(job.rank)
        name = case.removesuffix("-captured")
        recipe = RECIPES[name]
        shape = (batch_size, *recipe.sample)
        self.net = make_model(name).to(job.torch_device, memory_format=layout)
        self.autocast = partial(
            torch.autocast, job.torch_device, torch.bfloat16, recipe.bf16, cache_enabled=False
        )
        self.cross_entropy = torch.nn.functional.cross_entropy
        kind = {"foreach": False} if settings["sgd"] == "plain" else {settings["sgd"]: True}
        self.optimizer: Any
        if name == "gpt":
            self.x = torch.randint(recipe.classes, shape).to(job.torch_device)
            self.y = torch.randint_like(self.x, recipe.classes).flatten()
            self.optimizer = torch.optim.AdamW(self.net.parameters(), lr=1e-4, **kind)
        else:
            self.x = torch.randn(shape).to(job.torch_device, memory_format=layout)
            self.y = torch.randint(recipe.classes, (batch_size,)).to(job.torch_device)
            self.optimizer = torch.optim.SGD(self.net.parameters(), lr=0.01, momentum=0.9, **kind)

        self.model = self.net
        if job.peer == "heat":
            heat = import_module("heat")
            blocking = settings["blocking"]
            self.optimizer = heat.optim.DataParallelOptimizer(self.optimizer, blocking)
            self.model = heat.nn.DataParallel(self.net, heat.MPI_WORLD, self.optimizer, blocking)
        elif job.peer == "ddp":
            self.model = torch.nn.parallel.DistributedDataParallel(
                self.net,
                broadcast_buffers=False,
                gradient_as_bucket_view=settings["gradient_as_bucket_view"],
                static_graph=settings["static_graph"],
                bucket_cap_mb=settings["bucket_cap_mb"],
            )
        self.loss = torch.compile(self.forward) if settings.get("compile") else self.forward
        self.step = self.eager_step
        self.first_loss = job.total(self.step().item())
        if job.device == "gpu":  # Choosing cuDNN's plans takes memory that a step does not.
            torch.cuda.reset_peak_memory_stats()
        if settings.get("graph"):
            self.step = self.captured_step()

    def forward(self) -> Any:
        return self.cross_entropy(self.model(self.x), self.y)

    def eager_step(self) -> Any:
        self.optimizer.zero_grad()
        with self.autocast():
            loss = self.loss()
        loss.backward()
        self.optimizer.step()
        return loss

    def captured_step(self) -> Any:
        import torch

        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.eager_step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            loss = self.eager_step()

        def replay() -> Any:
            graph.replay()
            return loss

        return replay

    def checked_ms(self, repeats: int, seconds: float) -> float:
        ms = self.job.median_ms(self.step, repeats, seconds)
        # With momentum, the loss on one batch has spikes.
        learnt = any(self.job.total(self.step().item()) < self.first_loss for _ in range(20))
        self.model.eval()  # Heat's non-blocking mode applies its last update here.
        if not learnt:
            raise WrongResultError("the loss did not fall")
        total = sum(p.detach().double().abs().sum().item() for p in self.net.parameters())
        if self.job.maximum(total) + self.job.maximum(-total) > 1e-6 * self.job.maximum(total):
            raise WrongResultError("the ranks' weights differ")
        return ms


def time_training(job: Job, case: str, samples: int | None, repeats: int) -> dict[str, Any]:
    """Tries the settings one at a time, keeps each gain, and times the winner afresh."""
    batch_size = samples or RECIPES[case.removesuffix("-captured")].batch_size

    def trial(settings: Settings) -> float:
        try:
            return Training(job, case, batch_size, settings).checked_ms(3, 0.15)
        except WrongResultError as error:
            if job.rank == 0:
                print(f"{job.peer} {case}: left out {settings}: {error}", file=sys.stderr)
            return math.inf

    choices = setting_choices(job, case)
    best = {name: values[0] for name, values in choices.items()}
    best_ms = trial(best) if any(len(values) > 1 for values in choices.values()) else 0
    for name, values in choices.items():
        for value in values[1:]:
            if (ms := trial(best | {name: value})) < best_ms:
                best, best_ms = best | {name: value}, ms
    gc.collect()  # Or the trials' memory would count.
    if job.device == "gpu":  # So would cuBLAS's workspace for each stream that was ever used.
        import_module("torch")._C._cuda_clearCublasWorkspaces()
    ms = Training(job, case, batch_size, best).checked_ms(repeats, 0.4)
    figures = {"ms": ms, "samples_per_second": 1e3 * job.size * batch_size / ms, "settings": best}
    if job.device == "gpu":
        figures["peak_mb"] = round(import_module("torch").cuda.max_memory_allocated() / 1e6)
    return figures


def time_optimizer(job: Job, case: str, repeats: int) -> dict[str, Any]:
    """Steps with a fixed gradient, in the fastest form that PyTorch has for the device."""
    import torch

    sizes = [4096 * 1024, 4096, 4096 * 2048, 32320 * 1024, 1]
    if case == "adam-small":
        sizes = [1000] * 1000
    elif job.device == "cpu":
        sizes = [20_000_000]
    make = {"sgd": torch.optim.SGD, "adagrad": torch.optim.Adagrad}.get(case, torch.optim.Adam)
    options = {"momentum": 0.9} if case == "sgd" else {}
    times = {}
    for kind in ("fused", "foreach"):
        parameters = [torch.rand(size, device=job.torch_device) for size in sizes]
        for parameter in parameters:
            parameter.grad = torch.rand_like(parameter) + 0.5
        before = parameters[0].clone()
        try:
            optimizer = make(parameters, lr=1e-4, **options, **{kind: True})
            optimizer.step()
        except RuntimeError as error:
            print(f"torch {case}: left out {kind}: {error}", file=sys.stderr)
            continue
        times[kind] = job.median_ms(optimizer.step, repeats)
        if not (parameters[0] < before).all():
            raise WrongResultError(f"torch {case}: the weights did not fall")
    best = min(times, key=times.__getitem__)
    return {"ms": times[best], "settings": {"kind": best}}


def array_operation(peer: str, case: str) -> Callable[..., Any]:
    """The case as a function of its operands, in the fastest spelling that the peer has."""
    xp = import_module(peer)
    case = case.removesuffix("-large")
    if case.startswith("matmul"):
        return lambda a, b: a @ b
    if peer == "torch" and case == "median":  # torch.median gives the lower of two.
        return lambda a: xp.quantile(a, 0.5)
    if peer != "numpy" and case == "sort":
        return lambda a: xp.sort(a, 0)[0]
    if peer == "torch" and case == "axpy-fused":
        return lambda a, b, c: xp.addcmul(a, b, c)
    if peer == "torch" and case == "std0":
        return lambda a: a.std(0, correction=0)
    operations: dict[str, Callable[..., Any]] = {
        "axpy": lambda a, b, c: a + b * c,
        "axpy-fused": lambda a, b, c: a + b * c,
        "exp": xp.exp,
        "sum0": lambda a: a.sum(0),
        "std0": lambda a: a.std(0),
        "cumsum": lambda a: xp.cumsum(a, 0),
        "mask": lambda a: a[a > 0.5],
        "small-add": lambda a, b: a + b,
        "small-mean": lambda a: a.mean(),
        "resplit": lambda a: xp.resplit(a, 1),
        "sort": lambda a: xp.sort(a),
        "argsort": lambda a: xp.argsort(a, stable=True),
        "median": lambda a: xp.median(a),
    }
    return operations[case]


def time_array(job: Job, case: str, repeats: int) -> dict[str, Any]:
    import numpy as np

    xp = import_module(job.peer)
    random = np.random.default_rng(0)
    splits: list[int | None] = [0] * (3 if "axpy" in case else 2 if case == "small-add" else 1)
    if case.startswith("matmul"):
        splits = [None if name == "r" else int(name) for name in case[-2:]]
    values = [random.random(ARRAY_SHAPES[case], np.float32) for _ in splits]
    operands: list[Any] = values
    if job.peer == "heat":
        operands = [
            xp.array(x, split=split, device=job.device)
            for x, split in zip(values, splits, strict=True)
        ]
    elif job.peer == "torch":
        operands = [xp.tensor(x, device=job.torch_device) for x in values]
    operation = array_operation(job.peer, case)
    ms = job.median_ms(lambda: operation(*operands), repeats)

    # The last entries of the last axis depend on those of the operands alone.
    tail: tuple[Any, ...] = (..., slice(-100, None))
    if case in ("small-mean", "mask", "sort", "argsort", "median") or case.startswith("matmul"):
        tail = (...,)
    elif case == "cumsum":  # NumPy carries it in float32, so only its start is right.
        tail = (slice(1000),)
    expected = values[0][tail]
    if case != "resplit":
        expected = array_operation("numpy", case)(*(x[tail].astype(np.float64) for x in values))
    result = operation(*operands)
    actual = np.asarray(result if job.peer == "numpy" else result.cpu().numpy())[tail]
    if not np.allclose(actual, expected, rtol=1e-4):
        raise WrongResultError(f"{job.peer} {case}: the values differ from NumPy's in float64")
    return {"ms": ms}


def time_hdf5(job: Job, case: str, repeats: int) -> dict[str, Any]:
    """400 MB through the page cache. Each save first removes the last one's file."""
    import h5py
    import numpy as np

    values = np.random.default_rng(0).random((100_000, 1_000), np.float32)
    path = os.path.join(tempfile.gettempdir(), f"hearth-peer-{job.maximum(os.getpid()):.0f}.h5")
    heat = import_module("heat") if job.peer == "heat" else None
    array = heat.array(values, split=0, device=job.device) if heat else values

    def remove() -> None:
        if job.rank == 0 and os.path.exists(path):
            os.remove(path)
        job.maximum(0.0)

    def save() -> None:
        remove()
        if heat:
            heat.save_hdf5(array, path, "data")
        else:
            with h5py.File(path, "w") as file:
                file["data"] = array
        job.maximum(0.0)

    def load() -> Any:
        if heat:
            return heat.load_hdf5(path, "data", dtype=heat.float32, split=0, device=job.device)
        with h5py.File(path) as file:
            return file["data"][...]

    save()
    ms = job.median_ms(save if case == "hdf5-save" else load, repeats)
    is_right = np.array_equal(load().cpu().numpy() if heat else load(), values)
    job.maximum(0.0)
    remove()
    if not is_right:
        raise WrongResultError(f"{job.peer} {case}: the file does not hold the array")
    return {"ms": ms}


def time_csv(job: Job, repeats: int) -> dict[str, Any]:
    """100 MB in the page cache, with the fewest digits that keep each float32, as Hearth writes."""
    import numpy as np

    xp = import_module(job.peer)
    values = np.random.default_rng(0).random((475_000, 20), np.float32)
    path = os.path.join(tempfile.gettempdir(), f"hearth-peer-{job.maximum(os.getpid()):.0f}.csv")
    if job.rank == 0:
        with open(path, "w") as file:
            file.writelines(",".join(map(str, row)) + "\n" for row in values)
    job.maximum(0.0)
    loads: dict[str, Callable[[], Any]] = {
        "numpy": lambda: xp.loadtxt(path, np.float32, delimiter=","),
        "pandas": lambda: xp.read_csv(path, header=None, dtype=np.float32, na_filter=False),
        "heat": lambda: xp.load_csv(path, dtype=xp.float32, split=0, device=job.device),
    }
    ms = job.median_ms(loads[job.peer], repeats)
    result = loads[job.peer]()
    is_right = np.array_equal(result.cpu().numpy() if job.peer == "heat" else result, values)
    job.maximum(0.0)
    if job.rank == 0:
        os.remove(path)
    if not is_right:
        raise WrongResultError(f"{job.peer} csv-load: the values differ from those written")
    return {"ms": ms}


def time_analysis(job: Job, case: str, repeats: int) -> dict[str, Any]:
    problem = make_problem(job.peer, job.device, case)
    times = {way: job.median_ms(solve, repeats) for way, solve in problem.ways.items()}
    best = min(times, key=times.__getitem__)
    if not problem.is_right(problem.ways[best]()):
        raise WrongResultError(f"{job.peer} {case}: the result is wrong")
    return {"ms": times[best] * problem.scale, "settings": {"way": best}}


def run_cases(job: Job, arguments: argparse.Namespace) -> None:
    threads = 1
    if job.peer not in ("numpy", "sklearn", "h5py", "pandas"):
        torch = import_module("torch")
        if job.peer == "torch":
            threads = int(os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0))))
        torch.set_num_threads(threads)
    version = import_module("torch" if job.peer == "ddp" else job.peer).__version__
    for case in arguments.cases:
        if case in TRAINING_CASES:
            figures = time_training(job, case, arguments.batch_size, arguments.repeats)
        elif case in OPTIMIZER_CASES:
            figures = time_optimizer(job, case, arguments.repeats)
        elif case in HDF5_CASES:
            figures = time_hdf5(job, case, arguments.repeats)
        elif case in ANALYSIS_CASES:
            figures = time_analysis(job, case, arguments.repeats)
        elif case == "csv-load":
            figures = time_csv(job, arguments.repeats)
        else:
            figures = time_array(job, case, arguments.repeats)
        if job.rank == 0:
            record = {"case": case, "device": job.device, "ranks": job.size, "threads": threads}
            print(json.dumps(record | figures | {"peer": job.peer, "version": version}), flush=True)


def run_ddp_rank(rank: int, arguments: argparse.Namespace, folder: str) -> None:
    import torch
    import torch.distributed as dist

    def reduced(op: Any, value: float) -> float:
        holder = torch.tensor(value, dtype=torch.float64)
        dist.all_reduce(holder, op)
        return float(holder)

    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=arguments.ranks)
    maximum, total = partial(reduced, dist.ReduceOp.MAX), partial(reduced, dist.ReduceOp.SUM)
    run_cases(Job("ddp", arguments.device, rank, arguments.ranks, maximum, total), arguments)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", choices=CASES_OF_PEER)
    parser.add_argument("cases", nargs="+", choices=CASES, metavar="CASE", help=" ".join(CASES))
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--ranks", type=int, default=2, help="processes that ddp starts")
    parser.add_argument("--batch-size", type=int, help="samples a rank (default: the case's own)")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES_OF_PEER[arguments.peer]):
        parser.error(f"{arguments.peer} has no case {', '.join(sorted(unknown))}")
    if arguments.peer == "numpy" and arguments.device == "gpu":
        parser.error("numpy runs on the cpu only")

    if arguments.peer == "ddp":
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        with tempfile.TemporaryDirectory() as folder:
            import_module("torch.multiprocessing").start_processes(
                run_ddp_rank, (arguments, folder), arguments.ranks, start_method="fork"
            )
    elif arguments.peer == "heat":
        import_module("heat")
        run_cases(mpi_job("heat", arguments.device), arguments)
    else:
        run_cases(Job(arguments.peer, arguments.device), arguments)


if __name__ == "__main__":
    main()
