"""AgentMover: the Mover for a MovementAgent."""

import math

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.agents.law import INPUT_ACCELERATION, STILL
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.paths import Waypoint
from bulletmovers.core.pose import Pose
from bulletmovers.movers.path_mover import PathMover


class AgentMover(PathMover):
    """Walks an agent along paths by setting its `input`, so a callback's slow zones still apply.

    Args:
        agent: the agent. Its `input` belongs to the mover while a path is under way.
        speed: m/s over its ground.
        step_distance: m within which a step is reached, horizontally. Much more cuts corners into walls.
        stuck_timeout: s without coming 0.05 m closer to the step, after which the path fails. None waits.
    """

    def __init__(
        self,
        agent: MovementAgent,
        *,
        speed: float = 1.4,
        step_distance: float = 0.05,
        stuck_timeout: float | None = 5.0,
    ) -> None:
        self._agent = checks.instance("agent", agent, MovementAgent)
        self._step_distance = checks.positive("step_distance", step_distance)
        agent._check_body()
        if agent._destroyed or agent._mover is not None:
            state = (
                "was destroyed" if agent._destroyed else "already has an AgentMover; destroy() that one first"
            )
            raise BulletMoversError(f"agent {agent.body_id} {state}")
        self._take_options(speed, stuck_timeout)
        super().__init__(agent._host)
        agent._mover = self

    def _current_pose(self) -> Pose:
        self._agent._check_body()
        x, y = self._agent._legs.heading
        return self._agent._legs.feet(), pm.from_yaw(math.atan2(y, x))

    def _travel(self, steps: tuple[Waypoint, ...], dt: float) -> None:
        if not self._agent._still_there():
            return
        law, feet = self._agent._law, self._agent._legs.feet()
        if pm.flat_distance(steps[self._index]._point, feet) <= self._step_distance:
            self._reach(steps)
            if self._steps is not steps:
                return
        dx, dy, _ = pm.sub(steps[self._index]._point, feet)
        distance = math.hypot(dx, dy)
        k = min(self._speed / distance, 1.0 / max(dt, law.period)) if distance else 0.0
        # The input with which the default law gives that velocity on its next update.
        decay, gain = law.decay(), INPUT_ACCELERATION * law.period
        law.input = (dx * k - law.velocity[0] * decay) / gain, (dy * k - law.velocity[1] * decay) / gain
        self._watch(distance, dt)

    def _halt(self) -> None:
        if self._steps:
            law = self._agent._law
            law.input = law.velocity = law.wish = STILL

    def _end(self, reached: bool) -> None:
        if self._steps:
            self._agent._law.input = STILL
        super()._end(reached)

    def _finish(self) -> None:
        self._agent._mover = None
        super()._finish()
