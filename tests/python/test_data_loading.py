import itertools

import hearth as ht
import numpy as np
import pytest
from hearth.utils import data
from hearth.utils.data import DataLoader, Dataset, TensorDataset

RANKS = ht.MPI_WORLD.size


def samples(count=23, split=0):
    labels = ht.arange(count, split=split)
    return ht.stack([labels, -labels], 1).astype(ht.float32), labels


def everyone(own):
    return ht.array(own, ht.int64, is_split=0).tolist()


def epoch_of(loader):
    """The labels of each global batch. It checks that they are still with their samples."""
    batches = []
    for x, labels in loader:
        assert (x.shape[1:], x.dtype, labels.dtype) == ((2,), ht.float32, ht.int64)
        assert x[:, 0].tolist() == labels.tolist()
        batches.append(everyone(labels))
    return batches


def joined(batches):
    return [label for batch in batches for label in batch]


class Labelled(Dataset):
    """As Heat's users write it."""

    def __init__(self, x, labels, **options):
        super().__init__(x, **options)
        self.httargets = labels
        self.targets = labels.larray[self._cut_slice[0]]
        self.calls = []

    def __getitem__(self, index):
        return self.data[index], int(self.targets[index])

    def Shuffle(self):
        self.calls.append("Shuffle")
        data.dataset_shuffle(self, attrs=[["data", "htdata"], ["targets", "httargets"]])

    def Ishuffle(self):
        self.calls.append("Ishuffle")
        data.dataset_ishuffle(self, attrs=[["data", None], ["targets", None]])


class Generated(Dataset):
    def __init__(self, x, labels):
        super().__init__(len(labels))

    def __getitem__(self, index):
        return np.array([index, -index], np.float32), index


def transformed(x, labels):
    return TensorDataset(x / 2, labels, transforms=lambda row: 2 * row)


def in_background(x, labels):
    return Labelled(x, labels, ishuffle=True)


def plain_in_background(x, labels):
    return TensorDataset(x.resplit(1), labels.resplit(None), ishuffle=True)


KINDS = [TensorDataset, transformed, plain_in_background, Generated, Labelled, in_background]


@pytest.mark.parametrize("count", [2, 23])
@pytest.mark.parametrize("kind", KINDS)
def test_every_sample_comes_once(device, kind, count):
    loader = DataLoader(kind(*samples(count)), 3)
    epochs = [epoch_of(loader) for _ in range(3)]
    for batches in epochs:
        assert len(batches) == len(loader)
        assert sorted(joined(batches)) == list(range(count))
    assert count == 2 or epochs[0] != epochs[1] != epochs[2]


@pytest.mark.parametrize("kind", KINDS)
def test_resumes_within_an_epoch(kind):
    loader = DataLoader(kind(*samples()), 2, seed=5)
    for _ in range(2):
        epoch_of(loader)
    batches = iter(loader)
    next(batches)
    resumed = DataLoader(kind(*samples()), 2, seed=6)
    resumed.load_state_dict(loader.state_dict())
    assert resumed.epoch == 2
    assert epoch_of(resumed) == epoch_of(batches)
    assert epoch_of(resumed) == epoch_of(loader)


@pytest.mark.parametrize("split", [0, None])
def test_global_batches_are_those_of_one_rank(split):
    alone = DataLoader(ht.arange(23, comm=ht.MPI_SELF), 5, drop_last=True)
    loader = DataLoader(samples(split=split), global_batch_size=5, drop_last=True)
    assert epoch_of(loader) == [batch.tolist() for batch in alone]


def test_a_test_set_keeps_its_order():
    x, labels = samples()
    plain = DataLoader(Dataset(labels, test_set=True), global_batch_size=4)
    assert joined(everyone(batch) for batch in plain) == list(range(23))
    own = DataLoader(Labelled(x, labels, test_set=True), 4)
    for _ in range(2):
        assert joined(batch[1].tolist() for batch in own) == labels.larray.tolist()


def test_calls_the_shuffles_as_heat_does():
    for options, calls in (({}, ["Shuffle"] * 2), ({"ishuffle": True}, ["Ishuffle"] * 2)):
        dataset = Labelled(*samples(), **options)
        loader = DataLoader(dataset, 4)
        for epoch in range(3):
            loader.last_epoch = epoch == 2
            epoch_of(loader)
        assert dataset.calls == calls


