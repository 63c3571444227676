"""Plots test accuracy against training time, from the --metrics files of hearth-train.

python benchmarks/plot_accuracy.py plot.svg "DASO=daso.jsonl" "Blocking=blocking.jsonl"
"""

import argparse
import json
from itertools import accumulate
from pathlib import Path

import matplotlib.pyplot as plt


def read_run(path: Path, samples: int) -> tuple[list[float], list[float]]:
    """Returns the minutes trained and the accuracy in percent, after each epoch."""
    epochs = [json.loads(line) for line in path.read_text().splitlines()]
    minutes = accumulate(samples / epoch["samples_per_second"] / 60 for epoch in epochs)
    return list(minutes), [100 * epoch["test_accuracy"] for epoch in epochs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("runs", nargs="+", metavar="LABEL=FILE")
    parser.add_argument("--samples", type=int, default=60000, help="in an epoch")
    arguments = parser.parse_args()

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hearth"})
    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    for run in arguments.runs:
        label, _, path = run.partition("=")
        minutes, accuracy = read_run(Path(path), arguments.samples)
        axes.plot(minutes, accuracy, marker="o", markersize=4, label=label)
    axes.set(xlabel="Training time, minutes", ylabel="Test accuracy, %", xlim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(arguments.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
