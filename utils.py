"""`make_env`: parallel games, seen as vectors or as stacks of four grey 84×84 frames."""

from functools import partial
from typing import Any, cast

import cv2
import gymnasium as gym
import numpy as np
from ale_py import ALEInterface, AtariEnv, LoggerMode
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Box, Discrete, flatdim, flatten
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from dueling.atari import FRAME_LIMIT, NO_OPS, AtariGame
from dueling.envs.banana import BananaGames
from dueling.games import Games, Outcome
from dueling.hardware import default_threads
from dueling.interfaces import Array
from dueling.spaces import Pictures, colour_axis
from dueling.tasks import GymnasiumTask, find_task

STACK, SIZE = 4, 84
STICKINESS = 0.25

Env = gym.Env[Any, Any]


def make_env(
    name: str,
    n_envs: int = 1,
    *,
    seed: int = 0,
    threads: int | None = None,
    render: bool = False,
    frame_limit: int = FRAME_LIMIT,
) -> Games:
    """`n_envs` copies of a game, already reset. Rewards are raw and games are whole."""
    game = find_task(name)
    if game.id == "Banana-v0":
        return BananaGames(n_envs, seed)
    if isinstance(game, GymnasiumTask):
        return GymnasiumGames(partial(wrapped_task, game, render), n_envs, seed)
    ALEInterface.setLoggerMode(LoggerMode.Error)
    if game.random_skip:  # the native emulator can skip only a fixed number of frames
        return GymnasiumGames(partial(random_skip_atari, game, frame_limit), n_envs, seed)
    return AtariGames(game, n_envs, seed, threads or default_threads(), render, frame_limit)


class AtariGames(Games):
    """ALE's vector emulator, which skips, max-pools, resizes and stacks frames in C++ threads."""

    emulator: Any

    def __init__(
        self, game: AtariGame, n_envs: int, seed: int, threads: int, render: bool, frame_limit: int
    ) -> None:
        emulator = partial(
            AtariVectorEnv,
            game.rom,
            frameskip=4,
            noop_max=NO_OPS,
            max_num_frames_per_episode=frame_limit,
            repeat_action_probability=STICKINESS * game.sticky,
            autoreset_mode=AutoresetMode.SAME_STEP,
            reward_clipping=False,  # scores are raw; the agent clips what it learns from
            use_fire_reset=False,  # starting the game is the agent's job
        )
        self.emulator = emulator(
            n_envs,
            num_threads=min(threads, n_envs),
            stack_num=STACK,
            img_height=SIZE,
            img_width=SIZE,
        )
        # It cannot render, so a twin in full colour follows the first game's seeds and actions.
        self.twin: Any = None
        if render:
            self.twin = emulator(1, grayscale=False, stack_num=1, img_height=210, img_width=160)
        self.single_observation_space = self.emulator.single_observation_space
        self.single_action_space = self.emulator.single_action_space
        super().__init__(n_envs, seed)

    def _reset(self, games: Array, seeds: Array) -> Array:
        states, info = self.emulator.reset(seed=seeds, options={"reset_mask": games})
        self.lives = info["lives"]
        if self.twin and games[0]:
            self.screen = self.twin.reset(seed=seeds[:1])[0]
        return np.asarray(states)

    def _send(self, actions: Array) -> None:
        self.emulator.send(actions)
        if self.twin:
            self.screen = self.twin.step(actions[:1])[0]

    def _recv(self) -> Outcome:
        states, rewards, terminated, truncated, info = self.emulator.recv()
        ended = terminated | truncated
        next_states = states
        if ended.any():  # those games have restarted; the other rows of final_obs are garbage
            next_states = np.where(ended[:, None, None, None], info["final_obs"], states)
        life_lost = (info["lives"] < self.lives) & ~ended
        self.lives = info["lives"]
        return states, rewards, next_states, terminated, truncated, life_lost

    def render(self) -> Array:
        if not self.twin:
            raise ValueError("Pass render=True to make_env in order to render.")
        return np.asarray(self.screen[0, 0])

    def close(self) -> None:
        self.emulator = self.twin = None  # their threads end with them


