import copy
import math
from pathlib import Path

import hearth as ht
import numpy as np
import pytest
from hearth import nn
from hearth.nn import functional as F


def drawn(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.detach().numpy(), expected, rtol=1e-7, atol=1e-9)


def case(name, *inputs, **options):
    """Inputs are shapes or arrays. `args` are the layer's positional arguments."""
    return pytest.param(name, options.pop("args", ()), options, inputs, id=name)


LINE, IMAGE, VOLUME = (2, 4, 9), (2, 4, 7, 6), (2, 4, 5, 4, 6)
ROWS, TOKENS = (5, 4), (5, 2, 8)
LABELS = np.array([0, 3, 1, 1, 2])
CHANCES = 1 / (1 + np.exp(drawn(*ROWS, seed=5)))
WEIGHTS = np.array([0.5, 1, 2, 3])
PLAIN = ["ReLU", "ReLU6", "SiLU", "Mish", "Sigmoid", "Tanh", "GELU", "Identity", "Flatten"]
PLAIN += ["LeakyReLU", "ELU", "Softplus", "Hardtanh", "PReLU"]

CASES = [
    *(case(name, IMAGE) for name in PLAIN),
    case("GELU", ROWS, args=["tanh"]),
    case("LeakyReLU", ROWS, args=[0.3]),
    case("ELU", ROWS, args=[0.3]),
    case("Softplus", ROWS, args=[2, 1]),
    case("Hardtanh", ROWS, args=[-0.3, 0.5]),
    case("PReLU", IMAGE, args=[4, 0.1]),
    case("Softmax", IMAGE, dim=1),
    case("LogSoftmax", IMAGE, dim=-1),
    case("Linear", LINE, args=[9, 3]),
    case("Linear", LINE, args=[9, 3, False]),
    case("Embedding", LABELS, args=[4, 3, -1]),
    case("Conv1d", LINE, args=[4, 6, 3, 2, 1, 2, 2]),
    case("Conv2d", IMAGE, args=[4, 6, (3, 2), (2, 1), (0, 1)], bias=False),
    case("Conv2d", IMAGE, args=[4, 6, (3, 5)], padding="same"),
    case("Conv2d", IMAGE, args=[4, 6, (2, 3)], padding="same"),
    case("Conv2d", IMAGE, args=[4, 6, 3], padding=(2, 1), padding_mode="reflect"),
    case("Conv2d", IMAGE, args=[4, 6, (2, 3)], padding="same", padding_mode="circular"),
    case("Conv3d", VOLUME, args=[4, 2, (2, 3, 1)], padding="valid"),
    case("ConvTranspose1d", LINE, args=[4, 6, 3, 2, 1, 1, 2]),
    case("ConvTranspose2d", IMAGE, args=[4, 2, (3, 2), (2, 1)], dilation=2),
    case("ConvTranspose3d", VOLUME, args=[4, 2, 2], stride=(1, 2, 1)),
    case("MaxPool2d", IMAGE, args=[(3, 2), 2, (1, 0), 1, False, True]),
    case("AvgPool2d", IMAGE, args=[3, (2, 1), 1, True, False]),
    case("AdaptiveAvgPool2d", IMAGE, args=[(None, 2)]),
    *(
        case(f"{kind}{axes}d", shape, args=arguments)
        for axes, shape in enumerate((LINE, IMAGE, VOLUME), 1)
        for kind, arguments in {
            "MaxPool": [2],
            "AvgPool": [2],
            "AdaptiveMaxPool": [3],
            "AdaptiveAvgPool": [3],
            "BatchNorm": [4],
            "ZeroPad": [1],
            "ConstantPad": [(1, 2) * axes, 0.5],
            "ReflectionPad": [2],
            "ReplicationPad": [2],
            "CircularPad": [2],
        }.items()
    ),
    case("Upsample", IMAGE, scale_factor=2),
    case("Upsample", IMAGE, size=9, mode="bilinear", align_corners=True),
    case("BatchNorm1d", ROWS, args=[4, 1e-3, None]),
    case("BatchNorm1d", ROWS, args=[4], affine=False, track_running_stats=False),
    case("LayerNorm", IMAGE, args=[(7, 6), 1e-3], bias=False),
    case("RMSNorm", IMAGE, args=[6]),
    case("GroupNorm", IMAGE, args=[2, 4]),
    case("MultiheadAttention", TOKENS, TOKENS, TOKENS, args=[8, 2]),
    case(
        "MultiheadAttention",
        (2, 5, 8),
        (2, 3, 4),
        (2, 3, 6),
        args=[8, 2],
        kdim=4,
        vdim=6,
        batch_first=True,
    ),
    case("TransformerEncoderLayer", TOKENS, np.triu(np.ones((5, 5), bool), 1), args=[8, 2, 6, 0]),
    case("TransformerEncoderLayer", TOKENS, args=[8, 2, 6, 0, "gelu"], norm_first=True),
    case("MSELoss", ROWS, ROWS),
    case("L1Loss", ROWS, ROWS, reduction="sum"),
    case("SmoothL1Loss", ROWS, ROWS, beta=0.5),
    case("HuberLoss", ROWS, ROWS, args=["none", 0.5]),
    case("KLDivLoss", ROWS, CHANCES, reduction="batchmean"),
    case("CrossEntropyLoss", ROWS, LABELS, weight=WEIGHTS, ignore_index=3, label_smoothing=0.1),
    case("NLLLoss", ROWS, LABELS, weight=WEIGHTS, ignore_index=1),
    case("BCELoss", CHANCES, 1 - CHANCES, weight=WEIGHTS),
    case("BCEWithLogitsLoss", ROWS, CHANCES, weight=WEIGHTS, pos_weight=4 - WEIGHTS),
]


