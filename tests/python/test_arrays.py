"""What is particular to arrays in Python: sharing memory, Heat's spelling, and errors."""

import array
import copy
import gc
import pickle
import weakref

import hearth as ht
import numpy as np
import pytest

RANK, RANKS = ht.MPI_WORLD.rank, ht.MPI_WORLD.size


def test_asarray_returns_our_own_array(device):
    for x in (ht.ones(5), ht.ones(5, split=0)):
        assert ht.asarray(x) is x
        assert ht.asarray(x, dtype=ht.float32, device=device, copy=False) is x
        duplicate = ht.asarray(x, copy=True)
        duplicate[0] = 7
        assert x[0] == 1
        assert duplicate.split == x.split
        assert x.device is device


@pytest.mark.parametrize("dtype", ["bool", "uint16", "int64", "float16", "float32", "complex128"])
def test_numpy_memory_is_shared_both_ways(dtype):
    values = np.zeros((4, 6), dtype)
    x = ht.asarray(values[::-1, 1::2])
    assert x.dtype.name == dtype
    x[0, 1] = True
    assert values[3, 3] == 1
    np.asarray(x)[1, 0] = 1
    assert values[2, 1] == 1
    np.from_dlpack(ht.from_dlpack(values))[0, 0] = 1
    assert values[0, 0] == 1
    assert not np.shares_memory(ht.array(values).numpy(), values)


def test_shared_memory_lives_as_long_as_either_side():
    values = np.arange(100_000.0)
    alive = weakref.ref(values)
    x = ht.asarray(values)[1:]
    del values
    assert x[-1] == 99_999
    back = x.numpy()
    del x
    gc.collect()
    assert back[0] == 1
    del back
    assert alive() is None


def test_memory_that_cannot_be_shared_is_copied_or_refused():
    frozen = np.arange(3.0)
    frozen.flags.writeable = False
    packed = np.array([(0, 0), (0, 1), (0, 2)], "u1, f8")["f1"]
    for values in (frozen, np.arange(3, dtype=">f4"), packed, np.broadcast_to(frozen, 3)):
        x = ht.asarray(values)
        x += 1
        assert x.tolist() == [1, 2, 3]
        assert values.tolist() == [0, 1, 2]
        with pytest.raises(ValueError):
            ht.asarray(values, copy=False)
    for values in (np.array(["a"]), np.array([None]), np.ma.masked_equal([1, 2], 1), "12", None):
        with pytest.raises(TypeError):
            ht.asarray(values)


def test_buffers():
    numbers = array.array("i", [1, 2, 3])
    ht.asarray(numbers)[1] = 9
    assert numbers[1] == 9
    assert memoryview(ht.arange(6).reshape(2, 3).T).tolist() == [[0, 3], [1, 4], [2, 5]]
    assert memoryview(ht.broadcast_to(ht.ones(1), (3,))).readonly
    with pytest.raises(BufferError):
        memoryview(ht.ones(3, split=0))


def test_a_split_array_goes_out_as_a_copy_on_any_number_of_ranks(device):
    x = ht.arange(5, split=0)
    for values in (np.asarray(x), x.numpy(), np.from_dlpack(x, device="cpu")):
        assert values.tolist() == [0, 1, 2, 3, 4]
        assert not np.shares_memory(values, x.larray.numpy())
    with pytest.raises(ValueError, match="larray"):
        np.asarray(x, copy=False)


def test_pytorch_memory_is_shared_both_ways(device):
    torch = pytest.importorskip("torch")
    for dtype in (torch.float32, torch.bfloat16):
        theirs = torch.zeros(1 << 22, dtype=dtype, device=device.torch_device)
        for _ in range(20):
            theirs += 1
        x = ht.asarray(theirs)
        assert x.device is device
        x *= 2
        back = torch.from_dlpack(x[1:])
        assert back.data_ptr() == theirs[1:].data_ptr()
        assert bool((theirs == 40).all())
    assert torch.from_dlpack(ht.arange(3)[::-1]).tolist() == [2, 1, 0]


