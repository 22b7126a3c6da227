"""A crane lands a slung load on a heaving deck, with and without heave compensation."""

import math

import pybullet as p

import bulletmovers as bm

MASS, CORNERS = 800.0, [(x, y, 0.4) for x in (-0.5, 0.5) for y in (-0.5, 0.5)]  # kg; m


def heave(t: float) -> bm.CFrame:
    return bm.CFrame((0, 0, 0.5 * (1 - math.cos(1.2 * t))))


class Winch(bm.Controller):
    """Pays out a sling of four ropes. With `compensate`, it keeps to the deck as that rises and falls."""

    def __init__(self, deck: bm.KinematicBody, ropes: list[bm.Rope], compensate: bool) -> None:
        super().__init__(deck.world, phase="drive")
        self.deck, self.ropes, self.compensate = deck, ropes, compensate

    def tick(self, dt: float) -> None:
        speed = min(0.3, 0.3 * self.deck.world.time) - self.compensate * self.deck.velocity[2]
        for rope in self.ropes:
            rope.length += speed * dt


def land(world: bm.World, compensate: bool) -> tuple[float, float]:
    """Return the speed at which the load meets the deck (m/s), and the sling's greatest pull (N)."""
    deck = world.kinematic(world.add_box((6, 4, 0.2), (0, 0, 0), mass=0))
    bm.Playback(deck, heave)
    hook = bm.Attachment(world, world.add_box((0.3, 5, 0.3), (0, 2.3, 7), mass=0), (0, -2.3, -0.15))
    load = world.add_box((1, 1, 0.8), (0, 0, 2.2), mass=MASS)
    ropes = [bm.Rope(hook, bm.Attachment(world, load, corner)) for corner in CORNERS]
    Winch(deck, ropes, compensate)

    closing, peak = 0.0, 0.0
    while not p.getContactPoints(load, deck.id, physicsClientId=world.client):
        closing = deck.velocity[2] - p.getBaseVelocity(load, world.client)[0][2]
        world.step()
    for _ in range(1200):
        world.step()
        peak = max(peak, sum(rope.tension for rope in ropes))
    assert load in deck.riders() or not compensate
    return closing, peak


for compensate in (False, True):
    with bm.World() as world:
        speed, peak = land(world, compensate)
    print(f"{'with' if compensate else 'without'} compensation, it lands at {speed:.2f} m/s, ", end="")
    print(f"and the sling then pulls up to {peak / (MASS * 9.81):.1f} times its weight")
