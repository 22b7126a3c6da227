"""A world's state, loaded into another world, goes on as the first does."""

import copy
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, levels, random_programs, readings

import bulletmovers as bm

STORED = Path(__file__).parents[1] / "released" / "1.2.0"


def through_json(state):
    return json.loads(json.dumps(state, allow_nan=False))


def rounded(state):
    return json.loads(json.dumps(state), parse_float=lambda text: round(float(text), 7))


def played(world, seconds):
    level = levels.Level(world)
    world.run(0.2)
    level.give_orders()
    world.run(seconds)
    return level


def places(level):
    groups = [deck.id for deck in level.decks], level.riders
    corners = [[(readings.pose(level.world, i) * (1, 1, 1)).tolist() for i in ids] for ids in groups]
    feet = [readings.position(level.world, i).tolist() for i in level.walkers]
    return [corners[0] + [level.camera.get_position().tolist()], corners[1], feet]


def assert_alike(first, second):
    for a, b, tolerance in zip(first, second, (1e-6, 0.001, 0.02), strict=True):
        assert np.linalg.norm(np.subtract(a, b), axis=1).max() < tolerance


@pytest.mark.sweep(0)
@pytest.mark.parametrize("seconds", [0.5, 0.0, 3.3, 6.2], ids=["jump", "orders", "dwell", "hoist"])
def test_a_new_world_goes_on_the_same(world, seconds):
    first = played(world, seconds)
    with bm.World() as other:
        second = levels.Level(other)
        other.set_state(state := through_json(world.get_state()))
        assert rounded(other.get_state()) == rounded(state)
        for each in (world, other):
            each.run(10)
        assert other.time == pytest.approx(world.time, abs=1e-9)
        assert_alike(places(first), places(second))


@pytest.mark.sweep(0)
def test_a_world_goes_back_to_a_pause(world):
    level = played(world, 1)
    for mover in (level.ferry, level.follower, level.film):
        mover.pause()
    world.run(0.3)
    state = world.get_state()

    def go_on():
        world.run(1)
        level.ferry.resume(), level.follower.resume(), level.cart.stop()
        world.run(2)
        return places(level)

    first = go_on()
    level.film.resume()
    level.grip.enabled, level.rope.strength = True, 1
    world.run(0.5)
    world.set_state(state)
    assert_alike(first, go_on())
    assert level.rope.tension == pytest.approx(readings.G, rel=0.02)


