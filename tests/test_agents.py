import numpy as np
import pytest
import torch
from helpers import Chain, drive
from torch.utils._python_dispatch import TorchDispatchMode

from dueling.errors import RunError
from dueling.interfaces import Batch
from DuelingDDQNAgent import DuelingDDQNAgent
from DuelingDQNAgent import DuelingDQNAgent
from utils import make_env

BOTH = pytest.mark.parametrize("agent_class", [DuelingDQNAgent, DuelingDDQNAgent])
SMALL = {"hidden": (32,), "memory_size": 2_000, "warmup_steps": 64, "device": "cpu"}
SMALL |= {"batch_size": 64, "update_every": 8, "weight_decay": 0.1, "decay_heads": True}


def agent_for(env, agent_class=DuelingDDQNAgent, **changes):
    spaces = env.single_observation_space, env.single_action_space
    return agent_class(*spaces, **SMALL | {"n_envs": env.n_envs, "precision": "float32"} | changes)


class Table(torch.nn.Module):
    """Stands in for a network: row i holds the Q values of state i."""

    def __init__(self, rows):
        super().__init__()
        self.rows = torch.nn.Parameter(torch.tensor(rows))

    def prepare(self, states, shift):
        return states

    def forward(self, states):
        return self.rows[states]


@pytest.mark.parametrize(
    ("agent_class", "first_error"),
    # In state 1 the online network prefers action 0, which the target values at 2; its max is 3.
    [(DuelingDQNAgent, 2.25 - (1 + 0.5 * 3)), (DuelingDDQNAgent, 2.25 - (1 + 0.5 * 2))],
)
def test_targets_worked_by_hand(agent_class, first_error):
    agent = agent_for(Chain(1), agent_class, averaging=0, loss="huber")
    agent.network = Table([[4.0, 2.25], [9.0, 8.0]])
    agent.target_network = Table([[0.0, 0.0], [2.0, 3.0]])
    columns = [0, 0], [1, 0], [1.0, -1.0], [0.5, 0.0], [1, 1], [1, 0.5]  # the second is terminal
    batch = Batch(*map(torch.tensor, columns), slots=None)
    assert agent.td_errors(batch).tolist() == [first_error, 4 - (-1)]
    agent.update(batch)
    # Huber: half the square below 1, and linear above. The second has half the weight.
    assert agent.total_loss.item() == pytest.approx((first_error**2 / 2 + 0.5 * (5 - 0.5)) / 2)
    assert agent.network.rows.grad.tolist() == [[0.25, first_error / 2], [0, 0]]
    assert agent.target_network.rows.grad is None


@BOTH
@pytest.mark.parametrize(("precision", "prioritized"), [("float32", True), ("bfloat16", False)])
def test_agents_learn_the_known_q_values_despite_time_limits(agent_class, precision, prioritized):
    env = Chain(8)
    agent = agent_for(
        env,
        agent_class,
        **{"gamma": 0.9, "n_step": 1, "epsilon": 1, "min_epsilon": 1, "replace_count": 25},
        **{
            "learning_rate": 3e-3,
            "lr_decay_steps": 6_000,
            "final_lr_ratio": 0.05,
            "weight_decay": 0,
        },
        precision=precision,
        prioritized=prioritized,
    )
    drive(env, agent, 6_000)
    move = np.array([0.81, 0.9, 1.0])
    expected = np.stack([-0.2 + 0.9 * move, move], axis=1)
    assert agent.player(torch.eye(3)).detach().numpy() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("n_envs", [1, 4, 20])
def test_updates_and_schedules_count_steps_whatever_the_number_of_games(n_envs):
    env = Chain(n_envs)
    agent = agent_for(
        env,
        **{"warmup_steps": 40, "update_every": 4, "epsilon": 0.9, "dec_epsilon": 0.001},
        **{
            "learning_rate": 0.01,
            "final_lr_ratio": 0.25,
            "lr_decay_steps": 400,
            "min_epsilon": 0.5,
        },
    )
    (group,) = agent.optimizer.param_groups
    assert agent.epsilon == 1
    drive(env, agent, 200)
    assert (agent.updates, agent.epsilon, group["lr"]) == pytest.approx((41, 0.74, 0.005))
    drive(env, agent, 600)
    assert (agent.updates, agent.epsilon, group["lr"]) == pytest.approx((141, 0.5, 0.0025))


def test_the_target_is_a_copy_of_the_player_that_is_replaced_on_schedule():
    env = Chain(1)
    agent = agent_for(env, update_every=1, replace_count=5)
    drive(env, agent, 63)
    online, target = [], []
    for steps in range(64, 76):
        online.append(agent.player.value.bias.item())
        drive(env, agent, steps)
        target.append(agent.target_network.value.bias.item())
    assert len(set(online)) == 12
    assert target == [online[0]] * 5 + [online[5]] * 5 + [online[10]] * 2