def test_lists():
    assert [ht.array(v).dtype for v in (True, [1, True], [1, 2.0], [1j], [], [2**63])] == [
        ht.bool,
        ht.int64,
        ht.float32,
        ht.complex64,
        ht.float32,
        ht.uint64,
    ]
    assert ht.array([16777217.0], ht.float64).item() == 16777217
    assert ht.array([np.float64(0.1), np.float64(0.2)]).tolist() == [0.1, 0.2]
    assert ht.array([ht.arange(2, split=0), np.ones(2, int), (5, 6)]).tolist() == [
        [0, 1],
        [1, 1],
        [5, 6],
    ]
    assert ht.array(range(3), ndmin=2).shape == (3, 1)
    endless = []
    endless.append(endless)
    for bad in ([[1], [2, 3]], [1, [2]], endless):
        with pytest.raises(ValueError):
            ht.array(bad)
    with pytest.raises(ValueError, match="300"):
        ht.array([300], ht.int8)
    with pytest.raises(OverflowError):
        ht.array([2**70])


def test_bad_pieces_raise_on_all_ranks():
    with pytest.raises(ValueError, match="nested"):
        ht.array([[1], [2, 3]] if RANK == RANKS - 1 else [[1], [2]], is_split=0)


def test_heats_layout_names(device):
    x = (
        ht.array([[RANK, 1]] * RANK, ht.int32, is_split=0)
        if RANK
        else ht.zeros((0, 2), ht.int32, is_split=0)
    )
    assert x.gshape == (RANKS * (RANKS - 1) // 2, 2)
    assert x.lshape == x.larray.shape == (RANK, 2)
    assert x.tolist(keepsplit=True) == [[RANK, 1]] * RANK
    assert x.lshape_map.tolist() == [[rank, 2] for rank in range(RANKS)]
    whole = x.tolist()
    assert x.resplit_(1) is x
    assert (x.split, x.tolist(), x.is_balanced()) == (1, whole, True)
    assert ht.resplit(x, None).split is None
    x.larray += 1
    assert ht.array_equal(x, np.reshape(whole, (-1, 2)) + 1)


def test_halos():
    x = ht.arange(2 * RANKS, split=0)
    x.get_halo(1)
    assert x.array_with_halos.tolist() == list(
        range(max(2 * RANK - 1, 0), min(2 * RANK + 3, x.size))
    )
    assert (x.halo_prev is None) == (RANK == 0)


def test_heats_function_names(device):
    x = ht.arange(6, dtype=ht.float, split=0).reshape(2, 3)
    assert ht.cumsum(x, 1).tolist() == [[0, 1, 3], [3, 7, 12]]
    assert ht.concatenate((x, x), axis=1).shape == (2, 6)
    assert x.std(0, ddof=1).tolist() == pytest.approx([4.5**0.5] * 3)
    assert ht.percentile(x, [0, 50]).tolist() == [0, 2.5]
    assert ht.dot(x, x.T).tolist() == [[5, 14], [14, 50]]
    assert ht.norm(x, ord=1).item() == 7
    assert ht.histogram(x, 2)[0].tolist() == [3, 3]
    assert ht.round(x / 7, 1)[1].tolist() == pytest.approx([0.4, 0.6, 0.7])
    out = ht.zeros((2, 3), split=1)
    assert ht.add(x, 1, out=out, where=x > 2) is out
    assert out.tolist() == [[0, 0, 0], [4, 5, 6]]
    assert f"{x.sum():.1f}" == "15.0"
    U, S, Vh, error = ht.linalg.hsvd_rank(x, 2, compute_sv=True)
    assert ht.allclose(U * S @ Vh, x, atol=1e-5)
    assert error == 0


def test_random_numbers_do_not_depend_on_the_split(device):
    state = ht.random.get_state()
    whole = ht.random.randn(5, 3)
    ht.random.set_state(state)
    assert ht.array_equal(ht.random.randn(5, 3, split=1), whole)
    ht.random.seed()
    assert len(set(ht.array([ht.random.get_state()["seed"]], is_split=0).tolist())) == 1


def test_solvers_take_python_functions(device):
    weights = ht.arange(1.0, 9.0, split=0)
    assert ht.allclose(ht.linalg.cg(lambda v: v * weights, weights), 1, atol=1e-3)
    with pytest.raises(ZeroDivisionError):
        ht.linalg.cg(lambda v: 1 / 0, weights)


def test_fuse(device):
    x = ht.arange(4.0, split=0).requires_grad_()
    y = ht.fuse(
        lambda a, b, c: ht.where(a > 1, -a * b, c) + ht.abs(2 - a), x, np.full(4, 3, "f"), 5
    )
    assert y.tolist() == [7, 6, -6, -8]
    y.sum().backward()
    assert x.grad[3] == -2
    kept = []
    ht.fuse(lambda a: kept.append(a) or a + 1, x)
    with pytest.raises(ValueError, match="outside"):
        kept[0] + 1
    with pytest.raises(TypeError, match="fuse"):
        ht.fuse(lambda a: 1, x)
    with pytest.raises(TypeError, match="fuse"):
        ht.fuse(lambda a: a if a > 0 else -a, x)


def test_tensors_stay_on_their_rank(device):
    t = ht.tensor([[1.0, 5.0], [3.0, 2.0]] * (RANK + 1), requires_grad=True)
    picked = ht.sort(t.view(-1))[t.flatten() > 0].sum() + t.max(dim=1).values.sum()
    assert isinstance(picked, ht.Tensor)
    picked.backward()
    assert t.grad[:2].tolist() == [[1, 2], [2, 1]]
    with ht.no_grad():
        assert not (t * 2).requires_grad
    for mix in (lambda x: x + t[0], lambda x: x @ t[0], lambda x: ht.concat([x, t[0]])):
        with pytest.raises(TypeError, match="larray"):
            mix(ht.ones(2))


def test_copies_and_pickles():
    for x in (ht.arange(3), ht.tensor([1.5], ht.bfloat16)):
        for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
            assert (type(twin), twin.dtype, twin.tolist()) == (type(x), x.dtype, x.tolist())
            twin += 1
            assert twin.tolist() != x.tolist()
    with pytest.raises(TypeError, match="split"):
        pickle.dumps(ht.ones(3, split=0))


def test_errors_have_pythons_classes():
    x = ht.ones((2, 3), split=0)
    assert ht.get_device() is ht.cpu
    for error, call in [
        (ValueError, lambda: ht.use_device(1)),
        (ValueError, lambda: ht.use_device("fpu")),
        (ValueError, lambda: x + ht.ones(2)),
        (ValueError, lambda: bool(x)),
        (ValueError, lambda: ht.fft.fft(x, norm="sideways")),
        (TypeError, lambda: x + "a"),
        (TypeError, lambda: ht.ones(2.5)),
        (TypeError, lambda: ht.ones(2, split="a")),
        (TypeError, lambda: ht.ones(2, dtype="a")),
        (TypeError, lambda: ht.ones(2, comm="a")),
        (TypeError, lambda: ht.exp(x, out=x.astype(ht.int32))),
        (TypeError, ht.DNDarray),
        (IndexError, lambda: x[2]),
        (IndexError, lambda: x[0.5]),
        (IndexError, lambda: x[2**80]),
        (IndexError, lambda: ht.sum(x, axis=2)),
        (ht.linalg.LinAlgError, lambda: ht.linalg.inv(x.T @ x)),
        (ht.DeviceError, lambda: ht.ones(2**50)),
    ]:
        with pytest.raises(error):
            call()
