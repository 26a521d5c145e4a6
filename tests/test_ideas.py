"""The examples of docs/ideas.md, as they are printed there."""

import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, TINY, settings_for

import main
from dueling.layers import PlainFrames, to_patches
from dueling.scores import read_scores

PAGE = (ROOT / "docs/ideas.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def example_files(in_an_empty_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.S):
        Path(name).write_text(code, "utf-8")


def commands(word):
    return [line.split() for line in re.findall(rf"^python main.py (.*{word}.*)", PAGE, re.M)]


def test_the_agent_learns():
    (flags,) = commands("soft")
    games = read_scores(main.train(settings_for(*flags, "--max-steps", 12_000)))
    assert sum(game.score for game in games[-5:]) / 5 > 60  # a random player lasts 22 steps


@pytest.mark.usefixtures("short_games")
def test_the_torso_trains_and_replays(capsys):
    training, replaying = commands("shallow")
    main.train(settings_for(*training, *TINY, "--max-steps", 100))
    main.replay(settings_for(*replaying, "--eval-games", 1, "--threads", 1))
    assert "shallow:ShallowAgent, trained on PongNoFrameskip-v4 for 100" in capsys.readouterr().out


def test_plain_frames_are_the_frames():
    frames = torch.rand(2, 4, 84, 84)
    assert torch.equal(PlainFrames()(to_patches(frames)), frames / 255)


def test_the_environment_is_solved(capsys):
    (flags,) = commands("ladder")
    main.train(settings_for(*flags, "--dec-epsilon", 0.001))
    assert "reached target_score -11" in capsys.readouterr().out


def test_the_loop_learns_from_its_games():
    Path("loop.py").write_text(Path("loop.py").read_text().replace("< 500", "< 2"))
    agent = runpy.run_path("loop.py")["agent"]
    assert (agent.steps, agent.updates) == (600, 68)
