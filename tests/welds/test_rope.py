"""Rope, against the textbook."""

import math
import re

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import CFrame

CORNERS = [(1, 1), (1, -1), (-1, -1), (-1, 1)]


def tie(world, part0, point0, part1, point1, **options):
    return bm.Rope(bm.Attachment(world, part0, point0), bm.Attachment(world, part1, point1), **options)


def hook(world, at=(0, 0, 5)):
    return world.add_box((0.1, 0.1, 0.1), at, mass=0)


def crate(world, at, mass=5.0, friction=1.0):
    return world.add_box((0.4, 0.4, 0.4), at, mass=mass, friction=friction)


def lash(world, deck, load, out=0.4, **options):
    """Four ropes, from the top corners of a crate at the origin, each `out` along X and Y to the deck."""
    return [
        tie(world, deck, ((0.2 + out) * x, (0.2 + out) * y, 0.1), load, (0.2 * x, 0.2 * y, 0.2), **options)
        for x, y in CORNERS
    ]


def energy(world, body_id):
    pose, (linear, angular) = readings.pose(world, body_id), p.getBaseVelocity(body_id, world.client)
    mass, _, inertia = p.getDynamicsInfo(body_id, -1, world.client)[:3]
    turning = np.square(pose.vector_to_object_space(angular)) @ inertia
    return 0.5 * (mass * np.dot(linear, linear) + turning) - mass * world.gravity @ pose.position


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("rate", "substeps"), [(60, 1), (240, 1), (60, 4)])
@pytest.mark.parametrize("mass", [0.1, 20_000])
def test_a_slings_period_and_amplitude(rate, substeps, mass):
    with bm.World(time_step=1 / rate) as world:
        p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
        load = crate(world, (3 * math.sin(0.1), 0, 5 - 3 * math.cos(0.1)), mass)
        tie(world, hook(world), (0, 0, 0), load, (0, 0, 0))
        x = readings.track(world, load, 11 * rate)[:, 0]
    before = np.flatnonzero((x[:-1] > 0) & (x[1:] <= 0))
    crossings = (before + x[before] / (x[before] - x[before + 1])) / rate
    assert np.diff(crossings) == pytest.approx(math.tau * math.sqrt(3 / G) * (1 + 0.1**2 / 16), rel=0.002)
    assert x[-2 * rate :].max() == pytest.approx(x[0], rel=0.01)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("rate", "substeps"), [(240, 1), (60, 1), (12, 1), (60, 4)])
@pytest.mark.parametrize("mass", [0.1, 20_000])
@pytest.mark.parametrize("count", [1, 8])
def test_a_hanging_load_comes_to_rest_with_its_weight_on_its_ropes(rate, substeps, mass, count):
    with bm.World(time_step=1 / rate) as world:
        p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
        top, load = hook(world), crate(world, (0, 0, 2), mass)
        ring = [(0.2 * math.cos(a), 0.2 * math.sin(a), 0.2) for a in np.arange(count) * math.tau / count]
        ropes = [tie(world, top, point, load, point) for point in (ring if count > 1 else [(0, 0, 0.2)])]
        world.run(3)
        assert [rope.tension for rope in ropes] == pytest.approx([mass * G / count] * count, rel=0.01)
        assert 0 < 2 - readings.position(world, load)[2] < 4.01 * G * rate**-2


@pytest.mark.sweep(1)
@pytest.mark.parametrize("stiffness", [500, 1e5, 1e7, 1e10])
def test_any_stiffness_obeys_hookes_law(world, stiffness):
    load = crate(world, (0, 0, 2))
    rope = tie(world, hook(world), (0, 0, 0), load, (0, 0, 0.2), stiffness=stiffness)
    world.run(5)
    assert (rope.stiffness, rope.length) == (stiffness, pytest.approx(2.8))
    assert 2 - readings.position(world, load)[2] == pytest.approx(5 * G / stiffness, rel=0.001)


@pytest.mark.parametrize("stiffness", [None, 1e6])
def test_stiff_lashings_obey_hookes_law_on_a_load_that_the_deck_holds(world, stiffness):
    deck, load = bodies.deck(world), crate(world, (0, 0, 0.2))
    world.run(0.5)
    ropes = lash(world, deck, load, stiffness=stiffness)
    for rope in ropes:
        rope.length -= 200 / rope.stiffness
    world.run(1)
    assert [rope.tension for rope in ropes] == pytest.approx([200] * 4, rel=0.03)


