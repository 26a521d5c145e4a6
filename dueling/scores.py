"""The finished games of a run, the limits that they reach, and `scores.csv`."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dueling.errors import UsageError
from dueling.interfaces import Array
from dueling.settings import Settings

SCORES_FILE = "scores.csv"


class Game(NamedTuple):
    game: int  # counted from 1
    steps: int  # in the whole run, when this game ended
    score: float
    epsilon: float
    seconds: float

    @classmethod
    def from_numbers(cls, numbers: Iterable[float]) -> Game:
        game, steps, score, epsilon, seconds = map(float, numbers)
        return cls(int(game), int(steps), score, epsilon, seconds)


def recent_mean(games: Sequence[Game], window: int) -> float | None:
    return fmean([game.score for game in games[-window:]]) if games else None


def running_mean(scores: Array, window: int) -> Array:
    """The mean of the last `window` scores at each game, or of all so far while there are fewer."""
    totals = np.concatenate([[0], np.cumsum(scores)])
    end = np.arange(1, len(totals))
    start = np.maximum(end - window, 0)
    return np.asarray((totals[end] - totals[start]) / (end - start))


def has_reached(scores: Sequence[float], target: float, window: int) -> bool:
    """The mean of the last full window is at the target."""
    return len(scores) >= window and fmean(scores[-window:]) >= target


def first_to_reach(games: Sequence[Game], target: float, window: int) -> Game | None:
    scores = [game.score for game in games]
    near = running_mean(np.array(scores), window) >= target - 1e-6  # totals round differently
    for index in map(int, np.flatnonzero(near)):
        if has_reached(scores[max(index + 1 - window, 0) : index + 1], target, window):
            return games[index]
    return None


def limit_reached(limits: Settings, games: Sequence[Game], steps: int = 0) -> str | None:
    """The limit that ends training now, in words, if any does."""
    target, window = limits.target_score, limits.task.window
    if target is not None and has_reached([g.score for g in games[-window:]], target, window):
        return f"target_score {target:g}"
    if limits.n_games is not None and len(games) >= limits.n_games:
        return f"n_games {limits.n_games:,}"
    if limits.max_steps is not None and steps >= limits.max_steps:
        return f"max_steps {limits.max_steps:,}"
    return None


def as_columns(games: Sequence[Game]) -> Array:
    """One row of numbers for each field of `Game`."""
    return np.array(games).reshape(-1, len(Game._fields)).T


def as_csv(games: Iterable[Game], header: bool = False) -> bytes:
    rows = [",".join(Game._fields)] * header
    rows += [f"{g.game},{g.steps},{g.score:.12g},{g.epsilon:.6g},{g.seconds:.2f}" for g in games]
    return "".join(row + "\n" for row in rows).encode()


def read_game(row: dict[str, str | None], line: int) -> Game:
    numbers = []
    for name in Game._fields:
        try:
            numbers.append(float(row[name] or ""))
        except ValueError:
            numbers.append(math.nan)
        if not math.isfinite(numbers[-1]):
            raise ValueError(
                f"line {line} has {row[name] or ''!r} as its {name}. Write plain numbers, with a "
                "decimal point and no thousands separators"
            )
    return Game.from_numbers(numbers)


def read_scores(folder: Path) -> list[Game]:
    path = folder / SCORES_FILE
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, skipinitialspace=True)
            if not set(Game._fields) <= set(rows.fieldnames or ()):
                raise ValueError(f"its first line must name {','.join(Game._fields)}, with commas")
            games = [read_game(row, rows.line_num) for row in rows if any(row.values())]
        return sorted(games)  # a spreadsheet may have sorted them otherwise
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, csv.Error) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
