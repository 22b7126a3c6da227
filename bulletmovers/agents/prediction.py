"""Predictor: client-side prediction for one agent."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.core import checks
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.signal import FirstError
from bulletmovers.world.journal import Order
from bulletmovers.world.options import Declared, declared, fixed
from bulletmovers.world.rewind import Interlude, Mark, Rewind
from bulletmovers.world.world import subsystems_of
from bulletmovers.world.world_state import WorldState

_MAX_HISTORY = 10_000


class Command(NamedTuple):
    """One numbered input."""

    number: int
    input: tuple[float, ...]
    impulse: tuple[float, ...]


class _Frame(NamedTuple):
    command: Command
    interlude: Interlude  # before it
    mark: Mark  # taken after it
    state: dict[str, Any]


@declared
class Predictor(Declared):
    """Applies a player's inputs at once, and corrects the result when the server's state arrives.

    The server must run the same inputs in the same order, each for `ticks_per_input` ticks. Step the
    client's world through `apply` alone. Between inputs the game may give orders, and add or remove bodies
    and controllers. A correction undoes none of that.

    Args:
        agent: the player's agent in the client's world.
        ticks_per_input: ticks that one input lasts.
        history: inputs kept for replay, each with a snapshot. Too few for the round trip, and the server's
            states come too late to be used.
    """

    agent: MovementAgent = fixed(partial(checks.instance, kind=MovementAgent))
    _: KW_ONLY
    ticks_per_input: int = fixed(partial(checks.integer, least=1), default=4)
    history: int = fixed(partial(checks.integer, least=1, most=_MAX_HISTORY), default=120)

    def _build(self) -> None:
        self._body = self.agent._body
        self._body.check()
        subsystems = subsystems_of(self.agent.world)
        self._clock, self._journal = subsystems.clock, subsystems.schedule.journal
        self._mark_world = partial(Mark.of, subsystems)
        self._frames: list[_Frame] = []
        self._count = 0
        self._last: Mark | None = None  # as the last input left the world
        self._orders: list[Order] = []  # since then

    @property
    def pending(self) -> list[Command]:
        """The `(number, input, impulse)` of each input that the server has not confirmed.

        Send all of them each time, in case a packet is lost.
        """
        return [frame.command for frame in self._frames]

    @property
    def replaying(self) -> bool:
        """Whether the ticks now running have run before. Their signals fire again."""
        return self._journal.replaying

    def apply(self, input: VectorLike, impulse: VectorLike = (0, 0, 0)) -> int:
        """Give the agent an input, and step the world for `ticks_per_input` ticks.

        Args:
            input: the horizontal pair for the agent's `input`.
            impulse: a velocity to add once (m/s), as for a jump.

        Returns:
            The input's number. They count from 0.
        """
        command = Command(self._count, checks.floats("input", input, 2), checks.vector("impulse", impulse))
        self._body.check()
        self._clock.check_idle("step")
        interlude = self._interlude()
        self._count += 1
        with FirstError() as errors:
            self._run(command, interlude, self._mark_world, errors)
        return command.number

    def reconcile(
        self, number: int, state: Mapping[str, Any], *, world_state: Mapping[str, Any] | None = None
    ) -> float | None:
        """Take the server's state, and replay the later inputs from it.

        Args:
            number: the last input that the server had run.
            state: what `get_state()` of the server's agent returned after that input.
            world_state: what the server's `world.get_state()` returned then. With it, platforms, crates and
                all else are corrected too.

        Returns:
            How far the correction moved the agent (m). None if the state is older than the last one, or than
            the history.

        Raises:
            ValueError: no input with that number was applied, or a state is bad, or `world_state` does not
                have the bodies and controllers that the client had after that input. Nothing has changed.
        """
        number = checks.integer("number", number)
        self.agent._checked(state)
        before = self.agent.position
        if number >= self._count:
            raise ValueError(f"number is {number}, but only {self._count} inputs were applied")
        index = len(self._frames) - (self._count - number)
        if index < 0:
            return None
        confirmed, later = self._frames[index], self._frames[index + 1 :]
        if world_state is None and state == confirmed.state:
            self._frames = later
            return 0.0
        self._clock.check_idle("restore")
        servers = None if world_state is None else confirmed.mark.state.with_data("world_state", world_state)
        self._replay(confirmed.mark, state, servers, later)
        return float(np.linalg.norm(self.agent.position - before))

    def _replay(
        self, start: Mark, state: Mapping[str, Any], servers: WorldState | None, frames: list[_Frame]
    ) -> None:
        latest, self._journal.log = self._interlude(), None
        self._frames, self._journal.replaying = [], True
        with FirstError() as errors:
            try:
                rewind = Rewind(start, [*(frame.interlude for frame in frames), latest], errors)
                if servers is not None:
                    errors.call(servers.load)
                if self.agent.get_state() != state:
                    self.agent.set_state(state)
                if not frames:
                    self._note(rewind.catch_up(start))
                for command, interlude, mark, _ in frames:
                    self._journal.log = None
                    interlude.repeat(errors)
                    self._run(command, interlude, partial(rewind.catch_up, mark), errors)
                self._journal.log = None
                latest.repeat(errors)
                self._orders[:] = latest.orders
            finally:
                self._journal.replaying, self._journal.log = False, self._orders

    def _interlude(self) -> Interlude:
        return Interlude.since(self._last or self._mark_world(), tuple(self._orders))

    def _run(
        self, command: Command, interlude: Interlude, mark: Callable[[], Mark], errors: FirstError
    ) -> None:
        agent, self._journal.log = self.agent, None
        agent.input, agent.impulse = command.input, agent.impulse + command.impulse
        for _ in range(self.ticks_per_input):
            errors.call(agent.world.step)
        self._frames.append(_Frame(command, interlude, self._note(mark()), agent.get_state()))
        del self._frames[: -self.history]

    def _note(self, mark: Mark) -> Mark:
        """Take a mark for the present moment, and begin to note the game's orders."""
        self._last, self._orders = mark, []
        self._journal.log = self._orders
        return mark
