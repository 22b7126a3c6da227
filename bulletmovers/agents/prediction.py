"""Predictor: client-side prediction for one agent."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.agents.agent import MovementAgent, character_of
from bulletmovers.agents.character import checked_state
from bulletmovers.core import checks
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.signal import FirstError
from bulletmovers.sim.controller import FIXED, Option
from bulletmovers.sim.snapshot import Snapshot, WorldSnapshot
from bulletmovers.sim.world import subsystems_of

_MAX_HISTORY = 10_000


class Command(NamedTuple):
    """One numbered input."""

    number: int
    input: tuple[float, ...]
    impulse: tuple[float, ...]


class _Frame(NamedTuple):
    command: Command
    yaw: float | None  # if the player set one before it
    snapshot: Snapshot  # taken after it
    state: dict[str, Any]


class Predictor:
    """Applies a player's inputs at once, and corrects the result when the server's state arrives.

    The server must run the same inputs in the same order, each for `ticks_per_input` ticks. Step the
    client's world through `apply` alone.

    Args:
        agent: the player's agent in the client's world.
        ticks_per_input: ticks that one input lasts.
        history: inputs kept for replay, each with a snapshot. Too few for the round trip, and the server's
            states come too late to be used.
    """

    agent = Option[MovementAgent](FIXED)
    ticks_per_input = Option[int](FIXED)
    history = Option[int](FIXED)

    def __init__(self, agent: MovementAgent, *, ticks_per_input: int = 4, history: int = 120) -> None:
        self._agent = checks.instance("agent", agent, MovementAgent)
        self._ticks_per_input = checks.integer("ticks_per_input", ticks_per_input, least=1)
        self._history = checks.integer("history", history, least=1, most=_MAX_HISTORY)
        self._body = character_of(agent).body
        self._body.check()
        subsystems = subsystems_of(agent.world)
        self._clock, self._save_world = subsystems.clock, partial(WorldSnapshot, subsystems, exact=False)
        self._frames: list[_Frame] = []
        self._count = 0
        self._replaying = False
        self._yaw = agent.yaw  # as the last input left it

    @property
    def pending(self) -> list[Command]:
        """The `(number, input, impulse)` of each input that the server has not confirmed.

        Send all of them each time, in case a packet is lost.
        """
        return [frame.command for frame in self._frames]

    @property
    def replaying(self) -> bool:
        """Whether the ticks now running have run before. Their signals fire again."""
        return self._replaying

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
        self._count += 1
        with FirstError() as errors:
            self._run(command, self._chosen_yaw(), errors)
        return command.number

    def reconcile(self, number: int, state: Mapping[str, Any]) -> float | None:
        """Take the server's state, and replay the later inputs from it.

        Args:
            number: the last input that the server had run.
            state: what `get_state()` of the server's agent returned after that input.

        Returns:
            How far the correction moved the agent (m). None if the state is older than the last one, or than
            the history.

        Raises:
            ValueError: no input with that number was applied, or the state is bad.
            BulletMoversError: a body was added or removed since that input.
        """
        number = checks.integer("number", number)
        checked_state(state)
        agent = self._agent
        before = agent.position
        if number >= self._count:
            raise ValueError(f"number is {number}, but only {self._count} inputs were applied")
        index = len(self._frames) - (self._count - number)
        if index < 0:
            return None
        confirmed, later = self._frames[index], self._frames[index + 1 :]
        if state == confirmed.state:
            self._frames = later
            return 0.0
        chosen = self._chosen_yaw()
        try:
            agent.world.restore(confirmed.snapshot)
        except BulletMoversError as error:
            raise BulletMoversError(f"{error}; states for inputs made after that change will work") from error
        agent.set_state(state)
        self._frames, self._replaying, self._yaw = [], True, agent.yaw
        with FirstError() as errors:
            try:
                for frame in later:
                    self._run(frame.command, frame.yaw, errors)
            finally:
                self._replaying = False
                if chosen is not None:
                    agent.yaw = chosen
        return float(np.linalg.norm(agent.position - before))

    def _chosen_yaw(self) -> float | None:
        return None if self._agent.yaw == self._yaw else self._agent.yaw

    def _run(self, command: Command, yaw: float | None, errors: FirstError) -> None:
        agent = self._agent
        agent.input, agent.impulse = command.input, agent.impulse + command.impulse
        if yaw is not None:
            agent.yaw = yaw
        for _ in range(self._ticks_per_input):
            errors.call(agent.world.step)
        snapshot, self._yaw = Snapshot(self._save_world()), agent.yaw
        self._frames.append(_Frame(command, yaw, snapshot, agent.get_state()))
        del self._frames[: -self._history]
