"""The time to a win at Pong, from the start of the process: ours, and then Tianshou's."""

import math
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

import torch

import main
from benchmarks.contenders import Tianshou, Work
from benchmarks.same_work import best_setup, end_children
from dueling.cli import read_settings
from dueling.folders import LATEST_FILE
from dueling.interfaces import Step
from dueling.run import Run
from dueling.scores import (
    SCORES_FILE,
    Game,
    as_csv,
    first_to_reach,
    has_reached,
    read_scores,
    recent_mean,
)

PONG, WIN, WINDOW, MOST_STEPS = "PongNoFrameskip-v4", 18, 30, 250_000
GOALS = {"fast": 20_000, "default": 50_000}  # in peer steps
SEEDS = {"fast": (5, 6, 7, 9, 10), "default": (1, 12, 13)}  # none was used in tuning
EARLY_STEPS, EARLY_FILE = 100_000, "early.safetensors"
PUBLISHED = Work(PONG, True, n_envs=10, n_step=3, replace_count=500, memory_size=100_000)
FOLDER = Path("runs", "wins")
PATIENCE = 15  # Tianshou is stopped at this many times our time


def train(flags: list[str]) -> None:
    """As main.py does, and keep the weights of step 100,000."""
    record = Run.record

    def record_and_keep(run: Run, step: Step) -> None:
        record(run, step)
        if run.agent.steps == EARLY_STEPS:
            run.selection.save_latest(run.games)
            shutil.copyfile(run.folder / LATEST_FILE, run.folder / EARLY_FILE)

    with patch.object(Run, "record", record_and_keep):
        main.train(read_settings({}, flags))


def time_win(preset: str, seed: int, device: str = "cpu") -> tuple[float, float]:
    """The seconds to a win, and the score of step 100,000 in ten fresh games."""
    folder = FOLDER / f"{preset}-{device}-{seed}"
    shutil.rmtree(folder, ignore_errors=True)
    flags = f"--preset {preset} --seed {seed} --target-score {WIN} --max-steps {MOST_STEPS}"
    arguments = [*flags.split(), "--device", device, "--checkpoint-dir", str(folder)]
    start = time.monotonic()
    command = [sys.executable, "-m", "benchmarks.wins", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds, games = time.monotonic() - start, read_scores(folder)

    early = folder / (EARLY_FILE if games[-1].steps >= EARLY_STEPS else LATEST_FILE)
    with redirect_stdout(StringIO()):
        score = fmean(main.replay(read_settings({"checkpoint_dir": early, "seed": seed})))
    won = first_to_reach(games, WIN, WINDOW)
    result = f"a win after {won.steps:,} steps" if won else f"no win in {MOST_STEPS:,} steps"
    print(f"{preset}, seed {seed}: {result} and {seconds:.0f} s; {score:.1f} at {EARLY_STEPS:,}")
    return seconds if won else math.inf, score


def time_wins(preset: str, peer_step: float) -> float:
    times, scores = zip(*(time_win(preset, seed) for seed in SEEDS[preset]), strict=True)
    seconds: float = median(times)
    result = f"{seconds:.0f} s, or {seconds / peer_step:,.0f} peer steps"
    result = result if math.isfinite(seconds) else "no win"
    print(f"{preset}: the median is {result} (goal: {GOALS[preset]:,} peer steps)")
    print(f"{preset}: the mean score at step {EARLY_STEPS:,} is {fmean(scores):.1f}")
    return seconds


def time_wins_on_cuda() -> None:
    times = [time_win("default", seed, "cuda")[0] for seed in SEEDS["default"]]
    print(f"default: the median is {median(times):.0f} s (goal on an H100: 30 s)")


def race_tianshou(our_seconds: float) -> None:
    """On its published Pong settings, where ε falls from 1 to 0.05 over a million steps."""
    setup = best_setup("tianshou", PUBLISHED)
    start, steps, games = time.monotonic(), 0, list[Game]()
    torch.set_num_threads(setup.threads)
    learner, won = Tianshou(PUBLISHED, setup), False
    while not won and (seconds := time.monotonic() - start) < PATIENCE * our_seconds:
        learner.policy.set_eps_training(epsilon := max(1 - 0.95 * steps / 1e6, 0.05))
        steps += 100
        for score in learner(100):
            games.append(Game(len(games) + 1, steps, score, epsilon, time.monotonic() - start))
        won = has_reached([game.score for game in games[-WINDOW:]], WIN, WINDOW)
        if steps % 20_000 == 0:
            mean = recent_mean(games, WINDOW)
            print(f"tianshou, {setup}: {mean:.1f} at {steps:,}, {seconds:.0f} s")
    end_children()
    (FOLDER / "tianshou").mkdir(parents=True, exist_ok=True)
    (FOLDER / "tianshou" / SCORES_FILE).write_bytes(as_csv(games, header=True))
    print(f"tianshou: {'a' if won else 'no'} win in {steps:,} steps and {seconds:.0f} s")
    print(f"fast wins {'' if won else 'over '}{seconds / our_seconds:.1f}× sooner (goal: 10×)")


if __name__ == "__main__":
    train(sys.argv[1:])
