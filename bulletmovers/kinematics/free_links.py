"""FreeLinks: the links of kinematic bodies whose joints are not scripted, and so obey forces."""

from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.twists import RigidMotion, substep_lag


class _Samples(NamedTuple):
    """The links' motions as the engine had them after each of the last two ticks."""

    before: tuple[bodies.LinkState, ...]
    now: tuple[bodies.LinkState, ...]
    dt: float


class FreeLinks(Stateful):
    """Gives the unscripted links of kinematic bodies their inertial forces, and tracks their motion.

    The engine moves a base of mass 0 without accelerating it, so its links would not feel that it speeds up.
    """

    def __init__(self, client: int) -> None:
        self._client = client
        self.by_deck: dict[Deck, tuple[int, ...]] = {}
        self._samples: dict[Deck, _Samples] = {}
        self._missed: dict[Deck, RigidMotion] = {}  # in the last tick, while that has substeps

    def add(self, deck: Deck, links: tuple[int, ...]) -> None:
        if links:
            self.by_deck[deck] = links
            self.restart(deck)

    def remove(self, deck: Deck) -> None:
        for record in (self.by_deck, self._samples, self._missed):
            record.pop(deck, None)

    def has(self, deck: Deck, link: int) -> bool:
        return link in self.by_deck.get(deck, ())

    def restart(self, deck: Deck) -> None:
        """Forget the earlier motion of a deck's links, because the deck has jumped."""
        if deck in self.by_deck:
            now = bodies.link_states(self._client, deck.id, self.by_deck[deck])
            self._samples[deck] = _Samples(now, now, 1.0)

    def motion(self, deck: Deck, link: int) -> RigidMotion:
        before, now, dt = self._samples[deck]
        index = self.by_deck[deck].index(link)
        return RigidMotion.between(now[index].centre[0], before[index].twist, now[index].twist, dt)

    def sample(self, dt: float) -> None:
        """Read the links' motions, after a tick of `dt` seconds."""
        for deck, links in tuple(self.by_deck.items()):
            if bodies.alive(self._client, deck.token):
                now = bodies.link_states(self._client, deck.id, links)
                self._samples[deck] = _Samples(self._samples[deck].now, now, dt)
            else:
                self.remove(deck)

    def push(self, substeps: int) -> None:
        """Give the links the inertial forces that the engine leaves out. Call it after the decks' writes."""
        for deck, links in self.by_deck.items():
            missed = self._led(deck, _missed_by_engine(deck, substeps), substeps)
            linear, angular = (pm.scale(each, -1.0) for each in missed[3:])
            if (linear, angular) != pm.NO_TWIST and bodies.alive(self._client, deck.token):
                for link in links:
                    accelerate(self._client, deck.id, link, RigidMotion(*missed[:3], linear, angular))

    def _led(self, deck: Deck, missed: RigidMotion, substeps: int) -> RigidMotion:
        """Extrapolate an acceleration from the tick's start to the middle of its substeps, where it acts."""
        if substeps == 1:
            return missed
        last, self._missed[deck] = self._missed.get(deck, RigidMotion(pm.ZERO, *pm.NO_TWIST)), missed

        def ahead(old: Vec, new: Vec) -> Vec:
            return pm.add_scaled(new, pm.sub(new, old), substep_lag(substeps))

        return missed._replace(
            acceleration=ahead(last.acceleration, missed.acceleration),
            angular_acceleration=ahead(last.angular_acceleration, missed.angular_acceleration),
        )


def accelerate(client: int, body_id: int, link: int, motion: RigidMotion) -> None:
    """Apply the force and the torque that would give a link the accelerations of a motion, for one tick."""
    kg, inertia = bodies.mass(client, body_id, link)
    if kg:
        centre, turn = bodies.centre(client, body_id, link)
        x, y, z = pm.rotate(pm.conjugate(turn), motion.angular_acceleration)
        torque = pm.rotate(turn, (inertia[0] * x, inertia[1] * y, inertia[2] * z))
        bodies.push(client, body_id, link, pm.scale(motion.acceleration_at(centre), kg), centre, torque)


def _missed_by_engine(deck: Deck, steps: int) -> RigidMotion:
    """Return the base's accelerations, less the ω x v that the engine takes them to be."""
    motion = deck.centre_motion()
    spin, velocity = motion.angular_velocity, pm.add(motion.velocity, deck.belt_velocity())
    phantom = pm.cross(spin, pm.add_scaled(velocity, pm.cross(spin, velocity), -deck.dt / steps))
    return RigidMotion(
        deck.centre(deck.pivots.previous)[0],
        *pm.NO_TWIST,
        pm.sub(motion.acceleration, phantom),
        motion.angular_acceleration,
    )
