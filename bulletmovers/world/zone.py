"""Zone: a box that nothing collides with, and that tells what comes into it and leaves it."""

import itertools
from collections.abc import Iterable
from dataclasses import KW_ONLY

import numpy as np

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.bodies import StoredBody, Token
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.paths import Sketch
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.stored import Record, stored
from bulletmovers.kinematics.twists import RigidMotion
from bulletmovers.world.controller import BuiltIn, order
from bulletmovers.world.options import Option, declared, fixed, kept, option, signal
from bulletmovers.world.parts import PartLike, part_of
from bulletmovers.world.world import World, subsystems_of


@declared
class Zone(BuiltIn):
    """A box that nothing collides with. It tells which bodies overlap it, by their true shapes.

    An agent counts from its feet up. A zone ignores fixed scenery and its own part, but not kinematic bodies.

    Args:
        world: its world.
        size: its full length, width and height (m).
        cframe: the pose of its centre, or a point (m). With a `part`, it is in that part's axes.
        part: a body, or a pair of a body and a link's index, with which it moves.
    """

    world: World = fixed()
    size: Option[VectorLike, Array] = fixed(checks.vector, show=np.array)
    cframe: Option[CFrame | VectorLike, CFrame] = option(placement, show=from_pose, at="_offset")
    _: KW_ONLY
    part: PartLike | None = fixed(default=None)

    _offset: Pose = stored(pm.IDENTITY, "cframe")

    entered: Signal = signal()
    """`(body_id)`: that body has begun to overlap it, or has passed through, in the last tick."""
    left: Signal = signal()
    """`(body_id)`: that body has ceased to, or was removed. It also fires for each when the zone ends."""

    def _build(self) -> None:
        subsystems, size = subsystems_of(self.world), kept(self, "size")
        subsystems.client.check_open()
        checks.positive("size", min(size))
        self._frame = None if self.part is None else part_of(subsystems, "part", self.part)
        self._client, self._volumes = self.world.client, subsystems.volumes
        self._own = None if self._frame is None else self._frame.token
        self._size: Vec = size
        self._probe = contacts.box_probe(self._client, size)
        self._inside: dict[int, Token] = {}
        self._offset = vars(self).pop("cframe")
        self._join(self.world, phase="settle")
        self._task.bodies = () if self._own is None else (self._own,)
        self._volumes.add(self)
        if self._frame is None:
            self._task.sleep()  # its ticks only check its part

    def bodies(self) -> list[int]:
        """Return the ids of the bodies that were inside at the end of the last tick, in ascending order."""
        self._task.check_open()
        return sorted(i for i, token in self._inside.items() if bodies.alive(self._client, token))

    @order
    def sleep(self) -> None:
        """Stop looking until `wake`. Whatever has come or gone meanwhile is reported then."""
        self._volumes.remove(self)
        super().sleep()

    @order
    def wake(self) -> None:
        if not self._task.destroyed:
            self._volumes.add(self)
        super().wake()

    def tick(self, dt: float) -> None:
        if self._frame is None:
            self._task.sleep()
        else:
            self._task.check_body(self._client, self._frame.token)

    def _admit(self, found: dict[int, Token], errors: FirstError) -> None:
        """Make these the bodies inside, and fire for each that has gone or come."""
        for body_id, token in sorted(self._inside.items()):
            if found.get(body_id) != token and body_id in self._inside:
                del self._inside[body_id]
                errors.call(self.left.fire, body_id)
        for body_id in sorted(found.keys() - self._inside.keys()):
            if self._volumes.has(self):  # a handler may have ended it
                self._inside[body_id] = found[body_id]
                errors.call(self.entered.fire, body_id)

    @property
    def _stored_inside(self) -> tuple[StoredBody, ...]:
        return tuple(map(StoredBody, sorted(self._inside.values())))

    @_stored_inside.setter
    def _stored_inside(self, inside: Iterable[StoredBody]) -> None:
        self._inside = {body.token.body_id: body.token for body in inside}

    @property
    def _stored_watching(self) -> bool:
        return self._volumes.has(self)

    @_stored_watching.setter
    def _stored_watching(self, watching: bool) -> None:
        (self._volumes.add if watching else self._volumes.remove)(self)

    def _let_go(self, coming: Record | None) -> None:
        if coming is None:
            self._volumes.remove(self)

    def _place(self) -> Pose:
        frame, offset = self._frame, self._offset
        if frame is None or not frame.exists():
            return offset
        return pm.compose(bodies.pivot(self._client, frame.id, frame.link), offset)

    def _velocity(self) -> Vec:
        frame = self._frame
        if frame is None or not frame.exists():
            return pm.ZERO
        (centre, _), linear, angular = bodies.motion(self._client, frame.id, frame.link)
        return RigidMotion(centre, linear, angular).velocity_at(self._place()[0])

    def _sketches(self) -> list[Sketch]:
        return [Sketch("zone", self._edges, self._place)] if self._volumes.has(self) else []

    def _edges(self) -> list[Array]:
        pairs = np.array(list(itertools.combinations(itertools.product((-0.5, 0.5), repeat=3), 2)))
        return [pair * self.size for pair in pairs if np.count_nonzero(pair[0] - pair[1]) == 1]

    def _option_changed(self, name: str) -> None:
        if self._volumes.has(self):
            self._volumes.add(self)

    def _finish(self) -> None:
        self._volumes.remove(self)
        with FirstError() as errors:
            self._admit({}, errors)
