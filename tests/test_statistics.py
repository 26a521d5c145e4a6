"""The report's figures, against values worked out by hand and by rliable."""

import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import settings_for
from pytest import approx

from dueling.atari import find_game
from dueling.compare import figures, statistics
from dueling.compare.humans import RANDOM_AND_HUMAN
from dueling.compare.measures import Comparison
from dueling.compare.outcomes import Outcome
from dueling.compare.report import write_report
from dueling.compare.tables import rows_by_game, rows_overall
from dueling.scores import Game

# Runs by games.
X = np.array([[0.9, 0.2, 1.4], [1.1, 0.5, 0.3], [0.7, 0.5, 2.6], [1.3, 0.1, 1.9], [1.0, 0.8, 0.6]])
Y = np.array([[0.8, 0.5, 0.2], [0.6, 0.3, 1.1], [1.0, 0.0, 0.9], [0.4, 0.4, 1.5], [0.9, 0.6, 0.1]])


def test_the_statistics_agree_with_rliable():
    """The values are those of rliable 1.2.0's get_interval_estimates."""
    assert statistics.interquartile_mean(X.T) == approx((0.8222, 0.6000, 1.0889), abs=0.015)
    assert statistics.probability_of_improvement(X.T, Y.T) == approx(
        (0.6933, 0.4933, 0.8667), abs=0.015
    )
    assert statistics.interquartile_mean(X.T).value == approx(7.4 / 9)  # the middle nine of 15
    assert statistics.probability_of_improvement(X.T, Y.T).value == approx((20 + 14 + 18) / 75)


def test_the_interval_of_a_mean_is_students():
    half = 4.303 * 2 / 3**0.5
    assert statistics.mean_with_interval(np.array([1, 3, 5])) == approx(
        (3, 3 - half, 3 + half), abs=1e-3
    )
    assert np.isnan(statistics.mean_with_interval(np.array([1.0]))[1])


def test_every_human_score_belongs_to_a_game():
    assert len(RANDOM_AND_HUMAN) == 57
    assert all(find_game(rom).rom == rom for rom in RANDOM_AND_HUMAN)


def run(variant, final, env="Pong", training=0, failure=None):
    """Forty games of 100 steps, each with the same score."""
    games = [Game(n, 100 * n, training, 0, n) for n in range(1, 41)] * (not failure)
    return Outcome(variant, settings_for("--env", env), Path("a"), games, 4000, [final], failure)


def test_runs_that_never_reach_the_target_count():
    runs = [run("a", 14.6, training=score) for score in (19, 20, 5)]
    runs += [run("b", -20.7, training=score) for score in (19, 4, 4)]
    a, b = rows_by_game(Comparison(runs))
    assert (a["reached by"], a["median steps"], a["human-normalized"]) == approx((2, 3000, 1))
    assert (b["reached by"], b["median steps"], b["human-normalized"]) == approx((1, np.inf, 0))
    assert b["area"].value == approx(9)


@pytest.mark.parametrize("scores", [[16, 0, 0, 0, 0, 0, 0, 0, 2, 2, 2], [6, 0, 0]])
def test_the_first_of_eight_parallel_games_counts_no_more_than_the_rest(scores):
    games = [Game(n, 2000 + 8 * n, score, 0, n) for n, score in enumerate(scores, 1)]
    outcome = Outcome("a", settings_for("--n-envs", 8), Path("a"), games, 4000, [0], None)
    assert Comparison([outcome]).area(outcome) == approx(2)


@pytest.mark.parametrize(("axis", "ends"), [("steps", [4000, 1000]), ("seconds", [40, 10])])
def test_a_line_stops_with_its_variants_longest_run(axis, ends):
    whole = run("a", 0)
    short = [whole._replace(variant="b", games=whole.games[:n], steps=100 * n) for n in (9, 10)]
    (axes,) = figures.curves(Comparison([whole, *short]), axis).axes
    assert [line.get_xdata()[-1] for line in axes.lines] == ends
    assert axes.get_xlim() == (0, ends[0])


def test_the_gain_is_the_papers():
    comparison = Comparison(
        [run("a", 4.1, "Boxing"), run("b", 10.1, "Boxing"), run("a", 19.3), run("b", 9.3)]
    )
    assert comparison.gain("b", "BoxingNoFrameskip-v4") == approx(6 / 12)  # the human is better
    assert comparison.gain("b", "PongNoFrameskip-v4") == approx(-10 / 40)  # the baseline is


@pytest.mark.parametrize(
    ("seeds", "lead", "verdict"),
    [(4, 9, "too few seeds to tell"), (5, 9, "better"), (5, -9, "worse"), (5, 0.5, "cannot tell")],
)
def test_the_verdict(seeds, lead, verdict):
    runs = [run(name, seed + lead * (name == "b")) for seed in range(seeds) for name in "ab"]
    assert list(rows_overall(Comparison(runs)))[1]["verdict"] == verdict


def test_a_failed_run_shows_everywhere_and_names_stay_text(capsys):
    name = r"[bold]$\b|c$"
    runs = [run(variant, seed) for seed in range(5) for variant in ("a", name)]
    write_report([*runs, run(name, 0, failure="It broke."), run("c", 0, failure="Too.")], Path())
    printed, page = capsys.readouterr().out, Path("report.md").read_text("utf-8")
    assert name in printed and r"\[bold]\$\\b\|c\$" in page
    assert all("It broke." in text and "none: runs failed" in text for text in (printed, page))
    rows = list(csv.DictReader(Path("games.csv").read_text("utf-8").splitlines()))
    counts = [(row["runs"], row["failed"], row["final score"]) for row in rows]
    assert counts == [("5", "0", "2"), ("6", "1", "2"), ("1", "1", "")]
