"""`record`, `save_picture`, `view` and `render`: the public ways to see a run."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core import checks
from bulletmovers.core.errors import require
from bulletmovers.core.files import checked_output
from bulletmovers.core.paths import PathLike, steps_of
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.replay import notebook
from bulletmovers.replay.framing import Framing, Panel, ViewOptions
from bulletmovers.replay.notes import Notes
from bulletmovers.replay.recording import Recording
from bulletmovers.world.parts import BodyLike, any_id_of
from bulletmovers.world.world import World, subsystems_of

if TYPE_CHECKING:
    from bulletmovers.replay.live import LiveView

PAGE_PACKAGES, PICTURE_PACKAGES = (
    ("viser", "jinja2", "trimesh", "matplotlib"),
    ("PIL", "trimesh", "matplotlib"),
)
_MOST_FPS, _PIXELS, _LONGEST_TEXT = 1000.0, (16, 4096), 500


class RecordedFile:
    """What the block of `record` gets. Once that has ended, it shows the page or the GIF in a notebook."""

    path: Path
    """The file."""

    def __init__(self, path: Path) -> None:
        self.path, self._is_written = path, False

    def __repr__(self) -> str:
        return f"<{self.path}{'' if self._is_written else ', which is written when its block ends'}>"

    def _repr_html_(self) -> str | None:
        if not self._is_written:
            return None
        if self.path.suffix.lower() == ".gif":
            return notebook.image(self.path.name, "gif", self.path.read_bytes())
        return notebook.frame(self.path.name, srcdoc=self.path.read_text(encoding="utf-8"))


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
) -> Iterator[RecordedFile]:
    """Record the ticks inside a `with` block. The file is written when the block ends, even if it raises.

    It needs no display, frames the action by itself, and changes nothing in the simulation. It needs the
    extra `full`. What the block gets has the file's `path`, and afterwards shows the file in a notebook.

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
    new_recording, view_options = _prepare(world, follow, navmeshes, paths, trails, names)
    recording, result = new_recording(fps), RecordedFile(path)

    def write() -> None:
        _write(Framing(recording, view_options), path, pixels, title)
        result._is_written = True

    try:
        with gathering(world, recording):
            yield result
    except BaseException:
        try:
            write()
        except Exception as error:  # the block's own exception matters more
            warnings.warn(f"{path} could not be written: {error}", stacklevel=3)
        raise
    write()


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
    new_recording, view_options = _prepare(world, follow, navmeshes, paths, False, names)
    _write(Framing(_one_frame(new_recording), view_options), path, pixels, title)


def view(
    world: World,
    *,
    port: int = 0,
    speed: float | None = 1.0,
    fps: float = 30,
    follow: BodyLike | None = None,
    navmeshes: Iterable[Navmesh] = (),
    paths: bool | Iterable[PathLike] = False,
    trails: bool | Iterable[BodyLike] = False,
    title: str | None = None,
    names: Mapping[Any, str] | None = None,
) -> LiveView:
    """Show a world in a browser as it runs, and print the address. It needs the extra `full`.

    While someone watches, ticks keep to real time, and the page can pause, step and change the speed. While
    nobody does, they run free. It changes nothing in the simulation, and listens on 127.0.0.1 alone.

    Args:
        world: any world, including an attached one.
        port: the port to listen on. With 0 it finds a free one.
        speed: the simulated seconds for each real one, while someone watches. With None, ticks run free.
        fps: the frames for each real second. A scene that is slow to draw gets fewer.
        follow: a body that the view moves with. With None, a tab takes in the scene as it is when it opens.
        navmeshes: navmeshes to show.
        paths: True shows where each mover is going, and routes, links and zones. Or give paths of your own.
        trails: True draws a line behind each body, for 1,800 frames. Or list the bodies that get one.
        title: text for the top of the controls.
        names: maps bodies to labels, which follow them.

    Returns:
        A context manager that shows itself in a notebook. `url` is its address, and `server` is viser's, for
        controls of your own. `wait()` returns once someone is watching, and `close()` or the end of a `with`
        block stops the server.

    Raises:
        OSError: the port is taken.
    """
    port, fps = checks.integer("port", port, most=65535), checks.positive("fps", fps, at_most=_MOST_FPS)
    speed = math.inf if speed is None else checks.positive("speed", speed)
    title = checks.optional(_text)("title", title)
    new_recording, options = _prepare(world, follow, navmeshes, paths, trails, names)
    require("view", "viser", "trimesh")
    from bulletmovers.replay.live import LiveView

    survey = partial(_one_frame, partial(new_recording, paths_ahead=True, marks=False))
    shown = LiveView(
        world, new_recording(None), survey, options, port=port, speed=speed, fps=fps, title=title
    )
    print(f"Watch it at {shown.url}", file=sys.stderr)
    return shown


def render(
    world: World, *, follow: BodyLike | None = None, size: tuple[int, int] = (640, 400)
) -> NDArray[np.uint8]:
    """Return a picture of the world as it is now, as Gymnasium's "rgb_array" wants.

    It is quicker than `save_picture`, and has no shadows. The first call for a world builds its scene. It
    needs the extra `full`.

    Args:
        world: any world, including an attached one.
        follow: a body to show from close by. With None, the view takes in the whole scene.
        size: the picture's width and height, in pixels.

    Returns:
        Red, green and blue, as an array of shape (height, width, 3).
    """
    pixels, (new_recording, options) = _size(size), _prepare(world, follow, (), False, False, None)
    require("render", *PICTURE_PACKAGES[:2])
    from bulletmovers.replay.pictures import QuickPainter

    client = subsystems_of(world).client
    painter: QuickPainter = client.painter or QuickPainter(new_recording(None, marks=False))
    client.painter = painter
    return painter.paint(options, pixels)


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
    world: World, follow: Any, navmeshes: Any, paths: Any, trails: Any, names: Any
) -> tuple[Callable[..., Recording], ViewOptions]:
    """Check what is to be shown. Returns a function from a Recording's `fps` to one that shows it."""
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
    new = partial(Recording, world, navmeshes=meshes, paths_ahead=paths is True, paths=lines, names=labels)
    return new, view_options


def _one_frame(new_recording: Callable[..., Recording]) -> Recording:
    (recording := new_recording(1.0)).add_frame()
    return recording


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
