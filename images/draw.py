"""Redraw images/ and the studies' tables from results/: `python -m images.draw`."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.image import imsave

from benchmarks.wins import SEEDS, WIN, WINDOW
from dueling.atari import AtariGame
from dueling.diagnostics import Reading
from dueling.folders import BEST_FILE, DIAGNOSTICS_FILE
from dueling.games import Games
from dueling.models import load_model
from dueling.plots import finish, plot_diagnostics, plot_folders
from dueling.saliency import saliency_picture
from dueling.scores import as_columns, read_scores, running_mean
from dueling.tasks import find_task
from dueling.video import video_file
from DuelingDeepQNetwork import DuelingDeepQNetwork
from experiments import corridor
from experiments.publish import publish
from results.ship import RESULTS
from utils import make_env

IMAGES = Path(__file__).parent
AGENTS = {"ddqn": "Dueling Double DQN", "dqn": "Dueling DQN"}
GIF_STEPS, SALIENCY_STEP = 240, 72


def draw_scores() -> None:
    for agent, name in AGENTS.items():
        runs = {name: RESULTS / f"pong-{agent}"}
        plot_folders(runs, IMAGES / f"pong-{agent}-averaged.png")
        plot_folders(runs, IMAGES / f"pong-{agent}-games.png", averaged=False)
    bananas = {
        "default": "default-1",
        "banana-report, DQN": "report-dqn-1",
        "banana-report, Double DQN": "report-ddqn-1",
    }
    runs = {label: RESULTS / "banana" / name for label, name in bananas.items()}
    plot_folders(runs, IMAGES / "banana.png")


def draw_race() -> None:
    figure = Figure(figsize=(8, 3.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    contenders = {
        "fast, five seeds": [f"pong-fast-seed{seed}" for seed in SEEDS["fast"]],
        "Tianshou, on its published settings": ["pong-tianshou"],
    }
    for index, (label, names) in enumerate(contenders.items()):
        for name in names:
            _, _, scores, _, seconds = as_columns(read_scores(RESULTS / name))
            (line,) = axes.plot(seconds / 60, running_mean(scores, WINDOW), f"C{index}")
        line.set_label(label)
    axes.axhline(WIN, color="0.4", linestyle="--", linewidth=0.8, label="a win")
    axes.set(xlabel="minutes on two cores", ylabel=f"Pong: the mean of {WINDOW} games")
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.45, 0.85))
    finish(figure, IMAGES / "race.png", by_steps=False)


def draw_diagnostics() -> None:
    rows = np.loadtxt(RESULTS / "banana-ddqn" / DIAGNOSTICS_FILE, delimiter=",", skiprows=1)
    title = f"Banana-v0: {find_task('Banana').protocol}"
    plot_diagnostics(list(map(Reading._make, rows)), IMAGES / "diagnostics.png", title)


def draw_architecture() -> None:
    figure = Figure(figsize=(10, 2.7), dpi=110)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.6, 8.5), ylim=(-1.1, 1.1), frame_on=False)
    axes.set(xticks=[], yticks=[])

    def box(x: float, y: float, text: str, colour: str, *sources: tuple[float, float]) -> None:
        outline = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": "0.4"}
        axes.text(x, y, text, ha="center", va="center", fontsize=9, bbox=outline)
        for from_x, from_y in sources:
            arrow = {"arrowstyle": "->", "color": "0.3", "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", (x - 0.42, y), (from_x + 0.4, from_y), arrowprops=arrow, zorder=0)

    torso = (
        ("4 frames\n84×84\ncentred", "0.93"),
        ("conv 32\n8×8 / 4\nReLU", "#d6e6f5"),
        ("conv 64\n4×4 / 2\nReLU", "#d6e6f5"),
        ("conv 64\n3×3 / 1\nReLU", "#d6e6f5"),
        ("linear 1024\nLayerNorm\nReLU", "#e4dcf1"),
        ("linear 512\nLayerNorm\nReLU", "#e4dcf1"),
    )
    for index, (text, colour) in enumerate(torso):
        box(index * 1.08, 0, text, colour, *[((index - 1) * 1.08, 0.0)][:index])
    box(6.65, 0.6, "value V\nlinear\n1 number", "#fde3c8", (5.4, 0))
    box(6.65, -0.6, "advantage A\nlinear\n1 per action", "#d5ecd0", (5.4, 0))
    box(7.9, 0, "Q =\nV + A\n− mean(A)", "0.93", (6.65, 0.6), (6.7, -0.6))
    figure.savefig(IMAGES / "architecture.png")


@torch.no_grad()
def play(name: str, steps: int) -> Iterator[tuple[Any, Games]]:
    """A shipped model and its game, after each step."""
    network, description = load_model(RESULTS / name / BEST_FILE, DuelingDeepQNetwork)
    with closing(make_env(description.env, render=True)) as env:
        for _ in range(steps):
            env.step(network(torch.from_numpy(env.states)).argmax(dim=1).numpy())
            yield network, env


def draw_games() -> None:
    screens = [env.render() for _, env in play("pong-ddqn", GIF_STEPS)][15:]  # no ball till then
    with video_file(IMAGES / "pong.gif", screens[0], AtariGame.steps_per_second) as show:
        for screen in screens:
            show(screen)
    *_, (network, env) = play("pong-ddqn", SALIENCY_STEP)
    imsave(IMAGES / "saliency.png", saliency_picture(network, env.states[0]))
    *_, (_, env) = play("banana-ddqn", 40)
    imsave(IMAGES / "banana-views.png", env.render())


if __name__ == "__main__":
    draw_architecture()
    draw_scores()
    draw_race()
    draw_diagnostics()
    draw_games()
    corridor.draw()
    publish(IMAGES)