def made(library, name, args, options):
    options = {k: library.tensor(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    return getattr(library.nn, name)(*args, **options).double()


def results(library, layer, inputs):
    """Of a pass in training and one in evaluation, with the gradients and the state."""
    inputs = [
        library.tensor(drawn(*x, seed=k), requires_grad=True)
        if isinstance(x, tuple)
        else library.tensor(x)
        for k, x in enumerate(inputs)
    ]
    found = []
    for training in (True, False):
        outputs = layer.train(training)(*inputs)
        found += outputs if isinstance(outputs, tuple) else [outputs]
    if found[0].requires_grad:
        found[0].backward(library.tensor(drawn(*found[0].shape, seed=9)))
    found += [x.grad for x in (*inputs, *layer.parameters()) if x.requires_grad]
    return [*found, *layer.state_dict().values()]


def fingerprint(library, name, args, options, inputs):
    """A random weighted sum of each result, with random parameters."""
    layer = made(library, name, args, options)
    with library.no_grad():
        for k, parameter in enumerate(layer.parameters()):
            parameter.copy_(library.tensor(drawn(*parameter.shape, seed=20 + k)))
    found = [x.detach().numpy() for x in results(library, layer, inputs)]
    return [float(np.sum(x * drawn(*x.shape, seed=10))) for x in found]


@pytest.mark.parametrize("number", range(len(CASES)), ids=[each.id for each in CASES])
def test_matches_what_pytorch_gave(device, number):
    recorded = Path(__file__).parents[1] / "recorded/python_layers.txt"
    lines = [line for line in recorded.read_text().splitlines() if not line.startswith("#")]
    name, *values = lines[number].split()
    assert (name, len(lines)) == (CASES[number].id, len(CASES)), "run record_python_layers.py"
    found = fingerprint(ht, *CASES[number].values)
    np.testing.assert_allclose(found, [float(x) for x in values], rtol=1e-7, atol=1e-9)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("name", "args", "options", "inputs"), CASES)
def test_matches_pytorch(device, name, args, options, inputs):
    torch = pytest.importorskip("torch")
    ours, theirs = made(ht, name, args, options), made(torch, name, args, options)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(theirs.state_dict())
    for a, b in zip(results(ht, ours, inputs), results(torch, theirs, inputs), strict=True):
        assert a.shape == b.shape
        assert_close(a, b.detach().numpy())


@pytest.mark.parametrize(("name", "args", "options", "inputs"), CASES)
def test_a_copy_gives_the_same(device, name, args, options, inputs):
    layer = made(ht, name, args, options)
    twin = copy.deepcopy(layer)
    assert repr(twin) == repr(layer)
    for a, b in zip(results(ht, layer, inputs), results(ht, twin, inputs), strict=True):
        assert_close(a, b.detach().numpy())


def test_a_small_network_matches_numpy(device):
    conv, head = nn.Conv2d(4, 3, (3, 2), stride=(2, 1)), nn.Linear(6, 4)
    net = nn.Sequential(conv, nn.ReLU(), nn.MaxPool2d((3, 2)), nn.Flatten(), head).double()
    x = drawn(*IMAGE)
    w, b, v, c = (p.detach().numpy() for p in net.parameters())
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 2), (2, 3))[:, :, ::2]
    hidden = np.maximum(np.einsum("nchwij,ocij->nohw", windows, w) + b[:, None, None], 0)
    logits = hidden[..., :4].reshape(2, 3, 3, 2, 2).max((2, 4)).reshape(2, 6) @ v.T + c
    chances = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)

    loss = nn.CrossEntropyLoss()(net(ht.tensor(x)), ht.tensor([1, 3]))
    loss.backward()
    assert_close(loss, -np.log(chances[[0, 1], [1, 3]]).mean())
    assert_close(head.bias.grad, (chances - np.eye(4)[[1, 3]]).mean(0))