@pytest.mark.sweep(0)
def test_another_process_goes_on_the_same(world, tmp_path):
    level = played(world, 0.5)
    (tmp_path / "save.json").write_text(json.dumps(world.get_state()))
    program = (
        f"import sys; sys.path[:0] = {sys.path!r}; from test_world_state import *\n"
        "level = levels.Level(bm.World()); level.world.set_state(json.load(open('save.json')))\n"
        "level.world.run(2); json.dump(places(level), open('places.json', 'w'))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
    world.run(2)
    assert_alike(places(level), json.loads((tmp_path / "places.json").read_text()))


@pytest.mark.sweep(0)
def test_a_stored_state_goes_on_as_it_did(world):
    level = levels.Level(world)
    world.set_state(json.loads((STORED / "world_state.json").read_text()))
    world.run(3)
    assert_alike(places(level), json.loads((STORED / "world_state_places.json").read_text()))


@pytest.mark.sweep(0)
@pytest.mark.parametrize("first_seed", [0, 10, 20, 30])
def test_random_programs_go_on_the_same(first_seed):
    errors = [
        each
        for seed in range(first_seed, first_seed + 10)
        for each in random_programs.hand_over(seed, 0.5)[1]
    ]
    assert len(errors) > 20
    assert [(kind, error) for kind, error in errors if error > random_programs.TOLERANCES[kind]] == []


@pytest.mark.sweep(0)
def test_saving_changes_nothing_and_loading_fires_nothing():
    with bm.World() as saved, bm.World() as left_alone:
        first, second = played(saved, 0.3), played(left_alone, 0.3)
        state = saved.get_state()
        for world in (saved, left_alone):
            world.run(4.5)
        assert places(first) == places(second)
        signals = (
            first.button.left,
            first.sailor.arrived,
            first.cart.arrived,
            first.ship.boarded,
            first.ship.left,
        )
        fired = [readings.record(signal) for signal in signals]
        assert first.button.bodies()
        saved.set_state(state)
        saved.run(0.3)
        assert fired == [[]] * 5
        assert first.button.bodies() == []


def test_boarding_is_reported_in_the_same_tick():
    def build(world):
        deck, times = bodies.deck(world), []
        bodies.crate(world, (0, 0, 1))
        deck.boarded.connect(lambda body_id: times.append(world.time))
        return times

    for ticks in (7, 100, 110):
        with bm.World() as first, bm.World() as second:
            expected, times = build(first), build(second)
            first.step(ticks)
            second.set_state(first.get_state())
            first.run(1), second.run(1)
            assert times == pytest.approx(expected)


def leaves(data, path=()):
    """The path of every value, with only the first item of each list of numbers or of steps."""
    yield path
    if isinstance(data, (dict, list)):
        wide = len(path) < 2
        keys = data if isinstance(data, dict) else range(len(data) if wide else min(1, len(data)))
        for key in keys:
            if key not in ("state", "label"):
                yield from leaves(data[key], (*path, key))


def changed(data, path, value):
    """A copy with one value replaced, or for `...` with its key removed."""
    if not path:
        return value
    result = copy.copy(data)
    result[path[0]] = changed(data[path[0]], path[1:], value)
    if result[path[0]] is ...:
        del result[path[0]]
    return result


@pytest.mark.sweep(1)
@pytest.mark.parametrize("share", range(6))
def test_any_bad_value_is_refused_and_changes_nothing(world, share):
    levels.Level(world)
    good, before = json.loads((STORED / "world_state.json").read_text()), world.get_state()
    for path in list(leaves(good))[share::6]:
        wrong_type = 7 if path[-1:] == ("reason",) else "text"  # a trip's reason may be any text
        for bad in (math.nan, wrong_type, {"a": 1}, *[...] * bool(path and isinstance(path[-1], str))):
            named = [key for key in path[: -1 if bad is ... else None] if isinstance(key, str)][:1]
            with pytest.raises(ValueError, match=".*".join(["^state", *named])):
                world.set_state(changed(good, path, bad))
    assert world.get_state() == before


def test_a_state_that_does_not_fit_is_refused(world):
    level = levels.Level(world)
    good, before = json.loads((STORED / "world_state.json").read_text()), world.get_state()
    kinds = [each["kind"] for each in good["controllers"]]

    def refused(path, value, message, error=ValueError):
        with pytest.raises(error, match=message):
            world.set_state(changed(good, path, value))
        assert world.get_state() == before

    def of(kind, *path):
        return "controllers", kinds.index(kind), *path

    refused(("version",), 3, "has version 3, and this release reads")
    refused(("bodies",), good["bodies"][:-1], r"the world has the bodies \[\d+\], and state does not")
    refused(("bodies", 0, "model"), "husky", "is of the model 'husky'")
    refused(("bodies", 1, "kinematic"), None, "is not kinematic, and body 1 is")
    refused(("bodies", 2, "pose", 1), [0, 0, 0, 2], "unit quaternion")
    refused(
        ("controllers",), good["controllers"][:-1], "is missing in state, and the AgentMover .* in the world"
    )
    refused(of("MovingPlatform", "calls"), [2], "must be from 0 to 1")
    refused(of("CFrameMover", "step"), 9, "a path that it is not on")
    refused(of("Playback", "loop"), True, "needs a motion with a duration")
    refused(of("Playback", "relative_to"), good["controllers"][1]["relative_to"] | {"body": 3}, "cycle")
    refused(of("Gate", "state"), {"speed": math.inf}, "must be data for JSON")
    refused(of("Gate", "state"), {}, "speed", KeyError)
    assert level.gate.speed == 0


def test_a_controller_must_opt_in(world):
    class Camera(bm.Controller):
        pass

    class Lift(bm.Spinner):
        pass

    state = world.get_state()
    for make in (lambda: Camera(world), lambda: Lift(bodies.deck(world), (0, 0, 1))):
        controller = make()
        with pytest.raises(
            bm.BulletMoversError, match=f"a {type(controller).__name__} cannot .* portable=True"
        ):
            world.get_state()
        controller.destroy()
    with pytest.raises(TypeError, match="Door has portable=True, so it must define get_state and set_state"):

        class Door(bm.Controller, portable=True):
            pass

    assert not hasattr(bm.Controller, "get_state")
    assert state["controllers"] == []


def test_a_label_must_be_data(world):
    bm.CFrameMover(bodies.deck(world)).follow([bm.Waypoint((1, 0, 0), label=object())])
    with pytest.raises(ValueError, match="the label of a Waypoint must be data for JSON"):
        world.get_state()


def test_it_holds_rules_gravity_and_spherical_joints(world):
    def build(world):
        deck = bodies.deck(world)
        return deck, bodies.crate(world), world.load_urdf("humanoid/humanoid.urdf", (9, 0, 0))

    deck, crate, humanoid = build(world)
    p.resetJointStateMultiDof(
        humanoid, 1, bm.CFrame.angles(0.3, 0, 0).quaternion, physicsClientId=world.client
    )
    world.set_collision(deck, crate, False)
    world.gravity, deck.one_way = (0, 0, -2), True
    with bm.World() as other:
        twin = build(other)[0]
        other.set_state(through_json(world.get_state()))
        assert twin.one_way
        assert readings.link_pose(other, humanoid, 2).is_close(readings.link_pose(world, humanoid, 2))
        other.run(1)
        assert readings.velocity(other, crate)[2] == pytest.approx(-2)


def test_a_load_leaves_no_old_contact_behind(world):
    lift = bodies.deck(world, at=(0, 0, 0))
    crate = bodies.crate(world, (0, 0, -0.41))
    state = world.get_state()
    p.resetBasePositionAndOrientation(crate, (0, 0, 0.2), (0, 0, 0, 1), world.client)
    world.run(0.5)
    assert lift.riders() == [crate]
    world.set_state(state)
    world.run(0.5)
    assert readings.velocity(world, crate) == pytest.approx((0, 0, -0.5 * readings.G))


def test_it_is_refused_inside_a_tick(world):
    world.heartbeat.connect(lambda dt: world.get_state())
    with pytest.raises(bm.BulletMoversError, match="cannot save the world from inside"):
        world.step()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("ticks", [0, 7])
@pytest.mark.parametrize("change", ["area", "obstacle", "nudge", "new obstacle", "link", "door"])
def test_a_state_that_is_saved_just_after_the_level_changed_goes_on_the_same(change, ticks):
    def build(world):
        world.add_box((12, 6, 0.2), (0, 0, -0.1), mass=0)
        navigator = bm.Navigator(world, bm.Navmesh.from_polygon([(-6, -3), (6, -3), (6, 3), (-6, 3)]))
        link = navigator.add_link((0, 2, 0), (0.6, 2, 0), seconds=0)
        zone, crate = bm.Zone(world, (1, 3, 2), (0, 20, 1)), world.add_box((1, 1, 1), (2, 1.5, 0.5), mass=900)
        leaf = world.kinematic(world.add_box((0.1, 1, 2), (3.5, 2, 1), mass=0))
        door = bm.MovingPlatform(leaf, [(3.5, 2, 1), (3.5, 2, 3.5)], mode="call", speed=9, max_acceleration=9)
        navigator.add_door(door)
        navigator.add_area(zone, cost=math.inf)
        if change != "new obstacle":
            navigator.add_obstacle(crate)
        return navigator, link, zone, crate, door, bm.AgentMover(bm.MovementAgent(world, (-5, 2, 0)), speed=2)

    with bm.World(time_step=1 / 60) as first, bm.World(time_step=1 / 60) as second:
        (navigator, link, zone, crate, door, walker), (*_, twin) = build(first), build(second)
        navigator.send(walker, (5, 2, 0))
        first.run(1)
        if change == "area":
            zone.cframe = (-1.5, 2, 1)
        elif change == "link":
            link.enabled = False
        elif change == "door":
            door.pause()
        else:
            place = (2.02, 1.52, 0.5) if change == "nudge" else (-1.5, 2, 0.5)
            p.resetBasePositionAndOrientation(crate, place, (0, 0, 0, 1), first.client)
            navigator.add_obstacle(crate)
        for _ in range(ticks):
            first.step()
        second.set_state(json.loads(json.dumps(first.get_state())))
        for _ in range(5):
            first.run(1), second.run(1)
            assert math.dist(walker.get_position(), twin.get_position()) < 0.001


def test_version_1_gave_a_classic_platform_a_turn_speed_that_it_ignored(world):
    platforms = [
        bm.MovingPlatform(bodies.deck(world), [(1, 0, 0)], max_acceleration=limit, turn_speed=0.5)
        for limit in (None, 1)
    ]
    mover = bm.CFrameMover(bodies.deck(world), turn_speed=0.5)
    state = world.get_state() | {"version": 1}
    del state["undamped"]
    world.set_state(state)
    assert [each.turn_speed for each in (*platforms, mover)] == [None, 0.5, 0.5]
    assert state["controllers"][0]["turn_speed"] == 0.5


def test_a_refusal_gives_the_whole_path(world):
    bm.CFrameMover(bodies.deck(world), max_acceleration=1).follow([(1, 0, 0), (2, 0, 0)])
    world.step()
    state = world.get_state()
    for path, bad, message in [
        (("path", 1, "position", 2), math.nan, r"\['path'\]\[1\]\['position'\]\[2\] is refused: .*, got nan"),
        (("speed",), -1, r"\['speed'\] is refused: it must not be negative, got -1"),
        (("move", "limits", "jerk"), ..., r"\['move'\]\['limits'\] is refused: .* missing .* `jerk`"),
        (("step",), 2, " is refused: it has a path that it is not on"),
    ]:
        with pytest.raises(ValueError, match=r"^state\['controllers'\]\[0\]" + message):
            world.set_state(changed(state, ("controllers", 0, *path), bad))


def test_an_agents_state_may_hold_numpys_numbers(world):
    agent = bm.MovementAgent(world, (0, 0, 0))
    agent.set_state(agent.get_state() | {"position": np.array([1.0, 2, 3]), "yaw": np.float64(1)})
    assert (*agent.position, agent.yaw) == pytest.approx((1, 2, 3, 1))
