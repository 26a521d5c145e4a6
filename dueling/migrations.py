"""Bring what an earlier release stored up to the present format, as it is read."""

from pathlib import Path
from typing import Any

from dueling.errors import UsageError

FORMAT = 3  # of models, settings.json and checkpoints alike

# The values under which these settings change nothing.
SETTINGS_NEW_IN_2 = {
    "dueling": True,
    "aggregation": "mean",
    "stream_hidden": [],
    "scale_gradient": False,
    "kaiming": True,
    "optimizer": "adam",
    "decay_heads": True,
    "loss": "huber",
    "max_grad_norm": 0.0,
    "tau": 1.0,
    "epsilon_decay": 1.0,
    "priorities": "proportional",
}


def check_format(path: Path, found: object) -> None:
    if not isinstance(found, int) or found > FORMAT:
        raise UsageError(
            f"{path} has format {found!r}, and this version reads up to {FORMAT}. "
            "Upgrade dueling-dqn."
        )


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    if record["format"] < 2:
        # Beta was fixed. Where it was not in use, the default lets the same command continue.
        beta = {"beta_steps": 0 if record["settings"].get("prioritized") else 500_000}
        record |= {"settings": SETTINGS_NEW_IN_2 | beta | record["settings"], "window": 30}
    if record["format"] < 3:
        record["settings"] = {"profiles": False} | record["settings"]
    return record


def migrate_checkpoint(state: dict[str, Any], found: int) -> dict[str, Any]:
    if found < 2:
        state["agent"]["games"] = len(state["games"]) + len(state["waiting"])
        state["diagnostics"] = None
    return state
