"""Making bodies: URDF lookup, boxes and convex hulls."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pybullet as p
import pybullet_data

from bulletmovers.bullet import bodies
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose, Vec

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the models inside the package, and a checkout has them beside it.
_MODELS = _PACKAGE / "urdf" if (_PACKAGE / "urdf").is_dir() else _PACKAGE.parent / "urdf"
OWN_INERTIA: int = p.URDF_USE_INERTIA_FROM_FILE
"""A flag without which the engine gives each link the inertia of a uniform shape."""
_URDF_OPTIONS: dict[str, Callable[[str, Any], object]] = {
    "useMaximalCoordinates": checks.flag,
    "useFixedBase": checks.flag,
    "flags": checks.integer,
    "globalScaling": checks.positive,
}


def find_urdf(name: str | os.PathLike[str]) -> Path:
    if not isinstance(name, (str, os.PathLike)):
        raise TypeError(f"name must be a file name or a path, got {checks.show(name)}")
    for folder in (Path(), _MODELS, Path(pybullet_data.getDataPath())):
        if (folder / name).is_file():
            return (folder / name).resolve()
    own = ", ".join(sorted(path.name for path in _MODELS.glob("*.urdf")))
    raise ValueError(f"name {os.fspath(name)!r} is no file, no model of pybullet_data, and none of {own}")


def load_urdf(client: int, name: str | os.PathLike[str], pose: Pose, options: dict[str, Any]) -> int:
    for key, value in options.items():
        if key not in _URDF_OPTIONS:
            raise TypeError(f"load_urdf has no option {key!r}; it has {', '.join(_URDF_OPTIONS)}")
        _URDF_OPTIONS[key](key, value)
    path = find_urdf(name)
    try:
        return int(p.loadURDF(str(path), *pose, **options, physicsClientId=client))
    except p.error as error:
        raise BulletMoversError(
            f"PyBullet cannot load {path}: it is no valid URDF, or lacks a mesh"
        ) from error


def add_box(client: int, size: Vec, pose: Pose, mass: float, friction: float, centre: Vec = pm.ZERO) -> int:
    """Add a box. `centre` is that of its mass, from its middle."""
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=pm.scale(size, 0.5), physicsClientId=client)
    return _add_body(client, shape, pose, mass, friction, centre)


def add_boxes(client: int, boxes: Sequence[tuple[Vec, Pose]], pose: Pose, friction: float) -> int:
    """Add one fixed body that is made of up to 16 boxes. Each has a size, and a pose in the body's axes."""
    kinds, halves = [p.GEOM_BOX] * len(boxes), [pm.scale(size, 0.5) for size, _ in boxes]
    places, turns = ([frame[i] for _, frame in boxes] for i in (0, 1))  # a tuple would crash it
    shape = p.createCollisionShapeArray(
        kinds,
        halfExtents=halves,
        collisionFramePositions=places,
        collisionFrameOrientations=turns,
        physicsClientId=client,
    )
    return _add_body(client, shape, pose, 0.0, friction)


def add_hull(client: int, points: checks.Array, position: Vec, mass: float, friction: float) -> int:
    """Add the convex hull of points, whose origin is its centre of mass."""
    shape = p.createCollisionShape(p.GEOM_MESH, vertices=points.tolist(), physicsClientId=client)
    return _add_body(client, shape, (position, pm.NO_TURN), mass, friction)


def _add_body(
    client: int, shape: int, pose: Pose, mass: float, friction: float, centre: Vec = pm.ZERO
) -> int:
    body_id = int(p.createMultiBody(mass, shape, -1, *pose, centre, physicsClientId=client))
    bodies.set_friction(client, body_id, bodies.BASE, friction)
    return body_id