def test_a_shuffle_crosses_ranks_and_spares_the_source():
    labels = samples(40)[1]
    dataset = Dataset(labels)
    dataset.Shuffle()
    assert labels.tolist() == sorted(dataset.htdata.tolist()) == list(range(40))
    assert dataset.htdata.tolist() == everyone(dataset.data) != list(range(40))
    assert len(dataset) == len(labels.larray)
    assert RANKS == 1 or sorted(dataset.data.tolist()) != labels.larray.tolist()


@pytest.mark.parametrize("name", ["targets", "labels"])
def test_the_default_shuffle_keeps_labels_with_their_samples(name):
    class Pairs(Dataset):
        def __getitem__(self, index):
            return self.data[index], getattr(self, name)[index]

    x, labels = samples()
    dataset = Pairs(x)
    setattr(dataset, name, labels.larray)
    loader = DataLoader(dataset, global_batch_size=6)
    for _ in range(2):
        assert sorted(joined(epoch_of(loader))) == list(range(23))


def test_replaced_data_is_used():
    dataset = Dataset(ht.ones(8, split=0))
    dataset.data = dataset.data * 2
    assert set(joined(batch.tolist() for batch in DataLoader(dataset, 3))) == {2}


def test_a_plain_dataset_is_not_asked_for_samples(monkeypatch):
    monkeypatch.setattr(TensorDataset, "__getitem__", None)
    assert len(joined(epoch_of(DataLoader(TensorDataset(*samples()), 4)))) == 23


def test_collation():
    batch = data.default_collate([{"x": (1, 0.5), "name": "a"}, {"x": (2, 1.5), "name": "b"}])
    assert ([x.tolist() for x in batch["x"]], batch["name"]) == ([[1, 2], [0.5, 1.5]], ["a", "b"])
    loader = DataLoader(samples(4 * RANKS), 2, collate_fn=lambda rows: [len(rows), len(rows[0])])
    assert list(loader) == [[2, 2], [2, 2]]


def test_a_pass_outlives_its_loader():
    batches = iter(DataLoader(plain_in_background(*samples()), 4))
    assert len(joined(epoch_of(batches))) == 23


@pytest.mark.parametrize(
    ("error", "word", "call"),
    [
        (TypeError, "dataset", lambda: DataLoader("asdf")),
        (TypeError, "array", lambda: Dataset("asdf")),
        (TypeError, "transforms", lambda: Dataset(ht.ones(3), "asdf")),
        (TypeError, "batch_size", lambda: DataLoader(samples(), "asdf")),
        (ValueError, "batch_size", lambda: DataLoader(samples(), 0)),
        (ValueError, "not both", lambda: DataLoader(Labelled(*samples()), 1, global_batch_size=9)),
        (ValueError, "length", lambda: TensorDataset(ht.ones(3), ht.ones(4))),
        (ValueError, "equally", lambda: Labelled(samples(8)[0], samples(9)[1]).Shuffle()),
        (OSError, "absent", lambda: data.StreamingLoader("absent.h5", "x")),
    ],
)
def test_bad_arguments_are_named(error, word, call):
    with pytest.raises(error, match=word):
        call()


def test_streaming(device, shared_folder):
    path = shared_folder / "samples.h5"
    x, labels = samples()
    ht.save_hdf5(x, str(path), "x")
    options = {"global_batch_size": 4, "shuffle": True, "window_size": 8, "block_size": 2}
    loader, resumed = (data.StreamingLoader(path, "x", with_indices=True, **options) for _ in "ab")
    first = epoch_of(itertools.islice(loader, 2))
    resumed.load_state_dict(loader.state_dict())
    assert (loader.sample_count, len(loader)) == (23, 6)
    assert sorted(joined(first + epoch_of(resumed))) == labels.tolist()


def test_samples_that_one_rank_has_replaced():
    dataset = Dataset(ht.arange(4 * RANKS, split=0))
    if ht.MPI_WORLD.rank == 0:
        dataset.data = dataset.data[1:]
    own = [x for batch in DataLoader(dataset, 2, shuffle=False) for x in batch.tolist()]
    assert everyone(own) == list(range(1, 4 * RANKS))
