"""Training on several ranks, with uneven and empty batches, equals one process."""

import contextlib
import copy
import json

import hearth as ht
import numpy as np
import pytest
from hearth import nn, optim

WORLD = ht.MPI_WORLD
COUNTS = [(3, 1, 0, 2)[rank % 4] for rank in range(WORLD.size)]
OWN = slice(sum(COUNTS[: WORLD.rank]), sum(COUNTS[: WORLD.rank + 1]))
BATCHES = np.random.default_rng(0).normal(size=(4, sum(COUNTS), 4))


class Dense(nn.Module):
    def __init__(self, seed):
        super().__init__()
        self.weight = nn.Parameter(ht.tensor(np.zeros((4, 4))))
        self.weight.data.copy_(np.random.default_rng(seed).normal(size=(4, 4)))

    def forward(self, x, squash=True):
        return (x @ self.weight).tanh() if squash else x @ self.weight


class Net(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        self.body = nn.Sequential(Dense(seed), Dense(seed + 1))
        self.head = Dense(seed + 2)
        self.register_buffer("factor", ht.tensor(0.5, ht.float64), persistent=False)

    def forward(self, label, *, inputs):
        if label == "raise":
            self.head(None)
        return {label: self.head(self.body(inputs["x"]), squash=False) * self.factor}


def loss_of(model, batch):
    return (model("y", inputs={"x": ht.tensor(batch)})["y"] ** 2).sum() / max(len(batch), 1)


def train(model, optimizer, rows=OWN, batches=BATCHES):
    for batch in batches:
        optimizer.zero_grad()
        loss_of(model, batch[rows]).backward()
        optimizer.step()


def assert_trained(state, make=optim.Adam, batches=BATCHES, tolerance=1e-9):
    net = Net()
    train(net, make(net.parameters(), lr=0.1), slice(None), batches)
    assert list(state) == list(net.state_dict())
    for name, x in net.state_dict().items():
        np.testing.assert_allclose(state[name].numpy(), x.numpy(), atol=tolerance)


class Plain(optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    def step(self):
        for x in self.param_groups[0]["params"]:
            x.data.sub_(self.param_groups[0]["lr"] * x.grad)


@pytest.mark.parametrize("blocking", [False, True])
@pytest.mark.parametrize("make", [optim.Adam, Plain])
def test_data_parallel(device, blocking, make):
    net = Net(WORLD.rank)
    optimizer = optim.DataParallelOptimizer(make(net.parameters(), lr=0.1))
    model = nn.DataParallel(net, WORLD, optimizer, blocking, bucket_bytes=100)
    with pytest.raises(TypeError):
        model("raise", inputs={})
    train(model, optimizer, batches=BATCHES[:2])
    train(net, optimizer, batches=BATCHES[2:])
    assert_trained(net.state_dict(), make)
    assert next(iter(model.state_dict())) == "module.body.0.weight"
    net.body[0].weight = copy.deepcopy(net.body[0].weight)
    with pytest.raises(ValueError, match="replaced"):
        train(model, optimizer)


def test_no_sync_and_batch_weights(device):
    net = Net()
    optimizer = optim.DataParallelOptimizer(optim.SGD(net.parameters(), lr=0.1 / 4))
    model = nn.DataParallel(net, WORLD, optimizer, weight_by_batch_size=False)
    with model.no_sync():
        for batch in BATCHES:
            model.set_batch_weight(COUNTS[WORLD.rank])
            loss_of(model, batch[OWN]).backward()
    optimizer.step()
    assert_trained(net.state_dict(), optim.SGD, [BATCHES.reshape(-1, 4)])


def test_a_wrapped_module_takes_a_split_batch(device):
    layer, alone = Dense(0), Dense(0)
    model = nn.DataParallel(layer, WORLD, optim.DataParallelOptimizer(optim.SGD([layer.weight])))
    model(ht.array(BATCHES[0], split=0), squash=False).sum().backward()
    alone(ht.tensor(BATCHES[0]), squash=False).sum().backward()
    np.testing.assert_allclose(layer.weight.grad.numpy(), alone.weight.grad.numpy())


def test_data_parallel_arguments():
    net = Net()
    local = optim.SGD(net.parameters())
    for wrong in ("asdf", local, [None], optim.DASO(local, 1)):
        with pytest.raises(TypeError):
            nn.DataParallel(net, WORLD, wrong)
    both = [optim.DataParallelOptimizer(local) for _ in range(2)]
    with pytest.warns(UserWarning, match="blocking") as caught:
        assert nn.DataParallel(net, WORLD, both).blocking_parameter_updates
    assert caught[0].filename == __file__
    assert both[1].blocking_parameter_updates


def daso_of(net, **options):
    local = optim.Adam(net.parameters(), lr=0.1)
    schedule = optim.lr_scheduler.StepLR(local, 100)
    daso = optim.DASO(local, 9, scheduler=schedule, **options)
    daso.last_batch = len(BATCHES) - 1
    return nn.DataParallelMultiGPU(net, daso, WORLD), daso


def test_daso_on_one_node(device):
    model, daso = daso_of(Net(WORLD.rank), ranks_per_node=WORLD.size)
    daso.add_scaler(optim.GradScaler(enabled=False))
    train(model, daso)
    assert_trained(model.module.state_dict())
    assert daso.scheduler.last_epoch == len(BATCHES)


def test_daso_cycles_and_resumes(device):
    (model, daso), (other, resumed) = (
        daso_of(Net(seed), ranks_per_node=1, warmup_epochs=1) for seed in (0, 5)
    )
    train(model, daso)
    daso.epoch_loss_logic(ht.tensor(1.0))
    assert (daso.epoch, daso.global_skip, daso.local_skip, daso.batches_to_wait) == (1, 4, 1, 1)
    train(model, daso, batches=BATCHES[:1])
    resumed.load_state_dict(daso.state_dict())
    train(model, daso, batches=BATCHES[1:])
    train(other, resumed, batches=BATCHES[1:])
    weight = model.module.head.weight.detach()
    assert weight.tolist() == other.module.head.weight.tolist()
    assert ht.array(weight[None], is_split=0).tolist() == [weight.tolist()] * WORLD.size


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("local_optimizer", None),
        ("total_epochs", 0),
        ("comm", None),
        ("warmup_epochs", -1),
        ("cooldown_epochs", -1),
        ("scheduler", None),
        ("stability_level", -1),
        ("max_global_skips", -1),
        ("sending_chunk_size", 0),
        ("downcast_type", ht.bool),
        ("use_mpi_groups", None),
        ("skip_reduction_factor", 0),
        ("local_skip_factor", 0),
        ("verbose", None),
        ("ranks_per_node", 0),
    ],
)
def test_daso_options(name, bad):
    options = {"local_optimizer": optim.SGD(Net().parameters()), "total_epochs": 1}
    for text in ("asdf", "1"):
        with pytest.raises(TypeError, match=name):
            optim.DASO(**options | {name: text})
    if bad is not None:
        with pytest.raises(ValueError, match=name):
            optim.DASO(**options | {name: bad})


