"""The dueling network: a torso, a value head V, an advantage head A, and their sum Q."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from dueling.layers import FlattenChannelsLast, PatchConv2d, PoolRowsAndColumns
from dueling.sparse import SparseImages, States, Torso, centred_patches


class DuelingDeepQNetwork(nn.Module):
    """Maps states, stacks of frames (B, 4, 84, 84) or vectors (B, D), to Q values (B, actions)."""

    centre: Tensor

    def __init__(
        self,
        input_shape: Sequence[int],
        n_actions: int,
        *,
        channels: Sequence[int] = (32, 64, 64),
        hidden: Sequence[int] = (1024, 512),
        layer_norm: bool = False,
        pixel_scale: float = 1.0,
        still_scale: float = 1.0,
        pooling: bool = False,
    ) -> None:
        super().__init__()
        self.input_shape = tuple(input_shape)
        self.sees_pixels = len(input_shape) == 3
        self.register_buffer("centre", torch.zeros(self.input_shape))

        self.torso: nn.Sequential = Torso()
        if self.sees_pixels:
            self.torso += nn.Sequential(
                PatchConv2d(
                    input_shape[0], channels[0], pixel_scale / 255, still_scale
                ),  # 8×8, stride 4
                nn.ReLU(inplace=True),
                nn.Conv2d(channels[0], channels[1], kernel_size=4, stride=2),
                nn.ReLU(inplace=True),
                nn.Conv2d(channels[1], channels[2], kernel_size=3, stride=1),
                nn.ReLU(inplace=True),
                PoolRowsAndColumns() if pooling else FlattenChannelsLast(),
            )
        with torch.no_grad():
            widths = [self.torso(self.prepare(self.centre[None])).shape[1], *hidden]
        for n_inputs, n_outputs in pairwise(widths):
            self.torso.append(nn.Linear(n_inputs, n_outputs))
            if layer_norm:
                self.torso.append(nn.LayerNorm(n_outputs, elementwise_affine=False))
            self.torso.append(nn.ReLU())

        self.value = nn.Linear(widths[-1], 1)
        self.advantage = nn.Linear(widths[-1], n_actions)
        self.initialise()

    def forward(self, states: States) -> Tensor:
        value, advantages = self.streams(states)
        # V + A alone would let the heads trade any constant. Centring A pins V to the mean of Q.
        return value + advantages - advantages.mean(dim=1, keepdim=True)

    def streams(self, states: States) -> tuple[Tensor, Tensor]:
        """V, of shape (B, 1), and A, of shape (B, actions)."""
        features = self.torso(self.prepare(states)).float()
        return self.value(features), self.advantage(features)

    def prepare(self, states: States, shift: tuple[int, int] = (0, 0)) -> States:
        """Centre and shift frames, and lay them out for the torso. Prepared frames pass through."""
        if isinstance(states, SparseImages):
            return states
        if self.sees_pixels and states.shape[1:] == self.input_shape:
            centre = self.centre
            if any(shift):
                states, centre = states.roll(shift, (-2, -1)), centre.roll(shift, (-2, -1))
            return centred_patches(states, centre)
        return states.to(self.centre.dtype)

    @torch.no_grad()
    def initialise(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                layer.bias.zero_()
        # Q starts near zero, so that the first rewards outweigh the initial noise.
        self.value.weight *= 0.1
        self.advantage.weight *= 0.1
