"""Heat flows in the wall of a pipe whose two ends are kept at 0.

The grid's rows go round the pipe and are split across ranks; each step needs one row from either
neighbour. The program compares its result with the exact solution, on any number of ranks.
"""

import math
import sys

import hearth as ht

CELLS, STEPS = 64, 400
SPACING = 1 / CELLS
# The time step over the squared spacing. The scheme is stable up to 0.25.
RATE = 0.2


def advanced(block: ht.Tensor) -> ht.Tensor:
    """One step, for all of `block` but its rim."""
    return ht.fuse(
        lambda u, up, down, left, right: u + RATE * (up + down + left + right - 4 * u),
        block[1:-1, 1:-1],
        block[:-2, 1:-1],
        block[2:, 1:-1],
        block[1:-1, :-2],
        block[1:-1, 2:],
    )


around = ht.linspace(0, 1, CELLS, endpoint=False, split=0, dtype=ht.float64)
along = ht.linspace(0, 1, CELLS + 1, dtype=ht.float64)
start = ht.sin(2 * ht.pi * around)[:, None] * ht.sin(ht.pi * along)

u = start.copy()
for _ in range(STEPS):
    u.get_halo(1, periodic=True)
    u.larray[:, 1:-1] = advanced(u.array_with_halos)

# This start keeps its shape and only fades.
time = STEPS * RATE * SPACING**2
error = float(ht.max(abs(u - start * math.exp(-5 * ht.pi**2 * time))))
ht.print0(f"at time {time:.6g} the peak is {ht.max(u):.6g}, and the largest error {error:.6g}")
# The scheme is of second order in the spacing.
sys.exit(0 if error < SPACING**2 else 1)
