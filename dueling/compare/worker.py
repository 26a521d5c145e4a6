"""One run of a comparison, in a process of its own, and the means of starting that process."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from dueling.compare.outcomes import write_evaluation
from dueling.compare.plan import Job
from dueling.errors import RunError
from dueling.folders import LATEST_FILE, wait_for_lock
from dueling.settings import DECLARED, Settings

LOG_FILE = "log.txt"


class Killed(RunError):
    """The process was ended from outside. Starting it again continues the run."""


def job_values(job: Job) -> dict[str, Any]:
    """Every setting, so that later edits of main.py's variables change nothing."""
    values = {name: getattr(job.settings, name) for name in DECLARED}
    if not isinstance(values["agent"], str):  # a class, which only the script can name
        del values["agent"]
    return values | {"checkpoint_dir": str(job.folder.absolute())}


def run_process(script: str, values: dict[str, Any], stop: threading.Event | None = None) -> None:
    log = Path(values["checkpoint_dir"], LOG_FILE)
    if not log.parent.is_dir():  # the comparison made it
        raise RunError(f"This machine has no {log.parent}. Every node must share checkpoint_dir.")
    command = [sys.executable, script, "compare-one", json.dumps([os.getpid(), values])]
    with log.open("ab") as file:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    while process.poll() is None:
        if stop and stop.is_set():
            process.terminate()  # it saves first
            process.wait()
        time.sleep(0.1)
    if process.returncode < 0 or process.returncode > 128:
        raise Killed(f"Its process was ended by signal {abs(process.returncode) % 128}.")
    if process.returncode:
        raise RunError(last_line(log.parent, "error").removeprefix("error: "))


def last_line(folder: Path, containing: str = "") -> str:
    """The last line of a run's log that has this word, or else the very last."""
    lines = [""]
    with suppress(OSError), (folder / LOG_FILE).open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 2_000, 0))
        lines += file.read().decode(errors="replace").strip().splitlines()
    return next((line for line in lines[:-3:-1] if containing in line.lower()), lines[-1])


def train_and_evaluate(
    message: str,
    namespace: Mapping[str, Any],
    train: Callable[[Settings], Path],
    replay: Callable[[Settings], list[float]],
) -> None:
    parent, values = json.loads(message)
    threading.Thread(target=stop_with, args=(parent,), daemon=True).start()
    settings = Settings(**{"agent": namespace.get("agent")} | values, chosen=frozenset({"env"}))
    wait_for_lock(Path(values["checkpoint_dir"]))  # a killed worker's run may still be saving
    evaluate_final_weights(settings, train(settings), replay)


def evaluate_final_weights(
    settings: Settings, folder: Path, replay: Callable[[Settings], list[float]]
) -> None:
    from dueling.models import read_model  # loads PyTorch, which a Ray worker does not need

    model = folder / LATEST_FILE
    scores = replay(replace(settings, checkpoint_dir=model))
    write_evaluation(settings, folder, read_model(model)[0].steps, scores)


def stop_with(parent: int) -> None:
    """Save and stop if whatever started this run is killed, so that no run is left behind."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    signal.raise_signal(signal.SIGTERM)
