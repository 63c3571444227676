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


def test_a_group_cannot_turn_off_what_its_optimizer_has_on():
    parameters = list(nn.Linear(1, 1).parameters())
    with pytest.raises(ValueError, match="decoupled_weight_decay"):
        ht.optim.AdamW(parameters).param_groups[0]["decoupled_weight_decay"] = False
    ht.optim.Adam(parameters).param_groups[0]["decoupled_weight_decay"] = False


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


def test_common_names(device):
    chosen = ht.device("cpu" if device is ht.cpu else "cuda")
    assert chosen is device is ht.device(chosen.type)
    assert ht.cuda.is_available() or device is ht.cpu
    ht.manual_seed(5)
    assert ht.random.get_state()["seed"] == 5
    assert ht.utils.data.datatools.DataLoader is ht.utils.data.DataLoader
    with ht.inference_mode():
        with ht.enable_grad():
            assert ht.is_grad_enabled()
        assert not ht.is_grad_enabled()


METHODS = [
    lambda x: x.add(x, alpha=2).sub(x.sign(), alpha=0.5).neg(),
    lambda x: x.clone().add_(x, alpha=2).sub_(1, alpha=3),
    lambda x: x.clone().clamp_(-1, 2.5),
    lambda x: x.clone().masked_fill_(x[0] > 0, 7),
    lambda x: x.softmax(1) * x.log_softmax(0),
    lambda x: x.split([1, 0, 2], 1)[2].cumsum(1),
    lambda x: x.unbind(1)[1].expand_as(x.t()),
    lambda x: x.mm(x.t()) + x.new_ones(2, 2) + x.new_zeros((2,)) + x.new_full((1,), 3),
    lambda x: x.topk(2, 1, True, True)[0] * x.argsort(1, True)[:, :2].type_as(x),
    lambda x: x.gather(1, x[:1, :2].argsort()),
]


@pytest.mark.parametrize("method", METHODS)
def test_methods_match_pytorchs(device, method):
    torch = pytest.importorskip("torch")
    results = []
    for library in (ht, torch):
        x = library.tensor([[1.0, -2.0, 3.0], [0.5, 4.0, -6.0]], requires_grad=True)
        y = method(x)
        y.square().sum().backward()
        results.append((tuple(y.shape), y.flatten().tolist() + x.grad.flatten().tolist()))
    assert results[0] == (results[1][0], pytest.approx(results[1][1], rel=1e-4, abs=1e-5))


def test_an_activation_overwrites_only_what_nothing_else_sees(device):
    relu = ht.nn.functional.relu
    x = ht.tensor([-1.0, 2.0], requires_grad=True)
    named, listed = x * 1, [x * 1]
    results = [relu(named), relu(named[:]), relu(listed[0]), *map(relu, listed), relu(x * 1)]
    assert [y.tolist() for y in results] == [[0, 2]] * 5
    assert named.tolist() == listed[0].tolist() == [-1, 2]
    # The derivative of exp needs the value that relu is given.
    ht.nn.functional.tanh(ht.exp(x)).sum().backward()
    assert ht.allclose(x.grad, ht.exp(x) / ht.cosh(ht.exp(x)) ** 2, atol=1e-5)
