"""Deck: one kinematic body's row in the pose table."""

from __future__ import annotations

from typing import Annotated, Literal, NamedTuple, Protocol, TypeAlias

from msgspec import Meta, Struct, field

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import BASE, Token
from bulletmovers.bullet.changes import Change
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Number
from bulletmovers.kinematics.linkage import Linkage, Positions
from bulletmovers.kinematics.twists import RigidMotion, continued, mean_twist

MAX_BELT_SPEED = 50.0
"""In m/s and rad/s. It leaves half of the engine's limit for the belt's own motion."""

Disturbance: TypeAlias = Literal["moved", "teleported"] | None


class Pivots(Protocol):
    """Where a deck's pivot is at four moments, each a tick after the next."""

    @property
    def target(self) -> Pose:
        """As commanded, for the end of the coming tick."""

    @property
    def current(self) -> Pose:
        """At the end of the last written tick."""

    @property
    def previous(self) -> Pose:
        """At the start of that tick."""

    @property
    def earlier(self) -> Pose:
        """A tick before that. A jump takes this one along, so that it tells the velocity before the jump."""


class StoredPivots(Stateful):
    """The Pivots of a deck that the pose table writes by itself."""

    def __init__(self, pose: Pose) -> None:
        self.target = self.current = self.previous = self.earlier = pose


class ScriptedJoints(NamedTuple):
    """The positions of a deck's joints, at the same four moments as its Pivots."""

    linkage: Linkage
    target: Positions
    current: Positions
    previous: Positions
    earlier: Positions


class DeckMotion(Struct, frozen=True):
    """How a deck has just moved, and what it is told to do next."""

    past: tuple[Pose, Pose] | None
    """Its pivots two ticks ago and one tick ago, or None if it was where it is."""
    next: Pose | None
    """Its commanded pivot, or None if that is where it is."""
    since_jump: Annotated[int, Meta(ge=0, le=2)]
    """How many ticks were written since it last jumped, counted up to 2."""
    scripted: Annotated[tuple[tuple[Number, ...], ...], Meta(min_length=4, max_length=4)] | None
    """The positions of its scripted joints, from two ticks ago to the commanded ones."""


class Frame(Struct, frozen=True):
    """Axes that move with a deck: those of a path, a navmesh or a mover that is `relative_to` it."""

    deck: Deck | None = field(name="body")
    """None for axes that stand still."""
    origin: Pose = field(name="frame")
    """Their pose in the deck's axes, or else in the world's."""

    @staticmethod
    def on(deck: Deck) -> Frame:
        """Return axes that are the world's now, and move with a deck from now on."""
        return Frame(deck, pm.invert(deck.pivots.target))

    def commanded(self) -> Pose:
        """Return their pose in the world, at the end of the coming tick."""
        return self.origin if self.deck is None else pm.compose(self.deck.pivots.target, self.origin)

    def pose(self) -> Pose:
        """Return their pose in the world, at the end of the last written tick."""
        return self.origin if self.deck is None else pm.compose(self.deck.pivots.current, self.origin)

    def in_engine(self) -> Pose | None:
        """Return their pose at the moment that riders have reached, or None if the deck's body is gone.

        This also follows a body that has been released.
        """
        if (deck := self.deck) is None or not deck.exists():
            return None
        return pm.compose(bodies.pivot(deck.client, deck.id), self.origin)

    def twist_at(self, point: Vec) -> Twist:
        """Return their velocity at a world point, over the last written tick, without a belt's surface."""
        if (deck := self.deck) is None:
            return pm.NO_TWIST
        return pm.sub(deck.carry_at(point), deck.belt_velocity(point)), deck.angular_velocity()


WORLD = Frame(None, pm.IDENTITY)


class Mount(Frame, frozen=True):
    """The frame in which a deck moves relative to another, and where the deck is in it."""

    pivot: Pose
    """As commanded."""

    def left_behind(self) -> Mount:
        """Return the same, standing still where it is, for when the other deck is gone."""
        return Mount(None, self.commanded(), self.pivot)


