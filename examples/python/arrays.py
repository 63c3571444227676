"""NumPy-style code on an array that is split across ranks. It prints the same on any number.

mpiexec -n 3 python arrays.py
"""

import hearth as ht


def show(title: str, x: ht.DNDarray) -> None:
    # Printing is collective: every rank makes the text, and one writes it.
    ht.print0(f"{title}:\n{x}\n")


# A million readings from each of four sensors. Each rank draws and holds its own rows only.
ht.random.seed(7)
gain = ht.array([1.0, 2.0, 5.0, 10.0])
readings = ht.random.randn(1_000_000, 4, split=0) * gain + 20
show("readings", readings)

# Reductions over the split axis give every rank the result.
mean, deviation = ht.mean(readings, axis=0), ht.std(readings, axis=0)
show("deviation of each sensor", deviation)

# `fuse` runs a whole expression in one pass over memory.
outliers = ht.fuse(lambda x, m, s: abs(x - m) > 3 * s, readings, mean, deviation)
show("readings beyond three deviations", ht.sum(outliers, axis=0))

# These two slices are cut differently; the rows that must cross ranks do so by themselves.
jumps = abs(readings[1:] - readings[:-1])
row = int(ht.argmax(jumps[:, 3]))
show("around the last sensor's largest jump", readings[row : row + 2])

# Give each rank whole sensors instead of whole rows.
show("peak of each sensor", ht.max(readings.resplit(1), axis=0))
