"""`record` and `save_picture`: the public ways to see a run."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.errors import require
from bulletmovers.core.files import checked_output
from bulletmovers.core.paths import PathLike, steps_of
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.replay.framing import Framing, Panel, ViewOptions
from bulletmovers.replay.notes import Notes
from bulletmovers.replay.recording import Recording
from bulletmovers.world.parts import BodyLike, any_id_of
from bulletmovers.world.world import World, subsystems_of

PAGE_PACKAGES, PICTURE_PACKAGES = (
    ("viser", "jinja2", "trimesh", "matplotlib"),
    ("PIL", "trimesh", "matplotlib"),
)
_MOST_FPS, _PIXELS, _LONGEST_TEXT = 1000.0, (16, 4096), 500


@contextlib.contextmanager
def record(
    world: World,
    file: str | os.PathLike[str],
    *,
    fps: float = 30,
    follow: BodyLike | None = None,
    navmeshes: Iterable[Navmesh] = (),
    paths: bool | Iterable[PathLike] = False,
    trails: bool | Iterable[BodyLike] = False,
    size: tuple[int, int] = (640, 400),
    title: str | None = None,
    names: Mapping[Any, str] | None = None,
) -> Iterator[None]:
    """Record the ticks inside a `with` block. The file is written when the block ends, even if it raises.

    It needs no display, frames the action by itself, and changes nothing in the simulation. It needs the
    extra `full`.

    Args:
        world: any world, including an attached one.
        file: a name that ends in ".html", for a page that plays from disk, or in ".gif".
        fps: the frames for each simulated second. A very long recording gets fewer.
        follow: a body that the view moves with. With None, the view takes in all that moves. It stands still,
            unless that is one party on so long a journey that it would be a speck.
        navmeshes: navmeshes to show.
        paths: True shows where each mover is going, and routes, links and zones. Or give paths of your own.
        trails: True draws a line behind each body that moves. Or list the bodies that get one.
        size: a GIF's width and height, in pixels.
        title: text for the top. With None, a page has the name of its file.
        names: maps bodies to labels, which follow them.

    Raises:
        ValueError: the file has another suffix, or cannot be written. This is checked before the block runs.
    """
    path, pixels = checked_file("file", file, (".html", ".gif")), _size(size)
    fps = checks.positive("fps", fps, at_most=_MOST_FPS)
    title = checks.optional(_text)("title", title)
    recording, view_options = _prepare(world, fps, follow, navmeshes, paths, trails, names)
    try:
        with gathering(world, recording):
            yield
    except BaseException:
        try:
            _write(Framing(recording, view_options), path, pixels, title)
        except Exception as error:  # the block's own exception matters more
            warnings.warn(f"{path} could not be written: {error}", stacklevel=3)
        raise
    _write(Framing(recording, view_options), path, pixels, title)


def save_picture(
    world: World,
    file: str | os.PathLike[str],
    *,
    follow: BodyLike | None = None,
    navmeshes: Iterable[Navmesh] = (),
    paths: bool | Iterable[PathLike] = False,
    size: tuple[int, int] = (1120, 700),
    title: str | None = None,
    names: Mapping[Any, str] | None = None,
) -> None:
    """Save a picture of the world as it is now. It needs no display, but it needs the extra `full`.

    Args:
        world: any world, including an attached one.
        file: a name that ends in ".png" or ".jpg", or in ".html" for a page that can be orbited.
        follow: a body to show from close by. With None, the view takes in the whole scene.
        navmeshes: navmeshes to show.
        paths: True shows where each mover is going, and routes, links and zones. Or give paths of your own.
        size: the picture's width and height, in pixels.
        title: text for the top. With None, a page has the name of its file.
        names: maps bodies to labels, which are shown beside them.

    Raises:
        ValueError: the file has another suffix, or cannot be written.
    """
    path, pixels = checked_file("file", file, (".png", ".jpg", ".jpeg", ".html")), _size(size)
    title = checks.optional(_text)("title", title)
    recording, view_options = _prepare(world, 1.0, follow, navmeshes, paths, False, names)
    recording.add_frame()
    _write(Framing(recording, view_options), path, pixels, title)


@contextlib.contextmanager
def gathering(world: World, recording: Recording) -> Iterator[None]:
    """Add frames to a recording for as long as a `with` block steps the world."""
    recording.add_frame()
    connection = world.stepped.connect(recording.advance)
    try:
        yield
    finally:
        connection.disconnect()
        recording.finish()


def checked_file(name: str, file: Any, suffixes: tuple[str, ...], inputs: Iterable[str] = ()) -> Path:
    """Check the name of a page or a picture, as `checked_output` does, and that its packages are there."""
    path = checked_output(name, file, suffixes, inputs)
    require(f"A {path.suffix} file", *(PAGE_PACKAGES if path.suffix.lower() == ".html" else PICTURE_PACKAGES))
    return path


def _prepare(
    world: World, fps: float, follow: Any, navmeshes: Any, paths: Any, trails: Any, names: Any
) -> tuple[Recording, ViewOptions]:
    subsystems = subsystems_of(world)
    subsystems.client.check_open()
    meshes = [
        checks.instance("navmeshes[...]", mesh, Navmesh) for mesh in checks.items("navmeshes", navmeshes)
    ]
    given = [] if isinstance(paths, bool) else checks.items("paths", paths)
    trailed = [] if isinstance(trails, bool) else checks.items("trails", trails)
    view_options = ViewOptions(
        None if follow is None else any_id_of(subsystems, "follow", follow),
        None if trails is True else {any_id_of(subsystems, "trails[...]", body) for body in trailed},
    )
    lines = [np.reshape([step._point for step in steps_of(path, "paths[...]")], (-1, 3)) for path in given]
    if not isinstance(names, Mapping | None):
        raise TypeError(f"names must map bodies to text, got {checks.show(names)}")
    labels = {
        any_id_of(subsystems, "a body in names", body): _text("a label in names", label)
        for body, label in (names or {}).items()
    }
    return Recording(world, fps, meshes, paths_ahead=paths is True, paths=lines, names=labels), view_options


def _text(name: str, value: Any) -> str:
    if len(checks.instance(name, value, str)) > _LONGEST_TEXT:
        raise ValueError(f"{name} has {len(value):,} characters, and the limit is {_LONGEST_TEXT}")
    return str(value.encode(errors="replace").decode())


def _size(size: Any) -> tuple[int, int]:
    checks.floats("size", size, 2)
    width, height = (checks.integer("size", side, least=_PIXELS[0], most=_PIXELS[1]) for side in size)
    return width, height


def _write(framing: Framing, path: Path, size: tuple[int, int], title: str | None) -> None:
    if path.suffix.lower() == ".html":
        from bulletmovers.replay.page import write_page

        write_page(framing, path, Notes(title or path.stem))
        return
    from bulletmovers.replay.pictures import write_gif, write_picture

    if path.suffix.lower() == ".gif":
        write_gif(framing, path, size, [Panel.titled(title)])
    else:
        write_picture(framing, path, size, title or "")
