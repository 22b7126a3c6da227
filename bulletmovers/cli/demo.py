"""`bulletmovers demo`: run a scene, and print what was measured."""

import argparse
import contextlib
from collections.abc import Iterator
from functools import partial

from bulletmovers.bullet import view
from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.cli.output import ReplayFiles
from bulletmovers.cli.scenes import SCENES, Scene
from bulletmovers.replay import record
from bulletmovers.replay.framing import Panel, ViewOptions
from bulletmovers.replay.notes import Notes
from bulletmovers.replay.recording import Recording
from bulletmovers.world.world import World


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", nargs="?", default="platform", choices=SCENES, help="default: platform")
    parser.add_argument("--gui", action="store_true", help="show it in PyBullet's window")
    parser.add_argument("--live", action="store_true", help="show it in a browser, as it runs")
    parser.add_argument("--gif", metavar="FILE", help="render it, without a display")
    parser.add_argument("--html", metavar="FILE", help="save it as a page that plays it in 3D")


def run(options: argparse.Namespace) -> int:
    replay = ReplayFiles(options.html, options.gif)
    with silenced(STDOUT), World(gui=options.gui) as world:
        scene = SCENES[options.scene](world)
        if options.gui:
            view.aim_window(world.client, scene.overview)
        with (
            _live(world, scene) if options.live else contextlib.nullcontext(),
            replay.recording_of(world, partial(_mark, scene), paths_ahead=True, names=scene.names),
        ):
            world.run(scene.seconds)
        panels = [Panel.titled(*each) for each in scene.panels.items()] or [Panel.titled(scene.title)]
        notes = Notes(scene.title, [scene.about], scene.log.events, tables=scene.log.tables())
        replay.save(ViewOptions(angles=(scene.overview.yaw, scene.overview.pitch)), notes, panels)
    print(scene.log.text())
    return 0


@contextlib.contextmanager
def _live(world: World, scene: Scene) -> Iterator[None]:
    with record.view(world, paths=True, title=scene.title, names=scene.names) as shown:
        shown.wait()
        yield


def _mark(scene: Scene, recording: Recording) -> None:
    for deck_id, rider in scene.marks:
        recording.mark(deck_id, rider)
