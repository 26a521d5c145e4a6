"""Independent random streams from one seed."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    WEIGHTS = 0
    EXPLORATION = 1
    SAMPLING = 2
    GAMES = 3
    SELECTION = 4  # the games that choose the best model
    REPLAY = 5  # the games that a replay reports
    GLOBAL = 6  # the libraries' global generators, for users' own code


def derive_seed(seed: int, *path: int) -> int:
    """Hash a seed and a path into a new seed, so that runs 1 and 2 share no game.

    The result is a Python int below 2³¹, as the emulator demands.
    """
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0] >> 1)
