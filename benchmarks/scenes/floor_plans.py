"""Random floor plans with people in them, and a judge of how they get about.

A floor is a grid of 3 x 3 places, 5 m apart. Each is a room, a junction or nothing. Corridors from 1 m wide
join them, some with a doorway from 0.9 m, and some lead to dead ends. A second floor is reached by a lift.
Every third plan also has automatic doors, lift doors, and a yard that is reached by a ladder and a drop, or
by a jump.
"""

import itertools
import math
import random
from typing import NamedTuple

import numpy as np
import shapely

import bulletmovers as bm
from scenes import bodies, readings

PITCH, EDGE, STOREY = 5.0, 2.5, 3.0
LOW, HIGH = -EDGE, 2 * PITCH + EDGE
RADIUS, HUSKY_RADIUS, NEAR = 0.25, 0.65, 0.3
LIMIT = 300  # s


def span(a, b, width):
    """The rectangle of a corridor between two points."""
    return shapely.LineString([a, b]).buffer(width / 2, cap_style="square", join_style="mitre")


class Floor:
    def __init__(self, draw, z, wide):
        self.z, self.rooms, self.doorways, self._draw, self._wide = z, [], [], draw, wide
        self._open, self._jambs = [], []
        places, joins = {(0, 1), (1, 1), (2, 1)}, {((0, 1), (1, 1)), ((1, 1), (2, 1))}
        for a, b in draw.sample(list(itertools.permutations(itertools.product(range(3), repeat=2), 2)), 72):
            may_join = math.dist(a, b) == 1 and a in places and (b, a) not in joins
            if may_join and draw.random() < (0.15 if b in places else 0.9):
                places.add(b)
                joins.add((a, b))
        for place in sorted(places):
            if place in ((0, 1), (2, 1)) or draw.random() < 0.6:
                self._add_room(np.multiply(place, PITCH))
            if draw.random() < 0.4:
                self._add_dead_end(place, places, joins)
        for a, b in sorted(joins):
            self.add_corridor(np.multiply(a, PITCH), np.multiply(b, PITCH), draw.random() < 0.5)

    def _add_room(self, middle):
        half = [self._draw.uniform(1.7 if self._wide else 1.25, 2.1) for _ in range(2)]
        self.rooms.append(middle)
        self._open.append(shapely.box(*(middle - half), *(middle + half)))

    def _add_dead_end(self, place, places, joins):
        way = self._draw.choice([(0, 1), (0, -1)])
        other = tuple(np.add(place, way).tolist())
        if not {(place, other), (other, place)} & joins:
            start, length = (
                np.multiply(place, PITCH),
                4.5 if 0 <= other[1] <= 2 and other not in places else 1.9,
            )
            self._open.append(span(start, start + np.multiply(way, length), self._draw.uniform(1.0, 1.1)))

    def add_corridor(self, a, b, doorway=False, width=None):
        draw = self._draw
        wide = self._wide and draw.random() < 0.7
        width = width or (draw.uniform(1.8, 2.2) if wide else draw.choice([1.0, 1.1, draw.uniform(1.0, 1.8)]))
        self._open.append(span(a, b, width))
        if doorway and not wide:
            middle, across = np.add(a, b) / 2, np.abs(np.subtract(b, a)[::-1]) / math.dist(a, b)
            gap = draw.choice([0.9, draw.uniform(0.9, width)])
            for side in (-1, 1):
                ends = (middle + side * reach * across for reach in (gap / 2 + 0.05, 1.2))
                self._jambs.append(span(*ends, 0.1))
            self.doorways.append((middle, across, gap))

    def build(self, world):
        """Make the slab, and fill all that is not open with walls."""
        free = shapely.union_all(self._open).difference(shapely.union_all(self._jambs))
        solid = shapely.box(LOW, LOW, HIGH, HIGH).difference(free)
        slab(world, LOW, LOW, HIGH, HIGH, self.z)
        ys = np.unique(shapely.get_coordinates(solid)[:, 1].round(6))
        rows = {}
        for y0, y1 in itertools.pairwise(ys):
            line = shapely.LineString([(LOW, (y0 + y1) / 2), (HIGH, (y0 + y1) / 2)])
            for part in shapely.get_parts(shapely.line_merge(solid.intersection(line))):
                x0, _, x1, _ = np.round(part.bounds, 6)
                rows[x0, x1, y1] = rows.pop((x0, x1, y0), y0)
        for (x0, x1, y1), y0 in rows.items():
            slab(world, x0, y0, x1, y1, self.z + 2, 2)


