"""Numbers, under each of Heat's names for them."""

from math import e, inf, nan, pi

__all__ = ["INF", "NAN", "NINF", "PI", "E", "Euler", "Inf", "Infinity", "Infty", "NaN"]
__all__ += ["e", "inf", "nan", "pi"]

E = Euler = e
INF = Inf = Infinity = Infty = inf
NINF = -inf
NAN = NaN = nan
PI = pi
