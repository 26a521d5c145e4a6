"""Make the published runs that results/ lacks: `python -m experiments.runs [PATTERN ...]`.

A pattern such as `banana/*` picks runs by their folder under results/. Each trains under runs/, so
it continues if stopped, and then its settings and scores are copied to results/.
"""

import sys
from fnmatch import fnmatch
from itertools import product
from pathlib import Path

import main
from dueling.cli import read_settings
from results.ship import RESULTS, ship

SEEDS = range(1, 6)
AGENTS = {"dqn": "DQN", "ddqn": "Double DQN"}
SHAPES = ("64", "32 32", "128 128", "64 64 64")  # beside the report's 64 64
SHAPE_SEEDS = range(1, 2)
CLASSICS = ("CartPole-v1", "Acrobot-v1", "LunarLander-v3")
PUBLISHED_PRESETS = ("original", "paper", "paper-prioritized")
REPORT = "--env Banana --preset banana-report"

# Each run's folder, and its flags.
RUNS = {
    **{
        f"banana/report-{a}-{s}": f"{REPORT} --agent {a} --seed {s}"
        for a, s in product(AGENTS, SEEDS)
    },
    **{
        f"banana/shape-{shape.replace(' ', 'x')}-{seed}": f"{REPORT} --hidden {shape} --seed {seed}"
        for shape, seed in product(SHAPES, SHAPE_SEEDS)
    },
    **{f"banana/default-{seed}": f"--env Banana --seed {seed}" for seed in SEEDS},
    "banana/pixels-1": "--env BananaPixels --preset fast --seed 1",
    **{f"classic/{env}-{s}": f"--env {env} --seed {s}" for env, s in product(CLASSICS, SEEDS)},
    "presets/original": "--preset original --agent dqn --max-steps 30000",
    "presets/paper": "--preset paper --max-steps 30000",
    "presets/paper-prioritized": "--preset paper-prioritized --max-steps 30000",
}


def make(name: str) -> None:
    flags = [*RUNS[name].split(), "--threads", "1", "--checkpoint-dir", str(Path("runs", name))]
    ship(main.train(read_settings({}, flags)), RESULTS / name, model=None)


if __name__ == "__main__":
    for name in RUNS:
        wanted = any(fnmatch(name, pattern) for pattern in sys.argv[1:] or ["*"])
        if wanted and not (RESULTS / name).exists():
            make(name)
