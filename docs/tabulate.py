"""Write docs/settings.md from the settings' declarations: `python -m docs.tabulate`."""

from dataclasses import fields
from pathlib import Path

from dueling.cli import shown
from dueling.fields import describe
from dueling.presets import ADAPTING, FOR_VECTORS, OFF_ATARI, PRESETS
from dueling.settings import DECLARED, GROUPS

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

<!-- Written by `python -m docs.tabulate` from dueling/settings.py. -->

Each setting is a variable in `main.py` (add it if it is not there) and a flag: `n_games` is
`--n-games`. A flag overrides a variable, which overrides the preset. `None` takes the preset's
value. A switch is turned off with `--no-`, as in `--no-layer-norm`. `1e6` and `1_000_000` are
numbers. A step is one action in one game. `--hidden` with no numbers means no such layers.
Double DQN is switched by `agent`.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for group in GROUPS:
        lines += [
            f"## {group.__doc__}\n",
            "| name | default | meaning | allowed |",
            "|---" * 4 + "|",
        ]
        for declared in fields(group):
            default = "unset" if declared.default is None else shown(declared.default)
            meaning = declared.metadata["rule"].help
            cells = (f"`{declared.name}`", default, meaning, describe(declared))
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join([*lines, *presets()])


def presets() -> list[str]:
    columns = {f"`{name}`": values for name, values in PRESETS.items() if values}
    columns[f"`{'`, `'.join(ADAPTING)}` on vectors"] = FOR_VECTORS
    lines = [
        "## The presets\n",
        f"A blank is the default above. Off Atari, `{'` and `'.join(OFF_ATARI)}` are off.\n",
        f"| name | {' | '.join(columns)} |",
        "|---" * (1 + len(columns)) + "|",
    ]
    for name in DECLARED:
        cells = [shown(values.get(name, "")) for values in columns.values()]
        if any(cells):
            lines.append(f"| `{name}` | {' | '.join(cells)} |")
    return [*lines, ""]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
