import numpy as np
import pytest
import torch
from torch.nn import functional as F

from dueling.layers import PoolRowsAndColumns, Standardise, to_patches
from dueling.precision import MasterWeights, place
from dueling.sparse import SparseImages
from DuelingDeepQNetwork import DuelingDeepQNetwork

CPU = torch.device("cpu")


def test_aggregation_subtracts_each_states_own_mean_advantage():
    network = DuelingDeepQNetwork((2,), 3, hidden=(2,))
    weights = {
        "centre": [0, 0],
        "torso.0.median": [0, 0],
        "torso.0.spread": [1, 1],
        "torso.1.weight": [[1, 0], [0, 1]],
        "torso.1.bias": [0, 0],
        "value.weight": [[10, 20]],
        "value.bias": [1],
        "advantage.weight": [[1, 0], [2, 0], [6, 30]],
        "advantage.bias": [0, 0, 0],
    }
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    # V is 11 and 21. A is (1, 2, 6) with mean 3, and (0, 0, 30) with mean 10.
    assert network(torch.eye(2)).tolist() == [[9, 10, 14], [11, 11, 41]]


def plain_q_values(weights, frames):
    """The textbook network, in float32, with an ordinary 8×8 convolution of stride 4."""
    x = (frames.float() - weights["centre"]) * 4 / 255
    x = x - 0.75 * x.mean(dim=1, keepdim=True)
    for layer, stride in ((0, 4), (2, 2), (4, 1)):
        x = F.conv2d(x, weights[f"torso.{layer}.weight"], weights[f"torso.{layer}.bias"], stride)
        x = x.relu()
    x = x.movedim(1, -1).flatten(1)
    for layer in (7, 10):
        x = x @ weights[f"torso.{layer}.weight"].T + weights[f"torso.{layer}.bias"]
        x = ((x - x.mean(1, True)) / (x.var(1, correction=0, keepdim=True) + 1e-5).sqrt()).relu()
    value = x @ weights["value.weight"].T + weights["value.bias"]
    advantages = x @ weights["advantage.weight"].T + weights["advantage.bias"]
    return value + advantages - advantages.mean(1, True)


@pytest.mark.parametrize(
    ("dtype", "q_error", "gradient_error"),
    [(torch.float32, 1e-4, 1e-2), (torch.bfloat16, 0.03, 0.25)],
)
@pytest.mark.parametrize("changed", [0, 0.0003, 0.003, 1])  # sparse for 3, 2, 1 and 0 layers
@pytest.mark.parametrize("centred", [True, False])
def test_fast_network_and_its_gradients_match_a_plain_one(
    dtype, q_error, gradient_error, changed, centred, monkeypatch
):
    monkeypatch.setattr("dueling.sparse.FEWEST_UNCENTRED", 3)
    torch.manual_seed(0)
    network = DuelingDeepQNetwork((4, 84, 84), 6, layer_norm=True, pixel_scale=4, still_scale=0.25)
    background = torch.randint(256, (84, 84), dtype=torch.uint8)
    network.centre.copy_(background * centred)
    for layer in (0, 2, 4):  # so that the background does not stay zero
        torch.nn.init.normal_(network.torso[layer].bias, std=0.1)
    weights = {name: w.clone().requires_grad_() for name, w in network.state_dict().items()}
    assert weights["torso.0.weight"].shape == (32, 4, 8, 8)
    assert weights["torso.7.weight"].shape == (1024, 3136)
    frames, mix = torch.randint(256, (5, 4, 84, 84), dtype=torch.uint8), torch.randn(5, 6)
    frames = frames.where(torch.rand(frames.shape) < changed, background)
    place(network, CPU, dtype)
    assert isinstance(network.prepare(frames), SparseImages) == (
        changed < 1 and dtype != torch.bfloat16
    )

    fast, plain = network(frames), plain_q_values(weights, frames)
    (fast * mix).sum().backward()
    (plain * mix).sum().backward()
    assert fast.dtype == torch.float32
    assert (fast - plain).norm() < q_error * plain.norm()
    for name, weight in network.named_parameters():
        expected = weights[name].grad
        assert (weight.grad - expected).norm() <= gradient_error * expected.norm(), name


def plain_profiles(weights, frames):
    x = (frames - weights["centre"]) * 4 / 255
    x = F.conv2d(x, weights["torso.0.weight"], stride=4).relu()
    features = []
    for axis, profile in enumerate((x.sum(3), x.sum(2))):
        kernel = weights[f"torso.2.kernels.{axis}.weight"].unflatten(1, (11, -1)).transpose(1, 2)
        bias = weights[f"torso.2.kernels.{axis}.bias"]
        features.append(F.conv1d(profile / 2, kernel, bias, stride=2, padding=5).relu())
    found = torch.cat(features, dim=1)
    return 3 * torch.cat([found.mean(2), (found * (torch.arange(10) / 4.5 - 1)).mean(2)], dim=1)


