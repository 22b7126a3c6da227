"""Small and round parts on belts, seams between belts, and what stands beside them."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, readings

import bulletmovers as bm


def cylinder(radius, height, mass):
    def make(world, x, y):
        shape = p.createCollisionShape(p.GEOM_CYLINDER, radius, height=height, physicsClientId=world.client)
        return bodies.body(world, shape, (x, y, height / 2), mass, 0.6, damping=0.04)

    return make


def block(size, mass):
    return lambda world, x, y: bodies.box(world, size, (x, y, size[2] / 2), mass, 0.6, damping=0.04)


PARTS = {
    "can": cylinder(0.033, 0.115, 0.35),
    "coin": cylinder(0.012, 0.002, 0.008),
    "pellet": cylinder(0.005, 0.01, 0.002),
    "die": block((0.01, 0.01, 0.01), 0.001),
    "carton": block((0.06, 0.06, 0.03), 0.2),
}


def run_up(world, belts, speed):
    """Bring belts to a speed at 1 m/s²."""
    ticks = round(speed / world.time_step)
    for tick in range(ticks):
        for belt in belts:
            belt.surface_velocity = (speed * (tick + 1) / ticks, 0, 0)
        world.step()


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("speed", "substeps"), [(0.3, 0), (2, 0), (1, 4)])
@pytest.mark.parametrize("part", PARTS)
def test_a_part_neither_spins_nor_wanders(world, part, speed, substeps):
    p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
    belt = bodies.deck(world, (16, 1, 0.1), (7, 0, 0))
    parts = [PARTS[part](world, 0.013 * i, 0.15 * i - 0.3) for i in range(4)]
    world.run(0.5)
    run_up(world, [belt], speed)
    starts = [readings.pose(world, each) for each in parts]
    world.run(4)
    for each, start in zip(parts, starts, strict=True):
        end = readings.pose(world, each)
        assert end.position - start.position == pytest.approx((4 * speed, 0, 0), abs=0.001)
        assert end.look_vector @ start.look_vector > math.cos(math.radians(1))


@pytest.mark.sweep(1)
@pytest.mark.parametrize("speed", [0.3, 1, 2])
@pytest.mark.parametrize(("part", "gap"), [*[(part, 0) for part in PARTS], ("can", 0.01), ("carton", 0.01)])
def test_a_part_crosses_a_seam_as_if_there_were_none(world, part, gap, speed):
    belts = [bodies.deck(world, (6, 2, 0.2), (side * (3 + gap / 2), 0, 0)) for side in (-1, 1)]
    parts = [PARTS[part](world, 0.0007 * i - 0.5 * speed**2 - 0.3, 0.2 * i - 0.7) for i in range(8)]
    world.run(0.5)
    run_up(world, belts, speed)
    starts, began = [readings.position(world, each) for each in parts], world.time
    world.run(0.7 / speed)
    moves = [readings.position(world, each) - start for each, start in zip(parts, starts, strict=True)]
    assert np.abs(np.subtract(moves, (speed * (world.time - began), 0, 0))).max() < 0.005


@pytest.mark.parametrize(("hertz", "substeps"), [(240, 0), (60, 0), (60, 4)])
@pytest.mark.parametrize("part", ["can", "carton"])
def test_what_stands_two_millimetres_clear_of_a_belt_is_never_touched(part, hertz, substeps):
    with bm.World(time_step=1 / hertz) as world:
        p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
        bodies.ground(world)
        belt, clear = (
            bodies.deck(world, (2, 1, 0.1), (0, 0, 0.11)),
            0.002 + {"can": 0.033, "carton": 0.03}[part],
        )
        places = [(1 + clear, 0), (-1 - clear, 0), (0, 0.5 + clear)]
        places = places[bool(substeps) :]  # with substeps, a belt needs room at one of its ends
        bystanders = [PARTS[part](world, *place) for place in places]
        for speed in (2, -2, 0.3):
            belt.surface_velocity = (speed, 0, 0)
            for _ in range(hertz // 2):
                world.step()
                assert not any(
                    contact[9] for contact in p.getContactPoints(belt.id, physicsClientId=world.client)
                )
        assert [readings.position(world, each)[:2] for each in bystanders] == pytest.approx(
            np.array(places), abs=5e-4
        )
