import itertools
import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, run_script, settings_for, train

from dueling import plots, progress
from dueling.errors import UsageError
from dueling.scores import Game, as_csv, read_scores, running_mean

GAMES = [Game(n, 100 * n, n, 1 / n, n) for n in range(1, 41)]


def test_the_plot_has_each_game_the_mean_of_thirty_and_epsilon(monkeypatch):
    figures, savefig = [], plots.Figure.savefig
    monkeypatch.setattr(plots.Figure, "savefig", lambda f, p: figures.append(f) or savefig(f, p))
    plots.plot_scores({r"_a $\bad$": GAMES}, Path("a.png"), r"$\worse$", 30)
    top, bottom = figures[0].axes
    each, mean = top.lines
    assert list(each.get_ydata()) == list(range(1, 41))
    assert mean.get_ydata()[[0, 3, 29, 39]].tolist() == [1, 2.5, 15.5, 25.5]
    assert bottom.lines[0].get_xydata()[3].tolist() == [400, 0.25]
    assert top.get_legend().texts[0].get_text() == r"_a $\bad$"


def test_training_needs_no_screen_and_logs_plain_lines(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("MPLBACKEND", "TkAgg")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = run_script(*TINY, "--max-steps", 4, "--checkpoint-dir", "é", "--precision", "float32")
    assert (done.returncode, done.stderr) == (0, "")
    assert "device cpu" in done.stdout
    assert "precision float32" in done.stdout
    assert "\x1b" not in done.stdout
    assert Path("é/scores.png").read_bytes().startswith(b"\x89PNG")


def test_the_plot_is_refreshed_and_a_failed_one_costs_no_run(monkeypatch, capsys):
    monkeypatch.setattr(plots, "plot_scores", lambda *_: 1 / 0)
    folder = train("run", "--max-steps", 6, "--checkpoint-seconds", 0)
    assert capsys.readouterr().err.count("could not draw") == 4
    assert (folder / "best.safetensors").exists()


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_gives_the_figures_and_the_time_left(terminal, monkeypatch, capsys):
    clock = itertools.count(0, 20)
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    shown = progress.Progress(settings_for("--n-games", 160, "--max-steps", 10**6), steps=0)
    shown.update(GAMES, 4_000, 0.25)
    shown.close()
    printed = capsys.readouterr().out
    assert "games 40  steps 4,000  mean 25.5  ε 0.250  200 steps/s  0:01:00 left" in printed
    assert ("\x1b" in printed) == terminal


def test_the_running_mean_of_no_games_is_empty():
    assert running_mean(np.array([]), 30).size == 0


@pytest.mark.parametrize(
    "text",
    [
        "game,steps,score,epsilon,seconds\n1,800,-21,0.5,2.5\n",
        '\ufeff"game","steps","score","epsilon","seconds"\r\n1,8E2,-21.0,0.5,2.5\r\n,,,,\r\n\r\n',
        "note, seconds, game, steps, score, epsilon\nfine, 2.5, 1, 800, -21, .5",
    ],
)
def test_scores_read_the_same_after_a_spreadsheet(text):
    Path("scores.csv").write_bytes(text.encode())
    assert read_scores(Path()) == [Game(1, 800, -21, 0.5, 2.5)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"game;steps;score;epsilon;seconds\n", "with commas"),
        ("game,steps".encode("utf-16"), "not UTF-8"),
        (b"game,steps,score,epsilon,seconds\n1,2,x,4,5\n", "line 2 has 'x' as its score"),
        (b'game,steps,score,epsilon,seconds\n1,"2,000",3,4,5\n', "thousands separators"),
        (b"game,steps,score,epsilon,seconds\n1,2,nan,4,5\n", "'nan'"),
    ],
)
def test_unreadable_scores_name_the_cause(data, cause):
    Path("scores.csv").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        read_scores(Path())


def test_rows_that_were_sorted_by_score_read_in_the_order_played():
    Path("scores.csv").write_bytes(as_csv(GAMES[::-1], header=True))
    assert [game.game for game in read_scores(Path())] == list(range(1, 41))


def test_plot_needs_neither_pytorch_nor_a_sound_settings_file():
    Path("scores.csv").write_bytes(as_csv(GAMES, header=True))
    Path("settings.json").write_text("{")
    result = run_script("plot", ".", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert Path("plot.png").exists() and " torch" not in result.stderr


def test_a_later_run_of_the_same_process_starts_its_own_clock():
    for name in "ab":
        before = time.monotonic()
        folder = train(name, "--env", "CartPole", "--n-games", 1)
    assert 0 <= read_scores(folder)[0].seconds <= time.monotonic() - before
