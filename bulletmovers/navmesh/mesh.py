"""Navmesh: a walkable surface, and the queries on it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from bulletmovers.bullet import view
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.charts import figure_of
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import require
from bulletmovers.core.files import FIGURE_SUFFIXES, checked_output, write_whole
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.kinematics.deck import Frame
from bulletmovers.navmesh.search import Search, corners
from bulletmovers.navmesh.surface import EPSILON, Fit, Surface, following
from bulletmovers.world.kinematic_body import KinematicBody, deck_of
from bulletmovers.world.world import World, subsystems_of

_LIFT = 0.02  # m by which drawn lines clear the floor


class Navmesh:
    """Where an agent's feet may be. Make one with `from_polygon`, `from_triangles` or `bake_navmesh`."""

    def __init__(self, surface: Surface, mount: Frame | None = None) -> None:
        if not isinstance(surface, Surface):
            raise TypeError(
                "make a Navmesh with Navmesh.from_polygon, Navmesh.from_triangles or bake_navmesh"
            )
        self._surface = surface
        self._mount = mount  # the axes of the surface, if they move with a body

    @staticmethod
    def from_polygon(polygon: Any, *, z: float = 0.0, agent_radius: float = 0.0) -> Navmesh:
        """Return a flat floor.

        Args:
            polygon: an outline of (x, y) points, or a shapely Polygon or MultiPolygon, which may have holes.
            z: the floor's height (m).
            agent_radius: the floor is shrunk by this much (m), so that paths keep that far from its edges.

        Raises:
            ValueError: the polygon crosses itself, or nothing is left of it.
        """
        require("Navmesh", "shapely")
        import shapely

        z, radius = checks.number("z", z), checks.non_negative("agent_radius", agent_radius)
        if not isinstance(polygon, shapely.Geometry):
            outline = checks.table("polygon", polygon, 2)
            if len(outline) < 3:
                raise ValueError(f"polygon needs at least 3 points, got {len(outline)}")
            polygon = shapely.Polygon(outline)
        if not isinstance(polygon, (shapely.Polygon, shapely.MultiPolygon)):
            raise TypeError(f"polygon must be a Polygon or a MultiPolygon, got a {polygon.geom_type}")
        checks.table("polygon", shapely.get_coordinates(polygon), 2)
        if not polygon.is_valid:
            raise ValueError(f"polygon crosses itself or has no area: {shapely.is_valid_reason(polygon)}")
        if radius:  # bevelled corners never come closer than the radius, as the chords of round ones do
            polygon = polygon.buffer(-radius, join_style="mitre", mitre_limit=1.0)
            if polygon.is_empty:
                raise ValueError(f"agent_radius {radius:g} leaves nothing of the polygon")
        return Navmesh(flat_surface(polygon, z, Fit(radius) if radius else Fit()))

    @staticmethod
    def from_triangles(vertices: Any, triangles: Any) -> Navmesh:
        """Return a mesh of walkable faces. Floors may be stacked.

        Args:
            vertices: an (n, 3) array of points (m).
            triangles: an (m, 3) array of indices, wound either way. Faces are joined where they share both
                ends of an edge.
        """
        require("Navmesh", "shapely")
        points, indices = checks.table("vertices", vertices, 3), checks.table("triangles", triangles, 3)
        bad = np.flatnonzero(((indices != indices.round()) | (indices < 0) | (indices >= len(points))).any(1))
        if bad.size:
            raise ValueError(
                f"triangles[{bad[0]}] must be indices from 0 to {len(points) - 1}, got {indices[bad[0]]}"
            )
        return Navmesh(Surface(points, indices.astype(int), Fit()))

    @property
    def vertices(self) -> Array:
        """Its vertices in world coordinates, as an (n, 3) array."""
        return self._to_world(self._surface.vertices)

    @property
    def triangles(self) -> np.ndarray:
        """Its faces, as an (m, 3) array of indices into `vertices`."""
        return self._surface.triangles.copy()

    def closest_point(self, point: VectorLike) -> Array:
        """Return the point of the mesh that is nearest to `point` in 3D."""
        nearest, _ = self._surface.nearest(self._to_local(checks.vector("point", point)))
        return self._to_world(nearest)

    def find_path(
        self, start: VectorLike, goal: VectorLike, *, max_snap: float | None = None
    ) -> Array | None:
        """Find the shortest path between two points. Length is measured as seen from above.

        Args:
            start: where it starts (m). This is first moved onto the mesh.
            goal: where it ends, likewise.
            max_snap: if an end is further than this from the mesh (m), there is no path.

        Returns:
            The path's corners as an (n, 3) array, or None if there is no way.
        """
        origin = self._to_local(checks.vector("start", start))
        target = self._to_local(checks.vector("goal", goal))
        furthest, surface = checks.optional(checks.non_negative)("max_snap", max_snap), self._surface
        ends = (*surface.nearest(origin), *surface.nearest(target))
        if (
            furthest is not None
            and max(math.dist(origin, ends[0]), math.dist(target, ends[2])) > furthest + EPSILON
        ):
            return None
        found = Search(surface, *ends).run()
        return None if found is None else self._to_world(corners(surface, found))

    def attached_to(self, body: KinematicBody) -> Navmesh:
        """Return a mesh that lies where this one does now, and from now on moves with `body`."""
        deck, origin = deck_of("body", body), pm.invert(body.get_pivot()._pose)
        return Navmesh(self._surface, Frame(deck, pm.compose(origin, self._pose() or pm.IDENTITY)))

    def draw(self, world: World, paths: Iterable[Any] = ()) -> list[int]:
        """Draw its borders, and any paths, in the GUI. Returns ids for `pybullet.removeUserDebugItem`."""
        subsystems_of(world).client.check_open()
        routes = [(path + (0, 0, _LIFT)).tolist() for path in _checked(paths)]
        borders = (self._borders() + (0, 0, _LIFT)).tolist()
        legs = [leg for route in routes for leg in pairwise(route)]
        return view.draw_lines(world.client, borders, (0.0, 0.45, 0.9), 2) + view.draw_lines(
            world.client, legs, (0.9, 0.1, 0.1), 3
        )

    def save_picture(self, file: str | os.PathLike[str], paths: Iterable[Any] = ()) -> None:
        """Save a picture of it and of any `paths`, as seen from above and coloured by height."""
        _save_picture(file, self.vertices[self._surface.triangles], self._borders(), _checked(paths))

    def _borders(self) -> Array:
        points, twin = self._surface.points, self._surface.twin
        return self._to_world([(points[e], points[following(e)]) for e in range(len(twin)) if twin[e] < 0])

    def _pose(self) -> Pose | None:
        """Return the pose of its axes in the world, or None if they are the world's."""
        return None if self._mount is None else self._mount.commanded()

    def _to_local(self, point: Vec) -> Vec:
        frame = self._pose()
        return point if frame is None else pm.unapply(frame, point)

    def _to_world(self, points: Any) -> Array:
        frame, result = self._pose(), np.array(points, dtype=float)
        return result if frame is None else result @ from_pose(frame).to_matrix()[:3, :3].T + frame[0]


