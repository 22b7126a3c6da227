"""Baking, first half: sampling a level with rays, into a grid of floor cells and their links.

The engine cannot give back a concave mesh, so rays are the one way to read any collision geometry. What is
thin enough to lie between them is felt for with boxes.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet.rays import Hits
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec

Caster = Callable[[Array, Array], Hits]
BoxTest = Callable[[int, Vec, Vec], bool]
"""Tells whether a body meets the upright box with this centre and size."""

_SKIN = 0.01  # m by which a ray starts clear of a surface
_SLACK = 0.003  # m; collision margins make a step or a gap measure this much off
_MAX_LAYERS = 64
_BLOCK = 32  # cells along a side of the largest box
_RUN = 16  # cells of one height that a single ray checks for thin walls


class CellGrid(NamedTuple):
    """Cell (i, j) has its low corner at (x, y) + (i, j)·cell. `top` and `bottom` enclose the level."""

    x: float
    y: float
    cell: float
    columns: int
    rows: int
    top: float
    bottom: float


class AgentSize(NamedTuple):
    """The agent that a mesh is baked for."""

    radius: float
    height: float
    step: float
    slope: float


class Spans(NamedTuple):
    """Patches of floor, one cell each. A cell may have several, one above another."""

    ij: np.ndarray  # (n, 2)
    z: Array
    links: np.ndarray  # (4, n): the span that can be walked to in +x, +y, -x and -y, or -1


def sample(cast: Caster, grid: CellGrid, body: AgentSize) -> Spans:
    """Find a level's floors with rays, and link those that an agent can walk between."""
    column, z, normals, ceiling = _floors(cast, grid, body)
    ij = np.column_stack(np.divmod(column, grid.rows))
    level = normals[:, 2] >= math.cos(body.slope) - 1e-4
    rise = np.where(level[:, None], -normals[:, :2] / np.maximum(normals[:, 2:], 0.01), 0.0) * grid.cell
    links = np.full((4, len(z)), -1)
    for axis in (0, 1):
        a, b = _side_by_side(column, ij[:, axis] + 1 < (grid.columns, grid.rows)[axis], (grid.rows, 1)[axis])
        step = z[b] - z[a]
        low = np.minimum(rise[a, axis], rise[b, axis])
        high = np.maximum(rise[a, axis], rise[b, axis])
        fits = (np.abs(step) <= body.step + _SLACK) | ((low - _SLACK <= step) & (step <= high + _SLACK))
        fits &= np.minimum(ceiling[a], ceiling[b]) - np.maximum(z[a], z[b]) >= body.height - _SLACK
        a, b = a[fits], b[fits]
        clear = ~_walled(cast, grid, body, ij[a], np.maximum(z[a], z[b]), axis)
        links[axis, a[clear]], links[axis + 2, b[clear]] = b[clear], a[clear]

    # A steep cell is walkable if it is only the rounded or slanted edge of a step.
    walkable = level.copy()
    for ahead, behind in (links[[0, 2]], links[[1, 3]]):
        between = (ahead >= 0) & (behind >= 0) & level[ahead] & level[behind]
        walkable |= between & (np.abs(z[ahead] - z[behind]) <= body.step + _SLACK)
    links[:, ~walkable] = -1
    links[~walkable[links]] = -1
    return Spans(ij, z, links)


def cut_out_thin_things(
    spans: Spans, grid: CellGrid, body: AgentSize, bounds: Mapping[int, Array], meets: BoxTest
) -> np.ndarray:
    """Unlink the spans over which the rays have missed something. `bounds` has each body's box, by its id.

    Those next to a wall are returned instead. They mostly hold a corner of it, and would narrow its doors.
    """
    inner = np.flatnonzero((spans.links >= 0).all(axis=0))  # the others are at a wall already
    x, y, z = _points(grid, spans.ij[inner], spans.z[inner]).T
    clear = max(body.step, grid.cell * math.tan(min(body.slope, 1.0))) + _SKIN  # of steps and slopes
    blocked, half = np.zeros(len(spans.z), bool), 0.5 * grid.cell
    for body_id, (low, high) in bounds.items():
        rows = slice(*np.searchsorted(x, (low[0] - half, high[0] + half)))
        near = (y[rows] > low[1] - half) & (y[rows] < high[1] + half)
        near &= (z[rows] + clear < high[2]) & (z[rows] + body.height - _SKIN > low[2])
        if near.any() and clear < body.height - _SKIN:
            test = functools.partial(meets, body_id)
            blocked[_under(spans, inner[rows][near], grid, (clear, body.height - _SKIN), test)] = True
    by_a_wall = blocked & ~erode(spans, 1.0) if blocked.any() else blocked.copy()
    blocked &= ~by_a_wall
    spans.links[:, blocked] = -1
    spans.links[blocked[spans.links]] = -1
    return by_a_wall


