"""The paper's switches, each against values worked out by hand, and all of them learning."""

from itertools import product

import numpy as np
import pytest
import torch
from helpers import Chain, drive, settings_for
from test_agents import agent_for
from test_memory import one_step

from dueling.envs.corridor import CELLS, Corridor
from dueling.presets import PRESETS, preset_values
from dueling.settings import Learning
from DuelingDDQNAgent import DuelingDDQNAgent
from DuelingDeepQNetwork import DuelingDeepQNetwork
from DuelingDQNAgent import DuelingDQNAgent
from ExperienceReplayMemory import PrioritizedMemory
from experiments.corridor import squared_errors

QUICK = {
    **{"gamma": 0.9, "dec_epsilon": 0.002, "min_epsilon": 0.1, "replace_count": 10},
    **{"learning_rate": 5e-3, "lr_decay_steps": 2_000, "averaging": 0.9, "n_step": 1},
}


def learns_the_chain(agent_class=DuelingDDQNAgent, **changes):
    env = Chain(8)
    agent = agent_for(env, agent_class, **QUICK | changes)
    drive(env, agent, 2_000)
    q_values = agent.player(torch.eye(3)).detach().numpy()
    assert q_values.argmax(axis=1).tolist() == [1, 1, 1]
    # Returns of several steps include the cost of exploring, which the margin allows for.
    assert q_values[:, 1] == pytest.approx([0.81, 0.9, 1], abs=0.12)


@pytest.mark.parametrize(
    ("dueling", "double", "prioritized", "n_step"), list(product([0, 1], [0, 1], [0, 1], [1, 3]))
)
def test_all_sixteen_combinations_learn(dueling, double, prioritized, n_step):
    switches = {"dueling": bool(dueling), "prioritized": bool(prioritized), "n_step": n_step}
    learns_the_chain(DuelingDDQNAgent if double else DuelingDQNAgent, **switches)


@pytest.mark.parametrize(
    "changes",
    [
        {"aggregation": "max", "optimizer": "rmsprop", "loss": "huber"},
        {"aggregation": "sum", "optimizer": "centred-rmsprop", "kaiming": False},
        {"hidden": (), "stream_hidden": (16,), "scale_gradient": True, "max_grad_norm": 0.5},
        {"prioritized": True, "priorities": "rank", "tau": 0.1, "replace_count": 1},
    ],
)
def test_the_other_switches_learn(changes):
    learns_the_chain(**changes)


@pytest.mark.parametrize(
    ("aggregation", "expected"), [("mean", [8, 9, 13]), ("max", [5, 6, 10]), ("sum", [11, 12, 16])]
)
def test_aggregations(aggregation, expected):
    network = DuelingDeepQNetwork((1,), 3, hidden=(), aggregation=aggregation)
    network.value.weight.data = torch.tensor([[10.0]])
    network.advantage.weight.data = torch.tensor([[1.0], [2], [6]])
    assert network(torch.ones(1, 1)).tolist() == [expected]


@pytest.mark.parametrize(
    ("dueling", "expected"),
    [(True, [(512, 3136), (1, 512), (512, 3136), (6, 512)]), (False, [(1024, 3136), (6, 1024)])],
)
def test_the_papers_streams_and_its_control(dueling, expected):
    network = DuelingDeepQNetwork((4, 84, 84), 6, dueling=dueling, hidden=(), stream_hidden=(512,))
    assert [weight.shape for weight in network.parameters() if weight.ndim == 2] == expected


def test_scaling_changes_the_torsos_gradient_and_nothing_else():
    gradients = []
    for scaled in (False, True):
        torch.manual_seed(0)
        sizes = {"channels": (4, 4, 4), "hidden": (), "stream_hidden": (8,)}
        network = DuelingDeepQNetwork((4, 84, 84), 3, scale_gradient=scaled, **sizes)
        network(torch.rand(2, 4, 84, 84) * 255)[:, 0].sum().backward()
        gradients.append({name: weight.grad.norm() for name, weight in network.named_parameters()})
    for name, plain in gradients[0].items():
        ratio = 2**-0.5 if name.startswith("torso") else 1
        assert gradients[1][name] / plain == pytest.approx(ratio, rel=1e-4)


@pytest.mark.parametrize(("loss", "expected"), [("huber", [0.125, 2.5]), ("squared", [0.25, 9])])
def test_losses(loss, expected):
    assert agent_for(Chain(1), loss=loss).losses(torch.tensor([0.5, -3])).tolist() == expected


