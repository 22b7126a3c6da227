"""Snapshots of the engine, the subsystems and every controller, for exact replays."""

from typing import NoReturn

from bulletmovers.bullet.states import EngineState
from bulletmovers.core import checks
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Mover
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import is_users, load_all, save_all
from bulletmovers.kinematics.deck import Deck
from bulletmovers.world.schedule import Task
from bulletmovers.world.subsystems import Subsystems


class Snapshot:
    """A moment of one world. Get one from `world.snapshot()`, and give it to `world.restore`.

    It is kept inside that world's engine, so it cannot be copied or pickled. It is freed when you drop it.
    """

    def __init__(self, subsystems: Subsystems, *, exact: bool = True, player: Mover | None = None) -> None:
        if not isinstance(subsystems, Subsystems):
            raise TypeError(f"subsystems is {checks.show(subsystems)}; take a Snapshot with world.snapshot()")
        self._subsystems, self._time = subsystems, subsystems.clock.time
        self._exact, self._player = exact, player
        self._controllers = {task: task.controller.save_state() for task in subsystems.schedule.tasks()}
        # A user's own `save_state` need not know of the library's part.
        self._under_users = {
            task: task.hooks._save() for task in self._controllers if is_users(task.controller)
        }
        self._books = save_all([subsystems])
        self._bodies, self._decks = self._subsystems.roster.tokens(), self._present_decks()
        self._engine = EngineState(
            subsystems.client.id, subsystems.state_slots, subsystems.roster.rigid().values()
        )
        if exact:
            subsystems.client.solve_islands_together()
            self._restore_engine()  # only a run that starts from a restore is the same as later ones

    @property
    def time(self) -> float:
        """The world's time when it was taken (s)."""
        return self._time

    def __reduce__(self) -> NoReturn:
        raise TypeError("a snapshot lives in its world's engine, and cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<Snapshot at {self.time:g} s>"

    def _restore(self) -> None:
        """Go back to it, and fire no signal. If a user's method raises, the rest is still restored."""
        self._check_bodies()
        with FirstError() as errors:
            self._destroy_newcomers(errors)
            self._restore_engine()
            for task in self._controllers:
                task.bring_back_handlers()
            for task, state in self._controllers.items():
                if task in self._under_users:
                    task.hooks._load(self._under_users[task])
                errors.call(task.controller.load_state, state)

    def _fits(self) -> bool:
        """Return whether the world still has the bodies that `_restore` needs."""
        try:
            self._check_bodies()
        except BulletMoversError:
            return False
        return True

    def _is_newcomer(self, controller: object) -> bool:
        """Return whether a controller was made after the snapshot."""
        return any(task.controller is controller for task in self._newcomers())

    def _newcomers(self) -> list[Task]:
        return [task for task in self._subsystems.schedule.tasks() if task not in self._controllers]

    def _restore_engine(self) -> None:
        subsystems = self._subsystems
        load_all(self._books)
        if self._exact:
            subsystems.ties.untie()
            self._engine.restore_exactly()
            subsystems.assemblies.make_constraints()
            subsystems.ties.tie()
        else:
            self._engine.restore_with_contacts()
            subsystems.assemblies.make_constraints()

    def _destroy_newcomers(self, errors: FirstError) -> None:
        schedule = self._subsystems.schedule
        present, newcomers = schedule.tasks(), self._newcomers()
        if not newcomers:
            return
        for task in present:  # nobody must hear of their end: they will never have been
            task.drop_handlers()
        for task in reversed(newcomers):
            errors.call(schedule.dismiss, task)
        for task in present:
            if not task.destroyed:
                task.bring_back_handlers()
        self._check_bodies()  # a user's destroy() may do anything

    def _check_bodies(self) -> None:
        if changed := self._subsystems.roster.tokens().items() ^ self._bodies.items():
            ids = sorted({body_id for body_id, _ in changed})
            raise BulletMoversError(f"cannot restore: the bodies {ids} came or went since the snapshot")
        present = self._present_decks()
        if decks := present.keys() ^ self._decks.keys():
            raise BulletMoversError(
                "cannot restore: a KinematicBody came or went since the snapshot; the bodies "
                f"{sorted({deck.id for deck in decks})} were adopted or released"
            )
        if scripted := sorted(deck.id for deck, _ in present.items() - self._decks.items()):
            raise BulletMoversError(
                f"cannot restore: the joints of the bodies {scripted} were first scripted since the snapshot"
            )
        if not self._engine.exists():
            raise BulletMoversError("cannot restore: the simulation was reset since the snapshot")

    def _present_decks(self) -> dict[Deck, bool]:
        """Return each adopted deck, and whether its joints are scripted."""
        poses = self._subsystems.poses
        decks = (deck for deck in poses.decks() if deck.adopted and poses.find(deck.id) is deck)
        return {deck: deck.joints is not None for deck in decks}
