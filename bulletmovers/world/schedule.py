"""The schedule: a world's controllers, which of them are awake, and what each has claimed."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.client import Client
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.paths import PathAhead, Sketch
from bulletmovers.core.pose import Pose
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.state import RESERVED, State, Stateful, attributes_of
from bulletmovers.core.stored import Record
from bulletmovers.kinematics.linkage import Positions
from bulletmovers.world.journal import Journal

PHASES = ("drive", "move", "follow", "act", "settle")
MANUAL = "manual"
"""A phase that is never run, for a mover that the user steps."""
TASK = f"{RESERVED}task"
"""The attribute in which a controller has its Task."""
PORTABLE = f"{RESERVED}portable"
"""The attribute that says whether a user's class of controller takes part in world states."""


class Hooks:
    """What the library asks of its own controllers, which override the methods that concern them."""

    def _option_changed(self, name: str) -> None:
        """Make the new value of an option take effect. If this raises ValueError, the old value returns."""

    def _finish(self) -> None:
        """Clean up, while the controller's signals still have their handlers. Its body may be gone."""

    def _save(self) -> State:
        """Return the library's part of the controller's state, for a snapshot."""
        return {}

    def _load(self, state: State) -> None:
        """Go back to a state from `_save`."""

    def _parts(self) -> tuple[object, ...]:
        """Return the objects whose stored keys make up the controller's record in a world state."""
        return (self,)

    def _let_go(self, coming: Record | None) -> None:
        """End any hold on a body that the coming record does not keep, or with None all.

        Every controller does this before any is loaded, so that one may take what another had.
        """

    def _loaded(self) -> None:
        """Work out the rest of its state once its keys are set, or raise ValueError if they disagree."""

    def _loaded_last(self, record: Record) -> None:
        """Load what needs the bodies and all other controllers to have their states. This must not fail."""

    def _placed(self) -> None:
        """Take in that one of the controller's bodies was put at rest on a deck."""

    def _begins_under_way(self) -> bool:
        """Return whether the controller's deck, if it has just jumped, already moves as its forecast says."""
        return False

    def _forecast(self, seconds: float) -> Pose | None:
        """Return the pivot that the controller's deck will have, or None if it has no script for that."""
        return None

    def _joint_forecast(self, seconds: float) -> Positions | None:
        """Do the same for the deck's joints."""
        return None

    def _paths_ahead(self) -> Sequence[PathAhead]:
        """Return where the movers that the controller steers are going, for pictures."""
        return ()

    def _sketches(self) -> Sequence[Sketch]:
        """Return its routes, links or zones, for pictures."""
        return ()


class Task:
    """One controller's entry in a schedule.

    A user may give a controller attributes of any name, and its class need not be hashable. So all that the
    library keeps about a controller is here.
    """

    bodies: tuple[Token, ...] = ()
    """The bodies without which it cannot go on."""
    is_ending = False
    """Whether it is being destroyed, so that its signals' handlers are hearing of that."""
    is_helper = False
    """Whether it serves another controller, which answers for it in a world state."""
    steered_body: Token | None = None
    """The dynamic body that an agent or a vehicle stands for, wherever a body id is taken."""

    def __init__(
        self, controller: Any, schedule: Schedule, client: Client | None, phase: str, serial: int
    ) -> None:
        self.controller, self.schedule, self.client, self.phase = controller, schedule, client, phase
        self.hooks = controller if isinstance(controller, Hooks) else Hooks()
        self.identity = object()
        """Marks the states that the controller has saved. A copy of a state has a different object."""
        self._serial = serial
        self._dropped: list[Signal] = []

    @property
    def destroyed(self) -> bool:
        return not self.schedule.has(self)

    @property
    def is_awake(self) -> bool:
        return self.schedule.is_awake(self)

    def wake(self) -> None:
        self.schedule.wake(self)

    def sleep(self) -> None:
        self.schedule.sleep(self)

    def interrupt(self) -> None:
        """Make sure that the controller gets its ticks.

        Call this when an order changes what they would do.
        """
        self.schedule.interrupt(self)

    def check_open(self) -> None:
        """Raise an error if the controller's world is closed."""
        if self.client is not None:
            self.client.check_open()

    def has_its_bodies(self) -> bool:
        return self.client is None or all(bodies.alive(self.client.id, token) for token in self.bodies)

    def check_body(self, client: int, body: Token) -> None:
        """If the body was removed, destroy the controller and raise StaleBodyError, so only once."""
        if not bodies.alive(client, body):
            try:
                self.schedule.dismiss(self)
            finally:
                raise bodies.stale(body.body_id)

    def end(self) -> None:
        """Leave the schedule, clean up, and drop the handlers of the controller's signals.

        May be repeated.
        """
        if not self.destroyed:
            self.schedule.leave(self)
            self.is_ending = True
            try:
                self.hooks._finish()
            finally:
                self.is_ending = False
                self.drop_handlers()

    def drop_handlers(self) -> None:
        """Drop the handlers of the Signals that the controller made.

        One that it was given is older than it is.
        """
        for value in attributes_of(self.controller).values():
            if isinstance(value, Signal) and value._serial > self._serial:
                value._drop_all()
                self._dropped.append(value)

    def bring_back_handlers(self) -> None:
        """Undo `drop_handlers`, for a restore."""
        while self._dropped:
            self._dropped.pop()._bring_back()


