"""Random programs that demand exact replays. test_replays.py runs a few, and benchmarks/replays.py many.

A round has a history of any calls, then a snapshot, then a script of calls that leave the bodies in place.
After a detour and a restore the script runs again, and all that can be observed must be the same.

`hand_over` uses the same calls to try world states.
"""

import functools
import json
import math
import random

import numpy as np
import pybullet as p

import bulletmovers as bm
from bulletmovers import CFrame
from scenes import bodies, motions, readings

ROUNDS = 10
MOST_BODIES = 14
SIGNALS = ("arrived", "step_reached", "stop_reached", "finished", "boarded", "left", "crushed", "meddled")
SIGNALS += ("landed", "touched", "snapped", "entered")
READINGS = ("ground", "calls", "acceleration", "distance", "yaw", "ground_normal", "tension")
OPTIONS = {
    "speed": [0, 1, 6],
    "max_acceleration": [2, 40],
    "dwell": [0, 0.1],
    "on_crush": [None, "stop", "reverse"],
    "angular_velocity": [(0, 0, 0), (0, 0, 2), (0.3, 0, 1)],
    "target": [(0, 3, 0), (4, 0, 0)],
    "desired_angle": [-1, 2],
    "enabled": [False, True],
    "input": [(0, 0), (0.2, 0), (-0.1, 0.1)],
    "impulse": [(0, 0, 3)],
    "yaw": [1, -2],
    "air_friction": [None, 0],
    "strength": [None, 5],
    **{
        name: [False, True]
        for name in ("lock_to_navmesh", "presses_ground", "snap_to_ground", "turns", "can_reverse")
    },
}


@functools.cache
def circuit(deck_id):
    """Each deck has its own, as a ray cannot choose between two decks in the very same place."""
    points = np.array([(0, 0, 0), (1, 0, 0.2), (1, 1, 0)]) + 0.01 * deck_id
    curve = bm.Curve(points, closed=True, blend_radius=0.4)
    return curve, bm.plan_motion(curve, speed=4, max_acceleration=9)


class Meddler(bm.Controller, portable=True):
    """A user's controller, with state of many kinds and a handler that gives orders."""

    def __init__(self, body, phase, seed):
        self.body, self.home, self.meddled = body, body.get_pivot(), bm.Signal()
        self.random, self.memory = np.random.default_rng(seed), {"offset": np.zeros(3), "boarded": []}
        super().__init__(body.world, body, phase=phase)
        self.connection = body.boarded.connect(self.board)

    def get_state(self):
        memory = self.memory
        return [self.random.bit_generator.state, memory["offset"].tolist(), memory["boarded"]]

    def set_state(self, state):
        self.random.bit_generator.state = state[0]
        self.memory = {"offset": np.array(state[1]), "boarded": state[2]}

    def board(self, body_id):
        self.memory["boarded"].append(body_id)
        self.wake()

    def tick(self, dt):
        self.memory["offset"] += self.random.normal(size=3) * dt * (0.1 + len(self.memory["boarded"]))
        self.body.pivot_to(self.home + self.memory["offset"])
        if self.random.random() < 0.02:
            self.meddled.fire()
            self.random.choice([self.sleep, self.destroy, readings.boom])()

    def destroy(self):
        self.connection.disconnect()
        super().destroy()


