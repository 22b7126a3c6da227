"""Client: a connection to the engine, and its settings."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import BuiltinFunctionType
from typing import Any

import pybullet as p
from msgspec import Struct
from pybullet_utils.bullet_client import BulletClient

from bulletmovers.core import checks
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Vec

_SOLVER_ITERATIONS = 100  # at most; the engine's 50 leave a parked robot's wheel motors slipping
_ALL_ISLANDS = 1_000_000  # contacts and constraints
_STEP = p.stepSimulation  # a host may wrap the module's in a tick


class Settings(Struct, frozen=True, gc=False):
    time_step: float
    substeps: int
    gravity: Vec


class Client:
    """A connection to the engine, which is either the library's own or a host program's."""

    def __init__(self, client_id: int, host: object = None) -> None:
        """`host` is the object that the user attached. With None, `close` ends the connection."""
        self.id = client_id
        self.gui = bool(p.getConnectionInfo(client_id)["connectionMethod"] != p.DIRECT)
        self.closed = ""
        """Empty while the client is open. Afterwards, the message that says that it is closed."""
        self._host = host  # a BulletClient disconnects when it is collected
        self._fixed: Settings | None = None
        self.painter: Any = None
        """What `render` keeps between its calls. It is dropped when the client closes."""

    @classmethod
    def connect(cls, gui: bool, time_step: float, gravity: Vec) -> Client:
        if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):  # the engine would exit
            raise BulletMoversError("the GUI needs a display, and DISPLAY is not set")
        try:
            client_id = p.connect(p.GUI if gui else p.DIRECT)
        except p.error as error:
            raise BulletMoversError(f"PyBullet cannot start a client: {error}") from error
        if client_id < 0:
            raise BulletMoversError("PyBullet cannot start another client; close some worlds first")
        # The panels cover the scene, and the shortcuts take a game's keys: W switches to wireframe.
        for feature in (p.COV_ENABLE_GUI, p.COV_ENABLE_KEYBOARD_SHORTCUTS) if gui else ():
            p.configureDebugVisualizer(feature, 0, physicsClientId=client_id)
        p.setGravity(*gravity, client_id)
        p.setPhysicsEngineParameter(
            fixedTimeStep=time_step,
            deterministicOverlappingPairs=1,
            numSolverIterations=_SOLVER_ITERATIONS,
            physicsClientId=client_id,
        )
        return cls(client_id)

    @classmethod
    def attach(cls, host: Any) -> Client:
        """Return the connection of a client id, a BulletClient or the pybullet module."""
        client_id = 0 if host is p else checks.integer("client", getattr(host, "_client", host))
        if not p.isConnected(client_id):
            raise BulletMoversError(f"client {client_id} is not connected; call pybullet.connect first")
        return cls(client_id, host)

    def is_open(self) -> bool:
        if not self.closed and not p.isConnected(self.id):  # for good: its id will be given out again
            self.closed = f"the world is closed: client {self.id} was disconnected"
        return not self.closed

    def check_open(self) -> None:
        if not self.is_open():
            raise BulletMoversError(self.closed)

    def close(self) -> None:
        if self.is_open() and self.is_own:
            p.disconnect(self.id)
        self.closed = "the world is closed"
        self.painter = None

    def fix_settings(self) -> None:
        """Promise that nobody will change the settings again, which spares each tick a query."""
        self._fixed = self.settings()

    def settings(self) -> Settings:
        if self._fixed is not None:
            return self._fixed
        if self.closed:
            raise BulletMoversError(self.closed)
        try:
            values = p.getPhysicsEngineParameters(self.id)
        except p.error:
            self.check_open()
            raise
        if values["useRealTimeSimulation"]:
            raise BulletMoversError(
                "the engine is in real-time mode, where it steps by itself; call setRealTimeSimulation(0)"
            )
        gravity = (
            values["gravityAccelerationX"],
            values["gravityAccelerationY"],
            values["gravityAccelerationZ"],
        )
        return Settings(values["fixedTimeStep"], values["numSubSteps"] or 1, gravity)

    def set_gravity(self, gravity: Vec) -> None:
        self.check_open()
        p.setGravity(*gravity, self.id)

    def gravity_player(self, blocks: Iterable[checks.Array]) -> Iterator[None]:
        """Return an iterator, each of whose steps sets the gravity to the next row of these arrays.

        It makes the promise of `fix_settings` for all else.
        """
        now = self.settings()
        for block in blocks:
            for gravity in zip(*block.T.tolist(), strict=True):
                p.setGravity(*gravity, self.id)
                self._fixed = Settings(now.time_step, now.substeps, gravity)
                yield

    def solve_islands_together(self) -> None:
        """Have the engine solve all bodies as one island, for exact replays. A host's is left alone.

        Otherwise the solver stops early for each island by itself. Which bodies make an island depends on
        when the broadphase gets round to dropping a pair, and no restore resets that.
        """
        if self.is_own:
            p.setPhysicsEngineParameter(minimumSolverIslandSize=_ALL_ISLANDS, physicsClientId=self.id)

    @property
    def is_own(self) -> bool:
        """Whether the library made it, and so may change its settings."""
        return self._host is None

    def set_residual(self, residual: float) -> None:
        """Set the error at which the engine's solver stops, in (m/s)². A host's client is left alone."""
        if self.is_own:
            p.setPhysicsEngineParameter(solverResidualThreshold=residual, physicsClientId=self.id)

    def step(self) -> None:
        _STEP(self.id)


def is_bullet_client(value: object) -> bool:
    return isinstance(value, BulletClient)


def client_stepped_by(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> int | None:
    """Return the id of the client that a call steps. None if the function is not PyBullet's own."""
    if type(function) is functools.partial:  # as a BulletClient's methods are
        return client_stepped_by(function.func, (*function.args, *args), {**function.keywords, **kwargs})
    if isinstance(function, BuiltinFunctionType):
        return int(args[0] if args else kwargs.get("physicsClientId", 0))
    return None


def set_time_step(client: int, seconds: float) -> None:
    p.setTimeStep(seconds, physicsClientId=client)
