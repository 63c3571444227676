"""Optimizers and schedules, spelled as in PyTorch, and Heat's distributed optimizers."""

from hearth.optim import lr_scheduler
from hearth.optim.algorithms import *
from hearth.optim.dp_optimizer import *
from hearth.optim.grad_scaler import *
from hearth.optim.optimizer import *
from hearth.optim.utils import *
