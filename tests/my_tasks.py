"""A user's own Gymnasium tasks, as in `--env my_tasks:Guess-v0`."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Sequence


class Guess(gym.Env):
    """Shows 5 or 6, pays 10 for naming it, and ends. Its actions do not start at 0."""

    observation_space = action_space = Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.secret = int(self.np_random.integers(5, 7))
        return self.secret, {}

    def step(self, action):
        return self.secret, 10.0 * (action == self.secret), True, False, {}


class Still(gym.Env):
    """Always shows the same, and never ends."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, space, shown=None, actions=None, render_mode=None):
        self.observation_space, self.shown = space, shown
        self.action_space, self.render_mode = actions or Discrete(2), render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.shown, {}

    def step(self, action):
        return self.shown, 0.0, False, False, {}

    def render(self):
        return np.zeros((301, 501, 3), np.uint8)


def still(name, space, shown=None, actions=None, steps=None):
    kwargs = {"space": space, "shown": shown, "actions": actions}
    gym.register(name, Still, max_episode_steps=steps, disable_env_checker=True, kwargs=kwargs)


gym.register("Guess-v0", Guess, reward_threshold=9.5)
RED = np.zeros((40, 60, 3), np.uint8)
RED[:20, :, 0] = 255
still("Colour-v0", Box(0, 255, RED.shape, np.uint8), RED)
still("ColourFirst-v0", Box(0, 255, (3, 40, 60), np.uint8), RED.transpose(2, 0, 1))
still("Alpha-v0", Box(0, 255, (40, 60, 4), np.uint8), np.dstack([RED, RED[..., 0]]))
still("Floats-v0", Box(-1, 1, RED.shape), np.float32(RED / 127.5 - 1))
still("Grey-v0", Box(0, 255, (40, 60), np.uint8), RED[..., 0] // 255 * 76)
still("Grid-v0", Box(0, 1, (2, 2, 1), np.uint8), np.uint8([[[0], [1]], [[1], [0]]]), steps=9)
still("Parts-v0", Dict(a=Discrete(3), b=Box(0, 9, (1,), float)), {"a": 2, "b": np.array([7.0])})
still("Endless-v0", Sequence(Discrete(2)))
still("Buttons-v0", Discrete(2), actions=MultiDiscrete([2, 2]))
