"""The demo's scenes. Each builds itself in a world, and reports what it measured there."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.bullet import bodies, view
from bulletmovers.bullet.view import BLUE, GREY, STONE, Camera
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.pose import Vec
from bulletmovers.movers.cframe_mover import CFrameMover
from bulletmovers.movers.directly_to import DirectlyTo
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.movers.playback import Playback
from bulletmovers.navigation.navigator import Navigator
from bulletmovers.navmesh.bake import bake_navmesh
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.planning.curve import Curve
from bulletmovers.planning.deck_plans import plan_motion
from bulletmovers.planning.joint_plans import plan_joints
from bulletmovers.planning.load import Load
from bulletmovers.vehicles.vehicle import Vehicle
from bulletmovers.welds.weld import Weld
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.world import World

_PLAIN_LIMIT = 1.3  # m/s²: at 1.4 the loads of the race slip by 4 mm

_PLAIN = (0.62, 0.42, 0.72)  # the colour of a deck that is there for comparison
_SIDES = "bulletmovers", "plain pose resets"
_STOREYS = (0.0, 3.0, 6.0)
_SERVING = (
    (-1.4, 0.5, 0, -1.3, 0, -1.8, 0),
    (-0.4, 0.2, 0, -1, 0, -1.25, 0),
    (0.6, 0.7, 0, -0.8, 0, -1.45, 0),
    (1.4, 0.5, 0, -1.3, 0, -1.8, 0),
)


class Log:
    """What a scene reports: events, with their times from when the log was made."""

    def __init__(self, world: World) -> None:
        self._world, self._start = world, world.time
        self.events: list[tuple[float, str]] = []

    def note(self, event: str) -> None:
        self.events.append((self._world.time - self._start, event))

    def text(self) -> str:
        return "\n".join(f"{time:5.1f} s  {event}" for time, event in self.events)

    def tables(self) -> dict[str, dict[str, str]]:
        return {}


class _SlipTable(Log):
    """Reports how far each load slipped on the library's deck, and on the one with plain resets."""

    def __init__(self, world: World, sides: Sequence[tuple[int, Mapping[str, int]]]) -> None:
        super().__init__(world)
        self._slips = [
            {name: _watch_slip(world, deck_id, [rider]) for name, rider in riders.items()}
            for deck_id, riders in sides
        ]

    def text(self) -> str:
        ours, plain = self._slips
        rows = [f"{name:<12}{ours[name]():>11.2f} mm{plain[name]():>18,.0f} mm" for name in ours]
        return "\n".join(["Greatest slip  bulletmovers    plain pose resets", *rows])

    def tables(self) -> dict[str, dict[str, str]]:
        return {
            f"Greatest slip with {side}": {name: f"{slip():,.2f} mm" for name, slip in slips.items()}
            for side, slips in zip(_SIDES, self._slips, strict=True)
        }


class Scene(NamedTuple):
    title: str
    about: str
    """What it shows, for its page."""
    seconds: float
    overview: Camera
    log: Log
    names: Mapping[int, str]
    panels: Mapping[str, Camera] = {}
    """The views of its GIF by caption, if it has several."""
    marks: tuple[tuple[int, int], ...] = ()
    """Pairs of a body that is not kinematic and its load, whose first place on it is shown."""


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
    view.paint(world.client, loads[1][0], _PLAIN)
    world.run(0.5)

    deck = world.kinematic(loads[0][0])
    stops = [CFrame((2.6, 0, 0.5)), CFrame.angles(0, 0, 1.2) + (2.6, 1.8, 1.6), CFrame((0, 0, 1.0))]
    MovingPlatform(deck, stops, speed=2, max_acceleration=1.5, mode="once")
    world.stepped.connect(
        lambda dt: bodies.place_pivot(world.client, loads[1][0], (deck.get_pivot() + shift)._pose)
    )

    return Scene(
        "A platform that carries its load, and one that does not",
        "Both platforms go the same way, with a crate and a husky. The library moves the left one, and plain "
        "pose resets move the right one. A red frame marks where each load began.",
        9.0,
        Camera((5.2, 0.6, 1.0), 13, 0, -25),
        _SlipTable(world, loads),
        {deck_id: side for (deck_id, _), side in zip(loads, _SIDES, strict=True)},
        {
            side: Camera((x + 1.3, 0.6, 1.1), 7.2, 15, -22)
            for side, x in zip(_SIDES, (0, shift[0]), strict=True)
        },
        tuple((loads[1][0], rider) for rider in loads[1][1].values()),
    )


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
    walker, log = AgentMover(agent, speed=2.2), Log(world)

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
    return Scene(
        "An agent crosses by a moving platform",
        "The agent finds its way round a wall, rides over the gap, and climbs some steps. A line in its "
        "colour shows where it is going, and a flag shows its goal.",
        10.0,
        Camera((3, 0, 0.2), 15, 0, -32),
        log,
        {agent.body_id: "agent", deck.id: "platform"},
    )