@pytest.mark.parametrize(("optimizer", "share"), [("rmsprop", 0.01), ("centred-rmsprop", 0.0475)])
def test_rmsprops_first_step(optimizer, share):
    """The mean square is 1 - decay of the gradient's square. Centring takes off 0.05² more."""
    agent = agent_for(Chain(1), optimizer=optimizer, learning_rate=0.1)
    weight = agent.network.value.bias
    weight.grad = torch.tensor([3.0])
    agent.optimizer.step()
    assert weight.item() == pytest.approx(-0.1 / share**0.5, rel=1e-4)


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop", "centred-rmsprop"])
def test_a_dead_units_averages_never_become_subnormal(optimizer):
    agent = agent_for(Chain(1), optimizer=optimizer)
    weight = agent.network.value.bias
    for gradient in [1e-17] + [0.0] * 1_200:
        weight.grad = torch.tensor([gradient])
        agent.optimizer.step()
        for average in agent.optimizer.state[weight].values():
            assert not 0 < average.abs() < torch.finfo().tiny


@pytest.mark.parametrize("decay_heads", [True, False])
def test_weight_decay_may_spare_the_heads(decay_heads):
    agent = agent_for(Chain(1), learning_rate=0.1, weight_decay=2, decay_heads=decay_heads)
    for weight in agent.network.parameters():
        weight.data.fill_(1)
        weight.grad = torch.zeros_like(weight)
    agent.optimizer.step()
    means = [weight.mean().item() for weight in agent.network.parameters()]
    assert means == pytest.approx([0.8] * 2 + [0.8 if decay_heads else 1] * 4)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_gradients_are_clipped_and_their_norm_is_reported_unclipped(precision):
    norms = []
    for most in (0, 0.001):
        env = Chain(1)
        agent = agent_for(env, max_grad_norm=most, precision=precision)
        drive(env, agent, 64)
        applied = torch.cat([weight.grad.flatten() for weight in agent.masters.weights]).norm()
        norms += [agent.masters.last_update()[1], applied.item()]
    assert norms == pytest.approx([norms[0]] * 3 + [0.001], rel=1e-3)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_soft_target_moves_its_small_share_after_every_update(precision):
    env = Chain(1)
    agent = agent_for(env, tau=1e-3, replace_count=1, update_every=1, precision=precision)
    expected = agent.masters.weights[0].detach().clone()
    for steps in range(64, 90):
        expected = 0.999 * expected + 0.001 * agent.masters.weights[0].detach()
        drive(env, agent, steps)
    assert torch.allclose(next(agent.target_network.parameters()), expected, atol=1e-5, rtol=0)


def test_epsilon_can_fall_with_each_game():
    agent = agent_for(Chain(1), warmup_steps=1, dec_epsilon=0, epsilon_decay=0.5, min_epsilon=0.1)
    seen = []
    for ending in ("", "terminated", "life_lost", "truncated", "truncated", "terminated"):
        agent.store(Chain(1).step([0])._replace(**{ending: np.array([True])} if ending else {}))
        seen.append(agent.epsilon)
    assert seen == [1, 0.5, 0.5, 0.25, 0.125, 0.1]


def test_sampling_follows_the_ranks_whatever_the_errors_sizes():
    memory = PrioritizedMemory(100, (1,), np.float32, alpha=1, beta=0, priorities="rank")
    for time in range(130):
        memory.store(one_step(time))
    slots = np.flatnonzero(memory.complete)
    memory.note_errors(slots, -(0.5 ** torch.arange(100.0)))
    shares = 1 / np.arange(1, 101)

    def drawn():
        return np.bincount(memory.draw(200_000), minlength=memory.n_slots)[slots] / 200_000

    assert drawn() == pytest.approx(shares / shares.sum(), abs=0.003)
    memory.note_errors(slots[-1:], torch.tensor([0.4]))  # too few to sort again: below two others
    shares[-1] = 1 / 3
    assert drawn() == pytest.approx(shares / shares.sum(), abs=0.003)


def test_beta_rises_to_one_and_stays():
    memory = PrioritizedMemory(9, (1,), np.float32, alpha=1, beta=0.5, beta_steps=4)
    ratios = []
    for time in range(6):
        memory.store(one_step(time))
        memory.priorities.set(np.array([0, 1]), np.array([1, 256]))
        first, second = memory.gather(np.array([0, 1])).weights
        ratios.append(first / second)
    assert ratios == pytest.approx([32, 64, 128, 256, 256, 256], rel=1e-5)


