"""Assemblies: which bodies are welded to which, and the engine's constraints between them."""

from typing import NamedTuple

from bulletmovers.bullet import bodies, constraints, joints
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.constraints import WeldConstraint
from bulletmovers.core import pose as pm
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.support import reachable


class _Hold(NamedTuple):
    """A constraint as the engine has it, and the body that it holds a child to."""

    holder: Token
    constraint: WeldConstraint


class Assemblies(Stateful):
    """The trees of welded bodies. A body is the child of one weld at most, so that names the weld.

    A deck that moves relative to another is a *loose* child. It goes where its parent jumps, but not the
    reverse.

    Constraints in a row sag, so each child is held straight to the last link that rigid welds alone lead to.
    """

    def __init__(self, client: int) -> None:
        self._client = client
        self._parents: dict[Token, tuple[Token, int]] = {}  # each child's parent, and the link of that
        self._children: dict[int, tuple[Token, ...]] = {}  # the same, by the parent's id
        self._welds: dict[Token, WeldConstraint] = {}  # each between a child and its own parent
        self._rigid: set[Token] = set()  # the children whose welds have no joint in them
        self._holds: dict[Token, _Hold] = {}
        self._constraint_ids: dict[Token, int] = {}
        self._loose: set[Token] = set()
        self.maximal_children: set[Token] = set()  # the children whose constraints outlive them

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

    def hanging_from(self, body_id: int) -> dict[int, int | None]:
        """Return a body, and all that is welded to it, however indirectly."""
        return reachable([body_id], self.children_of)

    def is_welded(self, body: Token) -> bool:
        return body in self._parents or body.body_id in self._children

    def loose_family(self, body: Token) -> list[Token]:
        """Return a body and all that is welded together with it, or nothing if one of them is fixed."""
        family = self.hanging_from(self.root_of(body))
        if not all(bodies.mass(self._client, body_id).kg for body_id in family):
            return []
        return [bodies.token(self._client, body_id) for body_id in family]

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

    def constrain(self, child: Token, weld: WeldConstraint, *, rigid: bool) -> None:
        """Hold a joined child by a constraint, or move the frames of the one that holds it."""
        if child not in self._welds and bodies.is_maximal(self._client, child.body_id):
            self.maximal_children.add(child)
        self._welds[child] = weld
        self._hold(child)
        if rigid:
            self._rigid.add(child)
            self._hold_below(child)

    def separate(self, child: Token) -> None:
        self._remove_constraint(child)
        self._welds.pop(child, None)
        self._holds.pop(child, None)
        if child in self._rigid:
            self._rigid.remove(child)
            self._hold_below(child)
        self.maximal_children.discard(child)
        self._loose.discard(child)
        parent_id = self._parents.pop(child)[0].body_id
        if others := tuple(other for other in self._children.pop(parent_id) if other != child):
            self._children[parent_id] = others

    def before_step(self) -> None:
        """Remove the constraints of removed maximal-coordinate bodies, on which the engine would crash."""
        for child in self.maximal_children:
            if not bodies.alive(self._client, child):
                self._remove_constraint(child)

    def _load(self, state: State) -> None:
        """Load a state, and remove all constraints until `make_constraints`. The engine saves none."""
        for child in self._holds:
            self._remove_constraint(child)
        super()._load(state | {"_constraint_ids": {}})

    def make_constraints(self) -> None:
        """Make the welds' constraints, always in the same order, which the solver then keeps."""
        self._constraint_ids = {
            child: constraints.create(self._client, constraint)
            for child, (holder, constraint) in self._holds.items()
            if self._stands(child) and bodies.alive(self._client, holder)
        }

    def _hold_below(self, body: Token) -> None:
        """Renew the holds that may reach past a body."""

        def held_by(parent: Token) -> list[Token]:
            children = (
                self._children.get(parent.body_id, ()) if parent == body or parent in self._rigid else ()
            )
            return [child for child in children if child in self._welds and self._stands(child)]

        for child in list(reachable([body], held_by))[1:]:
            self._hold(child)

    def _hold(self, child: Token) -> None:
        wanted, made = self._shortest_hold(child), self._holds.get(child)
        new = wanted.constraint
        if made is None or (made.holder, made.constraint.parent) != (wanted.holder, new.parent):
            self._remove_constraint(child)
            self._holds.pop(child, None)  # keeps them in the order of their making
            self._constraint_ids[child] = constraints.create(self._client, new)
        else:
            if (pin := made.constraint.on_parent) != new.on_parent:  # the engine cannot move that frame
                on_child = pm.compose(new.on_child, pm.compose(pm.invert(new.on_parent), pin))
                new = new._replace(on_parent=pin, on_child=on_child)
            constraints.refit(self._client, self._constraint_ids[child], new.on_child)
        self._holds[child] = wanted._replace(constraint=new)
        bodies.wake(self._client, child.body_id)

    def _shortest_hold(self, child: Token) -> _Hold:
        """Return a child's weld, as a constraint to whatever holds its parent, if that is rigid."""
        client, weld, parent = self._client, self._welds[child], self._parents[child][0]
        if parent in self._rigid and self._stands(parent):
            holder, upper = self._holds[parent]
            if bodies.alive(client, holder) and joints.move_as_one(client, *weld.parent, upper.child[1]):
                held, link = bodies.centre(client, *upper.child), bodies.centre(client, *weld.parent)
                frame = pm.compose(pm.compose(pm.invert(held), link), weld.on_parent)
                on_holder = pm.compose(pm.compose(upper.on_parent, pm.invert(upper.on_child)), frame)
                return _Hold(holder, weld._replace(parent=upper.parent, on_parent=on_holder))
        return _Hold(parent, weld)

    def _stands(self, child: Token) -> bool:
        return bodies.alive(self._client, child) and bodies.alive(self._client, self._parents[child][0])

    def _remove_constraint(self, child: Token) -> None:
        constraint = self._constraint_ids.pop(child, None)
        if constraint is None or not bodies.alive(self._client, self._holds[child].holder):
            return
        if child in self.maximal_children or bodies.alive(self._client, child):  # else it went with its body
            constraints.remove(self._client, constraint)
