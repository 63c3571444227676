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


def test_gather_and_masked_fill_keep_shape_and_dtype(device):
    x = ht.tensor([[1, 2, 3], [4, 5, 6]])
    assert x.gather(1, ht.tensor([[2, 0]])).tolist() == [[3, 1]]
    assert x.gather(-2, ht.tensor([[1], [0], [1]])).tolist() == [[4], [1], [4]]
    with pytest.raises(ValueError, match="does not fit"):
        x[:1].gather(1, ht.tensor([[0], [1]]))
    assert x.masked_fill(x > 1, 0.0).dtype is ht.int64


def test_a_rank_without_samples_can_view_its_batch(device):
    net = nn.Linear(6, 1)
    optimizer = ht.optim.DataParallelOptimizer(ht.optim.SGD(net.parameters()))
    model = nn.DataParallel(net, None, optimizer)
    x = ht.ones((1, 2, 3), split=0).larray
    model(x.view(x.size(0), -1)).mean().backward()
    assert net.weight.grad.tolist() == [[1.0] * 6]
    assert x[:0].view(0, -1, 2).shape == (0, 3, 2)


def test_a_mode_holds_within_a_decorated_generator():
    @ht.no_grad()
    def modes():
        received = yield ht.is_grad_enabled()
        try:
            yield received, ht.is_grad_enabled()
        except KeyError:
            yield ht.is_grad_enabled()

    steps = modes()
    assert (next(steps), ht.is_grad_enabled()) == (False, True)
    assert (steps.send(1), steps.throw(KeyError()), list(steps)) == ((1, False), False, [])


def test_appending_to_a_slice_replaces_nothing():
    layers = [nn.ReLU(), nn.Tanh(), nn.Sigmoid(), nn.GELU()]
    assert list(nn.Sequential(*layers[:3])[1:].append(layers[3])) == layers[1:]


@pytest.mark.parametrize("name", ["maximize", "decoupled_weight_decay"])
def test_a_group_refuses_what_would_have_no_effect(name):
    parameters = list(nn.Linear(1, 1).parameters())
    with pytest.raises(ValueError, match=name):
        ht.optim.Adam([{"params": parameters, name: True}])
    with pytest.raises(ValueError, match=name):
        ht.optim.Adam(parameters).param_groups[0][name] = True


def test_a_loss_of_arrays_shows_the_way_out():
    x = ht.ones((4, 2), split=0)
    for loss in (nn.MSELoss(), nn.functional.cross_entropy):
        with pytest.raises(TypeError, match=r"input cannot be a DNDarray; use its larray"):
            loss(x, x)


def test_replicated_arrays_become_parameters_and_buffers(device):
    net = nn.Module()
    net.weight = nn.Parameter(ht.zeros(2))
    net.register_buffer("mask", ht.tril(ht.ones((2, 2))))
    assert (net.mask + net.weight).tolist() == [[1, 0], [1, 1]]
    with pytest.raises(ValueError, match="split array"):
        nn.Parameter(ht.zeros(2, split=0))
