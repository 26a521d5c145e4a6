"""The banana collector's physics and rays, for many arenas at once.

A point or a direction is a complex number, so turning is multiplying. The rays, the counts and the
speeds are Unity's. `HALF_WIDTH` was fixed with `scripted_actions`, before any agent was trained,
and is never to be adjusted for a learner.
"""

import numpy as np

from dueling.interfaces import Array

HALF_WIDTH = 40.0
N_YELLOW = N_BLUE = 25
BANANA_RADIUS = 1.0
REACH = BANANA_RADIUS + 0.5  # the collector is as thick as its rays
RAY_LENGTH = 50.0
RAY_DEGREES = np.array([20, 90, 160, 45, 135, 70, 110])  # 90 is ahead, and more is to the left
STEP_SECONDS, TOP_SPEED, TURN_DEGREES = 0.08, 12.0, 24
INERTIA = 0.6  # the share of the velocity that outlasts a step
STEPS = 300

FORWARD, BACKWARD, LEFT, RIGHT = range(4)
YELLOW, WALL, BLUE, NOTHING, DISTANCE = range(5)  # each ray's five numbers

THRUSTS = np.array([1, -1, 0, 0]) * TOP_SPEED * (1 - INERTIA)
TURNS = np.exp(1j * np.radians([0, 0, TURN_DEGREES, -TURN_DEGREES]))
RAYS = np.exp(1j * np.radians(RAY_DEGREES - 90))
REWARDS = np.repeat([1.0, -1.0], [N_YELLOW, N_BLUE])
# What a ray can end on: each banana, then a wall, then nothing.
SIGHTS = np.eye(5, dtype=np.float32)[[YELLOW] * N_YELLOW + [BLUE] * N_BLUE + [WALL, NOTHING]]


class Arenas:
    def __init__(self, count: int) -> None:
        self.generators = [np.random.default_rng(0) for _ in range(count)]
        self.positions = np.zeros(count, complex)
        self.velocities = np.zeros(count, complex)
        self.facings = np.ones(count, complex)
        self.bananas = np.zeros((count, len(REWARDS)), complex)
        self.ages = np.zeros(count, int)

    def reset(self, arena: int) -> None:
        self.positions[arena] = self._anywhere(arena)
        self.velocities[arena] = self.ages[arena] = 0
        self.facings[arena] = np.exp(2j * np.pi * self.generators[arena].random())
        for banana in range(len(REWARDS)):
            self._drop(arena, banana)

    def step(self, actions: Array) -> Array:
        """Move each collector, and return its reward."""
        self.ages += 1
        self.facings *= TURNS[actions]
        moves = (INERTIA * self.velocities + THRUSTS[actions] * self.facings) * STEP_SECONDS
        inside = np.maximum((self.positions + moves).view(float), 0.5 - HALF_WIDTH)
        arrivals = np.minimum(inside, HALF_WIDTH - 0.5).view(complex)
        self.velocities = (arrivals - self.positions) / STEP_SECONDS
        self.positions = arrivals

        eaten = np.abs(self.bananas - arrivals[:, None]) < REACH
        for arena, banana in zip(*eaten.nonzero(), strict=True):
            self._drop(arena, banana)
        return np.asarray(eaten @ REWARDS)

    def observe(self) -> Array:
        """The 37 numbers of each collector: five for each ray, then its velocity."""
        count = len(self.positions)
        directions = self.facings[:, None] * RAYS
        # Real: how far along the ray a banana is. Imaginary: how far beside it.
        seen = (self.bananas - self.positions[:, None])[:, None] * directions.conj()[..., None]
        distances = np.full((count, len(RAYS), len(SIGHTS)), RAY_LENGTH)
        hit = (np.abs(seen.imag) < REACH) & (seen.real > 0)
        np.copyto(distances[..., :-2], seen.real, where=hit)
        distances[..., -2] = self.wall_distances(directions)
        distances[..., :-1] += 1e-9  # where nothing is nearer than the ray's end, that wins

        rays = SIGHTS[distances.argmin(axis=2)]
        rays[..., DISTANCE] = distances.min(axis=2) / RAY_LENGTH
        rightward_and_forward = (1j * self.velocities / self.facings).view(float).reshape(count, 2)
        parts = (rays.reshape(count, -1), rightward_and_forward)
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def wall_distances(self, directions: Array) -> Array:
        """For each arena, how many times each of its directions fits before a wall."""
        steps = directions[..., None].view(float)
        gaps = HALF_WIDTH - np.sign(steps) * self.positions[:, None, None].view(float)
        return np.asarray(1 / (np.abs(steps) / gaps).max(axis=2))

    def _anywhere(self, arena: int) -> complex:
        x, y = self.generators[arena].uniform(REACH - HALF_WIDTH, HALF_WIDTH - REACH, 2)
        return complex(x, y)

    def _drop(self, arena: int, banana: int) -> None:
        """Put a banana anywhere but on the collector, which would be paid for doing nothing."""
        while abs((place := self._anywhere(arena)) - self.positions[arena]) < 2 * REACH:
            pass
        self.bananas[arena, banana] = place


def scripted_actions(states: Array) -> Array:
    """A yardstick that sees only the 37 numbers: go for the yellow banana that is soonest had."""
    rays = states[:, :35].reshape(len(states), -1, 5)
    distances, bearings = rays[..., DISTANCE] * RAY_LENGTH, RAY_DEGREES - 90
    costs = np.where(rays[..., YELLOW] == 1, distances + 0.1 * np.abs(bearings), np.inf)
    moving = states[:, 36] > 3  # or it would turn to and fro for ever
    bearing = np.where(moving & (costs.min(axis=1) < np.inf), bearings[costs.argmin(axis=1)], 0)
    ahead = rays[:, 1]
    room = np.where(ahead[:, WALL] == 1, 12, 6) * (ahead[:, YELLOW] == 0)
    blocked = distances[:, 1] < room
    return np.select([bearing > 0, bearing < 0, blocked], [LEFT, RIGHT, LEFT], FORWARD)
