"""Obstacles: bodies that are not in the mesh, each as the prism that it takes up now."""

import functools
import math

import numpy as np

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.contacts import NORMAL, POINT_ON_B
from bulletmovers.core import pose as pm
from bulletmovers.core.state import Stateful
from bulletmovers.navmesh.carving import Prism
from bulletmovers.riding import support

_WAYS = 24  # from which a body's outline is felt
_FAR = 100.0  # sizes away, from where its nearest point is its outermost
_MOVED = 0.05  # m, from which it is measured anew
_AGAINST = 0.05  # m from a traveller, within which a body may be what stops it


class Obstacles(Stateful):
    __slots__ = ("_client", "_measured", "_speck", "prisms")

    def __init__(self, client: int) -> None:
        self._client = client
        self._speck = functools.cache(functools.partial(contacts.box_probe, client, (0.01, 0.01, 0.01)))
        self._measured: dict[Token, tuple[tuple[float, ...], Prism]] = {}  # with where it was then
        self.prisms: tuple[Prism, ...] = ()

    def ids(self) -> set[int]:
        return {token.body_id for token in self._measured if bodies.alive(self._client, token)}

    def add(self, body_id: int) -> None:
        self._measured[bodies.token(self._client, body_id)] = self._place(body_id), self.prism_of(body_id)

    def update(self) -> None:
        for token, (place, _) in list(self._measured.items()):
            if not bodies.alive(self._client, token):
                del self._measured[token]
            elif math.dist(place, self._place(token.body_id)) > _MOVED:
                self.add(token.body_id)
        self.prisms = tuple(prism for _, prism in self._measured.values())

    def discover(self, body_id: int, way: tuple[float, float], known: set[int]) -> None:
        """Add what stands against a traveller that is stuck: no fixed mesh, which may be the whole level."""
        client = self._client
        for other in sorted(set(support.near(client, body_id, _AGAINST)) - known - self.ids()):
            normals = (point[NORMAL] for point in contacts.closest(client, body_id, other, _AGAINST))
            opposes = any(pm.dot(normal, (*way, 0.0)) < -0.5 for normal in normals)
            if opposes and (bodies.mass(client, other).kg or bodies.is_box(client, other)):
                self.add(other)

    def prism_of(self, body_id: int) -> Prism:
        """Round its convex outline, as seen from above."""
        import shapely

        low, high = bodies.bounds(self._client, body_id)
        middle, far, points = pm.scale(pm.add(low, high), 0.5), _FAR * math.dist(low, high), []
        for angle in (np.arange(_WAYS) + 0.3) * math.tau / _WAYS:
            place = pm.add_scaled(middle, (math.cos(angle), math.sin(angle), 0.0), far)
            found = self._speck().closest((place, pm.NO_TURN), body_id, 2.0 * far)
            points += [point[POINT_ON_B][:2] for point in found]
        outline = shapely.MultiPoint(points or [middle[:2]]).convex_hull.buffer(0.002, join_style="mitre")
        return Prism(outline.simplify(0.002), low[2], high[2])

    def _place(self, body_id: int) -> tuple[float, ...]:
        low, high = bodies.bounds(self._client, body_id)
        return *low, *high, *bodies.centre(self._client, body_id)[1]
