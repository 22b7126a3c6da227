"""`bulletmovers demo`: run a scene, and print what was measured."""

import argparse

from bulletmovers.bullet import view
from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.cli.arguments import output_file
from bulletmovers.cli.film import Film
from bulletmovers.cli.progress import progress
from bulletmovers.cli.scenes import SCENES
from bulletmovers.sim.world import World


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", nargs="?", default="platform", choices=SCENES, help="default: platform")
    parser.add_argument("--gui", action="store_true", help="show it in PyBullet's window")
    parser.add_argument("--gif", metavar="FILE", type=output_file, help="render it, without a display")


def run(options: argparse.Namespace) -> int:
    with silenced(STDOUT), World(gui=options.gui) as world:
        scene = SCENES[options.scene](world)
        if options.gui:
            view.aim_window(world.client, scene.overview)
        if options.gif is None:
            world.run(scene.seconds)
        else:
            film, start = Film(scene.seconds), world.time
            with progress("Rendering", at_once=True) as show:
                world.stepped.connect(lambda dt: film.shoot(world, world.time - start, scene.panels))
                world.stepped.connect(lambda dt: show((world.time - start) / scene.seconds))
                world.run(scene.seconds)
            film.save(options.gif)
        report = scene.report()
    print(report)
    return 0