@pytest.mark.parametrize("changed", [0, 0.001, 1])
@pytest.mark.parametrize("centred", [True, False])
def test_profiles_and_their_gradients_match_plain_convolutions(changed, centred):
    torch.manual_seed(0)
    network = DuelingDeepQNetwork(
        (4, 84, 84), 2, channels=(3, 4, 5), hidden=(), pixel_scale=4, profiles=True
    )
    background = torch.randint(256, (84, 84), dtype=torch.uint8)
    network.centre.copy_(background * centred)
    weights = {name: w.clone().requires_grad_() for name, w in network.state_dict().items()}
    frames, mix = torch.randint(256, (16, 4, 84, 84), dtype=torch.uint8), torch.randn(16, 18)
    frames = frames.where(torch.rand(frames.shape) < changed, background)
    assert isinstance(network.prepare(frames), SparseImages) == (changed < 1)

    ours, plain = network.torso(network.prepare(frames)), plain_profiles(weights, frames)
    ((ours + plain) * mix).sum().backward()
    assert (ours - plain).norm() <= 1e-4 * plain.norm()
    for name, weight in network.torso.named_parameters("torso"):
        expected = weights[name].grad
        assert (weight.grad - expected).norm() <= 1e-2 * expected.norm(), name


def test_sparse_sums_count_the_background():
    images = SparseImages(
        np.array([[[0, 1, 0], [0, 0, 0]]], bool), torch.tensor([[1.0], [5]]), True
    )
    assert [sums.flatten().tolist() for sums in images.sums()] == [[7, 3], [2, 6, 2]]


@pytest.mark.parametrize(
    "edit",
    [
        lambda network: network.torso.__setitem__(1, torch.nn.GroupNorm(2, 4)),
        lambda network: network.torso.insert(2, torch.nn.Conv2d(4, 4, 3, padding=1)),
        lambda network: network.torso.insert(2, torch.nn.Conv2d(4, 4, 1, groups=2)),
        lambda network: network.torso[2].register_forward_hook(lambda _, __, out: out.flip(2)),
        lambda network: network.centre.add_(0.5),
    ],
)
def test_an_edited_network_sees_bytes_as_it_sees_floats(edit):
    torch.manual_seed(0)
    network = DuelingDeepQNetwork((4, 84, 84), 2, channels=(4, 4, 4), hidden=(8,))
    edit(network)
    frames = (torch.rand(16, 4, 84, 84) < 0.0003).byte() * 255
    assert isinstance(network.prepare(frames), SparseImages)
    assert torch.allclose(network(frames), network(frames.float()), atol=1e-6)


def test_bytes_and_floats_give_the_same_patches():
    frames = torch.randint(256, (3, 4, 84, 84), dtype=torch.uint8)
    frames[0] = 255  # NaN when read as wider words, which must not matter
    assert torch.equal(to_patches(frames).float(), to_patches(frames.float()))


def test_preparing_twice_or_not_at_all_changes_nothing():
    network = DuelingDeepQNetwork((4, 84, 84), 2, channels=(4, 4, 4), hidden=(8,))
    network.centre.fill_(9)
    frames = torch.rand(2, 4, 84, 84) * 255
    before = frames.clone()
    assert torch.equal(network(network.prepare(frames)), network(frames))
    assert torch.equal(frames, before)


def test_updates_too_small_for_bfloat16_add_up_in_the_masters():
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(layer.weight)
    place(layer, CPU, torch.bfloat16)
    masters = MasterWeights(layer)
    optimizer = torch.optim.SGD(masters.weights, lr=2**-12)
    for _ in range(1024):
        masters.backward(layer.weight.sum())
        optimizer.step()
        masters.copy_to_network()
    assert layer.weight.dtype == torch.bfloat16
    assert layer.weight.item() == 0.75


def test_pooling_worked_by_hand():
    features = torch.tensor([[[[1.0, 2, 3], [6, 5, 0]]]])
    assert PoolRowsAndColumns()(features).tolist() == [[6, 5, 3, 3, 6, 3 * 6]]


def test_vectors_are_standardised_without_making_rare_or_constant_numbers_loud():
    layer = Standardise(3)
    layer.calibrate(torch.tensor([[10.0, 0, 7], [12, 0, 7], [16, 1, 7]]))
    assert layer(torch.tensor([[10.0, 1, 9]])).tolist() == [[-0.5, 1, 2]]
