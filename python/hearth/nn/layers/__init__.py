"""PyTorch's layers and losses, as Modules over `hearth.nn.functional`."""

from hearth.nn.layers.activations import *
from hearth.nn.layers.attention import *
from hearth.nn.layers.convolution import *
from hearth.nn.layers.linear import *
from hearth.nn.layers.losses import *
from hearth.nn.layers.normalization import *
from hearth.nn.layers.pooling import *
from hearth.nn.layers.resizing import *
