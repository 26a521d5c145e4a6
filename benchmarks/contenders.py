"""The same work in each library. Each function builds a learner and returns a way to advance it.

The work: a single-stream network, 4 games, uniform one-step replay, one Adam update of 32 for every
4 steps, the Huber loss, ε 0.01 and no gradient clipping. Pictures get the Nature network, and
vectors two layers of 64.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any, NamedTuple

import ale_py
import gymnasium as gym
import torch

from dueling.hardware import default_threads

gym.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)

EPSILON, LEARNING_RATE, BATCH, WARMUP, HIDDEN = 0.01, 1e-4, 32, 400, [64, 64]


class Work(NamedTuple):
    env: str
    double: bool = False
    device: str = "cpu"
    n_envs: int = 4  # and steps for each update
    n_step: int = 1
    replace_count: int = 250
    memory_size: int = 20_000

    @property
    def is_atari(self) -> bool:
        return "NoFrameskip" in self.env


class Setup(NamedTuple):
    threads: int
    games: str = "built-in"  # or in "processes" of their own, or in "envpool"


def setups(name: str) -> list[Setup]:
    """All that a library may choose from."""
    games = ["built-in"] + ["processes"] * (name != "dueling-dqn")
    if name == "tianshou" and find_spec("envpool"):
        games.append("envpool")
    return [Setup(*choice) for choice in product({1, default_threads()}, games)]


Advance = Callable[[int], object]  # play and learn for this many steps


def ours(work: Work, setup: Setup) -> Advance:
    from dueling.presets import PLAIN
    from DuelingDDQNAgent import DuelingDDQNAgent
    from DuelingDQNAgent import DuelingDQNAgent
    from utils import make_env

    env = make_env(work.env, work.n_envs, threads=setup.threads)
    learning: dict[str, Any] = PLAIN | {
        "dueling": False,
        "hidden": [512] if work.is_atari else HIDDEN,
        "n_envs": work.n_envs,
        "update_every": work.n_envs,
        "n_step": work.n_step,
        "batch_size": BATCH,
        "learning_rate": LEARNING_RATE,
        "epsilon": EPSILON,
        "min_epsilon": EPSILON,
        "warmup_steps": WARMUP,
        "replace_count": work.replace_count,
        "memory_size": work.memory_size,
    }
    agent = (DuelingDDQNAgent if work.double else DuelingDQNAgent)(
        env.single_observation_space, env.single_action_space, device=work.device, **learning
    )

    def advance(steps: int) -> None:
        for _ in range(steps // work.n_envs):
            env.send(agent.choose_action(env.states))
            agent.learn()
            agent.store(env.recv())

    return advance


def stable_baselines3(work: Work, setup: Setup) -> Advance:
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

    torch.nn.utils.clip_grad_norm_ = lambda *_, **__: torch.zeros(())  # it has no switch for this
    vector_env = SubprocVecEnv if setup.games == "processes" else DummyVecEnv
    options: dict[str, Any] = {"vec_env_cls": vector_env}
    if work.is_atari:
        env = VecFrameStack(make_atari_env(f"ale_py:{work.env}", work.n_envs, **options), 4)
    else:
        env = make_vec_env(work.env, work.n_envs, **options)
    model = DQN(
        "CnnPolicy" if work.is_atari else "MlpPolicy",
        env,
        learning_rate=LEARNING_RATE,
        buffer_size=work.memory_size,
        learning_starts=WARMUP,
        batch_size=BATCH,
        train_freq=1,  # one step of every game
        target_update_interval=work.replace_count * work.n_envs,
        exploration_initial_eps=EPSILON,
        exploration_final_eps=EPSILON,
        policy_kwargs={"net_arch": [] if work.is_atari else HIDDEN},
        device=work.device,
    )
    return partial(model.learn, reset_num_timesteps=False)


class Tianshou:
    """Its collector and algorithm, without the trainer's logging and test games."""

    def __init__(self, work: Work, setup: Setup) -> None:
        from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
        from tianshou.algorithm.optim import AdamOptimizerFactory
        from tianshou.data import Collector, VectorReplayBuffer
        from tianshou.env.atari.atari_network import DQNet
        from tianshou.env.atari.atari_wrapper import frame_stack_buffer_options
        from tianshou.utils.net.common import Net

        envs = tianshou_games(work, setup)
        shape = envs.reset()[0].shape[1:]
        actions = envs.action_space if setup.games == "envpool" else envs.action_space[0]
        if work.is_atari:
            network, storage = DQNet(*shape, actions.n), frame_stack_buffer_options(4)
        else:
            network = Net(state_shape=shape, action_shape=actions.n, hidden_sizes=HIDDEN)
            storage = {}
        self.policy = DiscreteQLearningPolicy(
            model=network.to(work.device), action_space=actions, eps_training=EPSILON
        )
        self.policy.is_within_training_step = True
        self.algorithm = DQN(
            policy=self.policy,
            optim=AdamOptimizerFactory(lr=LEARNING_RATE),
            n_step_return_horizon=work.n_step,
            target_update_freq=work.replace_count,
            is_double=work.double,
            huber_loss_delta=1.0,
        )
        self.memory = VectorReplayBuffer(work.memory_size, work.n_envs, **storage)
        self.collector = Collector(self.algorithm, envs, self.memory, exploration_noise=True)
        self.collector.collect(n_step=WARMUP, random=True, reset_before_collect=True)
        self.n_envs = work.n_envs

    def __call__(self, steps: int) -> list[float]:
        """Returns the scores of the games that ended."""
        scores = []
        for _ in range(steps // self.n_envs):
            scores += self.collector.collect(n_step=self.n_envs).returns.tolist()
            self.algorithm.update(self.memory, BATCH)
        return scores


def tianshou_games(work: Work, setup: Setup) -> Any:
    from tianshou.env import DummyVectorEnv, ShmemVectorEnv

    if setup.games == "envpool":
        import envpool

        name = work.env.replace("NoFrameskip-v4", "-v5")  # its v5 has no sticky actions
        return envpool.make_gymnasium(name, num_envs=work.n_envs)
    vector_env = ShmemVectorEnv if setup.games == "processes" else DummyVectorEnv
    return vector_env([partial(tianshou_game, work)] * work.n_envs)


def tianshou_game(work: Work) -> Any:
    from tianshou.env.atari.atari_wrapper import wrap_deepmind

    env = gym.make(work.env)
    return wrap_deepmind(env) if work.is_atari else env


CONTENDERS: dict[str, Callable[[Work, Setup], Advance]] = {
    "dueling-dqn": ours,
    "stable-baselines3": stable_baselines3,
    "tianshou": Tianshou,
}
