"""Redraw everything in images/ from results/: `python -m images.draw`."""

from contextlib import closing
from pathlib import Path

import torch
from matplotlib.figure import Figure

from dueling.atari import find_game
from dueling.models import load_model
from dueling.plots import plot_scores
from dueling.scores import read_scores
from dueling.selection import BEST_FILE
from dueling.video import STEPS_PER_SECOND, video_file
from DuelingDeepQNetwork import DuelingDeepQNetwork
from utils import make_env

IMAGES = Path(__file__).parent
RESULTS = IMAGES.parent / "results"
AGENTS = {"ddqn": "Dueling Double DQN", "dqn": "Dueling DQN"}
GIF_SECONDS = 15


def title(game: str) -> str:
    return f"{find_game(game).id}\n{find_game(game).protocol}"


def draw_scores() -> None:
    for agent, name in AGENTS.items():
        runs = {name: read_scores(RESULTS / f"pong-{agent}")}
        plot_scores(runs, IMAGES / f"pong-{agent}-averaged.png", title("Pong"))
        plot_scores(runs, IMAGES / f"pong-{agent}-games.png", title("Pong"), averaged=False)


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
def draw_game() -> None:
    network, description = load_model(RESULTS / "pong-ddqn" / BEST_FILE, DuelingDeepQNetwork)
    with (
        closing(make_env(description.env, render=True)) as env,
        video_file(IMAGES / "pong.gif", env.render()) as show,
    ):
        for step in range(-STEPS_PER_SECOND, GIF_SECONDS * STEPS_PER_SECOND):
            env.step(network(torch.from_numpy(env.states)).argmax(dim=1).numpy())
            if step >= 0:  # the first second has no ball
                show(env.render())


if __name__ == "__main__":
    draw_architecture()
    draw_scores()
    draw_game()
