"""Reads the files of `hearth-bench --json` and peer_scaling.py."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Result = dict[str, Any]
PEER_NAMES = {"heat": "Heat", "ddp": "PyTorch DDP"}
#: These bring each rank the same bytes in both kinds of scaling.
FIXED_SIZE = ("allreduce", "allgather", "broadcast", "reduce-scatter")
COLLECTIVES = (*FIXED_SIZE, "alltoall")


@dataclass(frozen=True)
class Results:
    results: list[Result]
    #: The hardware and versions, in a line.
    caption: str

    @property
    def unit(self) -> str:
        """What the results vary: "nodes" or "ranks"."""
        return "nodes" if len({result["nodes"] for result in self.results}) > 1 else "ranks"

    def series(self) -> dict[tuple[str, str], dict[str, dict[int, Result]]]:
        """By scaling and case, then by who ran it, then by count. Of two, the faster counts."""
        panels: dict[tuple[str, str], dict[str, dict[int, Result]]] = {}
        unit = self.unit
        for result in sorted(self.results, key=lambda result: (result[unit], -result["ms"])):
            # One rank has nothing to send, which would make every efficiency 0.
            if result["ranks"] == 1 and result["case"].startswith(COLLECTIVES):
                continue
            panel = panels.setdefault((result.get("scaling", ""), result["case"]), {})
            panel.setdefault(label_of(result), {})[result[unit]] = result
        return dict(sorted(panels.items()))


def label_of(result: Result) -> str:
    if "peer" in result:
        return PEER_NAMES.get(result["peer"], str(result["peer"]))
    return f"Hearth {result.get('sync', '')}".strip()


def efficiency(result: Result, first: Result) -> float:
    """1 is ideal: the same time, or where ranks share fixed work, the same time by ranks."""
    shares_work = result.get("scaling") == "strong" and not result["case"].startswith(FIXED_SIZE)
    ideal = first["ranks"] / result["ranks"] if shares_work else 1
    return float(ideal * first["ms"] / result["ms"])


def is_result(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("case"), str):
        return False
    numbers = [entry.get(key) for key in ("ranks", "nodes", "ms")]
    return all(isinstance(number, int | float) and number > 0 for number in numbers)


def load(paths: list[Path]) -> Results:
    """Ends the program with a message if a file is not one of ours."""
    results: list[Result] = []
    facts: dict[str, None] = {}
    for path in paths:
        try:
            document = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            sys.exit(f"{path}: cannot be read as one JSON document: {error}")
        if not isinstance(document, dict) or "results" not in document:
            sys.exit(f"{path}: it was not written by hearth-bench --json or peer_scaling.py")
        if document.get("format") != 1:
            sys.exit(f"{path}: its format is {document.get('format')!r}, and this script reads 1")
        if not isinstance(document["results"], list) or not all(
            map(is_result, document["results"])
        ):
            sys.exit(f"{path}: each result needs a case, and positive ranks, nodes and ms")
        results += document["results"]
        hardware = document.get("hardware", {})
        facts |= dict.fromkeys(hardware[key] for key in ("processor", "gpu") if hardware.get(key))
        for name, version in document.get("versions", {}).items():
            if name in ("hearth", "heat", "torch", "mpi"):
                facts[" ".join((version if name == "mpi" else f"{name} {version}").split())] = None
    if not results:
        sys.exit("the files hold no result")
    found = Results(results, "; ".join(facts))
    setups: dict[tuple[str, str], object] = {}
    for result in results:
        setup = (result.get("device"), result.get("scale", 1))
        if setups.setdefault((result.get("scaling", ""), result["case"]), setup) != setup:
            sys.exit(f"{result['case']}: the files differ in --device or --scale")
    return found
