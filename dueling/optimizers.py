"""The optimizer that the settings name."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F
from torch.optim import AdamW, Optimizer, RMSprop

from dueling.precision import MasterWeights
from dueling.settings import Updates


def choose_optimizer(masters: MasterWeights, settings: Updates) -> Optimizer:
    weights = masters.weights
    options: dict[str, Any] = {"lr": settings.learning_rate, "eps": settings.adam_eps}
    if weights[0].is_cuda:  # a graph reads the rate from the device
        options |= {"lr": weights[0].new_tensor(settings.learning_rate), "capturable": True}
    optimizer: Optimizer
    if settings.optimizer == "adam":
        groups: list[dict[str, Any]] = [{"params": weights}]
        if not settings.decay_heads:
            groups = [{"params": []}, {"params": [], "weight_decay": 0}]
            for weight, in_head in zip(weights, masters.in_head, strict=True):
                groups[in_head]["params"].append(weight)
        optimizer = AdamW(groups, weight_decay=settings.weight_decay, fused=True, **options)
    else:
        centred = settings.optimizer == "centred-rmsprop"  # DeepMind's, with a shorter memory too
        decay = 0.95 if centred else 0.99
        optimizer = RMSprop(weights, alpha=decay, centered=centred, **options)
    if weights[0].is_cpu:
        optimizer.register_step_post_hook(avoid_subnormals)
    return optimizer


def set_learning_rate(optimizer: Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate


def avoid_subnormals(optimizer: Optimizer, *_: Any) -> None:
    """Dead units' averages decay to numbers so small that a CPU takes ten times as long over them.

    Every 100 steps, those near that range are moved out of it, by too little to change a weight.
    """
    states = optimizer.state.values()
    if not states or int(next(iter(states))["step"]) % 100 != 1:
        return
    for state in states:
        for name in state.keys() & {"exp_avg", "grad_avg"}:
            state[name] = F.hardshrink(state[name], 1e-25)
        for name in state.keys() & {"exp_avg_sq", "square_avg"}:
            state[name].clamp_(min=1e-32)  # the root of zero is slow too