def task_of(controller: object) -> Task:
    """Return a controller's entry in its schedule."""
    task: Task | None = getattr(controller, TASK, None)
    if task is None:
        raise BulletMoversError(
            f"{type(controller).__name__}.__init__ must call super().__init__(world) first"
        )
    return task


class Schedule(Stateful):
    """Runs the tasks that are awake, phase by phase, in the order in which they were woken.

    A task in the "move" phase can be suspended while something else plays its motion. It is then still awake
    and keeps its turn, but gets no ticks.
    """

    def __init__(self) -> None:
        self.journal = Journal()
        self._claims: dict[Task, Hashable | None] = {}  # every task, and what it alone may control
        self._owners: dict[Hashable, Task] = {}
        self.awake_in: dict[str, dict[Task, int]] = {phase: {} for phase in (*PHASES, MANUAL)}
        """The tasks that are awake in each phase, with their turns."""
        self._wakings = 0
        self._suspended: dict[Task, Callable[[], None]] = {}  # with the call that has each one resumed
        self._turn = -1.0  # of the task that is ticking in the "move" phase; infinite once all have

    def tasks(self) -> tuple[Task, ...]:
        return tuple(self._claims)

    def awake(self) -> list[Task]:
        """Return the tasks that are awake, in the order of their ticks."""
        return [task for tasks in self.awake_in.values() for task in tasks]

    def is_used(self, body: Token) -> bool:
        """Return whether any controller needs this body."""
        return any(body in task.bodies for task in self._claims)

    def has(self, task: Task) -> bool:
        return task in self._claims

    def join(self, task: Task) -> None:
        self._claims[task] = None
        self.wake(task)

    def leave(self, task: Task) -> None:
        if self.has(task):
            self.sleep(task)
            self.claim(task, None)
            del self._claims[task]

    def dismiss(self, task: Task | None) -> None:
        """Call a controller's `destroy`, which a user may have extended, and see that its task leaves."""
        if task is not None and self.has(task):
            try:
                task.controller.destroy()
            finally:
                self.leave(task)

    def claim(self, task: Task, thing: Hashable | None) -> None:
        """Make a task the one owner of `thing`, in place of whatever it owned."""
        self._owners.pop(self._claims[task], None)
        self._claims[task] = thing
        if thing is not None:
            self._owners[thing] = task

    def owner(self, thing: Hashable) -> Task | None:
        return self._owners.get(thing)

    def is_awake(self, task: Task) -> bool:
        return task in self.awake_in[task.phase]

    def wake(self, task: Task) -> None:
        self.interrupt(task)
        if self.has(task) and not self.is_awake(task):
            self.awake_in[task.phase][task] = self._wakings = self._wakings + 1

    def sleep(self, task: Task) -> None:
        self.interrupt(task)
        self.awake_in[task.phase].pop(task, None)

    def put_first(self, task: Task) -> None:
        """Give a task the first turn in its phase, if it is awake."""
        awake = self.awake_in[task.phase]
        if task in awake:
            reordered = {task: awake[task]} | awake
            awake.clear()
            awake.update(reordered)

    def suspend(self, task: Task, on_interrupt: Callable[[], None]) -> None:
        """Skip a task's ticks until `resume`. `on_interrupt` must bring that about."""
        self._suspended[task] = on_interrupt

    def resume(self, task: Task) -> None:
        del self._suspended[task]

    def interrupt(self, task: Task) -> None:
        """Have a task resumed, if it is suspended."""
        if task in self._suspended:
            self._suspended[task]()

    def has_had_turn(self, task: Task) -> bool:
        """Return whether the turn of a task in the "move" phase has passed in this tick."""
        return self.awake_in[task.phase][task] < self._turn

    def begin_tick(self) -> None:
        self._turn, self.journal.log = -1.0, None

    def command_poses(self, dt: float, errors: FirstError) -> None:
        """Run the phases that come before the decks' writes."""
        awake = self.awake_in
        if awake["drive"]:
            self.run("drive", dt, errors)
        if len(awake["move"]) > len(self._suspended):
            self.run("move", dt, errors)
        self._turn = math.inf
        if awake["follow"]:
            self.run("follow", dt, errors)

    def run(self, phase: str, dt: float, errors: FirstError) -> None:
        """Tick the controllers of a phase. An exception is kept in `errors`, and the rest still run."""
        awake = self.awake_in[phase]
        # A controller may put a later one to sleep, or resume it, so each is looked up as its turn comes.
        tasks = tuple(awake)
        for task in itertools.filterfalse(self._suspended.__contains__, tasks) if self._suspended else tasks:
            if turn := awake.get(task):
                if phase == "move":
                    self._turn = turn
                try:
                    task.controller.tick(dt)
                except BaseException as error:
                    errors.keep(error)
