"""The time to a win at Pong, from the start of the process: ours, and then Tianshou's."""

import math
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import torch

import main
from benchmarks.contenders import Setup, Tianshou, Work
from dueling.hardware import default_threads
from dueling.scores import first_to_reach, has_reached, read_scores

PONG, WIN, WINDOW, MOST_STEPS = "PongNoFrameskip-v4", 18, 30, 500_000
GOALS = {"fast": 20_000, "default": 50_000}  # in peer steps
SEEDS = {"fast": (5, 6, 7, 9, 10), "default": (1, 12, 13)}  # none was used in tuning
PUBLISHED = Work(PONG, True, n_envs=10, n_step=3, replace_count=500, memory_size=100_000)
PATIENCE = 15  # Tianshou is stopped at this many times our time


def seconds_to_win(preset: str, seed: int) -> float:
    flags = f"--preset {preset} --seed {seed} --target-score {WIN} --max-steps {MOST_STEPS}"
    with TemporaryDirectory() as folder:
        command = [sys.executable, main.__file__, *flags.split(), "--checkpoint-dir", folder]
        subprocess.run([*command, "--device", "cpu"], check=True, stdout=subprocess.DEVNULL)
        won = first_to_reach(read_scores(Path(folder)), WIN, WINDOW)
    result = f"{won.steps:,} steps, {won.seconds:.0f} s" if won else "no win"
    print(f"{preset}, seed {seed}: {result}")
    return won.seconds if won else math.inf


def time_wins(preset: str, peer_step: float) -> float:
    seconds = median(seconds_to_win(preset, seed) for seed in SEEDS[preset])
    in_steps = f"{seconds / peer_step:,.0f} peer steps (goal: {GOALS[preset]:,})"
    print(f"{preset}: the median is {seconds:.0f} s, or {in_steps}")
    return seconds


def race_tianshou(our_seconds: float) -> None:
    """On its published Pong settings, where ε falls from 1 to 0.05 over a million steps."""
    start, steps, scores = time.monotonic(), 0, list[float]()
    torch.set_num_threads(default_threads())
    learner, won = Tianshou(PUBLISHED, Setup(default_threads())), False
    while not won and time.monotonic() - start < PATIENCE * our_seconds:
        learner.policy.set_eps_training(max(1 - 0.95 * steps / 1e6, 0.05))
        scores += learner(100)
        steps += 100
        won = has_reached(scores, WIN, WINDOW)
    seconds, mean = time.monotonic() - start, fmean(scores[-WINDOW:] or [math.nan])
    print(f"tianshou: a mean of {mean:.1f} after {steps:,} steps and {seconds:.0f} s")
    print(f"fast wins {'' if won else 'over '}{seconds / our_seconds:.1f}× sooner (goal: 10×)")
