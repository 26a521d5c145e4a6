"""The optimizer that the settings name."""

from typing import Any

from torch.optim import AdamW, Optimizer, RMSprop

from dueling.precision import MasterWeights
from dueling.settings import Updates


def choose_optimizer(masters: MasterWeights, settings: Updates) -> Optimizer:
    weights, rate, eps = masters.weights, settings.learning_rate, settings.adam_eps
    if settings.optimizer == "adam":
        groups: list[dict[str, Any]] = [{"params": weights}]
        if not settings.decay_heads:
            groups = [{"params": []}, {"params": [], "weight_decay": 0}]
            for weight, in_head in zip(weights, masters.in_head, strict=True):
                groups[in_head]["params"].append(weight)
        return AdamW(groups, rate, eps=eps, weight_decay=settings.weight_decay, fused=True)
    centred = settings.optimizer == "centred-rmsprop"  # DeepMind's, which also has a shorter memory
    decay = 0.95 if centred else 0.99
    optimizer = RMSprop(weights, rate, alpha=decay, eps=eps, centered=centred)
    optimizer.register_step_pre_hook(avoid_zeros)
    return optimizer


def avoid_zeros(optimizer: Optimizer, *_: Any) -> None:
    """Dead units' mean squares decay to nothing, whose root takes a CPU 10 to 20 times as long."""
    for state in optimizer.state.values():
        state["square_avg"].clamp_(min=1e-34)
