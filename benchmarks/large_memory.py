"""Time a checkpoint with a full memory of 1,000,000: `python -m benchmarks.large_memory`.

Needs 8 GB of RAM. The memory is filled by repeating a stretch of real Pong, and each timed
checkpoint follows about a minute's worth of new steps.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.filling import fill, warm_up
from dueling.checkpoints import Checkpoints
from dueling.presets import PRESETS
from DuelingDDQNAgent import DuelingDDQNAgent
from utils import make_env

SIZE, NEW_STEPS, N_ENVS = 1_000_000, 20_000, 8


def main() -> None:
    env = make_env("Pong", N_ENVS)
    learning: dict[str, Any] = PRESETS["fast"] | {"memory_size": SIZE, "n_envs": N_ENVS}
    agent = DuelingDDQNAgent(env.single_observation_space, env.single_action_space, **learning)
    played = warm_up(env, agent, 4_000)  # gives the optimizer its state
    with TemporaryDirectory() as folder:
        checkpoints = Checkpoints(Path(folder))
        for count in (SIZE, *[NEW_STEPS] * 3):
            fill(agent, played, count)
            start = time.monotonic()
            state = agent.get_state()
            checkpoints.save(state, state["memory"].pop("slots"))
            print(f"saving {count:,} new steps: {time.monotonic() - start:.2f} s")
        start = time.monotonic()
        checkpoints.load_slots(agent.memory.get_state()["slots"])
        print(f"loading the memory: {time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    main()
