"""A user's own controllers, and controllers that come and go between a snapshot and its restore."""

import collections
import copy
import dataclasses
import gc
import inspect
import math
import pickle
import random
import sys
import threading
import types

import numpy as np
import pybullet as p
import pytest
from pybullet_utils.bullet_client import BulletClient
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers.core.state import RESERVED
from bulletmovers.world.options import own_attributes

PHASES = ["drive", "move", "follow", "act", "settle"]


class Bob(bm.Controller):
    def __init__(self, body):
        super().__init__(body.world, body)
        self.body, self.t, self.peaked = body, 0.0, bm.Signal()

    def tick(self, dt):
        self.t += dt
        self.body.pivot_to((1 - math.cos(self.t), 0, -0.1))
        if abs(self.t - 0.5) < dt / 2:
            self.peaked.fire()


class Holder(bm.Controller):
    def __init__(self, world, /, on_tick=None, phase="move", **attributes):
        super().__init__(world, phase=phase)
        vars(self).update(attributes, on_tick=on_tick)

    def tick(self, dt):
        if self.on_tick is not None:
            self.on_tick(self)


def test_it_carries_a_crate(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.5)
    Bob(deck)
    assert readings.max_slip(deck, [crate], 3) < 2e-5
    assert readings.position(world, deck.id)[0] == pytest.approx(1 - math.cos(3))


def test_the_phases_run_in_order_round_the_write_and_the_step(world):
    deck, seen = bodies.deck(world), []
    for phase in PHASES[::-1]:
        Holder(world, lambda _, phase=phase: seen.append((phase, *look())), phase)

    def look():
        return round(readings.velocity(world, deck.id)[0], 9), world.time

    deck.pivot_to((readings.DT, 0, -0.1))
    world.step()
    assert seen == [*((phase, 0, 0) for phase in PHASES[:3]), ("act", 1, 0), ("settle", 1, readings.DT)]


def test_sleep_wake_and_destroy(world):
    deck = bodies.deck(world)
    bob = Bob(deck)
    with pytest.raises(bm.BulletMoversError, match="already has a controller, a Bob"):
        bm.Spinner(deck, (0, 0, 1))
    for call, ticks in [(bob.sleep, 0), (bob.wake, 1), (bob.wake, 2), (bob.destroy, 2), (bob.wake, 2)]:
        call()
        world.step()
        assert bob.t == ticks * readings.DT
    bob.destroy()
    assert isinstance(bm.Spinner(deck, (0, 0, 1)), bm.Controller)


@pytest.mark.parametrize("call", ["sleep", "destroy"])
def test_one_that_is_stopped_earlier_in_the_tick_gets_no_tick(world, call):
    Holder(world, lambda _: getattr(later, call)())
    later = Bob(bodies.deck(world))
    world.step()
    assert later.t == 0


@pytest.mark.parametrize("end", ["release", "remove", "clear", "close"])
def test_it_is_destroyed_with_its_body_or_world(world, end):
    class Noting(Bob):
        def destroy(self):  # and forgets to call the base's
            ends.append(self)

    deck, ends = bodies.deck(world), []
    bob = Noting(deck)
    if end == "remove":
        p.removeBody(deck.id, world.client)
        with pytest.raises(bm.StaleBodyError):
            world.step()
    else:
        {"release": deck.release, "clear": world.clear_controllers, "close": world.close}[end]()
    world.close()
    assert ends == [bob]


def test_destroy_drops_the_handlers_of_its_own_signals_alone(world):
    deck, bus = bodies.deck(world), bm.Signal()
    bob = Bob(deck)
    bob.bus, bob.borrowed = bus, deck.boarded
    heard = [readings.record(signal) for signal in (bob.peaked, bus, deck.boarded)]
    bob.destroy()
    for signal in (bob.peaked, bus, deck.boarded):
        signal.fire(1)
    assert heard == [[], [1], [1]]


