"""Bond: what a weld changes in the engine, and how each change is undone."""

from bulletmovers.bullet import bodies, constraints, joints
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose
from bulletmovers.welds.part import Part

_LEAST_MASS = 1.0  # kg
_GYRATION = 0.1  # m² of inertia for each kg of a lent mass


class Bond:
    """The engine does not save any of this, so a restore brings it into line with its weld."""

    def __init__(self, part0: Part, part1: Part) -> None:
        self._part0, self._part1, self._client = part0, part1, part0.world.client
        self.made = False
        self._pairs: tuple[tuple[int, int], ...] = ()
        self._lent = False
        self._constraint: int | None = None

    def make(self) -> None:
        """Switch off the parts' collisions with each other, and free a fixed part1."""
        client, id0, id1 = self._client, self._part0.id, self._part1.id
        if self._part1.deck is None and not bodies.mass(client, id1).kg and self.moves_base():
            kg = max(_LEAST_MASS, bodies.total_mass(client, id1))  # a base of mass 0 ignores constraints
            bodies.set_mass(client, id1, bodies.Mass(kg, (kg * _GYRATION, kg * _GYRATION, kg * _GYRATION)))
            self._lent = True
        if bodies.total_mass(client, id0) or bodies.total_mass(client, id1):  # else they never touch
            self._pairs = constraints.link_pairs(client, id0, id1)
            constraints.set_collisions(client, id0, id1, self._pairs, False)
        bodies.wake(client, id1)
        self.made = True

    def moves_base(self) -> bool:
        """Whether part1 is its body's base, or rigidly fixed to it."""
        return joints.fixed_to_base(self._client, self._part1.id, self._part1.link)

    def hold(self, on_part0: Pose, on_part1: Pose) -> None:
        """Keep these two frames together by a constraint. Only `on_part1` may differ from the last call."""
        part0, part1 = self._part0, self._part1
        if self._constraint is None:
            ends = (part0.id, part0.link), (part1.id, part1.link)
            frames = part0.from_centre(on_part0), part1.from_centre(on_part1)
            self._constraint = constraints.fix(self._client, *ends, *frames)
        else:
            constraints.refit(self._client, self._constraint, part1.from_centre(on_part1))
            bodies.wake(self._client, part1.id)

    def let_go(self) -> None:
        constraint, self._constraint = self._constraint, None
        if constraint is not None and self._part0.alive() and self._part1.alive():  # else it went with them
            constraints.remove(self._client, constraint)

    def undo(self) -> None:
        client, id1 = self._client, self._part1.id
        self.let_go()
        if self._part0.world._is_open():
            # The engine keeps a pair's setting by ids, so this is needed even if a body is gone.
            constraints.set_collisions(client, self._part0.id, id1, self._pairs, True)
        if self._part1.alive():
            if self._lent:
                bodies.set_mass(client, id1, bodies.Mass(0.0, pm.ZERO))
                bodies.set_velocity(client, id1, pm.ZERO, pm.ZERO)
            bodies.wake(client, id1)
        self.made, self._pairs, self._lent = False, (), False
