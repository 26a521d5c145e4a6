"""Turn TD errors into priorities, and draw by them without reading them all."""

import math

import numpy as np

from dueling.interfaces import Array, State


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


class ProportionalPriorities(SumTree):
    """A slot's priority is (|error| + 0.01) ** alpha."""

    def __init__(self, size: int, alpha: float) -> None:
        super().__init__(size)
        self.alpha, self.highest = alpha, 1.0

    def add(self, slots: Array) -> None:
        self.set(slots, self.highest)  # so that each is soon seen once

    def update(self, slots: Array, errors: Array, held: Array) -> None:
        """`held` marks the slots that hold a transition."""
        priorities = (errors + 0.01) ** self.alpha
        self.set(slots, priorities)
        self.highest = max(self.highest, float(priorities.max()))

    def get_state(self) -> State:
        return {"priorities": self.values, "highest": self.highest}

    def set_state(self, state: State) -> None:
        self.set(np.arange(len(self.values)), state["priorities"])
        self.highest = state["highest"]


class RankPriorities(ProportionalPriorities):
    """A slot's priority is rank ** -alpha, where the largest error has rank 1.

    Sorting is slow, so it is done each time that a twentieth of the errors have been replaced.
    In between, a new error takes the rank that it would have had at the last sorting.
    """

    UNSEEN = np.finfo(np.float32).max

    def __init__(self, size: int, alpha: float) -> None:
        super().__init__(size, alpha)
        self.errors = np.zeros(size, np.float32)
        self.ladder = self.errors[:0]  # the errors at the last sorting, the smallest first
        self.replaced = 0

    def add(self, slots: Array) -> None:
        super().add(slots)
        self.errors[slots] = self.UNSEEN

    def update(self, slots: Array, errors: Array, held: Array) -> None:
        self.errors[slots] = errors
        self.replaced += len(slots)
        if 20 * self.replaced < len(self.ladder):
            ranks = 1.0 + len(self.ladder) - self.ladder.searchsorted(errors)
            self.set(slots, ranks**-self.alpha)
            return
        order = np.flatnonzero(held)
        order = order[self.errors[order].argsort(kind="stable")]
        self.ladder, self.replaced = self.errors[order], 0
        priorities = np.zeros_like(self.values)
        priorities[order] = np.arange(len(order), 0.0, -1) ** -self.alpha
        self.set(np.arange(len(priorities)), priorities)

    def get_state(self) -> State:
        ranking = {"errors": self.errors, "ladder": self.ladder, "replaced": self.replaced}
        return super().get_state() | ranking

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.errors, self.ladder = state["errors"].copy(), state["ladder"].copy()
        self.replaced = state["replaced"]


PRIORITIES = {"proportional": ProportionalPriorities, "rank": RankPriorities}