def ferry(world: World) -> Scene:
    """A car takes a ferry, while a belt feeds crates onto a lift."""
    _block(world, (5, 3, 1), (-2.5, 0, -0.5))
    _block(world, (5, 3, 1), (9.5, 0, -0.5))
    _block(world, (7, 3, 0.4), (3.5, 0, -0.8), (0.55, 0.75, 0.9))
    boat = world.kinematic(_block(world, (3, 2, 0.3), (1.505, 0, -0.15), BLUE))
    crossing = MovingPlatform(boat, [(5.495, 0, -0.15)], mode="call")
    car, log = Vehicle(world, world.load_urdf("car.urdf", (-4, 0.7, 0.16))), Log(world)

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
    return Scene(
        "A ferry, a belt and a lift",
        "A car drives onto a ferry by its own wheels, and off at the far side. Behind it, a belt feeds three "
        "crates onto a lift. A red frame marks where each crate came to rest on the surface that carries it.",
        12.0,
        Camera((3.5, 1.5, 0.3), 14.5, 0, -27),
        log,
        {car.body_id: "car", boat.id: "ferry", belt.id: "belt", tray.id: "lift"},
    )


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
    navigator, log = Navigator(world, bake_navmesh(world)), Log(world)
    wide = bake_navmesh(world, agent_radius=0.65, step_height=0.1)

    cabin = world.kinematic(_block(world, (3, 3, 0.2), (1.55, 0, -0.1), BLUE))
    lift = MovingPlatform(cabin, [(1.55, 0, z - 0.1) for z in _STOREYS], mode="call", max_acceleration=2)
    inner = _sliding_door(world, 3, (0.1, 0, 0), cabin)
    doors = {stop: [inner, _sliding_door(world, 3, (-0.05, 0, z))] for stop, z in enumerate(_STOREYS)}
    navigator.add_carrier(lift, doors=doors)
    navigator.add_door(_sliding_door(world, 1.8, (-5, -1.1, 0)))
    navigator.add_link((-9.5, -2, 0), (-8.5, -2, 3), how="climb")

    names = {}

    def send(name: str, mover: AgentMover | Vehicle, goal: Vec, mesh: Navmesh | None = None) -> None:
        names[(mover.agent if isinstance(mover, AgentMover) else mover).body_id] = name
        trip = navigator.send(mover, goal, navmesh=mesh)
        trip.arrived.connect(lambda _: log.note(f"{name} has {trip.state} on floor {round(goal[2] / 3)}"))

    for number, (start, goal) in enumerate([(0, 6), (0, 6), (0, 3), (6, 0), (6, 0)], 1):
        walker = AgentMover(MovementAgent(world, (-5.5 - 0.3 * number, 0.8 * number - 2, start)))
        send(f"person {number}", walker, (-7.5, 0.9 * number - 2.5, goal))
    send("the husky", Vehicle(world, world.load_urdf("husky/husky.urdf", (-3.5, 1.5, 3))), (-3, 1.5, 0), wide)
    return Scene(
        "Three floors, a lift, a door and a ladder",
        "Five people and a husky are sent to other floors. They call the lift, wait for its doors, and take "
        "turns. One finds the ladder quicker. Each has a path and a flag in its own colour.",
        52.0,
        Camera((-3.5, 0, 3.2), 16, 0, -16),
        log,
        names,
    )


def _sliding_door(world: World, width: float, at: Vec, cabin: KinematicBody | None = None) -> MovingPlatform:
    """Return a door across the X axis that stands at a point of the floor, and slides aside along Y."""
    x, y, z = at[0], at[1], at[2] + 0.56
    leaf = world.kinematic(_block(world, (0.06, width, 1.1), (x, y, z), (0.85, 0.45, 0.25)))
    stops = [(x, y, z), (x, y + width, z)]
    return MovingPlatform(leaf, stops, mode="call", max_acceleration=6, relative_to=cabin)


