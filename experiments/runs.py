"""Make the published runs that results/ lacks: `python -m experiments.runs [PATTERN ...]`.

A pattern such as `banana/*` picks runs by their folder under results/. They train as in `compare`,
one to a core, and continue if stopped. Then their settings and scores are copied to results/.
"""

import fnmatch
import sys
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import main
from dueling.cli import read_settings
from dueling.compare.command import see_through
from dueling.compare.machines import run_here
from dueling.compare.outcomes import is_finished
from dueling.compare.plan import Job, Request, list_jobs
from dueling.errors import RunError, UsageError, without_tracebacks
from dueling.words import did_you_mean
from experiments.studies import STUDIES
from results.ship import RESULTS, ship

SEEDS = range(1, 6)
AGENTS = {"dqn": "DQN", "ddqn": "Double DQN"}
SHAPES = ("64", "32 32", "128 128", "64 64 64")  # beside the report's 64 64
SHAPE_SEEDS = range(1, 2)
CLASSICS = ("CartPole-v1", "Acrobot-v1", "LunarLander-v3")
PUBLISHED_PRESETS = ("original", "paper", "paper-prioritized")
REPORT = "--env Banana --preset banana-report"
BOXING = "--env Boxing --seed 5 --target-score 12.1 --max-steps 5e5"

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
    "banana/pixels-1": "--env BananaPixels --preset fast --target-score 10 --max-steps 5e5",
    **{f"classic/{env}-{s}": f"--env {env} --seed {s}" for env, s in product(CLASSICS, SEEDS)},
    "presets/original": "--preset original --agent dqn --max-steps 30000",
    "presets/paper": "--preset paper --max-steps 30000",
    "presets/paper-prioritized": "--preset paper-prioritized --max-steps 30000",
    "boxing-fast-seed5": f"{BOXING} --preset fast",
    "boxing-tiny-seed5": f"{BOXING} --preset tiny",
    "breakout-tiny-seed5": "--env Breakout --preset tiny --seed 5 --max-steps 5e5",
    **{f"{name}/{run}": flags for name, study in STUDIES.items() for _, run, flags in study.runs()},
}


def matching(patterns: Iterable[str]) -> dict[str, str]:
    runs: dict[str, str] = {}
    for pattern in patterns:
        if not (names := fnmatch.filter(RUNS, pattern)):
            hint = did_you_mean(pattern, [*RUNS, *(f"{study}/*" for study in STUDIES)])
            raise UsageError(f"No run matches {pattern}.{hint}")
        runs |= {name: RUNS[name] for name in names}
    return runs


def plan(flags: str) -> Job:
    settings = read_settings({"threads": 1}, flags.split())
    return list_jobs(Request([({}, settings)], Path("runs", "published"), None), vars(main))[0]


def make(runs: dict[str, str], results: Path) -> None:
    jobs = {name: plan(flags) for name, flags in runs.items() if not (results / name).exists()}
    # By folder, so that two studies share the runs that they have in common.
    left = {job.folder: job for job in jobs.values() if not is_finished(job.settings, job.folder)}
    try:
        if left and (failures := see_through(run_here(list(left.values()), vars(main)))):
            raise RunError(f"{len(failures)} of {len(left)} runs failed.")
    finally:
        for name, job in jobs.items():
            if is_finished(job.settings, job.folder):
                ship(job.folder, results / name, model=None)


if __name__ == "__main__":
    with without_tracebacks():
        make(matching(sys.argv[1:] or ["*"]), RESULTS)