def _under(
    spans: Spans,
    some: np.ndarray,
    grid: CellGrid,
    band: tuple[float, float],
    meets: Callable[[Vec, Vec], bool],
) -> list[int]:
    """Return those of some spans that have something in a band of heights over them.

    One box clears a block of them, and a block whose box meets something is halved. On uneven floor the box
    is that part of the band which all its spans share.
    """
    found, depth = [], band[1] - band[0]
    tiles = spans.ij[some] // _BLOCK @ (grid.rows, 1)
    order = np.argsort(tiles, kind="stable")
    table = np.vstack([spans.ij[some].T, spans.z[some], some]).take(order, axis=1)
    pending = np.split(table, np.flatnonzero(np.diff(tiles[order])) + 1, axis=1)
    while pending:
        block = pending.pop()
        (i, j, low, _), (last_i, last_j, high, _) = block.min(axis=1).tolist(), block.max(axis=1).tolist()
        columns, rows, rise = last_i - i + 1, last_j - j + 1, high - low
        if rise > 0.25 * depth:
            first = block[2] < low + 0.5 * rise
        else:
            x, y = grid.x + (i + 0.5 * columns) * grid.cell, grid.y + (j + 0.5 * rows) * grid.cell
            height = depth - (_SLACK if rise < _SLACK else 0.25 * depth)
            if not meets(
                (x, y, 0.5 * (low + high + sum(band))), (columns * grid.cell, rows * grid.cell, height)
            ):
                continue
            if columns == rows == 1:
                found += block[3].astype(int).tolist()
                continue
            first = block[0] < i + columns // 2 if columns >= rows else block[1] < j + rows // 2
        pending += block.compress(first, axis=1), block.compress(~first, axis=1)
    return found


def erode(spans: Spans, cells: float, at_walls: np.ndarray | bool = False) -> np.ndarray:
    """Return which spans lie wholly `cells` or more from the centre of any span at a wall or a drop."""
    rim = np.flatnonzero((spans.links < 0).any(axis=0) | at_walls)
    keep = np.ones(len(spans.z), bool)
    reach = math.ceil(cells + 0.5)
    for first in range(4):  # walk outward along the links, so that other floors are not touched
        along = rim
        for i in range(reach):
            for second in ((first + 1) % 4, (first + 3) % 4):
                across = along
                for j in range(reach):
                    if (i or j) and math.hypot(max(0, i - 0.5), max(0, j - 0.5)) >= cells - 1e-6:
                        break
                    keep[across] = False
                    across = _onward(spans, across, second)
            along = _onward(spans, along, first)
    return keep


def _onward(spans: Spans, some: np.ndarray, direction: int) -> np.ndarray:
    beyond: np.ndarray = spans.links[direction, some]
    return np.extract(beyond >= 0, beyond)


def _points(grid: CellGrid, ij: np.ndarray, z: Array) -> Array:
    return np.column_stack([(ij + 0.5) * grid.cell + (grid.x, grid.y), z])


def _floors(cast: Caster, grid: CellGrid, body: AgentSize) -> tuple[np.ndarray, Array, Array, Array]:
    """Return the cell, height, normal and ceiling of every surface with headroom, sorted by cell."""
    column = np.arange(grid.columns * grid.rows)
    above = np.full(len(column), grid.top)
    layers = []
    for layer in range(_MAX_LAYERS):
        ij = np.column_stack(np.divmod(column, grid.rows))
        down = cast(_points(grid, ij, above - _SKIN), _points(grid, ij, np.full(len(ij), grid.bottom)))
        column, ij, above = column[down.found], ij[down.found], above[down.found]
        z, normals = down.points[down.found, 2], down.normals[down.found]
        ceiling = np.full(len(z), np.inf) if layer == 0 else z.copy()
        if layer:
            # Look up for the underside of the surface above. With none, this floor is inside a solid.
            tall = np.flatnonzero(above - z >= body.height - _SLACK)
            up = cast(_points(grid, ij[tall], z[tall] + _SKIN), _points(grid, ij[tall], above[tall] + _SKIN))
            ceiling[tall[up.found]] = up.points[up.found, 2]
        roomy = ceiling - z >= body.height - _SLACK
        layers.append((column[roomy], z[roomy], normals[roomy], ceiling[roomy]))
        above = z
        if not len(column):
            break
    else:
        raise ValueError(f"the level has more than the limit of {_MAX_LAYERS} surfaces above one another")
    column, z, normals, ceiling = map(np.concatenate, zip(*layers, strict=True))
    order = np.argsort(column, kind="stable")
    return column[order], z[order], normals[order], ceiling[order]


def _side_by_side(column: np.ndarray, inside: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Return every pair of spans of which the second is in the next cell."""
    first, last = np.searchsorted(column, column + stride), np.searchsorted(column, column + stride, "right")
    count = (last - first) * inside
    a = np.repeat(np.arange(len(column)), count)
    return a, first[a] + np.arange(len(a)) - np.repeat(np.cumsum(count) - count, count)


def _walled(cast: Caster, grid: CellGrid, body: AgentSize, ij: np.ndarray, z: Array, axis: int) -> np.ndarray:
    """Return whether something stands between each cell and the next. Vertical rays miss thin walls."""

    def blocked(start: np.ndarray, cells: np.ndarray, floor: Array) -> np.ndarray:
        end = start.copy()
        end[:, axis] += cells
        result = np.zeros(len(start), bool)
        for height in np.linspace(body.step + _SKIN, body.height - _SKIN, 3):
            result |= cast(_points(grid, start, floor + height), _points(grid, end, floor + height)).found
        return result

    if not len(z):
        return np.zeros(0, bool)
    # One long ray clears a whole run of level floor. Only where it hits is each cell tried.
    level = np.unique((z / (0.5 * _SKIN)).round(), return_inverse=True)[1]
    key = (level * (grid.columns, grid.rows)[1 - axis] + ij[:, 1 - axis]) * (grid.columns + grid.rows)
    _, first, run = np.unique(key + ij[:, axis] // _RUN, return_index=True, return_inverse=True)
    length = np.zeros(len(first), int)
    np.maximum.at(length, run, ij[:, axis] - ij[first[run], axis] + 1)
    walled = blocked(ij[first], length, z[first])[run]
    doubt = np.flatnonzero(walled & (length[run] > 1))
    walled[doubt] = blocked(ij[doubt], np.ones(len(doubt), int), z[doubt])
    return np.asarray(walled)
