"""Heat's spellings, and Python's values beside arrays."""

import copy

import hearth as ht
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

TENTHS = [0.1, 0.2, 0.3]
TALL = np.array([[4.0, 1, 2], [1, 5, 0], [2, 7, 6], [1, 1, 9], [3, 0, 2]])


def test_lists_keep_their_precision_beside_float64(device):
    x = ht.array(TENTHS, ht.float64, split=0)
    assert (x == TENTHS).all()
    assert ht.array_equal(TENTHS, x)
    assert ht.allclose(TENTHS, np.array(TENTHS), 0, 0)
    assert ht.where(x < 0, x, TENTHS).tolist() == TENTHS
    assert ht.concat([TENTHS, x]).tolist() == TENTHS * 2
    assert ht.isin(TENTHS, x).all()
    assert ht.digitize(x, TENTHS).tolist() == [1, 2, 3]
    assert (x * [1j, 1j, 0.1j]).tolist()[2] == 0.3 * 0.1j
    assert ht.array([np.float64(0.1), 0.2, 0.3]).tolist() == TENTHS
    assert ht.array([x, TENTHS]).tolist() == [TENTHS, TENTHS]
    assert (x.astype(ht.float32) + TENTHS).dtype is ht.float32


def test_numbers_are_not_cut_to_fit(device):
    assert ht.diff(ht.array([1, 3], split=0), prepend=0.5).tolist() == [0.5, 2]
    large = ht.array([1e30, -np.inf], split=0)
    assert ht.array_equal(ht.round(large, 20), large)
    with pytest.raises(OverflowError):
        ht.add(large, 10**400)


def test_vectors_of_numpy_serve_as_shapes():
    x = ht.zeros(np.array([2, 3]), split=0)
    assert ht.tile(x, np.array([2, 1])).shape == (4, 3)
    assert ht.pad(x, np.array([1, 0])).shape == (3, 4)
    with pytest.raises(TypeError):
        ht.zeros(np.array([2.5]))


def test_types_and_constants():
    assert ht.types.float32 is ht.float_ is ht.canonical_heat_type("f4")
    assert ht.csingle is ht.complex64
    assert ht.issubdtype(ht.uint8, ht.integer)
    assert ht.issubdtype(ht.floating, ht.number)
    assert not ht.issubdtype(ht.integer, ht.signedinteger)
    assert not ht.issubdtype(ht.float32, ht.float64)
    assert ht.heat_type_of([1.5]) is ht.float32
    assert ht.heat_type_is_inexact(ht.complex64)
    assert (np.pi, np.inf) == (ht.constants.PI, ht.Inf)
    assert ht.zeros(1, device=ht.devices.Device("cpu")).device is ht.cpu


def test_methods_in_place(device):
    x = ht.array([4, 6, 9], split=0)
    view = x[...]
    assert x.lcm_(2).floordiv_(2).cumsum_(0).neg_() is x
    assert view.tolist() == [-2, -5, -14]
    with pytest.raises(TypeError):
        x.divide_(2)


def test_functions_and_arguments_of_heat(device):
    z = ht.array([1j, 2], split=0)
    assert ht.iscomplex(z).tolist() == [True, False]
    assert ht.isreal(z).tolist() == [False, True]
    assert_allclose(ht.angle(z, deg=True).numpy(), [90, 0], rtol=1e-6)
    x = ht.arange(1, 6, split=0)
    assert_array_equal(ht.stack(divmod(7, x)).numpy(), divmod(7, x.numpy()))
    assert_array_equal(ht.stack(ht.divmod(x, 2)).numpy(), divmod(x.numpy(), 2))
    assert ht.fabs(-x).dtype is ht.float32
    assert ht.convolve(x, [1, 1], stride=2).tolist() == [1, 5, 9]
    assert ht.outer(x, x, split=1).split == 1
    assert ht.random.permutation(x, dtype=ht.int8).dtype is ht.int8
    assert ht.stack(ht.sort(-x[:2], return_sort_indices=True)).tolist() == [[-2, -1], [1, 0]]
    assert round(x.std(), 2) == 1.41
    assert ht.vecdot(x, x, keepdims=True).tolist() == [55]
    assert ht.projection(ht.array([3.0, 4], split=0), ht.array([2.0, 0])).tolist() == [3, 0]
    assert [ht.array([1, 2], ndmin=n).shape for n in (3, -3)] == [(2, 1, 1), (1, 1, 2)]


