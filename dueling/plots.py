"""Score plots. They are drawn without pyplot, so they never need a screen."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from dueling.files import replacing
from dueling.interfaces import Array
from dueling.scores import Game
from dueling.settings import WINDOW


def running_mean(scores: Array) -> Array:
    """The mean of the last 30 scores at each game, or of all so far while there are fewer."""
    totals = np.concatenate([[0], np.cumsum(scores)])
    end = np.arange(1, len(totals))
    start = np.maximum(end - WINDOW, 0)
    return np.asarray((totals[end] - totals[start]) / (end - start))


@rc_context({"text.parse_math": False})  # a $ in a folder's name is just a $
def plot_scores(
    runs: Mapping[str, Sequence[Game]], path: Path, title: str, *, averaged: bool = True
) -> None:
    """Each game faintly, the running mean in bold, and ε below. Or, unaveraged, just the games."""
    figure = Figure(figsize=(8, 4.8), dpi=110, layout="constrained")
    top: Axes
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    lines = []
    for index, games in enumerate(runs.values()):
        _, steps, scores, epsilons, _ = np.array(games).reshape(-1, len(Game._fields)).T
        colour = f"C{index}"
        if averaged:
            top.plot(steps, scores, ".", color=colour, alpha=0.25, rasterized=True)
            lines += top.plot(steps, running_mean(scores), color=colour, linewidth=2.5)
        else:
            lines += top.plot(steps, scores, ".-", color=colour, linewidth=0.7)
        bottom.plot(steps, epsilons, color=colour)

    top.legend(lines, list(runs), loc="upper left", frameon=False)
    top.set_title(title, fontsize=10)
    top.set_ylabel(f"score: each game, and the mean of {WINDOW}" if averaged else "score")
    bottom.set(xlabel="steps", ylabel="ε", xlim=(0, None), ylim=(-0.08, 1.08))
    bottom.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in (top, bottom):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as draft:
        figure.savefig(draft)
