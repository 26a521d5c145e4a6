"""The Dueling DQN agent: choose actions, store them, learn, replace the target."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor
from torch.nn import functional as F

from dueling.errors import RunError
from dueling.graphs import Graphs
from dueling.hardware import choose_device, choose_precision, is_small, keep_freed_memory, upload
from dueling.interfaces import Array, Batch, State, Step
from dueling.optimizers import choose_optimizer, set_learning_rate
from dueling.precision import MasterWeights, place
from dueling.presets import preset_values
from dueling.seeds import Stream, derive_seed
from dueling.settings import Learning, Network, Priorities
from dueling.spaces import kind_of_states
from dueling.sparse import States
from DuelingDeepQNetwork import DuelingDeepQNetwork
from ExperienceReplayMemory import ExperienceReplayMemory, PrioritizedMemory


class DuelingDQNAgent:
    """Takes the fields of `dueling.settings.Learning` as keywords: `gamma=0.99`, `n_envs=8`, ..."""

    network_class = DuelingDeepQNetwork

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        *,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
        **learning: Any,
    ) -> None:
        kind = kind_of_states(observation_space)
        self.settings = settings = Learning(**preset_values("default", kind) | learning)
        self.device = choose_device(device)
        keep_freed_memory()
        self.n_actions = int(action_space.n)
        self.rng = np.random.default_rng(derive_seed(seed, Stream.EXPLORATION))
        self.steps = self.games = self.updates = 0

        prioritized = partial(PrioritizedMemory, **settings.values_of(Priorities))
        self.memory = (prioritized if settings.prioritized else ExperienceReplayMemory)(
            settings.memory_size,
            observation_space.shape,
            observation_space.dtype,
            n_envs=settings.n_envs,
            n_step=settings.n_step,
            gamma=settings.gamma,
            seed=derive_seed(seed, Stream.SAMPLING),
            device=self.device,
        )
        shapes: dict[str, Any] = {
            "input_shape": observation_space.shape,
            "n_actions": self.n_actions,
        }
        self.network_arguments = shapes | settings.values_of(Network)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, Stream.WEIGHTS))
            self.network = self.network_class(**self.network_arguments)
        dtype = choose_precision(precision, self.device, is_small(kind, settings.profiles))
        place(self.network, self.device, dtype)
        self.target_network = copy.deepcopy(self.network).requires_grad_(False)
        # The player acts, replaces the target and is saved. Averaging smooths the updates' noise.
        self.player = self.network
        if settings.averaging:
            self.player = copy.deepcopy(self.target_network).float()
        if settings.tau < 1:
            self.target_network.float()  # bfloat16 would round a soft update away

        self.masters = MasterWeights(self.network)
        self.optimizer = self.make_optimizer()
        self.total_loss = torch.zeros((), device=self.device)
        # A CUDA graph would freeze the random shifts, or whatever a subclass does in Python.
        ours = type(self).__module__ in ("DuelingDQNAgent", "DuelingDDQNAgent")
        self.graphs = Graphs(self.device.type == "cuda" and ours and not settings.max_shift)

    def make_optimizer(self) -> torch.optim.Optimizer:
        """AdamW by default. One of your own must work on `self.masters.weights`."""
        return choose_optimizer(self.masters, self.settings)

    @property
    def epsilon(self) -> float:
        """1 during the warm-up, then falling to its floor: with each step, game, or both."""
        settings = self.settings
        if self.steps < settings.warmup_steps:
            return 1.0
        fallen = settings.dec_epsilon * (self.steps - settings.warmup_steps)
        share_left = settings.epsilon_decay**self.games
        return max((settings.epsilon - fallen) * share_left, settings.min_epsilon)

    @torch.no_grad()
    def choose_action(self, states: Array) -> Array:
        """One ε-greedy action for each of the parallel games."""
        explore = self.rng.random(len(states)) < self.epsilon
        random_actions = self.rng.integers(self.n_actions, size=len(states))
        if explore.all():
            return random_actions
        q_values = self.graphs.call(self.player, upload(states, self.device)).cpu().numpy()
        return np.where(explore, random_actions, q_values.argmax(axis=1))

    def store(self, step: Step) -> None:
        self.memory.store(self.as_learned(step))
        self.steps += len(step.actions)
        self.games += int(np.count_nonzero(step.terminated | step.truncated))

    def as_learned(self, step: Step) -> Step:
        """The step as learning sees it. Scores are kept from the step as it was."""
        if self.settings.clip_rewards:
            step = step._replace(rewards=step.rewards.clip(-1, 1))
        if not self.settings.life_ends_return:
            step = step._replace(life_lost=np.zeros_like(step.life_lost))
        return step

    def learn(self) -> None:
        """Make the updates that are due: one per `update_every` steps, however many games run."""
        settings = self.settings
        self.check_finite()
        while (step := settings.warmup_steps + self.updates * settings.update_every) <= self.steps:
            if self.updates == 0 and settings.centre_frames:
                frames = self.memory.sample_frames()
                for network in (self.network, self.player):
                    network.calibrate(frames)
            if self.updates % settings.replace_count == 0:
                self.replace_target()
            progress = min(step / settings.lr_decay_steps, 1.0)
            rate = settings.learning_rate * settings.final_lr_ratio**progress
            set_learning_rate(self.optimizer, rate)
            self.update(self.memory.sample(settings.batch_size))
            self.updates += 1

    def replace_target(self) -> None:
        if self.settings.tau < 1:
            self.masters.blend_into(self.target_network, self.settings.tau)
        else:
            self.target_network.load_state_dict(self.player.state_dict())

    def update(self, batch: Batch) -> None:
        errors = self.graphs.call(self.gradient_step, batch)
        self.memory.note_errors(batch.slots, errors)

    def gradient_step(self, batch: Batch) -> Tensor:
        """Returns the TD errors. On CUDA, most calls replay its kernels and skip its Python."""
        errors = self.td_errors(batch)
        loss = (batch.weights * self.losses(errors)).mean()
        self.masters.backward(loss, self.settings.max_grad_norm)
        self.optimizer.step()
        self.masters.copy_to_network()
        if self.settings.averaging:
            self.masters.blend_into(self.player, 1 - self.settings.averaging)
        self.total_loss += loss.detach()
        return errors.detach()

    def losses(self, errors: Tensor) -> Tensor:
        if self.settings.loss == "squared":
            return errors.square()
        return F.huber_loss(errors, torch.zeros_like(errors), reduction="none")

    def td_errors(self, batch: Batch) -> Tensor:
        """Q(s, a) less its target, for each transition."""
        with torch.no_grad():
            next_values = self.next_value(self.augment(batch.next_states))
        q_values: Tensor = self.network(self.augment(batch.states))
        q_taken = q_values.gather(1, batch.actions[:, None]).squeeze(1)
        return q_taken - (batch.returns + batch.discounts * next_values)

    def next_value(self, next_states: States) -> Tensor:
        """DQN: the target network both picks the next action and values it."""
        q_values: Tensor = self.target_network(next_states)
        return q_values.amax(dim=1)

    def augment(self, states: Tensor) -> States:
        """Early on, move each batch by a few pixels, so that it is not learned by heart."""
        most = self.settings.max_shift
        down, right = 0, 0
        if most and self.steps < self.settings.shift_steps:
            down, right = self.rng.integers(-most, most + 1, size=2).tolist()
        return self.network.prepare(states, shift=(down, right))

    def check_finite(self) -> None:
        """Done between updates, not in them, so that a GPU never has to wait for the CPU."""
        if not math.isfinite(self.total_loss):
            raise RunError(f"The loss is not finite at step {self.steps:,}. Lower learning_rate.")

    def abandon_games(self) -> None:
        """Call this if the games in progress were restarted without having ended."""
        self.memory.cut_games(np.ones(self.settings.n_envs, bool))

    def get_state(self) -> State:
        """All that learning depends on. Extend this and `set_state` if a subclass adds more."""
        return {
            "steps": self.steps,
            "games": self.games,
            "updates": self.updates,
            "total_loss": self.total_loss,
            "rng": self.rng.bit_generator.state,
            "network": self.network.state_dict(),
            "target_network": self.target_network.state_dict(),
            "player": self.player.state_dict(),
            "masters": self.masters.weights,
            "optimizer": self.optimizer.state_dict()["state"],
            "memory": self.memory.get_state(),
        }

    def set_state(self, state: State) -> None:
        self.steps, self.games, self.updates = state["steps"], state["games"], state["updates"]
        self.total_loss.copy_(state["total_loss"])
        self.rng.bit_generator.state = state["rng"]
        self.network.load_state_dict(state["network"])
        self.target_network.load_state_dict(state["target_network"])
        self.player.load_state_dict(state["player"])
        self.masters.load(state["masters"])
        moments = copy.deepcopy(state["optimizer"])  # or Adam would share them with their source
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.memory.set_state(state["memory"])
        self.graphs.forget()
