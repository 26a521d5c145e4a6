"""What a comparison reads from each run's folder."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from dueling.errors import UsageError
from dueling.files import write_atomically
from dueling.folders import read_record
from dueling.scores import SCORES_FILE, Game, first_to_reach, limit_reached, read_scores
from dueling.settings import Settings

EVALUATION_FILE = "evaluation.json"


class Outcome(NamedTuple):
    variant: str
    settings: Settings
    folder: Path
    games: list[Game]
    steps: int
    scores: list[float]  # of the final weights, in fresh games
    failure: str | None


def conditions(settings: Settings, folder: Path) -> dict[str, Any]:
    """What an evaluation depends on. It is stale once the run has trained further."""
    record = read_record(folder) or {}
    return {
        "games": settings.eval_games,
        "epsilon": settings.eval_epsilon,
        "limits": record.get("limits"),
    }


def write_evaluation(settings: Settings, folder: Path, steps: int, scores: list[float]) -> None:
    evaluation = {"conditions": conditions(settings, folder), "steps": steps, "scores": scores}
    write_atomically(folder / EVALUATION_FILE, (json.dumps(evaluation) + "\n").encode())


def read_evaluation(settings: Settings, folder: Path) -> tuple[int, list[float]] | None:
    try:
        saved = json.loads((folder / EVALUATION_FILE).read_bytes())
        steps, scores = int(saved["steps"]), [float(score) for score in saved["scores"]]
        current = saved["conditions"] == conditions(settings, folder)
    except OSError, ValueError, LookupError, TypeError:  # it is made again
        return None
    return (steps, scores) if current else None


def is_finished(settings: Settings, folder: Path) -> bool:
    """Trained to its limit and evaluated. A run that went past the limit would be no fair rival."""
    if not (folder / SCORES_FILE).exists():
        return False
    games, evaluation = read_scores(folder), read_evaluation(settings, folder)
    steps = evaluation[0] if evaluation else games[-1].steps if games else 0
    target, window = settings.target_score, settings.task.window
    if (
        (settings.max_steps is not None and steps >= settings.max_steps + settings.n_envs)
        or (settings.n_games is not None and len(games) > settings.n_games)
        or (target is not None and first_to_reach(games[:-1], target, window))
    ):
        raise UsageError(
            f"{folder} has already trained past these limits. Give the limits that its "
            "settings.json has, or use another checkpoint_dir."
        )
    return bool(evaluation and limit_reached(settings, games, steps))


def read_outcome(variant: str, settings: Settings, folder: Path, failure: str | None) -> Outcome:
    evaluation = None if failure else read_evaluation(settings, folder)
    if not evaluation:
        return Outcome(variant, settings, folder, [], 0, [], failure or "It has no evaluation.")
    return Outcome(variant, settings, folder, read_scores(folder), *evaluation, None)
