"""Regressors."""

from hearth.classification import KNeighborsRegressor
from hearth.regression import lasso
from hearth.regression.lasso import Lasso

__all__ = ["KNeighborsRegressor", "Lasso", "lasso"]
