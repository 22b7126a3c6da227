"""`record` and `save_picture`."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.core import checks
from bulletmovers.core.errors import require
from bulletmovers.core.paths import PathLike, point_of, steps_of
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.replay.staging import Extras, Staging
from bulletmovers.replay.take import Take
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.parts import id_of
from bulletmovers.sim.world import World, subsystems_of
from bulletmovers.vehicles.vehicle import Vehicle

Body: TypeAlias = int | KinematicBody | MovementAgent | Vehicle

_PACKAGES = {".html": "viser", ".gif": "PIL", ".png": "PIL", ".jpg": "PIL", ".jpeg": "PIL"}
_MOST_FPS, _PIXELS = 1000.0, (16, 4096)


@contextlib.contextmanager
def record(
    world: World,
    file: str | os.PathLike[str],
    *,
    fps: float = 30,
    follow: Body | None = None,
    navmeshes: Iterable[Navmesh] = (),
    paths: bool | Iterable[PathLike] = False,
    trails: bool | Iterable[Body] = False,
    size: tuple[int, int] = (640, 400),
) -> Iterator[None]:
    """Record the ticks inside a `with` block. The file is written when the block ends, even if it raises.

    It needs no display, frames the action by itself, and changes nothing in the simulation.

    Args:
        world: any world, an attached one too.
        file: a name that ends in ".html", for a page that plays from disk, or in ".gif".
        fps: frames for each simulated second. A very long recording gets fewer.
        follow: a body that the view moves with. With None, the view stands still and takes in all that moves.
        navmeshes: the ones to show.
        paths: True shows where each mover is going, and its goal. Or give paths of your own to show.
        trails: True draws a line behind each body that moves. Or list the bodies.
        size: a GIF's width and height, in pixels.
    """
    path, pixels = checked_file("file", file, (".html", ".gif")), _size(size)
    fps = checks.positive("fps", fps, at_most=_MOST_FPS)
    take, extras = _prepare(world, fps, follow, navmeshes, paths, trails)
    try:
        with rolling(world, take):
            yield
    except BaseException:
        try:
            _write(Staging(take, extras), path, pixels)
        except Exception as error:  # the block's own exception matters more
            warnings.warn(f"{path} could not be written: {error}", stacklevel=3)
        raise
    _write(Staging(take, extras), path, pixels)


def save_picture(
    world: World,
    file: str | os.PathLike[str],
    *,
    follow: Body | None = None,
    navmeshes: Iterable[Navmesh] = (),
    paths: bool | Iterable[PathLike] = False,
    size: tuple[int, int] = (1120, 700),
) -> None:
    """Save the world as it is now, with no display, to a file that ends in ".png", ".jpg" or ".html".

    With `follow`, it is a close view of that body. The other arguments are as for `record`.
    """
    path, pixels = checked_file("file", file, (".png", ".jpg", ".jpeg", ".html")), _size(size)
    take, extras = _prepare(world, 1.0, follow, navmeshes, paths, False)
    take.shoot()
    _write(Staging(take, extras), path, pixels)


@contextlib.contextmanager
def rolling(world: World, take: Take) -> Iterator[None]:
    """Gather the frames of a block."""
    take.shoot()
    connection = world.stepped.connect(take.advance)
    try:
        yield
    finally:
        connection.disconnect()
        take.finish()


def checked_file(name: str, file: Any, suffixes: tuple[str, ...]) -> Path:
    """One that can be written. It is checked before a long run, and not after it."""
    if not isinstance(file, (str, os.PathLike)):
        raise TypeError(f"{name} must be a file name or a path, got {checks.show(file)}")
    path = Path(file).absolute()
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{name} must end in {' or '.join(suffixes)}, got {checks.show(os.fspath(file))}")
    if (
        path.is_dir()
        or not path.parent.is_dir()
        or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        raise ValueError(f"{name} cannot be written: {path} is a folder, is read-only, or is in no folder")
    require(f"A {path.suffix} file", _PACKAGES[path.suffix.lower()])
    return path


def _prepare(
    world: World, fps: float, follow: Any, navmeshes: Any, paths: Any, trails: Any
) -> tuple[Take, Extras]:
    subsystems_of(world).client.check_open()
    meshes = [
        checks.instance("navmeshes[...]", mesh, Navmesh) for mesh in checks.items("navmeshes", navmeshes)
    ]
    given = [] if isinstance(paths, bool) else checks.items("paths", paths)
    trailed = [] if isinstance(trails, bool) else checks.items("trails", trails)
    extras = Extras(
        None if follow is None else _body_id(world, "follow", follow),
        None if trails is True else {_body_id(world, "trails[...]", body) for body in trailed},
        [np.reshape([point_of(step) for step in steps_of(path, "paths[...]")], (-1, 3)) for path in given],
    )
    return Take(world, fps, meshes, ways=paths is True), extras


def _body_id(world: World, name: str, body: Any) -> int:
    if isinstance(body, (MovementAgent, Vehicle)):
        if body.world is not world:
            raise ValueError(f"{name} belongs to another world")
        body = body.body_id
    return id_of(subsystems_of(world), name, body)


def _size(size: Any) -> tuple[int, int]:
    checks.floats("size", size, 2)
    width, height = (checks.integer("size", side, least=_PIXELS[0], most=_PIXELS[1]) for side in size)
    return width, height


def _write(staging: Staging, path: Path, size: tuple[int, int]) -> None:
    if path.suffix.lower() == ".html":
        from bulletmovers.replay.page import write_page

        write_page(staging, path)
    else:
        from bulletmovers.replay.pictures import write_gif, write_picture

        (write_gif if path.suffix.lower() == ".gif" else write_picture)(staging, path, size)
