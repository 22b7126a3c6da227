"""Teleporter: moves a deck at once, with what is welded to it and what rides it."""

import math
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from msgspec import Struct

from bulletmovers.bullet import bodies, joints
from bulletmovers.bullet.bodies import BASE, StoredBody, Token
from bulletmovers.bullet.contacts import LINK_B, NORMAL, A
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import LinkIndex
from bulletmovers.kinematics.assemblies import Assemblies
from bulletmovers.kinematics.damping import CARRIED
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.linkage import Positions
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.rigging import Rigging
from bulletmovers.kinematics.tracker import RiderTracker
from bulletmovers.kinematics.twists import continued, mean_twist

_OPPOSED = -0.3  # the cosine between two pushes that grip a body; three fingers give -0.5
_UNCHANGED = 1e-9  # m, m/s and rad/s; a restore may round a body's state


class DeckLink(NamedTuple):
    """The link of a deck that carries something."""

    deck: Deck
    link: int


class Move(NamedTuple):
    """How one body comes along in a teleport."""

    jump: Pose
    carrier: DeckLink | None
    """The link from which the body has its velocity, if there is one."""


class RiderGroup:
    """Gathers the bodies that come along when a deck jumps, with the transform for each."""

    def __init__(
        self,
        client: int,
        poses: PoseTable,
        riders: RiderTracker,
        assemblies: Assemblies,
        rigging: Rigging,
        deck: Deck | None,
        jumps: dict[int, Pose],
    ) -> None:
        """`jumps` has the transform of the deck's base, and of each link that has one of its own."""
        self._client, self._poses, self._riders, self._assemblies = client, poses, riders, assemblies
        self._rigging, self._deck, self._jumps = rigging, deck, jumps
        self.moves: dict[int, Move] = {}
        self._pushes: dict[int, list[Vec]] = {}  # the directions in which the group presses on other bodies

    def add_assembly(self, root: int, move: Move | None = None, *, followers: bool = True) -> list[int]:
        """Add a body and all that is welded to it, and return them.

        Without `followers`, decks that are welded to decks are left out.
        """
        self.moves[root] = move or Move(self._jumps[BASE], None)
        added = [root]
        for parent in added:
            for child, link in self._assemblies.children_of(parent).items():
                if followers or not (self._poses.find(parent) and self._poses.find(child)):
                    self.moves[child] = self._move_on(parent, link)
                    added.append(child)
        return added

    def add_loads(self, *, riders: bool) -> None:
        """Add whatever the group grips, and with `riders` what rests on it or is roped to it.

        Their assemblies come too, but what is welded to a fixed body stays.
        """
        pending = list(self.moves)
        for holder in pending:
            loads = self._rigging.tied_to(holder) | self._riders.on_top(holder) if riders else {}
            for load, link in (self._gripped_by(holder) | loads).items():
                root = self._assemblies.root_of(bodies.token(self._client, load))
                if load not in self.moves and bodies.mass(self._client, root).kg:
                    pending += self.add_assembly(root, self._move_on(holder, link))

    def _gripped_by(self, holder: int) -> dict[int, int]:
        """Return the bodies that this one presses against another part of the group, and with which link."""
        gripped = {}
        for point in self._riders.pressed_by(holder, besides=self.moves):
            pushes = self._pushes.setdefault(point[A], [])
            if any(pm.dot(push, point[NORMAL]) < _OPPOSED for push in pushes):
                gripped[point[A]] = point[LINK_B]
            pushes.append(point[NORMAL])
        return gripped

    def _move_on(self, body_id: int, link: int) -> Move:
        """Return the move of something that this link holds or bears."""
        (jump, carrier), deck = self.moves[body_id], self._poses.find(body_id)
        if deck is not None and deck is self._deck:
            jump = self._jumps.get(link, jump)
        return Move(jump, carrier if deck is None else DeckLink(deck, link))


class _Momentum(NamedTuple):
    """The velocity that a rider had from its carrier when they jumped."""

    carrier: DeckLink
    twist: Twist
    left_as: tuple[float, ...]
    """The rider's position and velocity after the jump."""
    placed: bool = False
    """Whether it is to get the carrier's whole next velocity, and not only to keep what goes on."""


