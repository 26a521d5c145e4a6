"""Tiny games and tiny runs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box, Discrete

import main
from dueling.cli import read_settings
from dueling.games import Games
from dueling.scores import read_scores

ROOT = Path(__file__).parent.parent
TINY = (
    *("--channels", "4", "4", "4", "--hidden", "16", "--n-envs", "2", "--batch-size", "8"),
    *("--warmup-steps", "40", "--memory-size", "300", "--replace-count", "7"),
    *("--dec-epsilon", "0.002", "--threads", "1", "--device", "cpu"),
)


def settings_for(*flags):
    return read_settings(vars(main), [str(flag) for flag in flags])


def train(folder, *flags):
    return main.train(
        settings_for(*TINY, *(["--checkpoint-dir", folder] if folder else []), *flags)
    )


def command(*flags, script=ROOT / "main.py"):
    return [sys.executable, str(script), *map(str, flags)]


def run_script(*flags, script=ROOT / "main.py", **options):
    return subprocess.run(
        command(*flags, script=script),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )


def outcome(folder):
    """What an exact repeat of a run must match: every score and every bit of the weights."""
    return [game[:4] for game in read_scores(folder)], (folder / "latest.safetensors").read_bytes()


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def drive(env, agent, steps):
    while agent.steps < steps:
        agent.store(env.step(agent.choose_action(env.states)))
        agent.learn()


class Chain(Games):
    """Three cells. Action 1 moves on, and pays 1 for leaving the last cell, which ends the game.
    Action 0 stays put and pays -0.2. A time limit that the states do not show cuts games short.
    """

    single_observation_space = Box(0, 1, (3,), np.float32)
    single_action_space = Discrete(2)
    time_limit = 4

    def __init__(self, n_envs, seed=0):
        self.cells, self.ages = np.zeros(n_envs, int), np.zeros(n_envs, int)
        super().__init__(n_envs, seed)

    def _look(self):
        return np.eye(4, 3, dtype=np.float32)[self.cells]

    def _reset(self, games, seeds):
        self.cells[games] = self.ages[games] = 0
        return self._look()

    def _send(self, actions):
        self.cells += actions
        self.ages += 1

    def _recv(self):
        terminated = self.cells == 3
        truncated = (self.ages >= self.time_limit) & ~terminated
        rewards = terminated - 0.2 * (self.actions == 0)
        last = self._look()
        states = self._reset(terminated | truncated, None)
        return states, rewards, last, terminated, truncated, np.zeros(self.n_envs, bool)

    def render(self):
        return np.zeros((8, 8, 3), np.uint8)

    def close(self):
        pass