def crane(world, load_kg=1000, hook_kg=20, **options):
    """A load on four slings under a hook block. Returns the load, and the ropes with the hoist's first."""
    block = world.add_box((0.2, 0.2, 0.3), (0, 0, 6), mass=hook_kg)
    load = world.add_box((2, 1, 1), (0, 0, 4), mass=load_kg)
    hoist = tie(world, hook(world, (0, 0, 10)), (0, 0, 0), block, (0, 0, 0.15), **options)
    slings = [tie(world, block, (0, 0, -0.15), load, (x, y / 2, 0.5), **options) for x, y in CORNERS]
    return load, [hoist, *slings]


def tensions_over(world, ropes, seconds):
    return np.array(
        [world.step() or [rope.tension for rope in ropes] for _ in range(round(seconds / world.time_step))]
    )


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("rate", "substeps", "load_kg", "hook_kg"),
    [(240, 1, 1000, 20), (60, 1, 1000, 20), (240, 1, 5000, 5), (60, 4, 1000, 20), (60, 1, 1000, 5)],
)
def test_a_load_hangs_steady_under_a_light_hook(rate, substeps, load_kg, hook_kg):
    with bm.World(time_step=1 / rate) as world:
        p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
        load, ropes = crane(world, load_kg, hook_kg)
        world.run(1)
        sling = load_kg * G / 4 * math.hypot(1, 0.5, 1.35) / 1.35
        statics = np.array([(load_kg + hook_kg) * G, *[sling] * 4])
        assert tensions_over(world, ropes, 2) / statics == pytest.approx(1, rel=0.002)
        assert 0 < 4 - readings.position(world, load)[2] < 0.001


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(12))
def test_a_load_that_is_knocked_under_a_light_hook_gains_no_energy(seed):
    random = np.random.default_rng(seed)
    with bm.World(time_step=1 / (60, 240)[seed % 2]) as world:
        p.setPhysicsEngineParameter(numSubSteps=(1, 4)[seed % 4 > 1], physicsClientId=world.client)
        hook_kg = (4.7, 0.3)[seed % 2] * (1, 8, 1.5)[seed % 3]  # from the lightest that is not refused
        load, _ = crane(world, hook_kg=hook_kg, stiffness=random.choice([None, 1e6, 1e11]))
        p.resetBaseVelocity(load, random.uniform(-2, 2, 3), random.uniform(-1, 1, 3), world.client)
        start = energy(world, 0) + energy(world, load)
        for _ in range(50):
            world.run(0.1)
            assert energy(world, 0) + energy(world, load) < start + 0.002 * 1000 * G
        assert readings.position(world, load)[2] > 3.97


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("rate", "substeps"), [(240, 1), (100, 3)])
def test_a_winch_lifts_a_load_off_the_ground_by_a_hook(rate, substeps):
    with bm.World(time_step=1 / rate) as world:
        p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
        load, ropes = crane(world)
        world.add_box((4, 4, 1), (0, 0, 3), mass=0)
        world.run(0.5)
        for _ in range(2 * rate):
            ropes[0].length -= 0.5 / rate
            world.step()
        world.run(5)
        assert tensions_over(world, ropes[:1], 1) == pytest.approx(1020 * G, rel=0.02)
        assert readings.position(world, load)[2] == pytest.approx(4.999, abs=0.001)


def test_a_slung_pallet_hangs_steady_under_cargo_that_its_ropes_do_not_know_of(world):
    _, ropes = crane(world, load_kg=100, stiffness=1e9)
    world.add_box((0.6, 0.6, 0.4), (0, 0, 4.7), mass=900)
    world.run(4)
    assert tensions_over(world, ropes[:1], 1) == pytest.approx(1020 * G, rel=0.01)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("rate", [60, 240])
