"""A building in which things keep going wrong, for test_trips.py and benchmarks/trips.py."""

import random

import pybullet as p

import bulletmovers as bm
from scenes import bodies, readings
from scenes.lifts_and_ferries import building

EXPECTED = ("replaced", "cancelled", "destroyed")
"""The reasons for which a trip may fail."""


class Day:
    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.site = site = building(world, lifts=(-3, 3), floors=2)
        for y0, y1 in ((-6, -0.6), (0.6, 6)):
            site.slab(-5.1, y0, -4.9, y1, 2, 2)
        site.open(capacity=3)
        self.door, self.crate = (
            bodies.deck(world, (0.1, 1.3, 2), (-5.2, 0, 2)),
            bodies.box(world, (0.8,) * 3, (3, 5.5, 0.3), 900),
        )
        self.shut = self.door.get_pivot()
        self.door.teleport(self.shut + (0, 1.4, 0))
        site.navigator.add_obstacle(self.door)
        for i in range(6):
            site.send(site.person(-8 + i // 3 * 5, i % 3 * 2 - 2, 3 * (i % 2)), self.goal())

    def goal(self):
        return self.random.choice([-8, -7, -3]), self.random.uniform(-4, 4), self.random.choice([0, 3])

    def is_clear(self, at, reach):
        return all(abs(mover.get_position() - at).max() > reach for mover in self.site.movers)

    def mishap(self):
        site, choose = self.site, self.random.choice
        lift, mover = choose(site.platforms), choose(site.movers)
        choose(
            [
                lambda: self.is_clear((-5.2, 0, 0), 1) and self.door.teleport(self.shut),
                lambda: self.is_clear((-5.2, 1.4, 0), 1) and self.door.teleport(self.shut + (0, 1.4, 0)),
                lambda: self.put_crate(choose([(-4.4, 0, 0.4), (-2, 1, 3.4)])),
                lift.pause,
                lift.resume,
                lift.resume,
                lambda: lift.go_to(choose([0, 1])),
                lambda: self.random.random() < 0.3 and site.platforms[0].destroy(),
                lambda: (
                    mover.get_position()[0] < -2 and setattr(mover.agent, "impulse", (0, choose([-9, 9]), 1))
                ),
                lambda: site.send(mover, self.goal()),
                lambda: site.send(mover, self.goal()),
                lambda: choose(site.trips).cancel(),
            ]
        )()

    def put_crate(self, at):
        if self.is_clear(at, 0.8):
            p.resetBasePositionAndOrientation(self.crate, at, (0, 0, 0, 1), self.world.client)

    def run(self, seconds):
        """Returns what was to be seen. A trip has a reason just when it waits or has failed."""
        seen = []
        for _ in range(seconds):
            self.mishap()
            self.world.run(1)
            seen.append([(trip.state, trip.reason) for trip in self.site.trips])
            seen.append([readings.pose(self.world, self.site.body_of(mover)) for mover in self.site.movers])
            assert all(bool(trip.reason) == (trip.state in ("waiting", "failed")) for trip in self.site.trips)
        return seen

    def mend(self):
        p.resetBasePositionAndOrientation(self.crate, (3, 5.5, 0.3), (0, 0, 0, 1), self.world.client)
        self.door.teleport(self.shut + (0, 0, -9))
        for lift in self.site.platforms:
            lift.resume()


def play(seed):
    with bm.World() as world:
        day = Day(world, seed)
        site = day.site
        day.run(8)
        snapshot, state, ends = world.snapshot(), day.random.getstate(), [list(each) for each in site.ends]
        first = day.run(6)
        world.restore(snapshot)
        day.random.setstate(state)
        del site.trips[len(ends) :], site.ends[len(ends) :]
        for heard, then in zip(site.ends, ends, strict=True):
            heard[:] = then
        assert day.run(6) == first
        day.run(6)
        day.mend()
        if len(site.movers) > 1:
            gone = site.movers.pop()
            gone.agent.destroy()
            p.removeBody(gone.agent.body_id, world.client)
        assert world.run_until(lambda: all(site.ends), 90), site.trips
        assert site.ends == [[trip.state == "arrived"] for trip in site.trips]
        return [trip.reason for trip in site.trips if trip.state == "failed"]
