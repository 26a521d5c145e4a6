"""The Dueling DQN agent: choose actions, store them, learn, replace the target."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor
from torch.nn import functional as F

from dueling.errors import RunError
from dueling.graphs import CudaGraph
from dueling.hardware import choose_device, choose_precision, keep_freed_memory, upload
from dueling.interfaces import Array, Batch, State, Step
from dueling.precision import MasterWeights, place
from dueling.seeds import Stream, derive_seed
from dueling.settings import Learning
from DuelingDeepQNetwork import DuelingDeepQNetwork
from ExperienceReplayMemory import ExperienceReplayMemory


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
        cuda_graphs: bool = False,
        **learning: Any,
    ) -> None:
        self.settings = settings = Learning(**learning)
        self.device = choose_device(device)
        keep_freed_memory()
        self.n_actions = int(action_space.n)
        self.rng = np.random.default_rng(derive_seed(seed, Stream.EXPLORATION))
        self.steps = self.updates = 0

        self.memory = ExperienceReplayMemory(
            settings.memory_size,
            observation_space.shape,
            observation_space.dtype,
            n_envs=settings.n_envs,
            n_step=settings.n_step,
            gamma=settings.gamma,
            seed=derive_seed(seed, Stream.SAMPLING),
            device=self.device,
        )
        self.network_arguments: dict[str, Any] = {
            "input_shape": observation_space.shape,
            "n_actions": self.n_actions,
            "channels": settings.channels,
            "hidden": settings.hidden,
            "layer_norm": settings.layer_norm,
            "pixel_scale": settings.pixel_scale,
        }
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, Stream.WEIGHTS))
            self.network = self.network_class(**self.network_arguments)
        place(self.network, self.device, choose_precision(precision, self.device))
        self.target_network = copy.deepcopy(self.network).requires_grad_(False)

        on_cuda = self.device.type == "cuda"
        self.masters = MasterWeights(self.network)
        self.optimizer = torch.optim.Adam(
            self.masters.weights,
            lr=torch.tensor(settings.learning_rate, device=self.device),
            eps=settings.adam_eps,
            fused=True,
            capturable=on_cuda,
        )
        self.total_loss = torch.zeros((), device=self.device)

        record: Callable[..., Any] = CudaGraph if on_cuda and cuda_graphs else lambda plain: plain
        self.q_values = record(self.network)
        self.run_update = record(lambda *tensors: self.update(Batch(*tensors)))

    @property
    def epsilon(self) -> float:
        """1 during the warm-up, then falling in a straight line to its floor."""
        settings = self.settings
        if self.steps < settings.warmup_steps:
            return 1.0
        fallen = settings.dec_epsilon * (self.steps - settings.warmup_steps)
        return max(settings.epsilon - fallen, settings.min_epsilon)

    @torch.no_grad()
    def choose_action(self, states: Array) -> Array:
        """One ε-greedy action for each of the parallel games."""
        explore = self.rng.random(len(states)) < self.epsilon
        random_actions = self.rng.integers(self.n_actions, size=len(states))
        if explore.all():
            return random_actions
        q_values = self.q_values(upload(states, self.device)).cpu().numpy()
        return np.where(explore, random_actions, q_values.argmax(axis=1))

    def store(self, step: Step) -> None:
        if self.settings.clip_rewards:
            step = step._replace(rewards=step.rewards.clip(-1, 1))
        if not self.settings.life_ends_return:
            step = step._replace(life_lost=np.zeros_like(step.life_lost))
        self.memory.store(step)
        self.steps += len(step.actions)

    def learn(self) -> None:
        """Make the updates that are due: one per `update_every` steps, however many games run."""
        settings = self.settings
        self.check_finite()
        while (step := settings.warmup_steps + self.updates * settings.update_every) <= self.steps:
            if self.updates == 0 and settings.centre_frames and self.network.sees_pixels:
                self.network.centre.copy_(self.memory.median_frame())
            if self.updates % settings.replace_count == 0:
                self.target_network.load_state_dict(self.network.state_dict())
            progress = min(step / settings.lr_decay_steps, 1.0)
            for group in self.optimizer.param_groups:
                group["lr"].fill_(settings.learning_rate * settings.final_lr_ratio**progress)
            self.run_update(*self.memory.sample(settings.batch_size))
            self.updates += 1

    def update(self, batch: Batch) -> Tensor:
        """One gradient step.

        With `cuda_graphs`, this and all that it calls is recorded once and then repeated without
        Python. Keep what varies in a tensor, as the learning rate is, or turn them off.
        """
        loss = self.loss(batch)
        self.masters.backward(loss)
        self.optimizer.step()
        self.masters.copy_to_network()
        return self.total_loss.add_(loss.detach())

    def loss(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            targets = batch.returns + batch.discounts * self.next_value(batch.next_states)
        q_taken = self.network(batch.states).gather(1, batch.actions[:, None]).squeeze(1)
        return F.huber_loss(q_taken, targets)

    def next_value(self, next_states: Tensor) -> Tensor:
        """DQN: the target network both picks the next action and values it."""
        q_values: Tensor = self.target_network(next_states)
        return q_values.amax(dim=1)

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
            "updates": self.updates,
            "total_loss": self.total_loss,
            "rng": self.rng.bit_generator.state,
            "network": self.network.state_dict(),
            "target_network": self.target_network.state_dict(),
            "masters": self.masters.weights,
            "optimizer": self.optimizer.state_dict()["state"],
            "memory": self.memory.get_state(),
        }

    def set_state(self, state: State) -> None:
        self.steps, self.updates = state["steps"], state["updates"]
        self.total_loss.copy_(state["total_loss"])
        self.rng.bit_generator.state = state["rng"]
        self.network.load_state_dict(state["network"])
        self.target_network.load_state_dict(state["target_network"])
        self.masters.load(state["masters"])
        moments = copy.deepcopy(state["optimizer"])  # or Adam would share them with their source
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.memory.set_state(state["memory"])
