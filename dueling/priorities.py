"""Draw indices in proportion to their values, without reading all of the values."""

import math

import numpy as np

from dueling.interfaces import Array


class SumTree:
    """A tree of two levels: the values in blocks, and each block's sum.

    NumPy scans a block faster than Python descends a binary tree. Sums are always made afresh from
    their blocks, so rounding errors never add up.
    """

    def __init__(self, size: int) -> None:
        self.block_size = max(math.isqrt(size // 16), 1)  # a draw scans many blocks, the sums once
        self.blocks = np.zeros((math.ceil(size / self.block_size), self.block_size), np.float32)
        self.values = self.blocks.reshape(-1)[:size]
        self.sums = np.zeros(len(self.blocks))

    def set(self, indices: Array, values: Array | float) -> None:
        self.values[indices] = values
        touched = np.unique(indices // self.block_size)
        self.sums[touched] = self.blocks[touched].sum(axis=1, dtype=float)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """One index from each of `count` equal parts of the total, which evens out a batch."""
        ends = self.sums.cumsum()
        shares = (np.arange(1, count + 1) - rng.random(count)) / count  # above 0, and at most 1
        blocks = ends.searchsorted(shares * ends[-1])
        within = self.blocks[blocks].cumsum(axis=1, dtype=float)
        points = (1 - rng.random((count, 1))) * within[:, -1:]
        return np.asarray(blocks * self.block_size + (within < points).sum(axis=1))
