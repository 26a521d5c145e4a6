"""Time what else a user waits for: `python -m benchmarks.waits`, on an idle machine."""

import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import main
from benchmarks.filling import fill, warm_up
from dueling.cli import read_settings
from dueling.process import prepare_process
from dueling.scores import SCORES_FILE, Game, as_csv
from DuelingDDQNAgent import DuelingDDQNAgent
from utils import make_env

COMMANDS = (
    "--help",
    "--max-steps 8 --checkpoint-dir short",
    "--max-steps 16 --checkpoint-dir short",
    "--load-checkpoint --eval-games 1",
    "--load-checkpoint --eval-games 10",
    "--load-checkpoint --eval-games 1 --video game.mp4",
    "--load-checkpoint --eval-games 1 --video game.mp4 --saliency",
    "plot 100-games",
    "plot 100000-games",
)
TRAINING = (
    "--preset default",
    "--preset tiny",
    "--preset fast",
    "--preset fast --threads 1",
    "--preset fast --prioritized",
    "--preset fast --memory-size 10000",
    "--preset fast --memory-size 1000000",
    "--preset fast --n-envs 1",
    "--preset fast --n-envs 64",
    "--preset fast --env Enduro",
    "--preset fast --env BananaPixels",
    "--env Banana",
    "--env CartPole-v1",
)
SECONDS, WARMUP = 3, 1_024


def time_commands(folder: Path) -> None:
    for count in (100, 100_000):
        games = (Game(n, 900 * n, n * 7 % 43 - 21, 1 / n, n) for n in range(1, count + 1))
        (folder / f"{count}-games").mkdir()
        (folder / f"{count}-games" / SCORES_FILE).write_bytes(as_csv(games, header=True))
    for flags in COMMANDS:
        start, command = time.monotonic(), [sys.executable, main.__file__, *flags.split()]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        print(f"{time.monotonic() - start:7.1f} s        {flags}")


def steps_per_second(flags: str) -> float:
    """Playing and learning at ε 0.1. A memory_size that is named is filled first, with repeats."""
    settings = read_settings({"warmup_steps": WARMUP, "epsilon": 0.1}, flags.split())
    prepare_process(settings)
    with closing(make_env(settings.env, settings.n_envs, threads=settings.threads)) as env:
        spaces = env.single_observation_space, env.single_action_space
        agent = DuelingDDQNAgent(*spaces, **settings.agent_arguments)
        played = warm_up(env, agent, WARMUP)
        if "memory_size" in settings.chosen:
            fill(agent, played, settings.memory_size)
        start = time.monotonic()
        while time.monotonic() - start < SECONDS:
            env.send(agent.choose_action(env.states))
            agent.learn()
            agent.store(env.recv())
        return (agent.steps - WARMUP) / (time.monotonic() - start)


if __name__ == "__main__":
    with TemporaryDirectory() as parent:
        time_commands(Path(parent))
    for flags in TRAINING:
        print(f"{steps_per_second(flags):7,.0f} steps/s  {flags}")
