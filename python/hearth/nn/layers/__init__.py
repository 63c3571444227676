"""PyTorch's layers and losses, as Modules over `hearth.nn.functional`."""

from hearth.nn.layers._activations import *
from hearth.nn.layers._attention import *
from hearth.nn.layers._convolution import *
from hearth.nn.layers._linear import *
from hearth.nn.layers._losses import *
from hearth.nn.layers._normalization import *
from hearth.nn.layers._pooling import *
from hearth.nn.layers._resizing import *