def test_it_reserves_only_its_methods(world):
    methods = {name for name in dir(bm.Controller) if not name.startswith(("__", "_Controller__"))}
    assert methods == {"tick", "sleep", "wake", "destroy", "save_state", "load_state"}
    assert list(inspect.signature(bm.Controller).parameters) == ["world", "body", "phase"]
    names = ["world", "body", "phase", "_world", "_task", "_destroyed", "_state"]
    holder = Holder(world, lambda self: setattr(self, "phase", self.phase + 1))
    vars(holder).update(dict.fromkeys(names, 0))
    snapshot = world.snapshot()
    world.step(2)
    assert holder.phase == 2
    world.restore(snapshot)
    assert holder.phase == 0


@pytest.mark.parametrize("slots", [False, True])
def test_a_dataclass_may_be_one(world, slots):
    @dataclasses.dataclass(slots=slots)
    class Counter(bm.Controller):
        count: int = 0

        def __post_init__(self):
            bm.Controller.__init__(self, world)

        def tick(self, dt):
            self.count += 1

    twins = Counter(), Counter()
    snapshot = world.snapshot()
    twins[0].destroy()
    world.step()
    assert [twin.count for twin in twins] == [0, 1]
    world.restore(snapshot)
    world.step(3)
    assert [twin.count for twin in twins] == [3, 3]


def test_what_is_refused(world):
    class Forgetful(bm.Controller):
        def __init__(self):
            pass

    with pytest.raises(ValueError, match="phase must be one of 'drive'"):
        bm.Controller(world, phase="late")
    with bm.World() as other, pytest.raises(ValueError, match="another world"):
        bm.Controller(other, bodies.deck(world))
    with pytest.raises(TypeError, match="world must be a World"):
        bm.Controller(None)
    with pytest.raises(bm.BulletMoversError, match="super"):
        Forgetful().wake()


def test_attributes_are_restored_at_any_depth_and_any_number_of_times(world):
    def churn(self):
        self.deep["rows"][0][0] += self.numpy.normal() + self.python.random() + self.gauss()
        self.queue.append(self.draw())
        self.latest = self.deep["rows"][0][0]

    numpy, python, row = np.random.default_rng(1), random.Random(2), np.zeros(2)
    holder = Holder(
        world, churn, numpy=numpy, python=python, gauss=numpy.normal, draw=python.random,
        deep={"rows": [row]}, same_row=row, queue=collections.deque(maxlen=2),
    )  # fmt: skip
    snapshot, runs = world.snapshot(), []
    assert holder.same_row is row  # taking one changes nothing
    for _ in range(3):
        assert not hasattr(holder, "latest")
        world.step(5)
        runs.append((holder.latest, holder.same_row[0], list(holder.queue)))
        world.restore(snapshot)
    assert runs[0] == runs[1] == runs[2]
    assert runs[0][0] == runs[0][1] != 0


def test_a_nested_built_in_method_goes_with_its_object_or_is_refused(world):
    python = random.Random(2)
    holder = Holder(world, lambda self: None, python=python, draws=(python.random,))
    if sys.version_info >= (3, 14):
        with pytest.raises(bm.BulletMoversError, match=r"Holder\.draws .* built-in method Random\.random"):
            world.snapshot()
    else:
        world.restore(world.snapshot())
        assert holder.draws[0].__self__ is holder.python is not python


def test_what_is_kept_by_reference(world):
    @dataclasses.dataclass
    class Box:
        things: list

    host, log, deck = BulletClient(p.DIRECT), [], bodies.deck(world)
    things = [
        world,
        deck,
        Bob(deck),
        bm.Signal(),
        p,
        np,
        math.sin,
        readings.boom,
        lambda: 1,
        log.append,
        host,
        Box,
    ]
    holder = Holder(world, nested={"a": (Box(list(things)),)}, array=np.array([deck, host], dtype=object))
    snapshot = world.snapshot()
    world.restore(snapshot)
    del snapshot
    gc.collect()
    assert all(a is b for a, b in zip(holder.nested["a"][0].things, things, strict=True))
    assert list(holder.array) == [deck, host]
    assert host.isConnected()


def test_an_attribute_that_cannot_be_copied_is_named(world):
    crate = bodies.crate(world)
    Holder(world, fine=1, guards=[threading.Lock()])
    with pytest.raises(bm.BulletMoversError, match=r"Holder\.guards.*save_state"):
        world.snapshot()
    assert readings.position(world, crate) == pytest.approx((1, 0, 0.2))


