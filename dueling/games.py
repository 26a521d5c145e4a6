"""Parallel games that keep score and can be put back exactly where they were."""

from abc import ABC, abstractmethod
from array import array

import numpy as np
from gymnasium.spaces import Box, Discrete

from dueling.interfaces import Array, State, Step
from dueling.seeds import Stream, derive_seed

# A seeded reset takes as long as 300 steps, and a resume repeats every step since the last one.
STEPS_BETWEEN_SEEDS = 4_000

Outcome = tuple[Array, Array, Array, Array, Array, Array]


class Games(ABC):
    """The bookkeeping that is the same for every emulator. Subclasses do the emulating.

    Emulators cannot save their state faithfully, so a game's state is the seed of its last seeded
    reset and the actions since. Reseeding now and then, between games, keeps that list short.
    """

    single_observation_space: Box
    single_action_space: Discrete
    states: Array  # what each game shows now

    def __init__(self, n_envs: int, seed: int) -> None:
        self.n_envs = n_envs
        self.restart(seed)

    @abstractmethod
    def _reset(self, games: Array, seeds: Array) -> Array:
        """Reset the masked games, with one seed each, and return every game's state."""

    def _send(self, actions: Array) -> None:  # noqa: B027
        """Start on a step in the background, if the emulator can. If not, `_recv` does it all."""

    @abstractmethod
    def _recv(self) -> Outcome:
        """The states to act on, then rewards, next states, terminated, truncated, life lost."""

    @abstractmethod
    def render(self) -> Array:
        """The first game's screen, as RGB."""

    def close(self) -> None:  # noqa: B027
        """Free whatever the emulator holds."""

    def restart(self, seed: int) -> None:
        """Start a fresh game everywhere."""
        self.seed = seed
        self.scores = np.zeros(self.n_envs)
        self.times_seeded = np.zeros(self.n_envs, np.int64)
        self.actions_since_seed = [array("H") for _ in range(self.n_envs)]
        self._seed_games(np.ones(self.n_envs, bool))

    def step(self, actions: Array) -> Step:
        self.send(actions)
        return self.recv()

    def send(self, actions: Array) -> None:
        """Start a step. The emulator may work on it until `recv`, while the caller learns."""
        self.actions = np.array(actions, np.int64)
        highest = self.single_action_space.n - 1
        in_range = (self.actions >= 0) & (self.actions <= highest)
        if self.actions.shape != (self.n_envs,) or not in_range.all():  # the emulator would hang
            raise ValueError(f"Expected {self.n_envs} actions from 0 to {highest}, got {actions}.")
        self._send(self.actions)

    def recv(self) -> Step:
        states = self.states
        self.states, rewards, next_states, terminated, truncated, life_lost = self._recv()
        scores = self.scores + rewards
        ended = terminated | truncated
        self.scores = np.where(ended, 0.0, scores)
        for log, action in zip(self.actions_since_seed, self.actions.tolist(), strict=True):
            log.append(action)
        if ended.any():
            due = ended & [len(log) >= STEPS_BETWEEN_SEEDS for log in self.actions_since_seed]
            for game in np.flatnonzero(due):
                del self.actions_since_seed[game][:]
            self.times_seeded += due
            self._seed_games(due)
        return Step(
            states, self.actions, rewards, next_states, terminated, truncated, life_lost, scores
        )

    def _seed_games(self, games: Array) -> None:
        seeds = [
            derive_seed(self.seed, Stream.GAMES, game, int(self.times_seeded[game]))
            for game in np.flatnonzero(games).tolist()
        ]
        if seeds:
            self.states = self._reset(games, np.array(seeds))

    def get_state(self) -> State:
        return {
            "seed": self.seed,
            "times_seeded": self.times_seeded.copy(),
            "lengths": np.array([len(log) for log in self.actions_since_seed]),
            "actions": np.concatenate(self.actions_since_seed).astype(np.int32),
            "scores": self.scores,
            "states": self.states,
        }

    def set_state(self, state: State) -> bool:
        """Repeat the saved games. If they turn out otherwise, start new ones and return False."""
        self.seed, self.times_seeded = state["seed"], state["times_seeded"].copy()
        lengths = state["lengths"]
        logs = np.split(state["actions"], np.cumsum(lengths)[:-1])
        if [len(log) for log in logs] != lengths.tolist():
            raise ValueError("the lists of actions are incomplete")
        # Games move in lockstep, so each is seeded at its own distance from the end.
        for distance in range(lengths.max(), 0, -1):
            self._seed_games(lengths == distance)
            actions = [log[-distance] if distance <= len(log) else 0 for log in logs]
            self.send(np.array(actions))
            self.states = self._recv()[0]
        self._seed_games(lengths == 0)

        if not np.array_equal(self.states, state["states"]):
            self.restart(derive_seed(self.seed, Stream.GAMES, int(lengths.sum())))
            return False
        self.scores = state["scores"].copy()
        self.actions_since_seed = [array("H", log.tolist()) for log in logs]
        return True
