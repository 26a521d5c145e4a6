"""Run folders: their names, their `settings.json`, and who may write in them."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from dueling.errors import UsageError
from dueling.files import check_folder_writable, write_atomically
from dueling.migrations import FORMAT, check_format, migrate_record
from dueling.scores import SCORES_FILE
from dueling.settings import Limits, Settings

RUNS = Path("runs")
SETTINGS_FILE, PLOT_FILE, CHECKPOINT_FOLDER = "settings.json", "scores.png", "checkpoint"
BEST_FILE, LATEST_FILE = "best.safetensors", "latest.safetensors"
DIAGNOSTICS_FILE, DIAGNOSTICS_PLOT = "diagnostics.csv", "diagnostics.png"
EVENTS_FOLDER, LOCK_FILE = "tensorboard", ".dueling.lock"
RESULT_FILES = (SCORES_FILE, BEST_FILE, LATEST_FILE, PLOT_FILE, DIAGNOSTICS_FILE, DIAGNOSTICS_PLOT)

Record = dict[str, Any]  # the contents of settings.json


def choose_folder(settings: Settings, code: str) -> Path:
    return settings.checkpoint_dir or RUNS / folder_name(settings, code)


def folder_name(settings: Settings, code: str) -> str:
    key = hashlib.sha256(json.dumps([settings.identity, code], sort_keys=True).encode())
    names = (settings.task.name, settings.agent_name.rpartition(":")[2])
    words = (*(re.sub(r"\W", "", name) for name in names), settings.preset, f"seed{settings.seed}")
    return "-".join([*words, key.hexdigest()[:8]]).lower()


def read_record(folder: Path) -> Record | None:
    """The folder's settings.json, or None if it has none."""
    path = folder / SETTINGS_FILE
    if not os.path.lexists(path):
        return None
    try:
        record: Record = json.loads(path.read_bytes())
        ours = record["program"] == "dueling-dqn"
    except OSError, ValueError, LookupError, TypeError, RecursionError:
        ours = False
    if ours:
        check_format(path, record.get("format"))
        match record:
            case {"settings": dict(), "stages": [*_, {"code": str(), "machine": dict()}]}:
                record = migrate_record(record)
                if isinstance(record.get("window"), int):
                    return record
    raise UsageError(f"{path} is damaged or is not a run's settings. Use another checkpoint_dir.")


def write_record(folder: Path, settings: Settings, stages: list[dict[str, Any]]) -> None:
    record = {
        "program": "dueling-dqn",
        "format": FORMAT,
        "preset": settings.preset,
        "protocol": settings.task.protocol,
        "window": settings.task.window,
        "settings": settings.identity,
        "limits": settings.values_of(Limits),
        "stages": stages,
    }
    write_atomically(folder / SETTINGS_FILE, (json.dumps(record, indent=2) + "\n").encode())


def check_usable(folder: Path, settings: Settings, has_checkpoint: bool) -> Record | None:
    """Refuse a folder in which training would overwrite anything but this same run."""
    record = read_record(folder)
    names = RESULT_FILES if record else (*RESULT_FILES, CHECKPOINT_FOLDER)
    present = [name for name in names if os.path.lexists(folder / name)]
    if record:
        saved = record["settings"]
        differences = [
            f"{name} {saved.get(name)} there, {value} here"
            for name, value in settings.identity.items()
            if saved.get(name) != value
        ]
        if differences:
            raise UsageError(
                f"{folder} holds a run with other settings ({'; '.join(differences)}). "
                "Use its settings, or another checkpoint_dir."
            )
    if present and not (record and has_checkpoint):
        raise UsageError(
            f"{folder} has {', '.join(present)} but no run that can be continued. "
            "Use another checkpoint_dir."
        )
    return record


def lock(folder: Path) -> BaseFileLock:
    """Make the folder and become its only writer. The lock ends with the process, however."""
    check_folder_writable("checkpoint_dir", folder)
    folder.mkdir(parents=True, exist_ok=True)
    held = FileLock(folder / LOCK_FILE)
    try:
        held.acquire(blocking=False)
    except Timeout:
        raise UsageError(
            f"Another process is training in {folder}. Wait for it, or use another checkpoint_dir."
        ) from None
    return held


def wait_for_lock(folder: Path) -> None:
    with suppress(Timeout), FileLock(folder / LOCK_FILE, timeout=30):
        pass


def what_changed(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Why a continued run may differ from one that was never stopped."""
    changes = [
        f"{name} was {before['machine'].get(name)} and is {value}"
        for name, value in now["machine"].items()
        if before["machine"].get(name) != value
    ]
    notes = []
    if before["code"] != now["code"]:
        notes.append(f"The algorithm's code has changed. {SETTINGS_FILE} records from which step.")
    if changes or now["machine"]["device"] == "mps":
        cause = "; ".join(changes) or "MPS is not known to repeat itself"
        notes.append(f"The run continues soundly, but not bit for bit: {cause}.")
    return notes
