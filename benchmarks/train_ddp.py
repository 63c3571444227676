#!/usr/bin/env python3
"""Runs hearth-train's recipe with PyTorch's DistributedDataParallel, and writes the same metrics.

    scripts/cluster python benchmarks/train_ddp.py --model mlp --epochs 10 --metrics ddp.jsonl

MPICH's launcher starts the ranks, and gloo joins them. Every rank holds all samples.
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import time
from pathlib import Path
from typing import Any

import torch
from peer_models import make_model
from peers import TRAINING_CASES
from torch import distributed


def load_part(folder: Path, part: str) -> tuple[Any, Any]:
    def payload(name: str, header_bytes: int) -> Any:
        data = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(data[header_bytes:]), dtype=torch.uint8)

    images = payload("images-idx3", 16).view(-1, 1, 28, 28)
    return images.float(), payload("labels-idx1", 8).long()


def total_over_ranks(value: float) -> float:
    holder = torch.tensor(value, dtype=torch.float64)
    distributed.all_reduce(holder)
    return float(holder)


def train(arguments: argparse.Namespace, rank: int, ranks: int) -> None:
    images, labels = load_part(arguments.data, "train")
    test_images, test_labels = (x[rank::ranks] for x in load_part(arguments.data, "t10k"))
    deviation, mean = torch.std_mean(images)
    images, test_images = (images - mean) / deviation, (test_images - mean) / deviation

    torch.manual_seed(arguments.seed)
    net = make_model(arguments.model)
    model = torch.nn.parallel.DistributedDataParallel(
        net, broadcast_buffers=False, gradient_as_bucket_view=True, bucket_cap_mb=4
    )
    optimizer = torch.optim.SGD(net.parameters(), lr=0.05, momentum=0.9, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, arguments.epochs)

    lines = []
    for epoch in range(1, arguments.epochs + 1):
        start = time.perf_counter()
        total = 0.0
        for batch in torch.randperm(len(images)).split(arguments.batch_size):
            own = batch[rank::ranks]
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(images[own]), labels[own])
            loss.backward()
            optimizer.step()
            total += loss.item() * len(own)
        metrics = {"epoch": epoch, "train_loss": total_over_ranks(total) / len(images)}
        metrics["samples_per_second"] = len(images) / (time.perf_counter() - start)
        schedule.step()
        with torch.no_grad():
            right = (net(test_images).argmax(1) == test_labels).sum().item()
        metrics["test_accuracy"] = total_over_ranks(right) / total_over_ranks(len(test_labels))
        lines.append(json.dumps(metrics) + "\n")
        if rank == 0:
            print(lines[-1], end="", flush=True)
            if arguments.metrics:
                arguments.metrics.write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--model", choices=TRAINING_CASES, default="lenet")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=128, help="on all ranks together")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--metrics", type=Path)
    arguments = parser.parse_args()

    rank, ranks = int(os.environ.get("PMI_RANK", 0)), int(os.environ.get("PMI_SIZE", 1))
    os.environ.setdefault("MASTER_ADDR", "localhost")
    os.environ.setdefault("MASTER_PORT", "29500")
    # Momentum decays into denormals, which would slow the peer.
    torch.set_flush_denormal(True)
    distributed.init_process_group("gloo", rank=rank, world_size=ranks)
    train(arguments, rank, ranks)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
