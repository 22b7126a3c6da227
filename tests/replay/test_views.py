"""What a view takes in, and what is drawn besides the bodies: marks, routes, trails, names and textures."""

import math

import numpy as np
import pybullet as p
import pytest
from PIL import Image
from scenes import bodies

import bulletmovers as bm
from bulletmovers.bullet.view import FIELD_OF_VIEW, Lens
from bulletmovers.replay import lines
from bulletmovers.replay.framing import Framing, ViewOptions, labels
from bulletmovers.replay.record import gathering
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.tracks import LineTrack


def now(world, **options):
    (recording := Recording(world, 30, **options)).add_frame()
    return recording


def on_screen(recording, body_id, aspect):
    """A body's corners in each frame, from -1 to 1 across the view and up it."""
    framing = Framing(recording, ViewOptions())
    camera = framing.camera(aspect)
    lens = Lens.at(camera.offset, FIELD_OF_VIEW, aspect, 0.01, 1e4)
    (track,) = (track for track in recording.tracks if track.body_id == body_id)
    points = track.corners_at(track.poses) - framing.focus[:, None, :3] - camera.target
    seen = np.insert(points, 3, 1.0, axis=2) @ (lens.projection @ lens.view).T
    return seen[..., :2] / seen[..., 3:]


@pytest.mark.parametrize("aspect", [0.6, 1.3, 3])
@pytest.mark.parametrize(
    "motion", [lambda t: 4 * (1 - math.cos(2 * math.pi * t / 15)), lambda t: 8 * (t == pytest.approx(77))]
)
def test_the_view_holds_every_frame(motion, aspect):
    with bm.World(time_step=0.05) as world:
        deck = world.add_box((1, 1, 0.2), (0, 0, 0), mass=0)
        recording = Recording(world, 2)
        for time in np.arange(0, 600, 0.5):
            p.resetBasePositionAndOrientation(deck, (motion(time), 0, 0), (0, 0, 0, 1), world.client)
            recording.add_frame()
    assert 0.8 < np.abs(on_screen(recording, deck, aspect)).max() < 1


@pytest.mark.parametrize("metres", [3, 30, 188, 5000])
def test_a_deck_stays_large_enough_to_see_however_far_it_goes(world, metres):
    deck = world.kinematic(world.add_box((1.1, 1.1, 0.2), (0, 0, 0)))
    bm.Playback(deck, lambda t: (metres * t, 0, 0))
    with gathering(world, recording := Recording(world, 60)):
        world.run(1)
    seen = on_screen(recording, deck.id, 1.3)
    assert np.abs(seen).max() < 1 and np.ptp(seen[..., 0], axis=1).min() > 2 * 0.025


def marks(recording):
    """The middle of each mark in the last frame."""
    last = len(recording.times) - 1
    shown = [track for track in recording.tracks if track.name == "marks" and last in track.frames]
    return np.array(
        [box.mean(axis=0) for track in shown for box in track.corners_at(track.poses)[-1].reshape(-1, 8, 3)]
    )


@pytest.mark.parametrize("drop", [0, 0.03, 0.2, 0.6])
def test_a_load_that_is_dropped_on_a_deck_is_marked_there(world, drop):
    deck = bodies.deck(world)
    bodies.crate(world, (1, 0, 0.2 + drop))
    with gathering(world, recording := Recording(world, 10)):
        world.run(1)
        bm.MovingPlatform(deck, [deck.get_pivot() + (1, 0, 0)], mode="once", max_acceleration=2)
        world.run(2)
    assert marks(recording) == pytest.approx(np.array([(2, 0, 0)]), abs=0.01)


@pytest.mark.parametrize("repainted", [0, 1])
def test_a_mark_outlasts_a_change_of_colour(world, repainted):
    ids = bodies.deck(world).id, bodies.crate(world)
    with gathering(world, recording := Recording(world, 10)):
        p.resetBaseVelocity(ids[1], (1.5, 0, 0), physicsClientId=world.client)
        world.run(0.6)
        p.changeVisualShape(ids[repainted], -1, rgbaColor=(0, 1, 0, 1), physicsClientId=world.client)
        world.run(0.3)
    assert world.get_pivot(ids[1]).position[0] > 1.1
    assert marks(recording) == pytest.approx(np.array([(1, 0, 0)]), abs=0.01)


