import gc

import hearth as ht
import numpy as np
import pytest
from hearth import nn, optim
from hearth.optim import lr_scheduler

START = [1.0, -2.0, 3.0]


def parameter():
    return nn.Parameter(ht.tensor(START, ht.float64))


def descend(optimizer, x, steps=3):
    for _ in range(steps):
        optimizer.zero_grad()
        (x * x * x).sum().backward()
        optimizer.step()
    return x.tolist()


class Momentum(optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr, "decay": 0.5, "name": "mine"})

    @ht.no_grad()
    def step(self):
        for group in self.param_groups:
            for x in group["params"]:
                state = self.state[x]
                if not state:
                    state["velocity"] = ht.zeros_like(x)
                state["step"] += 1
                state["velocity"].mul_(group["decay"]).add_(x.grad)
                x -= group["lr"] * state["velocity"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("Adam", {"betas": (0.5, 0.6), "amsgrad": True, "weight_decay": 0.1}),
        ("Adam", {"decoupled_weight_decay": True, "weight_decay": 0.1}),
        ("AdamW", {"foreach": True}),
        ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 1}),
    ],
)
def test_steps_equal_pytorchs(name, options):
    torch = pytest.importorskip("torch")
    x, y = parameter(), torch.tensor(START, dtype=torch.float64, requires_grad=True)
    ours = descend(getattr(optim, name)([x], 0.1, **options), x)
    assert ours == pytest.approx(descend(getattr(torch.optim, name)([y], 0.1, **options), y))


@pytest.mark.parametrize(
    ("make", "first"),
    [
        (optim.SGD, [0.7, -3.2, 0.3]),
        (optim.Adam, [0.9, -2.1, 2.9]),
        (optim.AdamW, [0.899, -2.098, 2.897]),
        (optim.Adagrad, [0.9, -2.1, 2.9]),
        (optim.Lion, [0.9, -2.1, 2.9]),
        (lambda *a, lr: optim.Lamb(*a, lr, weight_decay=0), np.add(START, -0.1 * (14 / 3) ** 0.5)),
        (lambda *a, lr: optim.HybridDeviceOptimizer(*a, optim.Adam, lr=lr), [0.9, -2.1, 2.9]),
        (Momentum, [0.7, -3.2, 0.3]),
    ],
)
def test_first_step_and_resuming(device, make, first):
    x, y = parameter(), parameter()
    one, other = make([x], lr=0.1), make([y], lr=0.5)
    assert descend(one, x, 1) == pytest.approx(list(first), rel=1e-5)
    y.data.copy_(x.detach())
    other.load_state_dict(one.state_dict())
    assert descend(one, x) == descend(other, y)
    assert other.state[y]["step"] == 4


def test_groups_write_through():
    x, y = parameter(), parameter()
    adam = optim.Adam([{"params": x, "name": "first", "betas": (0.1, 0.2)}], lr=1)
    adam.add_param_group({"params": [y]})
    first, second = adam.param_groups
    assert (first["name"], first["betas"], first["amsgrad"]) == ("first", (0.1, 0.2), False)
    assert second["params"][0] is y
    first["lr"] = 0.5
    assert descend(adam, x, 1) == pytest.approx([0.5, -2.5, 2.5])
    assert [p is x for p in adam.state] == [True]
    with pytest.raises(TypeError, match="lr"):
        first["lr"] = "1"


def test_refusals():
    class Louder(optim.SGD):
        def step(self):
            super().step()

    x = parameter()
    for wrong in (
        lambda: optim.SGD(x),
        lambda: optim.SGD([1]),
        lambda: optim.SGD([x], lr="1"),
        lambda: optim.SGD([x], maximize=True),
        lambda: optim.DataParallelOptimizer(optim.SGD([x]), "asdf"),
        lambda: optim.DataParallelOptimizer(Louder([x])),
        lambda: lr_scheduler.StepLR("asdf", 1),
        lambda: lr_scheduler.SequentialLR(optim.SGD([x]), [None], []),
    ):
        with pytest.raises(TypeError):
            wrong()
    for wrong in (
        lambda: optim.SGD([]),
        lambda: optim.SGD([x], lr=-1),
        lambda: optim.SGD([{"params": [x], "maximize": True}]),
        lambda: lr_scheduler.StepLR(optim.SGD([x]), 1, last_epoch=3),
    ):
        with pytest.raises(ValueError, match=r"parameters|lr|maximize|last_epoch"):
            wrong()


def rates(optimizer, schedule, steps=7):
    seen = []
    for _ in range(steps):
        seen.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        schedule.step()
    return seen


@pytest.mark.parametrize(
    "make",
    [
        lambda s, o: s.StepLR(o, 2, 0.5),
        lambda s, o: s.MultiStepLR(o, [1, 4]),
        lambda s, o: s.ExponentialLR(o, 0.9),
        lambda s, o: s.LinearLR(o),
        lambda s, o: s.PolynomialLR(o, power=2),
        lambda s, o: s.CosineAnnealingLR(o, 5, 0.1),
        lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2),
        lambda s, o: s.CyclicLR(o, 0.1, [1], 2, mode="triangular2"),
        lambda s, o: s.OneCycleLR(o, 2, epochs=2, steps_per_epoch=5),
        lambda s, o: s.LambdaLR(o, [lambda epoch: 1 / (1 + epoch)]),
        lambda s, o: s.SequentialLR(o, [s.LinearLR(o), s.LambdaLR(o, lambda n: n + 2)], [3]),
    ],
)
def test_schedules_equal_pytorchs(make):
    torch = pytest.importorskip("torch")
    ours = optim.SGD([parameter()], 1, 0.9)
    theirs = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1, 0.9)
    expected = rates(theirs, make(torch.optim.lr_scheduler, theirs))
    assert rates(ours, make(lr_scheduler, ours)) == pytest.approx(expected)


