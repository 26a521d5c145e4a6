"""Plots of scores and diagnostics. They are drawn without pyplot, so they never need a screen."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from dueling.errors import UsageError
from dueling.files import replacing
from dueling.folders import Record, read_record
from dueling.scores import Game, as_columns, read_scores, running_mean

if TYPE_CHECKING:  # `plot` should not wait for PyTorch
    from dueling.diagnostics import Reading


@rc_context({"text.parse_math": False})  # a $ in a folder's name is just a $
def plot_scores(
    runs: Mapping[str, Sequence[Game]], path: Path, title: str, window: int, averaged: bool = True
) -> None:
    """Each game faintly, the running mean in bold, and ε below. Or, unaveraged, just the games."""
    figure = Figure(figsize=(8, 4.8), dpi=110, layout="constrained")
    top: Axes
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    lines = []
    for index, games in enumerate(runs.values()):
        _, steps, scores, epsilons, _ = as_columns(games)
        colour = f"C{index}"
        if averaged:
            top.plot(steps, scores, ".", color=colour, alpha=0.25, rasterized=True)
            lines += top.plot(steps, running_mean(scores, window), color=colour, linewidth=2.5)
        else:
            lines += top.plot(steps, scores, ".-", color=colour, linewidth=0.7)
        bottom.plot(steps, epsilons, color=colour)

    top.legend(lines, list(runs), loc="upper left", frameon=False)
    top.set_title(title, fontsize=9)
    top.set_ylabel(f"score: each game, and the mean of {window}" if averaged else "score")
    bottom.set(xlabel="steps", ylabel="ε", xlim=(0, None), ylim=(-0.08, 1.08))
    finish(figure, path)


def plot_folders(folders: Mapping[str, Path], path: Path, averaged: bool = True) -> None:
    """Runs as they are on the disk, under the protocols that they name."""
    runs = {label: read_scores(folder) for label, folder in folders.items()}
    records: list[Record] = []
    for folder in folders.values():
        with suppress(UsageError):  # the scores are enough
            records += filter(None, [read_record(folder)])
    titles = {f"{r['settings'].get('env')}: {r.get('protocol')}" for r in records}
    window = min((record["window"] for record in records), default=30)
    plot_scores(runs, path, "\n".join(sorted(titles)), window, averaged)


def plot_diagnostics(readings: Sequence[Reading], path: Path, title: str) -> None:
    """Each reading faintly, and the mean of the last ten in bold."""
    columns = dict(zip(readings[0]._fields, np.array(readings).T, strict=True))
    panels = {
        "loss and gradient norm": ("loss", "gradient_norm"),
        "V": ("value",),
        "action gap: the best Q less the next": ("action_gap",),
        "Q beside the return that followed": ("predicted", "obtained"),
    }
    figure = Figure(figsize=(9, 5.4), dpi=110, layout="constrained")
    figure.suptitle(title, fontsize=10, parse_math=False)
    grid = figure.subplots(2, 2, sharex=True)
    for axes, (heading, names) in zip(grid.flat, panels.items(), strict=True):
        for index, name in enumerate(names):
            steps, values, colour = columns["steps"], columns[name], f"C{index}"
            axes.plot(steps, values, ".", color=colour, alpha=0.2, rasterized=True)
            axes.plot(steps, running_mean(values, 10), colour, label=name.replace("_", " "))
        axes.set_title(heading, fontsize=10)
        if len(names) > 1:
            axes.legend(frameon=False)
    grid[0, 0].set_yscale("log")
    figure.supxlabel("steps", fontsize=10)
    finish(figure, path)


def finish(figure: Figure, path: Path, by_steps: bool = True) -> None:
    for axes in figure.axes:
        if by_steps:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as draft:
        figure.savefig(draft)