def test_attention_matches_numpy(device):
    layer = nn.MultiheadAttention(8, 1, bias=False).double()
    x = drawn(5, 8)
    q, k, v = np.split(x @ layer.in_proj_weight.detach().numpy().T, 3, 1)
    weights = np.tril(np.exp(q @ k.T / math.sqrt(8)))
    weights /= weights.sum(1, keepdims=True)
    expected = weights @ v @ layer.out_proj.weight.detach().numpy().T
    tokens = ht.tensor(x)
    assert_close(layer(tokens, tokens, tokens, is_causal=True)[1], weights)
    fused, nothing = layer(tokens, tokens, tokens, need_weights=False, is_causal=True)
    assert_close(fused, expected)
    assert nothing is None


def test_an_encoder_has_copies_of_its_layer():
    layer = nn.TransformerEncoderLayer(8, 2, 6, dropout=0)
    encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(8))
    assert len(list(encoder.parameters())) == 2 * len(list(layer.parameters())) + 2
    x = ht.tensor(drawn(*TOKENS), ht.float32)
    assert encoder(x).tolist() == encoder.norm(layer(layer(x))).tolist()


def test_a_seed_gives_the_weights_of_the_cpp_layers(device):
    ht.random.seed(3)
    layers = [
        nn.Embedding(5, 8, 0),
        nn.Conv2d(2, 3, 2),
        nn.ConvTranspose1d(2, 3, 2),
        nn.MultiheadAttention(8, 2, kdim=4),
        nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 6), 2),
        nn.Linear(3, 2),
    ]
    sums = [sum(p.double().sum().item() for p in layer.parameters()) for layer in layers]
    in_cpp = [6.716263, 1.270557, -0.1185, -0.481814, 29.428325, 0.03288]
    assert sums == pytest.approx(in_cpp, abs=1e-5)


def test_batch_norm_adds_and_rectifies(device):
    x, shortcut = drawn(*ROWS), drawn(*ROWS, seed=1)
    norm = nn.BatchNorm1d(4, relu=True).double()
    expected = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5) + shortcut
    assert_close(norm(ht.tensor(x), ht.tensor(shortcut)), np.maximum(expected, 0))
    assert_close(norm.running_var, 0.9 + 0.1 * x.var(0, ddof=1))
    assert norm.num_batches_tracked.item() == 1


