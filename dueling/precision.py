"""Compute in bfloat16 while learning in float32."""

import torch
from torch import Tensor, nn

HEADS = ("value", "advantage")


def place(network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Move a network to the device, in the precision that it computes in.

    The heads stay in float32, because advantages are tiny beside V.
    """
    for name, tensor in network.state_dict(keep_vars=True).items():
        narrow = tensor.is_floating_point() and not name.startswith(HEADS)
        tensor.data = tensor.data.to(device, dtype if narrow else tensor.dtype)


class MasterWeights:
    """Float32 copies of a network's bfloat16 weights, for the optimizer to work on.

    Most updates are too small to change a bfloat16 number, so they add up here. A weight that is
    already float32 is its own master.
    """

    def __init__(self, network: nn.Module) -> None:
        named = {name: w for name, w in network.named_parameters() if w.requires_grad}
        weights = list(named.values())
        self.weights: list[Tensor] = [
            weight if weight.dtype == torch.float32 else weight.detach().float()
            for weight in weights
        ]
        self.in_head = [name.startswith(HEADS) for name in named]
        self.network, self.working = network, weights
        self.followers: dict[nn.Module, list[nn.Parameter]] = {}
        self.loss = torch.zeros(())
        self.unclipped_norm: Tensor | None = None
        self.pairs = [
            (working, master, torch.zeros_like(master))
            for working, master in zip(weights, self.weights, strict=True)
            if working is not master
        ]

    def backward(self, loss: Tensor, max_norm: float = 0) -> None:
        """Replace the masters' gradients with those of this loss, clipped if `max_norm` is set."""
        for weight in self.working:
            weight.grad = None
        loss.backward()
        for working, master, gradient in self.pairs:
            master.grad = None if working.grad is None else gradient.copy_(working.grad)
        self.loss = loss.detach()
        if max_norm:
            self.unclipped_norm = nn.utils.clip_grad_norm_(self.weights, max_norm)

    def last_update(self) -> tuple[float, float]:
        """The last loss, and the norm that its gradient had before any clipping."""
        norm = self.unclipped_norm
        if norm is None:
            norm = nn.utils.get_total_norm([w.grad for w in self.weights if w.grad is not None])
        return float(self.loss), float(norm)

    @torch.no_grad()
    def copy_to_network(self) -> None:
        for working, master, _ in self.pairs:
            working.copy_(master)

    @torch.no_grad()
    def blend_into(self, average: nn.Module, share: float) -> None:
        """Move a float32 copy of the network this share of the way towards it."""
        if average not in self.followers:  # walking a small network takes longer than blending it
            pairs = zip(average.parameters(), self.network.parameters(), strict=True)
            self.followers[average] = [mean for mean, weight in pairs if weight.requires_grad]
        for mean, master in zip(self.followers[average], self.weights, strict=True):
            mean.lerp_(master, share)
        for copied, buffer in zip(average.buffers(), self.network.buffers(), strict=True):
            copied.copy_(buffer)

    @torch.no_grad()
    def load(self, weights: list[Tensor]) -> None:
        for master, saved in zip(self.weights, weights, strict=True):
            master.copy_(saved)
        self.copy_to_network()
