"""The optimizer that the settings name."""

from typing import Any

from torch.nn import functional as F
from torch.optim import AdamW, Optimizer, RMSprop

from dueling.precision import MasterWeights
from dueling.settings import Updates


def choose_optimizer(masters: MasterWeights, settings: Updates) -> Optimizer:
    weights, rate, eps = masters.weights, settings.learning_rate, settings.adam_eps
    optimizer: Optimizer
    if settings.optimizer == "adam":
        groups: list[dict[str, Any]] = [{"params": weights}]
        if not settings.decay_heads:
            groups = [{"params": []}, {"params": [], "weight_decay": 0}]
            for weight, in_head in zip(weights, masters.in_head, strict=True):
                groups[in_head]["params"].append(weight)
        optimizer = AdamW(groups, rate, eps=eps, weight_decay=settings.weight_decay, fused=True)
    else:
        centred = settings.optimizer == "centred-rmsprop"  # DeepMind's, with a shorter memory too
        decay = 0.95 if centred else 0.99
        optimizer = RMSprop(weights, rate, alpha=decay, eps=eps, centered=centred)
    optimizer.register_step_post_hook(avoid_subnormals)
    return optimizer


def avoid_subnormals(optimizer: Optimizer, *_: Any) -> None:
    """Dead units' averages decay to numbers so small that a CPU takes ten times as long over them.

    Every 100 steps, those near that range are moved out of it, by too little to change a weight.
    """
    states = optimizer.state.values()
    if int(next(iter(states))["step"]) % 100 != 1:
        return
    for state in states:
        for name in state.keys() & {"exp_avg", "grad_avg"}:
            state[name] = F.hardshrink(state[name], 1e-25)
        for name in state.keys() & {"exp_avg_sq", "square_avg"}:
            state[name].clamp_(min=1e-32)  # the root of zero is slow too
