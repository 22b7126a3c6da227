"""Random mixes of everything that a program can do to a world."""

import contextlib
import itertools

import numpy as np
import pybullet as p
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from scenes import bodies, readings

import bulletmovers as bm

points = st.tuples(*[st.integers(-20, 20).map(lambda n: n / 10)] * 3)
paths = st.lists(points, max_size=3)
picks = st.integers(0, 11)


class Handle:
    """A mover, and a count of its paths that have had no `arrived` yet."""

    def __init__(self, mover):
        self.mover, self.open = mover, 0
        mover.arrived.connect(self.ended)

    def ended(self, reached):
        self.open -= 1
        assert self.open >= 0, "a path got two arrivals"

    def follow(self, path):
        self.open += not self.mover._task.destroyed
        self.mover.follow(path)


class Program(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = bm.World()
        self.handles, self.welds, self.decks, self.saved = [], [], [], None
        bodies.box(self.world, (99, 99, 1), (0, 0, -4))
        for kind in ("plain", "limited", "idle", "agent"):
            self.add(kind, (3 * len(self.decks), 0, 0))

    def teardown(self):
        with self.allowed():
            self.world.clear_controllers()
        assert [handle.open for handle in self.handles] == [0] * len(self.handles)
        self.world.close()

    def allowed(self):
        """What a handler raised, and the library's own refusals, leave the world usable."""
        return contextlib.suppress(ZeroDivisionError, bm.BulletMoversError)

    def handle(self, pick):
        return self.handles[pick % len(self.handles)]

    def ids(self):
        return [p.getBodyUniqueId(i, self.world.client) for i in range(p.getNumBodies(self.world.client))]

    @rule(kind=st.sampled_from(["plain", "limited", "idle", "agent"]), at=points)
    def add(self, kind, at):
        if kind == "agent":
            self.handles.append(Handle(bm.AgentMover(bm.MovementAgent(self.world, at))))
            return
        self.decks.append(deck := bodies.deck(self.world, (2, 2, 0.2), at))
        bodies.crate(self.world, np.add(at, (0, 0, 0.2)))
        if kind != "idle":
            limit = 40 if kind == "limited" else None
            self.handles.append(Handle(bm.CFrameMover(deck, speed=4, max_acceleration=limit)))

    @rule(pick=picks, path=paths)
    def follow(self, pick, path):
        with self.allowed():
            self.handle(pick).follow(path)

    @rule(pick=picks, call=st.sampled_from(["stop", "stop", "destroy"]))
    def end(self, pick, call):
        with self.allowed():
            getattr(self.handle(pick).mover, call)()

    @rule(pick=picks, to=points, carry=st.booleans())
    def teleport(self, pick, to, carry):
        with self.allowed():
            self.decks[pick % len(self.decks)].teleport(bm.CFrame.angles(0, 0, to[0]) + to, carry=carry)

    @rule(pick=picks)
    def remove_body(self, pick):
        if ids := self.ids():
            p.removeBody(ids[pick % len(ids)], self.world.client)

    @rule(a=picks, b=picks)
    def weld(self, a, b):
        if ids := self.ids():
            with self.allowed():
                self.welds.append(bm.Weld(self.world, ids[a % len(ids)], ids[b % len(ids)]))

    @precondition(lambda self: self.welds)
    @rule(pick=picks, destroy=st.booleans())
    def change_weld(self, pick, destroy):
        weld = self.welds[pick % len(self.welds)]
        with self.allowed():
            weld.destroy() if destroy else setattr(weld, "enabled", not weld.enabled)

    @rule(
        pick=picks,
        signal=st.sampled_from(["arrived", "step_reached", "heartbeat", "stepped"]),
        path=paths,
        action=picks,
    )
    def meddle(self, pick, signal, path, action):
        handle = self.handle(pick)
        actions = [readings.boom, lambda: handle.follow(path), handle.mover.stop, handle.mover.destroy]
        getattr(handle.mover if hasattr(handle.mover, signal) else self.world, signal).once(
            lambda *_: actions[action % len(actions)]()
        )

    @rule()
    def snapshot(self):
        self.saved = self.world.snapshot(), [handle.open for handle in self.handles]

    @precondition(lambda self: self.saved)
    @rule()
    def restore(self):
        with contextlib.suppress(bm.BulletMoversError):
            self.world.restore(self.saved[0])
            for handle, count in itertools.zip_longest(self.handles, self.saved[1], fillvalue=0):
                handle.open = count * (not handle.mover._task.destroyed)

    @rule(ticks=st.sampled_from([1, 3, 30]))
    def step(self, ticks):
        for _ in range(ticks):
            with self.allowed():
                self.world.step()

    @rule()
    def stopped_bodies_stay_put(self):
        self.step(1)  # lets the world's one-off handlers run
        for _ in range(4):  # and a handler may start a path as another ends
            for pick in range(len(self.handles)):
                self.end(pick, "stop")
            self.step(15)
        if any(handle.mover.is_moving() for handle in self.handles):
            return
        welded = {weld.part1 for weld in self.welds if weld.enabled}
        still = [
            deck.id
            for deck in self.decks
            if self.world._subsystems.poses.find(deck.id) is deck._deck and deck.id not in welded
        ]
        before = [readings.pose(self.world, body_id) for body_id in still]
        self.step(10)
        for body_id, pose in zip(still, before, strict=True):
            assert readings.pose(self.world, body_id).is_close(pose, 1e-12)
        assert not any(handle.open for handle in self.handles)

    @invariant()
    def the_engine_is_finite(self):
        for body_id in self.ids():
            state = p.getBasePositionAndOrientation(body_id, self.world.client) + p.getBaseVelocity(
                body_id, self.world.client
            )
            assert np.isfinite(np.concatenate(state)).all()

    @invariant()
    def a_path_under_way_has_not_arrived(self):
        for handle in self.handles:
            assert handle.open >= handle.mover.is_moving()


TestProgram = Program.TestCase
TestProgram.settings = settings(max_examples=60, stateful_step_count=40)
