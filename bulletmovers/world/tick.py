"""The tick: what the library does before and after each step of the engine, and in which order."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, which add 11 µs to a tick
import functools
from collections.abc import Callable
from types import BuiltinFunctionType, FrameType
from typing import Any, TypeVar, cast

from bulletmovers.bullet import bodies
from bulletmovers.bullet.client import client_stepped_by
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.kinematics.belts import prepare_belts
from bulletmovers.kinematics.pose_table import Written
from bulletmovers.world.subsystems import Subsystems

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Tick:
    """Runs a world's ticks. As a context manager or a decorator, it runs one round a step of your own.

    Most stages have nothing to do in most worlds, and to call them all would cost a world of one deck a tenth
    of its tick. So a stage is called only if its owner holds any work for it.
    """

    def __init__(self, subsystems: Subsystems, heartbeat: Signal, stepped: Signal) -> None:
        self._subsystems, self._heartbeat, self._stepped = subsystems, heartbeat, stepped
        self._errors = FirstError()  # of the present tick
        self._ctrl_c = _HeldInterrupt()
        self._in_block = False

    def run(self) -> None:
        """Run a whole tick, with its step."""
        self._begin()
        try:
            self._subsystems.client.step()
        except BaseException:
            self._subsystems.client.check_open()
            raise
        finally:
            self._end()
        self._errors.raise_first()

    def series(self) -> _HeldInterrupt:
        """Return a context manager for many ticks in a row, which makes each a little cheaper."""
        return self._ctrl_c

    @property
    def is_interrupted(self) -> bool:
        """Whether a Ctrl-C is waiting for the present tick to end."""
        return self._ctrl_c.waiting

    def __enter__(self) -> None:
        self._begin()
        self._in_block = True

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        self._in_block = False
        try:
            self._check_step()
        finally:
            self._end()
        self._subsystems.client.check_open()
        if raised is None:
            self._errors.raise_first()

    def __call__(self, function: _Function) -> _Function:
        """Return a function that does what this one does, which is one step, inside a tick."""
        client = self._subsystems.client

        @functools.wraps(function)
        def in_tick(*args: Any, **kwargs: Any) -> Any:
            stepped = client_stepped_by(function, args, kwargs)
            if self._in_block or (stepped is not None and (stepped != client.id or not client.is_open())):
                return function(*args, **kwargs)
            with self:
                return function(*args, **kwargs)

        return cast(_Function, _Builtin(in_tick) if isinstance(function, BuiltinFunctionType) else in_tick)

    def _begin(self) -> None:
        """Run steps 1 to 4 of a tick, as docs/conventions.md numbers them. Step 5 is the engine's."""
        subsystems = self._subsystems
        clock, schedule, poses = subsystems.clock, subsystems.schedule, subsystems.poses
        clock.check_idle("step")
        settings = subsystems.client.settings()
        errors = self._errors = FirstError()
        try:
            self._ctrl_c.hold()
            clock.begin_tick(settings)
            dt = clock.dt
            schedule.begin_tick()
            poses.begin_tick(dt, clock.substeps)
            if self._heartbeat._handlers:
                self._heartbeat._fire_into(errors, dt)  # 1: orders are given, and poses commanded
            schedule.command_poses(dt, errors)  # 2: last, welds follow
            if written := poses.write(dt, clock.substeps):  # 3
                self._follow_up(written)
            if subsystems.teleporter.momenta:
                subsystems.teleporter.settle()
            if poses.free_links.by_deck:
                poses.free_links.push(clock.substeps)
            if subsystems.collisions.rules:
                subsystems.collisions.before_step()
            if schedule.awake_in["act"]:
                schedule.run("act", dt, errors)  # 4: agents and vehicles act
            if subsystems.rigging.pulling:
                subsystems.rigging.pull(errors)
            if subsystems.assemblies.maximal_children:
                subsystems.assemblies.before_step()
            subsystems.riders.before_step()
            if poses.belts:
                prepare_belts(subsystems.client.id, poses.running_belts(), clock, poses, subsystems.riders)
            if subsystems.ties.known is not None:
                subsystems.ties.before_step()
        except BaseException:  # as when the window was closed
            clock.ticking = False
            self._ctrl_c.release()
            subsystems.client.check_open()
            raise

    def _follow_up(self, written: Written) -> None:
        subsystems = self._subsystems
        for deck in written.started:
            subsystems.riders.wake_load(deck)
        for deck in written.too_fast:
            subsystems.teleporter.jump_to_target(deck)
        for deck in written.removed:
            self._errors.keep(bodies.stale(deck.id))
            self._errors.call(subsystems.decks.retire, deck)

    def _check_step(self) -> None:
        """Keep an error if a host's block did not step the engine once. A step that it left out is made."""
        client = self._subsystems.client
        steps = self._subsystems.poses.steps_taken() if client.is_open() else None
        if steps == 0:
            client.step()  # or the decks would be a step ahead of their loads
        if steps not in (None, 1):
            self._errors.keep(
                BulletMoversError(
                    f"a tick must hold one call of stepSimulation, and this one held "
                    f"{'several' if steps else 'none'}; to give each step a tick of its own, set "
                    "client.stepSimulation = world.tick()(client.stepSimulation)"
                )
            )

    def _end(self) -> None:
        """Run step 6 of a tick: the corrections, and then the signals."""
        subsystems, clock, errors = self._subsystems, self._subsystems.clock, self._errors
        try:
            clock.end_tick()
            dt, poses = clock.dt, subsystems.poses
            poses.in_flight = False
            if subsystems.ties.brief:
                subsystems.ties.after_step()
            if poses.belts:
                poses.return_belts()
            if poses.free_links.by_deck:
                poses.free_links.sample(dt)
            if subsystems.schedule.awake_in["settle"]:
                subsystems.schedule.run("settle", dt, errors)
            subsystems.riders.after_step(errors)
            if subsystems.crushes.watched:
                subsystems.crushes.after_step(clock.time, dt, clock.substeps, errors)
            if subsystems.volumes.zones:
                subsystems.volumes.after_step(dt, errors)
            if self._stepped._handlers:
                self._stepped._fire_into(errors, dt)
        except BaseException:
            subsystems.client.check_open()
            raise
        finally:
            clock.ticking = False
            self._ctrl_c.release()


