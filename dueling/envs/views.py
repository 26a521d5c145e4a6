"""Pictures of one banana arena, in RGB."""

import cv2
import numpy as np

from dueling.envs.arena import BANANA_RADIUS, HALF_WIDTH, N_YELLOW, RAY_LENGTH, RAYS, Arenas
from dueling.interfaces import Array

SKY, FLOOR, WALL, YELLOW, BLUE = range(5)
COLOURS = np.array(
    [(150, 175, 200), (150, 140, 120), (115, 115, 120), (255, 230, 50), (30, 50, 220)], np.uint8
)
EYE_HEIGHT, WALL_HEIGHT = 1.0, 3.0


def first_person(arenas: Arenas, size: int) -> Array:
    """What the first collector sees, over 90 degrees. Bananas float at the height of its eye."""
    slopes = 1 - (2 * np.arange(size) + 1) / size  # leftward for columns, and upward for rows
    upward = slopes[:, None]
    wall = arenas.wall_distances(arenas.facings[:, None] * (1 + 1j * slopes))[0]
    heights = EYE_HEIGHT + upward * wall
    picture = np.where(heights < 0, FLOOR, np.where(heights < WALL_HEIGHT, WALL, SKY))

    seen = (arenas.bananas[0] - arenas.positions[0]) / arenas.facings[0]
    across = (slopes[:, None] * seen.real - seen.imag) / BANANA_RADIUS  # by column and banana
    depths = np.where((np.abs(across) < 1) & (seen.real > 0), seen.real, 1e9)
    nearest = depths.argmin(axis=1)
    curve = across[np.arange(size), nearest] ** 2  # the tips are higher and thinner
    above_middle = upward * depths.min(axis=1) / BANANA_RADIUS - 0.7 * (curve - 0.3)
    inside = above_middle**2 < 0.3 * (1 - curve)
    picture = np.where(inside, np.where(nearest < N_YELLOW, YELLOW, BLUE), picture)
    return np.asarray(COLOURS.take(picture, axis=0))


def from_above(arenas: Arenas, size: int) -> Array:
    """The first arena, with the collector's rays."""
    picture = np.tile(COLOURS[FLOOR], (size, size, 1))

    def pixel(point: complex) -> tuple[int, int]:
        scaled = point.conjugate() / HALF_WIDTH * size / 2
        return round(size / 2 + scaled.real), round(size / 2 + scaled.imag)

    position = arenas.positions[0]
    lengths = arenas.observe()[0, 4:35:5] * RAY_LENGTH
    for end in position + arenas.facings[0] * RAYS * lengths:
        cv2.line(picture, pixel(position), pixel(end), (205, 200, 190), 1, cv2.LINE_AA)
    radius = max(round(BANANA_RADIUS / HALF_WIDTH * size / 2), 1)
    for index, banana in enumerate(arenas.bananas[0]):
        colour = COLOURS[YELLOW if index < N_YELLOW else BLUE].tolist()
        cv2.circle(picture, pixel(banana), radius, colour, -1, cv2.LINE_AA)
    cv2.circle(picture, pixel(position), radius + 1, (200, 30, 30), -1, cv2.LINE_AA)
    return picture


def both_views(arenas: Arenas, size: int = 252) -> Array:
    return np.hstack([first_person(arenas, size), from_above(arenas, size)])
