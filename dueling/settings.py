from dataclasses import dataclass

from dueling.fields import Checked, setting


@dataclass(frozen=True, kw_only=True)
class Learning(Checked):
    learning_rate: float = setting(2.5e-4, "")
    final_lr_ratio: float = setting(0.15, "")
    lr_decay_steps: int = setting(150_000, "")
    adam_eps: float = setting(1e-6, "")
    gamma: float = setting(0.99, "")
    n_step: int = setting(5, "")
    epsilon: float = setting(1.0, "")
    min_epsilon: float = setting(0.005, "")
    dec_epsilon: float = setting(5e-5, "")
    batch_size: int = setting(64, "")
    update_every: int = setting(8, "")
    replace_count: int = setting(200, "")
    memory_size: int = setting(200_000, "")
    warmup_steps: int = setting(6_000, "")
    n_envs: int = setting(8, "")
    channels: tuple[int, ...] = setting((32, 64, 64), "")
    hidden: tuple[int, ...] = setting((1024, 512), "")
    layer_norm: bool = setting(True, "")
    centre_frames: bool = setting(True, "")
    pixel_scale: float = setting(4.0, "")
    clip_rewards: bool = setting(True, "")
    life_ends_return: bool = setting(True, "")
