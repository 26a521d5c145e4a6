"""A comparison's pictures: learning curves, and the paper's bar for each game."""

import math
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dueling.compare.measures import Comparison, grid_over
from dueling.compare.statistics import mean_with_interval
from dueling.plots import finish

COLUMNS = 3
DASHES = ("-", "--", ":", "-.")  # after ten variants, the colours repeat


@rc_context({"text.parse_math": False})
def draw(comparison: Comparison, folder: Path) -> dict[str, str]:
    """Returns the name of each file, and what it shows."""
    drawn = {}
    for axis in ("steps", "seconds"):
        drawn[name := f"by-{axis}.png"] = f"Training scores by {axis}"
        finish(curves(comparison, axis), folder / name)
    if len(comparison.variants) > 1:
        drawn[name := "gains.png"] = "The gain over the baseline on each game"
        finish(bars(comparison), folder / name, by_steps=False)
    return drawn


def panels(count: int, height: float, extra_height: float) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / COLUMNS)
    columns = math.ceil(count / rows)
    size = (max(4.4 * columns, 7), height * rows + extra_height)
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def curves(comparison: Comparison, axis: str) -> Figure:
    variants = comparison.variants
    figure, grid_of_axes = panels(len(comparison.tasks), 3.3, 0.4 + 0.12 * len(variants))
    keys = [Line2D([], [], color=f"C{i}", ls=DASHES[i // 10 % 4]) for i in range(len(variants))]
    for axes, (env, task) in zip(grid_of_axes, comparison.tasks.items(), strict=True):
        end, everything = comparison.grid(env, axis)[-1], []
        for variant, key in zip(variants, keys, strict=True):
            outcomes = comparison.runs(variant, env)
            grid = grid_over(outcomes, axis)  # a line stops where its variant did
            if runs := [comparison.curve(outcome, axis, grid) for outcome in outcomes]:
                mean, low, high = mean_with_interval(np.array(runs))
                axes.plot(grid, mean, color=key.get_color(), ls=key.get_linestyle(), linewidth=2)
                axes.fill_between(grid, low, high, color=key.get_color(), alpha=0.15, linewidth=0)
                everything += [run for run in runs if np.isfinite(run).all()]
        if everything and (span := np.ptp(everything)):  # few seeds' intervals would flatten all
            axes.set_ylim(np.min(everything) - 0.1 * span, np.max(everything) + 0.1 * span)
        axes.set(xlabel=axis, ylabel=f"mean of {task.window} games", xlim=(0, end or 1))
        axes.set_title(env, fontsize=10)
    failed = f"; {len(comparison.failed)} failed runs are missing" * bool(comparison.failed)
    seeds = max(map(len, comparison.planned.values()))
    shown = "one seed" if seeds == 1 else f"the mean of {seeds} seeds, and its 95% interval"
    figure.suptitle(f"Training scores: {shown}{failed}", size=10)
    figure.legend(keys, variants, loc="outside lower center", ncols=2, frameon=False)
    return figure


def bars(comparison: Comparison) -> Figure:
    baseline, *others = comparison.variants
    figure, grid_of_axes = panels(len(others), 0.9 + 0.25 * len(comparison.tasks), 0.7)
    for axes, variant in zip(grid_of_axes, others, strict=True):
        gains = {env: 100 * comparison.gain(variant, env) for env in comparison.tasks}
        envs = sorted(gains, key=lambda env: np.nan_to_num(gains[env]))
        widths = np.nan_to_num([gains[env] for env in envs])
        drawn = axes.barh(envs, widths, color=np.where(widths < 0, "C3", "C0"))
        labels = [f"{gains[env]:+.0f}%" if np.isfinite(gains[env]) else "failed" for env in envs]
        axes.bar_label(drawn, labels, padding=3, fontsize=9)
        reach = 1.35 * max(np.abs(widths).max(), 1)
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.set_xlim(-reach, reach)
        axes.set_title(variant, fontsize=10)
    figure.suptitle(f"Gain in the mean final score over: {baseline}", size=10)
    figure.supxlabel("% of the way from random play to the baseline or a human, if better", size=9)
    return figure
