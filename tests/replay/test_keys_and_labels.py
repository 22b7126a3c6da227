"""What tells one thing on a page from another: the key, labels, ropes' colours, and a plan's map."""

import re

import numpy as np
import pybullet as p
import pytest

import bulletmovers as bm
from bulletmovers.cli.main import main
from bulletmovers.replay import lines
from bulletmovers.replay.framing import Framing, ViewOptions, _on_screen, labels
from bulletmovers.replay.recording import Recording
from bulletmovers.testing import RideCase
from bulletmovers.testing.ride_page import show_riders
from bulletmovers.testing.scene import RideScene
from bulletmovers.testing.stowage import lashed

STOP = bm.Accelerogram.pulse((-8, 0, 0))


def notes(file):
    return re.search("<aside.*</aside>", file.read_text(encoding="utf-8"), re.S)[0]


def test_two_bodies_of_one_name_have_an_entry_each(world, tmp_path):
    names = {world.add_box((1, 1, 1), (x, 0, 0)): "crate" for x in (0, 2)}
    bm.save_picture(world, tmp_path / "a.html", names=names)
    assert notes(tmp_path / "a.html").count("</i>crate</li>") == 2


def test_the_labels_of_people_who_stand_together_do_not_overprint(world):
    world.add_box((1, 1, 1), (20, 0, 0))
    names = {bm.MovementAgent(world, (0.6 * i, 0, 0)).body_id: f"traveller {i}" for i in range(4)}
    (recording := Recording(world, 1, names=names)).add_frame()
    framing = Framing(recording, ViewOptions())
    camera = framing.camera(1.3)
    heights = [
        _on_screen(each.points, framing.focus, camera, 500)[0][0, 1]
        for each in labels(recording, framing.focus, camera, 500)
    ]
    assert np.diff(sorted(heights)).min() > 16


def test_a_rope_keeps_its_charts_colour_when_another_snaps(world):
    scene = RideScene(world, lashed(RideCase(STOP, friction=0.1, lashing_strength=20), 0.8))
    show_riders(recording := Recording(world, 1), [scene.recorder])
    recording.add_frame()
    scene.run()
    recording.add_frame()
    before, after = ({tuple(each) for each in lines.ropes(recording, frame, 0).colours} for frame in (0, 1))
    assert len(before) == 4 and after < before


def test_a_snap_has_a_button_and_the_strength_a_line(tmp_path):
    words = f"ride --pulse -0.8 0 0 --friction 0.1 --lash 45 --lash-strength 20 --html {tmp_path}/a.html"
    assert main(words.split()) == 1
    text = notes(tmp_path / "a.html")
    assert (
        re.search(r"rope \d snaps</button>", text) and "strength: <b>20</b>" in text and "rope 0: <b" in text
    )


def test_ropes_are_tied_to_a_robot_and_not_to_the_air(world):
    robot = world.load_urdf("husky/husky.urdf")
    for lashing in lashed(RideCase(STOP, "husky/husky.urdf"), 0.8).lashings:
        speck = world.add_box((0.001,) * 3, lashing.load_point)
        gap = min(point[8] for point in p.getClosestPoints(speck, robot, 1, physicsClientId=world.client))
        assert gap == pytest.approx(0, abs=0.003)


def test_a_plans_page_maps_its_whole_route(tmp_path):
    (tmp_path / "route.csv").write_text("x,y\n0,0\n12,0\n12,6\n")
    assert main(f"plan {tmp_path}/route.csv --speed 3 --blend-radius 1 --html {tmp_path}/a.html".split()) == 0
    drawn = re.search('<section class="map">.*</section>', notes(tmp_path / "a.html"), re.S)[0]
    assert "12 by 6 m" in drawn and "</i>speed</li>" in drawn
    assert len(set(re.findall('stroke="(.*?)"', drawn))) > 1


def test_a_huskys_ropes_are_numbered_and_end_on_what_is_drawn_of_it(world):
    scene = RideScene(world, lashed(RideCase(STOP, rider="husky/husky.urdf"), 0.8))
    show_riders(recording := Recording(world, 1), [scene.recorder])
    recording.draw_hooks(scene.rider, scene.stowage.hooks())
    recording.add_frame()
    ropes, hooks = lines.ropes(recording, 0, 0).segments, lines.sketches(recording, 0).segments
    assert hooks[:, 0] == pytest.approx(ropes[:, 1], abs=1e-6)
    (husky,) = (track for track in recording.tracks if track.body_id == scene.rider)
    assert np.linalg.norm(hooks[:, 1] - hooks[:, 0], axis=1).min() > 0.01
    assert husky.nearest_to(hooks[:, 1]) == pytest.approx(hooks[:, 1], abs=1e-6)
    framing = Framing(recording, ViewOptions())
    shown = labels(recording, framing.focus, framing.camera(1.3), 500)
    assert [each.text for each in shown] == list("0123")
    assert np.array([each.points[0] for each in shown]) == pytest.approx(ropes.mean(axis=1))
