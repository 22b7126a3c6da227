"""The engine's side of a character: a frictionless body that cannot tip."""

from typing import NamedTuple

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec

_UNTURNABLE = (1e12, 1e12, 1e12)  # kg·m²


class Dynamics(NamedTuple):
    """What a character had before it was steered."""

    mass: bodies.Mass
    frictions: tuple[float, ...]


def add_cylinder(client: int, feet: Vec, radius: float, bottom: float, top: float, mass: float) -> int:
    """A cylinder from `bottom` to `top` above the feet, drawn down to the feet.

    A capsule would not do: its round end rides up steps that are too high.
    """
    middle = 0.5 * (bottom + top)
    shape = p.createCollisionShape(
        p.GEOM_CYLINDER, radius=radius, height=top - bottom, physicsClientId=client
    )
    look = p.createVisualShape(
        p.GEOM_CYLINDER,
        radius=radius,
        length=top,
        rgbaColor=(0.9, 0.35, 0.2, 1),
        visualFramePosition=(0, 0, 0.5 * top - middle),
        physicsClientId=client,
    )
    return int(
        p.createMultiBody(mass, shape, look, pm.add_scaled(feet, pm.UP, middle), physicsClientId=client)
    )


def take_over(client: int, body_id: int) -> Dynamics:
    links = bodies.links(client, body_id)
    before = Dynamics(
        bodies.mass(client, body_id), tuple(bodies.friction(client, body_id, link) for link in links)
    )
    give_back(client, body_id, Dynamics(before.mass._replace(inertia=_UNTURNABLE), (0.0,) * len(links)))
    bodies.undamp(client, body_id)
    bodies.keep_awake(client, body_id)
    return before


def give_back(client: int, body_id: int, dynamics: Dynamics) -> None:
    p.changeDynamics(body_id, bodies.BASE, localInertiaDiagonal=dynamics.mass.inertia, physicsClientId=client)
    for link, friction in enumerate(dynamics.frictions, bodies.BASE):
        bodies.set_friction(client, body_id, link, friction)