def configuration(stage, **more):
    nothing_stays = {"stage3_param_persistence_threshold": 0}
    return {
        "train_micro_batch_size_per_gpu": 1,
        "gradient_clipping": 0,
        "optimizer": {"type": "Adam", "params": {"lr": 0.1}},
        "zero_optimization": {"stage": stage} | (nothing_stays if stage == 3 else {}),
    } | more


def run(engine, batches=BATCHES):
    for batch in batches:
        engine.backward(loss_of(engine, batch[OWN]))
        engine.step()


@pytest.mark.parametrize("stage", range(4))
@pytest.mark.parametrize("is_sharded_at_once", [False, True])
def test_engine(device, stage, is_sharded_at_once):
    with nn.ShardedInit() if is_sharded_at_once else contextlib.nullcontext():
        net = Net(WORLD.rank)
    engine = nn.initialize(net, configuration(stage))
    with pytest.raises(TypeError):
        engine("raise", inputs={})
    run(engine, BATCHES[:2])
    other = Net(7)
    resumed = nn.initialize(other, configuration(3 - stage), optim.Adam(other.parameters()))
    resumed.load_state_dict(engine.state_dict())
    for each in (engine, resumed):
        run(each, BATCHES[2:])
        assert_trained(each.weights())
        assert_trained(nn.weights_in(each.state_dict()))
        each.destroy()
        assert_trained(each.module.state_dict())
    with pytest.raises(ValueError, match="destroyed"):
        engine.optimizer.zero_grad()
    assert resumed.optimizer.param_groups[0]["params"][-1] is other.head.weight


