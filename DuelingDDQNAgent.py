"""The Dueling Double DQN agent, which differs only in how it values the next state."""

from torch import Tensor

from dueling.sparse import States
from DuelingDQNAgent import DuelingDQNAgent


class DuelingDDQNAgent(DuelingDQNAgent):
    def next_value(self, next_states: States) -> Tensor:
        """Double DQN: the online network picks the next action and the target network values it.

        A maximum over noisy values is too high. Two networks rarely err in the same direction.
        """
        best_actions = self.network(next_states).argmax(dim=1, keepdim=True)
        q_values: Tensor = self.target_network(next_states)
        return q_values.gather(1, best_actions).squeeze(1)
