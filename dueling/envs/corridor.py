"""The paper's corridor, as tables: where each action leads, what it pays, and a policy's exact Q.

Two upright corridors of 10 states stand on the ends of a level one of 50. The top of the left one
pays 0.1, the top of the right one pays 1, and both end the game.
"""

import numpy as np

from dueling.interfaces import Array

CELLS = (
    [(0, y) for y in range(10, 0, -1)]
    + [(x, 0) for x in range(50)]
    + [(49, y) for y in range(1, 11)]
)
MOVES = ((0, 1), (0, -1), (-1, 0), (1, 0))  # every further action is a no-op
GAMMA, EPSILON = 0.99, 0.001


class Corridor:
    """Each table has a row for each state and a column for each action."""

    def __init__(self, n_actions: int) -> None:
        self.next_states = np.tile(np.arange(len(CELLS))[:, None], n_actions)
        for state, (x, y) in enumerate(CELLS):
            for action, (right, up) in enumerate(MOVES):
                if (x + right, y + up) in CELLS:
                    self.next_states[state, action] = CELLS.index((x + right, y + up))
        prizes = np.zeros(len(CELLS))
        prizes[[0, -1]] = 0.1, 1
        self.playable = prizes == 0
        self.rewards = prizes[self.next_states]
        self.discounts = GAMMA * self.playable[self.next_states]

        best = np.zeros(len(CELLS))
        for _ in CELLS:  # value iteration is exact once it has crossed the corridor
            best = self.q_from(best).max(axis=1)
        greedy = np.eye(n_actions)[self.q_from(best).argmax(axis=1)]
        self.policy = (1 - EPSILON) * greedy + EPSILON / n_actions

    def q_from(self, values: Array) -> Array:
        return np.asarray(self.rewards + self.discounts * values[self.next_states])

    def exact_q(self) -> Array:
        """Solve the policy's Bellman equations, which are linear."""
        identity = np.eye(len(CELLS))
        onward = np.einsum("sa,sat->st", self.policy * self.discounts, identity[self.next_states])
        paid = (self.policy * self.rewards).sum(axis=1)
        return self.q_from(np.linalg.solve(identity - onward, paid))
