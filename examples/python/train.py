"""Trains LeNet on Fashion-MNIST with the recipe of hearth-train, on any number of ranks.

mpiexec -n 2 python train.py --epochs 5
"""

import argparse
import time
from pathlib import Path

import hearth as ht
from hearth import nn
from hearth.nn import functional as F
from hearth.optim import DASO, SGD, DataParallelOptimizer
from hearth.optim.lr_scheduler import CosineAnnealingLR
from hearth.utils.data import DataLoader, TensorDataset

Optimizer = DASO | DataParallelOptimizer


class LeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 3)
        self.conv2 = nn.Conv2d(6, 16, 3)
        self.fc1 = nn.Linear(400, 120)
        self.fc2 = nn.Linear(120, 84)
        self.fc3 = nn.Linear(84, 10)

    def forward(self, images: ht.Tensor) -> ht.Tensor:
        x = F.max_pool2d(F.relu(self.conv1(images)), 2)
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        x = F.relu(self.fc1(x.flatten(1)))
        logits: ht.Tensor = self.fc3(F.relu(self.fc2(x)))
        return logits


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        help="a folder of gzipped IDX files, or an HDF5 file with {train,test}/{images,labels}",
    )
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=128, help="of all ranks together")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument(
        "--sync", choices=["blocking", "nonblocking", "daso"], default="nonblocking"
    )
    parser.add_argument("--checkpoint", help="a file to save to after each epoch")
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint, if any")
    options = parser.parse_args()
    if options.resume and not options.checkpoint:
        parser.error("--resume needs --checkpoint")
    return options


def load(path: Path, part: str) -> tuple[ht.DNDarray, ht.DNDarray]:
    """Images and labels, of which each rank reads its own."""
    if path.is_dir():
        prefix = "t10k" if part == "test" else part
        images = ht.load(path / f"{prefix}-images-idx3-ubyte.gz", split=0)
        labels = ht.load(path / f"{prefix}-labels-idx1-ubyte.gz", split=0)
    else:
        images = ht.load_hdf5(path, f"{part}/images", split=0)
        labels = ht.load_hdf5(path, f"{part}/labels", split=0)
    return images.astype(ht.float32).reshape(len(images), 1, 28, 28), labels.astype(ht.int64)


def total(own: ht.Tensor) -> float:
    """The sum over all ranks."""
    return float(ht.MPI_WORLD.allreduce(own.item()))


def train_epoch(model: nn.Module, optimizer: Optimizer, loader: DataLoader) -> float:
    """Gives the sum of all samples' losses."""
    model.train()
    loss_sum = ht.tensor(0.0, ht.float64)
    for images, labels in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        loss_sum += loss.detach() * len(labels)  # On the device, so that no step waits for it.
    return total(loss_sum)


@ht.no_grad()
def count_correct(model: nn.Module, loader: DataLoader) -> float:
    model.eval()
    correct = ht.tensor(0)
    for images, labels in loader:
        correct += (model(images).argmax(1) == labels).sum()
    return total(correct)


def main() -> None:
    options = parse_options()
    ht.use_device(options.device)
    ht.random.seed(0)
    (x, y), (x_test, y_test) = load(options.data, "train"), load(options.data, "test")
    mean, deviation = x.mean(), x.std()
    for images in (x, x_test):
        images -= mean
        images /= deviation

    net = LeNet()
    loader = DataLoader(TensorDataset(x, y), global_batch_size=options.batch_size)
    test_loader = DataLoader(TensorDataset(x_test, y_test, test_set=True), batch_size=128)
    sgd = SGD(net.parameters(), lr=0.05, momentum=0.9)
    schedule = CosineAnnealingLR(sgd, options.epochs)
    optimizer: Optimizer
    model: nn.DataParallel
    if options.sync == "daso":
        optimizer = DASO(sgd, options.epochs, warmup_epochs=1, cooldown_epochs=1)
        optimizer.last_batch = len(loader) - 1
        model = nn.DataParallelMultiGPU(net, optimizer)
    else:
        optimizer = DataParallelOptimizer(sgd)
        model = nn.DataParallel(net, ht.MPI_WORLD, optimizer, options.sync == "blocking")

    checkpoint = ht.io.Checkpoint(options.checkpoint) if options.checkpoint else None
    if checkpoint:
        checkpoint.add("model", net).add("optimizer", optimizer)
        checkpoint.add("schedule", schedule).add("loader", loader)
        if options.resume and checkpoint.resume():
            ht.print0(f"Resuming after epoch {loader.epoch}")

    for epoch in range(loader.epoch + 1, options.epochs + 1):
        start = time.perf_counter()
        mean_loss = train_epoch(model, optimizer, loader) / len(x)
        if isinstance(optimizer, DASO):
            optimizer.epoch_loss_logic(mean_loss, loss_globally_averaged=True)
        schedule.step()
        rate = len(x) / (time.perf_counter() - start)
        accuracy = count_correct(model, test_loader) / len(x_test)
        scores = f"loss {mean_loss:.4f}, test accuracy {accuracy:.2%}"
        ht.print0(f"epoch {epoch}: {scores}, {rate:.0f} samples/s", flush=True)
        if checkpoint:
            checkpoint.save()


if __name__ == "__main__":
    main()