class Program:
    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.decks, self.controllers, self.log, self.calls = [], [], [], 0
        self.mesh = bm.Navmesh.from_polygon([(-3, -3), (3, -3), (3, 3), (-3, 3)])
        world.add_box((99, 99, 1), (0, 0, -1.5), mass=0)
        self.cars, self.sleepers, self.machines = set(), set(), []
        for call in (self.add_deck, self.add_deck, self.add_agent):
            self.call(call)

    def play_round(self):
        """Returns the first difference between the script's two runs, or None."""
        for _ in range(self.random.randrange(12)):
            self.call(self.random.choice(self.anything()))
        snapshot, known = self.world.snapshot(), (list(self.decks), list(self.controllers))
        seed, length = self.random.random(), self.random.randrange(4, 24)
        first = self.run_script(seed, length)
        for _ in range(self.random.randrange(6)):
            self.call(self.random.choice([*self.harmless(), self.come_and_go, self.nested_snapshot]))
        self.log.clear()
        self.world.restore(snapshot)
        if self.log:
            return f"restore fired {self.log}"
        self.decks, self.controllers = known
        second = self.run_script(seed, length)
        for (call, was), (_, now) in zip(first, second, strict=True):
            for key in was:
                if was[key] != now.get(key):
                    return f"after {call}, {key!r} was {was[key]} and then {now.get(key)}"
        return None

    def run_script(self, seed, length):
        outer, self.random = self.random, random.Random(seed)
        self.log.clear()
        seen = [("start", self.observe())]
        for _ in range(length):
            call = self.random.choice(self.harmless())
            self.call(call)
            seen.append((call.__name__, self.observe()))
        self.random = outer
        return seen

    def call(self, call):
        """What a handler raised, and the library's own refusals, leave the world usable."""
        self.calls += 1
        try:
            call()
        except (ZeroDivisionError, bm.BulletMoversError) as error:
            self.log.append(repr(error))
        except ValueError as error:
            if "that is a cycle" not in str(error):
                raise

    def observe(self):
        client, seen = self.world.client, {"time": self.world.time, "log": list(self.log)}
        self.log.clear()
        for i in self.ids():
            joints = [p.getJointState(i, j, client)[:2] for j in range(p.getNumJoints(i, client))]
            seen[i] = p.getBasePositionAndOrientation(i, client), p.getBaseVelocity(i, client), joints
        for number, deck in enumerate(self.decks):
            try:
                seen["riders", number] = (
                    deck.riders(),
                    deck.get_pivot(),
                    deck.forecast(0.3),
                    list(deck.acceleration_at((1, 2, 3))),
                )
            except bm.BulletMoversError:
                seen["riders", number] = None
        for number, controller in enumerate(self.controllers):
            seen["controller", number] = [
                np.array(getattr(controller, name, None)).tolist() for name in READINGS
            ]
        return seen

    def harmless(self):
        """The calls after which a restore is allowed."""
        return [self.step] * 4 + [self.add_controller, self.order, self.order, self.move_deck, self.destroy]

    def anything(self):
        return self.harmless() + [self.add_deck, self.add_body, self.add_agent, self.remove, self.change_kind]

    def ids(self):
        client = self.world.client
        return sorted(p.getBodyUniqueId(i, client) for i in range(p.getNumBodies(client)))

    def point(self):
        return tuple(self.random.uniform(-size, size) for size in (3, 3, 0.5))

    def pose(self):
        tilt = self.random.choice([0, 0, 0.2])
        return CFrame.from_orientation(tilt, 0, self.random.uniform(-3, 3)) + self.point()

    def listen(self, owner, group):
        group.append(owner)
        label = type(owner).__name__, self.world.time
        for name in SIGNALS:
            if hasattr(owner, name):
                getattr(owner, name).connect(
                    lambda *args, name=name: self.log.append((self.world.time, label, name, args))
                )
        del group[:-12]
        return owner

    def on_a_deck(self, height):
        offset = self.random.uniform(-0.7, 0.7), self.random.uniform(-0.7, 0.7), 0.1 + height
        return self.random.choice(self.decks).get_pivot() * offset

    def step(self):
        for _ in range(self.random.choice([1, 1, 3, 12, 30])):
            try:
                self.world.step()
            except (ZeroDivisionError, bm.BulletMoversError) as error:
                self.log.append(repr(error))

    def add_deck(self):
        if len(self.ids()) < MOST_BODIES and self.random.random() < 0.15:
            self.machines.append(machine := self.listen(bodies.machine(self.world), self.decks))
            machine.teleport(self.point(), joints={})
            self.world.add_box((0.4, 0.4, 0.4), machine.get_pivot() * (1, 0, 1.2))
        elif len(self.ids()) < MOST_BODIES:
            body_id = self.world.add_box((2, 2, 0.2), self.point(), mass=self.random.choice([0, 50]))
            deck = self.listen(self.world.kinematic(body_id), self.decks)
            self.world.add_box((0.4, 0.4, 0.4), deck.get_pivot() * (0.5, 0.5, 0.3))

    def add_body(self):
        if len(self.ids()) >= MOST_BODIES:
            return
        world, at = self.world, self.on_a_deck(0.2)
        kind = self.random.choice(["crate", "maximal", "sleeper", "car", "fixed"])
        if kind == "car":
            self.cars.add(world.load_urdf("car.urdf", at))
            return
        options = {"useMaximalCoordinates": kind == "maximal", "useFixedBase": kind == "fixed"}
        flags = p.URDF_ENABLE_SLEEPING * (kind == "sleeper")
        body_id = world.load_urdf("crate.urdf", at, flags=flags, **options)
        self.sleepers |= {body_id} if flags else set()

    def add_agent(self):
        if len(self.ids()) < MOST_BODIES:
            agent = bm.MovementAgent(self.world, self.on_a_deck(0), navmeshes=[self.mesh])
            self.listen(agent, self.controllers)

    def remove(self):
        if others := self.ids()[1:]:
            p.removeBody(body_id := self.random.choice(others), self.world.client)
            for group in (self.cars, self.sleepers):
                group.discard(body_id)

    def change_kind(self):
        if self.random.random() < 0.6:
            self.random.choice(self.decks).release()
        elif (deck := self.world.kinematic(self.random.choice(self.ids()))) not in self.decks and deck.id:
            self.listen(deck, self.decks)

    def come_and_go(self):
        body_id = self.world.add_box((0.4, 0.4, 0.4), self.on_a_deck(0.2))
        self.step()
        p.removeBody(body_id, self.world.client)

    def nested_snapshot(self):
        snapshot = self.world.snapshot()
        self.step()
        self.world.restore(snapshot)

    def add_controller(self):
        world, choose = self.world, self.random.choice
        deck, a, b = choose(self.decks), choose(self.ids()), choose(self.ids()[1:] or [0])
        limit, home, rate = choose([None, 3, 40]), deck.get_pivot(), self.random.uniform(1, 4)
        parent = choose([None, None, choose(self.decks)])
        keys = {0: home, 0.3: home, 0.3 + rate: self.pose(), 6: self.point()}
        makers = [
            lambda: bm.MovingPlatform(
                deck,
                [self.pose(), self.point()],
                max_acceleration=limit,
                max_jerk=limit and choose([None, 50]),
                mode=choose(["loop", "call"]),
                on_crush=choose([None, "reverse"]),
                dwell=choose([0, 0.3]),
                relative_to=parent,
            ),
            lambda: bm.CFrameMover(deck, speed=4, max_acceleration=limit),
            lambda: bm.CFrameMover(bm.Pivot(), world=world),
            lambda: bm.Spinner(deck, (0, 0, rate), relative_to=parent),
            lambda: bm.Playback(deck, bm.Keyframes(keys), loop=choose([False, True]), relative_to=parent),
            lambda: bm.Zone(world, (2, 2, 2), self.point(), part=choose([None, a])),
            lambda: bm.Playback(deck, lambda t: home * motions.six_dof(rate * t)),
            lambda: bm.CurveFollower(
                deck,
                circuit(deck.id)[0],
                speed=4,
                max_acceleration=9,
                mode=choose(["once", "loop", "ping_pong"]),
                relative_to=parent,
            ),
            lambda: bm.Playback(deck, circuit(deck.id)[1], loop=True),
            lambda: Meddler(deck, choose(["drive", "move", "follow", "act", "settle"]), int(1000 * rate)),
            lambda: bm.Navigator(world, self.mesh),
            lambda: bm.Imu(bm.Attachment(world, a, (1, 0, 0))),
            lambda: bm.Weld(world, a, b),
            lambda: bm.Motor6D(world, a, b, c0=CFrame((0, 0, 1)), desired_angle=rate),
        ]
        if a != b:
            ends = bm.Attachment(world, a, (0.1, 0, 0.3)), bm.Attachment(world, b, (0, 0.1, 0.2))
            makers.append(lambda: bm.Rope(*ends, strength=choose([None, 30])))
        if b not in self.sleepers | self.cars:  # an agent never sleeps again
            makers.append(lambda: bm.MovementAgent.from_body(world, b))
        if deck in self.machines:
            makers += [lambda: bm.Playback(deck, None, joints=lambda t: motions.work(rate * t))] * 4
        if self.cars:
            makers.append(lambda: bm.Vehicle(world, choose(sorted(self.cars)), speed=2))
        if agents := [each for each in self.controllers if isinstance(each, bm.MovementAgent)]:
            makers += [lambda: bm.AgentMover(choose(agents))] * 2
        if movers := [each for each in self.controllers if hasattr(each, "follow")]:
            makers.append(lambda: bm.DirectlyTo(world, self.point(), 3, vehicle=choose(movers)))
        self.listen(choose(makers)(), self.controllers)

    def order(self):
        if not self.controllers:
            return
        controller, choose = self.random.choice(self.controllers), self.random.choice
        navigators = [each for each in self.controllers if isinstance(each, bm.Navigator)]
        if navigators and isinstance(controller, (bm.AgentMover, bm.Vehicle)) and self.random.random() < 0.6:
            trip = choose(navigators).send(controller, self.point(), timeout=choose([None, 0.1]))
            trip.arrived.connect(lambda reached: self.log.append((self.world.time, trip.state, trip.reason)))
            return
        arguments = {
            "add_obstacle": (choose(self.ids()),),
            "follow": ([self.point() for _ in range(self.random.randrange(4))],),
            "go_to": (choose([0, 1]),),
            "teleport": (self.point(),),
            "face": (self.point(),),
            **dict.fromkeys(["stop", "pause", "resume", "reset", "sleep", "wake", "wake"], ()),
        }
        names = [name for name in (*arguments, "follow", "follow", *OPTIONS) if hasattr(controller, name)]
        if not isinstance(controller, bm.DirectlyTo) and "target" in names:
            names.remove("target")
        if isinstance(controller, bm.Imu) and "angular_velocity" in names:
            names.remove("angular_velocity")
        if isinstance(controller, bm.CurveFollower):
            names.remove("max_acceleration")
        name = choose(names)
        if name in OPTIONS:
            setattr(controller, name, choose(OPTIONS[name]))
        elif name == "go_to":
            controller.go_to(*arguments[name], interrupt=choose([False, True]))
        elif name == "follow":
            controller.follow(*arguments[name], relative_to=choose([None, choose(self.decks)]))
        else:
            getattr(controller, name)(*arguments[name])

    def move_deck(self):
        deck = self.random.choice(self.decks)
        self.random.choice(
            [
                lambda: deck.teleport(self.pose(), carry=self.random.random() < 0.7),
                lambda: deck.pivot_to(deck.get_pivot() + (0.004, 0, 0)),
                lambda: deck.pivot_to(self.pose()),
                lambda: (
                    deck in self.machines and deck.teleport(self.pose(), joints=motions.work(self.world.time))
                ),
                lambda: setattr(deck, "surface_velocity", (self.random.choice([0, 1]), 0, 0)),
                lambda: setattr(deck, "anchor", not deck.anchor),
                lambda: setattr(deck, "one_way", not deck.one_way),
                lambda: (
                    (other := self.random.choice(self.ids())) != deck.id
                    and self.world.set_collision(deck, other, self.random.random() < 0.5)
                ),
            ]
        )()

    def destroy(self):
        if self.random.random() < 0.05:
            self.world.clear_controllers()
        elif self.controllers:
            self.random.choice(self.controllers).destroy()


