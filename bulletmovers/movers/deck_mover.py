"""DeckMover: what the movers of a deck have in common."""

from collections.abc import Sequence

from bulletmovers.core.checks import Array
from bulletmovers.core.paths import Sketch
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.records import Fields
from bulletmovers.movers.handles import handle_for
from bulletmovers.sim.controller import BuiltIn
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import declared, fixed, kept


@declared
class DeckMover(BuiltIn):
    """The one controller of a deck, which it moves through `_handle`, in the frame that it is `relative_to`.

    A subclass declares `relative_to`, as its last option, and defines `tick` and `_pivot_after`.
    """

    body: KinematicBody = fixed()

    def _build(self) -> None:
        self._handle = handle_for(self.body)
        parent = self._handle.checked_parent(kept(self, "relative_to"))
        self._prepare()
        self._join(self.body.world, self.body)
        self._handle.move_with(parent)

    def _prepare(self) -> None:
        """Check and make all that could fail, before the mover joins its world."""

    def _pivot_after(self, seconds: float) -> Pose:
        """Return the pivot that it will have, in the handle's frame, if no one gives new orders."""
        raise NotImplementedError

    def _route(self) -> Sequence[Sequence[Vec] | Array]:
        """Return the lines that show its way in a picture, in the handle's frame."""
        return []

    def _forecast(self, seconds: float) -> Pose:
        return self._pivot_after(seconds) if self._task.is_awake else self._handle.pose()

    def _sketches(self) -> list[Sketch]:
        return [Sketch("route", self._route, self._handle.frame)]

    def _fields(self) -> Fields:
        return super()._fields() | self._handle.fields()

    def _finish(self) -> None:
        self._handle.move_with(None)
