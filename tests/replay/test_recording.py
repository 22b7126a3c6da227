"""What a recording holds, against the engine; and the pictures, by their pixels."""

import math
import threading
import warnings

import numpy as np
import psutil
import pybullet as p
import pytest
from PIL import Image
from scenes import bodies, readings

import bulletmovers as bm
from bulletmovers.bullet import quiet
from bulletmovers.core.turns import applied, rotated
from bulletmovers.replay import lines
from bulletmovers.replay.record import gathering
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.stage import mesh_groups

RED, GREEN = (1, 0, 0, 1), (0, 1, 0, 1)
TURNED = {"basePosition": (3, 2, 1), "baseOrientation": p.getQuaternionFromEuler((0.3, -0.2, 0.7))}
TETRAHEDRON = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]
WAVES = (0.3 * np.sin(np.arange(20) / 3)[:, None] * np.cos(np.arange(20) / 4)).ravel().tolist()
SHAPES = {
    "box": (p.GEOM_BOX, {"halfExtents": (0.1, 0.2, 0.3), "collisionFramePosition": (0.5, 0, 0)}),
    "sphere": (p.GEOM_SPHERE, {"radius": 0.3}),
    "cylinder": (p.GEOM_CYLINDER, {"radius": 0.3, "height": 1}),
    "capsule": (p.GEOM_CAPSULE, {"radius": 0.2, "height": 0.7}),
    "hull": (p.GEOM_MESH, {"vertices": TETRAHEDRON}),
    "triangles": (p.GEOM_MESH, {"vertices": TETRAHEDRON, "indices": [0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3]}),
    "heightfield": (
        p.GEOM_HEIGHTFIELD,
        {
            "meshScale": (0.2, 0.1, 1),
            "heightfieldData": WAVES,
            "numHeightfieldRows": 20,
            "numHeightfieldColumns": 20,
        },
    ),
}


def shaped(world, name, mass=0, **options):
    kind, sizes = SHAPES[name]
    shape = p.createCollisionShape(kind, **sizes, physicsClientId=world.client)
    return p.createMultiBody(mass, shape, **TURNED, **options, physicsClientId=world.client)


def painted(world, colour, size, at, mass=0):
    body_id = world.add_box(size, at, mass=mass)
    p.changeVisualShape(body_id, -1, rgbaColor=colour, physicsClientId=world.client)
    return body_id


def drawn(recording, frame=-1):
    """Every vertex that a page shows in a frame, in the world."""
    points = []
    for group in mesh_groups(recording, np.zeros(3)):
        at = min(frame, len(group.positions) - 1)
        for position, turn, scale in zip(group.positions[at], group.turns[at], group.scales[at], strict=True):
            if scale.max() > 1e-5:
                points.append(position + rotated(turn, group.mesh.vertices * scale))
    return np.concatenate(points)


