"""The paper's corridor experiment: `python -m experiments.corridor`.

A single stream and a dueling network each learn one fixed policy's Q by TD(0). The errors go to
results/corridor.csv and their plot to images/corridor.png.
"""

import csv
from itertools import product
from pathlib import Path

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from matplotlib.figure import Figure
from torch import Tensor

from dueling.envs.corridor import CELLS, GAMMA, Corridor
from dueling.interfaces import Array, Step
from dueling.presets import PLAIN, Values
from dueling.sparse import States
from DuelingDQNAgent import DuelingDQNAgent

ROOT = Path(__file__).parent.parent
ERRORS_FILE, FIGURE = ROOT / "results/corridor.csv", ROOT / "images/corridor.png"
ACTIONS, SEEDS = (5, 10, 20), range(10)
NETWORKS = {"single stream": False, "dueling": True}
MARKS = np.unique(np.geomspace(10, 2_000, 30).round().astype(int))  # in updates
LEARNING: Values = PLAIN | {
    "hidden": (50,),
    "stream_hidden": (25,),  # so the single stream has 50
    "gamma": GAMMA,
    "loss": "squared",
    "optimizer": "rmsprop",  # momentum makes values swing up and down the corridor
    "learning_rate": 1e-3,
    "final_lr_ratio": 0.1,
    "lr_decay_steps": 2_000,
    "batch_size": 128,
    "memory_size": 3_000,
    "warmup_steps": 1,
    "update_every": 1,
}
ONE_HOT = np.eye(len(CELLS), dtype=np.float32)


class PolicyEvaluator(DuelingDQNAgent):
    """Remembers every state and action once, so that each is drawn as often as any other."""

    def __init__(self, corridor: Corridor, dueling: bool, seed: int) -> None:
        self.policy = torch.tensor(corridor.policy, dtype=torch.float32)
        n_actions = corridor.policy.shape[1]
        states, actions = np.nonzero(corridor.playable[:, None] & (corridor.policy > 0))
        spaces = Box(0, 1, (len(CELLS),), np.float32), Discrete(n_actions)
        super().__init__(*spaces, seed=seed, device="cpu", dueling=dueling, **LEARNING)

        no, yes = np.array([False]), np.array([True])
        for state, action in zip(states[:, None], actions[:, None], strict=True):
            arrival, reward = corridor.next_states[state, action], corridor.rewards[state, action]
            ends = ~corridor.playable[arrival]
            self.store(
                Step(ONE_HOT[state], action, reward, ONE_HOT[arrival], ends, yes, no, reward)
            )

    def next_value(self, next_states: States) -> Tensor:
        """What the policy expects, by the learning network itself."""
        assert isinstance(next_states, Tensor)
        q_values: Tensor = self.network(next_states)
        return (q_values * (next_states @ self.policy)).sum(dim=1)


def squared_errors(corridor: Corridor, dueling: bool, seed: int, marks: Array) -> list[float]:
    """The sum over all states and actions, after each of these numbers of updates."""
    agent, exact, errors = PolicyEvaluator(corridor, dueling, seed), corridor.exact_q(), []
    for updates in marks.tolist():
        agent.steps = updates
        agent.learn()
        learned = agent.network(torch.from_numpy(ONE_HOT)).detach().numpy()
        errors.append(float(((learned - exact)[corridor.playable] ** 2).sum()))
    return errors


def measure() -> None:
    rows = [["actions", "network", "seed", *MARKS]]
    for n_actions, name in product(ACTIONS, NETWORKS):
        runs = [squared_errors(Corridor(n_actions), NETWORKS[name], seed, MARKS) for seed in SEEDS]
        print(f"{n_actions} actions, {name}: median error {np.median(runs, axis=0)[-1]:.3g}")
        rows += [[n_actions, name, seed, *(f"{e:.4g}" for e in runs[seed])] for seed in SEEDS]
    with ERRORS_FILE.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def draw() -> None:
    header, *rows = csv.reader(ERRORS_FILE.read_text().splitlines())
    marks = np.array(header[3:], int)
    figure = Figure(figsize=(10, 3.4), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(ACTIONS), sharey=True)
    for axes, n_actions in zip(panels, ACTIONS, strict=True):
        for name in NETWORKS:
            runs = np.array([row[3:] for row in rows if row[:2] == [str(n_actions), name]], float)
            axes.loglog(marks, np.median(runs, axis=0), label=name, linewidth=2)
            axes.fill_between(marks, runs.min(axis=0), runs.max(axis=0), alpha=0.2)
        axes.set(title=f"{n_actions} actions", xlabel="updates")
        axes.grid(alpha=0.25)
    panels[0].set_ylabel(f"squared error of Q:\nmedian and range of {len(SEEDS)} seeds")
    panels[0].legend(frameon=False)
    figure.savefig(FIGURE)


if __name__ == "__main__":
    torch.set_num_threads(1)
    measure()
    draw()
    print(f"Wrote {ERRORS_FILE} and {FIGURE}")
