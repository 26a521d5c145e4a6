"""The finished games of a run, the limits that they reach, and `scores.csv`."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from dueling.errors import UsageError
from dueling.settings import Settings

SCORES_FILE = "scores.csv"


class Game(NamedTuple):
    game: int  # counted from 1
    steps: int  # in the whole run, when this game ended
    score: float
    epsilon: float
    seconds: float

    @classmethod
    def from_numbers(cls, numbers: Iterable[float | str]) -> "Game":
        game, steps, score, epsilon, seconds = map(float, numbers)
        return cls(int(game), int(steps), score, epsilon, seconds)


def recent_mean(games: Sequence[Game], window: int) -> float | None:
    return fmean([game.score for game in games[-window:]]) if games else None


def limit_reached(limits: Settings, games: Sequence[Game], steps: int = 0) -> str | None:
    """The limit that ends training now, in words, if any does."""
    window = limits.task.window
    mean = recent_mean(games, window) if len(games) >= window else None
    if limits.target_score is not None and mean is not None and mean >= limits.target_score:
        return f"target_score {limits.target_score:g}"
    if limits.n_games is not None and len(games) >= limits.n_games:
        return f"n_games {limits.n_games:,}"
    if limits.max_steps is not None and steps >= limits.max_steps:
        return f"max_steps {limits.max_steps:,}"
    return None


def as_csv(games: Iterable[Game], header: bool = False) -> bytes:
    rows = [",".join(Game._fields)] * header
    rows += [f"{g.game},{g.steps},{g.score:.12g},{g.epsilon:.6g},{g.seconds:.2f}" for g in games]
    return "".join(row + "\n" for row in rows).encode()


def read_scores(folder: Path) -> list[Game]:
    path = folder / SCORES_FILE
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, skipinitialspace=True)
            if not set(Game._fields) <= set(rows.fieldnames or ()):
                raise ValueError(f"its first line must name {','.join(Game._fields)}, with commas")
            filled = (row for row in rows if any(row.values()))
            return [Game.from_numbers(row[name] or "" for name in Game._fields) for row in filled]
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, OverflowError, csv.Error) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
