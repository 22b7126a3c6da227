"""World: a PyBullet client, and the tick that makes scripted motion physical."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from bulletmovers.bullet import bodies, loading
from bulletmovers.bullet.client import Client
from bulletmovers.core import checks
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Mover
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.world.journal import orders_in
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.parts import BodyLike, any_id_of, id_of
from bulletmovers.world.snapshot import Snapshot
from bulletmovers.world.subsystems import Subsystems
from bulletmovers.world.tick import Tick
from bulletmovers.world.world_state import WorldState, no_collections

_order = orders_in(attrgetter("_subsystems.schedule.journal"))


class World:
    """A PyBullet client, with the tick that moves kinematic bodies and runs controllers.

    This constructor starts a new client, with no ground in it. For a client that exists, use `World.attach`.
    A `with` block closes the world when it ends.

    Args:
        gui: open PyBullet's window.
        time_step: the seconds that one tick covers.
        gravity: the acceleration of gravity (m/s²).

    Raises:
        BulletMoversError: PyBullet cannot start a client, or there is no display for the window.
    """

    heartbeat: Signal
    """`(dt)`: a tick is starting, and nothing has moved yet."""
    stepped: Signal
    """`(dt)`: a tick has ended."""
    player: Mover | None
    """The Mover that a DirectlyTo drives when it is given no vehicle."""

    def __init__(
        self, *, gui: bool = False, time_step: float = 1 / 240, gravity: VectorLike = (0, 0, -9.81)
    ) -> None:
        time_step, gravity = checks.positive("time_step", time_step), checks.vector("gravity", gravity)
        self._start(Client.connect(checks.flag("gui", gui), time_step, gravity))

    @classmethod
    def attach(cls, client: Any = 0) -> World:
        """Return a World that works in a client of your own. It changes none of that client's settings.

        Args:
            client: a client id, a `BulletClient` or the `pybullet` module.

        Raises:
            BulletMoversError: the client is not connected, or is in real-time mode.
        """
        world: World = cls.__new__(cls)
        world._start(Client.attach(client))
        return world

    def _start(self, client: Client) -> None:
        self.heartbeat, self.stepped, self.player = Signal(), Signal(), None
        self._client = client
        self._subsystems = Subsystems(client)
        self._tick = Tick(self._subsystems, self.heartbeat, self.stepped)
        self._bodies: dict[int, KinematicBody] = {}  # the last one made for each id

    def close(self) -> None:
        """Drop the controllers, and disconnect if the client is the world's own. May be repeated.

        An attached client keeps running, with the kinematic bodies at rest where they are.
        """
        if self._client.closed:
            return
        self._subsystems.clock.check_idle("close")
        with FirstError() as errors:
            errors.call(self._destroy_controllers)
            self._subsystems.poses.halt_all()
            self._subsystems.riders.free_all()
            if self._client.is_open():
                self._subsystems.ties.untie()
            self._client.close()

    def __enter__(self) -> World:
        self._client.check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def client(self) -> int:
        """The client id, for `physicsClientId=` in raw PyBullet calls."""
        return self._client.id

    @property
    def time(self) -> float:
        """The simulated seconds since the world was made or attached."""
        return self._subsystems.clock.time

    @property
    def time_step(self) -> float:
        """The seconds that one `stepSimulation` covers, as the engine has it now."""
        return self._client.settings().time_step

    @property
    def gravity(self) -> Array:
        """The acceleration of gravity (m/s²), as the engine has it now. It can be set."""
        return np.array(self._client.settings().gravity)

    @gravity.setter
    @_order
    def gravity(self, value: VectorLike) -> None:
        self._client.set_gravity(checks.vector("gravity", value))

    def step(self, n: int = 1) -> None:
        """Run `n` ticks of one `stepSimulation` each.

        If a handler or a controller raises, its tick still completes, and the exception then leaves this
        call. Ctrl-C waits for the end of the tick too.
        """
        if type(n) is int and n == 1:  # the usual call, which needs no check
            self._tick.run()
            return
        self._client.check_open()
        with self._tick.series():
            for _ in range(checks.integer("n", n)):
                self._tick.run()

    def run(self, seconds: float) -> None:
        """Step for `seconds`, to the nearest tick. With a GUI, this keeps to real time."""
        self.run_until(lambda: False, checks.non_negative("seconds", seconds))

    def run_until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Step until `condition()` is true, or for `timeout` seconds. Returns whether it came true."""
        checks.function("condition", condition)
        end = self.time + checks.non_negative("timeout", timeout)
        wall_offset = time.perf_counter() - self.time
        clock, dt = self._subsystems.clock, self.time_step
        with self._tick.series():
            while not condition():
                if clock.time + 0.5 * dt > end:
                    return False
                self._tick.run()
                dt = clock.dt
                if self._client.gui:
                    time.sleep(max(0.0, wall_offset + self.time - time.perf_counter()))
        return True

    def tick(self) -> Tick:
        """Return a context manager that runs one tick round one `stepSimulation` of your own.

        It is also a decorator, so `client.stepSimulation = world.tick()(client.stepSimulation)` makes a tick
        of each step that a host takes. Steps of other clients pass straight through. If a handler raises, the
        tick still completes, and the exception leaves at its end.

        Raises:
            BulletMoversError: a deck moved in a tick that held no step, or several.
        """
        return self._tick

    def load_urdf(
        self, name: str | os.PathLike[str], pose: CFrame | VectorLike = (0, 0, 0), **kwargs: Any
    ) -> int:
        """Load a model, with no linear damping, and return its body id.

        Args:
            name: a path, or the name of one of the library's models, or of one in `pybullet_data`.
            pose: the pose of its base's link frame, or a point (m).
            kwargs: options for `loadURDF`: `useFixedBase`, `globalScaling`, `flags` or
                `useMaximalCoordinates`.

        Raises:
            ValueError: no model has that name.
            BulletMoversError: PyBullet cannot read the file.
        """
        self._client.check_open()
        body_id = loading.load_urdf(self.client, name, placement("pose", pose), kwargs)
        self._subsystems.changes.undamp(bodies.token(self.client, body_id), angular=False)
        return body_id

    def add_box(
        self, size: VectorLike, pose: CFrame | VectorLike, *, mass: float = 1.0, friction: float = 1.0
    ) -> int:
        """Add a box with no damping, and return its body id.

        Args:
            size: its full length, width and height (m).
            pose: the pose of its centre, or a point (m).
            mass: its mass (kg). A mass of 0 makes it fixed.
            friction: its lateral friction. A contact has the product of its two bodies' values.
        """
        self._client.check_open()
        size = checks.vector("size", size)
        checks.positive("size", min(size))
        mass, friction = checks.non_negative("mass", mass), checks.non_negative("friction", friction)
        body_id = loading.add_box(self.client, size, placement("pose", pose), mass, friction)
        self._subsystems.changes.undamp(bodies.token(self.client, body_id))
        return body_id

    def get_pivot(self, body_id: BodyLike) -> CFrame:
        """Return the pose of any body's base link frame, as the engine has it now."""
        return from_pose(bodies.pivot(self.client, any_id_of(self._subsystems, "body_id", body_id)))

    def _id_of(self, name: str, body: BodyLike) -> int:
        return id_of(self._subsystems, name, body)

    def kinematic(self, body_id: BodyLike, *, anchor: bool = True) -> KinematicBody:
        """Return a body's one KinematicBody. The first call makes the body kinematic, where it stands.

        Args:
            body_id: the body. A dynamic one loses its mass until it is released.
            anchor: with False, its riders get none of the corrections: they keep their damping, and creep
                by millimetres on a turn. That lasts until its `anchor` is set.

        Raises:
            BulletMoversError: the body is in maximal coordinates, is held by a Weld, or is an agent or a
                vehicle.
        """
        subsystems = self._subsystems
        body_id, anchor = id_of(subsystems, "body_id", body_id), checks.flag("anchor", anchor)
        deck = subsystems.poses.find(body_id)
        if deck is None or not deck.adopted:
            if subsystems.assemblies.is_child(bodies.token(self.client, body_id)):
                raise BulletMoversError(f"body {body_id} is held by a Weld; adopt it before welding it")
            subsystems.decks.check_free(body_id)
            self._bodies[body_id] = KinematicBody(self, subsystems, body_id, anchor)
        elif not anchor:
            self._bodies[body_id].anchor = False
        return self._bodies[body_id]

    @_order
    def set_collision(self, a: BodyLike, b: BodyLike, enabled: bool) -> None:
        """Switch the collisions between two bodies, for all their links.

        Unlike a rule from `setCollisionFilterPair`, agents obey it, snapshots save it, and it ends when
        either body is removed. The two parts of a Weld never collide.
        """
        first, second = id_of(self._subsystems, "a", a), id_of(self._subsystems, "b", b)
        if first == second:
            raise ValueError(f"a and b are both body {first}")
        tokens = bodies.token(self.client, first), bodies.token(self.client, second)
        self._subsystems.collisions.switch(*tokens, checks.flag("enabled", enabled))

    def clear_controllers(self) -> None:
        """Destroy every controller, and forget the bodies that were removed. Call it to end an episode."""
        self._client.check_open()
        self.player = None
        poses = self._subsystems.poses
        for deck in poses.decks():
            if not bodies.alive(self.client, deck.token):
                poses.remove(deck)
        self._destroy_controllers()

    def snapshot(self, *, exact: bool = True) -> Snapshot:
        """Save the engine and every controller, so that `restore` can come back to this moment.

        Args:
            exact: with True, every replay from the snapshot is the same to the last bit. To make it so, the
                snapshot wakes all bodies and may tie them together, which can slow a scene of sleeping bodies
                for good. With False, it changes nothing in the run, and a replay is close but not exact.

        Raises:
            BulletMoversError: it is called from inside a tick, or a controller's attribute cannot be copied.
        """
        exact = checks.flag("exact", exact)
        self._client.check_open()
        self._subsystems.clock.check_idle("snapshot")
        return Snapshot(self._subsystems, exact=exact, player=self.player)

    @_order
    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot of this world. No signal fires.

        Controllers that were made since are destroyed, and those that were destroyed since come back.

        Raises:
            BulletMoversError: since the snapshot, a body was added, removed, adopted or released, or had its
                joints scripted for the first time. Nothing has changed.
        """
        if checks.instance("snapshot", snapshot, Snapshot)._subsystems is not self._subsystems:
            raise ValueError("snapshot is of another world")
        self._client.check_open()
        self._subsystems.clock.check_idle("restore")
        player_lapses = self.player is None or snapshot._is_newcomer(self.player)
        snapshot._restore()
        if player_lapses:
            self.player = snapshot._player

    def get_state(self) -> dict[str, Any]:
        """Return the time, the bodies' states and the controllers' progress, as data for JSON.

        It changes nothing in the world.

        Raises:
            BulletMoversError: it is called from inside a tick, or a controller of your own is not portable.
            ValueError: the label of a Waypoint, or the state of your controller, is not data for JSON.
        """
        self._client.check_open()
        self._subsystems.clock.check_idle("save")
        return WorldState.of(self._subsystems).as_data()

    @_order
    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take over a state from `get_state` of a world that was built by the same calls. No signal fires.

        Raises:
            ValueError: the state is of a later version, lacks a key, has a bad value or type, or is for other
                bodies or controllers. Nothing has changed.
            BulletMoversError: it is called from inside a tick, or a controller of your own is not portable.
        """
        self._client.check_open()
        self._subsystems.clock.check_idle("load")
        with no_collections():
            present = WorldState.of(self._subsystems, with_bodies=False)
            present.with_data("state", state).load(present)

    def _destroy_controllers(self) -> None:
        schedule = self._subsystems.schedule
        with FirstError() as errors:
            for task in schedule.tasks():
                errors.call(schedule.dismiss, task)


def subsystems_of(world: Any) -> Subsystems:
    """Check an argument `world` that must be a World, and return its subsystems."""
    checked = checks.instance("world", world, World)
    return checked._subsystems
