"""Volumes: the boxes of a world's zones, and which bodies overlap each.

Most zones are empty on most ticks. So the engine's broadphase is asked about all of them in one sweep, and a
zone gets a closer look only if that finds something besides scenery.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bulletmovers.bullet import bodies, contacts, joints
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.contacts import GAP, Overlaps
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.tracker import RiderTracker
from bulletmovers.kinematics.twists import MAX_SPEED
from bulletmovers.world.schedule import Task

if TYPE_CHECKING:
    from bulletmovers.world.zone import Zone

_GRAZE = 0.02  # m; a body that moves less in a tick is not followed through it, unless the zone is thinner
_STICKY = 1e-4  # m by which a body must be clear to leave, or one that rests on the edge would flicker
_RECHECK = 24  # ticks between looks at whether scenery has been given a mass


class Volumes(Stateful):
    """Finds what is in each zone, at the end of every tick."""

    def __init__(self, client: int, poses: PoseTable, riders: RiderTracker) -> None:
        self._client, self._poses, self._riders = client, poses, riders
        self.zones: dict[Task, Zone] = {}
        self._ticks = 0
        self._sweep: _Sweep | None = None

    def add(self, zone: Zone) -> None:
        """Begin to watch a zone, or note that it has moved."""
        self.zones[zone._task], self._sweep = zone, None

    def has(self, zone: Zone) -> bool:
        return zone._task in self.zones

    def remove(self, zone: Zone) -> None:
        self.zones.pop(zone._task, None)
        self._sweep = None

    def _load(self, state: State) -> None:
        super()._load(state | {"_sweep": None})

    def after_step(self, dt: float, errors: FirstError) -> None:
        self._ticks += 1
        margins, sweep = (MAX_SPEED * dt, self._riders.longest_reach), self._sweep
        if sweep is None or sweep.margins != margins or not sweep.knows_scenery(self._ticks % _RECHECK == 0):
            self._sweep = sweep = _Sweep(self._client, self._poses, list(self.zones.values()), margins)
        for zone, near in sweep.busy():
            if self.has(zone):
                self._look_into(zone, near, dt, errors)

    def _look_into(self, zone: Zone, near: Iterable[int], dt: float, errors: FirstError) -> None:
        client, pose, velocity = self._client, zone._place(), zone._velocity()
        known = {body_id: token for body_id, token in zone._inside.items() if bodies.alive(client, token)}
        found = {i: token for i, token in known.items() if self._gap(zone, pose, i, _STICKY) <= _STICKY}
        passed: dict[int, Token] = {}
        for body_id in (i for i in near if i not in known and bodies.exists(client, i)):
            travel = pm.scale(pm.sub(bodies.motion(client, body_id, bodies.BASE)[1], velocity), dt)
            if (back := self._touches_within(zone, pose, body_id, travel)) is not None:
                (passed if back else found)[body_id] = bodies.token(client, body_id)
        for inside in (found | passed, found):
            if inside != zone._inside and self.has(zone):
                zone._admit(inside, errors)

    def _touches_within(self, zone: Zone, pose: Pose, body_id: int, travel: Vec) -> float | None:
        """Return how far back along its last `travel` a body was in a zone (m), or None if it never was.

        The zone is moved the other way, each time by the gap that is known to be clear.
        """
        least, length, back = min(_GRAZE, *zone._size), math.hypot(*travel), 0.0
        length *= length > least
        while back <= length:
            place = pm.add_scaled(pose[0], travel, back and back / length), pose[1]
            if (gap := self._gap(zone, place, body_id, length - back)) <= 0.0:
                return back
            back += max(gap + _STICKY, 0.5 * least)
        return None

    def _gap(self, zone: Zone, pose: Pose, body_id: int, within: float) -> float:
        """Return how far a body's shape is from a zone, or infinity if that is not `within` this distance.

        An agent hovers, so it is also tried lower down.
        """
        agent, lifts = self._riders.find_floating(body_id), [0.0]
        if agent is not None:
            hover, height = agent.extent()
            steps = math.ceil(hover / height)
            lifts += [hover * (step + 1) / steps for step in range(steps)]
        places = ((pm.add_scaled(pose[0], pm.UP, lift), pose[1]) for lift in lifts)
        gaps = (point[GAP] for place in places for point in zone._probe.closest(place, body_id, within))
        return min(gaps, default=math.inf)


class _Sweep:
    """The boxes to ask the broadphase about, and the answers that are known to hold only scenery."""

    def __init__(
        self, client: int, poses: PoseTable, zones: list[Zone], margins: tuple[float, float]
    ) -> None:
        """The margins are for how far a body goes in a tick, and for how high an agent hovers (m)."""
        self._client, self._poses, self._zones, self.margins = client, poses, zones, margins
        self._lows, self._highs = map(list, zip(*map(self._box, zones), strict=True))
        self._moving = [index for index, zone in enumerate(zones) if zone._own is not None]
        self._quiet: list[Overlaps | bool] = [False] * len(zones)  # False if it needs a look in any case
        self._scenery: dict[int, Token] = {}
        self._queries: list[bodies.Query] = []
        self._data: list[bytes] = []

    def knows_scenery(self, weigh: bool) -> bool:
        """Return whether all that it takes for scenery still is.

        With `weigh`, it also asks for the masses.
        """
        if bodies.answers(self._queries) != self._data or self._poses.has_any(self._scenery):
            return False
        return not weigh or not any(bodies.mass(self._client, body_id).kg for body_id in self._scenery)

    def busy(self) -> list[tuple[Zone, set[int]]]:
        """Return each zone that needs a closer look, with the bodies that may be in it."""
        for index in self._moving:
            self._lows[index], self._highs[index] = self._box(self._zones[index])
        answers, result = contacts.overlaps(self._client, self._lows, self._highs), []
        for index, (answer, quiet) in enumerate(zip(answers, self._quiet, strict=True)):
            if answer != quiet:
                zone = self._zones[index]
                own = -1 if zone._own is None else zone._own.body_id
                near = {i for i, _ in answer or () if i >= 0 and i != own and not self._is_scenery(i)}
                self._quiet[index] = False if near or zone._inside else answer
                if near or zone._inside:
                    result.append((zone, near))
        return result

    def _box(self, zone: Zone) -> tuple[Vec, Vec]:
        (position, turn), (margin, hover), (x, y, z) = zone._place(), self.margins, zone._size
        edges = [pm.rotate(turn, edge) for edge in ((x, 0.0, 0.0), (0.0, y, 0.0), (0.0, 0.0, z))]
        a, b, c = (margin + 0.5 * sum(map(abs, parts)) for parts in zip(*edges, strict=True))
        return pm.sub(position, (a, b, c)), pm.add(position, (a, b, c + hover))

    def _is_scenery(self, body_id: int) -> bool:
        client = self._client
        if body_id not in self._scenery:
            if (
                bodies.mass(client, body_id).kg
                or self._poses.find(body_id)
                or joints.first_movable(client, body_id) is not None
            ):
                return False
            self._scenery[body_id] = token = bodies.token(client, body_id)
            self._queries.append(bodies.query(client, token))
            self._data.append(token.data)
        return True
