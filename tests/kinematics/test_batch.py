"""The batched path gives what the plain one does. A subclass that overrides `tick` is never batched."""

import random

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, loaded_routes, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame

CIRCLE = bm.Curve(loaded_routes.circle(1.5).points + (0, 0, 50), closed=True)
TIMES = [0, 0.3, 0.35, 1, 1.002, 1.7, 2.9]


def plain(kind):
    return type("Plain", (kind,), {"tick": lambda self, dt: kind.tick(self, dt)})


class Fleet:
    def __init__(self, world, batched):
        self.world, self.log, self.most_batched = world, [], 0
        self.decks = [bodies.deck(world, (2, 2, 0.2), (0, 0, 5 * i)) for i in range(9)]
        self.crate = bodies.crate(world, (0.5, 0, 0.2))
        world.run(0.1)
        self.controllers = list(self.drive(lambda kind: kind if batched else plain(kind)))
        for number, controller in enumerate(self.controllers):
            for name in {"stop_reached", "finished", "arrived", "step_reached"} & set(dir(controller)):
                getattr(controller, name).connect(
                    lambda *args, label=(number, name): self.log.append((round(world.time, 9), label))
                )

    def drive(self, kind):
        a, b, c, d, e, f, g, h, i = self.decks
        swell = bm.Trajectory(TIMES, map(motions.six_dof, TIMES)).relative_to(
            CFrame.angles(1, 2, 3) + (0, 0, 70)
        )
        yield kind(bm.MovingPlatform)(a, [CFrame.angles(0, 0, 1) + (1.3, 0, 0), (0, 0.4, -0.1)], dwell=0.2)
        yield kind(bm.MovingPlatform)(b, [CFrame.angles(1, 0.4, 2) + (2, 0, 5), CFrame((0, 1, 6))])
        yield kind(bm.Spinner)(c, (0, 0, 2))
        yield kind(bm.Spinner)(d, (1, 0.5, 2), space="world", about=(1, 0, 15))
        yield kind(bm.Playback)(e, bm.plan_motion(CIRCLE, speed=3, max_acceleration=4), loop=True)
        yield kind(bm.CurveFollower)(f, CIRCLE, speed=2, max_acceleration=3, mode="loop")
        yield kind(bm.Playback)(g, swell, loop=True)
        for deck, limit in ((h, None), (i, 2)):
            mover = kind(bm.CFrameMover)(deck, speed=2.1, max_acceleration=limit)
            mover.follow(deck.get_pivot().position + np.array([(3, 0, 0), (3, 3, 0), (0, 4, 1)] * 4))
            yield mover

    def step(self):
        self.world.step()
        self.most_batched = max(self.most_batched, len(self.world._subsystems.poses._batch.decks()))
        client, seen = self.world.client, []
        for deck in self.decks:
            pose = readings.pose(self.world, deck.id)
            seen += [*pose.to_matrix().ravel(), *deck.get_pivot().to_matrix().ravel(), *deck.velocity]
            seen += [
                *np.ravel(p.getBaseVelocity(deck.id, client)),
                *deck.acceleration_at(pose.position) / 240,
            ]
        return seen

    def meddle(self, chance):
        index = chance.randrange(1, 9)
        deck, controller = self.decks[index], self.controllers[index]
        orders = [
            lambda: deck.pivot_to(deck.get_pivot() + (0.002, 0, 0)),
            lambda: deck.teleport(deck.get_pivot() + (0.3, 0, 0)),
            lambda: setattr(deck, "surface_velocity", (chance.choice([0, 0, 1]), 0, 0)),
            *[
                getattr(controller, name)
                for name in ("pause", "resume", "resume")
                if hasattr(controller, name)
            ],
            lambda: setattr(controller, "speed", chance.uniform(1, 3)),
            controller.sleep,
            *[controller.wake] * 3,
        ]
        chance.choice(orders)()


def twins(script, **engine):
    """What `script(fleet)` yields, the signals and the crate's place, are the same batched and plain."""
    results = []
    for batched in (True, False):
        with bm.World() as world:
            p.setPhysicsEngineParameter(physicsClientId=world.client, **engine)
            fleet = Fleet(world, batched)
            results.append(
                (np.array(list(script(fleet))), sorted(fleet.log), readings.position(world, fleet.crate))
            )
            assert fleet.most_batched >= 7 if batched else fleet.most_batched == 0
    (seen, log, crate), (plain_seen, plain_log, plain_crate) = results
    assert np.abs(seen - plain_seen).max() < 1e-7
    assert log == plain_log != []
    assert crate == pytest.approx(plain_crate, abs=1e-4)


@pytest.mark.sweep(0)
@pytest.mark.parametrize("substeps", [0, 3])
def test_undisturbed(substeps):
    twins(lambda fleet: (fleet.step() for _ in range(1500)), numSubSteps=substeps)


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("seed", "signal"), [(0, None), (1, "heartbeat"), (2, "stepped")])
def test_with_orders_at_any_moment(seed, signal):
    def script(fleet):
        chance = random.Random(seed)

        def sometimes(dt=None):
            if chance.random() < 0.02:
                fleet.meddle(chance)

        if signal:
            getattr(fleet.world, signal).connect(sometimes)
        for _ in range(900):
            signal or sometimes()
            yield fleet.step()

    twins(script)


@pytest.mark.sweep(0)
def test_when_the_tick_changes_its_length():
    def script(fleet):
        for hertz in (240, 100, 240):
            p.setTimeStep(1 / hertz, fleet.world.client)
            yield from (fleet.step() for _ in range(300))

    twins(script)


def test_a_snapshot_in_the_middle_of_a_batch_replays_exactly(world):
    fleet = Fleet(world, True)
    world.step(200)
    snapshot = world.snapshot()
    first = [fleet.step() for _ in range(400)]
    fleet.meddle(random.Random(0))
    world.step(1100)
    world.restore(snapshot)
    assert [fleet.step() for _ in range(400)] == first


def test_a_deck_that_tilts_may_join_level_ones_and_be_undone_by_a_restore(world):
    decks = [bodies.deck(world, (2, 2, 0.2), (5 * i, 0, 0.1)) for i in range(6)]
    for deck in decks[1:]:
        bm.Spinner(deck, (0, 0, 1))
    world.step(100)
    snapshot = world.snapshot()
    for _ in range(2):
        bm.Spinner(decks[0], (1, 0, 0))
        world.step(380)
        assert len(world._subsystems.poses._batch.decks()) == 6
        expected = [CFrame.angles(380 / 240, 0, 0), CFrame.angles(0, 0, 2) + (25, 0, 0)]
        for deck, pose in zip(decks[::5], expected, strict=True):
            assert readings.pose(world, deck.id).to_matrix() == pytest.approx(pose.to_matrix(), abs=1e-8)
        world.restore(snapshot)


def test_a_removed_body_is_noticed_before_its_successor_is_written(world):
    fleet = Fleet(world, True)
    world.step(100)
    p.removeBody(gone := fleet.decks[2].id, world.client)
    assert bodies.box(world, (1, 1, 1), (9, 9, 9)) == gone
    with pytest.raises(bm.StaleBodyError):
        world.step()
    world.step(5)
    assert readings.pose(world, gone) == CFrame((9, 9, 9))
