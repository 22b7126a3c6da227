"""Zone: a box that nothing collides with, and that tells what comes into it and leaves it."""

import itertools
from collections.abc import Iterable
from functools import partial

import numpy as np

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.bodies import Token
from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.paths import Sketch
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.records import Accessor, Fields
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.kinematics.twists import RigidMotion
from bulletmovers.riding.volumes import Volume
from bulletmovers.sim.controller import FIXED, Controller, Option, order
from bulletmovers.sim.parts import PartLike, part_of
from bulletmovers.sim.schedule import task_of
from bulletmovers.sim.world import World, subsystems_of


class Zone(Controller):
    """A box that nothing collides with. It tells which bodies overlap it, by their true shapes.

    An agent counts from its feet up. A zone ignores fixed scenery and its own part, but not kinematic bodies.

    Args:
        world: its world.
        size: its full length, width and height (m).
        cframe: the pose of its centre, or a point (m). With a `part`, it is in that part's axes.
        part: a body, or a pair of a body and a link's index, with which it moves.
    """

    __slots__ = (
        "_cframe", "_client", "_frame", "_part", "_size", "_task", "_volume", "_volumes", "_world", "entered",
        "left",
    )  # fmt: skip
    _PARTS = ("_volume",)

    entered: Signal
    """`(body_id)`: that body has begun to overlap it, or has passed through, in the last tick."""
    left: Signal
    """`(body_id)`: that body has ceased to, or was removed.

    It also fires for each when the zone is destroyed.
    """

    world = Option[World](FIXED)
    size = Option[Array](FIXED, np.array)
    cframe = Option[CFrame](placement, from_pose)
    part = Option[PartLike | None](FIXED)

    def __init__(
        self, world: World, size: VectorLike, cframe: CFrame | VectorLike, *, part: PartLike | None = None
    ) -> None:
        subsystems = subsystems_of(world)
        subsystems.client.check_open()
        self._size, self._cframe = checks.vector("size", size), placement("cframe", cframe)
        checks.positive("size", min(self._size))
        self._frame = None if part is None else part_of(subsystems, "part", part)
        self._world, self._part, self._client, self._volumes = world, part, world.client, subsystems.volumes
        own = None if self._frame is None else self._frame.token
        self._volume = Volume(
            contacts.box_probe(world.client, self._size), self._size, self._place, self._velocity, own
        )
        self.entered, self.left = self._volume.entered, self._volume.left
        super().__init__(world, phase="settle")
        self._task = task = task_of(self)
        task.on_destroy, task.on_option = self._finish, self._option_changed
        task.fields, task.bodies = self._fields, () if own is None else (own,)
        task.sketches = self._sketches
        self._volumes.add(self._volume)
        if self._frame is None:
            task.sleep()  # its ticks only check its part

    def bodies(self) -> list[int]:
        """Return the ids of the bodies that were inside at the end of the last tick, in ascending order."""
        self._task.check_open()
        return sorted(i for i, token in self._volume.inside.items() if bodies.alive(self._client, token))

    @order
    def sleep(self) -> None:
        """Stop looking until `wake`. Whatever has come or gone meanwhile is reported then."""
        self._volumes.remove(self._volume)
        super().sleep()

    @order
    def wake(self) -> None:
        if not self._task.destroyed:
            self._volumes.add(self._volume)
        super().wake()

    def tick(self, dt: float) -> None:
        if self._frame is None:
            self._task.sleep()
        else:
            self._task.check_body(self._client, self._frame.token)

    def _fields(self) -> Fields:
        volume = self._volume
        inside = Accessor(lambda: sorted(volume.inside.values()), self._load_inside)
        watching = Accessor(partial(self._volumes.has, volume), self._watch, self._watch)
        return {
            "cframe": (self, "_cframe", records.pose),
            "inside": inside.field(records.each(partial(bodies.checked_token, self._client))),
            "watching": watching.field(checks.flag),
        }

    def _load_inside(self, tokens: Iterable[Token]) -> None:
        self._volume.inside = {token.body_id: token for token in tokens}

    def _watch(self, watching: bool | None) -> None:
        (self._volumes.add if watching else self._volumes.remove)(self._volume)

    def _place(self) -> Pose:
        frame = self._frame
        if frame is None or not frame.exists():
            return self._cframe
        return pm.compose(bodies.pivot(self._client, frame.id, frame.link), self._cframe)

    def _velocity(self) -> Vec:
        frame = self._frame
        if frame is None or not frame.exists():
            return pm.ZERO
        (centre, _), linear, angular = bodies.motion(self._client, frame.id, frame.link)
        return RigidMotion(centre, linear, angular).velocity_at(self._place()[0])

    def _sketches(self) -> list[Sketch]:
        return [Sketch("zone", self._edges, self._place)] if self._volumes.has(self._volume) else []

    def _edges(self) -> list[Array]:
        pairs = np.array(list(itertools.combinations(itertools.product((-0.5, 0.5), repeat=3), 2)))
        return [pair * self._size for pair in pairs if np.count_nonzero(pair[0] - pair[1]) == 1]

    def _option_changed(self, name: str) -> None:
        if self._volumes.has(self._volume):
            self._volumes.add(self._volume)

    def _finish(self) -> None:
        self._volumes.remove(self._volume)
        with FirstError() as errors:
            self._volume.admit({}, errors)


def volume_of(name: str, value: object) -> Volume:
    """Check an argument that must be a Zone, and return its Volume."""
    return checks.instance(name, value, Zone)._volume  # noqa: SLF001 (the one way behind a Zone's public face)
