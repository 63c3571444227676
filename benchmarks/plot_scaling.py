#!/usr/bin/env python3
"""Draws time and efficiency by rank or node count, and prints them as a table.

    plot_scaling.py plot.svg hearth.json heat-*.json ddp-*.json

Efficiency is against each line's own smallest count. The plot needs matplotlib.
"""

from __future__ import annotations

import argparse
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from scaling_results import Result, Results, efficiency, load

COLUMNS = 4
STYLES = {
    "Hearth": "C0o-",
    "Hearth nonblocking": "C0o-",
    "Hearth blocking": "C9v-",
    "Hearth daso": "C2^-",
    "Hearth zero1": "C8d-",
    "Hearth zero2": "C4d-",
    "Hearth zero3": "C6d-",
    "Heat": "C3s--",
    "PyTorch DDP": "C1x--",
}


def draw_panel(times: Any, shares: Any, lines: dict[str, dict[int, Result]], unit: str) -> None:
    for label, by_count in sorted(lines.items()):
        results, style = list(by_count.values()), STYLES.get(label, "C7.-")
        way = results[0].get("settings", {}).get("way")
        named = f"{label}, timed for {way}" if way else label
        times.plot(list(by_count), [r["ms"] for r in results], style, label=named, markersize=4)
        efficiencies = [efficiency(r, results[0]) for r in results]
        shares.plot(list(by_count), efficiencies, style, markersize=4)
    counts = sorted({count for by_count in lines.values() for count in by_count})
    times.set(yscale="log", ylabel="ms")
    ticker = import_module("matplotlib.ticker")
    low, high = times.get_ylim()
    times.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    times.yaxis.set_major_formatter("{x:g}")
    times.yaxis.set_minor_formatter("")
    times.legend(fontsize="xx-small", framealpha=0.5)
    shares.axhline(1, color="grey", linewidth=0.5)
    shares.set(xlabel=unit, ylabel="efficiency", ylim=(0, None))
    shares.set_xscale("log", base=2)
    shares.set_xticks(counts, [str(count) for count in counts])
    shares.minorticks_off()


def draw(found: Results, path: Path) -> None:
    try:
        matplotlib = import_module("matplotlib")
    except ImportError:
        sys.exit("the plot needs matplotlib: pip install matplotlib")
    matplotlib.rcParams.update({"svg.fonttype": "none"})
    panels = found.series()
    if not panels:
        sys.exit("the files hold only collectives of one rank")
    columns = min(COLUMNS, len(panels))
    rows = -(-len(panels) // columns)
    figure = import_module("matplotlib.figure").Figure(
        (3.2 * columns, 4 * rows), layout="constrained"
    )
    cells = figure.add_gridspec(rows, columns)
    for cell, ((scaling, case), lines) in zip(cells, panels.items(), strict=False):
        times, shares = cell.subgridspec(2, 1, height_ratios=(2, 1)).subplots(sharex=True)
        times.set_title(f"{case}, {scaling}".strip(", "), parse_math=False)
        draw_panel(times, shares, lines, found.unit)
    figure.suptitle(found.caption, fontsize="small", parse_math=False, wrap=True)
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        sys.exit(f"{path}: {error}")


def print_table(found: Results) -> None:
    counts = sorted({result[found.unit] for result in found.results})
    print(f"Milliseconds (efficiency) by {found.unit}. {found.caption}\n")
    print("| Case | Scaling | Run by |", " | ".join(map(str, counts)), "|")
    print("|---" * (3 + len(counts)) + "|")
    for (scaling, case), lines in found.series().items():
        for label, by_count in lines.items():
            first = next(iter(by_count.values()))
            cells = {n: f"{r['ms']:.4g} ({efficiency(r, first):.2f})" for n, r in by_count.items()}
            print("|", " | ".join([case, scaling, label, *(cells.get(n, "") for n in counts)]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("plot", type=Path, help="its extension gives the format: svg, png or pdf")
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--cases", help="only these, as in mlp,sort")
    arguments = parser.parse_args()
    if arguments.plot.suffix.lower() not in (".svg", ".png", ".pdf"):
        parser.error(f"the plot comes first, and ends in .svg, .png or .pdf: not {arguments.plot}")
    found = load(arguments.results)
    if arguments.cases:
        wanted = set(arguments.cases.split(","))
        if absent := wanted - {result["case"] for result in found.results}:
            parser.error(f"the files have no case {', '.join(sorted(absent))}")
        found = Results([r for r in found.results if r["case"] in wanted], found.caption)
    print_table(found)
    draw(found, arguments.plot)


if __name__ == "__main__":
    main()
