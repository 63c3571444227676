"""What users of PyTorch write, beyond the layers and optimizers."""

import hearth as ht
import pytest
from hearth import nn


def test_integers_make_a_tensor_of_that_shape(device):
    assert [ht.Tensor(*given).shape for given in ((), (3,), (2, 0), (2, 3))] == [
        (0,),
        (3,),
        (2, 0),
        (2, 3),
    ]
    assert (ht.Tensor([2, 3]).tolist(), ht.Tensor(3).dtype) == ([2.0, 3.0], ht.float32)
