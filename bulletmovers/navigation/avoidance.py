"""The velocity nearest to a wish that keeps to some half-planes."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from bulletmovers.agents.velocity_model import Pair

HalfPlane: TypeAlias = tuple[float, float, float]
"""A unit normal and a number. A velocity v keeps to it if normal · v is at least that number."""


def nearest_allowed(wish: Pair, speed: float, planes: Sequence[HalfPlane]) -> Pair:
    """Up to `speed`. A half-plane that cannot be met together with those before it is left out."""
    x, y = wish
    kept: list[HalfPlane] = []
    for plane in planes:
        if plane[0] * x + plane[1] * y < plane[2] - 1e-9:
            if (found := _nearest_on(plane, wish, speed, kept)) is None:
                continue
            x, y = found
        kept.append(plane)
    return x, y


def _nearest_on(plane: HalfPlane, wish: Pair, speed: float, others: Sequence[HalfPlane]) -> Pair | None:
    nx, ny, offset = plane
    if abs(offset) > speed:
        return None
    high = math.sqrt(speed * speed - offset * offset)  # along the edge, which runs toward (-ny, nx)
    low = -high
    for mx, my, least in others:
        slope, lack = my * nx - mx * ny, least - offset * (mx * nx + my * ny)
        if slope > 1e-9:
            low = max(low, lack / slope)
        elif slope < -1e-9:
            high = min(high, lack / slope)
        elif lack > 1e-9:
            return None
    if low > high + 1e-9:
        return None
    along = max(low, min(high, wish[1] * nx - wish[0] * ny))
    return offset * nx - along * ny, offset * ny + along * nx
