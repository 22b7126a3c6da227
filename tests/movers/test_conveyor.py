import json
import math

import numpy as np
import pybullet as p
import pytest

import bulletmovers as bm
from bulletmovers import CFrame
from bulletmovers.testing import measure_ride

CORNER = [(0, 0, 1), (2, 0, 1), (2, 2, 1)]


def part(world, kind, pose, mass=0.5):
    """A box or a can, 0.1 m high, that stands at a pose."""
    pose = pose * CFrame((0, 0, 0.05))
    if kind == "box":
        return world.add_box((0.15, 0.1, 0.1), pose, mass=mass, friction=0.5)
    shape = p.createCollisionShape(p.GEOM_CYLINDER, radius=0.04, height=0.1, physicsClientId=world.client)
    return p.createMultiBody(mass, shape, -1, pose.position, pose.quaternion, physicsClientId=world.client)


def against(belt, s, world, body):
    return belt.pose_at(s).to_object_space(world.get_pivot(body))


@pytest.mark.sweep(2)
@pytest.mark.parametrize("kind", ["box", "can"])
@pytest.mark.parametrize("speed", [0.3, 1])
@pytest.mark.parametrize(
    ("side", "lane", "radius"), [(1, 0, None), (1, 0.1, None), (-1, 0.1, None), (1, 0.2, 1), (-1, 0.2, 1)]
)
def test_a_part_turns_with_a_bend_and_keeps_its_lane(world, kind, speed, side, lane, radius):
    belt = bm.Conveyor(world, np.multiply(CORNER, (1, side, 1)), width=0.6, speed=speed, radius=radius)
    body, events = part(world, kind, belt.pose_at(0.3) * CFrame((0, lane, 0))), []
    belt.boarded.connect(lambda body_id: events.append("on"))
    belt.left.connect(lambda body_id: events.append("off"))
    assert world.run_until(lambda: abs(world.get_pivot(body).position[1]) > 1.5, 20)
    end = against(belt, belt.length, world, body)
    assert abs(end.position[1] - lane) < 0.01 and abs(math.degrees(end.to_orientation()[2])) < 8
    assert belt.riders() == [body] and events == ["on"]
    world.run(1 / speed)
    assert belt.riders() == [] and events == ["on", "off"]


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["box", "can"])
@pytest.mark.parametrize("speed", [0.3, 1])
def test_a_part_goes_up_and_down_and_onto_the_next_conveyor(world, kind, speed):
    rise = math.tan(math.radians(10))
    points = [(0, 0, 0), (1, 0, 0), (2, 0, rise), (2.5, 0, rise), (3.5, 0, 0), (4, 0, 0)]
    first = bm.Conveyor(world, points, width=0.5, speed=speed)
    second = bm.Conveyor(world, [(4, 0, 0), (6, 0, 0)], width=0.5, speed=speed)
    body = part(world, kind, first.pose_at(0.3))
    world.run((first.length + 0.7) / speed + speed / 2)
    assert against(second, 1, world, body).position == pytest.approx((0, 0, 0.05), abs=0.03)
    assert world.get_pivot(body).up_vector[2] > 0.999 and (first.riders(), second.riders()) == ([], [body])


@pytest.mark.parametrize("kind", ["box", "can"])
def test_a_queue_presses_on_a_stop_with_its_friction(world, kind):
    belt = bm.Conveyor(world, [(0, 0, 0), (2, 0, 0)], width=0.5, speed=0.3, friction=0.8)
    stop = world.add_box((0.1, 0.5, 0.1), (1.5, 0, 0.06), mass=0, friction=0)
    for s in (0.9, 1.1, 1.3):
        part(world, kind, belt.pose_at(s))
    world.run(2)
    forces = []
    for _ in range(120):
        world.step()
        forces.append(sum(point[9] for point in p.getContactPoints(stop, physicsClientId=world.client)))
    assert np.mean(forces) == pytest.approx(0.4 * 1.5 * 9.81, rel=0.05)


def test_its_speed_changes_within_its_limit_and_can_be_reversed(world):
    belt = bm.Conveyor(world, [(0, 0, 0), (9, 0, 0)], width=1, speed=2)
    box = part(world, "box", belt.pose_at(1))
    for speed, seconds, x in ((2, 3, 5), (0, 3, 7), (-1, 2, 5.5)):
        belt.speed = speed
        world.run(seconds)
        assert world.get_pivot(box).position[0] == pytest.approx(x, abs=0.01)
    belt.destroy()
    assert not belt.bodies[0].surface_velocity.any()


