"""Named groups of settings. Each lists only where it differs from the declared defaults."""

from typing import Any

Values = dict[str, Any]

# Plain DQN: everything that `default` adds to the published settings is off. It also restates what
# FOR_VECTORS changes, so that an agent which is given these takes nothing from there.
PLAIN: Values = {
    "hidden": (1024, 512),
    "loss": "huber",
    "update_every": 8,
    "decay_heads": True,
    "n_envs": 1,
    "n_step": 1,
    "gamma": 0.99,
    "batch_size": 32,
    "warmup_steps": 32,
    "final_lr_ratio": 1.0,
    "adam_eps": 1e-8,
    "weight_decay": 0.0,
    "averaging": 0.0,
    "kaiming": False,
    "layer_norm": False,
    "centre_frames": False,
    "pixel_scale": 1.0,
    "still_scale": 1.0,
    "life_ends_return": False,
}
PAPER: Values = PLAIN | {
    "hidden": (),
    "stream_hidden": (512,),
    "scale_gradient": True,
    "max_grad_norm": 10.0,
    "optimizer": "centred-rmsprop",
    "learning_rate": 2.5e-4,
    "adam_eps": 0.1 / 32,  # DeepMind's 0.01 is under the root, and its loss is a sum over 32
    "memory_size": 1_000_000,
    "update_every": 4,
    "replace_count": 7_500,  # 30,000 steps
    "min_epsilon": 0.01,
    "dec_epsilon": 9.9e-7,
}

PRESETS: dict[str, Values] = {
    "default": {},
    "fast": {
        "channels": (16, 32, 32),
        "hidden": (256,),
        "pooling": True,
        "learning_rate": 7e-4,
        "max_shift": 2,
    },
    "tiny": {
        "profiles": True,
        "channels": (16, 48, 48),
        "hidden": (128,),
        "still_scale": 0.5,
        "learning_rate": 1.5e-3,
        "n_step": 3,
        "prioritized": True,
    },
    "original": PLAIN
    | {
        "optimizer": "rmsprop",
        "learning_rate": 1e-4,
        "loss": "squared",
        "update_every": 1,
        "epsilon": 0.6,
        "min_epsilon": 0.1,
        "dec_epsilon": 1e-5,
        "memory_size": 1_000,
        "replace_count": 1_000,
        "clip_rewards": False,
    },
    "paper": PAPER,
    "paper-prioritized": PAPER
    | {
        "learning_rate": 6.25e-5,
        "prioritized": True,
        "priorities": "rank",
        "alpha": 0.7,
        "beta": 0.5,
        "beta_steps": 50_000_000,
    },
    "banana-report": PLAIN
    | {
        "dueling": False,
        "hidden": (64, 64),
        "learning_rate": 5e-4,
        "loss": "squared",
        "batch_size": 64,
        "warmup_steps": 64,
        "memory_size": 100_000,
        "replace_count": 1,
        "tau": 1e-3,
        "dec_epsilon": 0.0,
        "epsilon_decay": 0.995,
        "min_epsilon": 0.01,
        "clip_rewards": False,
    },
}

# These presets become FOR_VECTORS where the states are vectors.
ADAPTING = ("default", "fast", "tiny")
FOR_VECTORS: Values = {
    "hidden": (128, 128),
    "learning_rate": 1e-3,
    "loss": "squared",
    "weight_decay": 1.0,
    "decay_heads": False,  # unclipped returns can be in the hundreds
    "gamma": 0.994,
    "n_step": 10,
    "batch_size": 128,
    "update_every": 4,
    "warmup_steps": 1_000,
    "memory_size": 100_000,
}
OFF_ATARI: Values = {"clip_rewards": False, "life_ends_return": False}


def preset_values(preset: str, kind: str) -> Values:
    """The learning settings of a preset, for states of the kind `atari`, `pixels` or `vector`."""
    adapts = kind == "vector" and preset in ADAPTING
    return (FOR_VECTORS if adapts else PRESETS[preset]) | ({} if kind == "atari" else OFF_ATARI)


def preset_limits(preset: str, game: str, target_score: float | None) -> Values:
    """When training ends if the user sets no limit. Learning never sees these."""
    if preset == "original":
        return {"n_games": 500}
    if preset.startswith("paper"):
        return {"max_steps": 50_000_000}
    if preset == "banana-report":
        return {"n_games": 2_000, "target_score": target_score}
    length = {"n_games": 500} if game == "Pong" else {"max_steps": 500_000}
    return length | {"target_score": target_score}
