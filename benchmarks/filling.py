"""Fill a large replay memory quickly, by repeating a short stretch of real play."""

from itertools import cycle, islice

from dueling.interfaces import Env, Step
from DuelingDQNAgent import DuelingDQNAgent


def warm_up(env: Env, agent: DuelingDQNAgent, steps: int) -> list[Step]:
    """Play and store these steps, then make the updates that are due."""
    played = [env.step(agent.choose_action(env.states)) for _ in range(steps // env.n_envs)]
    for step in played:
        agent.store(step)
    agent.learn()
    return played


def fill(agent: DuelingDQNAgent, played: list[Step], steps: int) -> None:
    """The agent does not count these, so they make no updates due."""
    for step in islice(cycle(played), steps // agent.settings.n_envs):
        agent.memory.store(step)
