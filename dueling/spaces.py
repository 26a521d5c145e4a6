"""The three kinds of state, and how any Gymnasium observation becomes one of them."""

from typing import Any

import gymnasium as gym
from gymnasium.spaces import Box

SMALLEST_PICTURE = 32  # a smaller grid is better read as a vector


class Pictures(Box):
    """Stacks of frames that are not an Atari's, and whose rewards are therefore not clipped."""


def kind_of_states(space: Box) -> str:
    """`atari`, `pixels` or `vector`, for the states that an agent is given."""
    if len(space.shape) != 3:
        return "vector"
    return "pixels" if isinstance(space, Pictures) else "atari"


def colour_axis(space: gym.Space[Any]) -> int | None:
    """The axis of a picture's colours: 0, or 2, which grey ones lack. None if it is no picture."""
    if not (isinstance(space, Box) and space.is_bounded() and len(space.shape) in (2, 3)):
        return None
    shape = (*space.shape, 1)[:3]
    for axis in (2, 0):
        sides = shape[:axis] + shape[axis + 1 :]
        if shape[axis] in (1, 3, 4) and min(sides) >= SMALLEST_PICTURE:
            return axis
    return None
