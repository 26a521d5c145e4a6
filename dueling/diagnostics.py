"""Watch learning from outside: the loss, the gradient, and whether predictions come true.

Every 1,000 steps a probe notes what the agent expects of the games in progress, and then adds up
the rewards that really follow. Nothing here draws a random number or changes a weight.
"""

from typing import NamedTuple

import numpy as np
import torch

from dueling.interfaces import Agent, Array, State, Step

STEPS_BETWEEN_PROBES = 1_000
NEGLIGIBLE = 0.02  # once the discount is this small, the prediction stands in for the rest


class Reading(NamedTuple):
    steps: float
    loss: float  # of the last update
    gradient_norm: float  # of the last update, before any clipping
    value: float  # the mean of Q over the actions, which is V under the mean aggregation
    action_gap: float  # the best Q less the second best
    predicted: float  # Q of the action that was taken
    obtained: float  # the discounted return that followed it


class Diagnostics:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.readings: list[Reading] = []
        self.probes: list[State] = []  # unfinished readings, oldest first
        self.next_probe = self.updates_seen = 0

    def record(self, step: Step) -> None:
        agent = self.agent
        if agent.steps >= self.next_probe and agent.updates > self.updates_seen:
            self.next_probe = (agent.steps // STEPS_BETWEEN_PROBES + 1) * STEPS_BETWEEN_PROBES
            self.probes.append(self._probe(step))
        self.updates_seen = agent.updates
        learned = agent.as_learned(step) if self.probes else step
        for probe in self.probes:
            self._follow(probe["returns"], probe["discounts"], learned)
        while self.probes and not self.probes[0]["discounts"].any():
            probe = self.probes.pop(0)
            self.readings.append(Reading._make([*probe["numbers"], float(probe["returns"].mean())]))

    def _probe(self, step: Step) -> State:
        q_values = self._q_values(step.states)
        best_two = np.sort(q_values, axis=1)[:, -2:]
        taken = np.take_along_axis(q_values, step.actions[:, None], axis=1)
        means = (q_values.mean(), np.ptp(best_two, axis=1).mean(), taken.mean())
        return {
            "numbers": [self.agent.steps, *self.agent.masters.last_update(), *map(float, means)],
            "returns": np.zeros(len(q_values)),
            "discounts": np.ones(len(q_values)),
        }

    def _follow(self, returns: Array, discounts: Array, step: Step) -> None:
        returns += discounts * step.rewards
        discounts *= self.agent.settings.gamma * ~(step.terminated | step.life_lost)
        cut = (discounts > 0) & (step.truncated | (discounts < NEGLIGIBLE))
        if cut.any():
            returns += cut * discounts * self._q_values(step.next_states).max(axis=1)
            discounts[cut] = 0

    @torch.no_grad()
    def _q_values(self, states: Array) -> Array:
        player = self.agent.player.eval()  # no dropout, and no statistics gathered
        q_values: torch.Tensor = player(torch.from_numpy(states).to(self.agent.device))
        player.train()
        return q_values.cpu().numpy()

    def as_csv(self) -> bytes:
        rows = [",".join(Reading._fields)]
        rows += [",".join([f"{r[0]:.0f}", *(f"{x:.6g}" for x in r[1:])]) for r in self.readings]
        return "".join(row + "\n" for row in rows).encode()

    def get_state(self) -> State:
        readings = np.array(self.readings, float)
        return {"readings": readings, "probes": self.probes, "next_probe": self.next_probe}

    def set_state(self, state: State | None) -> None:
        self.updates_seen = self.agent.updates
        if state:
            self.readings = list(map(Reading._make, state["readings"].tolist()))
            self.probes, self.next_probe = state["probes"], state["next_probe"]
