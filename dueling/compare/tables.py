"""The report's two tables: each variant on each game, and each over all games."""

import math
from collections.abc import Iterator
from statistics import median

import numpy as np

from dueling.compare import statistics
from dueling.compare.measures import Comparison, Measure
from dueling.compare.statistics import Estimate
from dueling.interfaces import Array
from dueling.scores import first_to_reach

ENOUGH_SEEDS = 5  # even a clean sweep of 3 runs against 3 happens by chance once in ten
UNKNOWN = Estimate(math.nan, math.nan, math.nan)

Row = dict[str, str | float | Estimate]


def rows_by_game(comparison: Comparison) -> Iterator[Row]:
    for env in comparison.tasks:
        for variant in comparison.variants:
            planned, runs = comparison.planned[variant, env], comparison.runs(variant, env)
            normalized = mean(comparison.normalized(comparison.final_score, variant, env)).value
            row: Row = {
                "game": env,
                "variant": variant,
                "runs": len(planned),
                "failed": len(planned) - len(runs),
                "final score": mean(comparison.values(comparison.final_score, variant, env)),
                "human-normalized": normalized if comparison.random_and_human(env) else math.nan,
                "area": mean(comparison.values(comparison.area, variant, env)),
            }
            yield row | reaching_the_target(comparison, variant, env)


def mean(values: Array) -> Estimate:
    return Estimate(*map(float, statistics.mean_with_interval(values))) if values.size else UNKNOWN


def reaching_the_target(comparison: Comparison, variant: str, env: str) -> Row:
    """A run that never gets there, or fails, counts as taking for ever."""
    target, window = comparison.target(variant, env), comparison.tasks[env].window
    if target is None:
        return dict.fromkeys(("target", "reached by", "median steps"), math.nan)
    games = [first_to_reach(run.games, target, window) for run in comparison.planned[variant, env]]
    steps = median(game.steps if game else math.inf for game in games)
    return {"target": target, "reached by": sum(map(bool, games)), "median steps": steps}


def rows_overall(comparison: Comparison) -> Iterator[Row]:
    for name, measure in (("final score", comparison.final_score), ("area", comparison.area)):
        baseline = scores_by_game(comparison, measure, comparison.variants[0])
        for index, variant in enumerate(comparison.variants):
            scores, chance = scores_by_game(comparison, measure, variant), UNKNOWN
            if index and scores and baseline:
                chance = statistics.probability_of_improvement(scores, baseline)
            yield {
                "measure": name,
                "variant": variant,
                "normalized IQM": statistics.interquartile_mean(scores) if scores else UNKNOWN,
                "P(improvement)": chance,
                "verdict": verdict(comparison, variant, chance) if index else "baseline",
            }


def scores_by_game(comparison: Comparison, measure: Measure, variant: str) -> list[Array]:
    """Nothing, unless every game has scores: a mean over fewer games would not be comparable."""
    scores = [comparison.normalized(measure, variant, env) for env in comparison.tasks]
    return scores if all(runs.size and np.isfinite(runs).all() for runs in scores) else []


def verdict(comparison: Comparison, variant: str, chance: Estimate) -> str:
    pair = (variant, comparison.variants[0])
    if any(run.variant in pair for run in comparison.failed):
        return "none: runs failed"
    if any(len(comparison.runs(v, env)) < ENOUGH_SEEDS for v in pair for env in comparison.tasks):
        return "too few seeds to tell"
    return "better" if chance.low > 0.5 else "worse" if chance.high < 0.5 else "cannot tell"
