"""What priorities and the banana simulator cost beside learning: `python -m benchmarks.shares`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks.filling import fill, warm_up
from dueling.presets import preset_values
from DuelingDDQNAgent import DuelingDDQNAgent
from utils import make_env

MEMORY, N_ENVS, REPEATS = 1_000_000, 8, 200


def seconds_each(work: Callable[[], object]) -> float:
    start = time.process_time()
    for _ in range(REPEATS):
        work()
    return (time.process_time() - start) / REPEATS


def share_of_priorities() -> None:
    """Adding, drawing, weighting and updating, as a share of a whole `fast` update on Pong."""
    env = make_env("Pong", N_ENVS, threads=1)
    spaces = env.single_observation_space, env.single_action_space
    learning = preset_values("fast", "atari")
    learning.update(memory_size=MEMORY, prioritized=True)
    agent = DuelingDDQNAgent(*spaces, device="cpu", **learning)
    memory: Any = agent.memory
    fill(agent, warm_up(env, agent, 3_200), MEMORY)
    errors = torch.from_numpy(np.random.default_rng(0).random(64, np.float32))

    def prioritize() -> None:
        memory.priorities.add(memory.cursors)
        slots = memory.draw(len(errors))
        memory._weights(slots)
        memory.note_errors(slots, errors)

    part, whole = seconds_each(prioritize), seconds_each(lambda: agent.update(memory.sample(64)))
    print(f"priorities: {part * 1e3:.2f} of {whole * 1e3:.1f} ms, {part / whole:.1%} (goal: 10%)")


def share_of_simulator(preset: str, steps: int = 8_000) -> None:
    learning: dict[str, Any] = {"n_envs": N_ENVS, "epsilon": 0.1} | preset_values(preset, "vector")
    env = make_env("Banana", learning["n_envs"])
    spaces = env.single_observation_space, env.single_action_space
    agent = DuelingDDQNAgent(*spaces, device="cpu", **learning)
    start, simulating = time.process_time(), 0.0
    while agent.steps < steps:
        actions = agent.choose_action(env.states)
        before = time.process_time()
        step = env.step(actions)
        simulating += time.process_time() - before
        agent.store(step)
        agent.learn()
    print(f"simulator, {preset}: {simulating / (time.process_time() - start):.1%} (goal: 20%)")


if __name__ == "__main__":
    torch.set_num_threads(1)
    share_of_priorities()
    share_of_simulator("default")
    share_of_simulator("banana-report")
