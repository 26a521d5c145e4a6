"""Turn the runs of a comparison into curves and into scores on a common scale."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean

import numpy as np

from dueling.compare.humans import RANDOM_AND_HUMAN
from dueling.compare.outcomes import Outcome
from dueling.interfaces import Array
from dueling.scores import Game, as_columns, running_mean

POINTS = 500

Measure = Callable[[Outcome], float]


def grid_over(runs: Sequence[Outcome], axis: str) -> Array:
    """Evenly spaced steps, or seconds, up to the end of the longest run."""
    ends = [run.steps for run in runs if axis == "steps"]
    ends += [getattr(run.games[-1], axis) for run in runs if run.games]
    return np.linspace(0, max(ends, default=1), POINTS)


class Comparison:
    """The first variant is the baseline."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.variants = list(dict.fromkeys(run.variant for run in outcomes))
        self.tasks = {run.settings.env: run.settings.task for run in outcomes}
        self.failed = [run for run in outcomes if run.failure]
        self.planned: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
        for run in outcomes:
            self.planned[run.variant, run.settings.env].append(run)
        self.grid, self.scale = cache(self._grid), cache(self._scale)  # each reads every run

    def runs(self, variant: str, env: str) -> list[Outcome]:
        return [run for run in self.planned[variant, env] if not run.failure]

    def all_runs(self, env: str) -> list[Outcome]:
        return [run for variant in self.variants for run in self.runs(variant, env)]

    def random_and_human(self, env: str) -> tuple[float, float] | None:
        return RANDOM_AND_HUMAN.get(getattr(self.tasks[env], "rom", ""))

    def target(self, variant: str, env: str) -> float | None:
        """The runs' own target, or else the task's, or else the human score."""
        human = (self.random_and_human(env) or (None, None))[1]
        targets = (
            self.planned[variant, env][0].settings.target_score,
            self.tasks[env].target_score,
        )
        return next((target for target in targets if target is not None), human)

    def _grid(self, env: str, axis: str) -> Array:
        return grid_over(self.all_runs(env), axis)

    def curve(self, run: Outcome, axis: str, grid: Array) -> Array:
        """The training games' running mean, held level before it starts and after it ends."""
        if not run.games:
            return np.full(len(grid), np.nan)
        columns = dict(zip(Game._fields, as_columns(run.games), strict=True))
        ends, means = columns[axis], running_mean(columns["score"], run.settings.task.window)
        # Parallel games end close together, and the first alone must not stand for all that time.
        first = min(run.settings.n_envs, len(ends)) - 1
        return np.asarray(np.interp(grid, ends[first:], means[first:]))

    def final_score(self, run: Outcome) -> float:
        return fmean(run.scores)

    def area(self, run: Outcome) -> float:
        """The area under the curve by steps, over its width: the mean score along the way."""
        return float(self.curve(run, "steps", self.grid(run.settings.env, "steps")).mean())

    def values(self, measure: Measure, variant: str, env: str) -> Array:
        return np.array([measure(run) for run in self.runs(variant, env)])

    def _scale(self, measure: Measure, env: str) -> tuple[float, float]:
        """The scores that count as 0 and 1: random and human, or the worst and the best run."""
        if known := self.random_and_human(env):
            return known
        scores = [measure(run) for run in self.all_runs(env)] or [0]
        low, high = min(scores), max(scores)
        return low, high if high > low else low + 1

    def normalized(self, measure: Measure, variant: str, env: str) -> Array:
        low, high = self.scale(measure, env)
        return np.asarray((self.values(measure, variant, env) - low) / (high - low))

    def gain(self, variant: str, env: str) -> float:
        """The paper's measure: (variant − baseline) / (max(human, baseline) − random)."""
        ours, theirs = (self.values(self.final_score, v, env) for v in (variant, self.variants[0]))
        if not (ours.size and theirs.size):
            return np.nan
        random, human = self.scale(self.final_score, env)
        return float((ours.mean() - theirs.mean()) / (max(human, theirs.mean()) - random))
