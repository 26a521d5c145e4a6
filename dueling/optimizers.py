"""The optimizer that the settings name."""

from typing import Any

from torch import Tensor
from torch.optim import AdamW, Optimizer, RMSprop

from dueling.settings import Updates


def choose_optimizer(weights: list[Tensor], settings: Updates) -> Optimizer:
    rate, eps = settings.learning_rate, settings.adam_eps
    if settings.optimizer == "adam":
        return AdamW(weights, rate, eps=eps, weight_decay=settings.weight_decay, fused=True)
    centred = settings.optimizer == "centred-rmsprop"  # DeepMind's, which also has a shorter memory
    optimizer = RMSprop(weights, rate, alpha=0.95 if centred else 0.99, eps=eps, centered=centred)
    optimizer.register_step_pre_hook(avoid_zeros)
    return optimizer


def avoid_zeros(optimizer: Optimizer, *_: Any) -> None:
    """Dead units' mean squares decay to nothing, whose root takes a CPU 10 to 20 times as long."""
    for state in optimizer.state.values():
        state["square_avg"].clamp_(min=1e-34)
