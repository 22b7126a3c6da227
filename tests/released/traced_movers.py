"""A scene for each mover, and its trace: poses as the engine has them, and the ticks of its signals.

traces.json holds each trace as the first release with that mover made it. To record scenes anew, run
`PYTHONPATH=benchmarks python tests/released/traced_movers.py NAME...`. That is right only for a new scene,
or for a corrected wrong result.
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import pybullet as p
from scenes import bodies, motions

import bulletmovers as bm
from bulletmovers import CFrame

FILE = Path(__file__).parent / "traces.json"
EVERY = 40  # ticks between stored poses
STOPS = [(2, 0, 0), CFrame.angles(0, 0, 1.2) + (2, 1.5, 0.5), CFrame.angles(0.2, 0.1, 0) + (0, 0, 1)]
PATH = [(3, 0, 0), (5, 1, 0), (5, 4, 0.5), (1, 4, 0.5)]


class Scene(NamedTuple):
    body_id: int
    signals: dict
    ticks: int
    script: dict | None = None  # what to call before each tick
    legs: int = 0  # each may shift the times by two ticks
    tolerance: float = 1e-8  # m and rad, for a scene with no such legs


def deck(world):
    return bodies.deck(world, (3, 3, 0.2), (0, 0, 0.1))


def platform(world, script=None, legs=6, **options):
    body = deck(world)
    mover = bm.MovingPlatform(body, STOPS, speed=1.5, **options)
    return Scene(body.id, {"stop_reached": mover.stop_reached}, 3400, script and script(mover, body), legs)


def orders(mover, body):
    return {
        200: mover.pause,
        500: mover.resume,
        1100: lambda: mover.set_speed(0.4),
        1500: lambda: body.teleport((4, 4, 0)),
        1700: lambda: mover.set_speed(3),
    }


def calls(mover, body):
    return {50: lambda: (mover.go_to(2), mover.go_to(0)), 1900: lambda: mover.go_to(1)}


def following(mover):
    return {"step_reached": mover.step_reached, "arrived": mover.arrived}


def cframe_mover(world):
    body, steps = deck(world), bm.Signal()
    mover = bm.CFrameMover(body, speed=2, turn_speed=3, noise=bm.MoverNoise(steps, 0.7))
    mover.follow(PATH)
    script = {
        100: lambda: mover.set_nudge((0, 0.5, 0)),
        500: lambda: mover.set_speed(3),
        600: lambda: mover.face((9, 9, 0)),
        1400: lambda: mover.follow([(0, 0, 0), (0, 0, 3)]),
        1500: lambda: mover.follow([(0, 0, 0), (0, 0, 3)]),
        2100: lambda: mover.teleport((1, 1, 1)),
    }
    return Scene(body.id, following(mover) | {"noise": steps}, 2300, script)


def limited_mover(world):
    body = deck(world)
    mover = bm.CFrameMover(body, speed=2, max_acceleration=1.5)
    mover.follow([(3, 0, 0), (8, 0, 0)])
    script = {1400: lambda: mover.follow([(30, 0, 0)]), 1900: mover.stop}
    return Scene(body.id, following(mover), 2400, script, legs=1)


def cornering_mover(world):
    body = deck(world)
    mover = bm.CFrameMover(body, speed=2, turn_speed=2, max_acceleration=3)
    mover.follow(PATH)
    return Scene(body.id, following(mover), 2200, legs=4)


def spinner(world):
    body = deck(world)
    body.teleport(CFrame.angles(0.3, 0, 0) + (2, 0, 0))
    mover = bm.Spinner(body, (0, 0.2, 1), about=(0, 1, 0))
    script = {
        300: lambda: setattr(mover, "angular_velocity", (1, 0, -2)),
        500: lambda: body.teleport((0, 0, 3)),
    }
    return Scene(body.id, {}, 800, script)


def playback(world, loop):
    body = deck(world)
    motion = bm.Trajectory([0, 0.7, 1.3], [(0, 0, 0), *STOPS[1:]])
    return Scene(body.id, {"finished": bm.Playback(body, motion, loop=loop).finished}, 800)


def directly_to(world):
    body = deck(world)
    mover = bm.CFrameMover(body)
    driver = bm.DirectlyTo(world, (9, 7, 0), 3, vehicle=mover)
    script = {1000: lambda: driver.reset((0, 0, 0))}
    return Scene(body.id, following(mover) | {"driver": driver.arrived}, 1800, script)


def motor(world, kinematic):
    base, door = deck(world), bodies.box(world, (1, 0.1, 1), (0, 0, 2), mass=5)
    if kinematic:
        world.kinematic(door)
    joint = bm.Motor6D(world, base, door, c0=CFrame((1, 0, 2)), c1=CFrame((-0.5, 0, 0)), desired_angle=2)
    motions.play(base, motions.six_dof)
    script = {600: lambda: setattr(joint, "desired_angle", -1)}
    return Scene(door, {}, 1000, script, tolerance=1e-8 if kinematic else 1e-4)


def vehicle(world, model):
    bodies.ground(world)
    car = bm.Vehicle(world, world.load_urdf(model, (0, 0, 0.17)), speed=1.5)
    return Scene(car.body_id, following(car), 2600, {100: lambda: car.follow(PATH)}, legs=4)


def walker(world):
    bodies.ground(world)
    bodies.box(world, (2, 2, 0.2), (5, 3, 0.1))
    agent = bm.MovementAgent(world, (0, 0, 0))
    mover = bm.AgentMover(agent, speed=2)
    mover.follow(PATH)
    script = {200: lambda: setattr(agent, "impulse", (0, 1, 3))}
    return Scene(agent.body_id, following(mover), 1700, script, tolerance=2e-3)  # it steps down 2 cm later


def rider(world):
    body, crate = deck(world), bodies.crate(world, (0, 0, 0.6))
    body.surface_velocity = (0.7, 0, 0)
    return Scene(crate, {"boarded": body.boarded, "left": body.left}, 720, tolerance=1e-3)


LOADS = [bm.Load((0.3, 0.3, 1.2), at=(0.5, -0.4, 0), friction=0.8), bm.Load((0.4, 0.4, 0.4), friction=0.3)]
PLANNED = 1e-6  # m and rad; a plan's last digits depend on the version of scipy


def planned(world):
    body = deck(world)
    motion = bm.plan_motion(bm.Curve(PATH, blend_radius=1), speed=2, loads=LOADS)
    player = bm.Playback(body, motion)
    script = {300: player.pause, 400: player.resume}
    return Scene(body.id, {"finished": player.finished}, 2400, script, tolerance=PLANNED)


def curve_follower(world, mode):
    body, curve = deck(world), bm.Curve(PATH, closed=mode == "loop")
    mover = bm.CurveFollower(body, curve, speed=3, max_acceleration=2, loads=LOADS, mode=mode)
    script = {
        400: mover.pause,
        800: mover.resume,
        1200: lambda: mover.set_speed(1),
        1500: lambda: body.teleport((5, 2, 0)),
        1700: lambda: mover.set_speed(4),
    }
    return Scene(body.id, {"finished": mover.finished}, 4400, script, tolerance=PLANNED)


def scripted_joints(world):
    """The traced body is a kinematic one that is welded to the machine's tray."""
    machine, marker = bodies.machine(world), bodies.deck(world, (0.2, 0.2, 0.2), (1, 0, 1.5))
    bm.Weld(world, (machine.id, 2), marker)
    bm.Playback(machine, motions.shuttle, joints=motions.work)
    return Scene(marker.id, {}, 900)


