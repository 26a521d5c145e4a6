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


def agent_for(env, agent_class=DuelingDDQNAgent, **changes):
    spaces = env.single_observation_space, env.single_action_space
    return agent_class(*spaces, **SMALL | {"n_envs": env.n_envs, "precision": "float32"} | changes)


class Table(torch.nn.Module):
    """Stands in for a network: row i holds the Q values of state i."""

    def __init__(self, rows):
        super().__init__()
        self.rows = torch.nn.Parameter(torch.tensor(rows))

    def prepare(self, states):
        return states

    def forward(self, states):
        return self.rows[states]


@pytest.mark.parametrize(
    ("agent_class", "first_error"),
    # In state 1 the online network prefers action 0, which the target values at 2; its max is 3.
    [(DuelingDQNAgent, 2.25 - (1 + 0.5 * 3)), (DuelingDDQNAgent, 2.25 - (1 + 0.5 * 2))],
)
def test_targets_worked_by_hand(agent_class, first_error):
    agent = agent_for(Chain(1), agent_class)
    agent.network = Table([[4.0, 2.25], [9.0, 8.0]])
    agent.target_network = Table([[0.0, 0.0], [2.0, 3.0]])
    columns = [0, 0], [1, 0], [1.0, -1.0], [0.5, 0.0], [1, 1]  # the second one is terminal
    loss = agent.loss(Batch(*map(torch.tensor, columns)))
    loss.backward()
    # Huber: half the square below 1, and linear above. The second error is 4 - (-1).
    assert loss.item() == pytest.approx((first_error**2 / 2 + (5 - 0.5)) / 2)
    assert agent.network.rows.grad.tolist() == [[0.5, first_error / 2], [0, 0]]
    assert agent.target_network.rows.grad is None


@BOTH
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_agents_learn_the_known_q_values_despite_time_limits(agent_class, precision):
    env = Chain(8)
    agent = agent_for(
        env,
        agent_class,
        **{"gamma": 0.9, "n_step": 1, "epsilon": 1, "min_epsilon": 1, "replace_count": 25},
        **{"learning_rate": 3e-3, "lr_decay_steps": 6_000, "final_lr_ratio": 0.05},
        precision=precision,
    )
    drive(env, agent, 6_000)
    move = np.array([0.81, 0.9, 1.0])
    expected = np.stack([-0.2 + 0.9 * move, move], axis=1)
    assert agent.network(torch.eye(3)).detach().numpy() == pytest.approx(expected, abs=0.02)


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
    rate = agent.optimizer.param_groups[0]["lr"]
    assert agent.epsilon == 1
    drive(env, agent, 200)
    assert (agent.updates, agent.epsilon, rate.item()) == pytest.approx((41, 0.74, 0.005))
    drive(env, agent, 600)
    assert (agent.updates, agent.epsilon, rate.item()) == pytest.approx((141, 0.5, 0.0025))


def test_the_target_is_a_copy_that_is_replaced_on_schedule():
    env = Chain(1)
    agent = agent_for(env, update_every=1, replace_count=5)
    drive(env, agent, 63)
    online, target = [], []
    for steps in range(64, 76):
        online.append(agent.network.value.bias.item())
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


def test_both_networks_are_centred_on_the_warm_ups_background():
    env = make_env("Pong", 2)
    agent = agent_for(env, channels=(4, 4, 4))
    drive(env, agent, 64)
    assert torch.equal(agent.network.centre, agent.target_network.centre)
    assert (agent.network.prepare(torch.from_numpy(env.states)) == 0).float().mean() > 0.95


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
    assert all(map(torch.equal, agent.masters.weights, twin.masters.weights))
