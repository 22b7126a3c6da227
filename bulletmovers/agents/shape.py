"""An agent's measures."""

from typing import NamedTuple

WALL = 0.1  # a normal with a smaller Z is a wall's, and not a slope's
SAME_LEVEL = 0.005  # m
LEAD = 0.05  # m ahead of a low-hovering body at which it looks for steps; and the least that it steps down
PUSH = 1e-4  # m/s; a smaller change of velocity is rounding


class Shape(NamedTuple):
    """Heights are in m above the feet."""

    radius: float
    span: float
    """The furthest that the body reaches from its axis."""
    bottom: float
    centre: float
    top: float
    step: float
    min_up: float
    """The Z of the steepest walkable normal."""
