"""Statistics for few runs (Agarwal et al., 2021). Scores come as an array for each game."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from dueling.interfaces import Array

RESAMPLES = 10_000


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN where one run is all there is."""

    value: float
    low: float
    high: float


def mean_with_interval(runs: Array) -> tuple[Array, Array, Array]:
    """Student's t interval over the first axis. A bootstrap of few runs is too narrow."""
    mean, count = runs.mean(axis=0), len(runs)
    half = mean * np.nan
    if count > 1:
        half = stats.t.ppf(0.975, count - 1) * runs.std(axis=0, ddof=1) / np.sqrt(count)
    return mean, mean - half, mean + half


def interquartile_mean(games: Sequence[Array]) -> Estimate:
    """The mean of the middle half of all runs on all games."""
    return bootstrap(games, lambda games: stats.trim_mean(np.concatenate(games, -1), 0.25, -1))


def probability_of_improvement(games: Sequence[Array], baseline: Sequence[Array]) -> Estimate:
    """The chance that a run beats one of the baseline on a random game. A tie counts half."""

    def probability(both: Sequence[Array]) -> Array:
        pairs = zip(both[: len(games)], both[len(games) :], strict=True)
        signs = [np.sign(x[..., None] - y[..., None, :]).mean(axis=(-2, -1)) for x, y in pairs]
        return np.asarray((np.mean(signs, axis=0) + 1) / 2)

    return bootstrap([*games, *baseline], probability)


def bootstrap(strata: Sequence[Array], statistic: Callable[[Sequence[Array]], Array]) -> Estimate:
    """A percentile interval, from drawing each stratum's runs anew, with replacement."""
    value = float(statistic(strata))
    if min(map(len, strata)) < 2:
        return Estimate(value, np.nan, np.nan)
    rng, batch = np.random.default_rng(0), 100  # in batches, which bounds the memory
    values = [
        statistic([rng.choice(runs, (batch, len(runs))) for runs in strata])
        for _ in range(RESAMPLES // batch)
    ]
    return Estimate(value, *np.percentile(values, (2.5, 97.5)).tolist())
