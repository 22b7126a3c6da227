"""EngineWeld: what a weld changes in the engine while it is enabled."""

from functools import partial

from bulletmovers.bullet import bodies, constraints
from bulletmovers.bullet.changes import LENT_MASS, Change, Changes
from bulletmovers.bullet.constraints import WeldConstraint
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose
from bulletmovers.kinematics.deck import Deck
from bulletmovers.riding.assemblies import Assemblies
from bulletmovers.sim.decks import Decks
from bulletmovers.sim.parts import Part

_LEAST_MASS = 1.0  # kg
_GYRATION = 0.1  # m² of inertia for each kg of a lent mass


class EngineWeld:
    """It never changes once it is made. The assemblies and the list of changes keep the rest."""

    def __init__(
        self, part0: Part, part1: Part, decks: Decks, changes: Changes, assemblies: Assemblies
    ) -> None:
        """Join the parts, switch off their collisions with each other, and let a fixed part1 move."""
        self._part0, self._part1 = part0, part1
        self._decks, self._changes, self._assemblies = decks, changes, assemblies
        self._client = client = part0.client
        self._made: list[Change] = []
        self._own_deck: Deck | None = None
        if part1.deck is None and not part1.is_dynamic():
            if part0.is_dynamic() or bodies.is_maximal(client, part1.id):
                self._lend_mass()
            else:  # it stays a fixed base, as the engine's kinematics and dynamics expect
                self._own_deck = self._decks.add(part1.token, adopted=False)
        if any(bodies.total_mass(client, part.id) for part in (part0, part1)):  # else they never touch
            self._switch_off_collisions()
        bodies.wake(client, part1.id)
        self._assemblies.join(part0.token, part0.link, part1.token)

    def constrain(self, on_part0: Pose, on_part1: Pose) -> None:
        """Keep these two frames together. Only `on_part1` may differ from the last call."""
        part0, part1 = self._part0, self._part1
        ends = (part0.id, part0.link), (part1.id, part1.link)
        weld = WeldConstraint(*ends, part0.from_centre(on_part0), part1.from_centre(on_part1))
        self._assemblies.constrain(part1.token, weld)

    def undo(self) -> None:
        self._assemblies.separate(self._part1.token)
        if self._own_deck is not None:
            self._decks.retire(self._own_deck)
        for change in reversed(self._made):
            self._changes.undo(change)
        if self._part1.exists():
            bodies.wake(self._client, self._part1.id)

    def _lend_mass(self) -> None:
        """A base of mass 0 ignores constraints."""
        client, body_id = self._client, self._part1.id
        kg = max(_LEAST_MASS, bodies.total_mass(client, body_id))
        mass = bodies.Mass(kg, (kg * _GYRATION, kg * _GYRATION, kg * _GYRATION))

        def take_back() -> None:
            bodies.set_mass(client, body_id, bodies.NO_MASS)
            bodies.set_velocity(client, body_id, *pm.NO_TWIST)

        lend = partial(bodies.set_mass, client, body_id, mass)
        self._make(Change((body_id, LENT_MASS), self._part1.token, lend, take_back))

    def _switch_off_collisions(self) -> None:
        """The engine keeps a pair's setting by ids, so it must be undone even if a body is gone."""
        client, ids = self._client, (self._part0.id, self._part1.id)
        switch = partial(constraints.set_collisions, client, *ids, constraints.link_pairs(client, *ids))
        key = min(ids), max(ids), "collisions"
        self._make(Change(key, None, partial(switch, False), partial(switch, True)))

    def _make(self, change: Change) -> None:
        self._made.append(self._changes.make(change))