def test_eight_lashings_on_62_tonnes(rate):
    """384 kN from the side, against four lashings at 40° and a friction of 0.3."""
    with bm.World(time_step=1 / rate) as world:
        deck = bodies.deck(world, (30, 30, 0.2), friction=0.3)
        load, rise = world.add_box((6, 4, 4), (0, 0, 2), mass=62_000), math.radians(40)
        ropes = [
            tie(world, deck, (x, side * (2 + 2.5 / math.tan(rise)), 0.1), load, (x, 2 * side, 0.5))
            for side in (1, -1)
            for x in (-2.7, -0.9, 0.9, 2.7)
        ]
        push = 384e3 / 62_000
        motions.play(deck, lambda t: CFrame((0, push / 2 * (t * t / 2 + 4 * (math.cos(t / 2) - 1)), 0)))
        peaks = tensions_over(world, ropes[:4], math.tau).max(axis=0)
    statics = (384e3 - 0.3 * 62_000 * G) / (4 * (math.cos(rise) + 0.3 * math.sin(rise)))
    assert peaks == pytest.approx(statics, rel=0.1)
    assert peaks.max() < 1.05 * peaks.min()


def test_a_hook_that_is_too_light_is_refused_with_what_would_work():
    with bm.World(time_step=1 / 60) as world, pytest.raises(ValueError, match="too light") as error:
        crane(world, 5000, 5)
    kg, step = map(float, re.search(r"least (\S+) kg.*most (\S+) s", str(error.value)).groups())
    for time_step, hook_kg in ((1 / 60, kg), (step, 5)):
        with bm.World(time_step=time_step) as world:
            load, _ = crane(world, 5000, hook_kg)
            world.run(2)
            assert readings.position(world, load) == pytest.approx((0, 0, 4), abs=0.001)


def test_a_hook_that_becomes_too_light_raises_and_does_not_explode(world):
    load, _ = crane(world)
    p.resetBaseVelocity(load, (0.5, 0, 0), (0, 0, 0), world.client)
    bodies.change(world, 0, mass=0.01)
    for _ in range(120):
        with pytest.raises(bm.BulletMoversError, match=r"body 0, of 0\.01 kg, is too light"):
            world.step()
        assert np.linalg.norm(readings.velocity(world, load)) < 5


@pytest.mark.sweep(0)
@pytest.mark.parametrize("friction", [0, 0.05, 0.12])
@pytest.mark.parametrize("mass", [0.1, 20_000])
def test_four_lashings_bear_what_statics_says(world, friction, mass):
    """The two ropes that lead are taut. They also press the crate down, which adds friction."""
    deck, load = bodies.deck(world, friction=friction), crate(world, (0, 0, 0.2), mass)
    ropes, tensions = lash(world, deck, load), []
    motions.play(deck, lambda t: CFrame((6 * (t - math.sin(t)), 0, 0)))
    for _ in range(round(2 * math.pi * 240)):
        world.step()
        tensions.append([rope.tension for rope in ropes])
    statics = mass * (6 - friction * G) / (2 * (1 + friction) / math.sqrt(3))
    assert np.max(tensions, axis=0) == pytest.approx([statics] * 4, rel=0.05)
    assert tensions[377][2:] == [0, 0]


@pytest.mark.parametrize(("share", "holds"), [(0.95, True), (1.1, False)])
def test_a_pretension_adds_the_friction_that_it_should(world, share, holds):
    """Soft ropes that pull straight down hold the crate by friction alone."""
    deck, load = bodies.deck(world, friction=0.2), crate(world, (0, 0, 0.2))
    ropes = [
        tie(world, deck, (0.2 * x, 0.2 * y, -50), load, (0.2 * x, 0.2 * y, 0.2), stiffness=100)
        for x, y in CORNERS
    ]
    for rope in ropes:
        rope.length -= 0.25
    world.run(0.5)
    assert [rope.tension for rope in ropes] == pytest.approx([25] * 4, rel=0.001)
    limit = 0.2 * (G + 100 / 5)
    motions.play(deck, lambda t: CFrame((0.5 * share * limit * t * t, 0, 0)))
    assert readings.max_slip(deck, [load], 1) == pytest.approx(
        0 if holds else 0.05 * limit, rel=0.05, abs=1e-3
    )