def test_state_of_ones_own(world):
    class Careful(Bob):
        def save_state(self):
            return self.t

        def load_state(self, state):
            self.t = state

    bob = Careful(bodies.deck(world))
    bob.lock = threading.Lock()
    snapshot = world.snapshot()
    world.run(1)
    world.restore(snapshot)
    assert bob.t == 0


def test_the_pivots_and_connections_that_it_holds_are_restored(world):
    heard, camera = [], bm.Pivot()
    holder = Holder(world, camera=camera, first=world.stepped.once(lambda dt: heard.append("first")))
    world.stepped.connect(lambda dt: heard.append("other"))
    snapshot = world.snapshot()
    for _ in range(2):
        camera.pivot_to(camera.get_pivot() + (1, 0, 0))
        holder.late = world.stepped.connect(lambda dt: heard.append("late"))
        world.step()
        world.restore(snapshot)
    assert heard == ["first", "other", "late"] * 2
    assert camera.get_pivot() == bm.CFrame()


def test_a_users_attributes_on_a_built_in_controller(world):
    platform = bm.MovingPlatform(bodies.deck(world), [(1, 0, 0)])
    platform.visits = types.SimpleNamespace(stops=[0])
    snapshot = world.snapshot()
    platform.visits.stops.append(1)
    platform.name = "late"
    world.restore(snapshot)
    assert (platform.visits.stops, hasattr(platform, "name")) == ([0], False)


def test_a_subclass_of_a_built_in_controller_may_save_only_what_it_added(world):
    class Lift(bm.MovingPlatform):
        trips, game = 0, None

        def save_state(self):
            return self.trips

        def load_state(self, state):
            self.trips = state

    lift = Lift(deck := bodies.deck(world), [(5, 0, 0)])
    lift.game = game = threading.Lock()
    world.run(0.5)
    snapshot = world.snapshot()
    world.run(0.5)
    first, lift.trips, lift.speed = deck.get_pivot(), 1, 0
    world.restore(snapshot)
    world.run(0.5)
    assert (deck.get_pivot(), lift.trips, lift.game) == (first, 0, game)


def walk(mover):
    mover.follow([(0.3, 0, 0), (0.6, 0, 0)])
    return mover


MAKERS = {
    "user": lambda s: Bob(s.deck),
    "platform": lambda s: bm.MovingPlatform(s.deck, [(0.1, 0, -0.1)], on_crush="stop"),
    "mover": lambda s: walk(bm.CFrameMover(s.deck, speed=1, max_acceleration=2)),
    "spinner": lambda s: bm.Spinner(s.deck, (0, 0, 1)),
    "playback": lambda s: motions.play(s.deck, motions.six_dof),
    "weld": lambda s: bm.Weld(s.world, s.crate, s.fixed),
    "kinematic weld": lambda s: bm.Weld(s.world, s.car, s.deck),
    "motor": lambda s: bm.Motor6D(s.world, s.deck, s.crate, desired_angle=1),
    "vehicle": lambda s: walk(bm.Vehicle(s.world, s.car)),
    "agent": lambda s: bm.MovementAgent.from_body(s.world, s.crate),
    "walker": lambda s: walk(bm.AgentMover(s.agent)),
    "driver": lambda s: bm.DirectlyTo(s.world, (0, 2, 0), 2, vehicle=s.ghost),
}


class Scene:
    def __init__(self, world):
        self.world, self.deck = world, bodies.deck(world)
        self.crate = world.load_urdf("crate.urdf", (1, 0, 0.5))
        self.fixed = world.load_urdf("crate.urdf", (1, 0, 1.5), useFixedBase=True)
        self.car = world.load_urdf("car.urdf", (-1.5, 1.5, 0.4))
        self.agent, self.ghost = bm.MovementAgent(world, (0, -2, 0)), bm.CFrameMover(bm.Pivot(), world=world)
        p.resetBaseVelocity(self.car, (1, 0, 0), (0, 0, 0.3), world.client)
        self.log = []
        self.listen(self.ghost)
        world.step(5)

    def listen(self, owner):
        for name in ("arrived", "step_reached", "stop_reached", "peaked"):
            if hasattr(owner, name):
                getattr(owner, name).connect(lambda *args: self.log.append((self.world.time, args)))
        return owner

    def run(self):
        self.log.clear()
        self.world.run(1)
        poses = [readings.pose(self.world, i) for i in range(p.getNumBodies(self.world.client))]
        return poses, self.ghost.get_pivot(), self.agent.ground, list(self.log)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", MAKERS)