TOLERANCES = {"kinematic": 1e-6, "rider": 0.001, "walker": 0.02}


def hand_over(seed, seconds):
    """Load one world's state into a twin that has gone another way, and run both.

    Returns the kinds of its controllers, and the kind and the error (m) of each body that is judged. Those
    are the riders that keep their places, the kinematic bodies and the walkers. These scenes are violent, so
    in a third twin all loose bodies are lifted by 0.2 mm. A body that this changes is left out, as is a
    crushed one.
    """
    with bm.World() as source, bm.World() as target, bm.World() as nudged:
        _, second, third = programs = [_with_history(world, seed) for world in (source, target, nudged)]
        state = json.loads(json.dumps(source.get_state(), allow_nan=False))
        for _ in range(12):
            second.call(second.random.choice([second.step, second.order, second.move_deck]))
        kinds = [controller["kind"] for controller in state["controllers"]]
        if kinds != [controller["kind"] for controller in target.get_state()["controllers"]]:
            return [], []  # a Meddler has destroyed itself
        second.log.clear()
        target.set_state(state)
        assert not second.log
        judged = {each["bodies"][0]: "walker" for each in state["controllers"] if each["kind"] in _WALKERS}
        judged |= {body["id"]: "kinematic" for body in state["bodies"] if body["kinematic"]}
        rides = [
            (body["id"], i) for body in state["bodies"] for i in (body["kinematic"] or {}).get("riders", ())
        ]
        places = {ride: _place(source, *ride) for ride in rides if ride[1] not in judged}
        _nudge(nudged, [i for i in third.ids()[1:] if judged.get(i) != "kinematic"])
        crushed = set()
        for _ in range(round(seconds / readings.DT)):
            for program in programs:
                program.call(program.world.step)
            crushed |= {
                c[i]
                for c in p.getContactPoints(physicsClientId=source.client)
                if c[8] < -0.01
                for i in (1, 2)
            }
        judged |= {
            ride[1]: "rider" for ride, at in places.items() if math.dist(_place(source, *ride), at) < 0.001
        }
        errors = []
        for i, kind in judged.items():
            here, there, near = (
                readings.pose(world, i) * (0.2, 0.2, 0.2) for world in (source, target, nudged)
            )
            if math.dist(here, near) < 0.2 * TOLERANCES[kind] and (kind == "kinematic" or i not in crushed):
                errors.append((kind, math.dist(here, there)))
        return kinds, errors


def _with_history(world, seed):
    program = Program(world, seed)
    calls = [*program.anything(), *[program.add_controller, program.order] * 3]
    for _ in range(60):
        program.call(program.random.choice(calls))
    program.call(program.step)
    return program


def _place(world, deck_id, rider):
    return readings.pose(world, deck_id).point_to_object_space(readings.position(world, rider))


_WALKERS = ("MovementAgent", "Vehicle")


def _nudge(world, ids):
    for i in ids:
        (position, turn), velocity = (
            f(i, world.client) for f in (p.getBasePositionAndOrientation, p.getBaseVelocity)
        )
        p.resetBasePositionAndOrientation(i, np.add(position, (0, 0, 2e-4)), turn, world.client)
        p.resetBaseVelocity(i, *velocity, world.client)
        p.setCollisionFilterPair(i, i, -1, -1, 0, world.client)  # which drops its contacts


def play(seed):
    """The number of calls that a program made, and the differences of its rounds."""
    with bm.World() as world:
        program = Program(world, seed)
        differences = [program.play_round() for _ in range(ROUNDS)]
        assert all(math.isfinite(x) for i in program.ids() for x in readings.position(world, i))
        return program.calls, list(filter(None, differences))
