"""Write docs/settings.md from the settings' declarations: `python -m docs.tabulate`."""

from dataclasses import fields
from pathlib import Path

from dueling.cli import shown
from dueling.fields import describe
from dueling.presets import PRESETS
from dueling.settings import GROUPS

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

<!-- Written by `python -m docs.tabulate` from dueling/settings.py. -->

Each setting is a variable in `main.py` (add it if it is not there) and a flag: `n_games` is
`--n-games`. A flag overrides a variable, which overrides the preset. `None` takes the preset's
value. A switch is turned off with `--no-`, as in `--no-layer-norm`. `1e6` and `1_000_000` are
numbers. A step is one action in one game.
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
            values = ["unset" if declared.default is None else shown(declared.default)]
            values += [
                f"`{name}`: {shown(preset[declared.name])}"
                for name, preset in PRESETS.items()
                if declared.name in preset
            ]
            meaning = declared.metadata["rule"].help
            cells = (f"`{declared.name}`", "; ".join(values), meaning, describe(declared))
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
