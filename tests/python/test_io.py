"""Files, checkpoints and the stop signal."""

import gc
import os
import signal
import struct
import weakref
from pathlib import Path

import hearth as ht
import numpy as np
import pytest
from numpy.testing import assert_array_equal

WORLD = ht.MPI_WORLD
VALUES = np.arange(35, dtype=np.float64).reshape(7, 5) / 4


def on_first_rank(work):
    if WORLD.rank == 0:
        work()
    WORLD.Barrier()


@pytest.mark.parametrize("extension", ["h5", "npy", "safetensors", "csv", "tsv"])
def test_round_trip(device, shared_folder, extension):
    path = shared_folder / f"x.{extension}"
    ht.array(VALUES, split=1).save(path)
    x = ht.load(path, split=0)
    assert (x.dtype, x.split, x.device) == (ht.float64, 0, device)
    assert_array_equal(x.numpy(), VALUES)
    part = ht.load(str(path), dtype=ht.float32, slices=(None, slice(1, None, 2)))
    assert (part.dtype, part.split) == (ht.float32, None)
    assert_array_equal(part.numpy(), VALUES[:, 1::2])


def test_a_file_of_the_netcdf_library(device):
    path = Path(__file__).parents[1] / "io" / "from_netcdf.nc"
    x = ht.load_netcdf(path, "packed", split=0)
    assert (x.dtype, x.split, x.device) == (ht.float32, 0, device)
    assert_array_equal(x.numpy(), [10.5, np.nan, 11.5, 12])
    part = ht.load_netcdf(path, "short", ht.float64, 1, slices=slice(2, None))
    assert_array_equal(part.numpy(), [[5, 6], [np.nan, np.nan]])
    assert_array_equal(ht.load(path, variable="time").numpy(), [10, 20, np.nan, np.nan])
    with pytest.raises(OSError, match="floating dtype"):
        ht.load_netcdf(path, "counts", split=0)


def test_hdf5_options_and_attributes(shared_folder):
    path, x = shared_folder / "x.h5", ht.array(VALUES, split=0)
    notes = {"unit": "m", "n": 3, "names": ["a", "b"], "range": [0.1, 2.0]}
    ht.save_hdf5(x, path, "a", chunks=(2, 5), compression="gzip", attributes=notes)
    ht.save(x, path, "group/b", "r+", dtype=ht.int16)
    ht.io.save_hdf5_attributes({"version": np.int32(2)}, path)
    assert ht.io.array_names(path) == ["a", "group/b"]
    assert ht.load_hdf5(path, "group/b").dtype is ht.int16
    assert_array_equal(ht.load_hdf5(path, "a", None, (slice(2, 4),), 0).numpy(), VALUES[2:4])
    assert_array_equal(ht.load_netcdf(path, "a", split=1).numpy(), VALUES)
    loaded = ht.io.load_hdf5_attributes(path, "a")
    assert loaded | {"range": loaded["range"].tolist()} == notes
    assert ht.io.load_hdf5_attributes(path) == {"version": 2}


def test_csv_options(shared_folder):
    path = shared_folder / "x.csv"
    ht.save_csv(ht.array([[1.26, 2], [3, 4]], ht.float64, split=0), path, ["a;b"], ";", 1)
    header, *rows = path.read_text().split()
    assert (header, rows[0].split(";")[0]) == ("a;b", "1.3")
    assert ht.io.load_csv_header(path) == ["a", "b"]
    assert ht.load_csv(path, columns=["b"], split=0).tolist() == [[2], [4]]
    assert ht.load_csv(path, header_lines=2, sep=";").tolist() == [[3, 4]]


def test_joined_files_and_idx(shared_folder):
    def write():
        np.save(shared_folder / "a.npy", VALUES)
        np.save(shared_folder / "b.npy", -VALUES)
        (shared_folder / "digits").write_bytes(struct.pack(">HBBI3B", 0, 8, 1, 3, 5, 6, 7))

    on_first_rank(write)
    for split in (0, 1):
        x = ht.load_npy_from_path(shared_folder, split=split)
        assert_array_equal(x.numpy(), np.concatenate([VALUES, -VALUES], split))
    x = ht.io.load_joined([shared_folder / "b.npy", shared_folder / "a.npy"], stack=True, split=0)
    assert_array_equal(x.numpy(), np.stack([-VALUES, VALUES]))
    assert ht.io.load_idx(shared_folder / "digits", split=0).tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("save", "load", "name"),
    [
        (ht.save, ht.io.load_state, "x.safetensors"),
        (ht.io.save_hdf5_state, ht.io.load_state, "x.state"),
        (ht.save_checkpoint, ht.load_checkpoint, "x.h5"),
    ],
)
def test_states(shared_folder, save, load, name):
    path = shared_folder / name
    save({"x": ht.array(VALUES, split=1), "net": {"w": VALUES}, "step": 4}, path)
    state = load(path)
    assert (state["step"], state["x"].split, type(state["net.w"])) == (4, 1, ht.Tensor)
    assert_array_equal(state["x"].numpy(), VALUES)
    assert_array_equal(state["net.w"].numpy(), VALUES)


