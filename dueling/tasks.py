"""Find the task that `env` names: an Atari game, or any Gymnasium task with discrete actions."""

import re
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete, flatdim

import dueling.envs  # noqa: F401 (registers the banana collectors)
from dueling.atari import FRAME_BYTES, AtariGame, find_game, game_names
from dueling.errors import UsageError
from dueling.imports import import_named
from dueling.spaces import colour_axis
from dueling.words import did_you_mean

BUILD_BOX2D = "Run: pip install swig setuptools && pip install --no-build-isolation box2d-py"
STEP_LIMIT = 27_000  # for a task that has none, so that an evaluation always ends; as on Atari
MOST_ACTIONS, LONGEST_VECTOR = 2**16, 2**16


@dataclass(frozen=True)
class GymnasiumTask:
    id: str  # the one spelling that is stored in files
    name: str
    kind: str  # "vector" or "pixels"
    protocol: str
    step_limit: int
    target_score: float | None
    steps_per_second: float | None  # in a video; None if it cannot be drawn
    frame_bytes: int  # of one frame or vector in the replay memory
    modules: tuple[str, ...]  # where its code is
    window: ClassVar[int] = 100  # games in the running mean

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        return gym.make(self.id.rpartition(":")[2], self.step_limit, **options)


AnyTask = AtariGame | GymnasiumTask


@cache
def find_task(spelling: str) -> AnyTask:
    """`Pong`, `CartPole-v1`, `cartpole`, `Banana`, `my_file:MyTask-v0`, ..."""
    module, _, name = spelling.strip().rpartition(":")
    if module:
        import_named("env", module)
    specs = [spec for spec in gym.registry.values() if "ale_py" not in str(spec.entry_point)]
    exact = [spec for spec in specs if spec.id.lower() == name.lower()]
    # Both have a Blackjack. Atari's is the one without a version, unless a module is named.
    if not exact and not module and (game := find_game(name)):
        return game
    versions = exact or [spec for spec in specs if without_version(spec).lower() == name.lower()]
    if not versions:
        stem = re.sub(r"^ALE/|(NoFrameskip)?-v\d+$", "", name)
        hint = did_you_mean(stem, [*game_names(), *map(without_version, specs)])
        raise UsageError(
            f"env {spelling!r} is neither a one-player Atari game nor a Gymnasium task.{hint}"
        )
    return inspect_task(max(versions, key=lambda spec: spec.version or 0), module)


def without_version(spec: EnvSpec) -> str:
    return spec.id.removesuffix(f"-v{spec.version}")


def inspect_task(spec: EnvSpec, module: str) -> GymnasiumTask:
    try:
        env = gym.make(spec.id)
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        fix = BUILD_BOX2D if "box2d" in str(spec.entry_point) else error
        raise UsageError(f"env {spec.id} needs a library that is missing. {fix}") from None
    with closing(env):
        actions, observations = env.action_space, env.observation_space
        if not isinstance(actions, Discrete) or actions.n > MOST_ACTIONS:
            raise UsageError(
                f"env {spec.id} has the actions {actions}. DQN needs discrete actions, not "
                f"continuous or compound ones: one Discrete space of up to {MOST_ACTIONS:,}."
            )
        is_picture = colour_axis(observations) is not None
        is_vector = observations.is_np_flattenable and flatdim(observations) <= LONGEST_VECTOR
        if not (is_picture or is_vector):
            raise UsageError(
                f"env {spec.id} has observations that are neither a picture with finite bounds "
                f"nor a fixed list of up to {LONGEST_VECTOR:,} numbers."
            )
        step_limit = spec.max_episode_steps or STEP_LIMIT
        drawable = "rgb_array" in env.metadata.get("render_modes", ())
        return GymnasiumTask(
            id=f"{module}:{spec.id}" if module else spec.id,
            name=spec.name,
            kind="pixels" if is_picture else "vector",
            protocol=env.metadata.get("protocol", f"at most {step_limit:,} steps a game"),
            step_limit=step_limit,
            target_score=spec.reward_threshold,
            steps_per_second=(env.metadata.get("render_fps") or AtariGame.steps_per_second)
            if drawable
            else None,
            frame_bytes=FRAME_BYTES if is_picture else 4 * flatdim(observations),
            modules=(module, type(env.unwrapped).__module__),
        )