def test_slack_gives_no_force(world):
    free, tied = crate(world, (3, 0, 4)), crate(world, (0, 0, 4))
    rope = tie(world, hook(world), (0, 0, 0), tied, (0.2, 0, 0), length=3)
    for _ in range(140):
        world.step()
        assert (rope.tension, readings.position(world, tied)[2]) == (0, readings.position(world, free)[2])


def test_lashings_on_a_load_that_friction_holds_stay_slack(world):
    deck, load = bodies.deck(world), crate(world, (0, 0, 0.2))
    world.run(0.5)
    ropes = lash(world, deck, load)
    motions.play(deck, motions.six_dof)
    for _ in range(480):
        world.step()
        assert max(rope.tension for rope in ropes) < 0.02 * 5 * G


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(100))
def test_a_snatch_never_adds_energy(seed):
    random = np.random.default_rng(seed)
    rate = (240, 60)[seed % 3 > 0]
    with bm.World(time_step=1 / rate, gravity=(0, 0, -G * (seed % 2))) as world:
        size, mass = random.uniform(0.3, 1.5, 3), 10 ** random.uniform(-1, 4.3)
        top, load = hook(world), world.add_box(size, (*random.uniform(-0.5, 0.5, 2), 3), mass=mass)
        for _ in range(random.choice([1, 1, 2, 8])):
            rope = tie(world, top, (0, 0, 0), load, size * random.uniform(-0.5, 0.5, 3))
            rope.length += random.uniform(0.1, 0.5)
        if seed % 5 == 0:
            rope.stiffness = rope.stiffness * 10 ** random.uniform(-2, 4)
        p.resetBaseVelocity(load, (0, 0, -random.uniform(1, 5)), (0, 0, 0), world.client)
        energies = [energy(world, load)]
        for _ in range(2 * rate):
            world.step()
            energies.append(energy(world, load))
        assert max(energies[1:]) <= energies[0] + 1e-9 * mass
        assert energies[-1] < energies[0] - 0.01 * mass


def test_a_rope_between_two_bodies_keeps_their_momentum(world):
    world.gravity = (0, 0, 0)
    light, heavy = crate(world, (0, 0, 0), 1), crate(world, (2, 0, 0), 30)
    rope = tie(world, light, (0.2, 0.1, 0), heavy, (-0.2, 0, 0.2), length=2)
    p.resetBaseVelocity(heavy, (2, 0.5, 0), (0, 0, 0), world.client)
    tensions = []
    for _ in range(480):
        world.step()
        tensions.append(rope.tension)
        momentum = readings.velocity(world, light) + 30 * readings.velocity(world, heavy)
        assert momentum == pytest.approx((60, 15, 0), abs=1e-6)
    assert max(tensions) > 10


@pytest.mark.sweep(1)
@pytest.mark.parametrize("rate", [60, 240])
@pytest.mark.parametrize("link", [5, 6, 7, 8], ids=["link6", "link7", "massless link8", "hand"])
def test_a_robots_link_hangs_on_a_rope(rate, link):
    with bm.World(time_step=1 / rate) as world:
        arm = world.load_urdf("franka_panda/panda.urdf", useFixedBase=True)
        for joint, angle in enumerate((0, 0.8, 0, -1, 0, 1.8, 0)):
            p.resetJointState(arm, joint, angle, 0, world.client)
        p.setJointMotorControlArray(
            arm,
            range(7),
            p.POSITION_CONTROL,
            (0, 0.8, 0, -1, 0, 1.8, 0),
            forces=[500, 0, *[500] * 5],
            physicsClientId=world.client,
        )
        end = bm.Attachment(world, (arm, link), (0, 0, 0))
        start = end.world_cframe.position
        rope = bm.Rope(bm.Attachment(world, hook(world, start + (0, 0, 2)), (0, 0, 0)), end)
        world.run(8)
        sag = math.dist(end.world_cframe.position, start + (0, 0, 2)) - 2
        assert abs(p.getJointState(arm, 1, world.client)[1]) < 0.01
        assert 20 < rope.tension == pytest.approx(rope.stiffness * sag, rel=0.02)