def batched_platform(world):
    for number in range(1, 6):
        bm.Spinner(bodies.deck(world, at=(0, 0, 10 * number)), (0, 0, 1))
    return platform(world, orders, legs=0, dwell=0.2)


def own_controller(world):
    class Sway(bm.Controller):
        def tick(self, dt):
            body.pivot_to(motions.six_dof(world.time + dt))

    body, crate = deck(world), bodies.crate(world, (0.5, 0, 0.3))
    Sway(world, body)
    return Scene(crate, {"boarded": body.boarded}, 900, tolerance=1e-4)


def reversing_car(world):
    bodies.ground(world)
    car = bm.Vehicle(world, world.load_urdf("car.urdf", (0, 0, 0.17)), can_reverse=True)
    script = {100: lambda: car.follow([(-1.5, 0.2, 0)]), 1100: lambda: car.follow([(3, 2, 0)])}
    return Scene(car.body_id, following(car), 2600, script, legs=2)


def walker_on_a_deck(world):
    body = bodies.deck(world, (14, 14, 0.2))
    mover = bm.AgentMover(bm.MovementAgent(world, (0, 0, 0), turns=True), speed=2)
    motions.play(body, motions.six_dof)
    mover.follow(PATH, relative_to=body)
    return Scene(mover.agent.body_id, following(mover), 1700, tolerance=1e-6)


SCENES = {
    "platform": platform,
    "ping_pong": lambda world: platform(world, mode="ping_pong", dwell=0.3, turn_speed=0.6, legs=5),
    "lift": lambda world: platform(world, calls, mode="call", legs=3),
    "ordered_about": lambda world: platform(world, orders),
    "classic": lambda world: platform(world, orders, max_acceleration=None, dwell=0.1, legs=0),
    "cframe_mover": cframe_mover,
    "limited_mover": limited_mover,
    "cornering_mover": cornering_mover,
    "spinner": spinner,
    "playback": lambda world: playback(world, False),
    "looped_playback": lambda world: playback(world, True),
    "directly_to": directly_to,
    "kinematic_motor": lambda world: motor(world, True),
    "dynamic_motor": lambda world: motor(world, False),
    "car": lambda world: vehicle(world, "car.urdf"),
    "husky": lambda world: vehicle(world, "husky/husky.urdf"),
    "walker": walker,
    "rider": rider,
    # Since 1.1.0:
    "planned": planned,
    "curve_follower": lambda world: curve_follower(world, "once"),
    "lapping_follower": lambda world: curve_follower(world, "loop"),
    "ping_pong_follower": lambda world: curve_follower(world, "ping_pong"),
    "scripted_joints": scripted_joints,
    "batched_platform": batched_platform,
    "own_controller": own_controller,
    "reversing_car": reversing_car,
    "walker_on_a_deck": walker_on_a_deck,
}


def run(name):
    """The scene, its pose after each tick, and its signals as [tick, name, first whole argument]."""
    with bm.World() as world:
        scene, poses, signals = SCENES[name](world), [], []
        for label, signal in scene.signals.items():
            signal.connect(
                lambda *args, label=label: signals.append(
                    [len(poses), label, *(int(arg) for arg in args[:1] if isinstance(arg, int))]
                )
            )
        for tick in range(scene.ticks):
            (scene.script or {}).get(tick, lambda: None)()
            world.step()
            poses.append(sum(p.getBasePositionAndOrientation(scene.body_id, world.client), ()))
    return scene, poses, signals


def record(names):
    traces = json.loads(FILE.read_text()) if FILE.exists() else {}
    for name in names:
        _, poses, signals = run(name)
        traces[name] = {
            "signals": signals,
            "poses": [[round(x, 10) for x in pose] for pose in poses[::EVERY]],
        }
    lines = [f"{json.dumps(name)}: {json.dumps(trace, separators=',:')}" for name, trace in traces.items()]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(sys.argv[1:])
