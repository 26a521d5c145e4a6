"""The emulator as we use it. These also pin what we assume of ale-py."""

import gymnasium as gym
import numpy as np
import pytest

from dueling import games
from dueling.atari import find_game
from dueling.errors import UsageError
from dueling.seeds import Stream, derive_seed
from dueling.tasks import find_task
from utils import make_env


def play(env, steps, seed=0):
    rng = np.random.default_rng(seed)
    return [
        env.step(rng.integers(env.single_action_space.n, size=env.n_envs)) for _ in range(steps)
    ]


def play_one_game(env):
    rng, steps = np.random.default_rng(0), []
    while not (steps and steps[-1].terminated[0]):
        steps.append(env.step(rng.integers(env.single_action_space.n, size=1)))
    return steps


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (
            ["pong", "Pong", " PONG ", "PongFrameskip-v4", "PongDeterministic-v4"],
            "PongNoFrameskip-v4",
        ),
        (
            ["space invaders", "SpaceInvaders", "space_invaders", "space-invaders"],
            "SpaceInvadersNoFrameskip-v4",
        ),
        (["Ms. Pac-Man"], "MsPacmanNoFrameskip-v4"),
        (["ale/pong-v5", "ALE/Pong", "Pong-v5", "PongNoFrameskip-v0"], "ALE/Pong-v5"),
        (["pong-v4"], "Pong-v4"),
    ],
)
def test_every_usual_spelling_works(spellings, expected):
    assert {find_game(spelling).id for spelling in [*spellings, expected]} == {expected}


def test_every_registered_id_keeps_its_meaning():
    specs = [spec for spec in gym.registry.values() if spec.entry_point == "ale_py.env:AtariEnv"]
    assert len(specs) > 300
    for spec in specs:
        game = find_game(spec.id)
        assert game.rom == spec.kwargs["game"]
        assert game.sticky == (spec.kwargs["repeat_action_probability"] == 0.25)
        assert game.random_skip == (spec.kwargs["frameskip"] == (2, 5))
        assert find_game(game.id) == game


@pytest.mark.parametrize(
    ("name", "message"),
    [("Breakot", "Did you mean Breakout"), ("joust", "one-player"), ("Pong-v9", "version")],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(UsageError, match=message):
        find_task(name)


@pytest.mark.parametrize(
    ("name", "frames_a_step"), [("PongNoFrameskip-v4", 4), ("ALE/Pong-v5", 4), ("Pong-v4", 3)]
)
def test_frames_are_skipped_once_and_a_time_limit_is_a_truncation(name, frames_a_step):
    steps = play(make_env(name, frame_limit=1_200), 450)
    end = next(time for time, step in enumerate(steps) if step.truncated[0])
    assert end == pytest.approx(1_200 / frames_a_step, rel=0.1)
    assert not any(step.terminated[0] for step in steps)


@pytest.mark.parametrize("name", ["Pong", "Pong-v4"])
def test_a_truncated_step_ends_on_the_true_last_state(name):
    cut, uncut = play(make_env(name, frame_limit=400), 150), play(make_env(name), 150)
    end = next(time for time, step in enumerate(cut) if step.truncated[0])
    assert np.array_equal(cut[end].next_states[:, :-1], cut[end].states[:, 1:])
    # The limit may fall inside a step, so the newest frame is close to the uncut game's.
    assert (cut[end].next_states[0, -1] != uncut[end].next_states[0, -1]).mean() < 0.02
    assert not cut[end + 1].states[0, :-1].any()  # a new game, padded as the memory pads it
    assert cut[end + 1].states[0, -1].any()


def test_only_sticky_ids_are_sticky():
    def paddle_paths(name):
        env, paths = make_env(name, 6), []
        for action in [0] * 30 + [2, 3] * 10:
            paths.append(env.step([action] * 6).next_states[:, -1, 15:76, 74])
        return len(np.unique(np.stack(paths[30:], axis=1), axis=0))

    assert paddle_paths("PongNoFrameskip-v4") <= 2  # after an odd or an even number of no-ops
    assert paddle_paths("ALE/Pong-v5") > 2


@pytest.mark.parametrize("name", ["SpaceInvaders", "SpaceInvaders-v4"])
def test_scores_are_raw_and_cover_every_life(name):
    env = make_env(name)
    steps = play_one_game(env)
    rewards = [step.rewards[0] for step in steps]
    assert sum(step.life_lost[0] for step in steps) == 2  # the third ends the game
    assert max(rewards) >= 5
    assert steps[-1].scores[0] == sum(rewards)
    assert env.step([0]).scores[0] == 0


def test_neighbouring_seeds_and_streams_share_no_seed():
    seeds = [
        derive_seed(seed, stream, game)
        for seed in range(9)
        for stream in Stream
        for game in range(9)
    ]
    assert len(set(seeds)) == len(seeds)
    assert all(type(seed) is int and 0 <= seed < 2**31 for seed in seeds)


@pytest.mark.parametrize("actions", [[6], [-1], [0, 0]])
def test_bad_actions_are_refused_before_the_emulator_can_hang(actions):
    with pytest.raises(ValueError, match="from 0 to 5"):
        make_env("Pong").step(actions)


@pytest.mark.parametrize("name", ["Pong", "ALE/Breakout-v5", "ALE/Qbert-v5", "Pong-v0"])
def test_games_in_progress_are_restored_exactly(name, monkeypatch):
    monkeypatch.setattr(games, "STEPS_BETWEEN_SEEDS", 250)
    env, other = (make_env(name, 2, seed=seed, frame_limit=700) for seed in (1, 2))
    play(env, 640)
    state = env.get_state()
    assert state["times_seeded"].min() > 0
    assert state["lengths"].max() < 500  # however long the run
    assert other.set_state(state)
    for step, repeated in zip(play(env, 300, 1), play(other, 300, 1), strict=True):
        assert all(map(np.array_equal, step, repeated, strict=True))


def test_the_rendered_screen_is_the_first_games_own():
    env = make_env("ALE/Pong-v5", 2, render=True)
    for step in range(12):
        play(env, 20, seed=step)
        screen, frame = env.render(), env.states[0, -1]
        assert screen.shape == (210, 160, 3)
        on_screen = np.flatnonzero((screen[35:193, 141] != screen[100, 155]).any(axis=1))
        in_frame = np.flatnonzero(frame[14:77, 74] != frame[40, 81])
        assert (np.median(in_frame) + 14) * 2.5 == pytest.approx(np.median(on_screen) + 35, abs=5)
