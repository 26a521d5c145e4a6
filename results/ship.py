"""Copy a run's settings, scores and a model, in 16 bits: `python -m results.ship RUN NAME`."""

import argparse
import shutil
from pathlib import Path

from dueling.compare.outcomes import EVALUATION_FILE
from dueling.folders import BEST_FILE, DIAGNOSTICS_FILE, SETTINGS_FILE
from dueling.models import load_model, save_model
from dueling.scores import SCORES_FILE
from DuelingDeepQNetwork import DuelingDeepQNetwork

RESULTS = Path(__file__).parent


def ship(run: Path, folder: Path, model: str | None = BEST_FILE) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (SETTINGS_FILE, SCORES_FILE):
        shutil.copyfile(run / name, folder / name)
    if (run / EVALUATION_FILE).exists():
        shutil.copyfile(run / EVALUATION_FILE, folder / EVALUATION_FILE)
    if model:
        if (run / DIAGNOSTICS_FILE).exists():
            shutil.copyfile(run / DIAGNOSTICS_FILE, folder / DIAGNOSTICS_FILE)
        network, description = load_model(run / model, DuelingDeepQNetwork)
        save_model(folder / BEST_FILE, network.half(), description)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run's folder")
    parser.add_argument("name", help="the folder to write, under results/")
    parser.add_argument("--model", default=BEST_FILE, help="the run's file to ship [%(default)s]")
    parser.add_argument("--no-model", dest="model", action="store_const", const=None)
    flags = parser.parse_args()
    ship(flags.run, RESULTS / flags.name, flags.model)
