"""Neural networks, spelled as in PyTorch, and the wrappers that train them on all ranks."""

from hearth.nn import functional, init
from hearth.nn.containers import *
from hearth.nn.layers import *
from hearth.nn.module import *
from hearth.nn.parameter import *
