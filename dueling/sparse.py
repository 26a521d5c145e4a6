"""Convolve only where a frame differs from the background. The result is the same.

Most of a frame is background, and a window that sees nothing else gives the same output in every
frame. On a CPU it pays to compute that output once. Busy frames take the ordinary path, and so
does bfloat16, whose hardware makes up for the waste.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dueling.interfaces import Array
from dueling.layers import PatchConv2d, Profiles, to_patches

# With a larger share of its input active, an ordinary convolution is faster.
BUSIEST_FRAMES, BUSIEST = 0.25, 0.45
FEWEST, FEWEST_UNCENTRED = 4, 16  # fewer states do not repay the bookkeeping


class SparseImages(NamedTuple):
    """A batch of images that are all alike in their inactive pixels."""

    active: Array  # (B, H, W)
    rows: Tensor  # pixels by channels: first the background's, then the active ones
    blank: bool  # the background is one pixel repeated, as in centred frames, and takes one row

    def row_numbers(self) -> Array:
        """Each pixel's row: (1 + B, H, W), with the background as image 0."""
        batch, height, width = self.active.shape
        numbers = np.zeros((1 + batch, height, width), np.int64)
        if not self.blank:
            numbers[:] = np.arange(height * width).reshape(height, width)
        numbers[1:][self.active] = np.arange(numbers[0, -1, -1] + 1, len(self.rows))
        return numbers

    def to_dense(self) -> Tensor:
        pixels = self.rows.index_select(0, torch.from_numpy(self.row_numbers()[1:].ravel()))
        return pixels.view(*self.active.shape, -1).permute(0, 3, 1, 2)

    def convolve(self, kernel: Tensor, bias: Tensor | None, stride: int) -> SparseImages:
        size, (_, height, width) = kernel.shape[-1], self.active.shape
        # An output is active if any pixel of its window is.
        rows = reduce(or_, (self.active[:, cut] for cut in cuts(height, size, stride)))
        active = reduce(or_, (rows[:, :, cut] for cut in cuts(width, size, stride)))
        background = np.full_like(active[:1], not self.blank)
        background[0, 0, 0] = True
        image, y, x = where(np.concatenate([background, active]))
        corners = (image * height + y * stride) * width + x * stride
        window = (np.arange(size)[:, None] * width + np.arange(size)).ravel()
        sources = torch.from_numpy(self.row_numbers().take(corners[:, None] + window).ravel())
        weights = kernel.permute(0, 2, 3, 1).flatten(1)
        inputs = self.rows.index_select(0, sources).view(-1, weights.shape[1])
        return self._replace(active=active, rows=F.linear(inputs, weights, bias))

    def sums(self) -> list[Tensor]:
        """Of each row, (B, H, C), and of each column, (B, W, C). The background must be blank."""
        batch, height, width = self.active.shape
        image, y, x = where(self.active)
        background, changes = self.rows[0], self.rows[1:] - self.rows[0]
        sums = []
        for line, lines, length in ((y, height, width), (x, width, height)):
            empty = (length * background).expand(batch * lines, -1)
            totals = empty.index_add(0, torch.from_numpy(image * lines + line), changes)
            sums.append(totals.view(batch, lines, -1))
        return sums


States = Tensor | SparseImages  # raw or prepared


def where(mask: Array) -> tuple[Array, ...]:
    """`mask.nonzero()`, in a fraction of the time."""
    _, height, width = mask.shape
    flat = np.flatnonzero(mask)
    line = flat // width
    image = line // height
    return image, line - image * height, flat - line * width


def cuts(length: int, size: int, stride: int) -> list[slice]:
    """Along one axis: the first pixel of every window, the second of every window, and so on."""
    return [slice(offset, length - size + offset + 1, stride) for offset in range(size)]


def centred_patches(frames: Tensor, centre: Tensor, shift: tuple[int, int]) -> States:
    """`to_patches(frames - centre)`, rolled by `shift`, in the sparse form where that pays."""
    if any(shift):
        frames, centre = frames.roll(shift, (-2, -1)), centre.roll(shift, (-2, -1))
    if (frames.device.type, frames.dtype, centre.dtype) == ("cpu", torch.uint8, torch.float32):
        sparse = sparse_patches(frames, centre)
        if sparse is not None:
            return sparse
    return to_patches(frames).to(centre.dtype, copy=True).sub_(to_patches(centre[None]))


def sparse_patches(frames: Tensor, centre: Tensor) -> SparseImages | None:
    background = centre.byte()[None]
    blank = bool(background.numpy().any()) and torch.equal(background[0], centre)
    if len(frames) < (FEWEST if blank else FEWEST_UNCENTRED):
        return None
    if not blank:  # not centred: take the median of three states
        a, b, c = frames[:3, None]
        background = a.clamp(b.minimum(c), b.maximum(c))
    words = to_words(frames)
    changed = (words != to_words(background)).any(axis=1)
    active = np.logical_or.reduce([changed[:, :, row] for row in range(4)])
    if active.mean() > BUSIEST_FRAMES:
        return None
    image, y, x = where(active)
    patches = words[image, :, y, :, x].swapaxes(1, 2).copy().view(np.uint8)
    centres = as_rows(background if blank else centre[None])  # bytes are the faster to shuffle
    places = torch.from_numpy(y * active.shape[2] + x)
    rows = torch.from_numpy(patches).flatten(1).float().sub_(centres.index_select(0, places))
    if blank:
        return SparseImages(active, F.pad(rows, (0, 0, 1, 0)), blank)
    rows = torch.cat([as_rows(background) - centres, rows])
    return SparseImages(active, rows, blank)


def as_rows(state: Tensor) -> Tensor:
    """One stack of frames, (1, S, H, W), with a row for each patch."""
    return to_patches(state)[0].flatten(1).T.float()


def to_words(frames: Tensor) -> Array:
    """Four pixels to a number, by image, frame, patch row, row in the patch and patch column."""
    batch, stack, height, width = frames.shape
    words = frames.contiguous().numpy().view(np.int32)
    return words.reshape(batch, stack, height // 4, 4, width // 4)


class Torso(nn.Sequential):
    """Layers in sequence. Sparse images stay sparse until a layer needs them dense."""

    def forward(self, features: States) -> Tensor:
        for layer in self:
            if isinstance(features, SparseImages):
                features = sparse_forward(layer, features)
            else:
                features = layer(features)
        return features.to_dense() if isinstance(features, SparseImages) else features


def sparse_forward(layer: nn.Module, images: SparseImages) -> States:
    if not (layer._forward_hooks or layer._forward_pre_hooks):  # hooks expect ordinary tensors
        if type(layer) is nn.ReLU:
            return images._replace(rows=layer(images.rows))
        if type(layer) is PatchConv2d:
            return images.convolve(layer.patch_kernel(), layer.bias, stride=1)
        if type(layer) is nn.Conv2d and images.active.mean() <= BUSIEST:
            plain = (layer.padding, layer.dilation, layer.groups) == ((0, 0), (1, 1), 1)
            if plain and len(set(layer.kernel_size)) == len(set(layer.stride)) == 1:
                return images.convolve(layer.weight, layer.bias, layer.stride[0])
        if type(layer) is Profiles and images.blank:
            return layer.from_sums(*images.sums())
    dense: Tensor = layer(images.to_dense())
    return dense
