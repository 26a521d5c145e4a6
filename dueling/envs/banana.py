"""A stand-in for Unity's banana collector: as Gymnasium tasks, and as parallel games."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

from dueling.envs.arena import STEP_SECONDS, STEPS, TOP_SPEED, Arenas
from dueling.envs.views import both_views, first_person
from dueling.games import Games, Outcome
from dueling.interfaces import Array

PICTURE_SIZE = 84


def vector_space() -> Box:
    low = np.array([0] * 35 + [-TOP_SPEED] * 2, np.float32)
    return Box(low, np.array([1] * 35 + [TOP_SPEED] * 2, np.float32))


class Banana(gym.Env[Array, Any]):
    """+1 for a yellow banana and -1 for a blue one, for 300 steps. Sees 37 numbers."""

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": 1 / STEP_SECONDS,
        "protocol": f"a stand-in for the Unity build, {STEPS} steps a game",
    }

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space, self.action_space = vector_space(), Discrete(4)
        self.arenas = Arenas(1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.arenas.generators[0] = self.np_random
        self.arenas.reset(0)
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"Expected an action from 0 to 3, got {action!r}.")
        reward = float(self.arenas.step(np.array([action]))[0])
        return self.observe(), reward, False, bool(self.arenas.ages[0] >= STEPS), {}

    def observe(self) -> Array:
        return np.asarray(self.arenas.observe()[0])

    def render(self) -> Any:
        return both_views(self.arenas) if self.render_mode else None


class BananaPixels(Banana):
    """The same task, seen in the first person."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = Box(0, 255, (PICTURE_SIZE, PICTURE_SIZE, 3), np.uint8)

    def observe(self) -> Array:
        return first_person(self.arenas, PICTURE_SIZE)


class BananaGames(Games):
    """`Banana`, with all of the parallel games moved by the same NumPy calls."""

    def __init__(self, n_envs: int, seed: int) -> None:
        self.single_observation_space, self.single_action_space = vector_space(), Discrete(4)
        self.arenas = Arenas(n_envs)
        self.never = np.zeros(n_envs, bool)
        super().__init__(n_envs, seed)

    def _reset(self, games: Array, seeds: Array | None) -> Array:
        for index, game in enumerate(np.flatnonzero(games).tolist()):
            if seeds is not None:
                self.arenas.generators[game] = np.random.default_rng(seeds[index])
            self.arenas.reset(game)
        return self.arenas.observe()

    def _recv(self) -> Outcome:
        rewards = self.arenas.step(self.actions)
        next_states, truncated = self.arenas.observe(), self.arenas.ages >= STEPS
        states = self._reset(truncated, None) if truncated.any() else next_states
        return states, rewards, next_states, self.never, truncated, self.never

    def render(self) -> Array:
        return both_views(self.arenas)
