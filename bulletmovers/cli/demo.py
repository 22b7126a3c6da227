"""`bulletmovers demo`: run a scene, and print what was measured."""

import argparse
from functools import partial

from bulletmovers.bullet import view
from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.cli.output import Presentation, ReplayFiles, output_file
from bulletmovers.cli.scenes import SCENES, Scene
from bulletmovers.core import pose as pm
from bulletmovers.replay.framing import Panel, ViewOptions
from bulletmovers.sim.world import World


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", nargs="?", default="platform", choices=SCENES, help="default: platform")
    parser.add_argument("--gui", action="store_true", help="show it in PyBullet's window")
    parser.add_argument("--gif", metavar="FILE", type=output_file, help="render it, without a display")
    parser.add_argument("--html", metavar="FILE", help="save it as a page that plays it in 3D")


def run(options: argparse.Namespace) -> int:
    replay = ReplayFiles(options.html, options.gif)
    with silenced(STDOUT), World(gui=options.gui) as world:
        scene = SCENES[options.scene](world)
        if options.gui:
            view.aim_window(world.client, scene.overview)
        with replay.recording_of(world, presentation := _presentation(scene)):
            world.run(scene.seconds)
        report = scene.report()
        replay.save(presentation)
    print(report)
    return 0


def _presentation(scene: Scene) -> Presentation:
    several = len(scene.panels) > 1
    panels = [
        Panel(camera if several else None, partial(_caption, name)) for name, camera in scene.panels.items()
    ]
    labels = {name: pm.add(camera.target, (0, 0, 2)) for name, camera in scene.panels.items() if several}
    view_options = ViewOptions(paths=scene.paths, angles=(scene.overview.yaw, scene.overview.pitch))
    return Presentation(panels, view_options, labels, scene.marks)


def _caption(name: str, time: float) -> str:
    return f"{name}, {time:.1f} s"
