"""From flags with several values each to the list of runs."""

import argparse
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

from dueling.cli import Parser, flag, merge, read_flags, read_variables, shown
from dueling.errors import UsageError
from dueling.fields import checked, from_text, kind_of
from dueling.settings import DECLARED, Replay, Settings

MOST_RUNS = 10_000
SEEDS = 5
ONE_VALUE = ("checkpoint_dir", "eval_games", "eval_epsilon")
NOT_FOR_COMPARE = {"plot_path", *(declared.name for declared in fields(Replay))} - {*ONE_VALUE}
# One thread, so that a result never depends on how many runs there are.
USUAL_MACHINE = {"device": "auto", "precision": "auto", "threads": 1}
TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class Request:
    """What the command line asks for."""

    variants: list[tuple[dict[str, Any], Settings]]  # what differs between them, and each run
    folder: Path
    ray_address: str | None


@dataclass(frozen=True)
class Job:
    variant: str
    settings: Settings
    folder: Path
    code: str  # the fingerprint that the folder is named by


def make_parser() -> Parser:
    parser = Parser(
        usage="%(prog)s compare [flags]",
        description="Train every combination of the values given, on every game and seed, and "
        "report. Any flag of a single run may have several values: --agent dqn ddqn, --dueling "
        "false true. A list is one value, so repeat its flag: --hidden 64 64 --hidden 256. The "
        "first value of each is the baseline.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--seeds", type=int, metavar="N", help=f"seeds, from `seed` on [{SEEDS}]")
    parser.add_argument("--ray-address", metavar="HOST:PORT", help="run on this Ray cluster")
    for name, declared in DECLARED.items():
        if name in NOT_FOR_COMPARE:
            continue
        kind = kind_of(declared)
        options: dict[str, Any] = {"action": "extend", "nargs": "+"}
        if kind in (bool, tuple):
            options = {"action": "append", "nargs": "*"}
        read = partial(from_text, declared) if kind is not bool else read_truth
        parser.add_argument(flag(name), type=read, metavar="X", **options)
        if kind is bool:
            parser.add_argument(flag(f"no_{name}"), dest=name, action="append_const", const=[False])
    return parser


def read_truth(text: str) -> bool | str:
    return TRUTH.get(text.lower(), text)


def read_request(namespace: Mapping[str, Any], arguments: Sequence[str]) -> Request:
    flags = read_flags(make_parser(), arguments)
    seeds, ray_address = flags.pop("seeds", None), flags.pop("ray_address", None)
    choices = {name: distinct_values(name, values) for name, values in flags.items()}
    variables = {n: v for n, v in read_variables(namespace).items() if n not in NOT_FOR_COMPARE}
    variables.setdefault("threads", USUAL_MACHINE["threads"])

    first = merge(variables, {name: values[0] for name, values in choices.items()})
    choices["seed"] = list_seeds(choices.pop("seed", []), first.seed, seeds)
    if (count := math.prod(map(len, choices.values()))) > MOST_RUNS:
        raise UsageError(f"That makes {count:,} runs, and the most is {MOST_RUNS:,}.")
    varied = [n for n, values in choices.items() if len(values) > 1 and n not in ("env", "seed")]

    variants = []
    for seed in choices.pop("seed"):  # seed by seed, so that all variants advance together
        for values in product(*choices.values()):
            chosen = dict(zip(choices, values, strict=True))
            settings = merge(variables, chosen | {"seed": seed})
            variants.append(({name: chosen[name] for name in varied}, settings))
    return Request(variants, first.checkpoint_dir or Path("runs", "compare"), ray_address)


def distinct_values(name: str, values: list[Any]) -> list[Any]:
    if kind_of(DECLARED[name]) is bool:
        values = [truth for group in values for truth in group or [True]]
    values = [checked(DECLARED[name], value) for value in values]
    if name == "env":
        from dueling.tasks import find_task  # slow to import, and --help does not need it

        values = [find_task(value).id for value in values]
    values = list(dict.fromkeys(values))
    if name in ONE_VALUE and len(values) > 1:
        raise UsageError(f"{name} takes one value for the whole comparison.")
    return values


def list_seeds(given: list[int], first: int, count: int | None) -> list[int]:
    if len(given) > 1 and count is not None:
        raise UsageError("Give either several values of --seed, or --seeds, not both.")
    if count is not None and not 1 <= count <= MOST_RUNS:
        raise UsageError(f"seeds must be from 1 to {MOST_RUNS:,}, not {count}.")
    return given if given and count is None else list(range(first, first + (count or SEEDS)))


def list_jobs(request: Request, namespace: Mapping[str, Any]) -> list[Job]:
    """Name each run's folder as a lone run would be named, so that later commands find it."""
    from dueling.fingerprint import fingerprint
    from dueling.folders import folder_name

    code_of = cache(partial(fingerprint, Path(namespace["__file__"])))
    jobs: dict[Path, Job] = {}
    for differences, settings in request.variants:
        code = code_of(namespace["agent_class"](settings), settings.task.modules)
        # These are no part of a lone run's name, but two values must not share a folder.
        named = {name for name, usual in USUAL_MACHINE.items() if getattr(settings, name) != usual}
        named |= differences.keys() - settings.identity.keys() - {"preset", *USUAL_MACHINE}
        words = [re.sub(r"[^\w.-]", "", f"{n}-{getattr(settings, n)}") for n in sorted(named)]
        folder = request.folder / "-".join([folder_name(settings, code), *words])
        label = ", ".join(map(describe, differences.items())) or settings.agent_name
        settings = replace(settings, checkpoint_dir=folder)
        jobs.setdefault(folder, Job(label, settings, folder, code))
    return list(jobs.values())


def describe(difference: tuple[str, Any]) -> str:
    name, value = difference
    if isinstance(value, bool):
        return name if value else f"no {name}"
    return shown(value) if name in ("agent", "preset") else f"{name} {shown(value)}"
