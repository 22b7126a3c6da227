"""Running one ride to be looked at: in a window, a page or a GIF."""

from collections.abc import Sequence

import numpy as np

from bulletmovers.bullet import view
from bulletmovers.cli.film import Film, Shots
from bulletmovers.cli.progress import progress
from bulletmovers.core.cframe import as_pose
from bulletmovers.core.checks import Array
from bulletmovers.replay.staging import Extras, Panel
from bulletmovers.sim.world import World
from bulletmovers.testing.cases import RideCase, Stage
from bulletmovers.testing.report import RideReport

_ANGLES = 15.0, -48.0  # from high up, so that the load does not hide where it began


def watch(case: RideCase, film: Film, *, gui: bool = False, paths: Sequence[Array] = ()) -> RideReport:
    """The view follows the deck, unless there are `paths` to take in."""
    with World(gui=gui, time_step=case.time_step) as world:
        stage, start = Stage(world, case), world.time
        view.paint(world.client, stage.deck.id, view.BLUE)
        if case.rider is None:
            view.paint(world.client, stage.rider, view.WOOD)
        if gui:
            _keep_in_window(world, stage, 1.2 * max(case.deck_size))
        shots = Shots([], Extras(None if paths else stage.deck.id, (), paths, _ANGLES))
        with progress("Riding") as show, film.shooting(world, shots):
            world.stepped.connect(lambda dt: show((world.time - start) / stage.seconds))
            report = stage.run()

    def caption(time: float) -> str:
        if report.fell_at is not None and time >= report.fell_at:
            return f"t = {time:.1f} s, fell off"
        return f"t = {time:.1f} s, slip {1000 * np.interp(time, report.times, report.slips):,.1f} mm"

    film.save(shots._replace(panels=[Panel(caption=caption)]))
    return report


def _keep_in_window(world: World, stage: Stage, distance: float) -> None:
    def follow(dt: float) -> None:
        if round(world.time / dt) % 8 == 1:
            view.follow(world.client, as_pose(stage.deck.get_pivot())[0])

    view.aim_window(world.client, view.Camera(as_pose(stage.deck.get_pivot())[0], distance))
    world.stepped.connect(follow)
