import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from test_replay import replay

from dueling.envs import arena, views
from dueling.envs.arena import BACKWARD, FORWARD, LEFT, RIGHT, Arenas
from dueling.envs.banana import BananaGames
from dueling.seeds import Stream, derive_seed


def staged(yellow, blue, position=0):
    """Facing north, with one banana of each colour. The rest are far behind."""
    arenas = Arenas(1)
    arenas.facings[0], arenas.positions[0] = 1j, position
    arenas.bananas[0] = -38j
    arenas.bananas[0, [0, -1]] = yellow, blue
    return arenas


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["Banana-v0", "BananaPixels-v0"])
def test_gymnasium_accepts_it(name):
    check_env(gym.make(name).unwrapped)


def test_rays_worked_by_hand():
    rays = staged(yellow=10j, blue=-6 + 6j).observe()[0, :35].reshape(7, 5)
    side, steep = 40 / np.cos(np.radians(20)) / 50, 40 / np.sin(np.radians(70)) / 50
    expected = [
        [0, 1, 0, 0, side],  # 20°
        [1, 0, 0, 0, 10 / 50],  # 90°
        [0, 1, 0, 0, side],  # 160°
        [0, 0, 0, 1, 1],  # 45°: the corner is 57 away
        [0, 0, 1, 0, 72**0.5 / 50],  # 135°
        [0, 1, 0, 0, steep],  # 70°
        [0, 1, 0, 0, steep],  # 110°
    ]
    assert rays == pytest.approx(np.array(expected))


def test_moving_turning_and_walls():
    arenas = staged(yellow=30, blue=-30)
    for _ in range(20):
        arenas.step(np.array([FORWARD]))
    assert arenas.observe()[0, 35:] == pytest.approx([0, 12], abs=0.01)
    arenas.step(np.array([LEFT]))  # it drifts on northward, which is now to its right
    drift = 0.6 * 12 * np.array([np.sin(np.radians(24)), np.cos(np.radians(24))])
    assert arenas.observe()[0, 35:] == pytest.approx(drift, abs=0.01)
    for action in [RIGHT] + [FORWARD] * 40:
        arenas.step(np.array([action]))
    assert arenas.positions[0] == pytest.approx(39.5j)
    assert arenas.observe()[0, 35:] == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize(("action", "reward"), [(FORWARD, 1), (BACKWARD, -1), (LEFT, 0)])
def test_a_banana_pays_once_and_comes_back_elsewhere(action, reward):
    arenas = staged(yellow=3j, blue=-3j)
    assert sum(arenas.step(np.array([action]))[0] for _ in range(6)) == reward
    assert (np.abs(arenas.bananas) < 3.1).sum() == 2 - abs(reward)


def test_the_parallel_games_are_the_registered_task():
    games, rng = BananaGames(3, seed=5), np.random.default_rng(0)
    env = gym.make("Banana-v0")
    state, _ = env.reset(seed=derive_seed(5, Stream.GAMES, 2, 0))
    for time in range(1, 602):
        step = games.step(rng.choice(4, 3, p=[0.7, 0.1, 0.1, 0.1]))
        assert step.states[2] == pytest.approx(state, abs=1e-5)
        state, reward, terminated, truncated, _ = env.step(step.actions[2])
        assert step.next_states[2] == pytest.approx(state, abs=1e-5)
        assert env.observation_space.contains(state)
        assert (step.rewards[2], step.terminated[2]) == (reward, terminated)
        assert step.truncated[2] == truncated == (time % 300 == 0)
        if truncated:
            state, _ = env.reset()


@pytest.mark.parametrize(("scripted", "low", "high"), [(False, -0.3, 0.3), (True, 15, 17)])
def test_the_arena_is_as_hard_as_it_was_fixed_to_be(scripted, low, high):
    games, rng = BananaGames(128, seed=7), np.random.default_rng(0)
    for _ in range(300):
        actions = arena.scripted_actions(games.states) if scripted else rng.integers(4, size=128)
        step = games.step(actions)
    assert low < step.scores.mean() < high


def test_the_views_put_each_banana_on_its_own_side():
    arenas = staged(yellow=-4 + 8j, blue=2 + 8j)
    picture = views.first_person(arenas, 84)
    for colour, column in ((views.YELLOW, 42 - 42 / 2), (views.BLUE, 42 + 42 / 4)):
        columns = (picture == views.COLOURS[colour]).all(axis=2).nonzero()[1]
        assert columns.mean() + 0.5 == pytest.approx(column, abs=0.5)
    above = views.from_above(arenas, 400)  # five pixels to a unit
    assert np.array_equal(above[160, [180, 210]], views.COLOURS[[views.YELLOW, views.BLUE]])


def test_the_shipped_model_solves_it_and_is_called_a_stand_in(capsys):
    replay("--env", "Banana", "--eval-games", 16)
    printed = capsys.readouterr().out
    assert "a stand-in for the Unity build" in printed
    assert float(printed.splitlines()[-1].split()[2]) >= 13