class _JumpedRider(Struct):
    """A `_Momentum` as a world state has it."""

    body: StoredBody
    deck: Deck
    link: LinkIndex
    velocity: Twist
    placed: bool


class Teleporter(Stateful):
    """Makes decks jump. It remembers each rider's momentum until the deck's next velocity is known."""

    def __init__(
        self, client: int, poses: PoseTable, riders: RiderTracker, assemblies: Assemblies, rigging: Rigging
    ) -> None:
        self._rigging = rigging
        self._client, self._poses, self._riders, self._assemblies = client, poses, riders, assemblies
        self.momenta: dict[Token, _Momentum] = {}

    def teleport(
        self,
        deck: Deck,
        pose: Pose,
        positions: Positions | None = None,
        *,
        carry: bool,
        keep_momentum: bool = False,
    ) -> None:
        """Move a deck at once, with what is welded to it or gripped, and if `carry` with its riders.

        Unless they `keep_momentum`, those who come along also halt if the deck halts after the jump.
        """
        group, root = self._rider_group(deck, pose, positions), self._assemblies.root_of(deck.token)
        movable = self._poses.find(root) or bodies.mass(self._client, root).kg
        group.add_assembly(root if movable else deck.id)
        self._move(group, deck, carry, keep_momentum)
        self._poses.teleport(deck, pose, positions)
        for part in filter(None, map(self._poses.find, group.moves)):
            self._poses.carry_mounted(part)  # in mid-tick, the jump has lost their commands
        if self._poses.in_flight:
            self.settle()  # no write will come before the step

    def jump_to_target(self, deck: Deck) -> None:
        """Make a move that is too fast for the engine. Kinematic parts on it have commands of their own."""
        positions = None if deck.joints is None else deck.joints.target
        group = self._rider_group(deck, deck.pivots.target, positions)
        group.add_assembly(deck.id, followers=False)
        self._move(group, deck, carry=False, keep_momentum=False)
        self._poses.put(deck, deck.pivots.target, positions)

    def move_welded(self, body_id: int, jump: Pose, velocity: Vec) -> None:
        """Move what is welded to or gripped by a body that is no deck, before that body makes a `jump`."""
        group = self._new_group(None, {BASE: jump})
        group.add_assembly(body_id)
        group.add_loads(riders=False)
        for part in list(group.moves)[1:]:
            self._move_one(part, Move(jump, None), group.moves)
            if self._poses.find(part) is None:
                bodies.set_velocity(self._client, part, velocity, pm.ZERO)

    def place(
        self, body_id: int, jump: Pose, carrier: DeckLink, twist_at: Callable[[Vec], Twist]
    ) -> list[Token]:
        """Make a dynamic body jump, with what is welded to it or gripped, to rest on a carrier.

        They get the velocity that `twist_at` gives now, and the carrier's true one once that is written.
        Returns them.
        """
        client, group = self._client, self._new_group(None, {BASE: jump})
        group.add_assembly(self._assemblies.root_of(bodies.token(client, body_id)))
        group.add_loads(riders=False)
        for part in group.moves:
            self._move_one(part, Move(jump, None), group.moves)
        loose = [bodies.token(client, part) for part in group.moves if self._poses.find(part) is None]
        for token in loose:
            twist = twist_at(bodies.centre(client, part := token.body_id)[0])
            joints.halt(client, part)
            bodies.drop_contacts(client, part)
            bodies.wake(client, part)
            self._riders.expect(token, carrier.deck.anchor and math.hypot(*twist[0]) > CARRIED)
            self._rest(part, twist)
            self.momenta[token] = _Momentum(carrier, twist, self._state(part), placed=True)
        if self._poses.in_flight:
            self.settle()  # no write will come before the step
        return loose

    def _rest(self, body_id: int, twist: Twist) -> None:
        """Give a body its ground's velocity. An agent does not turn by the engine."""
        floating = self._riders.find_floating(body_id)
        bodies.set_velocity(self._client, body_id, twist[0], twist[1] if floating is None else pm.ZERO)
        if floating is not None:
            floating.go_along(twist[0])

    def lent_twist(self, body: Token, deck: Deck) -> Twist | None:
        """Return the velocity that a body has from a deck, if they have jumped and it is not settled."""
        momentum = self.momenta.get(body)
        is_pending = momentum and momentum.carrier.deck is deck and self._is_as_left(body, momentum.left_as)
        return momentum.twist if momentum and is_pending else None

    def launch(self, deck: Deck, earlier: Pose, positions: Positions | None, dt: float) -> None:
        """Say where a deck that has just jumped was `dt` seconds before, so that it is already under way.

        All that it carries gains the velocity that the deck does, and loses it again unless the deck goes on.
        """
        now, old, scripted = deck.pivots.current, deck.pivots.earlier, deck.joints
        old = pm.interpolate(now, old, dt / deck.earlier_dt)
        shifts = {BASE: pm.compose(earlier, pm.invert(old))}  # of each link's earlier frame
        for link in bodies.links(self._client, deck.id)[1:] if scripted is not None else ():
            assert scripted is not None
            new = scripted.linkage.frame(earlier, positions or scripted.earlier, link)
            shifts[link] = pm.compose(new, pm.invert(scripted.linkage.frame(old, scripted.earlier, link)))
        if all(math.hypot(*shift[0], *shift[1][:3]) < _UNCHANGED * dt for shift in shifts.values()):
            return
        group = self._new_group(deck, shifts)
        group.add_assembly(deck.id)
        group.add_loads(riders=True)
        self._poses.set_earlier(deck, earlier, positions, dt)
        for body_id, (shift, carrier) in list(group.moves.items())[1:]:
            if (part := self._poses.find(body_id)) is not None:
                self._poses.set_earlier(part, pm.compose(shift, part.pivots.earlier), None, dt)
            elif carrier is not None and self._riders.find_floating(body_id) is None:
                self._speed_up(bodies.token(self._client, body_id), carrier, shift, dt)
        self._riders.scan_soon()  # they may be fast enough to feel their damping

    def _speed_up(self, token: Token, carrier: DeckLink, shift: Pose, dt: float) -> None:
        client, rider, momentum = self._client, token.body_id, self.momenta.get(token)
        had = momentum.twist if momentum and self._is_as_left(token, momentum.left_as) else pm.NO_TWIST
        centre = bodies.centre(client, rider)
        gain = mean_twist(pm.compose(shift, centre), centre, dt)
        bodies.set_velocity(client, rider, *map(pm.add, bodies.velocity(client, rider), gain))
        twist = pm.add(had[0], gain[0]), pm.add(had[1], gain[1])
        self.momenta[token] = _Momentum(
            carrier, twist, self._state(rider), bool(momentum and momentum.placed)
        )

    def settle(self) -> None:
        """Take from each rider the speed that its deck lost in a jump. Call it after the decks' writes."""
        momenta, self.momenta = self.momenta, {}
        for token, ((deck, link), had, left_as, placed) in momenta.items():
            if not self._is_as_left(token, left_as):
                continue
            has = deck.surface_twist(bodies.centre(self._client, token.body_id)[0], link)
            if placed:
                self._rest(token.body_id, has)
                continue
            parts = zip(bodies.velocity(self._client, token.body_id), had, has, strict=True)
            linear, angular = (pm.add(pm.sub(own, old), continued(old, new)) for own, old, new in parts)
            bodies.set_velocity(self._client, token.body_id, linear, angular)
            if floating := self._riders.find_floating(token.body_id):
                floating.carried(pm.IDENTITY)

    @property
    def _stored_jumped_riders(self) -> tuple[_JumpedRider, ...]:
        """The riders whose momentum is not settled yet. Set it once they have their poses and velocities."""
        return tuple(
            _JumpedRider(StoredBody(token), deck, link, twist, placed)
            for token, ((deck, link), twist, left_as, placed) in self.momenta.items()
            if self._is_as_left(token, left_as) and self._poses.find(deck.id) is deck
        )

    @_stored_jumped_riders.setter
    def _stored_jumped_riders(self, riders: Iterable[_JumpedRider]) -> None:
        self.momenta = {}
        for rider in riders:
            body, deck = rider.body.token, self._poses.find(rider.deck.id)
            if deck is None or deck.token != rider.deck.token or not bodies.alive(self._client, body):
                continue
            if rider.link in bodies.links(self._client, deck.id):
                carrier = DeckLink(deck, rider.link)
                self.momenta[body] = _Momentum(
                    carrier, rider.velocity, self._state(body.body_id), rider.placed
                )

    def _rider_group(self, deck: Deck, pose: Pose, positions: Positions | None) -> RiderGroup:
        """Return an empty group, with the jump that each of the deck's links makes.

        A jump starts from where the engine has the link, because in mid-tick the pose table is a step ahead.
        """
        ends = {BASE: pose}
        if deck.joints is not None and positions is not None:
            links = bodies.links(self._client, deck.id)
            ends = {link: deck.joints.linkage.frame(pose, positions, link) for link in links}
        starts = {link: bodies.pivot(self._client, deck.id, link) for link in ends}
        jumps = {link: pm.compose(end, pm.invert(starts[link])) for link, end in ends.items()}
        return self._new_group(deck, jumps)

    def _new_group(self, deck: Deck | None, jumps: dict[int, Pose]) -> RiderGroup:
        return RiderGroup(
            self._client, self._poses, self._riders, self._assemblies, self._rigging, deck, jumps
        )

    def _move(self, group: RiderGroup, deck: Deck, carry: bool, keep_momentum: bool) -> None:
        group.add_loads(riders=False)
        held = set(group.moves)
        group.add_loads(riders=True)
        # The carriers' velocities are read before any of them is put to rest.
        for body_id, move in sorted(group.moves.items(), key=lambda item: bool(self._poses.find(item[0]))):
            if body_id != deck.id:
                if carry or body_id in held:
                    self._move_one(
                        body_id, move._replace(carrier=None) if keep_momentum else move, group.moves
                    )
                elif floating := self._riders.find_floating(body_id):
                    floating.lift_off()
                bodies.wake(self._client, body_id)  # left behind, a sleeper would hang in the air

    def _move_one(self, body_id: int, move: Move, together: Container[int]) -> None:
        """Move one of the bodies that jump `together`.

        A deck's mover notices nothing if its frame jumps too.
        """
        part = self._poses.find(body_id)
        if part is None:
            self._carry(bodies.token(self._client, body_id), move)
            return
        parent = None if part.mount is None else part.mount.deck
        place = self._poses.put if parent is not None and parent.id in together else self._poses.teleport
        place(part, pm.compose(move.jump, bodies.pivot(self._client, body_id)))

    def _carry(self, token: Token, move: Move) -> None:
        client, rider, (jump, carrier) = self._client, token.body_id, move
        centre = bodies.centre(client, rider)
        momentum = self.momenta.pop(token, None)  # from an earlier jump in this tick
        if momentum is not None and not self._is_as_left(token, momentum.left_as):
            momentum = None
        if carrier is not None and not carrier.deck.at_rest:
            twist = carrier.deck.surface_twist(centre[0], carrier.link)
            momentum = _Momentum(carrier, twist, (), momentum is not None and momentum.placed)
        bodies.place_moving(
            client, rider, pm.compose(jump, centre), _turned(jump, bodies.velocity(client, rider))
        )
        floating = self._riders.find_floating(rider)
        if floating is not None:
            floating.carried(jump)
        # A floating rider takes its ground's velocity anew in each tick, but may have done so for this one.
        if momentum is not None and (floating is None or self._poses.in_flight):
            self.momenta[token] = momentum._replace(
                twist=_turned(jump, momentum.twist), left_as=self._state(rider)
            )

    def _state(self, rider: int) -> tuple[float, ...]:
        linear, angular = bodies.velocity(self._client, rider)
        return *bodies.centre(self._client, rider)[0], *linear, *angular

    def _is_as_left(self, token: Token, left_as: tuple[float, ...]) -> bool:
        """Return False if someone has since removed a rider, moved it or given it a velocity."""
        return (
            bodies.alive(self._client, token) and math.dist(self._state(token.body_id), left_as) < _UNCHANGED
        )


def _turned(jump: Pose, twist: Twist) -> Twist:
    return pm.rotate(jump[1], twist[0]), pm.rotate(jump[1], twist[1])
