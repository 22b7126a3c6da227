"""Door: a MovingPlatform that is opened for travellers, and never shuts on one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from msgspec.structs import astuple

from bulletmovers.bullet import bodies
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose
from bulletmovers.kinematics.deck import Deck
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.navigation.areas import Area
from bulletmovers.navigation.frame import SiteFrame
from bulletmovers.navigation.links import Link, LinkStep, Round, Traveller
from bulletmovers.navigation.obstacles import swept
from bulletmovers.navigation.trip import Wait
from bulletmovers.navmesh.carving import Prism
from bulletmovers.world.kinematic_body import deck_of
from bulletmovers.world.schedule import task_of

CALLING = 3.0  # m from a door at which a traveller has it opened
_SHUT, _OPEN = 0, 1
_NEAR = 0.3  # m between a traveller and a door, within which that is kept open
_WALKING = 1.4  # m/s, for the cost of a slow door


class Door(Link):
    """A door in a doorway of the navmesh, or one of a carrier's.

    The mesh goes on through a doorway. So a traveller crosses by walking on, once it is admitted.

    Args:
        name: that of the argument that gave the platform.
        platform: its stop 0 is shut, and its stop 1 is open.
        frame: the navigator's.
        measure: returns the space that a body takes up.
        cabin: a carrier's deck, with which it may move.
    """

    def __init__(
        self,
        name: str,
        platform: MovingPlatform,
        frame: SiteFrame,
        measure: Callable[[int], Prism],
        cabin: Deck | None = None,
    ) -> None:
        if checks.instance(name, platform, MovingPlatform).mode != "call" or len(platform.stops) < 2:
            raise ValueError(
                f"{name} must have mode='call', a stop 0 at which it is shut, and a stop 1 at which it is "
                "open"
            )
        self.platform, self.deck, self._frame = platform, deck_of(name, platform.body), frame
        super().__init__(f"the door (body {self.deck.id})", -1)
        stops, shape, back = (
            frame.stops_of(name, platform, cabin),
            measure(self.deck.id),
            pm.invert(frame.pose_of(self.deck.id)),
        )
        self.shut, self.open = (swept(shape, [pm.compose(stop, back)]) for stop in stops[:2])
        """The space that it takes up at each stop, with any cabin where it was when the door was added."""
        self.seconds = platform._leg_seconds(stops[_SHUT], stops[_OPEN])
        self._cabin = cabin if self.deck.mount is not None and self.deck.mount.deck is cabin else None
        self._cabin_was = pm.IDENTITY if self._cabin is None else frame.pose_of(self._cabin.id)

    @property
    def rides(self) -> bool:
        """Whether it moves with a cabin."""
        return self._cabin is not None

    def shapes_at(self, cabin: Pose) -> tuple[Prism, Prism]:
        """Return the space that it takes up when it is shut and when it is open, with its cabin at a pose."""
        move = [pm.compose(cabin, pm.invert(self._cabin_was))]
        return (swept(self.shut, move), swept(self.open, move)) if self.rides else (self.shut, self.open)

    def has_body(self) -> bool:
        return bodies.alive(self._frame.client, self.deck.token)

    def is_stuck(self) -> bool:
        """Return whether it stays where it is, whatever it is told."""
        return task_of(self.platform).destroyed or not self.has_body() or self.platform._timetable(0) is None

    def is_open(self) -> bool:
        return not self.has_body() or self._is_at(_OPEN)

    def is_shut(self) -> bool:
        return not self.has_body() or self._is_at(_SHUT)

    def area(self) -> Area | None:
        """Return what it costs, if it cannot open in the time that a traveller takes to come."""
        delay, outline = self.seconds * _WALKING - CALLING, self.shut.outline.buffer(0.05, join_style="mitre")
        thickness = 2.0 * outline.area / outline.length
        return (
            Area(Prism(outline, self.shut.low - 1.0, self.shut.high), 1.0 + delay / thickness)
            if delay > 0.5
            else None
        )

    def admit(self, users: Sequence[Traveller], round: Round) -> dict[Traveller, LinkStep]:
        self.operate(bool(users) or self._is_near(round.everyone, _NEAR), round)
        # One that is stuck is an obstacle, and the paths go round it if they can.
        return dict.fromkeys(users, LinkStep(None)) if users and (self.is_open() or self.is_stuck()) else {}

    def why_wait(self, traveller: Traveller) -> Wait:
        return Wait(f"it waits for {self.name}", "see that the door can reach its stop 1, or make it faster")

    def operate(self, wanted: bool, round: Round) -> None:
        """Have it open if it is `wanted` or if someone is in the doorway, and else shut."""
        if self.is_stuck():
            return
        stop = _OPEN if wanted or (not self._is_at(_SHUT) and self._is_near(round.everyone, 0.0)) else _SHUT
        if self.platform.calls != [stop] and not self._is_at(stop):
            self.platform.go_to(stop, interrupt=True)

    def _is_at(self, stop: int) -> bool:
        return not self.platform.calls and self.platform.current_stop == stop

    def _is_near(self, travellers: Sequence[Traveller], gap: float) -> bool:
        """Return whether any of these is within this distance of where it is when it is shut."""
        import shapely

        back, (outline, low, high) = None, astuple(self.shut)
        if self._cabin is not None and bodies.alive(self._frame.client, self._cabin.token):
            back = pm.compose(self._cabin_was, pm.invert(self._frame.pose_of(self._cabin.id)))
        x0, y0, x1, y1 = outline.bounds
        for body in (traveller.body for traveller in travellers):
            x, y, z = body.position if back is None else pm.apply(back, body.position)
            reach = body.radius + gap
            close = math.hypot(max(x0 - x, x - x1, 0.0), max(y0 - y, y - y1, 0.0)) < reach
            if close and low - body.height < z < high and outline.distance(shapely.Point(x, y)) < reach:
                return True
        return False