def test_its_shape(world):
    belt = bm.Conveyor(world, CORNER, width=0.4, radius=1, speed=1)
    assert belt.length == pytest.approx(2 + math.pi / 2) and len(belt.bodies) == 3
    half = math.sqrt(0.5)
    assert belt.pose_at(belt.length / 2).is_close(CFrame.angles(0, 0, math.pi / 4) + (1 + half, 1 - half, 1))
    assert belt.pose_at(belt.length).position == pytest.approx(CORNER[-1])
    for s in np.linspace(0.001, belt.length - 0.001, 50):
        for lane in (-0.19, 0.19):
            above, below = (belt.pose_at(s) * (0, lane, z) for z in (1, -1))
            assert p.rayTest(above, below, physicsClientId=world.client)[0][3][2] == pytest.approx(
                1, abs=1e-3
            )


def test_an_agent_rides_round_and_a_zone_sees_it(world):
    belt = bm.Conveyor(world, [(0, 0, 0), (3, 0, 0), (3, 3, 0)], width=1.2, speed=1)
    agent, zone = bm.MovementAgent(world, (0.5, 0.2, 0)), bm.Zone(world, (1, 0.2, 1), (3, 2.5, 1))
    assert world.run_until(zone.bodies, 9)
    assert agent.position[0] == pytest.approx(2.8, abs=0.01) and agent.yaw == pytest.approx(
        math.pi / 2, abs=0.1
    )
    assert zone.bodies() == belt.riders() == [agent.body_id]


def test_a_ride_on_a_bend_is_measured_against_its_surface(world):
    belt = bm.Conveyor(world, CORNER, width=1, radius=2, speed=0.5, max_acceleration=None)
    box, (bend,) = part(world, "box", belt.pose_at(0.5)), belt.bodies
    world.run(0.5)
    report = measure_ride(bend, box, 2)
    assert report.max_slip < 0.002 and report.peak_acceleration == pytest.approx(0.125, rel=0.02)


def on_a_ship(world):
    ship = world.kinematic(world.add_box((9, 9, 0.2), (0, 0, 0), mass=0))
    belt = bm.Conveyor(world, CORNER, width=0.6, speed=1, relative_to=ship)
    bm.Playback(ship, bm.Oscillation(x=(1, 6), roll=(0.1, 5), yaw=(0.4, 7), fade_in=3))
    return belt, part(world, "box", belt.pose_at(0.3))


def test_it_runs_on_a_ship_and_can_be_restored_and_saved(world):
    belt, box = on_a_ship(world)
    world.run(2)
    snapshot, saved, ends = world.snapshot(), json.dumps(world.get_state()), []
    for _ in range(2):
        world.restore(snapshot)
        world.run(1.5)
        ends.append(world.get_pivot(box))
        belt.speed = -1
        world.run(0.3)
    world.restore(snapshot)
    world.run(1.5)
    assert ends[0] == ends[1]
    assert against(belt, 3.3, world, box).position == pytest.approx((0, 0, 0.05), abs=0.02)
    with bm.World() as other:
        twin, _ = on_a_ship(other)
        twin.boarded.connect(pytest.fail)
        other.set_state(json.loads(saved))
        other.run(1.5)
        assert other.get_pivot(box).is_close(ends[0], 0.002)


def test_a_recording_shows_it_running(world):
    from bulletmovers.replay.recording import Recording

    bm.Conveyor(world, CORNER, width=0.6, speed=0.5, max_acceleration=None)
    recording = Recording(world, 10)
    recording.add_frame()
    world.run(0.2)
    recording.add_frame()
    straight, bend, _ = (track for track in recording.tracks if track.name == "belt")
    assert (straight.segments_at(1) - straight.segments_at(0))[..., 0] == pytest.approx(0.1)
    assert np.linalg.norm(bend.segments_at(1) - bend.segments_at(0), axis=2)[0, 1] == pytest.approx(
        0.1, rel=0.01
    )


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([(0, 0, 0), (5, 0, 0), (5, 5, 0), (4.5, 5, 0)], {}, r"points\[2\] leaves no room"),
        ([(0, 0, 0), (0.5, 0, 0), (0.5, 5, 0)], {}, r"points\[1\] leaves no room"),
        ([(0, 0, 0), (5, 0, 0), (1, 0, 0)], {}, r"points\[1\] leaves no room"),
        ([(0, 0, 0), (3, 0, 0), (5, 0, 0.2), (5, 5, 0.2)], {}, r"points\[2\] is a bend on a slope"),
        ([(0, 0, 0), (3, 0, 0), (3, 0, 1)], {}, r"points\[2\].*straight above"),
        ([(0, 0, 0)], {}, "at least two"),
        (CORNER, {"radius": 0.4}, "half of the width"),
        (CORNER, {"speed": 60}, "speed must be between"),
    ],
)
def test_a_bad_belt_is_refused_and_leaves_nothing(world, points, options, message):
    with pytest.raises(ValueError, match=message):
        bm.Conveyor(world, points, **{"width": 1, "speed": 1, **options})
    assert p.getNumBodies(world.client) == 0
