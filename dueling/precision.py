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
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.weights: list[Tensor] = [
            weight if weight.dtype == torch.float32 else weight.detach().float()
            for weight in weights
        ]
        self.network = network
        self.pairs = [
            (working, master, torch.zeros_like(master))
            for working, master in zip(weights, self.weights, strict=True)
            if working is not master
        ]

    def backward(self, loss: Tensor) -> None:
        """Replace the masters' gradients with those of this loss."""
        self.network.zero_grad()
        loss.backward()
        for working, master, gradient in self.pairs:
            master.grad = None if working.grad is None else gradient.copy_(working.grad)

    @torch.no_grad()
    def copy_to_network(self) -> None:
        for working, master, _ in self.pairs:
            working.copy_(master)

    @torch.no_grad()
    def blend_into(self, average: nn.Module, share: float) -> None:
        """Move a float32 copy of the network this share of the way towards it."""
        pairs = zip(average.parameters(), self.network.parameters(), strict=True)
        learning = (averaged for averaged, weight in pairs if weight.requires_grad)
        for averaged, master in zip(learning, self.weights, strict=True):
            averaged.lerp_(master, share)
        for copied, buffer in zip(average.buffers(), self.network.buffers(), strict=True):
            copied.copy_(buffer)

    @torch.no_grad()
    def load(self, weights: list[Tensor]) -> None:
        for master, saved in zip(self.weights, weights, strict=True):
            master.copy_(saved)
        self.copy_to_network()
