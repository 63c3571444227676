"""Runs the manual's Python snippets, in the folder where hearth-manual has left its files."""

from typing import Any

# [import]
import hearth as ht

# [/import]


def readme() -> None:
    # [readme]
    x = ht.load_hdf5("fashion.h5", "train/images", dtype=ht.float32, split=0).reshape(-1, 784)
    scores = ht.decomposition.PCA(50).fit_transform(x)
    ht.print0(ht.cluster.KMeans(10).fit(scores).inertia_)
    # [/readme]
    assert scores.shape == (x.shape[0], 50)


def arrays() -> None:
    # [arrays]
    x = ht.random.randn(10_000, 20, split=0)
    z = ht.fuse(lambda x, m, s: (x - m) / s, x, x.mean(0), x.std(0))
    ht.print0(ht.linalg.svdvals(z)[:3])
    # [/arrays]
    assert ht.allclose(z.std(0), ht.ones(20))


def communication() -> None:
    x = ht.arange(12, split=0)
    whole = ht.empty(12, dtype=x.dtype)
    total = ht.tensor([1])
    settings = {"rank": x.comm.rank}
    # [communicator]
    comm = ht.MPI_WORLD
    comm.Allreduce(ht.MPI.IN_PLACE, total, ht.MPI.SUM)
    comm.Allgatherv(x, (whole, *x.counts_displs()))
    settings = comm.bcast(settings)
    # [/communicator]
    assert total.item() == comm.size and ht.array_equal(whole, x) and settings == {"rank": 0}


def own_derivative() -> None:
    block = ht.nn.Identity()
    x = ht.tensor([0.0]).requires_grad_()

    # [function]
    class Exp(ht.autograd.Function):
        @staticmethod
        def forward(ctx: Any, x: ht.Tensor) -> ht.Tensor:
            y = x.exp()
            ctx.save_for_backward(y)
            return y

        @staticmethod
        def backward(ctx: Any, gradient: ht.Tensor) -> Any:
            return gradient * ctx.saved_tensors[0]

    y = ht.utils.checkpoint.checkpoint(block, Exp.apply(x))
    # [/function]
    y.backward()
    assert x.grad is not None and x.grad.item() == 1


def own_dataset() -> None:
    # [dataset]
    class Labelled(ht.utils.data.Dataset[tuple[ht.Tensor, ht.Tensor]]):
        def __init__(self, x: ht.DNDarray, y: ht.DNDarray) -> None:
            super().__init__(x)  # Sets htdata, and data to its shard.
            self.labels = y.larray

        def __getitem__(self, index: int) -> tuple[ht.Tensor, ht.Tensor]:
            return self.data[index], self.labels[index]

        def Shuffle(self) -> None:
            ht.utils.data.dataset_shuffle(self, [["data", "htdata"], ["labels", None]])

    # [/dataset]
    numbers = ht.arange(12, split=0)
    loader = ht.utils.data.DataLoader(Labelled(numbers, -numbers), batch_size=2)
    for _ in range(2):
        for samples, labels in loader:
            assert ht.array_equal(samples, -labels)


def loading(x: ht.DNDarray, y: ht.DNDarray) -> ht.utils.data.DataLoader:
    # [loader]
    dataset = ht.utils.data.TensorDataset(x, y)
    loader = ht.utils.data.DataLoader(dataset, global_batch_size=32)
    # [/loader]
    assert len(loader) == -(-x.shape[0] // 32)
    return loader


class Net(ht.nn.Linear):
    def __init__(self) -> None:
        super().__init__(784, 10)


def data_parallel(loader: ht.utils.data.DataLoader) -> Net:
    net = Net()
    # [data-parallel]
    sgd = ht.optim.SGD(net.parameters(), lr=0.05, momentum=0.9)
    optimizer = ht.optim.DataParallelOptimizer(sgd)
    model = ht.nn.DataParallel(net, ht.MPI_WORLD, optimizer)
    for images, labels in loader:
        optimizer.zero_grad()
        ht.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    # [/data-parallel]
    return net


def with_engine(loader: ht.utils.data.DataLoader) -> Net:
    # [engine]
    config = {
        "train_micro_batch_size_per_gpu": 8,
        "optimizer": {"type": "Adam", "params": {"lr": 0.01}},
        "zero_optimization": {"stage": 3},
    }
    with ht.nn.ShardedInit():  # Only for a model that no rank could hold.
        net = Net()
    engine = ht.nn.initialize(net, config)  # Or the path of a JSON file.
    for images, labels in loader:
        engine.backward(ht.nn.functional.cross_entropy(engine(images), labels))
        engine.step()
    weights = engine.weights()
    # [/engine]
    plain = Net()
    plain.load_state_dict(weights)
    return plain


def training() -> None:
    x = ht.load_hdf5("fashion.h5", "train/images", split=0).reshape(-1, 784) / 255
    y = ht.load_hdf5("fashion.h5", "train/labels", dtype=ht.int64, split=0)
    for train in (data_parallel, with_engine):
        net = train(loading(x, y))
        assert ht.mean(ht.argmax(net(x), axis=1) == y) > 0.5


readme()
arrays()
communication()
own_derivative()
own_dataset()
training()
