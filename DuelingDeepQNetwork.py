"""The dueling network: a torso, a value head V, an advantage head A, and their sum Q."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from dueling.layers import (
    FlattenChannelsLast,
    PatchConv2d,
    PoolRowsAndColumns,
    Profiles,
    Standardise,
)
from dueling.sparse import SparseImages, States, Torso, centred_patches


class DuelingDeepQNetwork(nn.Module):
    """Maps states, stacks of frames (B, 4, 84, 84) or vectors (B, D), to Q values (B, actions)."""

    centre: Tensor

    def __init__(
        self,
        input_shape: Sequence[int],
        n_actions: int,
        *,
        dueling: bool = True,
        aggregation: str = "mean",
        channels: Sequence[int] = (32, 64, 64),
        hidden: Sequence[int] = (1024, 512),
        stream_hidden: Sequence[int] = (),
        scale_gradient: bool = False,
        layer_norm: bool = False,
        kaiming: bool = True,
        pixel_scale: float = 1.0,
        still_scale: float = 1.0,
        pooling: bool = False,
        profiles: bool = False,
    ) -> None:
        super().__init__()
        self.input_shape, self.sees_pixels = tuple(input_shape), len(input_shape) == 3
        self.dueling, self.aggregation, self.scale_gradient = dueling, aggregation, scale_gradient
        self.channels, self.layer_norm = channels, layer_norm
        self.pooling, self.profiles = pooling, profiles
        self.pixel_scale, self.still_scale = pixel_scale, still_scale
        self.register_buffer("centre", torch.zeros(self.input_shape))

        first = self.convolutions() if self.sees_pixels else [Standardise(input_shape[0])]
        self.torso = Torso(*first)
        with torch.no_grad():
            widths = [self.torso.eval()(self.prepare(self.centre[None])).shape[1], *hidden]
        self.torso.extend(self.linear_layers(widths)).train()

        if dueling:
            self.value = self.head([widths[-1], *stream_hidden], 1)
        else:  # a single stream gets the units of both, as in the paper
            stream_hidden = [2 * width for width in stream_hidden]
        self.advantage = self.head([widths[-1], *stream_hidden], n_actions)
        if kaiming:
            self.initialise()

    def forward(self, states: States) -> Tensor:
        value, advantages = self.streams(states)
        if not self.dueling:
            return advantages
        # V + A alone lets the heads trade any constant. A baseline pins V to the mean or max of Q.
        if self.aggregation == "mean":
            return value + advantages - advantages.mean(dim=1, keepdim=True)
        if self.aggregation == "max":
            return value + advantages - advantages.amax(dim=1, keepdim=True)
        return value + advantages

    def streams(self, states: States) -> tuple[Tensor, Tensor]:
        """V, of shape (B, 1), and A, of shape (B, actions). A single stream has a V of 0."""
        features = self.torso(self.prepare(states)).float()
        if not self.dueling:
            return features.new_zeros(len(features), 1), self.advantage(features)
        if self.scale_gradient and features.requires_grad:  # two streams' gradients add up here
            features.register_hook(lambda gradient: gradient / math.sqrt(2))
        return self.value(features), self.advantage(features)

    def convolutions(self) -> list[nn.Module]:
        """From prepared frames to one vector of features for each state."""
        first, second, third = self.channels
        # 8×8 with stride 4. A bias would be added up along with the background of a profile.
        scales = self.pixel_scale / 255, self.still_scale
        patches = PatchConv2d(self.input_shape[0], first, *scales, bias=not self.profiles)
        if self.profiles:
            return [patches, nn.ReLU(inplace=True), Profiles(first, second, third)]
        return [
            patches,
            nn.ReLU(inplace=True),
            nn.Conv2d(first, second, kernel_size=4, stride=2),
            nn.ReLU(inplace=True),
            nn.Conv2d(second, third, kernel_size=3, stride=1),
            nn.ReLU(inplace=True),
            PoolRowsAndColumns() if self.pooling else FlattenChannelsLast(),
        ]

    def linear_layers(self, widths: Sequence[int]) -> list[nn.Module]:
        layers: list[nn.Module] = []
        for n_inputs, n_outputs in pairwise(widths):
            layers.append(nn.Linear(n_inputs, n_outputs))
            if self.layer_norm:
                layers.append(nn.LayerNorm(n_outputs, elementwise_affine=False))
            layers.append(nn.ReLU())
        return layers

    def head(self, widths: Sequence[int], n_outputs: int) -> nn.Module:
        layers = [*self.linear_layers(widths), nn.Linear(widths[-1], n_outputs)]
        return nn.Sequential(*layers) if len(layers) > 1 else layers[0]

    def prepare(self, states: States, shift: tuple[int, int] = (0, 0)) -> States:
        """Centre and shift frames, and lay them out for the torso. Prepared frames pass through."""
        if isinstance(states, SparseImages):
            return states
        if self.sees_pixels and states.shape[1:] == self.input_shape:
            return centred_patches(states, self.centre, shift)
        return states.to(self.centre.dtype)

    def calibrate(self, frames: Tensor) -> None:
        """Take the median of these frames or vectors as the background, to be subtracted."""
        if self.sees_pixels:
            self.centre.copy_(frames.median(dim=0).values.view(self.input_shape[1:]))
        for layer in self.torso:
            if isinstance(layer, Standardise):
                layer.calibrate(frames)

    @torch.no_grad()
    def initialise(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                if layer.bias is not None:
                    layer.bias.zero_()
        # Q starts near zero, so that the first rewards outweigh the initial noise.
        for head in (self.value, self.advantage) if self.dueling else (self.advantage,):
            *_, last_weight, _ = head.parameters()
            last_weight.mul_(0.1)
