"""Datasets and loaders, spelled as in Heat and PyTorch."""

from hearth.utils.data import datatools
from hearth.utils.data._collation import *
from hearth.utils.data.datasets import *
from hearth.utils.data.loaders import *
from hearth.utils.data.shuffling import *