def test_sync_batch_norm_sees_all_ranks(device):
    x = drawn(3, 4)
    net = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.BatchNorm1d(4)).double())
    y = ht.array(net(ht.array(x, split=0).larray).detach(), is_split=0)
    assert_close(y, (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5))
    assert_close(net[0].running_mean, 0.1 * x.mean(0))


def test_layers_read_their_attributes_at_each_call():
    table, head = nn.Embedding(5, 3), nn.Linear(3, 5, bias=False)
    head.weight = table.weight
    net = nn.Sequential(table, head, nn.Dropout(1))
    assert list(net.parameters()) == [table.weight]
    assert not net(ht.tensor([1])).any()
    net[2].p = 0
    assert net(ht.tensor([1])).tolist() == F.linear(table.weight[1:2], table.weight).tolist()


def test_a_transposed_convolution_takes_an_output_size():
    layer = nn.ConvTranspose2d(1, 1, 3, stride=2)
    assert layer(ht.ones((1, 1, 2, 2)).larray, output_size=(5, 6)).shape == (1, 1, 5, 6)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_channel_dropout_drops_whole_channels(axes):
    y = getattr(nn, f"Dropout{axes}d")()(ht.ones((4, 16) + (2,) * axes).larray).flatten(2).numpy()
    assert set(y.flat) == {0, 2}
    assert (y == y[..., :1]).all()


def test_augmentation(device):
    images = ht.tensor(drawn(*IMAGE))
    assert_close(F.random_horizontal_flip(images, 1), drawn(*IMAGE)[..., ::-1])
    cropped = F.random_crop(ht.ones((64, 1, 4, 4)).larray, (1, 0))
    assert set(cropped.sum((1, 2, 3)).tolist()) == {12, 16}


@pytest.mark.parametrize(
    ("name", "options", "deviation"),
    [
        ("uniform_", {"a": -1}, 1 / math.sqrt(3)),
        ("normal_", {"std": 3}, 3),
        ("trunc_normal_", {"std": 0.02}, 0.02),
        ("xavier_uniform_", {"gain": 2}, 2 * math.sqrt(2 / 500)),
        ("xavier_normal_", {}, math.sqrt(2 / 500)),
        ("kaiming_uniform_", {"a": 1}, math.sqrt(1 / 400)),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "conv2d"}, math.sqrt(1 / 100)),
    ],
)
def test_initialisers(device, name, options, deviation):
    weight = nn.Linear(400, 100).weight
    assert getattr(nn.init, name)(weight, **options) is weight
    assert weight.std().item() == pytest.approx(deviation, rel=0.02)


@pytest.mark.parametrize(
    ("error", "word", "call"),
    [
        (TypeError, "in_features", lambda x: nn.Linear(2.5, 3)),
        (TypeError, "weight", lambda x: F.linear(x, "asdf")),
        (TypeError, "DNDarray", lambda x: F.gelu(ht.ones(3))),
        (TypeError, "stride", lambda x: F.max_pool2d(x, 2, "asdf")),
        (ValueError, "kernel_size", lambda x: F.max_pool2d(x, (2, 2, 2))),
        (ValueError, "kernel_size", lambda x: nn.Conv2d(1, 1, 0)),
        (ValueError, "groups", lambda x: nn.Conv2d(3, 4, 1, groups=2)),
        (ValueError, "stride", lambda x: nn.Conv2d(1, 1, 3, 2, "same")(x)),
        (ValueError, "reduction", lambda x: F.mse_loss(x, x, reduction="asdf")),
        (ValueError, "return_indices", lambda x: nn.MaxPool2d(2, return_indices=True)),
        (ValueError, "p must", lambda x: nn.Dropout(2)),
        (ValueError, "BatchNorm1d", lambda x: nn.BatchNorm1d(1)(x)),
        (ValueError, "num_heads", lambda x: nn.MultiheadAttention(8, 3)),
        (ValueError, "mode", lambda x: nn.init.kaiming_normal_(x, mode="asdf")),
    ],
)
def test_bad_arguments_are_named(error, word, call):
    with pytest.raises(error, match=word):
        call(ht.ones((1, 1, 4, 4)).larray)