def race(world: World) -> Scene:
    """Two decks take a tall box and a slippery crate round a corner: by a plan, and with a plain limit."""
    corner = np.array([(0, 0, 0.2), (10, 0, 0.2), (10, 10, 0.2)])
    lanes = {"planned": corner, "a plain acceleration limit": corner + (-3, 3, 0)}
    for x, y, _ in (points[0] for points in lanes.values()):
        _block(world, (12.5, 2.5, 0.2), (x + 5, y, -0.1))
        _block(world, (2.5, 10, 0.2), (x + 10, y + 6.25, -0.1))
    decks = [_loaded_deck(world, points[0]) for points in lanes.values()]
    view.paint(world.client, decks[1].id, _PLAIN)
    world.run(0.5)

    log, loads = Log(world), [Load.of(decks[0], rider) for rider in decks[0].riders()]
    planned = Playback(decks[0], plan_motion(Curve(corner, blend_radius=3), speed=3, loads=loads))
    plain = CFrameMover(decks[1], speed=3, max_acceleration=_PLAIN_LIMIT)
    plain.follow(lanes["a plain acceleration limit"])
    for name, deck, done in zip(lanes, decks, (planned.finished, plain.arrived), strict=True):
        slip = _watch_slip(world, deck.id, deck.riders())
        done.connect(lambda *_, name=name, slip=slip: log.note(f"{name}: its loads slipped {slip():.2f} mm"))
    return Scene(
        "A planned run against a plain acceleration limit",
        "Each deck has a tall box and a slippery crate. One follows the fastest plan that keeps them "
        "aboard. The other has a fixed limit that only just does. They finish at these times:",
        12.0,
        Camera((4, 5, 0), 24, 20, -48),
        log,
        {deck.id: name for deck, name in zip(decks, lanes, strict=True)},
    )


def waiter(world: World) -> Scene:
    """Two arms serve two cups each along one path: one plans for its cups, and the other ignores them."""
    panels, arms = {}, {}
    _block(world, (5.4, 2.6, 0.1), (1.2, 0.2, -0.05))
    for x, name in ((0.0, "plans for its cups"), (2.4, "ignores them")):
        arms[name] = _arm_with_cups(world, (x, 0.0, 0.0))
        panels[name] = Camera((x, 0.2, 0.6), 2.8, 180, -20)
    world.run(0.5)

    def serve(name: str, arm: KinematicBody, tray: KinematicBody) -> None:
        loads = [Load.of(tray, cup) for cup in tray.riders()] if name.startswith("plans") else []
        plan = plan_joints(arm, _SERVING, max_acceleration=30, tray=tray, loads=loads)
        slip = _watch_slip(world, tray.id, tray.riders())
        Playback(arm, None, joints=plan).finished.connect(
            lambda: log.note(f"the arm that {name}: they slipped {slip():,.2f} mm")
        )

    log = Log(world)
    for colour, (name, (arm, tray)) in zip((BLUE, _PLAIN), arms.items(), strict=True):
        view.paint(world.client, tray.id, colour)
        serve(name, arm, tray)
    return Scene(
        "An arm that serves cups, and one that ignores them",
        "Both arms take a tray with two cups along one path, as fast as their limits allow. Only one counts "
        "the cups among those limits. They finish at these times:",
        3.0,
        Camera((1.2, 0.2, 0.5), 4.5, 180, -25),
        log,
        {tray.id: name for name, (_, tray) in arms.items()},
        panels,
    )


def _arm_with_cups(world: World, at: Vec) -> tuple[KinematicBody, KinematicBody]:
    """Return a KUKA at the start of its run, and the tray that is welded to its last link."""
    arm = world.kinematic(world.load_urdf("kuka_iiwa/model.urdf", CFrame.angles(0, 0, math.pi / 2) + at))
    arm.teleport(arm.get_pivot(), joints=dict(enumerate(_SERVING[0])))
    place = np.add(bodies.pivot(world.client, arm.id, 6)[0], (0, 0, 0.06))
    tray = world.kinematic(_block(world, (0.3, 0.3, 0.02), CFrame(place)._pose[0], BLUE))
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


def _watch_slip(world: World, deck_id: int, riders: Sequence[int]) -> Callable[[], float]:
    """Return a function that tells the furthest that any of some riders has been from its place (mm)."""

    def places() -> np.ndarray:
        deck = world.get_pivot(deck_id)
        return np.array([deck.point_to_object_space(world.get_pivot(i).position) for i in riders])

    start, slips = places(), []
    world.stepped.connect(lambda dt: slips.append(np.linalg.norm(places() - start, axis=1).max()))
    return lambda: 1000 * float(max(slips))


SCENES: dict[str, Callable[[World], Scene]] = {
    scene.__name__: scene for scene in (platform, crossing, ferry, building, race, waiter)
}
