"""Kill a real run at random moments and compare it with one left alone.

`python -m benchmarks.kills ALE/Pong-v5`. Every other kill lands while a file is being written.
"""

import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from dueling.checkpoints import Checkpoints
from dueling.folders import BEST_FILE, CHECKPOINT_FOLDER, LATEST_FILE
from dueling.scores import read_scores

MAIN = Path(__file__).parent.parent / "main.py"
KILLS, STEPS = 20, 12_000
# Short, yet the ring wraps, and games end and are reseeded.
FLAGS = (
    "--preset fast --n-envs 2 --warmup-steps 1000 --memory-size 3000 --batch-size 16 --threads 1 "
    f"--device cpu --max-steps {STEPS}"
)


def command(env: str, folder: Path, *flags: str) -> list[str]:
    arguments = [*FLAGS.split(), "--env", env, "--checkpoint-dir", str(folder), *flags]
    return [sys.executable, str(MAIN), *arguments]


def saved_step(folder: Path) -> int:
    checkpoints = Checkpoints(folder / CHECKPOINT_FOLDER)
    return int(checkpoints.load()["agent"]["steps"]) if checkpoints.exists() else 0


def drafts(folder: Path) -> set[Path]:
    return set(folder.rglob(".*.partial*"))


def kill_repeatedly(env: str, folder: Path) -> None:
    rng = random.Random(env)
    often = command(env, folder, "--checkpoint-seconds", "0.3")
    for kill, step in enumerate(sorted(rng.sample(range(STEPS * 3 // 4), KILLS))):
        with subprocess.Popen(often, stdout=subprocess.DEVNULL) as process:
            step = max(step, saved_step(folder))
            while process.poll() is None and saved_step(folder) <= step:
                time.sleep(0.2)
            if kill % 2:
                watched = folder / rng.choice([CHECKPOINT_FOLDER, CHECKPOINT_FOLDER, "."])
                earlier = drafts(watched)
                while process.poll() is None and not drafts(watched) - earlier:
                    time.sleep(0.0002)
            else:
                time.sleep(rng.uniform(0, 0.5))
            if process.poll() is not None:
                sys.exit(f"The run ended before kill {kill + 1}.")
            process.kill()
        left = [path.name for path in drafts(folder)]
        print(f"kill {kill + 1}: saved at step {saved_step(folder):,}; half-written: {left}")


def outcome(folder: Path) -> object:
    models = [(folder / name).read_bytes() for name in (BEST_FILE, LATEST_FILE)]
    return [game._replace(seconds=0) for game in read_scores(folder)], models


def main(env: str) -> None:
    with TemporaryDirectory() as parent:
        killed, alone = Path(parent, "killed"), Path(parent, "alone")
        kill_repeatedly(env, killed)
        for folder in (killed, alone):
            subprocess.run(command(env, folder), stdout=subprocess.DEVNULL, check=True)
        if outcome(killed) != outcome(alone):
            sys.exit(f"{env}: the runs differ.")
        print(f"{env}: {len(read_scores(alone))} scores and both models are the same, bit for bit.")


if __name__ == "__main__":
    main(sys.argv[1])