def test_restore_destroys_a_newcomer_silently_and_without_trace(world, kind):
    scene = Scene(world)
    snapshot = world.snapshot()
    without = scene.run()
    runs = []
    for _ in range(2):
        world.restore(snapshot)
        newcomer = scene.listen(MAKERS[kind](scene))
        world.step(20)
        runs.append(scene.run())
        world.restore(snapshot)
        assert scene.log == runs[-1][-1]
        newcomer.wake()
        assert scene.run() == without
    assert runs[0] == runs[1] != without


@pytest.mark.parametrize("end", ["destroy", "clear"])
@pytest.mark.parametrize("kind", MAKERS)
def test_restore_revives_with_the_handlers(world, kind, end):
    scene = Scene(world)
    controller = scene.listen(MAKERS[kind](scene))
    world.player = scene.ghost
    world.step(5)
    snapshot = world.snapshot()
    first = scene.run()
    world.restore(snapshot)
    controller.destroy() if end == "destroy" else world.clear_controllers()
    world.step(20)
    world.restore(snapshot)
    assert scene.run() == first
    assert world.player is scene.ghost


def test_a_handler_that_was_disconnected_after_the_destroy_stays_so(world):
    bob, heard = Bob(bodies.deck(world)), []
    connections = [bob.peaked.connect(lambda name=name: heard.append(name)) for name in "abc"]
    snapshot = world.snapshot()
    bob.destroy()
    connections[1].disconnect()
    world.restore(snapshot)
    world.run(1)
    assert heard == ["a", "c"]


def test_a_load_state_that_raises_loses_nothing_else(world):
    class Broken(bm.Controller):
        load_state = readings.boom

    Broken(world)
    bob = Bob(bodies.deck(world))
    snapshot = world.snapshot()
    world.run(1)
    with pytest.raises(ZeroDivisionError):
        world.restore(snapshot)
    assert (world.time, bob.t) == (0, 0)


@pytest.mark.parametrize("kind", sorted(MAKERS.keys() - {"user"}))
def test_a_built_in_controller_declares_all_of_its_state(world, kind):
    scene = Scene(world)
    controller = MAKERS[kind](scene)
    scene.run()
    assert {name for name in vars(controller) if not name.startswith(RESERVED)} == own_attributes(controller)


def copies_of(state):
    return state, copy.deepcopy(state), pickle.loads(pickle.dumps(state))


@pytest.mark.parametrize(
    "make", [Bob, lambda deck: bm.MovingPlatform(deck, [(5, 0, 0)])], ids=["own", "built in"]
)
def test_a_state_that_is_bound_to_another_world_is_refused_and_changes_nothing(world, make):
    first = make(bodies.deck(world))
    world.run(0.5)
    with bm.World() as other, bm.World() as twin:
        decks = bodies.deck(other), bodies.deck(twin)
        second, _ = map(make, decks)
        for state in copies_of(first.save_state()):
            with pytest.raises(ValueError, match=r"state.*(another world|this very MovingPlatform)"):
                second.load_state(state)
        other.run(0.5), twin.run(0.5)
        assert decks[0].get_pivot() == decks[1].get_pivot() != bm.CFrame((0, 0, -0.1))


def test_a_state_of_plain_values_loads_anywhere(world):
    first = Holder(world, score=3, route=[bm.CFrame((1, 2, 3))])
    with bm.World() as other:
        for state in copies_of(first.save_state()):
            second = Holder(other, score=0)
            second.load_state(state)
            assert (second.score, second.route) == (3, first.route)