def now(world, **options):
    (recording := Recording(world, 30, **options)).add_frame()
    return recording


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_is_drawn_where_the_engine_has_it(world, shape, capfd):
    body_id = shaped(world, shape, **{"baseInertialFramePosition": (0.1, 0.2, 0)} if shape == "box" else {})
    points = drawn(now(world))
    assert capfd.readouterr().out == ""
    probe = p.createCollisionShape(p.GEOM_SPHERE, radius=0.05, physicsClientId=world.client)
    for point in points[:: 1 + len(points) // 25]:
        near = p.getClosestPoints(
            -1, body_id, 1, collisionShapeA=probe, collisionShapePositionA=point, physicsClientId=world.client
        )
        assert min(contact[8] for contact in near) == pytest.approx(-0.05, abs=0.012)
    local = rotated(np.multiply(TURNED["baseOrientation"], (-1, -1, -1, 1)), points - TURNED["basePosition"])
    length = {"box": 0.2, "sphere": 0.6, "cylinder": 0.6, "capsule": 0.4, "heightfield": 3.8}.get(shape, 1)
    assert np.ptp(local[:, 0]) == pytest.approx(length, rel=0.04)


def test_each_link_of_a_urdf_follows_its_joint_in_its_colour(world):
    arm = world.load_urdf("kuka_iiwa/model.urdf", bm.CFrame.angles(0, 0, 1) + (1, 2, 0))
    for joint in range(7):
        p.resetJointState(arm, joint, 0.7, physicsClientId=world.client)
    world.step()
    (track,) = (recording := now(world)).tracks
    boxes = np.array([p.getAABB(arm, link, world.client) for link in range(-1, 7)])
    shapes = p.getVisualShapeData(arm, physicsClientId=world.client)
    for part, box, shape in zip(track.shapes, boxes, shapes, strict=True):
        middle = applied(track.poses[0, part.pose_index], part.placed(part.mesh.corners)).mean(axis=0)
        assert middle == pytest.approx(box.mean(axis=0), abs=0.02)
        assert part.colour[:3] == pytest.approx(shape[7][:3], abs=0.01)
    points = drawn(recording)
    assert (
        ((points[:, None] > boxes[:, 0] - 0.01) & (points[:, None] < boxes[:, 1] + 0.01))
        .all(axis=2)
        .any(axis=1)
        .all()
    )


def test_a_mesh_that_the_engine_cannot_give_back_is_reported(world):
    look = p.createVisualShape(p.GEOM_MESH, **SHAPES["triangles"][1], physicsClientId=world.client)
    p.createMultiBody(0, -1, look, physicsClientId=world.client)
    with pytest.warns(UserWarning, match="body 0 .* not shown"):
        now(world)


def test_bodies_come_go_and_change_colour_under_one_id(world):
    with gathering(world, recording := Recording(world, 10)):
        world.run(0.2)
        body_id = painted(world, RED, (1, 1, 1), (5, 0, 0))
        world.run(0.2)
        p.changeVisualShape(body_id, -1, rgbaColor=GREEN, physicsClientId=world.client)
        world.run(0.2)
        p.removeBody(body_id, world.client)
        assert painted(world, GREEN, (2, 2, 2), (-5, 0, 0)) == body_id
        world.run(0.1)
        p.resetSimulation(physicsClientId=world.client)
        world.run(0.1)
    (group,) = mesh_groups(recording, np.zeros(3))
    assert recording.times == pytest.approx(np.arange(9) / 10)
    assert group.scales[:, :, 0].ravel().round().tolist() == [0, 0, 0, 1, 1, 1, 1, 2, 0]
    assert group.colours[3:8, 0, 0].tolist() == [255, 255, 0, 0, 0]


def test_a_heightfield_that_replaces_another_is_shown_in_the_next_frame(world):
    def terrain(top):
        shape = p.createCollisionShape(
            p.GEOM_HEIGHTFIELD,
            heightfieldData=[0, 0, 0, 0, top, 0, 0, 0, 0],
            numHeightfieldRows=3,
            numHeightfieldColumns=3,
            physicsClientId=world.client,
        )
        return p.createMultiBody(0, shape, physicsClientId=world.client)

    body_id = terrain(0.5)
    with gathering(world, recording := Recording(world, 240)):
        p.removeBody(body_id, world.client)
        assert terrain(1) == body_id
        world.step(2)
    assert [list(track.frames) for track in recording.tracks] == [[0], [1, 2]]
    heights = [np.ptp(track.shapes[0].mesh.vertices[:, 2]) for track in recording.tracks]
    assert heights == pytest.approx([0.5, 1], abs=0.1)


def test_an_agent_shows_its_facing_its_way_and_its_goal(world):
    bodies.box(world, (9, 9, 1), (0, 0, -0.5))
    agent = bm.MovementAgent(world, (0, 0, 0))
    bm.AgentMover(agent).follow([(0, 2, 0), (3, 2, 0)])
    world.run(0.5)
    recording = now(world, paths_ahead=True)
    visor = recording.tracks[-1].corners_at(recording.tracks[-1].poses)[0].mean(axis=0) - agent.position
    assert math.atan2(visor[1], visor[0]) == pytest.approx(math.pi / 2, abs=0.01)
    ((_, points, goal),) = recording.paths_ahead[0]
    assert np.array([*points, goal]) == pytest.approx(np.array([agent.position, (0, 2, 0), *[(3, 2, 0)] * 2]))


def test_a_rope_is_drawn_between_its_ends_and_sags_to_its_length(world, tmp_path):
    bodies.box(world, (1, 1, 0.1), (0, 0, -3))
    ends = [bm.Attachment(world, bodies.box(world, (0.2,) * 3, (x, 0, 0)), (0, 0, 0.1)) for x in (-2, 2)]
    rope = bm.Rope(*ends)
    assert lines.ropes(now(world), 0, -3).segments == pytest.approx(np.array([[(-2, 0, 0.1), (2, 0, 0.1)]]))
    rope.length = 4.5
    pieces = lines.ropes(now(world), 0, -3).segments
    assert np.linalg.norm(pieces[:, 1] - pieces[:, 0], axis=1).sum() == pytest.approx(4.5, rel=0.02)

    def dark_pixels():
        bm.save_picture(world, tmp_path / "now.png", size=(400, 300))
        return (np.asarray(Image.open(tmp_path / "now.png")).max(axis=2) < 70).sum()

    with_rope = dark_pixels()
    rope.destroy()
    assert with_rope > dark_pixels() + 100


def test_a_driver_and_a_navigator_show_their_own_ways(world):
    bodies.box(world, (12, 12, 1), (0, 0, -0.5))
    driven, sent = (bm.AgentMover(bm.MovementAgent(world, (0, y, 0))) for y in (-5.5, 0))
    bm.DirectlyTo(world, (4, -5.5, 0), vehicle=driven)
    bend = bm.Navmesh.from_polygon([(-1, -1), (4, -1), (4, 4), (2, 4), (2, 1), (-1, 1)])
    bm.Navigator(world, bend).send(sent, (3, 3, 0))
    world.run(0.2)
    first, second = now(world, paths_ahead=True).paths_ahead[0]
    assert (first.goal, second.goal) == ((4, -5.5, 0), (3, 3, 0))
    assert [math.dist(point, (2, 1, 0)) < 0.2 for point in second.points] == [False, True, False]


def test_the_mark_and_an_attached_navmesh_stay_on_the_deck(world):
    deck, crate = bodies.deck(world), bodies.crate(world, friction=0.01)
    mesh = bm.Navmesh.from_polygon([(0, 0), (2, 0), (2, 2), (0, 2)]).attached_to(deck)
    start = deck.get_pivot().inverse()
    bm.Spinner(deck, (0, 0, 2))
    with gathering(world, recording := Recording(world, 5, [mesh])):
        world.run(1)
    tracks = {track.name: track for track in recording.tracks}
    for track, middle in ((tracks["marks"], (1, 0, 0)), (tracks["navmesh"], (1, 1, 0))):
        shown = track.corners_at(track.poses)[-1].mean(axis=0)
        assert shown == pytest.approx(deck.get_pivot() * start * middle, abs=0.02)
    assert math.dist(readings.position(world, crate), deck.get_pivot() * start * (1, 0, 0.2)) > 1


def test_a_long_recording_thins_itself_and_keeps_its_poses_true(world, monkeypatch):
    monkeypatch.setattr("bulletmovers.replay.recording.MOST_POSES", 300)
    deck = bodies.deck(world)
    bm.Playback(deck, lambda t: (t, 0, 0))
    with gathering(world, recording := Recording(world, 240)):
        world.run(1.01)
        late = world.kinematic(world.add_box((1, 1, 1), (0, 9, 0)))
        bm.Playback(late, lambda t, since=world.time: (since + t, 9, 0))
        world.run(3)
    assert 20 < len(recording.times) < 60
    assert (np.ptp(np.diff(recording.times)[:-1]) < 1e-9, recording.times[-1]) == (
        True,
        pytest.approx(world.time),
    )
    for track in recording.tracks:
        assert track.poses[:, 0, 0] == pytest.approx(recording.times[track.first :])


def busy(world):
    deck = world.kinematic(world.load_urdf("turntable.urdf"))
    riders = [world.load_urdf("car.urdf", (1, 0, 0.3)), world.load_urdf("crate.urdf", (-1, 0, 0.3))]
    agent = bm.MovementAgent(world, (0, 1, 0.1))
    shaped(world, "triangles")
    bm.Spinner(deck, (0, 0, 1))
    bm.AgentMover(agent).follow([(0, -1, 0)])
    world.run(0.3)
    return [*riders, agent.body_id]


def test_recording_changes_nothing_and_leaves_nothing_behind(tmp_path, capfd, monkeypatch):
    import viser

    def sockets():
        return {each.laddr.ip for each in psutil.Process().net_connections() if each.status == "LISTEN"}

    heard, stop, before = [], viser.ViserServer.stop, (sockets(), threading.active_count())
    monkeypatch.setattr(viser.ViserServer, "stop", lambda server: (heard.append(sockets()), stop(server)))
    with bm.World() as watched, bm.World() as twin:
        ids = busy(watched), busy(twin)
        with bm.record(watched, tmp_path / "run.html", paths=True, trails=True):
            watched.run(0.3)
            bm.save_picture(watched, tmp_path / "now.png", size=(64, 40))
            watched.run(0.3)
        twin.run(0.6)
        assert list(map(watched.get_pivot, ids[0])) == list(map(twin.get_pivot, ids[1]))
    assert heard == [before[0] | {"127.0.0.1"}]
    assert (sockets(), threading.active_count()) == before
    assert (capfd.readouterr().out, p.isConnected(watched.client + 2)) == ("", False)


def test_a_restore_does_not_end_a_recording(world):
    bodies.crate(world)
    snapshot = world.snapshot()
    with gathering(world, recording := Recording(world, 10)):
        world.run(0.2)
        world.restore(snapshot)
        world.run(0.2)
    heights = recording.tracks[0].poses[:, 0, 2].tolist()
    assert heights[1:3] == heights[3:]


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, RuntimeError])
def test_the_file_is_written_when_the_block_raises(client, tmp_path, trouble):
    world = bm.World.attach(client)
    bodies.crate(world)
    p.setTimeStep(0.05, client)
    with pytest.raises(trouble), bm.record(world, tmp_path / "run.gif", fps=20, size=(64, 40)):
        world.run(0.1)
        world.close()
        raise trouble
    film = Image.open(tmp_path / "run.gif")
    assert (film.n_frames, film.size, film.info["duration"]) == (3, (64, 40), 50)