NOTHING_ADDED = {
    **{"n_envs": 1, "n_step": 1, "gamma": 0.99, "final_lr_ratio": 1, "weight_decay": 0},
    **{"averaging": 0, "kaiming": False, "layer_norm": False, "centre_frames": False},
    **{"pixel_scale": 1, "still_scale": 1, "pooling": False, "profiles": False, "max_shift": 0},
    **{"life_ends_return": False, "aggregation": "mean", "channels": (32, 64, 64)},
}
ORIGINAL = NOTHING_ADDED | {
    **{"dueling": True, "hidden": (1024, 512), "stream_hidden": (), "scale_gradient": False},
    **{"optimizer": "rmsprop", "learning_rate": 1e-4, "adam_eps": 1e-8, "loss": "squared"},
    **{"batch_size": 32, "update_every": 1, "warmup_steps": 32, "max_grad_norm": 0},
    **{"epsilon": 0.6, "dec_epsilon": 1e-5, "min_epsilon": 0.1, "epsilon_decay": 1},
    **{"memory_size": 1_000, "prioritized": False, "replace_count": 1_000, "tau": 1},
    "clip_rewards": False,
}
PAPER = ORIGINAL | {
    **{"hidden": (), "stream_hidden": (512,), "scale_gradient": True, "max_grad_norm": 10},
    **{"optimizer": "centred-rmsprop", "learning_rate": 2.5e-4, "adam_eps": 0.003125},
    **{"loss": "huber", "memory_size": 10**6, "update_every": 4, "replace_count": 30_000 / 4},
    **{"epsilon": 1, "min_epsilon": 0.01, "dec_epsilon": 0.99 / 10**6, "clip_rewards": True},
}
PUBLISHED = {
    "original": ORIGINAL,
    "paper": PAPER,
    "paper-prioritized": PAPER
    | {"prioritized": True, "priorities": "rank", "alpha": 0.7, "beta": 0.5}
    | {"beta_steps": 50 * 10**6, "learning_rate": 6.25e-5},
    "banana-report": ORIGINAL
    | {"dueling": False, "hidden": (64, 64), "optimizer": "adam", "learning_rate": 5e-4}
    | {"tau": 1e-3, "replace_count": 1, "update_every": 8, "batch_size": 64, "warmup_steps": 64}
    | {"epsilon": 1, "dec_epsilon": 0, "epsilon_decay": 0.995, "min_epsilon": 0.01}
    | {"memory_size": 100_000},
}


@pytest.mark.parametrize("preset", PUBLISHED)
def test_published_presets_are_pinned(preset):
    env = "Banana" if preset == "banana-report" else "Pong"
    values = settings_for("--preset", preset, "--env", env).values_of(Learning)
    assert {name: values.pop(name) for name in PUBLISHED[preset]} == PUBLISHED[preset]
    idle = {"lr_decay_steps", "decay_heads", "shift_steps"}
    idle |= {"priorities", "alpha", "beta", "beta_steps"}
    assert set(values) <= idle  # a new setting must be pinned here too


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_means_the_same_by_import_as_by_script(preset):
    spaces = Chain.single_observation_space, Chain.single_action_space
    agent = DuelingDQNAgent(*spaces, **preset_values(preset, "vector"))
    assert vars(agent.settings) == settings_for("--env=Banana", "--preset", preset).values_of(
        Learning
    )


def test_the_corridors_exact_q():
    corridor = Corridor(10)
    exact = corridor.exact_q()
    assert exact.shape == (70, 10)
    assert exact[CELLS.index((49, 9)), 0] == 1
    assert exact[CELLS.index((0, 9)), 0] == pytest.approx(0.1)
    start = exact[CELLS.index((0, 0))]  # 59 steps from the large prize, and ε costs a little
    assert start[[3, 4, 0]] == pytest.approx(0.99 ** np.array([58, 59, 60]), rel=1e-3)
    assert exact == pytest.approx(corridor.q_from((corridor.policy * exact).sum(axis=1)))


def test_the_corridor_experiment_nears_the_exact_q():
    first, last = squared_errors(Corridor(5), dueling=True, seed=0, marks=np.array([1, 400]))
    assert last < first / 5
