"""The demo's scenes. Each builds itself in a world, and reports what it measured there."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.bullet import bodies, view
from bulletmovers.bullet.view import BLUE, GREY, STONE, Camera
from bulletmovers.core.cframe import CFrame, as_pose
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Vec
from bulletmovers.motion.curve import Curve
from bulletmovers.movers.cframe_mover import CFrameMover
from bulletmovers.movers.directly_to import DirectlyTo
from bulletmovers.movers.joint_planning import plan_joints
from bulletmovers.movers.load import Load
from bulletmovers.movers.planning import plan_motion
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.movers.playback import Playback
from bulletmovers.navigation.navigator import Navigator
from bulletmovers.navmesh.bake import bake_navmesh
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.world import World
from bulletmovers.vehicles.vehicle import Vehicle
from bulletmovers.welds.weld import Weld

_PLAIN_LIMIT = 1.3  # m/s²: at 1.4 the loads of the race slip by 4 mm

_STOREYS = (0.0, 3.0, 6.0)
_SERVING = (
    (-1.4, 0.5, 0, -1.3, 0, -1.8, 0),
    (-0.4, 0.2, 0, -1, 0, -1.25, 0),
    (0.6, 0.7, 0, -0.8, 0, -1.45, 0),
    (1.4, 0.5, 0, -1.3, 0, -1.8, 0),
)


class Scene(NamedTuple):
    seconds: float
    overview: Camera
    panels: dict[str, Camera]
    report: Callable[[], str]
    marks: tuple[tuple[int, int], ...] = ()
    """Pairs of a body that is not kinematic and its load, whose first place on it is shown."""
    paths: tuple[Array, ...] = ()


class _Log:
    def __init__(self, world: World) -> None:
        self._world = world
        self._lines: list[str] = []

    def note(self, event: str, since: float = 0.0) -> None:
        self._lines.append(f"{self._world.time - since:5.1f} s  {event}")

    def text(self) -> str:
        return "\n".join(self._lines)


def _block(world: World, size: Vec, at: Vec, colour: Vec = GREY) -> int:
    body_id = world.add_box(size, at, mass=0)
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
        lambda dt: bodies.place_pivot(world.client, loads[1][0], as_pose(deck.get_pivot() + shift))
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
    marks = tuple((loads[1][0], rider) for rider in loads[1][1].values())
    return Scene(9.0, Camera((5.2, 0.6, 1.0), 13, 0, -25), panels, report, marks)


def crossing(world: World) -> Scene:
    """An agent finds its way round a wall, takes a platform over a gap, and climbs some steps."""
    _block(world, (5, 5, 1), (-2.5, 0, -0.5))
    _block(world, (0.2, 3.4, 0.8), (-2.4, 0.8, 0.4), STONE)
    _block(world, (5, 5, 2), (8.5, 0, 0))
    for step in range(1, 4):
        _block(
            world,
            (0.4 if step < 3 else 1.6, 2, 0.2 * step),
            (8.3 + 0.4 * step + 0.6 * (step == 3), 1.3, 1 + 0.1 * step),
            STONE,
        )
    deck = world.kinematic(world.load_urdf("platform.urdf", (1.02, 0, -0.1)))
    mesh, goal = bake_navmesh(world), (10.2, 1.3, 1.6)
    ferry = MovingPlatform(deck, [(1.02, 0, -0.1), (4.98, 0, 0.9)], mode="call", max_acceleration=2)
    agent = MovementAgent(world, (-4.2, 1.5, 0))
    walker, log = AgentMover(agent, speed=2.2), _Log(world)

    def walk(start: VectorLike, end: VectorLike, then: Callable[[bool], None], *beyond: Vec) -> None:
        path = mesh.find_path(start, end)
        walker.follow([] if path is None else [*path, *beyond])
        walker.arrived.once(then)

    def ride(reached: bool) -> None:
        log.note(f"the agent {'is on' if agent.body_id in deck.riders() else 'has missed'} the platform")
        ferry.go_to(1)
        place = deck.get_pivot().point_to_object_space(agent.position)

        def step_off(index: int) -> None:
            drift = math.dist(place, deck.get_pivot().point_to_object_space(agent.position))
            log.note(f"it has been carried over the gap, and drifted {1000 * drift:.2f} mm")
            walk(
                agent.position,
                goal,
                lambda _: log.note(f"it is {math.dist(agent.position, goal):.2f} m from its goal"),
            )

        ferry.stop_reached.once(step_off)

    walk(agent.position, (0, 0, 0), ride, (1.02, 0, 0))
    camera = Camera((3, 0, 0.2), 15, 0, -32)
    return Scene(10.0, camera, {"an agent crosses by a moving platform": camera}, log.text)


def ferry(world: World) -> Scene:
    """A car takes a ferry, while a belt feeds crates onto a lift."""
    _block(world, (5, 3, 1), (-2.5, 0, -0.5))
    _block(world, (5, 3, 1), (9.5, 0, -0.5))
    _block(world, (7, 3, 0.4), (3.5, 0, -0.8), (0.55, 0.75, 0.9))
    boat = world.kinematic(_block(world, (3, 2, 0.3), (1.505, 0, -0.15), BLUE))
    crossing = MovingPlatform(boat, [(5.495, 0, -0.15)], mode="call")
    car, log = Vehicle(world, world.load_urdf("car.urdf", (-4, 0.7, 0.16))), _Log(world)

    def drive(x: float, then: Callable[[bool], None]) -> None:
        driver = DirectlyTo(world, (x, 0, 0), 2, vehicle=car, min_distance=0.4, hand_brake_when_finished=True)
        driver.arrived.once(then)

    def board(reached: bool) -> None:
        log.note(f"the car {'is on' if car.body_id in boat.riders() else 'has missed'} the ferry")
        crossing.go_to(0)

    def ashore(reached: bool) -> None:
        log.note(f"the car has driven off, to x = {car.get_position()[0]:.1f} m")

    drive(1.5, board)
    crossing.stop_reached.connect(lambda _: drive(10.5, ashore))

    _block(world, (6.6, 0.8, 1.38), (0, 4, -0.31))  # what the belt and the lift stand on
    for x in (3.7, 6.3):
        _block(world, (0.15, 0.15, 3.6), (x, 4.6, 0.8), STONE)
    belt = world.kinematic(_block(world, (7, 1, 0.2), (0, 4, 0.5), STONE))
    tray = world.kinematic(_block(world, (3, 1, 0.2), (5.005, 4, 0.499), BLUE))
    belt.surface_velocity = tray.surface_velocity = (0.8, 0, 0)
    crates = [world.load_urdf("crate.urdf", (-0.9 * i, 4, 0.8)) for i in range(3)]
    lift = MovingPlatform(tray, [(5.005, 4, 2.4)], mode="call", on_crush="stop")

    def raise_when_full(dt: float) -> None:
        if world.get_pivot(crates[-1]).position[0] > 4:
            watching.disconnect()
            tray.surface_velocity = (0, 0, 0)
            lift.go_to(0)

    watching = world.heartbeat.connect(raise_when_full)
    lift.stop_reached.connect(lambda _: log.note(f"the lift is up, with {len(tray.riders())} of 3 crates"))
    camera = Camera((3.5, 1.5, 0.3), 14.5, 0, -27)
    return Scene(12.0, camera, {"a ferry, a belt and a lift": camera}, log.text)


def building(world: World) -> Scene:
    """Five people and a husky go up and down three floors: by a lift with doors, a door, and a ladder."""
    for z in _STOREYS:
        west = -10.5 if z == 0 else -9.0  # the ground goes on under the ladder
        _block(world, (-west, 6, 0.2), (west / 2, 0, z - 0.1))
        for width, y in ((3.2, 1.4), (1.0, -2.5)):
            _block(world, (0.2, width, 1.1), (-5, y, z + 0.55), STONE)
    for y in (-2.3, -1.7):
        _block(world, (0.06, 0.06, 3.9), (-9.03, y, 1.95), view.WOOD)
    for rung in range(1, 10):
        _block(world, (0.04, 0.6, 0.04), (-9.03, -2, 0.3 * rung), view.WOOD)
    navigator, log = Navigator(world, bake_navmesh(world)), _Log(world)
    wide = bake_navmesh(world, agent_radius=0.65, step_height=0.1)

    cabin = world.kinematic(_block(world, (3, 3, 0.2), (1.55, 0, -0.1), BLUE))
    lift = MovingPlatform(cabin, [(1.55, 0, z - 0.1) for z in _STOREYS], mode="call", max_acceleration=2)
    inner = _sliding_door(world, 3, (0.1, 0, 0), cabin)
    doors = {stop: [inner, _sliding_door(world, 3, (-0.05, 0, z))] for stop, z in enumerate(_STOREYS)}
    navigator.add_carrier(lift, doors=doors)
    navigator.add_door(_sliding_door(world, 1.8, (-5, -1.1, 0)))
    navigator.add_link((-9.5, -2, 0), (-8.5, -2, 3), how="climb")

    def send(name: str, mover: AgentMover | Vehicle, goal: Vec, mesh: Navmesh | None = None) -> None:
        trip = navigator.send(mover, goal, navmesh=mesh)
        trip.arrived.connect(lambda _: log.note(f"{name} has {trip.state} on floor {round(goal[2] / 3)}"))

    for number, (start, goal) in enumerate([(0, 6), (0, 6), (0, 3), (6, 0), (6, 0)], 1):
        walker = AgentMover(MovementAgent(world, (-5.5 - 0.3 * number, 0.8 * number - 2, start)))
        send(f"person {number}", walker, (-7.5, 0.9 * number - 2.5, goal))
    send("the husky", Vehicle(world, world.load_urdf("husky/husky.urdf", (-3.5, 1.5, 3))), (-3, 1.5, 0), wide)
    camera = Camera((-3.5, 0, 3.2), 16, 0, -16)
    return Scene(52.0, camera, {"three floors, a lift, a door and a ladder": camera}, log.text)


def _sliding_door(world: World, width: float, at: Vec, cabin: KinematicBody | None = None) -> MovingPlatform:
    """Return a door across the X axis that stands at a point of the floor, and slides aside along Y."""
    x, y, z = at[0], at[1], at[2] + 0.56
    leaf = world.kinematic(_block(world, (0.06, width, 1.1), (x, y, z), (0.85, 0.45, 0.25)))
    stops = [(x, y, z), (x, y + width, z)]
    return MovingPlatform(leaf, stops, mode="call", max_acceleration=6, relative_to=cabin)


def race(world: World) -> Scene:
    """Two decks take a tall box and a slippery crate round a corner: by a plan, and with a plain limit."""
    corner, log, panels = np.array([(0, 0, 0.2), (10, 0, 0.2), (10, 10, 0.2)]), _Log(world), {}
    for x in (0, 32):
        _block(world, (12.5, 2.5, 0.2), (x + 5, 0, -0.1))
        _block(world, (2.5, 10, 0.2), (x + 10, 6.25, -0.1))
    lanes = {"planned": corner, "a plain acceleration limit": corner + (32, 0, 0)}
    decks = [_loaded_deck(world, points[0]) for points in lanes.values()]
    world.run(0.5)

    loads = [Load.of(decks[0], rider) for rider in decks[0].riders()]
    curve = Curve(corner, blend_radius=3)
    planned = Playback(decks[0], plan_motion(curve, speed=3, loads=loads))
    plain = CFrameMover(decks[1], speed=3, max_acceleration=_PLAIN_LIMIT)
    plain.follow(lanes["a plain acceleration limit"])
    start = world.time
    for (name, points), deck, done in zip(
        lanes.items(), decks, (planned.finished, plain.arrived), strict=True
    ):
        slip = _watch_slip(deck)
        done.connect(
            lambda *_, name=name, slip=slip: log.note(
                f"{name}: its loads slipped {slip():.2f} mm", since=start
            )
        )
        panels[name] = Camera((points[0][0] + 6.5, 3.5, 0), 17, 40, -40)
    path = np.array([curve.position(s) for s in np.linspace(0, curve.length, 100)])
    return Scene(12.0, Camera((21, 4, 0), 34, 0, -40), panels, log.text, paths=(path,))


def waiter(world: World) -> Scene:
    """Two arms serve two cups each along one path: one plans for its cups, and the other ignores them."""
    log, panels, arms = _Log(world), {}, {}
    _block(world, (5.4, 2.6, 0.1), (1.2, 0.2, -0.05))
    for x, name in ((0.0, "plans for its cups"), (2.4, "ignores them")):
        arms[name] = _arm_with_cups(world, (x, 0.0, 0.0))
        panels[name] = Camera((x, 0.2, 0.6), 2.8, 180, -20)
    world.run(0.5)

    def serve(name: str, arm: KinematicBody, tray: KinematicBody) -> None:
        loads = [Load.of(tray, cup) for cup in tray.riders()] if name.startswith("plans") else []
        plan = plan_joints(arm, _SERVING, max_acceleration=30, tray=tray, loads=loads)
        slip = _watch_slip(tray)
        Playback(arm, None, joints=plan).finished.connect(
            lambda: log.note(f"the arm that {name}: they slipped {slip():,.2f} mm", since=start)
        )

    start = world.time
    for name, (arm, tray) in arms.items():
        serve(name, arm, tray)
    return Scene(3.0, Camera((1.2, 0.2, 0.5), 4.5, 180, -25), panels, log.text)


def _arm_with_cups(world: World, at: Vec) -> tuple[KinematicBody, KinematicBody]:
    """Return a KUKA at the start of its run, and the tray that is welded to its last link."""
    arm = world.kinematic(world.load_urdf("kuka_iiwa/model.urdf", CFrame.angles(0, 0, math.pi / 2) + at))
    arm.teleport(arm.get_pivot(), joints=dict(enumerate(_SERVING[0])))
    place = np.add(bodies.pivot(world.client, arm.id, 6)[0], (0, 0, 0.06))
    tray = world.kinematic(_block(world, (0.3, 0.3, 0.02), as_pose(CFrame(place))[0], BLUE))
    Weld(world, (arm, 6), tray)
    for x in (-0.08, 0.08):
        cup = world.add_box((0.06, 0.06, 0.14), place + (x, 0, 0.08), mass=0.2, friction=0.5)
        view.paint(world.client, cup, view.WOOD)
    return arm, tray


def _loaded_deck(world: World, at: VectorLike) -> KinematicBody:
    deck = world.kinematic(world.add_box((2, 1.4, 0.2), at, mass=0, friction=1))
    view.paint(world.client, deck.id, BLUE)
    for size, x, friction in (((0.3, 0.3, 1.2), 0.5, 0.5), ((0.4, 0.4, 0.4), -0.5, 0.25)):
        box = world.add_box(size, np.add(at, (x, 0, 0.1 + size[2] / 2)), mass=5, friction=friction)
        view.paint(world.client, box, view.WOOD)
    return deck


def _watch_slip(deck: KinematicBody) -> Callable[[], float]:
    """Return a function that tells the furthest that any rider has been from its place (mm)."""
    world, riders = deck.world, deck.riders()

    def places() -> np.ndarray:
        return np.array([deck.get_pivot().point_to_object_space(world.get_pivot(i).position) for i in riders])

    start, slips = places(), []
    world.stepped.connect(lambda dt: slips.append(np.linalg.norm(places() - start, axis=1).max()))
    return lambda: 1000 * float(max(slips))


SCENES: dict[str, Callable[[World], Scene]] = {
    scene.__name__: scene for scene in (platform, crossing, ferry, building, race, waiter)
}