def test_bad_arguments(shared_folder):
    path, x = shared_folder / "x.h5", ht.ones(3)
    for error, word, call in [
        (OSError, "x.h5", lambda: ht.load(path)),
        (TypeError, "path", lambda: ht.load(1)),
        (TypeError, "dataset", lambda: ht.load_hdf5(path, 1)),
        (TypeError, "split", lambda: ht.load_hdf5(path, "a", split="0")),
        (TypeError, "slices", lambda: ht.load_hdf5(path, "a", slices=(1,))),
        (TypeError, "data", lambda: ht.save([1], path)),
        (ValueError, "mode", lambda: ht.save_hdf5(x, path, "a", "x")),
        (ValueError, "compression", lambda: ht.save_hdf5(x, path, "a", compression="lzf")),
        (TypeError, "colour", lambda: ht.save_hdf5(x, path, "a", colour=1)),
        (TypeError, "colour", lambda: ht.load_csv(path, colour=1)),
        (ValueError, "sep", lambda: ht.load_csv(path, sep="::")),
        (ValueError, "encoding", lambda: ht.load_csv(path, encoding="utf-16")),
        (TypeError, "'name'", lambda: ht.save({"name": "text"}, path)),
        (TypeError, "state_dict", lambda: ht.Checkpoint(path).add("step", 1)),
        (ValueError, "a/b", lambda: ht.Checkpoint(path).add("a/b", x)),
    ]:
        with pytest.raises(error, match=word):
            call()


class Counter:
    def __init__(self, count):
        self.count, self.error = count, None

    def state_dict(self):
        return {"count": self.count}

    def load_state_dict(self, state):
        error, self.error = self.error, None
        if error is not None:
            raise error
        self.count = state["count"]


def test_checkpoint_restores_parts_and_random_state(device, shared_folder):
    counter, x, w, progress = Counter(3), ht.arange(5, split=0), ht.tensor([1.0]), {"epoch": 2}
    checkpoint = ht.Checkpoint(shared_folder / "run.h5")
    checkpoint.add("counter", counter).add("x", x).add("w", w).add("progress", progress)
    assert not checkpoint.resume()
    checkpoint.save()
    drawn = ht.random.rand(3).tolist()
    counter.count, x[...], w[...], progress["epoch"] = 0, 0, 0, 0
    assert checkpoint.resume()
    assert (counter.count, x.tolist(), w.item()) == (3, [0, 1, 2, 3, 4], 1)
    assert (progress, ht.random.rand(3).tolist()) == ({"epoch": 2}, drawn)


@pytest.mark.parametrize(
    ("raised", "here", "elsewhere"),
    [
        (KeyError, ValueError, ValueError),
        (ZeroDivisionError, RuntimeError, RuntimeError),
        (KeyboardInterrupt, KeyboardInterrupt, RuntimeError),
    ],
)
def test_a_part_that_raises_on_one_rank_fails_all(shared_folder, raised, here, elsewhere):
    first, second = Counter(1), Counter(2)
    checkpoint = ht.Checkpoint(shared_folder / "run.h5").add("a", first).add("b", second)
    checkpoint.save()
    first.count = 10
    is_last = WORLD.rank == WORLD.size - 1
    second.error = raised("the cause") if is_last else None
    with pytest.raises(here if is_last else elsewhere, match="the cause"):
        checkpoint.load()
    assert first.count == 10


def test_a_part_that_holds_its_checkpoint_is_collected(shared_folder):
    part = Counter(1)
    part.checkpoint = ht.Checkpoint(shared_folder / "run.h5").add("self", part)
    part.checkpoint.save()
    watcher = weakref.ref(part)
    del part
    gc.collect()
    assert watcher() is None


def test_stop_signal():
    with ht.StopSignal() as stop:
        assert not stop.agreed()
        on_first_rank(lambda: os.kill(os.getpid(), signal.SIGUSR1))
        assert stop.requested() == (WORLD.rank == 0)
        assert [stop.agreed(), stop.agreed()] == [False, True]
    with pytest.raises(ValueError, match="closed"):
        stop.agreed()
