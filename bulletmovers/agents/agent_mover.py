"""AgentMover: the Mover for a MovementAgent."""

import math

from bulletmovers.agents.agent import MovementAgent, character_of
from bulletmovers.agents.velocity_model import INPUT_ACCELERATION, STILL
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.paths import point_of
from bulletmovers.core.pose import Pose
from bulletmovers.movers.path_mover import PathMover
from bulletmovers.sim.controller import seat_of
from bulletmovers.sim.options import Fixed, Option


class AgentMover(PathMover):
    """Walks an agent along paths by setting its `input`, so a callback's slow zones still apply.

    Args:
        agent: the agent. Its `input` belongs to the mover while a path is under way.
        speed: m/s over its ground.
        step_distance: m within which a step is reached, horizontally. Much more cuts corners into walls.
        stuck_timeout: s without coming 0.05 m closer to the step, after which the path fails. None waits.
    """

    __slots__ = ("_agent", "_character", "_step_distance")

    agent = Fixed[MovementAgent]()
    step_distance = Option[float](checks.positive)

    def __init__(
        self,
        agent: MovementAgent,
        *,
        speed: float = 1.4,
        step_distance: float = 0.05,
        stuck_timeout: float | None = 5.0,
    ) -> None:
        self._agent, self._character = agent, character_of(agent)
        self._step_distance = checks.positive("step_distance", step_distance)
        self._character.body.check()
        schedule = self._character.body.subsystems.schedule
        if seat_of(agent).destroyed:
            raise BulletMoversError(f"agent {agent.body_id} was destroyed")
        if schedule.owner(self._character):
            raise BulletMoversError(
                f"agent {agent.body_id} already has an AgentMover; destroy() that one first"
            )
        super().__init__(agent.world, speed=speed, stuck_timeout=stuck_timeout)
        schedule.claim(self._seat, self._character)

    def _current_pose(self) -> Pose:
        self._character.body.check()
        x, y = self._character.follower.heading
        return self._character.follower.feet(), pm.from_yaw(math.atan2(y, x))

    def _travel(self, dt: float) -> None:
        self._character.body.check_in_tick()
        model, feet, path = self._character.model, self._character.follower.feet(), self._orders.path
        if pm.flat_distance(point_of(self._steps[self._index]), feet) <= self._step_distance:
            self._reach()
            if self._orders.path != path:
                return
        dx, dy, _ = pm.sub(point_of(self._steps[self._index]), feet)
        distance = math.hypot(dx, dy)
        k = min(self._speed / distance, 1.0 / max(dt, model.period)) if distance else 0.0
        # The input with which the default law gives that velocity on its next update.
        (vx, vy), decay, gain = model.velocity, model.decay(), INPUT_ACCELERATION * model.period
        model.input = (dx * k - vx * decay) / gain, (dy * k - vy * decay) / gain
        self._watch(distance, dt)

    def _halt(self) -> None:
        if self._steps:
            model = self._character.model
            model.input = model.velocity = model.wish = STILL

    def _end(self, reached: bool) -> None:
        if self._steps:
            self._character.model.input = STILL
        super()._end(reached)
