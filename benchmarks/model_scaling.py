#!/usr/bin/env python3
"""A model, not a measurement: the step of blocking training and of DASO on up to 1,024 nodes.

    hearth-bench --scaling weak --nodes 1,2,4 --sync blocking,daso --json run.json \\
        mlp allreduce-small allreduce
    model_scaling.py run.json --plot model.svg

It takes compute from the run on one node, and latency, bandwidth and the gradients' size from that
on two. Runs on more nodes only check it. It knows of no congestion, and of no slow node.
"""

from __future__ import annotations

import argparse
import math
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from scaling_results import Result, load

COUNTS = [2**power for power in range(11)]
SYNCS = ("blocking", "daso")
# Those of the library: see docs/communication.md.
BUCKET_BYTES = 4 << 20
ROLL_CALL_BYTES = 56
RELAY_RADIX = 8
RELAYED_BYTES = 1024
# DASO's first skips, which hearth-bench keeps.
STEPS_AN_EXCHANGE = 4
STEPS_TO_WAIT = 1


@dataclass(frozen=True)
class Network:
    """Each node has one link to a switch that never blocks. Times are in seconds."""

    latency: float
    bytes_per_second: float
    ranks_per_node: int

    def swap(self, messages: float, size: float) -> float:
        """Each rank sends so many messages, and each node so many bytes in all."""
        # Half of the latency is taken for software, which works while the link does.
        return self.latency + max(size / self.bytes_per_second, (messages - 1) * self.latency / 2)

    def roll_call(self, nodes: int) -> float:
        ranks = nodes * self.ranks_per_node
        size = ROLL_CALL_BYTES * (ranks - 1) * self.ranks_per_node
        return math.ceil(math.log2(ranks)) * self.latency + size / self.bytes_per_second

    def allreduce(self, nodes: int, size: float) -> float:
        phase = self.swap(nodes - 1, size * (nodes - 1) / nodes)
        if nodes > 2 * RELAY_RADIX and size / nodes / self.ranks_per_node <= RELAYED_BYTES:
            rounds = math.ceil(math.log2(nodes) / math.log2(RELAY_RADIX))
            phase = rounds * self.swap(RELAY_RADIX - 1, size * (RELAY_RADIX - 1) / RELAY_RADIX)
        return self.roll_call(nodes) + 2 * phase


@dataclass(frozen=True)
class Training:
    network: Network
    compute: dict[str, float]
    gradient_bytes: float
    buckets: int

    def step(self, sync: str, nodes: int, cores: int | None = None) -> float:
        """With `cores`, all nodes share that many."""
        compute = self.compute[sync]
        if cores:
            compute *= max(nodes * self.network.ranks_per_node / cores, 1)
        if nodes == 1:
            return compute
        if sync == "blocking":
            bucket = self.network.allreduce(nodes, self.gradient_bytes / self.buckets)
            return compute + self.network.roll_call(nodes) + self.buckets * bucket
        exchange = self.network.allreduce(nodes, self.gradient_bytes / 2)
        return compute + max(exchange - STEPS_TO_WAIT * compute, 0) / STEPS_AN_EXCHANGE


Runs = dict[tuple[str, str, int], Result]


def calibrate(runs: Runs, case: str) -> Training:
    def run(name: str, sync: str, nodes: int) -> Result:
        if (name, sync, nodes) not in runs:
            what = f"{name} {sync}".strip()
            sys.exit(f"the files lack weak scaling of {what} on {nodes} node(s)")
        return runs[name, sync, nodes]

    small, large = run("allreduce-small", "", 2), run("allreduce", "", 2)
    pair = run(case, "blocking", 2)
    ranks_per_node = pair["ranks"] // 2
    latency = small["ms"] / 1e3 / math.ceil(math.log2(small["ranks"]))
    rate = 1e9 * ranks_per_node * large["internode_mb"] / large["ms"]
    gradient_bytes = 1e6 * ranks_per_node * pair["internode_mb"]
    return Training(
        Network(latency, rate, ranks_per_node),
        {sync: run(case, sync, 1)["ms"] / 1e3 for sync in SYNCS},
        gradient_bytes,
        max(math.ceil(gradient_bytes / BUCKET_BYTES), 1),
    )


def draw(training: Training, title: str, path: Path) -> None:
    try:
        import_module("matplotlib").rcParams["svg.fonttype"] = "none"
    except ImportError:
        sys.exit("the plot needs matplotlib: pip install matplotlib")
    figure = import_module("matplotlib.figure").Figure((6, 3.5), layout="constrained")
    axes = figure.subplots()
    for sync in SYNCS:
        shares = [training.step(sync, 1) / training.step(sync, nodes) for nodes in COUNTS]
        axes.plot(COUNTS, shares, "--", label=f"{sync}, modelled")
    axes.set_xscale("log", base=2)
    axes.set_xticks(COUNTS, map(str, COUNTS))
    axes.set(xlabel="nodes", ylabel="weak efficiency", ylim=(0, 1.05))
    axes.set_title(title, fontsize="small", parse_math=False)
    axes.legend()
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        sys.exit(f"{path}: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--case", default="mlp")
    parser.add_argument("--shared-cores", type=int, help="that the nodes of scripts/cluster shared")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    runs: Runs = {
        (result["case"], result.get("sync", ""), result["nodes"]): result
        for result in load(arguments.results).results
        if result.get("scaling") == "weak" and "internode_mb" in result
    }
    training = calibrate(runs, arguments.case)
    network = training.network
    title = (
        f"A model of {arguments.case}: {training.gradient_bytes / 1e6:.3g} MB in "
        f"{training.buckets} bucket(s), {1e3 * network.latency:.3g} ms of latency, "
        f"{network.bytes_per_second / 1e6:.4g} MB/s"
    )
    print(f"{title}. Milliseconds a step.\n")
    print("| Nodes | Sync | Model | Efficiency | Model of this run | Measured | Error |")
    print("|---" * 7 + "|")
    measured = {nodes for case, _, nodes in runs if case == arguments.case}
    for sync in SYNCS:
        for nodes in sorted({*COUNTS, *measured}):
            step = training.step(sync, nodes)
            cells = [str(nodes), sync, f"{1e3 * step:.4g}", f"{training.step(sync, 1) / step:.2f}"]
            if result := runs.get((arguments.case, sync, nodes)):
                ms = 1e3 * training.step(sync, nodes, arguments.shared_cores)
                cells += [f"{ms:.4g}", f"{result['ms']:.4g}", f"{ms / result['ms'] - 1:+.0%}"]
            print("|", " | ".join(cells + [""] * (7 - len(cells))), "|")
    if arguments.plot:
        draw(training, title, arguments.plot)


if __name__ == "__main__":
    main()