class Halving(lr_scheduler.LRScheduler):
    def get_lr(self):
        return [rate / 2**self.last_epoch for rate in self.base_lrs]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (Halving, [1, 0.5, 0.25, 0.125]),
        (lambda o: lr_scheduler.StepLR(o, 2), [1, 1, 0.1, 0.1]),
        (lambda o: lr_scheduler.LambdaLR(o, lambda n: n), [0, 1, 2, 3]),
        (lambda o: lr_scheduler.WarmupLR(o, 0, None, 2, "linear"), [0, 0, 0.5, 1]),
        (lambda o: lr_scheduler.WarmupDecayLR(o, 4, 0, 2, 2, "linear"), [0, 0, 1, 2]),
        (lambda o: lr_scheduler.WarmupCosineLR(o, 9, 0, 3, 0, "linear"), [0, 0, 1 / 3, 2 / 3]),
        (lambda o: lr_scheduler.OneCycle(o, 1, 3, 0, 2), [1, 2, 3, 2]),
    ],
)
def test_schedules_and_resuming(make, expected):
    one, other = optim.SGD([parameter()], 1), optim.SGD([parameter()], 1)
    schedule, resumed = make(one), make(other)
    assert rates(one, schedule, 4) == pytest.approx(expected)
    resumed.load_state_dict(schedule.state_dict())
    assert rates(other, resumed) == rates(one, schedule)


def test_a_schedule_keeps_its_optimizer_and_survives_errors():
    schedule = lr_scheduler.LambdaLR(optim.SGD([parameter()], 1), lambda n: 1 / (2 - n))
    del schedule.optimizer
    gc.collect()
    schedule.step()
    with pytest.raises(ZeroDivisionError):
        schedule.step()
    assert (schedule.last_epoch, schedule.get_last_lr()) == (1, [1])


def test_plateaus():
    detector = optim.DetectMetricPlateau(patience=1)
    schedule = lr_scheduler.ReduceLROnPlateau(optim.SGD([parameter()], 1), patience=1)
    for loss, is_plateau in ((2, False), (ht.tensor(2.0), False), (3, True)):
        assert detector.test_if_improving(loss) is is_plateau
        schedule.step(loss)
    assert (detector.best, schedule.get_last_lr()) == (2, [0.1])


def test_all_ranks_skip_an_overflow(device):
    x = nn.Parameter(ht.tensor(START))
    sgd, scaler = optim.SGD([x], 1), optim.GradScaler(init_scale=8)
    for factor, steps in ((ht.inf if ht.MPI_WORLD.rank == 0 else 1, False), (1, True)):
        sgd.zero_grad()
        scaler.scale(x.sum() * factor).backward()
        assert scaler.step(sgd) is steps
        scaler.update()
    assert (x.tolist(), scaler.get_scale()) == ([0, -3, 2], 4)


def test_clipping(device):
    x = parameter()
    x.grad = ht.tensor([3, 0, -4], ht.float64)
    assert nn.utils.clip_grad_norm_(x, 2.5).item() == pytest.approx(5)
    nn.utils.clip_grad_value_([x], 1.75)
    assert x.grad.tolist() == pytest.approx([1.5, 0, -1.75])


def test_a_captured_step_equals_the_plain_one(device):
    def train(wrap):
        x, seen = parameter(), []
        adam = optim.Adam([x], 0.1)
        schedule = lr_scheduler.LambdaLR(adam, lambda n: 1 / (1 + n))

        @wrap
        def step(target):
            adam.zero_grad()
            loss = ((x - target) ** 2).sum()
            loss.backward()
            adam.step()
            schedule.step()
            ht.outside_capture(lambda: seen.append(loss.item()))
            return loss, -loss

        return [step(ht.tensor(float(n), ht.float64))[1].item() for n in range(6)] + seen, step

    results, step = train(ht.capture)
    assert results == pytest.approx(train(lambda step: step)[0])
    assert (step.replays > 0) == (device is not ht.cpu)


def test_a_group_cannot_turn_off_what_the_optimizer_does():
    group = {"params": [parameter()], "decoupled_weight_decay": False}
    optim.Adam([group])
    with pytest.raises(ValueError, match="decoupled_weight_decay"):
        optim.AdamW([group])


def test_daso_prints_a_split_array(capsys):
    daso = optim.DASO(optim.SGD([parameter()], lr=0.1), 1, verbose=True)
    daso.print0(ht.arange(5, split=0))
    assert ("0, 1, 2, 3, 4" in capsys.readouterr().out) == (ht.MPI_WORLD.rank == 0)


def test_a_parameter_in_the_place_of_a_transient_buffer_is_saved():
    module = nn.Module()
    module.register_buffer("w", ht.tensor(START), persistent=False)
    module.w = parameter()
    assert list(module.state_dict()) == ["w"]