def slab(world, x0, y0, x1, y1, top, thickness=0.2):
    return bodies.box(
        world, (x1 - x0, y1 - y0, thickness), ((x0 + x1) / 2, (y0 + y1) / 2, top - thickness / 2)
    )


def sliding_door(world, size, at, slide, **options):
    leaf = world.kinematic(world.add_box(size, at))
    return bm.MovingPlatform(leaf, [at, np.add(at, slide)], mode="call", max_acceleration=4, **options)


class Plan:
    def __init__(self, world, seed):
        self.world, self.draw = world, (draw := random.Random(seed))
        self.has_links, self.has_husky, storeys = seed % 3 == 0, draw.random() < 0.25, draw.choice([1, 2])
        self.floors = [Floor(draw, STOREY * level, self.has_husky) for level in range(storeys)]
        for floor in self.floors:
            if storeys > 1:
                floor.add_corridor((2 * PITCH, PITCH), (HIGH, PITCH), width=2 if self.has_husky else None)
            if self.has_links:
                floor.add_corridor((0, PITCH), (LOW, PITCH))
            floor.build(world)
        if self.has_links:
            self._build_yard()
        self.mesh, self.doors = bm.bake_navmesh(world), []
        self.wide = (
            bm.bake_navmesh(world, agent_radius=HUSKY_RADIUS, step_height=0.1) if self.has_husky else None
        )
        self.navigator = bm.Navigator(world, self.mesh)
        if storeys > 1:
            self._add_lift()
        if self.has_links:
            self._add_links()

    def _build_yard(self):
        slab(self.world, LOW - 2, 3, LOW, 7, self.floors[-1].z)
        slab(self.world, LOW - 7, 2.5, LOW - 3.2 * (len(self.floors) == 1), 7.5, 0)

    def _add_lift(self):
        world, side = self.world, 2.6 if self.has_husky else self.draw.choice([1.6, 2.2])
        x = HIGH + 0.05 + side / 2
        cabin = bodies.deck(world, (side, side, 0.2), (x, PITCH, 0))
        lift = bm.MovingPlatform(cabin, [(x, PITCH, z - 0.1) for z in (0, STOREY)], mode="call")
        doors = None
        if self.has_links:
            size, slide = (0.06, side, 2), (0, side, 0)
            inner = sliding_door(world, size, (HIGH + 0.1, PITCH, 1.01), slide, relative_to=cabin)
            outer = [sliding_door(world, size, (HIGH - 0.05, PITCH, z + 1.01), slide) for z in (0, STOREY)]
            doors, self.doors = {stop: [inner, outer[stop]] for stop in (0, 1)}, [inner, *outer]
        self.navigator.add_carrier(lift, **{"doors": doors} if doors else {})

    def _add_links(self):
        for floor in self.floors:
            for middle, across, gap in floor.doorways:
                size = (*(0.06 + gap * across), 2)
                door = sliding_door(
                    self.world, size, (*middle, floor.z + 1.01), (*(across * (gap + 0.05)), 0)
                )
                self.navigator.add_door(door)
                self.doors.append(door)
        if len(self.floors) == 1:
            self.navigator.add_link((LOW - 1.6, PITCH, 0), (LOW - 3.6, PITCH, 0))
        else:
            self.navigator.add_link((LOW - 2.4, 4, 0), (LOW - 1.6, 4, STOREY), how="climb")
            self.navigator.add_link((LOW - 2, 6, STOREY), (LOW - 3.5, 6, 0), both_ways=False)

    def place(self, apart_from=()):
        """A point of the mesh, in a room, a corridor, a dead end or the yard. It is not in a door."""
        while True:
            x = self.draw.uniform(LOW - 7 * self.has_links, HIGH - 1)
            point = np.array((x, self.draw.uniform(LOW, HIGH), self.draw.choice(self.floors).z))
            if (
                math.dist(self.mesh.closest_point(point), point) < 0.01
                and self.mesh.find_path(point, (LOW - 5, PITCH, 0) if x < LOW - 3 else (0, PITCH, point[2]))
                is not None
                and all(math.dist(point, other) > apart for other, apart in apart_from)
                and all(
                    math.dist(point + (0, 0, 1), door.body.get_pivot().position) > 0.9 for door in self.doors
                )
            ):
                return point

    def husky_places(self):
        """Rooms between which a husky can drive."""
        places = []
        for floor in self.floors:
            rooms = [(*room, floor.z) for room in floor.rooms]
            hall = 2 * PITCH, PITCH, floor.z
            places += [room for room in rooms if self.wide.find_path(room, hall, max_snap=0.05) is not None]
        return places


