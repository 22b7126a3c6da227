"""Which contacts bear a body, and what rests on what."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeVar

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import FORCE, GAP, NORMAL, POINT, A, B, Contact
from bulletmovers.core import pose as pm

SUPPORT = 0.5  # a normal within 60° of vertical bears a body; a flatter one only brushes it
TOUCH = 0.005  # m; the engine lists points up to 2 cm apart, which bear nothing
PRESS = 1e-4  # m; a point that bears a force is nearer than this
REACH = 0.1  # m that a body may have moved since the engine last placed its box

_T = TypeVar("_T")


def near(client: int, body_id: int, margin: float, above: float = 0.0) -> list[int]:
    """Return the other bodies whose boxes are within `margin` of this one's, or `above` more over it.

    The engine's boxes date from its last step, so the margin (m) must cover how far a body can have gone
    since.
    """
    low, high = bodies.bounds(client, body_id)
    low, high = pm.sub(low, (margin,) * 3), pm.add(high, (margin, margin, margin + above))
    return sorted(contacts.bodies_in_box(client, low, high) - {body_id})


def bearing(
    client: int, upper: int, others: Iterable[int] | None = None, reach: float = TOUCH
) -> list[Contact]:
    """Return the points at which a body stands on others, or would land within `reach`, the nearest first.

    It goes by where they are now, as the engine's list of contacts misses new and teleported bodies. With no
    `others`, it tries all that are near.
    """
    others = near(client, upper, reach + REACH) if others is None else others
    points = (point for other in others for point in contacts.closest(client, upper, other, reach))
    below = sorted((point for point in points if point[NORMAL][2] > SUPPORT), key=itemgetter(GAP))
    return [point for point in below if point[GAP] <= max(0.0, below[0][GAP]) + TOUCH]


def under(client: int, body_id: int, touching: Sequence[Contact] | None = None) -> list[Contact]:
    """Return the contacts that bore a body in the engine's last step, with that body as A.

    The engine lists none for a body that is new or was just restored, so those are found anew.
    `touching` is all its contacts, if the caller has them.
    """
    if borne := _bearing_ones(
        body_id, contacts.of_last_step(client, body_id) if touching is None else touching
    ):
        return borne
    others = near(client, body_id, REACH)
    return _bearing_ones(
        body_id, [point for i in others for point in contacts.closest(client, body_id, i, TOUCH)]
    )


def _bearing_ones(body_id: int, points: Iterable[Contact]) -> list[Contact]:
    return [
        contact
        for contact in points
        if contact[NORMAL][2] > 0.1
        and contact[B] != body_id
        and (contact[FORCE] > 0.0 or contact[GAP] < PRESS)
    ]


def reachable(roots: Iterable[_T], onward: Callable[[_T], Iterable[_T]]) -> dict[_T, _T | None]:
    """Return the roots and all that `onward` leads to, in the order found, each with what led to it."""
    found: dict[_T, _T | None] = dict.fromkeys(roots)
    queue = list(found)
    for each in queue:
        for other in onward(each):
            if other not in found:
                found[other] = each
                queue.append(other)
    return found


def footprint_width(contacts: Sequence[Contact]) -> float:
    """Return how far contacts spread across their longest direction (m): 0 for a point or a line."""
    first = contacts[0][POINT]
    offsets = [pm.sub(contact[POINT], first) for contact in contacts]
    longest = max(offsets, key=lambda offset: pm.dot(offset, offset))
    area = max(math.hypot(*pm.cross(longest, offset)) for offset in offsets)
    return area / math.hypot(*longest) if area else 0.0


class ContactScan(NamedTuple):
    """All of the engine's contacts at one moment, sorted into who is on whom."""

    above: dict[int, set[int]]
    """Who is directly on each body."""
    footing: dict[int, list[Contact]]
    """The contacts that bear each body."""
    brushing: set[tuple[int, int]]
    """The pairs that touch side by side."""

    def down_from(self, body_id: int) -> Iterable[int]:
        """Return a body, and all that it stands on, however indirectly."""
        return reachable([body_id], lambda upper: (c[A] + c[B] - upper for c in self.footing.get(upper, ())))


def scan_contacts(client: int, riders: Container[int], on_unnamed: Callable[[int], None]) -> ContactScan:
    """Sort the contacts of the last step. Bodies that are already `riders` may hop a little."""
    above, footing, brushing = scan = ContactScan({}, {}, set())
    pair = None
    points: list[Contact] = []
    for contact in contacts.of_last_step(client, on_unnamed=on_unnamed):
        _, upper, lower, _, _, _, _, (_, _, up), gap, _, _, _, _, _ = contact
        if up < -SUPPORT:
            upper, lower = lower, upper
        elif up <= SUPPORT:
            brushing.add((upper, lower))
            continue
        if upper == lower:
            continue
        if gap > TOUCH:
            if upper in riders:
                above.setdefault(lower, set()).add(upper)
            continue
        if pair != (upper, lower):  # a pair's points come in a row
            pair = upper, lower
            above.setdefault(lower, set()).add(upper)
            points = footing.setdefault(upper, [])
        points.append(contact)
    return scan
