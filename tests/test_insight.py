"""Saliency, diagnostics and TensorBoard."""

from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
import torch
from helpers import Chain, settings_for, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_agents import agent_for
from test_replay import replay

from dueling.diagnostics import Diagnostics
from dueling.errors import UsageError
from dueling.saliency import saliency, saliency_picture
from dueling.scores import read_scores
from DuelingDeepQNetwork import DuelingDeepQNetwork


class TwoPixels:
    centre = torch.zeros(())

    def streams(self, frames):
        shared = 9 * frames[:, 0, 0, 0]
        advantages = torch.stack([shared + 4 * frames[:, 3, 70, 10], shared], dim=1)
        return frames[:, 2, 10, 70] - 2 * frames[:, 3, 10, 70], advantages


def test_saliency_worked_by_hand():
    state = np.full((4, 84, 84), 100, np.uint8)
    expected = np.zeros((2, 84, 84))
    expected[0, 10, 70], expected[1, 70, 10] = 3, 2
    assert np.array_equal(saliency(TwoPixels(), state), expected)
    picture = saliency_picture(TwoPixels(), state)
    red = (picture == [255, 0, 0]).all(axis=2)
    assert red.sum() == 2 * 16
    assert red[28 + 40, 2 + 280]
    assert red[28 + 280, 342 + 40]


def test_saliency_is_the_real_networks_slope():
    torch.manual_seed(0)
    network = DuelingDeepQNetwork((4, 84, 84), 3, channels=(4, 4, 4), hidden=(8,), pixel_scale=8)
    state = np.random.default_rng(0).integers(255, size=(4, 84, 84), dtype=np.uint8)
    heat = saliency(network, state)[0]
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    frames = torch.tensor(state).float().repeat(5, 1, 1, 1)
    frames[range(4), range(4), y, x] += 0.25
    values = network.streams(frames)[0].detach()
    assert (values[:4] - values[4]).abs().sum() / 0.25 == pytest.approx(heat[y, x], rel=0.05)


@pytest.mark.usefixtures("short_games")
def test_a_saliency_video_changes_no_score(trained, capsys):
    replay("--checkpoint-dir", trained)
    plain = capsys.readouterr().out.splitlines()[-3:]
    replay("--checkpoint-dir", trained, "--video", "a.mp4", "--saliency")
    assert capsys.readouterr().out.splitlines()[-3:] == plain
    details, *frames = imageio_ffmpeg.read_frames("a.mp4")
    assert (details["size"], len(frames) >= 50) == ((680, 366), True)


@pytest.mark.parametrize("flags", ["", "--video a.mp4 --no-dueling", "--video a.gif --env Banana"])
def test_saliency_that_cannot_be_shown_is_refused_before_training(flags):
    with pytest.raises(UsageError, match="saliency needs"):
        settings_for("--saliency", *flags.split())


@pytest.mark.parametrize(
    ("action", "predicted", "obtained"),
    # Moving on is paid 1 on the third step. Staying is cut off after 4, where Q's maximum is 5.
    [(1, 5, 0.25), (0, 2, -0.2 * 1.875 + 0.0625 * 5)],
)
def test_a_reading_worked_by_hand(action, predicted, obtained):
    env = Chain(2)
    agent = agent_for(env, gamma=0.5, dueling=False)
    agent.player.advantage.weight.zero_()
    agent.player.advantage.bias.copy_(torch.tensor([2, 5]))
    agent.masters.backward(7 + 3 * agent.network.advantage.bias[0])
    diagnostics = Diagnostics(agent)
    for _ in range(4):
        agent.store(step := env.step([action] * 2))
        agent.updates += 1
        diagnostics.record(step)
    assert diagnostics.readings == [pytest.approx((2, 7, 3, 3.5, 3, predicted, obtained))]


def test_a_continued_run_has_its_diagnostics_and_logs_each_game_once():
    for steps in (300, 1_200):
        folder = train("run", "--env", "CartPole-v1", "--max-steps", steps, "--tensorboard")
    assert Path("run/diagnostics.png").read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator("run/tensorboard").Reload()
    logged = [(event.step, event.value) for event in events.Scalars("games/score")]
    assert logged == [(game.steps, game.score) for game in read_scores(folder)]
    rows = np.loadtxt("run/diagnostics.csv", delimiter=",", skiprows=1)
    assert [event.value for event in events.Scalars("learning/loss")] == pytest.approx(
        rows[:, 1], rel=1e-4
    )