def test_a_winch_lifts_a_load_from_a_moving_deck_and_never_moves_the_deck(world):
    deck, load = bodies.deck(world, (1, 1, 0.2), (0, 0, 5)), crate(world, (0, 0, 1), 1000)
    rope = tie(world, deck, (0, 0, 0), load, (0, 0, 0.2))
    bm.MovingPlatform(deck, [(0, 0, 5.9)], speed=0.5, max_acceleration=1)
    world.heartbeat.connect(lambda dt: setattr(rope, "length", max(2.7, rope.length - 0.5 * dt)))
    world.run(1.5)
    assert (rope.tension, readings.velocity(world, load)[2]) == pytest.approx((1000 * G, 1), rel=0.01)
    world.run(2)
    assert readings.position(world, load) == pytest.approx((0, 0, 3), abs=0.001)
    assert readings.position(world, deck.id) == pytest.approx((0, 0, 5.9), abs=1e-9)


def test_a_rope_snaps_past_its_strength_and_a_restore_mends_it(world):
    load = crate(world, (0, 0, 2))
    rope = tie(world, hook(world), (0, 0, 0), load, (0, 0, 0), strength=100)
    snaps = readings.record(rope.snapped)
    world.run(1)
    snapshot = world.snapshot()
    for count in (1, 2):
        assert rope.tension == pytest.approx(5 * G)
        rope.strength = 48
        world.run(0.5)
        assert (len(snaps), rope.tension) == (count, 0)
        assert readings.velocity(world, load)[2] == pytest.approx(-0.5 * G, rel=0.02)
        world.restore(snapshot)


def test_a_found_stiffness_follows_the_mass_and_the_number_of_ropes(world):
    top, load = hook(world), crate(world, (0, 0, 2))
    first, second = (tie(world, top, (0, 0, 0), load, (0, 0, 0)) for _ in range(2))
    assert first.stiffness == pytest.approx(2.5 * 240**2)
    second.destroy()
    bodies.change(world, load, mass=0.01)
    world.run(1)
    assert (first.stiffness, first.tension) == pytest.approx((0.01 * 240**2, 0.01 * G))
    world.kinematic(load)
    world.step()
    assert (first.stiffness, first.tension) == (math.inf, 0)


def test_a_teleport_takes_a_slung_load_along(world):
    deck, load = bodies.deck(world, (1, 1, 0.2), (0, 0, 5)), crate(world, (0, 0, 1))
    rope = tie(world, deck, (0, 0, 0), load, (0, 0, 0.2))
    world.run(0.5)
    deck.teleport((30, 0, 4.9))
    world.step()
    assert readings.position(world, load) == pytest.approx((30, 0, 1), abs=0.001)
    assert rope.tension == pytest.approx(5 * G, rel=0.001)


def test_a_rope_wakes_a_sleeper_and_is_not_pulled_by_a_belt(world):
    deck = bodies.deck(world, (1, 1, 0.2), (0, 0, 5))
    deck.surface_velocity = (0, 0, 3)
    bodies.ground(world)
    load = world.load_urdf("crate.urdf", (0, 0, 0.2), flags=p.URDF_ENABLE_SLEEPING)
    world.run(3)
    rope = tie(world, deck, (0, 0, 0), load, (0, 0, 0), stiffness=500)
    rope.length -= 0.5
    world.run(3)
    assert readings.position(world, load)[2] == pytest.approx(0.7 - 5 * G / 500, abs=0.002)


def test_bad_ends_are_named(world):
    top, load, husky = hook(world), crate(world, (0, 0, 2)), world.load_urdf("husky/husky.urdf")
    for a, b in ((load, load), (husky, (husky, 0))):
        with pytest.raises(ValueError, match="to itself"):
            tie(world, a, (0, 0, 0), b, (1, 0, 0))
    with pytest.raises(ValueError, match="needs a length"):
        tie(world, top, (0, 0, -3), load, (0, 0, 0))
    with bm.World() as other, pytest.raises(ValueError, match="different worlds"):
        bm.Rope(bm.Attachment(world, top, (0, 0, 0)), bm.Attachment(other, hook(other), (0, 0, 0)))
    rope = tie(world, top, (0, 0, 0), load, (0, 0, 0))
    p.removeBody(load, world.client)
    with pytest.raises(bm.StaleBodyError, match=f"body {load}"):
        world.step()
    world.step()
    assert rope.tension == 0
