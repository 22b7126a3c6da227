"""One look at all of the engine's contacts, sorted into who is on whom."""

from collections.abc import Container
from typing import NamedTuple

from bulletmovers.bullet import contacts
from bulletmovers.bullet.contacts import Contact
from bulletmovers.riding.support import SUPPORT, TOUCH


class Scan(NamedTuple):
    above: dict[int, set[int]]
    """Who is directly on each body."""
    footing: dict[int, list[Contact]]
    """The contacts that bear each body."""
    brushing: set[tuple[int, int]]
    """The pairs that touch side by side."""


def scan_contacts(client: int, riders: Container[int]) -> Scan:
    """Those who are `riders` already still count while they hop a little."""
    above, footing, brushing = scan = Scan({}, {}, set())
    pair = None
    points: list[Contact] = []
    for contact in contacts.of_last_step(client):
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
