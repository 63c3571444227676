import copy
import gc
import pickle
import weakref

import hearth as ht
import numpy as np
import pytest
from hearth import nn


class Scale(nn.Module):
    def __init__(self, *values):
        super().__init__()
        self.weight = nn.Parameter(ht.tensor(values or (1.0, 2.0)))
        self.register_parameter("bias", None)
        self.register_buffer("calls", ht.tensor(0))
        self.register_buffer("cache", ht.tensor([0.5]), persistent=False)

    def forward(self, x, *, shift=0):
        self.calls += 1
        return x * self.weight + shift

    def extra_repr(self):
        return f"size={len(self.weight)}"


def test_names_and_ties():
    net = nn.Sequential({"a": Scale(), "b": nn.Sequential(Scale(), Scale())})
    net.b[1].weight = net.a.weight
    assert [name for name, _ in net.named_parameters()] == ["a.weight", "b.0.weight"]
    assert [name for name, _ in net.named_modules()] == ["", "a", "b", "b.0", "b.1"]
    paths = ("a", "b.0", "b.1")
    assert list(net.state_dict()) == [f"{p}.{n}" for p in paths for n in ("weight", "calls")]
    assert net.get_parameter("b.1.weight") is net.a.weight
    assert repr(net.b) == "Sequential(\n  (0): Scale(size=2)\n  (1): Scale(size=2)\n)"
    assert not any(module.training for module in net.eval().modules())
    for twin in (copy.deepcopy(net.float()), pickle.loads(pickle.dumps(net))):
        assert twin.b[1].weight is twin.a.weight
        assert isinstance(twin.a.weight, nn.Parameter)
        twin.a.weight.data.zero_()
        assert twin.double().a.weight.dtype is ht.float64
        assert net.a.weight.tolist() == [1, 2]
        assert net.a.weight.dtype is ht.float32


def test_refusals():
    net = Scale()
    net(ht.ones((1, 2)))
    with pytest.raises(TypeError, match="weight"):
        net.weight = ht.tensor([1.0])
    with pytest.raises(ValueError, match="taken"):
        net.register_buffer("weight", None)
    with pytest.raises(TypeError, match="int32"):
        net.to(ht.int32)
    with pytest.raises(NotImplementedError):
        nn.Module()(1)
    with pytest.raises(ValueError, match="parent"):
        net.itself = net
    del net.itself
    assert list(net.double().children()) == []


def test_loading_is_all_or_nothing(device):
    net = Scale()
    with pytest.raises(ValueError, match="shape"):
        net.load_state_dict({"weight": np.zeros(2), "calls": np.zeros(3)})
    with pytest.raises(ValueError, match="calls"):
        net.load_state_dict({"weight": np.zeros(2)})
    assert net.weight.tolist() == [1, 2]
    keys = net.load_state_dict({"weight": ht.array([3.0, 4.0], split=0), "x": 1}, strict=False)
    assert keys == (["calls"], ["x"])
    assert net.weight.tolist() == [3, 4]


def test_moving_keeps_identity(device):
    net = Scale().cpu()
    weight = net.weight
    net(ht.tensor([3.0, 4.0], device="cpu")).sum().backward()
    net.to(device, ht.float64)
    assert net.weight is weight
    assert (weight.grad.dtype, net.calls.dtype) == (ht.float64, ht.int64)
    assert weight.grad.device is net.calls.device is device


def test_hooks():
    net, x = Scale(), ht.tensor([1.0, 1.0])
    net.register_forward_pre_hook(lambda m, args, kw: (args, {"shift": 1}), with_kwargs=True)
    with net.register_forward_hook(lambda m, args, y: -y):
        assert net(x).tolist() == [-2, -3]
    net.register_forward_pre_hook(lambda m, args: args[0] * 2)
    assert net(x).tolist() == [3, 5]


def test_tables_and_attributes_agree():
    net = Scale().float()
    net._buffers["calls"] = calls = ht.tensor(5)
    weight = net._parameters.pop("weight")
    assert net.calls is calls
    assert not hasattr(net, "weight")
    net.register_buffer("weight", weight.detach())
    assert net.double().weight.dtype is ht.float64
    gone = weakref.ref(calls)
    del net, calls
    assert gone() is None


def test_containers():
    a, b, c = Scale(), Scale(), Scale()
    modules = nn.ModuleList([a, b]).insert(0, c)
    assert list(modules) == [c, a, b]
    del modules[1]
    assert dict(modules.named_children()) == {"0": c, "1": b}
    assert list(nn.Sequential(a, b, c)[1:]) == [b, c]
    named = nn.ModuleDict({"a": a, "b": b})
    assert named.pop("a") is a
    assert list(named.state_dict()) == ["b.weight", "b.calls"]
    assert [x.requires_grad for x in nn.ParameterList([ht.tensor([1.0])]).parameters()] == [True]


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("split", [None, 0])
def test_a_split_batch_sums_gradients(device, rows, split):
    net, values = Scale(), np.arange(rows * 2, dtype="float32").reshape(rows, 2)
    x = ht.array(values, split=split).requires_grad_()
    y = net(x, shift=1)
    assert y.split == split
    np.testing.assert_array_equal(y.detach().numpy(), values * [1, 2] + 1)
    y.sum().backward()
    assert net.weight.grad.tolist() == values.sum(0).tolist()
    assert x.grad.tolist() == [[1, 2]] * rows
    with pytest.raises(ValueError, match="axis 1"):
        net(ht.array(values, split=1))


def test_a_cycle_through_wrappers_is_collected():
    net = Scale()
    local = ht.optim.SGD(net.parameters())
    net.schedule = ht.optim.lr_scheduler.LambdaLR(local, lambda _, net=net: len(net.weight))
    net.wrappers = [nn.DataParallel(net, None, ht.optim.DataParallelOptimizer(local))]
    gone = weakref.ref(net)
    del net, local
    gc.collect()
    assert gone() is None


def test_a_checkpoint_writes_to_buffers_once():
    net = Scale()
    ht.utils.checkpoint.checkpoint(net, ht.tensor([3.0, 4.0])).sum().backward()
    assert (net.calls.item(), net.weight.grad.tolist()) == (1, [3, 4])
