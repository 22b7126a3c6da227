"""Linkage: where a body's links are, for any positions of its joints."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from bulletmovers.bullet import bodies, joints
from bulletmovers.bullet.joints import Joint
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.kinematics.chain import Step

Positions: TypeAlias = tuple[float, ...]
"""A position for each of a body's joints, the fixed ones too (m or rad)."""

SLACK = 1e-6
"""How far past a limit a script's rounding may take a joint (m or rad)."""


class _Link(NamedTuple):
    joint: Joint
    on_parent: Pose
    """Its frame in its parent's, with the joint as it was when it was read."""
    axis: Vec
    """The joint's axis, in the link's own axes."""


class Linkage:
    """A body's joints and the offsets between them, measured once from the body as it stands."""

    def __init__(self, client: int, body_id: int) -> None:
        self._id = body_id
        self._links: list[_Link] = []
        base = bodies.pivot(client, body_id)
        for joint in joints.read(client, body_id):
            frame = bodies.pivot(client, body_id, joint.number)
            on_parent = pm.compose(pm.invert(bodies.pivot(client, body_id, joint.parent)), frame)
            axis = pm.rotate(pm.multiply(pm.conjugate(frame[1]), base[1]), joint.axis)
            self._links.append(_Link(joint, on_parent, axis))
        self.movable = tuple(
            link.joint for link in self._links if link.joint.revolute or link.joint.prismatic
        )
        """Its revolute and prismatic joints."""
        self.as_measured: Positions = tuple(link.joint.position for link in self._links)

    def frame(self, pivot: Pose, positions: Positions, number: int) -> Pose:
        """Return a link's frame in the world, with the base at `pivot` and the joints at `positions`."""
        local = pm.IDENTITY
        while number != bodies.BASE:
            joint, on_parent, axis = self._links[number]
            move = pm.scale(axis, positions[number] - joint.position)
            if joint.revolute:
                local = pm.compose((pm.ZERO, pm.from_rotation_vector(move)), local)
            elif joint.prismatic:
                local = pm.add(local[0], move), local[1]
            local, number = pm.compose(on_parent, local), joint.parent
        return pm.compose(pivot, local)

    def chain(self, number: int, positions: Positions, moving: Sequence[Joint]) -> list[Step]:
        """Return the steps from the base to a link.

        The `moving` joints are their columns, and the rest stay.
        """
        steps: list[Step] = []
        while number != bodies.BASE:
            joint, _, axis = self._links[number]
            column = moving.index(joint) if joint in moving else None
            held = tuple(0.0 if column is not None else position for position in positions)
            parent, own = (self.frame(pm.IDENTITY, held, link) for link in (joint.parent, number))
            steps.append(Step(pm.compose(pm.invert(parent), own), column, axis, joint.prismatic))
            number = joint.parent
        return steps[::-1]

    def link_named(self, name: str, key: str) -> int:
        """Check an argument that is a link's name, and return the link's index."""
        names = [link.joint.link_name for link in self._links]
        return names.index(checks.choice(name, key, names))

    def check_scriptable(self) -> None:
        for joint, _, _ in self._links:
            if not (joint.fixed or joint.revolute or joint.prismatic):
                raise BulletMoversError(
                    f"joint {joint.name!r} of body {self._id} is spherical or planar, and the engine cannot "
                    "script such a joint; model it as revolute or prismatic joints"
                )

    def updated(self, present: Positions, name: str, given: Any) -> Positions:
        """Check the argument `given`, which maps joints to positions, and return `present` with those."""
        if not isinstance(given, Mapping):
            raise TypeError(f"{name} must map joint names or indices to positions, got {checks.show(given)}")
        self.check_scriptable()
        result = list(present)
        for key, value in given.items():
            joint = self.joint(name, key)
            result[joint.number] = position = checks.number(f"{name}[{key!r}]", value)
            lower, upper = joint.limits or (position, position)
            if not lower - SLACK <= position <= upper + SLACK:
                raise ValueError(
                    f"{name}[{key!r}] is {position:g}, outside the limits of joint {joint.name!r}: "
                    f"{lower:g} to {upper:g}"
                )
        return tuple(result)

    def joint(self, name: str, key: Any) -> Joint:
        """Return the movable joint that a key of the argument `name` stands for."""
        key = key if isinstance(key, str) else checks.integer(f"a joint index in {name}", key, least=-1)
        for joint in self.movable:
            if key in (joint.name, joint.number):
                return joint
        listing = ", ".join(f"{joint.number} {joint.name}" for joint in self.movable) or "none"
        raise ValueError(f"{name} has {key!r}, but the movable joints of body {self._id} are: {listing}")
