"""Weight: what an agent that `presses_ground` does to a dynamic ground."""

from bulletmovers.agents.senses import Support
from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.state import Stateful
from bulletmovers.sim.clock import Clock
from bulletmovers.sim.parts import Part

_CAUTION = 0.5  # of the gain that suits one agent, as several may share a plank


class Weight(Stateful):
    """It presses with m·(g + a), where a is the ground's acceleration, so a seesaw feels its inertia too.

    Taken outright, that would shake a ground that is lighter than the agent. So the force moves toward it by
    the share at which a free body of the ground's mass would settle in one tick.
    """

    __slots__ = ("_body", "_clock", "_kg", "enabled", "force", "rise")

    def __init__(self, body: Part, clock: Clock) -> None:
        self._body, self._clock, self._kg = body, clock, bodies.total_mass(body.client, body.id)
        self.enabled = False
        self.force = 0.0
        """N."""
        self.rise: float | None = None
        """The ground's upward velocity a tick ago; None if it pressed on nothing then."""

    def is_pressing(self) -> bool:
        return self.enabled and self.rise is not None and self.force > 0.0

    def press(self, support: Support, dt: float) -> None:
        client, clock, (_, body_id, link, point, _) = self._body.client, self._clock, support
        mass = bodies.mass(client, body_id, link)
        if not mass.kg:
            self.rise = None
            return
        (centre, turn), linear, angular = bodies.motion(client, body_id, link)
        arm, weight = pm.sub(point, centre), -self._kg * clock.gravity[2]
        rise = linear[2] + pm.cross(angular, arm)[2]
        if self.rise is None:
            self.force = weight
        else:
            lever = pm.rotate(pm.conjugate(turn), pm.cross(arm, pm.UP))
            give = 1.0 / mass.kg + sum(x * x / i for x, i in zip(lever, mass.inertia, strict=True) if i)
            wanted = weight + self._kg * (rise - self.rise) / dt
            self.force += _CAUTION * (wanted - self.force) / (1.0 + self._kg * give)
        self.force, self.rise = max(0.0, self.force), rise
        bodies.wake(client, body_id)
        share = clock.steps / clock.substeps  # a force lasts for one stepSimulation
        bodies.push(client, body_id, link, (0.0, 0.0, -self.force * share), point)
