"""Play fresh, whole games with fixed weights."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from dueling.interfaces import Env
from dueling.seeds import Stream, derive_seed


class Evaluation(NamedTuple):
    scores: list[float]
    cut_off: int  # games that hit the frame limit
    steps: int

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def standard_error(self) -> float:
        count = len(self.scores)
        return float(np.std(self.scores, ddof=1)) / math.sqrt(count) if count > 1 else 0.0


@torch.no_grad()
def evaluate(
    network: torch.nn.Module,
    env: Env,
    n_games: int,
    epsilon: float,
    watch: Callable[[bool], None] = lambda first_game_on: None,
) -> Evaluation:
    """Play `n_games` from a freshly started `env`, whose seed decides them all in advance.

    Each copy plays one game per round, to its end: keeping the first games to finish would favour
    short ones. `watch` is called before every step.
    """
    device, seed = next(network.parameters()).device, env.seed
    rng = np.random.default_rng(derive_seed(seed, Stream.EXPLORATION))
    scores = np.zeros(n_games)
    cut_off = steps = 0
    for first in range(0, n_games, env.n_envs):
        if first:
            env.restart(derive_seed(seed, Stream.GAMES, first))
        playing = first + np.arange(env.n_envs) < n_games
        while playing.any():
            watch(first == 0 and bool(playing[0]))
            actions = rng.integers(env.single_action_space.n, size=env.n_envs)
            greedy = playing & (rng.random(env.n_envs) >= epsilon)
            best = network(torch.from_numpy(env.states).to(device)).argmax(dim=1).cpu().numpy()
            step = env.step(np.where(greedy, best, actions))
            ended = playing & (step.terminated | step.truncated)
            scores[first + np.flatnonzero(ended)] = step.scores[ended]
            cut_off += int((ended & ~step.terminated).sum())
            playing &= ~ended
            steps += env.n_envs
    return Evaluation(scores.tolist(), cut_off, steps)
