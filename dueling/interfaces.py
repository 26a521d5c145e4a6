"""What passes between the games, the agent and the run around them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from numpy.typing import NDArray

if TYPE_CHECKING:  # a plot should not wait for these to load
    import torch
    from gymnasium.spaces import Box, Discrete

    from dueling.precision import MasterWeights
    from dueling.settings import Learning

Array = NDArray[Any]
State = dict[str, Any]  # nested dicts of tensors, arrays and JSON values


class Step(NamedTuple):
    """One action in each of the parallel games. Every field has one row per game."""

    states: Array
    actions: Array
    rewards: Array  # raw, as the game pays them
    next_states: Array  # where a game ended, its last state and not the next game's first
    terminated: Array  # the game is over by its own rules
    truncated: Array  # the game was cut off by a time limit
    life_lost: Array
    scores: Array  # each game's score so far, this reward included


class Batch(NamedTuple):
    """Sampled transitions. The target is `returns + discounts * value(next_states)`."""

    states: torch.Tensor
    actions: torch.Tensor
    returns: torch.Tensor  # the discounted sum of the next k ≤ n rewards
    discounts: torch.Tensor  # γᵏ, or 0 where there is no future
    next_states: torch.Tensor  # k steps later
    weights: torch.Tensor  # of each transition's loss; all 1 in uniform replay
    slots: Array  # where they are in the memory


class Env(Protocol):
    """Parallel games, each of which restarts as soon as it ends."""

    n_envs: int
    seed: int
    single_observation_space: Box
    single_action_space: Discrete
    states: Array

    def restart(self, seed: int) -> None: ...
    def send(self, actions: Array) -> None: ...
    def recv(self) -> Step: ...
    def step(self, actions: Array) -> Step: ...
    def render(self) -> Array: ...
    def close(self) -> None: ...
    def get_state(self) -> State: ...
    def set_state(self, state: State) -> bool: ...


class Agent(Protocol):
    steps: int
    updates: int
    settings: Learning
    device: torch.device
    masters: MasterWeights

    @property
    def player(self) -> torch.nn.Module: ...
    @property
    def network_arguments(self) -> dict[str, Any]: ...
    @property
    def epsilon(self) -> float: ...
    def choose_action(self, states: Array) -> Array: ...
    def store(self, step: Step) -> None: ...
    def as_learned(self, step: Step) -> Step: ...
    def learn(self) -> None: ...
    def check_finite(self) -> None: ...
    def abandon_games(self) -> None: ...
    def get_state(self) -> State: ...
    def set_state(self, state: State) -> None: ...


MakeEnv = Callable[..., Env]