def flat_surface(polygon: Any, z: float, fit: Fit) -> Surface:
    flat = triangulate([polygon])[0].reshape(-1, 2)
    return Surface(np.column_stack([flat, np.full(len(flat), z)]), np.arange(len(flat)).reshape(-1, 3), fit)


def triangulate(polygons: Any) -> tuple[Array, np.ndarray]:
    """Return the (n, 3, 2) triangles of some shapely polygons, and the index of each one's polygon."""
    import shapely

    triangles, owners = shapely.get_parts(shapely.constrained_delaunay_triangles(polygons), return_index=True)
    return shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3], owners


def _checked(paths: Iterable[Any]) -> list[Array]:
    return [checks.table(f"paths[{i}]", path, 3) for i, path in enumerate(checks.items("paths", paths))]


def _save_picture(file: str | os.PathLike[str], triangles: Array, borders: Array, paths: list[Array]) -> None:
    output = checked_output("file", file, FIGURE_SUFFIXES)
    figure, axes = figure_of("")
    from matplotlib.collections import LineCollection, PolyCollection

    heights = triangles[:, :, 2].mean(axis=1)
    order = np.argsort(heights)  # upper floors over lower ones
    floors = PolyCollection(list(triangles[order, :, :2]), array=heights[order], alpha=0.75, linewidths=0)
    axes.add_collection(floors)
    axes.add_collection(LineCollection(list(borders[:, :, :2]), colors="black", linewidths=0.5))
    if np.ptp(heights) > 1e-3:
        figure.colorbar(floors, label="z (m)", shrink=0.7)
    else:
        floors.set(array=None, facecolor="lightsteelblue")
    for path in paths:
        axes.plot(path[:, 0], path[:, 1], "o-", color="red", linewidth=1.2, markersize=4, markevery=[0, -1])
    axes.autoscale_view()
    write_whole(output, figure.savefig)
