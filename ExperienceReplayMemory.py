"""Experience replay that keeps each frame once, sampled uniformly or by priority."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

from dueling.hardware import allocate_memory, upload, write_rows
from dueling.interfaces import Array, Batch, State, Step
from dueling.priorities import PRIORITIES


class ExperienceReplayMemory:
    """One ring of slots for each parallel game. Stacks and n-step returns are built on sampling.

    A slot holds the newest frame of a state and what was done there; the next state is in the
    next slot. Two kinds of slot hold a frame but no transition: the one under the cursor, whose
    action is yet to come, and the one with the last frame of a truncated game.
    """

    def __init__(
        self,
        memory_size: int,
        state_shape: Sequence[int],
        dtype: DTypeLike = np.uint8,
        *,
        n_envs: int = 1,
        n_step: int = 1,
        gamma: float = 0.99,
        seed: int = 0,
        device: torch.device | str = "cpu",
    ) -> None:
        self.state_shape = tuple(state_shape)
        self.stack = state_shape[0] if len(state_shape) == 3 else 1
        self.n_envs, self.n_step, self.device = n_envs, n_step, torch.device(device)
        self.gamma_powers = gamma ** np.arange(n_step + 1, dtype=np.float32)
        self.rng = np.random.default_rng(seed)

        # Slot p * n_envs + g is position p of game g's ring. The extra slot at the end stays
        # blank, and pads the stacks at the start of a game.
        ring_length = max(math.ceil(memory_size / n_envs), 2) + self.stack
        self.n_slots = self.blank = ring_length * n_envs
        frame_size = math.prod(state_shape) // self.stack
        self.frames = allocate_memory(self.n_slots + 1, frame_size, dtype, self.device)
        self.frames[self.blank] = 0
        self.actions = np.zeros(self.n_slots, np.int64)
        self.rewards = np.zeros(self.n_slots, np.float32)
        self.terminal = np.zeros(self.n_slots, bool)  # nothing after this reward counts
        self.complete = np.zeros(self.n_slots, bool)  # the slot holds a whole transition
        self.history = np.zeros(self.n_slots, np.int8)  # earlier frames that its stack uses
        self.changed_at = np.zeros(self.n_slots, np.int64)  # lets checkpoints save only the new

        self.cursors = np.arange(n_envs)  # each game's current slot
        self.in_game = np.zeros(n_envs, bool)  # the cursor's slot already has its frame
        self.n_used = 0  # no slot from here on has been written
        self.n_stored = 0

    def __len__(self) -> int:
        return int(self.complete.sum())

    def store(self, step: Step) -> None:
        """Add one transition for each game. Call it with every step, in order."""
        self.n_stored += self.n_envs
        starting = ~self.in_game
        if starting.any():
            self._write_frames(self.cursors[starting], step.states[starting], history=0)

        slots = self.cursors.copy()
        self.actions[slots] = step.actions
        self.rewards[slots] = step.rewards
        self.terminal[slots] = step.terminated | step.life_lost
        self.complete[slots] = True
        self.changed_at[slots] = self.n_stored

        self._advance(slice(None))
        history = np.minimum(self.history[slots] + 1, self.stack - 1)
        self._write_frames(self.cursors, step.next_states, history)
        self.in_game = ~step.terminated
        if step.truncated.any():
            self.cut_games(step.truncated)

    def cut_games(self, games: Array) -> None:
        """End these games where they stand, keeping their last frames to bootstrap from."""
        self._advance(games & self.in_game)
        self.in_game &= ~games

    def sample(self, batch_size: int) -> Batch:
        return self.gather(self.draw(batch_size))

    def draw(self, count: int) -> Array:
        """The slots of `count` transitions, drawn with replacement."""
        if self.n_stored == 0:
            raise ValueError("The memory is empty: store a step before sampling.")
        slots = self._propose(count)
        while (missed := ~self.complete[slots]).any():
            slots[missed] = self._propose(int(missed.sum()))
        return slots

    def _propose(self, count: int) -> Array:
        return self.rng.integers(self.n_used, size=count)

    def _weights(self, slots: Array) -> Array:
        return np.ones(len(slots), np.float32)

    def note_errors(self, slots: Array, errors: torch.Tensor) -> None:
        """Hear how wrong the network was about these transitions. Uniform replay does not care."""

    def gather(self, slots: Array) -> Batch:
        # A return runs for n steps, or to a terminal step, or to a slot with no transition.
        ahead = self._shift(slots[:, None], np.arange(self.n_step))  # (B, n)
        counts = self.complete[ahead]
        counts[:, 1:] &= ~self.terminal[ahead[:, :-1]]
        counts = np.logical_and.accumulate(counts, axis=1)
        length = counts.sum(axis=1)
        returns = (self.rewards[ahead] * counts * self.gamma_powers[:-1]).sum(axis=1)
        discounts = self.gamma_powers[length] * ~self.terminal[self._shift(slots, length - 1)]

        both = self._stacks(np.concatenate([slots, self._shift(slots, length)]))
        states, next_states = both.to(self.device).chunk(2)
        actions, returns, discounts, weights = (
            upload(column, self.device)
            for column in (self.actions[slots], returns, discounts, self._weights(slots))
        )
        return Batch(states, actions, returns, discounts, next_states, weights, slots)

    def sample_frames(self) -> torch.Tensor:
        """Enough single frames, or vectors, to tell what is usual. Each is one flat row."""
        return self.frames[self.draw(501)].cpu()

    def _shift(self, slots: Array, distance: Array | int) -> Array:
        return np.asarray((slots + distance * self.n_envs) % self.n_slots)

    def _stacks(self, slots: Array) -> torch.Tensor:
        age = np.arange(self.stack)[::-1]
        in_same_game = age <= self.history[slots, None]
        sources = np.where(in_same_game, self._shift(slots[:, None], -age), self.blank)
        frames = self.frames.index_select(0, upload(sources.ravel(), self.frames.device))
        return frames.view(-1, *self.state_shape)

    def _write_frames(self, slots: Array, states: Array, history: Array | int) -> None:
        newest = states.reshape(len(slots), self.stack, -1)[:, -1]
        write_rows(self.frames, slots, newest)
        self.history[slots] = history
        self.changed_at[slots] = self.n_stored
        self.n_used = max(self.n_used, int(slots.max()) + 1)

    def _advance(self, games: Array | slice) -> None:
        self.cursors[games] = self._shift(self.cursors[games], 1)
        # The oldest transition goes now, since the cursor's slot may be part of its stack.
        oldest = self._shift(self.cursors[games], self.stack - 1)
        oldest = oldest[self.complete[oldest]]
        self.complete[oldest] = False
        self.changed_at[oldest] = self.n_stored

    def get_state(self) -> State:
        """Everything that the memory holds. The arrays are the live ones, not copies."""
        columns = ("frames", "actions", "rewards", "terminal", "complete", "history", "changed_at")
        return {
            "slots": {name: getattr(self, name) for name in columns},
            "cursors": self.cursors,
            "in_game": self.in_game,
            "n_used": self.n_used,
            "n_stored": self.n_stored,
            "rng": self.rng.bit_generator.state,
        }

    def set_state(self, state: State) -> None:
        for name, column in state["slots"].items():
            torch.as_tensor(getattr(self, name)).copy_(torch.as_tensor(column))
        self.cursors, self.in_game = state["cursors"].copy(), state["in_game"].copy()
        self.n_used, self.n_stored = state["n_used"], state["n_stored"]
        self.rng.bit_generator.state = state["rng"]


class PrioritizedMemory(ExperienceReplayMemory):
    """Draws a transition in proportion to its priority, which grows with its TD error.

    Weighting its loss by priority ** -beta undoes that bias: wholly, once beta has risen to 1.
    """

    def __init__(
        self,
        *arguments: Any,
        alpha: float,
        beta: float,
        beta_steps: int = 0,
        priorities: str = "proportional",
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, **keywords)
        self.first_beta, self.beta_steps = beta, beta_steps
        self.priorities = PRIORITIES[priorities](self.n_slots, alpha)

    @property
    def beta(self) -> float:
        progress = min(self.n_stored / self.beta_steps, 1) if self.beta_steps else 0
        return self.first_beta + (1 - self.first_beta) * progress

    def store(self, step: Step) -> None:
        self.priorities.add(self.cursors)
        super().store(step)

    def _propose(self, count: int) -> Array:
        return self.priorities.draw(count, self.rng)

    def _weights(self, slots: Array) -> Array:
        weights = self.priorities.values[slots] ** -self.beta
        return np.asarray(weights / weights.mean())  # keeps the learning rate's meaning

    def note_errors(self, slots: Array, errors: torch.Tensor) -> None:
        finite = errors.detach().cpu().abs().nan_to_num(0, 0)  # the agent reports divergence
        self.priorities.update(slots, finite.numpy(), self.complete)

    def get_state(self) -> State:
        return super().get_state() | self.priorities.get_state()

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.priorities.set_state(state)