def test_engine_from_a_file_accumulates(device, shared_folder):
    optimizer = {"type": "Adam", "params": {"lr": "auto"}}
    path = shared_folder / "zero.json"
    if WORLD.rank == 0:
        config = configuration(2, gradient_accumulation_steps=2, optimizer=optimizer)
        path.write_text(json.dumps(config))
    engine = nn.initialize(Net(), path, auto_values={"optimizer.params.lr": 0.1})
    run(engine)
    assert (engine.global_steps, engine.train_batch_size()) == (2, 2 * WORLD.size)
    assert_trained(engine.weights(), batches=BATCHES.reshape(2, -1, 4))


def test_engine_casts_inputs_and_schedules(device):
    fp16 = {"enabled": True, "auto_cast": True, "loss_scale": 4}
    scheduler = {"type": "WarmupLR", "params": {"warmup_num_steps": 2, "warmup_max_lr": 0.01}}
    engine = nn.initialize(Net().float(), configuration(3, fp16=fp16, scheduler=scheduler))
    run(engine)
    assert (engine.dtype, engine.loss_scale, engine.skipped_steps) == (ht.float16, 4, 0)
    assert engine.lr_scheduler.get_last_lr() == [engine.optimizer.param_groups[0]["lr"]] == [0.01]


def test_sharded_parameters(device):
    with nn.ShardedInit():
        net = Net()
        net.body[1] = copy.deepcopy(net.head)
    with pytest.raises(ValueError, match="sharded"):
        net.body[1].weight.tolist()
    with nn.GatheredParameters(net.parameters()):
        assert net.body[1].weight.tolist() == Net().head.weight.tolist()
        net.body[1].load_state_dict(Net().body[1].state_dict())
    engine = nn.initialize(net, configuration(3))
    run(engine)
    assert_trained(engine.weights())


def wrapped(net, stage):
    """The model and its step: under DataParallel, or in an Engine."""
    local = optim.SGD(net.parameters(), lr=0.1)
    if stage is not None:
        engine = nn.initialize(net, configuration(stage), local)
        return engine, engine.step, engine.weights
    optimizer = optim.DataParallelOptimizer(local)
    model = nn.DataParallel(net, WORLD, optimizer)
    return model, lambda: (optimizer.step(), optimizer.zero_grad()), net.state_dict


class Checkpointed(nn.Sequential):
    def forward(self, x):
        return ht.utils.checkpoint.checkpoint(super().forward, x)


@pytest.mark.parametrize("stage", [None, 0, 3])
def test_layers_with_shared_statistics_and_checkpoints(device, stage):
    def build(norm, block):
        layer = nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True)
        encoder = block(nn.TransformerEncoder(layer, 2), nn.Flatten())
        return nn.Sequential(nn.Linear(4, 4), encoder, norm(8), nn.Linear(8, 2)).double()

    with nn.ShardedInit() if stage == 3 else contextlib.nullcontext():
        net = build(nn.SyncBatchNorm, Checkpointed)
    model, step, weights = wrapped(net, stage)
    alone = build(nn.BatchNorm1d, nn.Sequential)
    alone.load_state_dict(weights())
    sgd = optim.SGD(alone.parameters(), lr=0.1)
    for batch in np.stack([BATCHES[:2], BATCHES[2:]], axis=2):
        ((model(ht.tensor(batch[OWN])) ** 2).sum() / max(COUNTS[WORLD.rank], 1)).backward()
        step()
        sgd.zero_grad()
        ((alone(ht.tensor(batch)) ** 2).sum() / len(batch)).backward()
        sgd.step()
    for name, x in weights().items():
        np.testing.assert_allclose(x.numpy(), alone.state_dict()[name].numpy(), atol=1e-9)


@pytest.mark.parametrize("stage", [None, 3])
def test_local_statistics_follow_the_first_rank(device, stage):
    norm = nn.BatchNorm1d(1)
    model, step, _ = wrapped(norm, stage)
    model(ht.tensor([[0.0], [2.0]]) + WORLD.rank).sum().backward()
    step()
    assert norm.running_mean.item() == pytest.approx(0.1)


def test_stage_3_gathers_listed_and_external_parameters(device):
    class Borrower(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = Dense(0)
            self.groups = nn.ModuleList([nn.ParameterList([ht.tensor(BATCHES[0, 0])])])

        def forward(self, x):
            return x @ self.layer.weight * self.groups[0][0]

    net, x = Borrower(), ht.tensor(BATCHES[1])
    expected = net(x).detach().numpy()
    engine = nn.initialize(net, configuration(3))
    engine.register_external_parameter(net, net.layer.weight)
    np.testing.assert_allclose(engine(x).detach().numpy(), expected)
