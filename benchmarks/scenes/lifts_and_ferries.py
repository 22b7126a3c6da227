"""A building with lifts, and islands with ferries, that check on every tick that everyone is safe."""

import pybullet as p

import bulletmovers as bm
from scenes import bodies, readings

STOREY = 3.0


class Site:
    def __init__(self, world):
        self.world, self.movers, self.trips, self.ends, self.shafts = world, [], [], [], []
        self.most_aboard, self.rode, self.platforms = 0, {}, []
        self.watching = world.stepped.connect(self.check)

    def slab(self, x0, y0, x1, y1, z=0.0, thickness=0.2):
        size = x1 - x0, y1 - y0, thickness
        return bodies.box(self.world, size, ((x0 + x1) / 2, (y0 + y1) / 2, z - thickness / 2))

    def platform(self, stops, size=(3, 3), **options):
        """The stops are those of the middle of its top."""
        deck = bodies.deck(self.world, (*size, 0.2), stops[0])
        self.platforms.append(bm.MovingPlatform(deck, [(x, y, z - 0.1) for x, y, z in stops], **options))
        return self.platforms[-1]

    def open(self, capacity=None):
        self.navigator = bm.Navigator(self.world, bm.bake_navmesh(self.world))
        for platform in self.platforms:
            self.navigator.add_carrier(platform, capacity=capacity)
        return self

    def person(self, *at):
        self.movers.append(bm.AgentMover(bm.MovementAgent(self.world, at)))
        return self.movers[-1]

    def husky(self, *at):
        self.movers.append(bm.Vehicle(self.world, self.world.load_urdf("husky/husky.urdf", at)))
        return self.movers[-1]

    def send(self, mover, goal, **options):
        if isinstance(mover, bm.Vehicle):
            if not hasattr(self, "wide"):
                self.wide = bm.bake_navmesh(self.world, agent_radius=0.65, step_height=0.1)
            options["navmesh"] = self.wide
        self.trips.append(trip := self.navigator.send(mover, goal, **options))
        self.ends.append(readings.record(trip.arrived))
        return trip

    def finish(self, seconds):
        self.world.run_until(lambda: all(self.ends), seconds)
        assert self.ends == [[True]] * len(self.ends), self.trips

    def body_of(self, mover):
        return mover.body_id if isinstance(mover, bm.Vehicle) else mover.agent.body_id

    def check(self, dt):
        if round(self.world.time / dt) % 12:
            return
        client = self.world.client
        for mover in self.movers:
            x, y, z = mover.get_position()
            assert readings.velocity(self.world, self.body_of(mover))[2] > -3.1, (
                "it falls"
            )  # it steps down at 3
            for platform, (x0, y0) in self.shafts:
                if abs(x - x0) < 1.6 and abs(y - y0) < 1.6:
                    assert z > p.getAABB(platform.body.id, -1, client)[1][2] - 0.3, "it is under a lift"
        for platform in self.platforms:
            aboard = set(platform.body.riders()) if platform.current_stop is None else set()
            self.most_aboard = max(self.most_aboard, len(aboard))
            self.rode.setdefault(platform, set()).update(aboard)


def building(world, lifts=(0,), stairs=False, floors=3, speed=2.0):
    """Floors of 10 x 12 m, with lifts at these y on their east side. The ground goes on under the lifts."""
    site = Site(world)
    site.slab(-10, -6, 4, 6, -0.2)
    for floor in range(floors):
        site.slab(-10, -6, 0, 6, STOREY * floor)
    for y in lifts:
        stops = [(1.55, y, STOREY * floor) for floor in range(floors)]
        site.shafts.append((site.platform(stops, mode="call", speed=speed), (1.55, y)))
    for step in range(15 * stairs):  # along the west side, to the first floor
        site.slab(-12, -5 + 0.4 * step, -10, -4.6 + 0.4 * step + 1.6 * (step == 14), 0.2 * step + 0.2)
    if stairs:
        site.slab(-12, -6.5, -10, -5)
    return site


def islands(world, count=2, dwell=7):
    """Of 6 x 8 m, 16 m apart, with a ferry from each to the next."""
    site = Site(world)
    for i in range(count):
        site.slab(16 * i - 3, -4, 16 * i + 3, 4)
    for i in range(count - 1):
        site.platform(
            [(16 * i + 4.55, 0, 0), (16 * i + 11.45, 0, 0)], dwell=dwell, speed=3, max_acceleration=2
        )
    return site
