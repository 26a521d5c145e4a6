"""The command line: merge a preset, `main.py`'s variables and the flags, then do the job.

Nothing slow is imported until the flags are read, so `--help` and typos answer at once.
"""

import argparse
import difflib
import importlib.util
import io
import os
import re
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from dueling.errors import UsageError, without_tracebacks
from dueling.fields import checked, from_text, kind_of
from dueling.files import check_file_writable
from dueling.imports import import_named
from dueling.presets import preset_limits, preset_values
from dueling.settings import DECLARED, GROUPS, Limits, Settings
from dueling.words import did_you_mean

PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")
VIDEO_SUFFIXES = (".mp4", ".gif")

Action = Callable[[Settings], Any]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See --help.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def shown(value: object) -> str:
    """A value as it would be typed after its flag."""
    return " ".join(map(str, value)) or "none" if isinstance(value, tuple) else str(value)


def make_parser() -> Parser:
    parser = Parser(
        usage="%(prog)s [flags]\n       %(prog)s plot RUN [RUN ...] [--plot-path FILE]\n"
        "       %(prog)s compare [flags, each with one value or several] [--seeds N]",
        description="Train a Dueling DQN, or replay one. A flag overrides main.py's variable of "
        "the same name, which overrides the preset. In brackets: the default preset's, on Atari.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for group in GROUPS:
        section = parser.add_argument_group(group.__doc__)
        for declared in fields(group):
            rule, kind = declared.metadata["rule"], kind_of(declared)
            text = rule.help + f" [{shown(declared.default)}]" * (declared.default is not None)
            options: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
            if kind is not bool:
                word = {int: "N", float: "X", tuple: "N", str: "NAME", Path: "PATH"}[kind]
                options = {
                    "type": partial(from_text, declared),
                    "nargs": "*" if kind is tuple else None,
                    "metavar": "|".join(rule.choices) or word,
                }
            section.add_argument(flag(declared.name), help=text, **options)
    return parser


def read_flags(parser: Parser, arguments: Sequence[str]) -> dict[str, Any]:
    flags, unknown = parser.parse_known_args(arguments)
    if unknown:
        known = re.findall(r"--[\w-]+", parser.format_help())
        hint = did_you_mean(unknown[0].partition("=")[0], known)
        raise UsageError(f"{unknown[0]} is not a flag.{hint or ' See --help.'}")
    return vars(flags)


def read_variables(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The settings among a script's globals. A near miss is a typo, and must not be ignored."""
    for name, value in namespace.items():
        plain = isinstance(value, bool | int | float | str | tuple | list | Path)
        if plain and name not in DECLARED and not name.startswith("_"):
            for nearest in difflib.get_close_matches(name.lower(), DECLARED, cutoff=0.8):
                raise UsageError(
                    f"{name} in main.py is not a setting. Did you mean {nearest}? "
                    "If it is a variable of your own, start its name with _."
                )
    given = {name: namespace.get(name) for name in DECLARED}  # `import dueling` is no setting
    return {
        name: value for name, value in given.items() if not isinstance(value, ModuleType | None)
    }


def read_settings(namespace: Mapping[str, Any], arguments: Sequence[str] = ()) -> Settings:
    """Checked settings. Flags override the variables, which override the preset."""
    flags = read_flags(make_parser(), arguments)
    return merge(read_variables(namespace), flags)


def merge(variables: dict[str, Any], flags: dict[str, Any]) -> Settings:
    given = {name: checked(DECLARED[name], value) for name, value in (variables | flags).items()}
    chosen = {name for name in given if name in flags or given[name] != DECLARED[name].default}

    from dueling.tasks import find_task

    preset = given.get("preset", DECLARED["preset"].default)
    task = find_task(given.get("env", DECLARED["env"].default))
    values = preset_values(preset, task.kind)
    if not any(declared.name in given for declared in fields(Limits)):
        values |= preset_limits(preset, task.name, task.target_score)
    given["env"] = task.id
    settings = Settings(**values | given, chosen=frozenset(chosen))
    check_outputs(settings)
    return settings


def check_outputs(settings: Settings) -> None:
    """Refuse now what would otherwise fail only after training."""
    if settings.plot_path:
        check_file_writable("plot_path", settings.plot_path, PLOT_SUFFIXES)
    if settings.video:
        check_file_writable("video", settings.video, VIDEO_SUFFIXES)
    if settings.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise UsageError("tensorboard is not installed. Run: pip install tensorboard")
    if settings.saliency and not (settings.video or settings.render):
        raise UsageError("saliency needs somewhere to be shown. Add --video game.mp4 or --render.")
    if settings.video or settings.render:
        from dueling.video import check_showable

        check_showable(settings)


def find_agent(agent: str | type, built_in: Mapping[str, type]) -> Any:
    """The class that the `agent` setting names."""
    if isinstance(agent, str) and agent in built_in:
        return built_in[agent]
    if isinstance(agent, str) and ":" in agent:
        agent = import_named("agent", agent)
    if not (isinstance(agent, type) and issubclass(agent, tuple(built_in.values()))):
        raise UsageError(
            f"agent must be {', '.join(built_in)}, or a subclass of one as module:Class, "
            f"not {agent!r}."
        )
    return agent


def plot_command(arguments: Sequence[str]) -> None:
    parser = Parser(usage="%(prog)s plot RUN [RUN ...]", description="Draw runs in one plot.")
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder")
    parser.add_argument("--plot-path", default="plot.png", metavar="FILE", help="[plot.png]")
    flags = parser.parse_args(arguments)
    path = checked(DECLARED["plot_path"], flags.plot_path)
    check_file_writable("plot_path", path, PLOT_SUFFIXES)

    from dueling.plots import plot_folders

    plot_folders({run: Path(os.path.expanduser(run)) for run in flags.runs}, path)
    print(f"Wrote {path}")


def launch(namespace: Mapping[str, Any], train: Action, replay: Action) -> None:
    """Do what the command line asks."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # logs appear at once, in any encoding
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    with without_tracebacks():
        if sys.argv[1:2] == ["plot"]:
            return plot_command(sys.argv[2:])
        if sys.argv[1:2] == ["compare"]:
            from dueling.compare.command import compare

            return compare(namespace, sys.argv[2:])
        if sys.argv[1:2] == ["compare-one"]:  # how `compare` starts each of its runs
            from dueling.compare.worker import train_and_evaluate

            return train_and_evaluate(sys.argv[2], namespace, train, replay)
        settings = read_settings(namespace, sys.argv[1:])
        if not settings.load_checkpoint:
            settings = replace(settings, checkpoint_dir=train(settings))
        if settings.load_checkpoint or settings.video or settings.render:
            replay(settings)


def run_installed_script() -> None:
    """`dueling-dqn`: run the `main.py` that the wheel carries, or that of an editable install."""
    package = Path(__file__).parent
    folder = package / "scripts" if (package / "scripts").is_dir() else package.parent
    sys.path.insert(0, str(folder))
    runpy.run_path(str(folder / "main.py"), run_name="__main__")