class GymnasiumGames(Games):
    """Copies of an ordinary Gymnasium environment, stepped one after another."""

    envs: Any

    def __init__(self, make_one: Any, n_envs: int, seed: int) -> None:
        self.envs = SyncVectorEnv([make_one] * n_envs, autoreset_mode=AutoresetMode.DISABLED)
        self.single_observation_space = self.envs.single_observation_space
        self.first_action = self.envs.single_action_space.start  # the agent counts from 0
        self.single_action_space = Discrete(self.envs.single_action_space.n)
        self.lives = np.zeros(n_envs)
        super().__init__(n_envs, seed)

    def _reset(self, games: Array, seeds: Array | None) -> Array:
        seed_of_each = np.full(self.n_envs, None)
        seed_of_each[games] = None if seeds is None else seeds.tolist()
        states, info = self.envs.reset(seed=list(seed_of_each), options={"reset_mask": games})
        self.lives = np.where(games, info.get("lives", 0), self.lives)
        return np.asarray(states)

    def _recv(self) -> Outcome:
        actions = self.actions + self.first_action
        next_states, rewards, terminated, truncated, info = self.envs.step(actions)
        ended = terminated | truncated
        lives = info.get("lives", self.lives)
        life_lost, self.lives = (lives < self.lives) & ~ended, lives
        states = self._reset(ended, None) if ended.any() else next_states
        return states, rewards, next_states, terminated, truncated, life_lost

    def render(self) -> Array:
        return np.asarray(self.envs.envs[0].render())

    def close(self) -> None:
        self.envs.close()


def wrapped_task(task: GymnasiumTask, render: bool) -> Env:
    """Pictures become stacks of grey frames. All else becomes a vector, discrete states one-hot."""
    env = task.make(render_mode="rgb_array") if render else task.make()
    space = env.observation_space
    if task.kind == "vector":
        vectors = Box(-np.inf, np.inf, (flatdim(space),), np.float32)
        return cast(Env, gym.wrappers.TransformObservation(env, partial(as_vector, space), vectors))
    frames = Box(0, 255, (SIZE, SIZE), np.uint8)
    env = gym.wrappers.TransformObservation(env, partial(as_frame, space), frames)
    env = gym.wrappers.FrameStackObservation(env, STACK, padding_type="zero")
    env.observation_space = Pictures(0, 255, (STACK, SIZE, SIZE), np.uint8)
    return env


def as_vector(space: gym.Space[Any], observation: Any) -> Array:
    return np.asarray(flatten(space, observation), np.float32)


def as_frame(space: Any, picture: Array) -> Array:
    if space.dtype != np.uint8 or space.high.max() < 255:
        low, high = float(space.low.min()), float(space.high.max())
        picture = ((picture - low) * (255 / (high - low))).clip(0, 255).round().astype(np.uint8)
    picture = np.moveaxis(np.atleast_3d(picture), colour_axis(space) or 0, 2)
    if picture.shape[2] > 1:
        picture = cv2.cvtColor(picture[..., :3], cv2.COLOR_RGB2GRAY)
    return cv2.resize(picture, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def random_skip_atari(game: AtariGame, frame_limit: int) -> Env:
    """Ids such as Pong-v4, whose emulator itself repeats each action for 2 to 4 frames."""
    env: Env = AtariEnv(
        game.rom,
        frameskip=(2, 5),
        repeat_action_probability=STICKINESS * game.sticky,
        max_num_frames_per_episode=frame_limit,
        render_mode="rgb_array",
    )
    env = gym.wrappers.AtariPreprocessing(env, noop_max=NO_OPS, frame_skip=1, screen_size=SIZE)
    return gym.wrappers.FrameStackObservation(env, STACK, padding_type="zero")
