"""The demo's scenes. Each builds itself in a world, and reports what it measured there."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bulletmovers.core.cframe import CFrame
from bulletmovers.core.pose import Vec
from bulletmovers.engine import bodies, view
from bulletmovers.engine.view import Camera
from bulletmovers.engine.world import World
from bulletmovers.movers.platform import MovingPlatform

_GREY, _BLUE = (0.82, 0.84, 0.86), (0.25, 0.5, 0.8)


class Scene(NamedTuple):
    seconds: float
    overview: Camera
    panels: dict[str, Camera]
    report: Callable[[], str]


def _block(world: World, size: Vec, at: Vec, colour: Vec = _GREY, mass: float = 0.0) -> int:
    body_id = world.add_box(size, at, mass=mass)
    view.paint(world.client, body_id, colour)
    return body_id


def platform(world: World) -> Scene:
    """A crate and a husky go round a route twice over: with the library, and with plain pose resets."""
    shift = (8.0, 0.0, 0.0)
    _block(world, (18, 8, 0.2), (5.2, 0.8, -0.1))
    loads = []
    for x in (0.0, shift[0]):
        deck_id = world.load_urdf("platform.urdf", (x, 0, 0.5))
        crate = world.load_urdf("crate.urdf", (x + 0.3, -0.62, 0.8))
        husky = world.load_urdf("husky/husky.urdf", (x, 0.35, 0.6))
        loads.append((deck_id, {"crate": crate, "husky": husky}))
    world.run(0.5)

    deck = world.kinematic(loads[0][0])
    stops = [CFrame((2.6, 0, 0.5)), CFrame.angles(0, 0, 1.2) + (2.6, 1.8, 1.6), CFrame((0, 0, 1.0))]
    MovingPlatform(deck, stops, speed=2, max_acceleration=1.5, mode="once")
    world.stepped.connect(
        lambda dt: bodies.place_pivot(world.client, loads[1][0], (deck.get_pivot() + shift)._pose)
    )

    def places() -> dict[tuple[int, str], np.ndarray]:
        return {
            (side, name): world.get_pivot(deck_id).to_object_space(world.get_pivot(rider)).position
            for side, (deck_id, riders) in enumerate(loads)
            for name, rider in riders.items()
        }

    start = places()
    slips = dict.fromkeys(start, 0.0)

    def measure(dt: float) -> None:
        for key, place in places().items():
            slips[key] = max(slips[key], 1000 * float(np.linalg.norm(place - start[key])))

    world.stepped.connect(measure)

    def report() -> str:
        rows = [f"{name:<12}{slips[0, name]:>11.2f} mm{slips[1, name]:>18,.0f} mm" for name in loads[0][1]]
        return "\n".join(["Greatest slip  bulletmovers    plain pose resets", *rows])

    panels = {
        caption: Camera((x + 1.3, 0.6, 1.1), 7.2, 15, -22)
        for caption, x in (("bulletmovers", 0.0), ("plain pose resets", shift[0]))
    }
    return Scene(9.0, Camera((5.2, 0.6, 1.0), 13, 0, -25), panels, report)


SCENES: dict[str, Callable[[World], Scene]] = {"platform": platform}
