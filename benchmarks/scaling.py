"""Two runs of a comparison beside one: `python -m benchmarks.scaling`, on an idle machine."""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import main
from dueling.scores import SCORES_FILE, read_scores

FLAGS = "compare --preset fast --device cpu --max-steps 10000 --eval-games 1"
ROUNDS = 3


def steps_per_second(runs: int) -> float:
    """Of all the runs together, each up to its last game."""
    with TemporaryDirectory() as folder:
        flags = [*FLAGS.split(), "--seeds", str(runs), "--checkpoint-dir", folder]
        subprocess.run([sys.executable, main.__file__, *flags], check=True, capture_output=True)
        ends = [read_scores(path.parent)[-1] for path in Path(folder).glob(f"*/{SCORES_FILE}")]
    return sum(game.steps / game.seconds for game in ends)


if __name__ == "__main__":
    ratios = []
    for _ in range(ROUNDS):
        one, two = steps_per_second(1), steps_per_second(2)
        ratios.append(two / one)
        print(f"one run: {one:.0f} steps/s; two runs: {two:.0f}")
    print(f"the median is {median(ratios):.2f}× (goal: 1.8×)")
