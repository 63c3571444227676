"""Neural networks, spelled as in PyTorch, and the wrappers that train them on all ranks."""

from hearth.nn import functional, init, utils
from hearth.nn.containers import *
from hearth.nn.data_parallel import *
from hearth.nn.engine import *
from hearth.nn.layers import *
from hearth.nn.module import *
from hearth.nn.parameter import *
from hearth.nn.sharding import *
