"""Assemblies: which bodies are welded to which, and the engine's constraints between them."""

from bulletmovers.bullet import bodies, constraints
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.constraints import WeldConstraint
from bulletmovers.core.state import State, Stateful
from bulletmovers.riding.support import reachable


class Assemblies(Stateful):
    """The trees of welded bodies. A body is the child of one weld at most, so that names the weld.

    A deck that moves relative to another is a *loose* child. It goes where its parent jumps, but not the
    reverse.
    """

    __slots__ = ("_children", "_client", "_constraint_ids", "_constraints", "_loose", "_maximal", "_parents")

    def __init__(self, client: int) -> None:
        self._client = client
        self._parents: dict[Token, tuple[Token, int]] = {}  # each child's parent, and the link of that
        self._children: dict[int, tuple[Token, ...]] = {}  # the same, by the parent's id
        self._constraints: dict[Token, WeldConstraint] = {}
        self._constraint_ids: dict[Token, int] = {}
        self._loose: set[Token] = set()
        self._maximal: set[Token] = set()  # the children whose constraints outlive them

    def children_of(self, body_id: int) -> dict[int, int]:
        """Return the bodies that are welded directly to this one, and the link that each is welded to."""
        children = filter(self._stands, self._children.get(body_id, ()))
        return {child.body_id: self._parents[child][1] for child in children}

    def parent_of(self, body_id: int) -> tuple[int, int] | None:
        """Return the body and the link that this one is welded to, if it is the child of a weld."""
        child = bodies.token(self._client, body_id)
        if child not in self._parents or not self._stands(child):
            return None
        parent, link = self._parents[child]
        return parent.body_id, link

    def root_of(self, body: Token) -> int:
        """Return the body at the top of this one's chain of welds."""
        while body in self._parents and body not in self._loose and self._stands(body):
            body = self._parents[body][0]
        return body.body_id

    def hanging_from(self, body_id: int) -> dict[int, None]:
        """Return a body, and all that is welded to it, however indirectly."""
        return reachable([body_id], self.children_of)

    def would_make_a_cycle(self, parent: Token, child: Token) -> bool:
        return parent == child or (
            bool(self.children_of(child.body_id))
            and self.is_child(parent)
            and parent.body_id in self.hanging_from(child.body_id)
        )

    def is_child(self, body: Token) -> bool:
        return body in self._parents

    def join(self, parent: Token, link: int, child: Token, *, loose: bool = False) -> None:
        if loose:
            self._loose.add(child)
        self._parents[child] = parent, link
        self._children[parent.body_id] = (*self._children.get(parent.body_id, ()), child)

    def constrain(self, child: Token, weld: WeldConstraint) -> None:
        """Hold a joined child by a constraint. Only `on_child` may differ from the last call."""
        if child in self._constraints:
            constraints.refit(self._client, self._constraint_ids[child], weld.on_child)
            bodies.wake(self._client, child.body_id)
        else:
            self._constraint_ids[child] = constraints.create(self._client, weld)
            if bodies.is_maximal(self._client, child.body_id):
                self._maximal.add(child)
        self._constraints[child] = weld

    def separate(self, child: Token) -> None:
        self._remove_constraint(child)
        self._constraints.pop(child, None)
        self._maximal.discard(child)
        self._loose.discard(child)
        parent_id = self._parents.pop(child)[0].body_id
        if others := tuple(other for other in self._children.pop(parent_id) if other != child):
            self._children[parent_id] = others

    def before_step(self) -> None:
        """Remove the constraints of removed maximal-coordinate bodies, on which the engine would crash."""
        for child in self._maximal:
            if not bodies.alive(self._client, child):
                self._remove_constraint(child)

    def load(self, state: State) -> None:
        """Load a state, and remove all constraints until `make_constraints`. The engine saves none."""
        for child in self._constraints:
            self._remove_constraint(child)
        super().load(state | {"_constraint_ids": {}})

    def make_constraints(self) -> None:
        """Make the welds' constraints, always in the same order, which the solver then keeps."""
        self._constraint_ids = {
            child: constraints.create(self._client, weld)
            for child, weld in self._constraints.items()
            if self._stands(child)
        }

    def _stands(self, child: Token) -> bool:
        return bodies.alive(self._client, child) and bodies.alive(self._client, self._parents[child][0])

    def _remove_constraint(self, child: Token) -> None:
        constraint = self._constraint_ids.pop(child, None)
        if constraint is None or not bodies.alive(self._client, self._parents[child][0]):
            return
        if child in self._maximal or bodies.alive(self._client, child):  # else it went with its body
            constraints.remove(self._client, constraint)