def test_a_file_that_cannot_be_written_does_not_hide_the_blocks_error(world, tmp_path):
    (folder := tmp_path / "gone").mkdir()
    with (
        pytest.warns(UserWarning, match="could not be written"),
        pytest.raises(ZeroDivisionError),
        bm.record(world, folder / "run.gif", size=(16, 16)),
    ):
        folder.rmdir()
        raise ZeroDivisionError
    for name, words in (("gone/run.gif", "cannot be written"), ("run.mp4", "must end in .html or .gif")):
        with pytest.raises(ValueError, match=words), bm.record(world, tmp_path / name):
            pytest.fail("it must refuse before the run")


def pixels_of(image, channel):
    """The rows and columns at which that channel far outshines the others."""
    rgb = np.asarray(image.convert("RGB")).astype(int)
    return np.nonzero(rgb[..., channel] > 60 + np.delete(rgb, channel, axis=2).max(axis=2))


@pytest.mark.parametrize(("scale", "place"), [(1, (0, 0, 0)), (0.02, (0, 0, 0)), (30, (4e5, -2e5, 90))])
def test_a_picture_frames_a_scene_of_any_size_anywhere(world, tmp_path, scale, place):
    for colour, x in ((RED, -2), (GREEN, 2)):
        painted(world, colour, (scale,) * 3, np.add(place, (x * scale, 0, 0)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        bm.save_picture(world, tmp_path / "now.png", size=(200, 120))
    image = Image.open(tmp_path / "now.png")
    (_, red), (_, green) = pixels_of(image, 0), pixels_of(image, 1)
    assert 3 < red.min() < 25 and red.max() < green.min() and 175 < green.max() < 197


def test_a_body_casts_its_shadow_on_the_grid(world, tmp_path):
    painted(world, GREEN, (0.1, 0.1, 0.1), (-1, 0, 0))
    painted(world, RED, (1, 1, 0.1), (0, 0, 1))
    bm.save_picture(world, tmp_path / "now.png", size=(200, 200))
    rgb = np.asarray(Image.open(tmp_path / "now.png")).astype(int)
    shaded = np.nonzero((np.ptp(rgb, axis=2) < 10) & (rgb.max(axis=2) < 175))[0]
    assert len(shaded) > 500 and shaded.mean() > pixels_of(Image.open(tmp_path / "now.png"), 0)[0].mean()


def test_a_gif_follows_a_body_and_lets_one_fall_out_of_view(world, tmp_path):
    deck = world.kinematic(painted(world, RED, (1, 1, 0.2), (0, 0, 0)))
    world.add_box((0.2, 0.2, 0.2), (0, 2, 0))
    bm.Playback(deck, lambda t: (2 * t, 0, 0))
    options = {"fps": 1, "size": (160, 120)}
    with (
        bm.record(world, tmp_path / "a.gif", follow=deck, **options),
        bm.record(world, tmp_path / "b.gif", **options),
    ):
        world.run(3)
    middles = []
    for film in map(Image.open, (tmp_path / "a.gif", tmp_path / "b.gif")):
        middles.append([film.seek(frame) or pixels_of(film, 0)[1].mean() for frame in range(4)])
    assert np.ptp(middles[0]) < 1 and np.ptp(middles[1]) > 80


def test_a_heightfield_deck_makes_the_engine_say_nothing(world, capfd):
    deck = world.kinematic(shaped(world, "heightfield"))
    crate = bodies.crate(world, (3, 2, 1.5))
    bm.Spinner(deck, (0, 0, 0.1))
    world.run(0.5)
    assert deck.riders() == [crate]
    quiet._flush()
    assert capfd.readouterr().out == ""
