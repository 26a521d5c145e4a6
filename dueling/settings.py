"""Every setting, declared once. Flags, checks, saved settings and the docs' table come from here.

The defaults are the `default` preset on Atari.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dueling.errors import UsageError
from dueling.fields import Checked, setting
from dueling.presets import PRESETS

if TYPE_CHECKING:
    from dueling.tasks import AnyTask

AGENT_NAMES = {
    "DuelingDQNAgent:DuelingDQNAgent": "dqn",
    "DuelingDDQNAgent:DuelingDDQNAgent": "ddqn",
}


@dataclass(frozen=True, kw_only=True)
class Task(Checked):
    """What runs"""

    env: str = setting(
        "PongNoFrameskip-v4", "Pong, ALE/Pong-v5, Banana, CartPole-v1, my_file:MyTask-v0, ..."
    )
    agent: str | type = setting("ddqn", "dqn, ddqn, or a subclass of your own as module:Class")
    preset: str = setting("default", "fills in the learning settings", choices=tuple(PRESETS))
    seed: int = setting(1, "decides the weights, the games and every random choice", 0)


@dataclass(frozen=True, kw_only=True)
class Limits(Checked):
    """When training ends (at the first limit reached; setting one drops the preset's limits)"""

    n_games: int | None = setting(None, "games to play; for Pong, 500", 1)
    max_steps: int | None = setting(None, "steps to take; for other games, 500,000", 1)
    target_score: float | None = setting(
        None, "mean of the last 30 games (off Atari: 100); for Pong, 19; or the task's threshold"
    )


@dataclass(frozen=True, kw_only=True)
class Network(Checked):
    """The network"""

    dueling: bool = setting(True, "split Q into V and A; off, a single stream")
    aggregation: str = setting(
        "mean", "what is subtracted from A; sum: nothing", choices=("mean", "max", "sum")
    )
    channels: tuple[int, ...] = setting((32, 64, 64), "widths of the three convolutions", 1, 512)
    hidden: tuple[int, ...] = setting((1024, 512), "widths of the shared linear layers", 1, 8_192)
    stream_hidden: tuple[int, ...] = setting(
        (), "widths of V's and of A's own layers; a single stream doubles them", 1, 8_192
    )
    scale_gradient: bool = setting(False, "divide the gradient by √2 where the streams meet")
    layer_norm: bool = setting(True, "normalise after each hidden linear layer")
    kaiming: bool = setting(True, "Kaiming initialisation, with small heads; off, PyTorch's own")
    pixel_scale: float = setting(8.0, "pixels are multiplied by this over 255", 0, above=True)
    still_scale: float = setting(0.25, "and the mean of the four frames by this as well", 0, 1)
    pooling: bool = setting(False, "keep only the last convolution's row and column maxima")
    profiles: bool = setting(
        False, "the last two convolutions are 1-D, over the first one's row and column sums"
    )


@dataclass(frozen=True, kw_only=True)
class Updates(Checked):
    """The updates"""

    optimizer: str = setting(
        "adam", "adam is AdamW", choices=("adam", "rmsprop", "centred-rmsprop")
    )
    learning_rate: float = setting(4e-4, "the step size at the start", 0, above=True)
    final_lr_ratio: float = setting(
        0.2, "the share of it that is left at the end", 0, 1, above=True
    )
    lr_decay_steps: int = setting(150_000, "steps over which it falls, geometrically", 1)
    adam_eps: float = setting(1e-6, "added to the denominator of Adam or RMSprop", 1e-30, 1)
    weight_decay: float = setting(
        0.1, "adam, and only adam, shrinks weights by this times the step size", 0, 10
    )
    decay_heads: bool = setting(True, "shrink the heads' weights too, which limits the size of Q")
    loss: str = setting("huber", "of the TD error", choices=("huber", "squared"))
    max_grad_norm: float = setting(0.0, "clip the gradient to this norm; 0: never", 0)
    gamma: float = setting(0.97, "discount for each step", 0, 1)
    n_step: int = setting(5, "rewards in a return before it bootstraps", 1, 1_000)
    batch_size: int = setting(64, "transitions in an update", 1, 8_192)
    update_every: int = setting(8, "steps for each update", 1)
    replace_count: int = setting(20, "updates between replacements of the target network", 1)
    tau: float = setting(
        1.0, "below 1, the target then moves only this share of the way", 0, 1, above=True
    )
    averaging: float = setting(
        0.98, "decay of the average of the weights that plays; 0: none", 0, 0.9999
    )
    max_shift: int = setting(0, "move each batch of frames by up to this many pixels", 0, 42)
    shift_steps: int = setting(50_000, "steps after which batches are no longer moved", 0)


@dataclass(frozen=True, kw_only=True)
class Experience(Checked):
    """Playing and remembering"""

    n_envs: int = setting(8, "games played in parallel", 1, 256)
    warmup_steps: int = setting(3_000, "random steps before the first update", 1)
    epsilon: float = setting(1.0, "chance of a random action after the warm-up", 0, 1)
    min_epsilon: float = setting(0.002, "the floor of epsilon", 0, 1)
    dec_epsilon: float = setting(1e-4, "how far epsilon falls with each step", 0, 1)
    epsilon_decay: float = setting(1.0, "what epsilon is multiplied by after each game", 0, 1)
    centre_frames: bool = setting(True, "subtract the warm-up's median; also rescale vectors")
    clip_rewards: bool = setting(True, "learn from rewards clipped to -1..1; scores stay raw")
    life_ends_return: bool = setting(True, "learn as if a lost life ended the game")
    memory_size: int = setting(50_000, "transitions in the replay memory", 1)
    prioritized: bool = setting(False, "replay transitions with large errors more often")


@dataclass(frozen=True, kw_only=True)
class Priorities(Checked):
    """Prioritized replay, if it is on"""

    priorities: str = setting(
        "proportional", "follow the error's size, or its rank", choices=("proportional", "rank")
    )
    alpha: float = setting(0.6, "how strongly errors decide the priorities", 0, 1)
    beta: float = setting(0.4, "how far loss weights undo the priorities' bias at first", 0, 1)
    beta_steps: int = setting(500_000, "steps over which beta rises to 1; 0: it stays", 0)


@dataclass(frozen=True, kw_only=True)
class Learning(Network, Updates, Experience, Priorities):
    """The agent's arguments."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.channels) != 3:
            raise UsageError(f"channels must be three numbers, not {len(self.channels)}.")
        if self.pooling and self.profiles:
            raise UsageError("pooling and profiles exclude each other. Switch one of them off.")
        if self.min_epsilon > self.epsilon:
            raise UsageError(
                f"min_epsilon ({self.min_epsilon}) is above epsilon ({self.epsilon}). Lower it."
            )
        needed = max(self.batch_size, self.n_envs * self.n_step)
        if self.memory_size < needed:
            raise UsageError(
                f"memory_size ({self.memory_size}) must hold a batch, and n_step steps of each "
                f"of the n_envs games. Raise it to at least {needed}."
            )


@dataclass(frozen=True, kw_only=True)
class Machine(Checked):
    """Where it runs"""

    device: str = setting("auto", "auto, cpu, cuda, cuda:1, mps, ...")
    precision: str = setting(
        "auto",
        "auto takes bfloat16 where the hardware has it, but not for vectors or profiles",
        choices=("auto", "float32", "bfloat16"),
    )
    threads: int | None = setting(
        None, "CPU threads; unset, one for each core, up to 8; for vectors and profiles, 1", 1, 256
    )


@dataclass(frozen=True, kw_only=True)
class Output(Checked):
    """What is saved"""

    checkpoint_dir: Path | None = setting(None, "the run's folder; unset, one under runs/")
    plot_path: Path | None = setting(None, "the score plot; unset, scores.png in the run's folder")
    checkpoint_seconds: float = setting(60.0, "time between checkpoints and plots", 0)
    selection_start: int = setting(60_000, "step of the first evaluation for the best model", 0)
    selection_share: float = setting(0.3, "such evaluation steps for each training step", 0)
    tensorboard: bool = setting(False, "also log for TensorBoard, in the run's folder")


@dataclass(frozen=True, kw_only=True)
class Replay(Checked):
    """Playing a trained model"""

    load_checkpoint: bool = setting(False, "replay a trained model instead of training")
    eval_games: int = setting(10, "games to replay", 1, 1_000_000)
    eval_epsilon: float = setting(0.001, "chance of a random action in a replay", 0, 1)
    video: Path | None = setting(None, "record the first replayed game as .mp4 or .gif")
    render: bool = setting(False, "show the first replayed game in a window")
    saliency: bool = setting(False, "make the video or the window show what V and A attend to")


GROUPS = (Task, Limits, Network, Updates, Experience, Priorities, Machine, Output, Replay)
DECLARED = {declared.name: declared for group in GROUPS for declared in fields(group)}


@dataclass(frozen=True, kw_only=True)
class Settings(Task, Limits, Learning, Machine, Output, Replay):
    chosen: frozenset[str] = frozenset()  # the names that the user set, by flag or by an edit

    @property
    def task(self) -> AnyTask:
        from dueling.tasks import find_task  # slow to import, and --help does not need it

        return find_task(self.env)

    @property
    def agent_name(self) -> str:
        agent = self.agent
        name = agent if isinstance(agent, str) else f"{agent.__module__}:{agent.__qualname__}"
        return AGENT_NAMES.get(name, name)

    @property
    def agent_arguments(self) -> dict[str, Any]:
        return self.values_of(Learning) | {
            "seed": self.seed,
            "device": self.device,
            "precision": self.precision,
        }

    @property
    def identity(self) -> dict[str, Any]:
        """What makes a run this run, as JSON values. All else may change when it continues."""
        learning = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in self.values_of(Learning).items()
        }
        return {"env": self.env, "agent": self.agent_name, "seed": self.seed} | learning