def test_halos_can_be_one_sided_and_end_with_their_cut():
    x = ht.arange(16, split=0).reshape(8, 2)
    x.get_halo(1, prev=False)
    assert x.halo_prev is None
    assert (x.halo_next is None) == (x.comm.rank == x.comm.size - 1)
    assert x.resplit_(1).array_with_halos.shape == x.lshape


def test_truncated_svds_give_vh(device):
    a = ht.array(TALL, split=0)
    for U, S, Vh, *_ in (ht.hsvd_rank(a, 3, True, silent=False), ht.rsvd(a, 3)):
        assert_allclose(((U * S) @ Vh).numpy(), TALL, atol=1e-9)
    assert_allclose(ht.svd(a, compute_uv=False).numpy(), np.linalg.svd(TALL)[1])


def test_functions_of_numpy_keep_an_array_split(device):
    x = ht.array(TALL, split=0)
    for result, wanted in (np.sin(x), np.sin(TALL)), (TALL - x, 0), (TALL @ x.T, TALL @ TALL.T):
        assert result.split is not None
        assert_allclose(result.numpy(), wanted)
    assert_allclose(np.mean(x, axis=0).numpy(), TALL.mean(0))
    assert_array_equal(np.add.reduce(x), TALL.sum(0))
    total = np.zeros_like(TALL)
    total += x
    assert_array_equal(total, TALL)
    with pytest.raises(TypeError):
        np.negative(TALL, out=x)


def test_functions_of_pytorch_take_a_shard():
    torch = pytest.importorskip("torch")
    x = ht.zeros(8, split=0)
    x.larray = torch.exp(x.larray)
    torch.add(x.larray, 1, out=x.larray)
    assert x.tolist() == [2] * 8
    assert x.dtype.torch_type() is torch.float32


def test_named_methods_refuse_what_is_no_operand():
    t, x = ht.tensor([1.0]), ht.ones(3, split=0)
    for method in (t.add_, t.mul_, t.sub, t.eq, x.add_, x.fmod_):
        with pytest.raises(TypeError, match="NoneType"):
            method(None)


def test_a_deep_copy_is_a_leaf_of_its_own(device):
    x = ht.ones(3, split=0).requires_grad_()
    twin = copy.deepcopy(x)
    twin.sum().backward()
    assert (x.grad, twin.grad.tolist()) == (None, [1, 1, 1])


def test_a_product_in_place_does_not_truncate(device):
    x = ht.array([[1, 2], [3, 4]])
    with pytest.raises(TypeError, match="cannot hold"):
        x @= ht.full((2, 2), 0.5)
    x @= x
    assert x.tolist() == [[7, 10], [15, 22]]


def test_masked_fill_keeps_the_other_values(device):
    x = ht.tensor([16777217, 5])
    assert x.masked_fill(ht.tensor([False, True]), 0.0).tolist() == [16777217, 0]
    value = ht.tensor(2.0, requires_grad=True)
    x.float().masked_fill(ht.tensor([True, True]), value).sum().backward()
    assert value.grad.item() == 2


def test_normal_is_split_like_its_mean(device):
    mean = ht.arange(7.0, split=0)
    ht.random.seed(3)
    whole = ht.random.normal(mean.resplit(None), 2, (2, 7))
    ht.random.seed(3)
    cut = ht.random.normal(mean, 2, (2, 7))
    assert (cut.split, cut.tolist()) == (1, whole.tolist())


def test_ndmin_keeps_the_default_device_and_fails_together(device):
    x = ht.array([1, 2], ndmin=2)
    assert (x.shape, x.device) == ((2, 1), ht.ones(1).device)
    ragged = [[1], [2, 3]] if ht.MPI_WORLD.rank == 0 else [[1], [2]]
    with pytest.raises((ValueError, ht.CommError)):
        ht.array(ragged, ndmin=3, is_split=0)
