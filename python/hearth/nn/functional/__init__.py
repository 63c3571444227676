"""Layers and losses as functions of Tensors, with PyTorch's names, shapes and defaults.

Every function returns a new tensor, so `inplace` has no effect.
"""

from hearth.nn.functional._activations import *
from hearth.nn.functional._layers import *
from hearth.nn.functional._losses import *
from hearth.nn.functional._pooling import *
from hearth.nn.functional._spatial import *