def test_each_game_explores_on_its_own_at_the_rate_epsilon():
    agent = agent_for(Chain(1), epsilon=0.3, min_epsilon=0.3)
    agent.steps = 100
    states = np.tile(np.float32([1, 0, 0]), (20_000, 1))
    greedy = agent.network(torch.from_numpy(states[:1])).argmax().item()
    assert (agent.choose_action(states) != greedy).mean() == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize("on", [True, False])
def test_rewards_and_lost_lives_are_altered_for_learning_only(on):
    env = Chain(1)
    agent = agent_for(env, clip_rewards=on, life_ends_return=on)
    step = env.step([0])._replace(rewards=np.array([7.0]), life_lost=np.array([True]))
    agent.store(step)
    batch = agent.memory.sample(1)
    assert (batch.returns.item(), batch.discounts.item() == 0) == (1 if on else 7, on)
    assert step.rewards[0] == 7


def test_a_loss_that_is_not_finite_stops_learning():
    env = Chain(1)
    agent = agent_for(env)
    agent.network.value.bias.data.fill_(float("nan"))
    with pytest.raises(RunError, match="not finite"):
        drive(env, agent, 66)


def test_all_networks_are_centred_on_the_warm_ups_background():
    env = make_env("Pong", 2)
    agent = agent_for(env, channels=(4, 4, 4))
    drive(env, agent, 64)
    assert torch.equal(agent.network.centre, agent.target_network.centre)
    assert torch.equal(agent.network.centre, agent.player.centre)
    assert (agent.network.prepare(torch.from_numpy(env.states).float()) == 0).float().mean() > 0.95


def test_learning_never_uses_float64_which_mps_lacks():
    dtypes = set()

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            dtypes.update(arg.dtype for arg in args if isinstance(arg, torch.Tensor))
            return function(*args, **kwargs or {})

    env = Chain(4)  # pays float64 rewards
    agent = agent_for(env, epsilon=0.5)
    with Spy():
        drive(env, agent, 80)
    assert torch.float32 in dtypes
    assert torch.float64 not in dtypes


def test_state_moves_to_a_new_agent_without_tying_the_two():
    env, twin_env = Chain(4), Chain(4)
    agent, twin = agent_for(env, precision="bfloat16"), agent_for(env, precision="bfloat16", seed=9)
    drive(env, agent, 200)
    twin.set_state(agent.get_state())
    assert twin_env.set_state(env.get_state())
    drive(env, agent, 400)
    drive(twin_env, twin, 400)
    assert all(map(torch.equal, agent.masters.weights, twin.masters.weights, strict=True))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_player_is_a_running_average_of_the_weights_and_chooses_the_actions(precision):
    env = Chain(1)
    changes = {"update_every": 1, "epsilon": 0, "min_epsilon": 0, "precision": precision}
    agent = agent_for(env, averaging=0.9, **changes)
    expected = agent.masters.weights[0].detach().clone()
    for steps in range(64, 80):
        drive(env, agent, steps)
        expected = 0.9 * expected + 0.1 * agent.masters.weights[0].detach()
    assert torch.allclose(agent.player.torso[1].weight, expected, atol=1e-6)
    for action in (0, 1):
        agent.player.advantage.bias.copy_(100 * torch.eye(2)[action])
        assert agent.choose_action(env.states).tolist() == [action]


def test_batches_are_shifted_until_shift_steps_and_the_background_moves_with_them():
    agent = agent_for(make_env("Pong"), channels=(4, 4, 4), max_shift=1, shift_steps=100)
    agent.network.centre.copy_(torch.randint(200, (84, 84)))
    frames = agent.network.centre[None].byte()
    frames[0, 3, 41, 41] += 50
    shifts = []
    for agent.steps in range(200):
        patches = agent.augment(frames).to_dense()
        ((_, channel, _, _),) = patches.nonzero().tolist()
        assert patches[0, channel, 10, 10] == 50
        shifts.append((channel // 16 - 1, channel % 4 - 1))
    assert set(shifts[:100]) == {(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)}
    assert set(shifts[100:]) == {(0, 0)}


def test_priorities_follow_the_errors_of_the_last_update():
    env = Chain(4)
    agent = agent_for(env, prioritized=True, alpha=0.5)
    drive(env, agent, 80)
    batch = agent.memory.sample(8)
    expected = (agent.td_errors(batch).detach().abs() + 0.01).sqrt()
    agent.update(batch)
    assert agent.memory.priorities.values[batch.slots] == pytest.approx(expected.numpy())
