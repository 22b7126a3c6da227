"""PoseTable: the commanded poses of a world's kinematic bodies, and the only writer of them."""

from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.twist import twist_between


class Written(NamedTuple):
    """What a tick's writes leave for others to do."""

    started: list[Deck]
    """These have begun to move, and their riders may be asleep."""
    too_fast: list[Deck]
    """These were not written, and have to jump to their targets."""
    removed: list[Deck]
    """These were told to move, but are no longer in the engine."""


class PoseTable(Stateful):
    """A deck is written while it is active: from a command until it has rested for a tick."""

    __slots__ = ("_active", "_by_id", "_client", "_overshot", "_started")

    def __init__(self, client: int) -> None:
        self._client = client
        self._by_id: dict[int, Deck] = {}
        self._active: dict[Deck, None] = {}
        self._started: list[Deck] = []
        self._overshot: list[Deck] = []  # those that this tick sends past their pose, on purpose

    def add(self, token: Token, anchor: bool) -> Deck:
        deck = self._by_id[token.body_id] = Deck(self._client, token, anchor)
        return deck

    def remove(self, deck: Deck) -> None:
        if self.holds(deck):
            del self._by_id[deck.id]
        self._active.pop(deck, None)
        deck.previous, deck.at_rest, deck.belt, deck.drift = deck.current, True, None, None

    def holds(self, deck: Deck) -> bool:
        return self._by_id.get(deck.id) is deck

    def find(self, body_id: int) -> Deck | None:
        """The deck with this id, unless that was an earlier body with the same id."""
        deck = self._by_id.get(body_id)
        return deck if deck is not None and bodies.alive(self._client, deck.token) else None

    def of(self, token: Token) -> Deck | None:
        deck = self._by_id.get(token.body_id)
        return deck if deck is not None and deck.token == token else None

    def decks(self) -> list[Deck]:
        """All of them, also those whose bodies were removed unnoticed."""
        return list(dict.fromkeys([*self._by_id.values(), *self._active]))

    def is_empty(self) -> bool:
        return not self._by_id

    def is_active(self, body_id: int) -> bool:
        return self._by_id.get(body_id) in self._active

    def command(self, deck: Deck, pose: Pose) -> None:
        """Set its pivot for the end of the coming tick."""
        deck.target = pose
        deck.revision += 1
        if deck not in self._active and pose != deck.current:
            self._activate(deck)

    def put(self, deck: Deck, pose: Pose) -> None:
        """Put it there at once, at rest. To its controller this is no news."""
        deck.target = deck.current = deck.previous = pose
        deck.at_rest = True
        bodies.place(self._client, deck.id, deck.centre(pose))

    def teleport(self, deck: Deck, pose: Pose) -> None:
        """The same, but its controller starts again from rest."""
        self.put(deck, pose)
        deck.teleport_revision = deck.revision = deck.revision + 1

    def halt_all(self) -> None:
        for deck in self._active:
            if bodies.alive(self._client, deck.token):
                self.put(deck, deck.current)

    def set_belt(self, deck: Deck, velocity: Vec | None) -> None:
        deck.belt = velocity
        if velocity is not None and deck not in self._active:
            self._activate(deck)

    def set_drift(self, deck: Deck, velocity: Vec | None) -> None:
        deck.drift = velocity

    def set_anchor(self, deck: Deck, anchor: bool) -> None:
        deck.anchor = anchor

    def write(self, dt: float, steps: int) -> Written:
        """Write each active deck, for a tick of `dt` seconds in `steps` engine steps."""
        written, self._started = Written(self._started, [], []), []
        for deck in tuple(self._active):
            if not bodies.alive(self._client, deck.token):
                if deck.target != deck.current:
                    written.removed.append(deck)
                deck.target = deck.previous = deck.current
                deck.at_rest = True
                del self._active[deck]
            elif not self._write(deck, dt, steps):
                deck.previous, deck.at_rest = deck.current, True
                written.too_fast.append(deck)
        return written

    def _write(self, deck: Deck, dt: float, steps: int) -> bool:
        """Give it its pose at the *start* of the tick, and the velocity that takes it to the end.

        The engine then integrates it there itself, and friction sees the velocity. False if it cannot.
        """
        start, end = deck.current, deck.target
        deck.previous, deck.at_rest, deck.dt = start, start == end, dt
        if deck.at_rest and deck.belt is None:
            deck.drift = None
            del self._active[deck]  # a velocity persists, so it still gets this one write of zero
        elif deck.belt or deck.drift:
            surface = pm.add(deck.belt or pm.ZERO, deck.drift or pm.ZERO)
            end = pm.apply(end, pm.scale(surface, dt)), end[1]
            self._overshot.append(deck)
        start = deck.centre(start)
        twist = twist_between(start, deck.centre(end), dt, steps)
        if twist is None:
            return False
        bodies.place_moving(self._client, deck.id, start, twist)
        deck.current = deck.target
        return True

    def put_back(self) -> None:
        """After the step: the engine has moved some by their surface's velocity, which is for riders only."""
        overshot, self._overshot = self._overshot, []
        for deck in overshot:
            if self.find(deck.id) is deck:
                linear, angular = bodies.velocity(self._client, deck.id)
                if deck.at_rest:
                    linear = pm.ZERO
                elif deck.belt is not None:
                    linear = pm.sub(linear, pm.rotate(deck.current[1], deck.belt))
                bodies.place_moving(self._client, deck.id, deck.centre(deck.current), (linear, angular))

    def _activate(self, deck: Deck) -> None:
        self._active[deck] = None
        self._started.append(deck)

    def save(self) -> State:
        return {"table": super().save(), "rows": {deck: deck.save() for deck in self.decks()}}

    def load(self, state: State) -> None:
        super().load(state["table"])
        for deck, row in state["rows"].items():
            deck.load(row)
