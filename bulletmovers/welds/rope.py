"""Rope: joins two attachments, and only pulls."""

import math
from dataclasses import KW_ONLY

from bulletmovers.bullet import joints
from bulletmovers.bullet.changes import FINEST
from bulletmovers.core import checks
from bulletmovers.core.signal import Signal
from bulletmovers.core.stored import Size
from bulletmovers.kinematics.rigging import End, Line
from bulletmovers.welds.attachment import Attachment, world_of
from bulletmovers.world.controller import BuiltIn, order
from bulletmovers.world.options import Option, declared, fixed, kept, option, signal
from bulletmovers.world.parts import Part
from bulletmovers.world.world import subsystems_of

_positive_or_none = checks.optional(checks.positive)


@declared
class Rope(BuiltIn):
    """Joins two attachments, and pulls them together when they are further apart than its length.

    It has no mass, and collides with nothing. It never moves a kinematic part.

    Args:
        a0: where one end is tied.
        a1: where the other end is tied.
        length: its length with no load (m). None is the present distance, and less gives a pretension.
        stiffness: the tension for each metre of stretch (N/m). None makes it stiff for its load.
        strength: the tension past which it snaps (N). With None it never does.

    Raises:
        ValueError: both ends are on one rigid part, or a hook between two ropes is too light to be stable
            under its load. The message then gives a mass and a time step that work.
    """

    a0: Attachment = fixed()
    a1: Attachment = fixed()
    _: KW_ONLY
    length: Option[float | None, float] = option(checks.positive, default=None, at="_line.length")
    """Its length with no load (m). Change it a little on each tick, as a winch does."""
    stiffness: Option[float | None, float] = option(_positive_or_none, default=None, at="_stiffness")
    """Its stiffness (N/m), as given or as found. It can be set, also to None.

    A found one changes when its body gets or loses a rope, and is infinite if neither end can move.
    """
    strength: float | None = option(_positive_or_none, default=None, at="_line.strength")

    snapped: Signal = signal()
    """`()`: its tension has passed its strength. It never pulls again, unless the world goes back."""

    def _build(self) -> None:
        a0, a1, length = self.a0, self.a1, self.length
        world, part0, part1 = world_of(a0=a0, a1=a1), a0._part, a1._part
        ends = _end(part0, a0), _end(part1, a1)
        _check_apart(part0, part1)
        if not (length := length or math.dist(*(end.place(world.client) for end in ends))):
            raise ValueError("a0 and a1 are in the same place, so the rope needs a length")
        self.length = length
        self._line = line = Line(ends, self._snap)
        line.length, line.stiffness = length, kept(self, "stiffness")
        subsystems = subsystems_of(world)
        self._world, self._rigging = world, subsystems.rigging
        self._rigging.weigh(self._line)
        if problem := self._rigging.why_unstable(self._line, subsystems.client.settings()):
            raise ValueError(problem)
        self._join(world, phase="act")
        self._task.bodies = part0.token, part1.token
        self._rigging.add(self._line)
        subsystems.changes.solve_finely(FINEST)  # a load that creeps askew is shared wrongly by its lashings

    @property
    def tension(self) -> float:
        """The force with which it pulled in the last tick (N). It is 0 while it is slack, or once it ends."""
        pulls = self._task.is_awake and self._rigging.has(self._line)
        return self._line.tension if pulls else 0.0

    @property
    def _stiffness(self) -> float:
        self._task.check_open()
        return self._rigging.stiffness(self._line, self._world.time_step)

    @_stiffness.setter
    def _stiffness(self, value: float | None) -> None:
        self._line.stiffness = value

    @order
    def sleep(self) -> None:
        """Stop pulling until `wake`."""
        self._line.tension = 0.0
        super().sleep()

    def tick(self, dt: float) -> None:
        line = self._line
        for end in line.ends:
            self._task.check_body(self._world.client, end.token)
        if line.snapped:
            self._task.sleep()
        else:
            self._rigging.enlist(line)

    def _snap(self) -> None:
        try:
            self.snapped.fire()
        finally:
            self._finish()
            self._task.sleep()

    @property
    def _stored_last_span(self) -> Size | None:
        return self._line.distance if self._line.tick == self._world._subsystems.clock.ticks else None

    @_stored_last_span.setter
    def _stored_last_span(self, distance: float | None) -> None:
        now = self._world._subsystems.clock.ticks
        self._line.distance, self._line.tick = (0.0, -2) if distance is None else (distance, now)

    def _parts(self) -> tuple[object, ...]:
        return self, self._line

    def _loaded(self) -> None:
        if self._line.snapped:
            self._finish()
        elif not self._rigging.has(self._line):
            self._rigging.add(self._line)

    def _finish(self) -> None:
        if self._rigging.has(self._line):
            self._rigging.remove(self._line)


def _end(part: Part, attachment: Attachment) -> End:
    part.check()
    return End(part.token, part.link, part.from_centre(attachment._offset)[0])


def _check_apart(part0: Part, part1: Part) -> None:
    if part0.id == part1.id and joints.move_as_one(part0.client, part0.id, part0.link, part1.link):
        raise ValueError(
            f"a0 and a1 are on one rigid part of body {part0.id}, and a rope cannot pull that to itself"
        )
