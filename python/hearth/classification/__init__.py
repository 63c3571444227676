"""Classifiers, and the regressor that shares their search."""

from hearth.classification import kneighborsclassifier
from hearth.classification.kneighborsclassifier import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "kneighborsclassifier"]
