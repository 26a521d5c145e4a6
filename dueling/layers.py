"""The layers of the torso that PyTorch does not have."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def to_patches(frames: Tensor) -> Tensor:
    """Make each 4×4 patch of a stack of frames one pixel: (B, S, H, W) → (B, 16 S, H/4, W/4).

    The result is channels-last, its channels ordered by patch row, frame, patch column.
    """
    batch, stack, height, width = frames.shape
    if frames.device.type == "cpu" and frames.dtype == torch.uint8 and stack == 4:
        # A CPU shuffles single bytes ten times slower than words of 4 and then of 16 bytes.
        words = frames.contiguous().view(torch.int32).contiguous(memory_format=torch.channels_last)
        rows = words.permute(0, 2, 3, 1).view(batch, height // 4, 4, width).view(torch.complex128)
        patches = rows.transpose(2, 3).contiguous().view(torch.uint8)
    else:
        grid = frames.reshape(batch, stack, height // 4, 4, width // 4, 4)
        patches = grid.permute(0, 2, 4, 3, 1, 5)
    return patches.reshape(batch, height // 4, width // 4, 16 * stack).permute(0, 3, 1, 2)


class PlainFrames(nn.Module):
    """Undo `to_patches`, and divide by 255. Put this first in convolutions of your own."""

    def forward(self, patches: Tensor) -> Tensor:
        batch, _, rows, columns = patches.shape
        grid = patches.reshape(batch, 4, -1, 4, rows, columns).permute(0, 2, 4, 1, 5, 3)
        return grid.reshape(batch, -1, 4 * rows, 4 * columns) / 255


class Standardise(nn.Module):
    """Bring each number of a vector to about -1..1. Until it is calibrated, it changes nothing."""

    median: Tensor
    spread: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("median", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.median) / self.spread

    def calibrate(self, vectors: Tensor) -> None:
        # The largest deviation, since a standard one would make a rare indicator deafening.
        median = vectors.median(dim=0).values
        spread = (vectors - median).abs().amax(dim=0)
        self.median.copy_(median)
        self.spread.copy_(spread.where(spread > 1e-6, 1))


class PatchConv2d(nn.Conv2d):
    """An 8×8 convolution with stride 4 of `scale * frames`, given `to_patches(frames)`.

    Over patches it is a 2×2 convolution with stride 1, which suits matrix hardware better.
    The mean of the stacked frames counts only `still_scale` times, which makes motion stand out.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        scale: float,
        still_scale: float,
        bias: bool = True,
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size=8, stride=4, bias=bias)
        self.scale, self.still_scale = scale, still_scale

    def forward(self, patches: Tensor) -> Tensor:
        return F.conv2d(patches, self.patch_kernel(), self.bias)

    def patch_kernel(self) -> Tensor:
        """Scaling the kernel has the same effect as scaling the frames, and it is far smaller."""
        still = self.weight.mean(dim=1, keepdim=True)
        return to_patches((self.weight - (1 - self.still_scale) * still) * self.scale)


class FlattenChannelsLast(nn.Module):
    """Flatten by row, column and channel: the order in memory, so nothing is copied."""

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(0, 2, 3, 1).flatten(1)


class PoolRowsAndColumns(nn.Module):
    """Each channel's maximum in every column, in every row, and overall.

    What is learned in one place then carries over to others, and positions are still known.
    """

    def forward(self, features: Tensor) -> Tensor:
        grid = features.permute(0, 2, 3, 1)
        columns, rows = grid.amax(dim=1), grid.amax(dim=2)
        # There are few overall maxima, so they are made louder.
        return torch.cat([columns.flatten(1), rows.flatten(1), 3 * rows.amax(dim=1)], dim=1)


class Profiles(nn.Module):
    """Add up each row and each column, and convolve these two profiles in one dimension.

    A kernel spans over half of the screen, so "this is a little above that" is one feature wherever
    the two are. The result is how strongly each feature is present, and towards which end.
    """

    SIZE, STRIDE = 11, 2

    def __init__(self, in_channels: int, row_channels: int, column_channels: int) -> None:
        super().__init__()
        # On inputs this small, a linear layer over windows is twice as fast as nn.Conv1d.
        self.kernels = nn.ModuleList(
            nn.Linear(self.SIZE * in_channels, width) for width in (row_channels, column_channels)
        )

    def forward(self, features: Tensor) -> Tensor:
        grid = features.permute(0, 2, 3, 1)
        return self.from_sums(grid.sum(dim=2), grid.sum(dim=1))

    def from_sums(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Each profile is (B, places, channels). The factors bring the features near 1."""
        moments, margin, channels = [], self.SIZE // 2, rows.shape[2]
        for kernel, profile in zip(self.kernels, (rows, columns), strict=True):
            padded = F.pad(profile / 2, (0, 0, margin, margin)).flatten(1)
            windows = padded.unfold(1, self.SIZE * channels, self.STRIDE * channels)
            found = kernel(windows.contiguous()).relu_()
            moments.append(moment_weights(found.shape[1], found.device, found.dtype) @ found)
        return torch.cat(moments, dim=2).flatten(1)


@cache
def moment_weights(places: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Two rows: one for a mean, and one for a mean that counts the first half against the last."""
    rows = np.stack([np.full(places, 3 / places), np.linspace(-3, 3, places) / places])
    with torch.inference_mode(False):  # it is kept, and may be needed for a gradient later
        return torch.tensor(rows, device=device, dtype=dtype)