class Deck(Stateful):
    """One kinematic body's row in the pose table. Anyone may read it, and only the table changes it."""

    def __init__(
        self, client: int, token: Token, adopted: bool, pivot: Pose = pm.IDENTITY, offset: Pose = pm.IDENTITY
    ) -> None:
        self.client, self.id, self.token = client, token.body_id, token
        self.adopted = adopted
        """False for a fixed body that has no KinematicBody, and is a deck only while a weld moves it."""
        self.removed = False
        """Whether the row was taken out of the table."""
        self.anchor = True
        """Whether its riders get friction anchors."""
        self.inertial = None if offset == pm.IDENTITY else offset
        """Its centre-of-mass frame in its pivot's axes, if they differ."""
        self.stored = StoredPivots(pivot)
        """The pivots that the pose table changes. Everyone else reads `pivots`."""
        self.pivots: Pivots = self.stored
        """Its pivots: the stored ones, or the batch's samples while that writes the deck."""
        self.dt = self.earlier_dt = 1.0
        """The lengths of the last written tick, and of the one before it (s)."""
        self.joints: ScriptedJoints | None = None
        self.masses: tuple[Change, ...] = ()
        """The changes that took the masses of its scripted links."""
        self.mount: Mount | None = None
        self.mounted: tuple[Deck, ...] = ()
        """The decks that move relative to this one."""
        self.at_rest = True
        """Whether it stayed as it was in the last written tick."""
        self.since_jump = 0
        """How many ticks were written since it last jumped."""
        self.disturbed: Disturbance = None
        """What has happened to it since its mover's last command, so that the mover can plan anew."""
        self.belt: Vec | None = None
        """The velocity of its surface alone, at its pivot and in its axes. None unless that moves."""
        self.belt_spin = pm.ZERO
        """The angular velocity of that surface, likewise."""
        self.boarded, self.left, self.crushed = Signal(), Signal(), Signal()

    def exists(self) -> bool:
        """Return whether its body is still in the engine."""
        return bodies.alive(self.client, self.token)

    def _to_data(self) -> int | None:
        return self.id if self.exists() else None

    @property
    def level(self) -> bool:
        """Whether the deck's Z is exactly the world's."""
        x, y, _, _ = self.pivots.current[1]
        return x == y == 0.0

    def recent_motion(self) -> DeckMotion:
        pivots = self.pivots
        past, current, target = (pivots.earlier, pivots.previous), pivots.current, pivots.target
        return DeckMotion(
            None if past == (current, current) else past,
            None if target == current else target,
            min(self.since_jump, 2),
            None if self.joints is None else self.joints[:0:-1],
        )

    def centre(self, pivot: Pose) -> Pose:
        """Return the centre-of-mass frame for this pivot. The engine's pose calls use that frame."""
        return pivot if self.inertial is None else pm.compose(pivot, self.inertial)

    def span(self, link: int = BASE) -> tuple[Pose, Pose]:
        """Return the frame that carries a link, at the start and at the end of the last written tick.

        That is the link's own frame if its joints are scripted, and else the pivot.
        """
        joints, pivots = self.joints, self.pivots
        if joints is None or link == BASE:
            return pivots.previous, pivots.current
        frame = joints.linkage.frame
        return frame(pivots.previous, joints.previous, link), frame(pivots.current, joints.current, link)

    def carry_at(self, point: Vec, link: int = BASE) -> Vec:
        """Return the mean velocity, over the last written tick, of the surface that began it at a point."""
        return self.carry_over(self.span(link), point)

    def carry_over(self, span: tuple[Pose, Pose], point: Vec) -> Vec:
        """Return what `carry_at` does, for a caller that already has the link's `span`."""
        start, end = span
        if self.belt_spin != pm.ZERO:
            pivot = self.pivots.current
            run = pm.compose(pm.compose(pivot, self.belt_run(self.dt)), pm.invert(pivot))
            return pm.scale(
                pm.sub(pm.apply(run, pm.apply(end, pm.unapply(start, point))), point), 1.0 / self.dt
            )
        if start[1] == end[1]:
            moved = pm.sub(end[0], start[0])
        else:
            moved = pm.sub(pm.apply(end, pm.unapply(start, point)), point)
        velocity = pm.scale(moved, 1.0 / self.dt)
        return velocity if self.belt is None else pm.add(velocity, self.belt_velocity())

    def belt_velocity(self, point: Vec | None = None) -> Vec:
        """Return the velocity of a belt's surface alone, in world axes: at a point, or else its centre."""
        if self.belt is None:
            return pm.ZERO
        pivot = self.pivots.current
        if self.belt_spin == pm.ZERO:
            return pm.rotate(pivot[1], self.belt)
        arm = pm.unapply(pivot, self.centre(pivot)[0] if point is None else point)
        return pm.rotate(pivot[1], pm.add(self.belt, pm.cross(self.belt_spin, arm)))

    def belt_angular_velocity(self) -> Vec:
        return pm.ZERO if self.belt is None else pm.rotate(self.pivots.current[1], self.belt_spin)

    def belt_run(self, seconds: float) -> Pose:
        """Return how a belt's surface moves in a short time, in the deck's axes."""
        return pm.scale(self.belt or pm.ZERO, seconds), pm.from_rotation_vector(
            pm.scale(self.belt_spin, seconds)
        )

    def surface_twist(self, point: Vec, link: int = BASE) -> Twist:
        """Return what `carry_at` does, and the angular velocity of that surface."""
        return self.carry_at(point, link), pm.add(self.angular_velocity(link), self.belt_angular_velocity())

    def turns(self, link: int = BASE) -> bool:
        """Return whether the frame that carries a link turned in the last written tick."""
        start, end = self.span(link)
        return start[1] != end[1]

    def angular_velocity(self, link: int = BASE) -> Vec:
        start, end = self.span(link)
        return pm.scale(pm.turn_between(start[1], end[1]), 1.0 / self.dt)

    def motion(self, link: int = BASE) -> RigidMotion:
        """Return how the frame that carries a link moved in the last tick, without a belt's surface."""
        earlier = self.pivots.earlier
        if self.joints is not None:
            earlier = self.joints.linkage.frame(earlier, self.joints.earlier, link)
        return self._motion_through(earlier, *self.span(link))

    def centre_motion(self) -> RigidMotion:
        """Return how the base's centre of mass moved in the last tick. The engine moves it in lines."""
        pivots = self.pivots
        return self._motion_through(*map(self.centre, (pivots.earlier, pivots.previous, pivots.current)))

    def _motion_through(self, earlier: Pose, start: Pose, end: Pose) -> RigidMotion:
        if self.since_jump == 0:
            return RigidMotion(end[0], *pm.NO_TWIST)
        before, now = mean_twist(earlier, start, self.earlier_dt), mean_twist(start, end, self.dt)
        if self.since_jump == 1:
            before = continued(before[0], now[0]), continued(before[1], now[1])
        return RigidMotion.between(end[0], before, now, self.dt)
