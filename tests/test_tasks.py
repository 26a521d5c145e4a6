"""Gymnasium's tasks and users' own."""

import sys
from importlib.util import find_spec
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from helpers import outcome, settings_for, train
from test_replay import replay

import main
from dueling.errors import UsageError
from dueling.scores import Game, limit_reached, read_scores
from dueling.tasks import STEP_LIMIT, find_task
from DuelingDDQNAgent import DuelingDDQNAgent
from utils import make_env


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("cartpole", "CartPole-v1"),
        ("Banana", "Banana-v0"),
        ("bananapixels", "BananaPixels-v0"),
        ("Blackjack", "BlackjackNoFrameskip-v4"),
        ("Blackjack-v1", "Blackjack-v1"),
        ("my_tasks:Guess", "my_tasks:Guess-v0"),
    ],
)
def test_names(spelling, expected):
    assert find_task(spelling).id == find_task(expected).id == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Pendulum-v1", "needs discrete actions"),
        ("my_tasks:Buttons-v0", "needs discrete actions"),
        ("my_tasks:Endless-v0", "neither a picture"),
        ("CartPol-v1", "Did you mean CartPole"),
        ("Bananna", "Did you mean Banana"),
        ("no_such_module:Task-v0", "cannot be imported"),
        ("my_tasks:Nothing-v0", "nor a Gymnasium task"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(UsageError, match=message):
        settings_for("--env", name)


@pytest.mark.parametrize("name", ["Colour", "ColourFirst", "Alpha", "Floats", "Grey"])
def test_pictures_in_any_usual_form_become_the_same_frames(name):
    env = make_env(f"my_tasks:{name}")
    expected = np.zeros((1, 4, 84, 84), np.uint8)
    expected[0, 2:, :42] = 76  # pure red is 0.299 of white
    assert np.array_equal(env.step([0]).next_states, expected)


@pytest.mark.parametrize(("name", "vector"), [("Grid", [0, 1, 1, 0]), ("Parts", [0, 0, 1, 7])])
def test_all_else_becomes_a_vector(name, vector):
    states = make_env(f"my_tasks:{name}").states
    assert (states.dtype, states.tolist()) == (np.float32, [vector])


def test_a_task_with_no_end_is_given_one():
    env = find_task("my_tasks:Parts").make()
    env.reset()
    assert [env.step(0)[3] for _ in range(STEP_LIMIT)].index(True) == STEP_LIMIT - 1


@pytest.mark.parametrize(
    ("name", "clipped"), [("Boxing", True), ("CartPole", False), ("BananaPixels", False)]
)
def test_rewards_are_clipped_on_atari_only_by_script_and_by_import(name, clipped):
    env = make_env(name)
    agent = DuelingDDQNAgent(env.single_observation_space, env.single_action_space, hidden=[4])
    assert agent.settings.clip_rewards == clipped
    for preset in ("default", "fast", "paper"):
        assert settings_for("--env", name, "--preset", preset).clip_rewards == clipped


def test_the_target_is_the_tasks_threshold_over_a_hundred_games():
    settings = settings_for("--env", "CartPole-v1")
    games = [Game(0, 0, 475, 0, 0)] * 100
    assert limit_reached(settings, games[1:]) is None
    assert limit_reached(settings, games) == "target_score 475"


def test_default_solves_a_users_task_and_replays_it_only_when_they_name_it(capsys):
    flags = ("--env", "my_tasks:Guess-v0", "--dec-epsilon", 0.01, "--checkpoint-dir", "run")
    assert len(read_scores(main.train(settings_for(*flags)))) < 2_000
    replay(*flags, "--eval-games", 20)
    assert "mean score: 10.0 ± 0.0 over 20 games" in capsys.readouterr().out
    with pytest.raises(UsageError, match="If you trust that module"):
        replay("--checkpoint-dir", "run")
    with pytest.raises(UsageError, match="no rgb_array mode"):
        settings_for(*flags, "--video", "a.mp4")


def test_editing_ones_own_task_starts_a_new_run(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("edited.py").write_text(
        "import gymnasium, my_tasks\ngymnasium.register('Edited-v0', my_tasks.Guess)\nPRIZE = 1\n"
    )
    flags = ("--env", "edited:Edited-v0", "--max-steps", 2)
    first = train(None, *flags)
    Path("edited.py").write_text(Path("edited.py").read_text().replace("= 1", "= 2"))
    assert train(None, *flags) != first


@pytest.mark.parametrize(
    "flags",
    [
        "--env CartPole-v1 --prioritized --priorities rank --beta-steps 500",
        "--env CartPole-v1 --prioritized --optimizer centred-rmsprop --max-grad-norm 1",
        pytest.param(
            "--env LunarLander-v3",
            marks=pytest.mark.skipif(not find_spec("Box2D"), reason="Box2D has to be compiled"),
        ),
        "--env Banana --preset banana-report --epsilon-decay 0.5",
        "--env BananaPixels --preset fast",
    ],
)
def test_resuming_is_exact(flags, monkeypatch):
    monkeypatch.setattr("dueling.games.STEPS_BETWEEN_SEEDS", 100)
    monkeypatch.setattr("dueling.diagnostics.STEPS_BETWEEN_PROBES", 50)
    monkeypatch.setattr("dueling.run.Run._plot", lambda *_, **__: None)
    for limit in (130, 650, 900):
        pieces = train("pieces", *flags.split(), "--max-steps", limit)
    straight = train("straight", *flags.split(), "--max-steps", 900)
    assert outcome(pieces) == outcome(straight)
    readings = [(folder / "diagnostics.csv").read_text() for folder in (pieces, straight)]
    assert readings[0] == readings[1]
    assert readings[0].count("\n") > 5


def test_a_video_of_any_size_at_the_tasks_own_rate():
    train("run", "--env", "my_tasks:Grid", "--max-steps", 2)
    replay("--env", "my_tasks:Grid", "--checkpoint-dir", "run", "--video", "a.mp4")
    details, *frames = imageio_ffmpeg.read_frames("a.mp4")
    assert (details["size"], details["fps"], len(frames)) == ((502, 302), 30, 9)
