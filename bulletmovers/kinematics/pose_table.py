"""PoseTable: the commanded poses of a world's kinematic bodies, and the only writer of them."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bulletmovers.bullet import bodies, joints
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.changes import Change
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.batch import Batch, Player
from bulletmovers.kinematics.deck import Deck, DeckMotion, Mount, ScriptedJoints
from bulletmovers.kinematics.free_links import FreeLinks
from bulletmovers.kinematics.linkage import Linkage, Positions
from bulletmovers.kinematics.motion import Motion
from bulletmovers.kinematics.twists import MAX_SPEED, twist_between

_LEAST_MOVE = 1e-7  # m and rad in a tick, which stands well clear of rounding


class Written(NamedTuple):
    """What a tick's writes leave for others to do."""

    started: Sequence[Deck]
    """These have begun to move, and their riders may be asleep."""
    too_fast: Sequence[Deck]
    """These were not written, and have to jump to their targets."""
    removed: Sequence[Deck]
    """These were told to move, but are no longer in the engine."""


class PoseTable(Stateful):
    """Keeps a `Deck` row for each kinematic body, and writes the ones that move to the engine.

    A deck is *active* from a command until it has come to rest, and only then is it written. One that the
    batch writes is not active, and is handed back before any change to its row.
    """

    def __init__(self, client: int) -> None:
        self._client = client
        self._by_id: dict[int, Deck] = {}
        self._active: dict[Deck, None] = {}
        self._started: list[Deck] = []
        self.belts: dict[Deck, Vec] = {}  # the belts that run in this tick, and how far behind they start
        self._batch = Batch(client)
        self.free_links = FreeLinks(client)
        self.in_flight = False
        """Whether the decks are written, and the tick's step has not ended."""

    def add(self, token: Token, *, adopted: bool) -> Deck:
        """Add a row for a body whose base has no mass, and return it."""
        client, body_id = self._client, token.body_id
        pivot, offset = bodies.pivot(client, body_id), bodies.inertial_offset(client, body_id)
        deck = self._by_id[body_id] = Deck(client, token, adopted, pivot, offset)
        bodies.set_velocity(client, body_id, *pm.NO_TWIST)  # it would keep the one it had
        bodies.keep_awake(client, body_id)
        links = bodies.links(client, body_id)[1:]
        self.free_links.add(deck, tuple(i for i in links if not joints.fixed_to_base(client, body_id, i)))
        return deck

    def remove(self, deck: Deck) -> None:
        self.hand_back(deck)
        if self._by_id.get(deck.id) is deck:
            del self._by_id[deck.id]
        self._active.pop(deck, None)
        self.free_links.remove(deck)
        deck.belt, deck.belt_spin, deck.removed = None, pm.ZERO, True
        _halt(deck)

    def find(self, body_id: int) -> Deck | None:
        """Return the deck with this id, unless that was an earlier body with the same id."""
        deck = self._by_id.get(body_id)
        return deck if deck is not None and bodies.alive(self._client, deck.token) else None

    def of(self, token: Token) -> Deck | None:
        """Return the deck of the body with this token, if it has one."""
        deck = self._by_id.get(token.body_id)
        return deck if deck is not None and deck.token == token else None

    def decks(self) -> list[Deck]:
        """Return all the decks, including those whose bodies were removed unnoticed."""
        return list(dict.fromkeys([*self._by_id.values(), *self._active, *self._batch.decks()]))

    def has_any(self, body_ids: Collection[int]) -> bool:
        """Return whether any of these bodies is a deck."""
        return any(map(self.find, self._by_id.keys() & body_ids))

    def is_empty(self) -> bool:
        return not self._by_id

    def is_active(self, body_id: int) -> bool:
        deck = self._by_id.get(body_id)
        return deck is not None and (deck in self._active or self._batch.has(deck))

    def command(self, deck: Deck, pose: Pose, by_mover: bool = False) -> None:
        """Set a deck's pivot for the end of the coming tick. Unless its mover does that, it is disturbed."""
        if deck not in self._active:
            self.hand_back(deck)
            if deck not in self._active and pose != deck.stored.current:
                self._activate(deck)
        deck.stored.target = pose
        deck.disturbed = None if by_mover else deck.disturbed or "moved"
        if deck.mount is not None or deck.mounted:
            self._remount(deck)

    def command_relative(self, deck: Deck, pivot: Pose) -> None:
        """Set a mounted deck's pivot in its own frame, for the end of the coming tick, as its mover does."""
        assert deck.mount is not None
        deck.mount, deck.disturbed = replace(deck.mount, pivot=pivot), None
        self._follow_mount(deck, deck.mount)

    def set_mount(self, deck: Deck, mount: Mount | None) -> None:
        """Make a deck move with another from now on, or with None by itself. Neither can be batched."""
        self.hand_back(deck)
        if deck.mount is not None and (old := deck.mount.deck) is not None:
            old.mounted = tuple(other for other in old.mounted if other is not deck)
        deck.mount = mount
        if mount is not None and mount.deck is not None:
            self.hand_back(mount.deck)
            mount.deck.mounted += (deck,)

    def carry_mounted(self, deck: Deck) -> None:
        """Command all that move relative to a deck, at any depth. Their movers do not notice."""
        for child in deck.mounted:
            assert child.mount is not None
            self._follow_mount(child, child.mount)

    def _follow_mount(self, deck: Deck, mount: Mount) -> None:
        deck.stored.target = pose = pm.compose(mount.commanded(), mount.pivot)
        if deck not in self._active and pose != deck.stored.current:
            self._activate(deck)
        self.carry_mounted(deck)

    def _remount(self, deck: Deck) -> None:
        """Take in that a deck was given a pivot in the world's axes."""
        if (mount := deck.mount) is not None:
            deck.mount = replace(mount, pivot=pm.compose(pm.invert(mount.commanded()), deck.stored.target))
        self.carry_mounted(deck)

    def play(self, deck: Deck, player: Player, motion: Motion, time: float, until: float) -> Pose:
        """Command a motion's pose at `time`, and return it. The batch may then play it on, up to `until`."""
        self.command(deck, pose := motion._pose_at(time), True)
        if self._batch.in_tick:
            self._batch.offer(deck, player, motion, time, until)
        return pose

    def seconds_played(self, deck: Deck) -> float:
        """Return how much of a deck's motion has been played since the last `play`, without its mover."""
        return self._batch.seconds_played(deck)

    def hand_back(self, deck: Deck) -> None:
        """Make a deck's mover play its own motion again, if the batch was doing that."""
        if self._batch.withdraw(deck):
            self._active[deck] = None

    def script(self, deck: Deck, linkage: Linkage, masses: tuple[Change, ...]) -> None:
        """Begin to script a deck's joints, whose links' `masses` were taken. They hold still for now."""
        self.hand_back(deck)
        deck.masses = masses
        now = joints.positions(self._client, deck.id)
        deck.joints = ScriptedJoints(linkage, now, now, now, now)
        self.free_links.remove(deck)
        self._write_joints(deck, now, now, 1.0)

    def command_joints(self, deck: Deck, positions: Positions) -> None:
        """Set a deck's scripted joints for the end of the coming tick."""
        assert deck.joints is not None
        deck.joints = deck.joints._replace(target=positions)
        if deck not in self._active and positions != deck.joints.current:
            self._activate(deck)

    def put(self, deck: Deck, pose: Pose, positions: Positions | None = None) -> None:
        """Put a deck at a pose at once, at rest. Its controller does not take this for a disturbance."""
        self.hand_back(deck)
        if deck.since_jump:
            deck.stored.earlier, deck.earlier_dt = deck.stored.previous, deck.dt
        if deck.stored.earlier == deck.stored.current:
            deck.stored.earlier = pose
        else:
            deck.stored.earlier = pm.compose(
                pose, pm.compose(pm.invert(deck.stored.current), deck.stored.earlier)
            )
        if deck.joints is not None:
            self._put_joints(deck, deck.joints, positions)
        deck.stored.target = deck.stored.current = deck.stored.previous = pose
        deck.at_rest, deck.since_jump = True, 0
        bodies.place(self._client, deck.id, deck.centre(pose))
        self.free_links.restart(deck)

    def _put_joints(self, deck: Deck, old: ScriptedJoints, positions: Positions | None) -> None:
        """Put a deck's joints at `positions`. With None they stay, and any command for them stands."""
        new = positions or (joints.positions(self._client, deck.id) if self.in_flight else old.current)
        past = zip(new, old.current, old.previous if deck.since_jump else old.earlier, strict=True)
        earlier = tuple(position - (end - start) for position, end, start in past)
        deck.joints = ScriptedJoints(old.linkage, positions or old.target, new, new, earlier)
        self._write_joints(deck, new, new, 1.0)

    def teleport(self, deck: Deck, pose: Pose, positions: Positions | None = None) -> None:
        """Put a deck at a pose at once, and have its controller start again from rest."""
        self.put(deck, pose, positions)
        deck.disturbed = "teleported"
        self._remount(deck)

    def set_earlier(self, deck: Deck, pivot: Pose, positions: Positions | None, dt: float) -> None:
        """Say where a deck that has just jumped was `dt` seconds before, and so how fast it is going."""
        deck.stored.earlier, deck.earlier_dt = pivot, dt
        if deck.joints is not None and positions is not None:
            deck.joints = deck.joints._replace(earlier=positions)

    def load_motion(self, deck: Deck, pose: Pose, motion: DeckMotion, dt: float) -> None:
        """Give a deck's row a pose and a recent motion, in ticks of `dt` seconds. The engine is not told."""
        self.hand_back(deck)
        pivots, joints = deck.stored, deck.joints
        pivots.earlier, pivots.previous = motion.past or (pose, pose)
        pivots.current, pivots.target = pose, motion.next or pose
        deck.dt, deck.earlier_dt, deck.since_jump = dt, dt, motion.since_jump
        if joints is not None and motion.scripted is not None:
            deck.joints = joints = ScriptedJoints(joints.linkage, *motion.scripted[::-1])
        deck.at_rest = pivots.previous == pose and (joints is None or joints.previous == joints.current)
        if deck not in self._active and not (deck.at_rest and _stays(deck)):
            self._activate(deck)

    def halt_all(self) -> None:
        for deck in (*self._active, *self._batch.decks()):
            if bodies.alive(self._client, deck.token):
                self.put(deck, deck.pivots.current)

    def set_belt(self, deck: Deck, velocity: Vec, spin: Vec) -> None:
        self.hand_back(deck)
        deck.belt, deck.belt_spin = None if velocity == spin == pm.ZERO else velocity, spin
        if deck.belt is not None and deck not in self._active:
            self._activate(deck)

    def set_anchor(self, deck: Deck, anchor: bool) -> None:
        deck.anchor = anchor

    def begin_tick(self, dt: float, steps: int) -> None:
        for deck in self._batch.begin_tick(dt, steps, len(self._active)):
            self._active[deck] = None

    def write(self, dt: float, steps: int) -> Written | None:
        """Write each active deck, for a tick of `dt` seconds in `steps` engine steps.

        Returns what is left for others to do, or None if there is nothing.
        """
        batch = self._batch
        if batch.in_tick and not batch.has_all_bodies():
            self._active |= dict.fromkeys(batch.withdraw_removed())
        written = self._write_active(dt, steps) if self._active or self._started else None
        if batch.in_tick and (changes := batch.write()):
            for deck in changes[0]:
                self._active.pop(deck, None)
            self._active |= dict.fromkeys(changes[1])
        self.in_flight = True
        return written

    def _write_active(self, dt: float, steps: int) -> Written | None:
        started, too_fast, removed, self._started = self._started, [], [], []
        for deck in tuple(self._active):
            if not bodies.alive(self._client, deck.token):
                if not _stays(deck):
                    removed.append(deck)
                del self._active[deck]
                deck.stored.target = deck.stored.current
                _halt(deck)
            elif not self._write(deck, dt, steps):
                too_fast.append(deck)
        return Written(started, too_fast, removed) if started or too_fast or removed else None

    def _write(self, deck: Deck, dt: float, steps: int) -> bool:
        """Give a deck its pose at the *start* of the tick, and the velocity that takes it to the end.

        The engine then integrates it there itself, and friction sees the velocity. Returns False, and writes
        nothing, if that would be too fast for the engine.
        """
        pivots, scripted = deck.stored, deck.joints
        start, end = pivots.current, pivots.target
        stays = start == end and _stays(deck)
        if stays and deck.at_rest and deck.belt is None:
            del self._active[deck]  # a velocity persists, so it has had one write of zero
        else:
            if deck.belt is not None:
                run = deck.belt_run(dt)
                end = (pm.apply(end, run[0]), end[1]) if run[1] == pm.NO_TURN else pm.compose(end, run)
                self.belts[deck] = pm.ZERO
            if deck.inertial is not None:
                start, end = deck.centre(start), deck.centre(end)
            twist = twist_between(start, end, dt, steps)
            if twist is None or (
                scripted and not self._write_joints(deck, scripted.current, scripted.target, dt)
            ):
                return False
            bodies.place_moving(self._client, deck.id, start, twist)  # also renews the links' boxes
        # The row moves on by a tick.
        if scripted is not None:
            earlier = scripted.previous if deck.since_jump else scripted.earlier
            deck.joints = ScriptedJoints(
                scripted.linkage, scripted.target, scripted.target, scripted.current, earlier
            )
        if deck.since_jump:
            pivots.earlier, deck.earlier_dt = pivots.previous, deck.dt
        pivots.previous, pivots.current = pivots.current, pivots.target
        deck.dt, deck.at_rest, deck.since_jump = dt, stays, deck.since_jump + 1
        return True

    def _write_joints(self, deck: Deck, start: Positions, end: Positions, dt: float) -> bool:
        assert deck.joints is not None
        numbers = [joint.number for joint in deck.joints.linkage.movable]
        rates = [(end[i] - start[i]) / dt for i in numbers]
        if any(abs(rate) > MAX_SPEED for rate in rates):
            return False
        joints.place_moving(self._client, deck.id, numbers, [start[i] for i in numbers], rates)
        return True

    def running_belts(self) -> list[Deck]:
        """Return the belts that were written for the coming step."""
        return [deck for deck in self.belts if deck.since_jump and self.find(deck.id) is deck]

    def set_back(self, belt: Deck, behind: Vec) -> None:
        """Make a belt start its step that far behind its pose, so that its end runs into nothing."""
        (position, turn), self.belts[belt] = bodies.centre(self._client, belt.id), behind
        twist = bodies.velocity(self._client, belt.id)
        bodies.place_moving(self._client, belt.id, (pm.sub(position, behind), turn), twist)

    def steps_taken(self) -> int | None:
        """Return how often the engine has stepped since the write: 0, 1, or 2 for more.

        The engine keeps no count, so that is told by how far a deck has got. None if no deck moves.
        """
        for deck in itertools.chain(self._active, self._batch.decks()):
            if (
                deck.since_jump
                and self.find(deck.id) is deck
                and (share := self._share_of_move(deck)) is not None
            ):
                return 0 if share < 0.01 else 1 if abs(share - 1.0) < 0.01 else 2
        return None

    def _share_of_move(self, deck: Deck) -> float | None:
        """Return how much of this tick's move the engine has made. None if that is too small to tell."""
        start, end, scripted = deck.pivots.previous, deck.pivots.current, deck.joints
        if (behind := self.belts.get(deck)) is not None:
            start = pm.sub(start[0], behind), start[1]
            end = pm.compose((pm.sub(end[0], behind), end[1]), deck.belt_run(deck.dt))
        start, end, now = deck.centre(start), deck.centre(end), bodies.centre(self._client, deck.id)
        due, made = (
            math.dist(start[0], pose[0]) + math.hypot(*pm.turn_between(start[1], pose[1]))
            for pose in (end, now)
        )
        if scripted is not None:
            due += math.dist(scripted.previous, scripted.current)
            made += math.dist(scripted.previous, joints.positions(self._client, deck.id))
        return made / due if due > _LEAST_MOVE else None

    def return_belts(self) -> None:
        """Put each belt back at its pose. The engine has moved it by its surface's velocity too."""
        belts, self.belts = self.belts, {}
        for deck in belts:
            if self.find(deck.id) is deck:
                (linear, angular), twist = bodies.velocity(self._client, deck.id), pm.NO_TWIST
                if deck.stored.previous != deck.stored.current:
                    twist = (
                        pm.sub(linear, deck.belt_velocity()),
                        pm.sub(angular, deck.belt_angular_velocity()),
                    )
                bodies.place_moving(self._client, deck.id, deck.centre(deck.stored.current), twist)

    def _activate(self, deck: Deck) -> None:
        self._active[deck] = None
        self._started.append(deck)


def _stays(deck: Deck) -> bool:
    pivots, scripted = deck.stored, deck.joints
    return pivots.target == pivots.current and (scripted is None or scripted.target == scripted.current)


def _halt(deck: Deck) -> None:
    """Mark a deck as at rest in its row. The engine is not told."""
    deck.stored.earlier = deck.stored.previous = deck.stored.current
    deck.at_rest, deck.since_jump = True, 0
    if deck.joints is not None:
        now = deck.joints.current
        deck.joints = ScriptedJoints(deck.joints.linkage, now, now, now, now)
