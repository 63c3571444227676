import gc
import weakref

import hearth as ht
import numpy as np
import pytest
from hearth import nn
from hearth.autograd import Function
from hearth.utils.checkpoint import checkpoint, is_recomputing


class ScaledProduct(Function):
    @staticmethod
    def forward(ctx, a, factor, b):
        ctx.save_for_backward(a, None, b)
        ctx.factor = factor
        sign = ht.sign(a)
        ctx.mark_non_differentiable(sign)
        return factor * a * b, "note", sign, a.argmax()

    @staticmethod
    def backward(ctx, gradient, *others):
        a, _, b = ctx.saved_tensors
        assert ctx.needs_input_grad == (True, False, False)
        assert len(others) == 3
        return ctx.factor * gradient * b, None, ctx.factor * gradient * a


class Exp(Function):
    @staticmethod
    def forward(x):
        return x.exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0]


def leaf():
    return ht.tensor([1.0, 2.0], requires_grad=True)


def with_backward(rule):
    return type("Custom", (Function,), {"forward": lambda ctx, x: x, "backward": rule})


def test_any_arguments_and_results(device):
    a = leaf()
    y, note, sign, position = ScaledProduct.apply(a, 3, ht.tensor([4.0, 5.0]))
    assert (y.tolist(), note, sign.requires_grad, position.item()) == ([12, 30], "note", False, 1)
    y.sum().backward()
    assert a.grad.tolist() == [12, 15]


def test_a_retained_graph_runs_twice(device):
    x = leaf()
    total = Exp.apply(x).sum()
    total.backward(retain_graph=True)
    total.backward()
    np.testing.assert_allclose(x.grad.numpy(), 2 * np.exp([1, 2]), rtol=1e-6)


def test_a_changed_saved_tensor_is_an_error():
    b = ht.tensor([4.0, 5.0])
    y = ScaledProduct.apply(leaf(), 3, b)[0]
    b += 1
    with pytest.raises(ValueError, match="ScaledProduct"):
        y.sum().backward()


@pytest.mark.parametrize(
    ("error", "rule"),
    [
        (ZeroDivisionError, lambda ctx, gradient: 1 / 0),
        (TypeError, lambda ctx, gradient: "asdf"),
        (ValueError, lambda ctx, gradient: (gradient, gradient)),
        (ValueError, lambda ctx, gradient: gradient[:1]),
    ],
)
def test_a_bad_backward_raises(error, rule):
    with pytest.raises(error):
        with_backward(rule).apply(leaf()).sum().backward()


def test_a_function_takes_no_dndarray():
    with pytest.raises(TypeError, match="Tensors"):
        Exp.apply(ht.ones(3))


def test_a_checkpoint_changes_nothing(device):
    def run(call):
        ht.random.seed(1)
        net = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
        call(net, ht.random.randn(6, 3).larray).square().sum().backward()
        return [x.tolist() for x in (*(p.grad for p in net.parameters()), *net.buffers())]

    assert run(checkpoint) == run(lambda net, x: net(x))


def test_a_checkpoint_takes_nested_and_split_arrays(device):
    calls = []

    def function(pair, *, power):
        calls.append(is_recomputing())
        return {"total": ht.sum(pair[0] ** power), "own": pair[1].exp(), "power": power}

    x = ht.arange(5.0, split=0).requires_grad_()
    result = checkpoint(function, [x, leaf()], power=3, use_reentrant=False)
    result["total"].backward()
    assert (result["power"], calls) == (3, [False, True])
    np.testing.assert_allclose(x.grad.numpy(), 3 * np.arange(5) ** 2, rtol=1e-6)


def test_a_dropped_graph_frees_what_it_held():
    net = nn.Linear(2, 2)
    y = Exp.apply(checkpoint(net, leaf()))
    alive = weakref.ref(net)
    del net
    assert alive() is not None
    del y
    gc.collect()
    assert alive() is None
