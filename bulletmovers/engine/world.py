"""World: a PyBullet client, and the tick that makes scripted motion physical."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import pybullet as p

from bulletmovers.bullet import bodies, loading
from bulletmovers.core import checks
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Mover
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.engine.controller import Phase, Schedule
from bulletmovers.engine.crush import Crushes
from bulletmovers.engine.decks import Decks
from bulletmovers.engine.jumps import Jumps
from bulletmovers.engine.kinematic import KinematicBody
from bulletmovers.engine.riders import Riders
from bulletmovers.engine.snapshots import Snapshot

_SOLVER_ITERATIONS = 100  # at most; the engine's 50 leave a parked robot's wheel motors slipping
_COMMAND, _ACT, _SETTLE = (Phase.DRIVE, Phase.MOVE, Phase.FOLLOW), (Phase.ACT,), (Phase.SETTLE,)


class World:
    """A new PyBullet client with no ground. For a client that exists already, use `World.attach`."""

    def __init__(
        self, *, gui: bool = False, time_step: float = 1 / 240, gravity: VectorLike = (0, 0, -9.81)
    ) -> None:
        time_step = checks.positive("time_step", time_step)
        gravity = checks.vector("gravity", gravity)
        if checks.flag("gui", gui) and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise BulletMoversError(
                "the GUI needs a display, and DISPLAY is not set"
            )  # the engine would exit
        try:
            client = p.connect(p.GUI if gui else p.DIRECT)
        except p.error as error:
            raise BulletMoversError(f"PyBullet cannot start a client: {error}") from error
        if client < 0:
            raise BulletMoversError("PyBullet cannot start another client; close some worlds first")
        p.setGravity(*gravity, client)
        p.setPhysicsEngineParameter(
            fixedTimeStep=time_step,
            deterministicOverlappingPairs=1,
            numSolverIterations=_SOLVER_ITERATIONS,
            physicsClientId=client,
        )
        self._start(client, owned=True)

    @classmethod
    def attach(cls, client: Any = 0) -> World:
        """Work in a client id, a `BulletClient` or the `pybullet` module, changing none of its settings."""
        client_id = 0 if client is p else checks.integer("client", getattr(client, "_client", client))
        if not p.isConnected(client_id):
            raise BulletMoversError(f"client {client_id} is not connected; call pybullet.connect first")
        world = cls.__new__(cls)
        world._start(client_id, owned=False)
        world._host = client  # a BulletClient disconnects when it is collected
        return world

    def _start(self, client: int, *, owned: bool) -> None:
        self.heartbeat = Signal()
        """`(dt)`: the start of a tick, before anything moves."""
        self.stepped = Signal()
        """`(dt)`: the end of a tick."""
        self.player: Mover | None = None
        """The Mover that a DirectlyTo drives when it is given no vehicle."""
        self._client = client
        self._owned = owned
        self._host: object = None
        self._closed = ""  # once it is, the message that says so
        self._ticking = False
        self._clock = 0.0, 0.0  # the time, and the rounding error that its sum has left over
        self._steps = 1  # engine steps, substeps counted, in the last tick
        self._leases: dict[int, object] = {}  # which snapshot owns each saved engine state
        self._schedule = Schedule()
        self._decks = Decks(self)
        self._riders = Riders(self)
        self._jumps = Jumps(self)
        self._crushes = Crushes(self)
        self._dt, _ = self._read_settings()
        self._gui = bool(p.getConnectionInfo(client)["connectionMethod"] != p.DIRECT)

    def close(self) -> None:
        """Drop the controllers, and disconnect if the client is the world's own. May be repeated.

        An attached client keeps running, with the kinematic bodies at rest where they are.
        """
        if self._closed:
            return
        self._check_idle("close")
        with FirstError() as errors:
            errors.call(self._destroy_controllers)
            was_open, self._closed = self._is_open(), "the world is closed"
            for body in self._decks.moving:
                if bodies.alive(self._client, body._token):
                    body._put(body._placed)
            self._riders.free_all()
            if self._owned and was_open:
                p.disconnect(self._client)

    def __enter__(self) -> World:
        self._check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def client(self) -> int:
        """The client id, for `physicsClientId=` in raw PyBullet calls."""
        return self._client

    @property
    def time(self) -> float:
        """Simulated seconds since the world was made or attached."""
        return self._clock[0]

    @property
    def time_step(self) -> float:
        """The seconds that one `stepSimulation` covers, as the engine has it now."""
        return self._read_settings()[0]

    def step(self, n: int = 1) -> None:
        """Run `n` ticks of one `stepSimulation` each."""
        if not checks.integer("n", n):
            self._check_open()  # each tick does that itself
        for _ in range(n):
            errors = self._begin_tick(1)
            try:
                p.stepSimulation(self._client)
            finally:
                self._end_tick(errors)
            errors.raise_first()

    def run(self, seconds: float) -> None:
        """Step for `seconds`, to the nearest tick. With a GUI this keeps to real time."""
        self.run_until(lambda: False, checks.non_negative("seconds", seconds))

    def run_until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Step until `condition()` is true, or for `timeout` seconds. Returns whether it came true."""
        checks.function("condition", condition)
        end = self.time + checks.non_negative("timeout", timeout)
        wall_offset = time.perf_counter() - self.time
        self._check_open()
        while not condition():
            if self.time + 0.5 * self.time_step > end:
                return False
            self.step()
            if self._gui:
                time.sleep(max(0.0, wall_offset + self.time - time.perf_counter()))
        return True

    @contextlib.contextmanager
    def tick(self, steps: int = 1) -> Iterator[None]:
        """One tick, for a host that calls `stepSimulation` itself, `steps` times, inside the block.

        If a handler raises, the tick still completes, and the exception leaves at the end of the block.
        """
        errors = self._begin_tick(checks.integer("steps", steps, least=1, most=1_000_000))
        try:
            yield
        finally:
            self._end_tick(errors)
        errors.raise_first()

    def _begin_tick(self, steps: int) -> FirstError:
        self._check_idle("step")
        time_step, substeps = self._read_settings()
        dt, errors, schedule = time_step * steps, FirstError(), self._schedule
        schedule.ticks += 1
        self._ticking = True
        try:
            if self.heartbeat._handlers:
                errors.call(self.heartbeat.fire, dt)
            schedule.run(_COMMAND, dt, errors)
            self._dt, self._steps = dt, steps * substeps
            if self._decks.moving:
                self._decks.write(dt, self._steps, errors)
            self._jumps.settle()
            schedule.run(_ACT, dt, errors)
        except BaseException:  # an interrupt, or a window that was closed
            self._ticking = False
            self._check_open()
            raise
        return errors

    def _end_tick(self, errors: FirstError) -> None:
        dt = self._dt
        now, owed = self._clock  # Kahan's sum: a million ticks add up to the time that they should
        later = now + (dt + owed)
        self._clock = later, (dt + owed) - (later - now)
        try:
            self._check_open()
            if self._decks.overshot:
                self._decks.put_back()
            self._schedule.run(_SETTLE, dt, errors)
            self._riders.after_step(dt, errors)
            if self._decks.moving and self._crushes.watched:
                self._crushes.after_step(dt, errors)
            if self.stepped._handlers:
                errors.call(self.stepped.fire, dt)
        finally:
            self._ticking = False

    def load_urdf(
        self, name: str | os.PathLike[str], pose: CFrame | VectorLike = (0, 0, 0), **kwargs: Any
    ) -> int:
        """Load a URDF from a path, the library's own models or `pybullet_data`, and return its id.

        `kwargs` go to `loadURDF`: `useFixedBase`, `globalScaling`, `flags`, `useMaximalCoordinates`.
        """
        self._check_open()
        return loading.load_urdf(self._client, name, placement("pose", pose), kwargs)

    def add_box(
        self, size: VectorLike, pose: CFrame | VectorLike, *, mass: float = 1.0, friction: float = 1.0
    ) -> int:
        """Add an undamped box of this full size (m) and return its id. A mass of 0 makes it fixed."""
        self._check_open()
        size = checks.vector("size", size)
        checks.positive("size", min(size))
        mass, friction = checks.non_negative("mass", mass), checks.non_negative("friction", friction)
        return loading.add_box(self._client, size, placement("pose", pose), mass, friction)

    def get_pivot(self, body_id: int) -> CFrame:
        """The pose of any body's base link frame, read from the engine."""
        return from_pose(bodies.pivot(self._client, self._body_id("body_id", body_id)))

    def kinematic(self, body_id: int, *, anchor: bool = True) -> KinematicBody:
        """The body's one KinematicBody. The first call adopts it, where it is, and settles `anchor`.

        With `anchor=False` its riders get no friction anchor, and so creep by millimetres on a turn.
        """
        body_id, anchor = self._body_id("body_id", body_id), checks.flag("anchor", anchor)
        body = self._decks.find(body_id)
        if body is None:
            self._check_free(body_id)
            if self._jumps.is_welded(body_id):
                raise BulletMoversError(f"body {body_id} is held by a Weld; adopt it before welding it")
            body = self._decks.by_id[body_id] = KinematicBody(self, body_id, anchor)
            self._riders.scan_soon()
        return body

    def clear_controllers(self) -> None:
        """Destroy every controller, and forget removed bodies: the end of an episode."""
        self._check_open()
        self.player = None
        for body in (*self._decks.by_id.values(), *self._decks.moving):
            if not bodies.alive(self._client, body._token):
                self._decks.remove(body)
        self._destroy_controllers()

    def snapshot(self) -> Snapshot:
        """Save the engine and every controller, so that `restore` can replay from here exactly."""
        self._check_open()
        self._check_idle("snapshot")
        return Snapshot(self)

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot. Refuses, changing nothing, if bodies or controllers came or went."""
        if checks.instance("snapshot", snapshot, Snapshot)._world is not self:
            raise ValueError("snapshot is of another world")
        self._check_open()
        self._check_idle("restore")
        snapshot._restore()

    def _destroy_controllers(self) -> None:
        with FirstError() as errors:
            for controller in tuple(self._schedule.controllers):
                errors.call(controller.destroy)

    def _body_id(self, name: str, value: Any) -> int:
        self._check_open()
        return bodies.checked_id(self._client, name, value)

    def _any_body_id(self, name: str, value: Any) -> int:
        """The id of an argument that is an id or a KinematicBody."""
        if not isinstance(value, KinematicBody):
            return self._body_id(name, value)
        if value.world is not self:
            raise ValueError(f"{name} belongs to another world")
        value._check()
        return value.id

    def _check_free(self, body_id: int) -> None:
        """Refuse a body that something steers already."""
        owner = self._schedule.claims.get(bodies.token(self._client, body_id)) or self._decks.find(body_id)
        if owner is not None:
            raise BulletMoversError(
                f"body {body_id} already belongs to a {type(owner).__name__}; destroy or release that first"
            )

    def _is_open(self) -> bool:
        if not self._closed and not p.isConnected(self._client):  # for good: its id will be given out again
            self._closed = f"the world is closed: client {self._client} was disconnected"
        return not self._closed

    def _check_open(self) -> None:
        if not self._is_open():
            raise BulletMoversError(self._closed)

    def _check_idle(self, action: str) -> None:
        if self._ticking:
            raise BulletMoversError(f"cannot {action} the world from inside one of its ticks")

    def _read_settings(self) -> tuple[float, int]:
        """The engine's time step and its number of substeps. Also notes its gravity."""
        self._check_open()
        settings = p.getPhysicsEngineParameters(self._client)
        if settings["useRealTimeSimulation"]:
            raise BulletMoversError(
                "the engine is in real-time mode, where it steps by itself; call setRealTimeSimulation(0)"
            )
        self._gravity = (
            settings["gravityAccelerationX"],
            settings["gravityAccelerationY"],
            settings["gravityAccelerationZ"],
        )
        return settings["fixedTimeStep"], max(1, settings["numSubSteps"])
