"""AgentMover: the Mover for a MovementAgent."""

import math
from dataclasses import KW_ONLY
from functools import partial

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.agents.velocity_model import INPUT_ACCELERATION, STILL, Pair
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.paths import Gate, PathLike, is_past
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.stored import stored
from bulletmovers.movers.path_mover import Guidance, PathMover
from bulletmovers.world.controller import order
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.options import declared, fixed, option

TURN_SPEED = 10.0  # rad/s
_SHUFFLE = 0.3  # of its speed, under which a guided agent does not turn to face its way


@declared
class AgentMover(PathMover):
    """Walks an agent along paths by setting its `input`, so a callback's slow zones still apply.

    It turns the agent's `yaw` to face its way. A step that the agent is pushed or carried past counts as
    reached, unless it is the last.

    Args:
        agent: the agent. Its `input` and `yaw` belong to the mover while a path is under way.
        speed: its speed over its ground (m/s).
        step_distance: the horizontal distance (m) within which a step is reached. A much larger one cuts
            corners into walls.
        stuck_timeout: the path fails after this many seconds without coming 0.05 m closer to the step. With
            None, it waits for ever.

    Raises:
        BulletMoversError: the agent was destroyed, or already has an AgentMover.
    """

    agent: MovementAgent = fixed(partial(checks.instance, kind=MovementAgent))
    _: KW_ONLY
    speed: float = option(checks.non_negative, default=1.4)
    step_distance: float = option(checks.positive, default=0.05)
    stuck_timeout: float | None = option(checks.optional(checks.positive), default=5.0)

    _nudge: Vec = stored(pm.ZERO)
    _face: Vec | None = stored(None)
    _start: Vec | None = stored(None, "set_off_from")
    _guided: bool = stored(False)
    """Whether the agent's input is left over from guidance."""

    def _build(self) -> None:
        agent = self.agent
        self._model, self._follower = agent._model, agent._follower
        self.agent._body.check()
        schedule = agent._task.schedule
        if agent._task.destroyed:
            raise BulletMoversError(f"agent {agent.body_id} was destroyed")
        if schedule.owner(self._follower):
            raise BulletMoversError(
                f"agent {agent.body_id} already has an AgentMover; destroy() that one first"
            )
        self._join(agent.world)
        schedule.claim(self._task, self._follower)
        self._task.bodies = (self.agent._body.token,)

    @order
    def follow(self, path: PathLike, *, relative_to: KinematicBody | None = None) -> None:
        """Start on a path of Waypoints or points. Any present path ends with `arrived(False)`.

        With `relative_to`, the path is given in world coordinates as they are now, and moves with that body
        from then on.
        """
        self._follow(path, relative_to)

    @order
    def face(self, point: VectorLike | None) -> None:
        """Turn toward `point` whenever no path is running. None ends that."""
        point = None if point is None else checks.vector("point", point)
        self._task.check_open()
        self._face = point
        self._task.wake()

    @order
    def set_nudge(self, offset: VectorLike | None) -> None:
        """Shift every step but the last by `offset` (m, in the path's axes). None ends that."""
        offset = pm.ZERO if offset is None else checks.vector("offset", offset)
        self._task.check_open()
        self._nudge = offset

    @order
    def teleport(self, position: VectorLike) -> None:
        """Drop the path, then put the agent's feet at `position`, at rest, keeping its facing."""
        point = checks.vector("position", position)
        self.agent._body.check()
        with FirstError() as errors:
            errors.call(self._stop)
            if not self._task.destroyed:
                self.agent.teleport(point)

    def _current_pose(self) -> Pose:
        """An agent that has never been given a yaw faces the way that it last walked."""
        self.agent._body.check()
        follower = self._follower
        (x, y), facing = follower.heading, follower.facing
        return follower.feet(), pm.from_yaw(facing.yaw if facing.chosen or facing.turns else math.atan2(y, x))

    def _begin(self) -> None:
        self._start = None

    def _travel(self, dt: float) -> None:
        self.agent._check_in_tick()
        follower, frame, path = self._follower, self._frame, self._path
        feet, placed = follower.feet(), None if frame is None else frame.in_engine()
        if frame is not None and placed is None:
            self._give_up()
            return
        position = feet if placed is None else pm.unapply(placed, feet)
        if self._has_reached(position):
            self._reach()
            if self._path is not path:
                return
        x, y, _ = pm.sub(self._goal(self._index), position)
        way, drift = (x, y, 0.0), follower.carry
        if frame is not None and placed is not None:
            way, drift = pm.rotate(placed[1], way), pm.sub(drift, frame.twist_at(feet)[0])
        self._steer(_walk(way, drift, self.speed, max(dt, self._model.period)))
        if self.speed and (x or y):
            self._turn_toward(way, dt)
        self._watch(math.hypot(x, y), dt)

    def _obey(self, guidance: Guidance, dt: float) -> None:
        self.agent._check_in_tick()
        if guidance.flight is not None:
            self._follower.hover(guidance.flight, dt)
        (x, y), speed, self._guided = guidance.direction or STILL, guidance.speed, True
        self._steer((x * speed, y * speed))
        if speed > _SHUFFLE * self.speed:
            self._turn_toward((x, y, 0.0), dt)

    def _goal(self, index: int) -> Vec:
        point = self._steps[index]._point
        return point if index + 1 == len(self._steps) else pm.add(point, self._nudge)

    def _has_reached(self, position: Vec) -> bool:
        index, self._start = self._index, self._start or position
        step, goal = self._steps[index], self._goal(index)
        if isinstance(step, Gate):
            return pm.flat_distance(goal, position) <= min(step.radius, self.step_distance)
        if pm.flat_distance(goal, position) <= self.step_distance:
            return True
        before = self._goal(index - 1) if index else self._start
        return index + 1 < len(self._steps) and is_past(position, before, goal, self._goal(index + 1))

    def _steer(self, walk: Pair) -> None:
        """Set the input with which the default law gives that velocity on its next update."""
        model = self._model
        decay, gain = model.decay(not self._follower.grounded), INPUT_ACCELERATION * model.period
        model.input = (
            (walk[0] - model.velocity[0] * decay) / gain,
            (walk[1] - model.velocity[1] * decay) / gain,
        )

    def _turn_toward(self, way: Vec, dt: float) -> None:
        facing, most = self._follower.facing, TURN_SPEED * dt
        facing.choose(facing.yaw + max(-most, min(most, pm.wrap(math.atan2(way[1], way[0]) - facing.yaw))))

    def _idle(self, dt: float) -> bool:
        if self._guided:
            self._halt()
        if self._face is not None:
            self.agent._check_in_tick()
            way = pm.sub(self._face, self._follower.feet())
            if way[0] or way[1]:
                self._turn_toward(way, dt)
        return self._face is not None

    def _halt(self) -> None:
        if self._steps or self._guided:
            model, self._guided = self._model, False
            model.input = STILL
            if not model.ballistic:
                model.velocity = model.wish = STILL

    def _end(self, reached: bool) -> None:
        if self._steps:
            self._model.input = STILL
        super()._end(reached)


def _walk(way: Vec, drift: Vec, speed: float, period: float) -> Pair:
    """Return the velocity over the ground that leads straight along `way`, while that ground drifts."""
    distance = math.hypot(way[0], way[1])
    if not distance:
        return STILL
    x, y = way[0] / distance, way[1] / distance
    carried_on, carried_aside = drift[0] * x + drift[1] * y, drift[1] * x - drift[0] * y
    aside = max(-0.9 * speed, min(0.9 * speed, -carried_aside))  # which leaves some for getting on
    most = math.sqrt(speed * speed - aside * aside)
    along = max(-most, min(most, distance / period - carried_on))
    return along * x - aside * y, along * y + aside * x
