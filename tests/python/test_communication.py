"""Communicators, and their mpi4py twins."""

import hearth as ht
import numpy as np
import pytest

W = ht.MPI_WORLD
RANK, SIZE = W.rank, W.size


def test_reductions(device):
    own, out = ht.tensor([RANK + 1]), ht.tensor([0])
    for method, ranks in [(W.Allreduce, SIZE), (W.Scan, RANK + 1), (W.Exscan, RANK)]:
        method(own, out)
        assert out.item() == sum(range(ranks + 1))
    W.Ireduce(own, out if RANK == 0 else None, ht.MPI.MAX).Wait()
    W.Bcast(out)
    assert (own.item(), out.item()) == (RANK + 1, SIZE)
    values = np.full(4, RANK + 1)
    W.Iallreduce(ht.MPI.IN_PLACE, values[::2], ht.MPI.LAND).Wait()
    assert values.tolist() == [1, RANK + 1] * 2


def test_pieces(device):
    x = ht.arange(10).reshape(2, 5).resplit(1)
    cut = W.counts_displs_shape(x.shape, 1)[:2]
    assert (cut, W.chunk(x.shape, 1)[1]) == (x.counts_displs(), x.lshape)
    whole, back = ht.zeros_like(x.resplit()), ht.zeros_like(x)
    W.Allgatherv(x, (whole, *cut), recv_axis=1)
    W.Iscatterv((whole, *cut), back, axis=1).Wait()
    assert whole.tolist() == back.tolist() == x.tolist()
    out = np.zeros(SIZE, int)
    W.Alltoall(np.arange(SIZE) + 10 * RANK, out)
    assert out.tolist() == [RANK + 10 * r for r in range(SIZE)]
    W.Gather(np.array(RANK), out if RANK == 0 else None)
    assert RANK > 0 or out.tolist() == list(range(SIZE))


def test_messages_and_objects():
    out = np.zeros(5000)
    W.Isend(np.full(5000, float(RANK)), (RANK + 1) % SIZE, tag=3)
    W.Recv(out, (RANK - 1) % SIZE, tag=3)
    assert (out == (RANK - 1) % SIZE).all()
    assert W.bcast({"rank": RANK}, root=SIZE - 1) == {"rank": SIZE - 1}
    assert W.allreduce([RANK]) == W.allgather(RANK) == list(range(SIZE))
    assert W.gather("a" * RANK) == (["a" * r for r in range(SIZE)] if RANK == 0 else None)


def test_requests_can_be_polled(device):
    own = ht.tensor([RANK + 1])
    scanned, before, shared, received = (own.copy() for _ in range(4))
    everyone, at_root, turned = (own.new_zeros(SIZE) for _ in range(3))
    requests = [
        W.Iscan(own, scanned),
        W.Iexscan(own, before),
        W.Ibcast(shared, root=SIZE - 1),
        W.Iallgather(own, everyone),
        W.Igather(own, at_root),
        W.Ialltoall(ht.tensor([10 * RANK + r for r in range(SIZE)]), turned),
        W.Irecv(received, (RANK - 1) % SIZE),
        W.Isend(own, (RANK + 1) % SIZE),
        W.Ibarrier(),
    ]
    while not ht.MPI.Request.Testall(requests):
        pass
    assert all(request.Test() and request.Wait() for request in requests)
    assert (scanned.item(), before.item()) == (sum(range(RANK + 2)), sum(range(RANK + 1)))
    assert (shared.item(), received.item()) == (SIZE, (RANK - 1) % SIZE + 1)
    assert everyone.tolist() == list(range(1, SIZE + 1))
    assert at_root.tolist() == (everyone.tolist() if RANK == 0 else [0] * SIZE)
    assert turned.tolist() == [10 * r + RANK for r in range(SIZE)]


def test_a_request_is_not_done_before_its_message_is_sent():
    out = np.zeros(1)
    request = W.Irecv(out, (RANK - 1) % SIZE)
    assert not request.Test()
    W.Barrier()
    W.Send(np.ones(1), (RANK + 1) % SIZE)
    assert request.Wait()
    assert out[0] == 1


def test_nodes():
    pairs = W.with_ranks_per_node(2)
    assert (pairs.node, pairs.local_rank) == divmod(RANK, 2)
    assert (pairs.node_count, pairs.node_of(SIZE - 1)) == ((SIZE + 1) // 2, (SIZE - 1) // 2)
    assert pairs.local_size == min(2, SIZE - 2 * pairs.node)


def test_groups():
    half = W.Split(RANK % 2)
    assert (half.rank, W.with_ranks_per_node(1).node) == (RANK // 2, RANK)
    assert W.Dup() != W == ht.MPICommunication()
    ht.use_comm(half)
    x = ht.ones(3, split=0)
    ht.use_comm(W)
    assert x.comm == half
    before = ht.communication_stats()
    W.Bcast(np.zeros(100))
    assert (W.allreduce(sum((ht.communication_stats() - before)[:2])) > 0) == (SIZE > 1)


def test_bad_buffers():
    with pytest.raises(TypeError, match="sendbuf"):
        W.Allreduce(1, np.zeros(1))
    with pytest.raises(ValueError, match="recvbuf"):
        W.Allreduce(np.zeros(1), np.frombuffer(bytes(8)))
    with pytest.raises(ht.CommError):
        W.Allgather(np.zeros(2), np.zeros(SIZE))


def test_mpi4py(monkeypatch):
    mpi = pytest.importorskip("mpi4py.MPI")
    theirs = mpi.COMM_WORLD.Split(RANK % 2)
    ours = ht.sanitize_comm(theirs)
    assert ht.ones(3, split=0, comm=theirs).comm == ours
    theirs.Free()
    values = np.ones(1)
    ours.Allreduce(mpi.IN_PLACE, [values, mpi.DOUBLE], mpi.SUM)
    assert values[0] == ours.handle.allreduce(1) == ours.size
    assert (ht.sanitize_comm(ours.handle), W.handle) == (ours, mpi.COMM_WORLD)
    ours.Free()
    monkeypatch.setattr(mpi, "Get_library_version", lambda: "Other MPI")
    with pytest.raises(ht.CommError, match="another MPI library"):
        ht._mpi4py.check_library(mpi)
