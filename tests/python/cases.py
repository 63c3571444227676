"""Random arrays on random cuts, each beside its NumPy twin. All ranks draw the same."""

import hearth as ht
import numpy as np

FLOATS = ("float32", "float64")
INEXACT = (*FLOATS, "complex64", "complex128")
INTEGERS = ("int8", "int32", "int64", "uint8", "uint16")
REAL = (*INTEGERS, *FLOATS)
NUMBERS = (*INTEGERS, *INEXACT)
ALL = ("bool", *NUMBERS)


class Draws:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.made = []

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.random.integers(low, high + 1))

    def flag(self):
        return self.integer(0, 1) == 1

    def choice(self, options):
        return options[self.integer(0, len(options) - 1)]

    def shape(self, least_axes=0, most_axes=3, shortest=0):
        extents = [n for n in (0, 1, 1, 2, 3, 3, 4, 5, 7, 9) if n >= shortest]
        return tuple(self.choice(extents) for _ in range(self.integer(least_axes, most_axes)))

    def broadcastable(self, shape):
        return tuple(n if self.integer(0, 3) else 1 for n in shape[self.integer(0, len(shape)) :])

    def axis(self, ndim):
        return self.integer(-ndim, ndim - 1)

    def axes(self, ndim):
        if ndim == 0 or self.integer(0, 3) == 0:
            return None
        return self.axis(ndim) if self.flag() else tuple(a for a in range(ndim) if self.flag())

    def values(self, shape, dtype):
        """Small multiples of a quarter, so with ties and exact sums."""
        kind = np.dtype(dtype).kind
        parts = self.random.integers(
            0 if kind in "ub" else -6, 2 if kind == "b" else 7, (2, *shape)
        )
        if kind == "c":
            return np.asarray((parts[0] + 1j * parts[1]) / 4, dtype)
        return np.asarray(parts[0] / 4 if kind == "f" else parts[0], dtype)

    def place(self, values):
        """On any split and cut, and in any order in memory."""
        order = self.random.permutation(values.ndim).tolist()
        split = self.choice([None, *range(values.ndim), *range(values.ndim)])
        x = ht.array(values.transpose(order), split=split)
        if split is not None and self.flag():
            ends = self.random.integers(0, x.shape[split] + 1, x.comm.size - 1)
            x.redistribute_(target_map=np.diff([0, *sorted(ends), x.shape[split]]))
        x = ht.permute_dims(x, np.argsort(order).tolist())
        self.made.append(f"{values.dtype}{values.shape} split {x.split}: {x.lshape_map.tolist()}")
        return x

    def pair(self, shape, dtypes):
        values = self.values(shape, dtypes if isinstance(dtypes, str) else self.choice(dtypes))
        return self.place(values), values

    def bound(self, extent):
        return self.integer(-extent - 1, extent + 1) if self.flag() else None

    def basic_key(self, shape):
        key = []
        for extent in shape[: self.integer(0, len(shape))]:
            if self.integer(0, 5) == 0:
                key.append(None)
            if extent > 0 and self.integer(0, 2) == 0:
                key.append(self.integer(-extent, extent - 1))
            else:
                step = self.choice([None, 1, 2, 3, -1, -2])
                key.append(slice(self.bound(extent), self.bound(extent), step))
        return (*key, ...) if self.flag() else tuple(key)

    def keys(self, shape):
        """A key of any kind for Hearth, and the same for NumPy."""
        kind = self.integer(0, 3)
        if kind == 0 and shape:
            return self.pair(shape[: self.integer(1, len(shape))], "bool")
        if kind > 1 or not shape or 0 in shape:
            key = self.basic_key(shape)
            return key, key
        common = self.shape(1, 2)
        ours, theirs = [], []
        for extent in shape[: self.integer(1, len(shape))]:
            positions = self.random.integers(-extent, extent, common)
            theirs.append(positions if self.integer(0, 2) else slice(None))
            is_ours = theirs[-1] is positions and self.flag()
            ours.append(self.place(positions) if is_ours else theirs[-1])
        return tuple(ours), tuple(theirs)


def assert_same(found, expected, same_dtype=True):
    """The shape, the dtype, and this rank's own shard."""
    if isinstance(expected, (tuple, list)):
        for part, expected_part in zip(found, expected, strict=True):
            assert_same(part, expected_part, same_dtype)
        return
    expected = np.asarray(expected)
    assert isinstance(found, ht.DNDarray)
    assert found.shape == expected.shape
    assert not same_dtype or found.dtype.name == expected.dtype.name
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    if found.split is not None:
        counts, starts = found.counts_displs()
        rank = found.comm.rank
        expected = expected.take(np.arange(counts[rank]) + starts[rank], found.split)
    shard = found.larray.numpy()
    if ht.isdtype(found.dtype, ("bool", "integral")):
        agrees = np.array_equal(shard, expected)
    else:
        agrees = np.allclose(shard, expected, 0, 32 * ht.finfo(found).eps * scale, equal_nan=True)
    # All ranks fail together, so that none waits for the others in the next call.
    assert ht.all(ht.array([agrees], is_split=0, device="cpu")), f"{shard} is not {expected}"
