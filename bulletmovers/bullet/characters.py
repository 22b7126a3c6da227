"""The engine's side of a character: a frictionless body that cannot tip."""

from typing import NamedTuple

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec

COLOUR = (0.9, 0.35, 0.2, 1.0)
_UNTURNABLE = (1e12, 1e12, 1e12)  # kg·m²


class Dynamics(NamedTuple):
    """The properties of a body that are changed while it is a character."""

    inertia: Vec
    frictions: tuple[float, ...]


def add_cylinder(client: int, feet: Vec, radius: float, bottom: float, top: float, mass: float) -> int:
    """Add a body that collides from `bottom` to `top` above the feet, and is drawn down to the feet.

    A capsule would not do, because its round end rides up steps that are too high.
    """
    middle = 0.5 * (bottom + top)
    shape = p.createCollisionShape(
        p.GEOM_CYLINDER, radius=radius, height=top - bottom, physicsClientId=client
    )
    look = p.createVisualShape(
        p.GEOM_CYLINDER,
        radius=radius,
        length=top,
        rgbaColor=COLOUR,
        visualFramePosition=(0, 0, 0.5 * top - middle),
        physicsClientId=client,
    )
    return int(
        p.createMultiBody(mass, shape, look, pm.add_scaled(feet, pm.UP, middle), physicsClientId=client)
    )


def dynamics(client: int, body_id: int) -> Dynamics:
    frictions = tuple(bodies.friction(client, body_id, link) for link in bodies.links(client, body_id))
    return Dynamics(bodies.mass(client, body_id).inertia, frictions)


def set_dynamics(client: int, body_id: int, values: Dynamics) -> None:
    p.changeDynamics(body_id, bodies.BASE, localInertiaDiagonal=values.inertia, physicsClientId=client)
    for link, friction in enumerate(values.frictions, bodies.BASE):
        bodies.set_friction(client, body_id, link, friction)


def take_over(client: int, body_id: int) -> None:
    """Make a body frictionless, unable to turn, and unable to sleep."""
    set_dynamics(client, body_id, Dynamics(_UNTURNABLE, (0.0,) * len(bodies.links(client, body_id))))
    bodies.keep_awake(client, body_id)
