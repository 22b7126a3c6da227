"""The backward pass of TOPP-RA (Pham and Pham 2018), by toppra: how fast a deck may be, and still stop."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.cells import Cells

_CHUNK = 512  # cells that are solved together, to spare memory
_INSIDE = 1.0 - 1e-7  # keeps the solver's rounding on the safe side


def ceilings(cells: Cells, bounds: Array, at_end: float) -> Array:
    """For each edge, the highest speed squared from which the rest of the course can be driven.

    `bounds` limits it at each edge, and `at_end` at the last.
    """
    result = np.full(len(cells.edges), min(at_end, bounds[-1]))
    unit = min(1.0, float(bounds.max()))  # the solver's tolerances suit numbers near 1
    for end in range(len(result) - 1, 0, -_CHUNK):
        start = max(0, end - _CHUNK)
        chunk = cells.part(start, end)._replace(rows=unit * cells.rows)
        result[start:end] = unit * _solve(chunk, bounds[start : end + 1] / unit, result[end] / unit)[:-1]
    if not (result[:-1] > 0.0).all():
        place = cells.edges[np.flatnonzero(~(result[:-1] > 0.0))[-1]]
        raise ValueError(
            f"no motion was found at {place:.2f} m along the curve: the limits are too tight to plan"
        )
    result *= _INSIDE
    return result


def _solve(cells: Cells, bounds: Array, at_end: float) -> Array:
    from scipy.linalg import block_diag
    from toppra.algorithm import TOPPRA
    from toppra.constraint import LinearConstraint

    a, b = (
        np.pad(terms.reshape(len(terms), -1), ((0, 1), (0, 0))) for terms in (cells.a_from_start(), cells.b)
    )
    rows = block_diag(*[cells.rows] * cells.a.shape[1])

    class Bounds(LinearConstraint):  # type: ignore[misc]
        def compute_constraint_params(self, *_: Any) -> tuple[Any, ...]:
            return (
                a,
                b,
                np.zeros_like(a),
                rows,
                np.ones(len(rows)),
                None,
                np.column_stack([0.0 * bounds, bounds]),
            )

    constraint = Bounds()
    constraint.identical = True
    path = SimpleNamespace(path_interval=cells.edges[[0, -1]])
    solver = TOPPRA([constraint], path, gridpoints=cells.edges, solver_wrapper="seidel")
    return np.asarray(solver.compute_controllable_sets(0.0, math.sqrt(at_end))[:, 1])
