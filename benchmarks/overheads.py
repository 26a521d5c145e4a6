"""What a real run spends beside learning: `python -m benchmarks.overheads [main.py's flags]`.

Trains as `main.py` does, then prints the shares of checkpoints and of choosing the best model, the
folder's size, resident memory along the way, and the time that resuming takes.
"""

import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

import main
from dueling.cli import read_settings
from dueling.folders import BEST_FILE, LATEST_FILE
from dueling.models import read_model
from dueling.run import Run
from dueling.selection import Selection

spent: dict[str, float] = defaultdict(float)
resident: list[int] = []


def time_calls(owner: type, method: str, label: str) -> None:
    plain = getattr(owner, method)

    def timed(*arguments: Any, **keywords: Any) -> None:
        start = time.monotonic()
        plain(*arguments, **keywords)
        spent[label] += time.monotonic() - start
        if method == "_save_checkpoint":
            resident.append(psutil.Process().memory_info().rss // 10**6)

    setattr(owner, method, timed)


def seconds_to_resume(folder: Path, flags: list[str]) -> float:
    """From the start of the process until a copy of the run has taken a step and saved it."""
    steps = read_model(folder / LATEST_FILE)[0].steps
    with TemporaryDirectory() as parent:
        copy = shutil.copytree(folder, Path(parent, "run"))
        (copy / BEST_FILE).unlink()  # or the end of the run would play selection games
        limits = f"--max-steps {steps + 1} --target-score 1e9 --selection-share 0".split()
        command = [sys.executable, main.__file__, *flags, *limits, "--checkpoint-dir", str(copy)]
        start = time.monotonic()
        subprocess.run(command, check=True)
        return time.monotonic() - start


def measure(flags: list[str]) -> None:
    time_calls(Run, "_save_checkpoint", "checkpoints")
    time_calls(Selection, "save_latest", "the latest model")
    time_calls(Run, "_plot", "plots")
    time_calls(Selection, "challenge", "choosing the best model")
    start = time.monotonic()
    folder = main.train(read_settings(vars(main), flags))
    total = time.monotonic() - start
    for label, seconds in spent.items():
        print(f"{label}: {seconds:.1f} s, {seconds / total:.2%} of {total:.0f} s")
    print(f"on disk: {sum(path.stat().st_size for path in folder.rglob('*')) / 1e6:.0f} MB")
    print("resident MB at each checkpoint:", *resident)
    print(f"resuming: {seconds_to_resume(folder, flags):.1f} s")


if __name__ == "__main__":
    measure(sys.argv[1:])