class _HeldInterrupt:
    """Makes Ctrl-C wait for the end of a tick, since half a tick would part the decks from their loads.

    A second Ctrl-C does not wait, so that a handler which never returns can be stopped. Within a `with`
    block, its own handler stays in place between ticks, and passes Ctrl-C straight on.
    """

    def __init__(self) -> None:
        self._handler: Any = None  # the program's, while its own is in place
        self._own = self._arrive
        self._holding = self.waiting = self._stays = False

    def __enter__(self) -> None:
        self._stays = True

    def __exit__(self, *exception: object) -> None:
        self._stays = False
        if not self._holding:
            self._give_back()

    def hold(self) -> None:
        self._holding, handler = True, _signal.getsignal(_signal.SIGINT)
        if handler is not self._own and callable(handler):
            self._handler = handler
            try:
                _signal.signal(_signal.SIGINT, self._own)
            except ValueError:  # this is not the main thread, which alone gets Ctrl-C
                return

    def release(self) -> None:
        self._holding = False
        if not self._stays:
            self._give_back()
        if self.waiting:
            self.waiting = False
            self._handler(_signal.SIGINT, None)

    def _give_back(self) -> None:
        if _signal.getsignal(_signal.SIGINT) is self._own:  # or the program has set another meanwhile
            _signal.signal(_signal.SIGINT, self._handler)

    def _arrive(self, number: int, frame: FrameType | None) -> None:
        self.waiting = self._holding and not self.waiting
        if not self.waiting:
            self._handler(number, frame)


class _Builtin(functools.partial[Any]):
    """A stand-in for a function of the `pybullet` module.

    A BulletClient passes its id only to those that are built in. Without it, its steps would go to client 0.
    """

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return BuiltinFunctionType
