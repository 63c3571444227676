import re
import runpy
import sys
from pathlib import Path

import hearth as ht
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "python"


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs an example, and gives all ranks what rank 0 printed."""

    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return ht.MPI_WORLD.bcast(capsys.readouterr().out)

    return run_example


@pytest.fixture
def images(shared_folder):
    """A file of noisy images, in which a bright row gives the class away."""
    path = shared_folder / "images.h5"
    labels = ht.arange(200, split=0) % 10
    rows = (ht.arange(28) // 2 == labels[:, None] + 2)[..., None]
    pixels = (ht.random.uniform(0, 50, (200, 28, 28), split=0) + 200 * rows).astype(ht.uint8)
    for part in ("train", "test"):
        ht.save_hdf5(pixels, path, f"{part}/images", mode="a")
        ht.save_hdf5(labels, path, f"{part}/labels", mode="a")
    return path


@pytest.mark.parametrize("sync", ["blocking", "nonblocking", "daso"])
def test_training_learns_and_resumes(run, images, device, sync):
    flags = ["--data", images, "--epochs", 6, "--batch-size", 40, "--sync", sync]
    flags += ["--device", device.device_type, "--checkpoint", images.with_name("run.h5")]
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", run("train.py", *flags))]
    assert len(losses) == 6
    assert losses[-1] < losses[0] / 2
    assert run("train.py", *flags, "--resume") == "Resuming after epoch 6\n"


def test_clusters(run, images):
    picture = images.with_name("clusters.svg")
    assert "k-means took" in run("clusters.py", images, picture)
    assert picture.read_text().count("<circle") == 200


def test_arrays(run):
    assert "peak of each sensor" in run("arrays.py")


def test_regression(run):
    assert float(run("regression.py").split()[-1]) < 1e-3


def test_heat_equation(run):
    with pytest.raises(SystemExit, match="0"):
        run("heat_equation.py")
