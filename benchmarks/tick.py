"""The cost of a tick, against the bare engine calls that it needs.

Each scene is built twice. One copy is run by the library. The other gets a pose write and a velocity write
for each deck, from lists worked out beforehand, and `stepSimulation`. The two take turns, tick by tick.

A limited mover has `max_acceleration`, on legs so short that it is nearly always turning or braking. A
trajectory is a swell in all six axes. The own controller calls `pivot_to` on each tick. Idle bodies have a
mover with no path, and their bare cost is `stepSimulation` alone.
With `--counts 1`, the last row is an A1 that stands on the trajectory.
"""

import argparse
import gc
import itertools
import math
import statistics
import time
from collections.abc import Callable

import pybullet as p

import bulletmovers as bm

SPACING = 12.0  # m between decks, so that their routes never meet
SETTLE = 60  # ticks


def build(world: bm.World, count: int, crates: bool, off_centre: float = 0.0) -> list[int]:
    """Add `count` decks on a grid, and return their ids."""
    client, side = world.client, math.ceil(math.sqrt(count))
    deck = p.createCollisionShape(p.GEOM_BOX, halfExtents=(1, 1, 0.1), physicsClientId=client)
    crate = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.2, 0.2, 0.2), physicsClientId=client)
    places = [(SPACING * (i % side), SPACING * (i // side)) for i in range(count)]
    decks = [p.createMultiBody(0, deck, -1, (x, y, 0), physicsClientId=client) for x, y in places]
    for x, y in places if crates else ():
        p.createMultiBody(1, crate, -1, (x + off_centre, y, 0.3), physicsClientId=client)
    return decks


def square(body: bm.KinematicBody, number: int, scale: float = 1) -> list[tuple[float, float, float]]:
    """A square route. Their sizes differ, so the corners do not all come on one tick."""
    (x, y, z), size = body.get_pivot().position, scale * (3 + number % 17 / 8)
    return [(x + size, y, z), (x + size, y + size, z), (x, y + size, z), (x, y, z)]


def mover(body: bm.KinematicBody, number: int, crates: bool) -> None:
    """With no acceleration limit, it keeps a crate only at a slow walk."""
    options = {"speed": 0.5, "turn_speed": 0.5} if crates else {"speed": 1.5}
    bm.CFrameMover(body, **options).follow(square(body, number, 0.35 if crates else 1) * 3)


def limited_mover(body: bm.KinematicBody, number: int, crates: bool) -> None:
    """The worst case: on legs this short it is turning, braking or speeding up on nearly every tick."""
    bm.CFrameMover(body, speed=1.5, max_acceleration=1, turn_speed=0.5).follow(square(body, number) * 3)


def platform(body: bm.KinematicBody, number: int, crates: bool) -> None:
    bm.MovingPlatform(body, square(body, number))


def turning_platform(body: bm.KinematicBody, number: int, crates: bool) -> None:
    stops = [bm.CFrame.angles(0, 0, 1.0 + i) + point for i, point in enumerate(square(body, number))]
    bm.MovingPlatform(body, stops)


def spinner(body: bm.KinematicBody, number: int, crates: bool) -> None:
    bm.Spinner(body, (0, 0, 1))


def planned(body: bm.KinematicBody, number: int, crates: bool) -> None:
    route = bm.Curve([body.get_pivot().position, *square(body, number)], blend_radius=1)
    bm.Playback(body, bm.plan_motion(route, speed=1.5, max_acceleration=0.7), loop=True)


def trajectory(body: bm.KinematicBody, number: int, crates: bool) -> None:
    """Half a minute of a swell in all six axes, recorded at 10 Hz."""
    times, poses = [tenths / 10 for tenths in range(301)], []
    for t in times:
        x, y, z, roll, pitch, yaw = (
            1 - math.cos((0.5 + 0.1 * axis + 0.002 * number) * t) for axis in range(6)
        )
        poses.append(bm.CFrame.from_orientation(0.05 * roll, 0.05 * pitch, 0.3 * yaw) + (x, y, 0.3 * z))
    bm.Playback(body, bm.Trajectory(times, poses).relative_to(body.get_pivot()), loop=True)


def keyframes(body: bm.KinematicBody, number: int, crates: bool) -> None:
    points = [body.get_pivot().position, *square(body, number)]
    bm.Playback(body, bm.Keyframes({4.0 * i: point for i, point in enumerate(points)}), loop=True)


class Shuttle(bm.Controller):
    """A user's own controller, which can never be batched."""

    def __init__(self, body: bm.KinematicBody) -> None:
        super().__init__(body.world, body)
        self.body, self.t = body, 0.0
        self.x, self.y, self.z = body.get_pivot().position.tolist()

    def tick(self, dt: float) -> None:
        self.t += dt
        self.body.pivot_to((self.x + 1 - math.cos(self.t), self.y, self.z))


def own_controller(body: bm.KinematicBody, number: int, crates: bool) -> None:
    Shuttle(body)


DRIVES = (
    mover,
    limited_mover,
    platform,
    turning_platform,
    spinner,
    planned,
    trajectory,
    keyframes,
    own_controller,
)
SCENES = {drive.__name__: drive for drive in DRIVES} | {"idle": None}


def add_a1(world: bm.World) -> None:
    robot, client = world.load_urdf("a1/a1.urdf", (0, 0, 0.4)), world.client
    joints = [i for i in range(p.getNumJoints(robot, client)) if p.getJointInfo(robot, i, client)[2] == 0]
    for joint, angle in zip(joints, (0.0, 0.8, -1.6) * 4, strict=True):
        p.resetJointState(robot, joint, angle, 0, client)
        p.setJointMotorControl2(robot, joint, p.POSITION_CONTROL, angle, force=33.5, physicsClientId=client)


def measure(
    drive: Callable[..., None] | None,
    count: int,
    crates: bool,
    ticks: int,
    off_centre: float,
    a1: bool = False,
) -> tuple[float, float]:
    """The mean seconds that a tick takes, ours and bare. With no `drive`, the movers are idle."""
    with bm.World() as ours, bm.World() as twin:
        bodies = [ours.kinematic(body_id) for body_id in build(ours, count, crates, off_centre)]
        build(twin, count, crates, off_centre)
        for world in (ours, twin) if a1 else ():
            add_a1(world)
        for number, body in enumerate(bodies):
            bm.CFrameMover(body) if drive is None else drive(body, number, crates)
        client, moved = twin.client, [body.id for body in bodies if drive]
        set_pose, set_velocity = p.resetBasePositionAndOrientation, p.resetBaseVelocity

        timings = []
        gc.freeze()  # or a full collection, which this loop's lists bring on, would scan all imported modules
        for _ in range(SETTLE + ticks):
            poses = [p.getBasePositionAndOrientation(i, ours.client) for i in moved]
            start = time.perf_counter()
            ours.step()
            taken = time.perf_counter() - start
            twists = [p.getBaseVelocity(i, ours.client) for i in moved]
            writes = [(i, *pose, *twist) for i, pose, twist in zip(moved, poses, twists, strict=True)]
            for i in moved:  # the reads that ours got before its tick, so that the caches are as warm
                p.getBasePositionAndOrientation(i, client)
            start = time.perf_counter()
            for body_id, position, orientation, linear, angular in writes:
                set_pose(body_id, position, orientation, client)
                set_velocity(body_id, linear, angular, client)
            p.stepSimulation(client)
            timings.append((taken, time.perf_counter() - start))
        ours_times, bare_times = zip(*timings[SETTLE:], strict=True)
        return statistics.mean(ours_times), statistics.mean(bare_times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--ticks", type=int, default=1200, help="enough for a start, a cruise and a corner")
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--off-centre", type=float, default=0.0, metavar="M", help="of each crate")
    parser.add_argument("--no-crates", action="store_true")
    options = parser.parse_args()
    print("| Scene | Bodies | Tick (ms) | Bare (ms) | Ratio | Ours a body (µs) |\n|---|--:|--:|--:|--:|--:|")
    for crates in (False,) if options.no_crates else (False, True):
        for scene, count in itertools.product(options.scenes, options.counts):
            ours, bare = measure(SCENES[scene], count, crates, options.ticks, options.off_centre)
            name = scene.replace("_", " ") + (" + crate" if crates else "")
            own = (ours - bare) / count * 1e6
            cells = f"{ours * 1e3:.3f} | {bare * 1e3:.3f} | {ours / bare:.2f} | {own:.2f}"
            print(f"| {name} | {count:,} | {cells} |", flush=True)
    if 1 in options.counts:
        ours, bare = measure(trajectory, 1, False, options.ticks, 0.0, a1=True)
        print(f"| trajectory + A1 | 1 | {ours * 1e3:.3f} | {bare * 1e3:.3f} | {ours / bare:.2f} | |")


if __name__ == "__main__":
    main()
