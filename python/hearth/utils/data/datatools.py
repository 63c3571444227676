"""Heat's module of these names."""

from hearth.utils.data.datasets import Dataset as Dataset
from hearth.utils.data.loaders import DataLoader as DataLoader
from hearth.utils.data.shuffling import (
    dataset_irecv as dataset_irecv,
    dataset_ishuffle as dataset_ishuffle,
    dataset_shuffle as dataset_shuffle,
)