class Verdict(NamedTuple):
    seconds: float
    people: int
    faults: list


class Judge:
    """Sends everyone, changes some orders, and notes all that goes wrong."""

    def __init__(self, plan):
        self.plan, self.world, self.draw = plan, plan.world, plan.draw
        self.movers, self.trips, self.goals, self.faults = [], {}, {}, []
        self.rooms = plan.husky_places() if plan.has_husky else []
        parked = self.draw.sample(self.rooms, plan.has_husky)
        self.movers += [bm.Vehicle(self.world, self.world.load_urdf("husky/husky.urdf", at)) for at in parked]
        starts = []
        for _ in range(self.draw.randint(4, 20)):
            starts.append(plan.place([*((at, 0.7) for at in starts), *((at, 1.1) for at in parked)]))
        self.movers += [bm.AgentMover(bm.MovementAgent(self.world, at)) for at in starts]
        self.changes = sorted(self.draw.uniform(1, 20) for _ in range(self.draw.randint(0, 4)))
        for door in plan.doors:
            door.body.crushed.connect(lambda body_id: self.fault(f"a door crushed body {body_id}"))
        for mover in self.movers:
            self.send(mover)

    def fault(self, text):
        self.faults.append(f"{self.world.time:.1f} s: {text}")

    def send(self, mover):
        shared = [goal for other, goal in self.goals.items() if isinstance(other, bm.AgentMover)]
        if isinstance(mover, bm.Vehicle):
            goal, options = self.draw.choice(self.rooms), {"navmesh": self.plan.wide}
        else:
            goal, options = (
                self.draw.choice(shared) if shared and self.draw.random() < 0.2 else self.plan.place(),
                {},
            )
        self.goals[mover], self.trips[mover] = goal, self.plan.navigator.send(mover, goal, **options)
        self.trips[mover].arrived.connect(lambda reached: reached and self.check_arrival(mover))

    def reach(self, a, b):
        return sum(HUSKY_RADIUS if isinstance(mover, bm.Vehicle) else RADIUS for mover in (a, b))

    def check_arrival(self, mover):
        """It must be at its goal. Or that is taken, and it is beside one who came for the same place."""
        goal, here = self.goals[mover], mover.get_position()
        if math.dist(here, goal) <= NEAR:
            return
        hosts = [
            other
            for other in self.movers
            if other is not mover and self.trips[other].state == "arrived"
            if min(math.dist(self.goals[other], goal), math.dist(other.get_position(), goal))
            < self.reach(mover, other)
        ]
        taken = any(math.dist(host.get_position(), goal) < self.reach(mover, host) for host in hosts)
        if not (
            taken
            and any(math.dist(host.get_position(), here) < self.reach(mover, host) + NEAR for host in hosts)
        ):
            self.fault(f"{mover_id(mover)} arrived {math.dist(here, goal):.2f} m from its goal")

    def check_bodies(self):
        places = [mover.get_position() for mover in self.movers]
        for mover, (x, _, z) in zip(self.movers, places, strict=True):
            falls = readings.velocity(self.world, mover_id(mover))[2] < -3.1
            if z < -0.1 or (falls and x > LOW):  # only in the yard may it drop
                self.fault(f"{mover_id(mover)} falls")
        for (a, here), (b, there) in itertools.combinations(zip(self.movers, places, strict=True), 2):
            least = (
                2 * RADIUS - 0.01 if self.reach(a, b) == 2 * RADIUS else RADIUS + 0.33
            )  # half a husky's width
            if abs(here[2] - there[2]) < 0.9 and math.dist(here[:2], there[:2]) < least:
                self.fault(f"{mover_id(a)} and {mover_id(b)} overlap")

    def is_over(self):
        return not self.changes and all(trip.state in ("arrived", "failed") for trip in self.trips.values())

    def run(self, limit=LIMIT):
        while self.world.time < limit and not self.is_over() and not self.faults:
            self.world.run(0.1)
            self.check_bodies()
            if self.changes and self.changes[0] < self.world.time:
                del self.changes[0]
                self.send(self.draw.choice(self.movers))
        for mover, trip in self.trips.items() if not self.faults else ():
            if trip.state != "arrived":
                self.fault(f"{mover_id(mover)} at {mover.get_position().round(1).tolist()}: {trip}")
        return Verdict(self.world.time, len(self.movers), self.faults)


def mover_id(mover):
    return mover.body_id if isinstance(mover, bm.Vehicle) else mover.agent.body_id


def judge(seed, time_step=1 / 240):
    with bm.World(time_step=time_step) as world:
        return Judge(Plan(world, seed)).run()
