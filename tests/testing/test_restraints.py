"""Walls, chocks, straps, stacks, off-centre masses and meshes, against statics."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import trimesh

import bulletmovers as bm
from bulletmovers.testing import Lashing, RideCase, run_ride
from bulletmovers.testing.stowage import lashed, strapped

G = 9.81


def braking(forward, left=0.0):
    """A pulse that throws a load forward and to the left, by so many times its weight."""
    return bm.Accelerogram.pulse((-forward * G, -left * G, 0))


def assert_limit(make_case, limit, within, failure):
    assert run_ride(make_case(limit * (1 - within))).outcome() == "held"
    assert run_ride(make_case(limit * (1 + within))).outcome() == failure


@pytest.mark.parametrize(
    ("load", "friction", "mass", "size"),
    [
        (0.8, 0.3, 500, (1.2, 0.8, 1)),
        (0.8, 0.5, 5, (0.4,) * 3),
        (2, 0.4, 0.05, (0.05,) * 3),
        (1, 0, 2e4, (5, 2, 2)),
    ],
)
def test_a_wall_bears_what_friction_does_not(load, friction, mass, size):
    case = RideCase(braking(load), size=size, mass=mass, friction=friction, walls=("front", "back", "left"))
    report = run_ride(case)
    forces = report.wall_forces
    assert forces["front"] == pytest.approx(mass * G * (load - friction), rel=0.1)
    assert max(forces["back"], forces["left"]) < 0.03 * forces["front"]
    assert report.verdict().startswith("held") and "the front wall held it" in report.verdict()
    assert (
        report.to_dict()["wall_forces"] == forces
        and report.to_frame()["front_wall_N"].max() == forces["front"]
    )
    assert pickle.loads(pickle.dumps(report)) == report


@pytest.mark.parametrize(
    ("side", "way"), [("front", (1, 0)), ("back", (-1, 0)), ("left", (0, 1)), ("right", (0, -1))]
)
def test_each_wall_is_on_its_side(side, way):
    case = RideCase(braking(*np.multiply(way, 0.8)), at=(1, -2), walls=[side])
    assert run_ride(case).wall_forces == {side: pytest.approx(5 * G * 0.3, rel=0.1)}
    assert run_ride(replace(case, motion=braking(*np.multiply(way, -0.8)))).outcome() == "slipped"


def test_a_wall_goes_with_a_deck_that_rolls():
    angle = math.radians(30)
    case = RideCase(bm.Oscillation(roll=(angle, 8)), friction=0.2, walls=("left", "right"), seconds=16)
    report = run_ride(case)
    expected = 5 * G * (math.sin(angle) - 0.2 * math.cos(angle))
    assert report.wall_forces == pytest.approx({"left": expected, "right": expected}, rel=0.1)
    assert report.outcome() == "held"


@pytest.mark.sweep(0)
def test_a_wall_bears_a_whole_row_and_a_chock_reaches_a_wheel():
    row = run_ride(RideCase(braking(0.8), stack=(3, 2, 1), walls=["front"]))
    assert row.wall_forces["front"] == pytest.approx(6 * 5 * G * 0.3, rel=0.1)
    robot = RideCase(braking(0.3), "husky/husky.urdf", friction=0.1)
    assert [run_ride(replace(robot, walls=each)).outcome() for each in ((), {"front": 0.15})] == [
        "slipped",
        "held",
    ]


@pytest.mark.parametrize(("height", "friction"), [(0.05, 0.2), (0.05, 0.6), (0.2, 0.5), (0.3, 0.1)])
def test_a_load_tips_over_a_chock(height, friction):
    def case(load):
        return RideCase(braking(load), size=(0.4, 0.4, 1), friction=friction, walls={"front": height})

    assert_limit(case, 0.2 / (0.5 - height), 0.1, "tipped")


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("way", "pretension"), [((1, 0), 500), ((0, 1), 1000)])
def test_straps_add_the_friction_of_their_pretension(way, pretension):
    def case(load):
        pallet = RideCase(braking(*np.multiply(way, load)), size=(1.2, 1, 0.5), mass=500, friction=0.4)
        return strapped(pallet, 2, pretension)

    added = 0.4 * 4 * pretension / (500 * G)
    assert run_ride(case(0.4 + 0.95 * added)).outcome() == "held"
    assert run_ride(case(0.4 + 1.05 * added)).outcome() == "slipped"


@pytest.mark.sweep(0)
def test_a_lashing_has_its_own_pretension_stiffness_and_strength():
    ends = [((x, 0, 0), (0.2 * x, 0, 0)) for x in (-1, 1)]
    level = [Lashing(np.add(ring, (0, 0, 0.2)), hook, pretension=30, stiffness=5000) for ring, hook in ends]
    report = run_ride(RideCase(braking(0.4), friction=0, lashings=level))
    assert report.tensions[0] == pytest.approx([30, 30], rel=0.01)
    assert report.max_slip == pytest.approx(5 * 0.4 * G / 10000, rel=0.1)
    weak = [replace(level[0], strength=35), level[1]]
    case = RideCase(braking(0.4), friction=0, lashings=weak, lashing_strength=1000)
    assert "rope 0 snapped" in run_ride(case).verdict()


def test_a_pretension_lasts_onto_a_moving_deck():
    case = RideCase(bm.Oscillation(x=(0.1, 4), fade_in=0), at=(1, 1, 3), seconds=0.5)
    assert run_ride(lashed(case, 0.8, 40)).tensions == pytest.approx(40, rel=0.05)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("count", "side"), [(3, 0.4), (5, 0.3), (8, 0.2)])
def test_a_column_topples_as_one_tall_box(count, side):
    def case(load):
        return RideCase(braking(load), size=(side,) * 3, stack=(1, 1, count), friction=0.8)

    assert_limit(case, 1 / count, 0.05, "tipped")


def test_a_stack_reports_on_its_worst_box_and_has_one_friction_throughout():
    turning = RideCase(
        lambda t: bm.CFrame.angles(0, 0, 0.3 * t**3), at=(1.5, 0), stack=(3, 1, 1), seconds=1.6
    )
    assert run_ride(turning).verdict().endswith("that is box (2, 0, 0), the worst of 3")
    flat = RideCase(braking(0.38), size=(0.6, 0.6, 0.1), stack=(1, 1, 3), friction=0.4)
    assert run_ride(flat).outcome() == "held" and run_ride(flat).friction == pytest.approx(0.4)
    chocked = run_ride(replace(flat, motion=braking(0.45), walls={"front": 0.08}))
    assert chocked.outcome() == "slipped" and "box (0, 0, 0)," not in chocked.verdict()


@pytest.mark.parametrize("centre", [(0.1, 0, 0), (0, 0, 0.15), (-0.05, 0.05, -0.1)])
def test_an_off_centre_mass_tips_by_where_it_is(centre):
    def case(load):
        return RideCase(braking(load), size=(0.4, 0.4, 0.8), centre_of_mass=centre, friction=1)

    assert_limit(case, (0.2 - centre[0]) / (0.4 + centre[2]), 0.03, "tipped")


@pytest.mark.parametrize(
    ("name", "mesh", "centre", "limit"),
    [
        ("box.STL", trimesh.creation.box((0.3, 0.3, 0.9)).apply_translation((3, 1, 2)), None, 1 / 3),
        ("box.obj", trimesh.creation.box((0.3, 0.3, 0.9)).apply_translation((3, 1, 2)), (3.05, 1, 2.05), 0.2),
        ("pyramid.obj", trimesh.creation.cone(0.2, 1.6, sections=4), None, 0.5),
        ("tube.stl", trimesh.creation.annulus(0.1, 0.15, 0.9), None, 1 / 3),
    ],
)
def test_a_mesh_tips_as_its_hull(tmp_path, name, mesh, centre, limit):
    mesh.export(path := tmp_path / name)
    assert_limit(
        lambda load: RideCase(braking(load), path, centre_of_mass=centre, friction=1), limit, 0.03, "tipped"
    )


@pytest.mark.sweep(0)
def test_lashings_are_tied_to_a_mesh_in_its_files_axes(tmp_path):
    trimesh.creation.box((0.4,) * 3).apply_translation((3, 1, 2)).export(path := tmp_path / "box.stl")
    mesh, box = (run_ride(lashed(RideCase(braking(0.8), rider, at=(1, 0)), 0.8)) for rider in (path, None))
    assert mesh.outcome() == "held" and mesh.peak_tension == pytest.approx(box.peak_tension, rel=0.1)


def test_mass_scales_a_urdf():
    case = RideCase(braking(0.5), "cube.urdf", mass=40, friction=0.2, walls=["front"])
    assert run_ride(case).wall_forces["front"] == pytest.approx(40 * G * 0.3, rel=0.1)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("height", "needed"), [(15, 0.61), (0, 0.43)])
def test_a_height_above_the_roll_axis_adds_its_swing(height, needed):
    roll = bm.Oscillation(roll=(math.radians(20), 12))
    container = RideCase(roll, size=(6.1, 2.4, 2.6), mass=2e4, friction=0.7, at=(0, 12, height), seconds=24)
    assert run_ride(container).friction_needed == pytest.approx(needed, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"walls": ["top"]}, "walls.*front.*'top'"),
        ({"walls": {"front": -1}}, r"walls\['front'\]"),
        ({"stack": (8, 8, 8)}, "512 boxes.*limit of 500"),
        ({"stack": (2, 2)}, "stack must be three counts"),
        ({"stack": (1, 1, 2), "rider": "cube.urdf"}, "cannot go with a rider"),
        ({"stack": (1, 1, 2), "lashings": [((1, 0, 0), (0, 0, 0))]}, "cannot go with lashings"),
        ({"centre_of_mass": (0, 0, 0.1), "rider": "cube.urdf"}, "cannot go with a URDF"),
        ({"centre_of_mass": (0, 0, 0.3)}, "outside the load"),
        ({"at": (0, 0, 1)}, "height.*accelerogram"),
        ({"at": (0, 4)}, "off a deck_size"),
        ({"rider": "nothing.stl"}, "nothing.stl is no file"),
        ({"lashings": [Lashing((1, 0, 0), (0, 0, 0), pretension=9)], "lashing_strength": 5}, "would snap"),
        ({"motion": bm.Oscillation(x=(1, 9))}, "seconds is needed"),
    ],
)
def test_a_bad_case_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        RideCase(**{"motion": braking(0.5), **options})


def test_bad_meshes_are_refused_at_once(tmp_path):
    trimesh.creation.box((300, 200, 100)).export(tmp_path / "large.stl")
    trimesh.creation.box((5, 4, 3)).export(tmp_path / "small.stl")
    (tmp_path / "flat.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nf 1 2 3\nf 2 3 4\n")
    (tmp_path / "empty.stl").write_text("")
    causes = {
        "large.stl": "millimetres",
        "small.stl": "millimetres",
        "flat.obj": "no volume",
        "empty.stl": "no volume",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=f"{name}.*{cause}"):
            RideCase(braking(0.5), tmp_path / name, mass=0.01)


def test_a_pretension_that_drags_the_load_is_refused():
    with pytest.raises(ValueError, match="drags the load"):
        run_ride(RideCase(braking(0.1), lashings=[Lashing((2, 0, 0.1), (0.2, 0, -0.1), pretension=100)]))
