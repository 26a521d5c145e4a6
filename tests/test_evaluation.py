import numpy as np
import pytest
import torch
from helpers import TINY, Chain, settings_for, train

import main
import utils
from dueling import selection
from dueling.evaluation import Evaluation, evaluate
from dueling.models import load_model, read_model
from dueling.seeds import Stream, derive_seed
from DuelingDeepQNetwork import DuelingDeepQNetwork


class Always(torch.nn.Linear):
    def __init__(self, action):
        super().__init__(1, 1)
        self.action = action

    def forward(self, states):
        return torch.eye(self.action + 1)[[self.action] * len(states)]


def test_long_games_count_as_much_as_short_ones():
    env = Chain(2)
    env.time_limit = np.array([1, 50])
    result = evaluate(Always(0), env, n_games=5, epsilon=0)
    assert result.scores == pytest.approx([-0.2, -10, -0.2, -10, -0.2])
    assert result.cut_off == 5


def test_games_that_end_by_themselves_are_not_counted_as_cut_off():
    assert evaluate(Always(1), Chain(3), n_games=3, epsilon=0)[:2] == ([1, 1, 1], 0)


def test_an_agent_that_never_fires_is_cut_off_and_counted():
    env = utils.make_env("Breakout", 2, frame_limit=2_000)
    assert evaluate(Always(0), env, n_games=2, epsilon=0)[:2] == ([0, 0], 2)


def test_the_error_is_the_standard_error_of_the_mean():
    result = Evaluation([18, 20, 20, 22], 0, 0)
    assert (result.mean, result.standard_error) == pytest.approx((20, (8 / 3 / 4) ** 0.5))


@pytest.mark.usefixtures("short_games")
def test_the_best_model_is_the_one_that_scored_highest_not_the_last(tmp_path, monkeypatch):
    means, candidates = iter([1, 5, *[2] * 99]), []

    def scripted(network, *_):
        candidates.append(network.value.weight.clone())
        return Evaluation([next(means)], 0, steps=1)

    monkeypatch.setattr(selection, "evaluate", scripted)
    monkeypatch.setattr(selection.Selection, "is_due", lambda self, _: self.agent.steps in (60, 80))
    folder = train(tmp_path, "--max-steps", 100)
    description, weights = read_model(folder / "best.safetensors")
    assert len(candidates) == 3  # the final weights had their chance too
    assert (description.steps, description.score) == (80, 5)
    assert [torch.equal(weights["value.weight"], w) for w in candidates] == [False, True, False]


@pytest.mark.usefixtures("short_games")
def test_the_best_models_own_weights_earn_its_score_on_seeds_of_their_own(tmp_path, monkeypatch):
    seeds, make_env = [], utils.make_env
    monkeypatch.setattr(
        utils, "make_env", lambda *a, **k: seeds.append(k["seed"]) or make_env(*a, **k)
    )
    flags = ("--env", "Boxing", "--precision", "float32", "--checkpoint-dir", tmp_path)
    train(None, *flags, "--max-steps", 300, "--selection-start", 100, "--selection-share", 9)
    main.replay(settings_for(*TINY, *flags, "--eval-games", 1))
    assert len(set(seeds)) == 3  # training, selection, replay

    network, description = load_model(tmp_path / "best.safetensors", DuelingDeepQNetwork)
    env = make_env(description.env, selection.GAMES, seed=derive_seed(1, Stream.SELECTION))
    assert evaluate(network, env, selection.GAMES, selection.EPSILON).mean == description.score