def test_a_mark_travels_with_a_belt(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    deck.surface_velocity = (-0.5, 0, 0)
    world.run(0.5)
    with gathering(world, recording := Recording(world, 10)):
        world.run(2)
    x = world.get_pivot(crate).position[0]
    assert x < 0 and marks(recording) == pytest.approx(np.array([(x, 0, 0)]), abs=0.01)


def sketched(recording, kind):
    """The least and the greatest corner of the lines of a kind, in the last frame."""
    tracks = [each for each in recording.tracks if isinstance(each, LineTrack) and each.name == kind]
    points = np.concatenate([track.segments_at(len(recording.times) - 1) for track in tracks]).reshape(-1, 3)
    return np.array([points.min(axis=0), points.max(axis=0)])


def test_routes_and_zones_are_drawn_and_go_along_with_a_ship(world):
    ship, cage = (world.kinematic(world.add_box((1, 1, 0.2), (x, 0, 0))) for x in (0, 3))
    bm.MovingPlatform(cage, [(3, 0, 0), (3, 0, 2), (5, 0, 2)], relative_to=ship)
    bm.Zone(world, (1, 1, 2), (0, 0, 1), part=ship)
    bm.Playback(ship, lambda t: (0, t, 0))
    with gathering(world, recording := Recording(world, 10, paths_ahead=True)):
        world.run(1)
    assert sketched(recording, "route") == pytest.approx(np.array([(3, 1, 0), (5, 1, 2)]), abs=1e-6)
    assert sketched(recording, "zone") == pytest.approx(np.array([(-0.5, 0.5, 0), (0.5, 1.5, 2)]), abs=1e-6)
    assert not len(lines.sketches(now(world), 0).segments)


def test_a_link_is_drawn_between_its_ends(world):
    for x in (-2.5, 2.5):
        bodies.box(world, (4, 4, 1), (x, 0, -0.5))
    bm.Navigator(world, bm.bake_navmesh(world)).add_link((-1, 0, 0), (1, 0, 0))
    low, high = sketched(now(world, paths_ahead=True), "link")
    assert (low[0], high[0]) == pytest.approx((-1, 1), abs=0.2) and high[2] > 0.2


def test_each_person_has_a_colour_that_their_way_shares(world):
    bodies.box(world, (12, 12, 1), (0, 0, -0.5))
    people = [bm.MovementAgent(world, (0, y, 0)) for y in range(4)]
    for person in people:
        bm.AgentMover(person).follow([person.position + (3, 0, 0)])
    world.run(0.1)
    recording = now(world, paths_ahead=True)
    colours = {track.body_id: track.colour for track in recording.tracks if track.body_id}
    assert len(set(colours.values())) == 4
    for person, way in zip(people, recording.paths_ahead[0], strict=True):
        own = np.array(colours[person.body_id])
        assert way.goal[1] == pytest.approx(person.position[1], abs=0.01)
        assert np.divide(way.colour, max(way.colour)) == pytest.approx(own / own.max())


def test_a_trail_keeps_to_its_line_and_is_not_drawn_twice():
    turn = np.linspace(0, 100 * math.pi, 18_000)
    points = np.column_stack([3 * np.cos(turn), 3 * np.sin(turn), 0 * turn])
    segments = lines.Trails([(0, points)], 0.01, 60).between(0, len(points)).segments
    middles = segments.mean(axis=1)
    assert np.linalg.norm(middles, axis=1) == pytest.approx(3, abs=0.01)
    assert 1 <= np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).sum() / (6 * math.pi) < 5
    assert len(segments) < 500 and len(set(np.floor(np.arctan2(*middles.T[:2]) / 0.2))) == 32


def shades(rgb):
    """The share of some pixels that is dark, and their mean hue."""
    mean = rgb.mean(axis=0)
    return (rgb.max(axis=1) < 110).mean(), *(mean / mean.sum())


@pytest.mark.sweep(0)
@pytest.mark.parametrize(
    "urdf",
    ["laikago/laikago.urdf", "cube.urdf", "franka_panda/panda.urdf", "duck_vhacd.urdf", "sphere2.urdf"],
)
def test_a_picture_has_the_colours_of_the_engines_own(world, tmp_path, urdf):
    world.load_urdf(urdf)
    bm.save_picture(world, tmp_path / "now.png", size=(200, 200))
    camera = Framing(now(world), ViewOptions()).camera(1)
    view = p.computeViewMatrix(camera.offset + camera.target, camera.target, (0, 0, 1))
    lens = p.computeProjectionMatrixFOV(FIELD_OF_VIEW, 1, 0.01, 20)
    *_, colours, _, ids = p.getCameraImage(200, 200, view, lens, physicsClientId=world.client)
    covered = np.reshape(ids, (200, 200)) >= 0
    inside = np.all([np.roll(covered, by, axis) for by in (-2, 2) for axis in (0, 1)], axis=0) & covered
    ours, theirs = np.asarray(Image.open(tmp_path / "now.png")), np.reshape(colours, (200, 200, 4))[..., :3]
    assert shades(ours[inside]) == pytest.approx(shades(theirs[inside]), abs=0.12)


def test_the_key_has_the_colour_of_the_texels_that_are_used(world):
    world.load_urdf("laikago/laikago.urdf")
    world.load_urdf("plane.urdf")
    robot, chequers = now(world).tracks
    assert max(robot.colour) < 0.3 and chequers.colour == pytest.approx((0.84, 0.89, 0.97), abs=0.03)


def test_a_label_is_over_a_load_and_under_a_deck_and_goes_with_its_body(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    with gathering(world, recording := Recording(world, 10, names={deck.id: "deck", crate: "crate"})):
        p.removeBody(crate, world.client)
        assert bodies.crate(world) == crate
        world.run(0.2)
    framing = Framing(recording, ViewOptions())
    under, over = labels(recording, framing.focus, framing.camera(1.3), 500)
    assert (under.text, under.is_above, over.text, over.is_above) == ("deck", False, "crate", True)
    assert under.points[0, 2] < 0 and over.points == pytest.approx(np.array([(1, 0, 0.4)]))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"title": 3}, TypeError, "title must be"),
        ({"title": "a" * 501}, ValueError, "501 characters, and the limit is 500"),
        ({"names": ["deck"]}, TypeError, "names must map bodies to text"),
        ({"names": {0: None}}, TypeError, "a label in names"),
        ({"names": {7: "nobody"}}, (ValueError, bm.BulletMoversError), "7"),
    ],
)
def test_a_bad_title_or_name_is_refused_before_the_run(world, tmp_path, options, error, words):
    bodies.deck(world)
    with pytest.raises(error, match=words), bm.record(world, tmp_path / "run.html", **options):
        pytest.fail("it must refuse before the run")
