"""Collision groups, soft bodies and maximal coordinates work in every feature, or are named."""

import numpy as np
import pybullet as p
import pybullet_data
import pytest
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers.testing import measure_ride

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
MASK, UNNAMED = "collision mask lacks the bit 1", "useMaximalCoordinates"


def in_group(world, body_id, group, mask):
    for link in range(-1, p.getNumJoints(body_id, world.client)):
        p.setCollisionFilterGroupMask(body_id, link, group, mask, world.client)
    return body_id


def hidden(world, body_id):
    """It still collides with all that has the default mask, but no ray can hit it."""
    return in_group(world, body_id, 2, 2)


def cloth(world, position):
    path = f"{pybullet_data.getDataPath()}/cloth_z_up.obj"
    return p.loadSoftBody(
        path, position, mass=1, scale=0.5, useMassSpring=1, springElasticStiffness=40,
        springDampingStiffness=0.1, physicsClientId=world.client,
    )  # fmt: skip


def fence(world):
    """Two thin posts in one concave mesh, so that rays through the middle of its box miss it."""
    corners = [(x + dx, 0, z) for x in (-2, 2) for dx, z in ((0, 0), (0.05, 0), (0, 1))]
    shape = p.createCollisionShape(
        p.GEOM_MESH, vertices=corners, indices=range(6), physicsClientId=world.client
    )
    return bodies.body(world, shape, (0, 1, 0), 0, 1)


def test_groups_whose_masks_have_the_bit_1_just_work(world):
    floor = in_group(world, bodies.box(world, (9, 9, 1), (0, 0, -0.5)), 8, 1 | 4)
    in_group(world, bodies.box(world, (0.2, 4, 2), (2, 0, 1)), 16, -1)
    agent = bm.MovementAgent(world, (0, 0, 0))
    world.run(0.5)
    assert (agent.ground, agent.position[2]) == (floor, pytest.approx(0, abs=1e-3))
    assert np.abs(bm.bake_navmesh(world).find_path((0, 0, 0), (4, 0, 0))[:, 1]).max() > 2


def test_no_ordinary_shape_is_taken_for_a_hidden_one(world):
    world.load_urdf("plane_implicit.urdf")
    fence(world)
    p.createMultiBody(0, -1, -1, (1, 1, 1), physicsClientId=world.client)
    for number, name in enumerate(
        ["table/table.urdf", "kuka_iiwa/model.urdf", "r2d2.urdf", "lift_cage.urdf"]
    ):
        world.load_urdf(name, (3 * number - 4, -3, 0.1), useFixedBase=True)
    field = p.createCollisionShape(
        p.GEOM_HEIGHTFIELD, heightfieldData=[0, 0.1] * 8, numHeightfieldRows=4, numHeightfieldColumns=4,
        physicsClientId=world.client,
    )  # fmt: skip
    bodies.body(world, field, (0, 5, 0.2), 0, 1)
    assert len(bm.bake_navmesh(world, cell_size=0.25).triangles) > 2


@pytest.mark.parametrize(
    "make",
    [
        fence,
        lambda world: bodies.box(world, (0.2, 6, 2), (0, 0, 1)),
        lambda world: world.load_urdf("plane_implicit.urdf"),
    ],
)
def test_a_bake_names_what_its_rays_cannot_hit(world, make):
    bodies.box(world, (8, 8, 1), (0, 0, -0.5))
    body_id = hidden(world, make(world))
    with pytest.warns(UserWarning, match=f"navmesh.*body {body_id}: its {MASK}"):
        bm.bake_navmesh(world, cell_size=0.25)


def test_an_agent_names_a_hidden_floor_even_if_it_was_hidden_later(world):
    floor = bodies.ground(world)
    bm.MovementAgent(world, (0, 0, 0))
    world.run(0.3)
    hidden(world, floor)
    with pytest.warns(UserWarning, match=f"agent.*body {floor}: its {MASK}"):
        world.step(2)


def test_an_agent_names_a_hidden_kerb_that_would_pass_under_it(world):
    bodies.ground(world)
    kerb = hidden(world, bodies.box(world, (0.3, 4, 0.1), (3, 0, 0.05)))
    agent = bm.MovementAgent(world, (0, 0, 0))
    agent.input = (0.5, 0)
    with pytest.warns(UserWarning, match=f"body {kerb}: its {MASK}"):
        world.run_until(lambda: agent.position[0] > 3, 2)


def test_a_navigated_vehicle_names_a_hidden_floor(world):
    hidden(world, bodies.ground(world))
    car = bm.Vehicle(world, world.load_urdf("car.urdf", (0, -1, 0.2)))
    floor = bm.Navmesh.from_polygon([(-5, -5), (5, -5), (5, 5), (-5, 5)])
    bm.Navigator(world, floor).send(car, (3, 0, 0))
    with pytest.warns(UserWarning, match=f"vehicle.*{MASK}"):
        world.run(1)


@pytest.mark.parametrize("which", [0, 1], ids=["deck", "load"])
def test_a_hidden_load_rides_but_cannot_be_measured(world, which):
    deck, crate = bodies.deck(world), bodies.crate(world)
    body_id = hidden(world, (deck.id, crate)[which])
    world.run(0.3)
    with pytest.raises(bm.BulletMoversError, match=f"body {body_id}: its {MASK}"):
        bm.Load.of(deck, crate)
    motions.play(deck, motions.turntable)
    assert measure_ride(deck, crate, 3).max_slip < 1e-4
    assert deck.riders() == [crate]


@pytest.mark.parametrize(("group", "mask"), [(2, 2), (8, -1)])
@pytest.mark.parametrize("change", ["adopt", "release", "script", "weld"])
def test_a_filter_that_a_change_of_mass_resets_is_named(world, change, group, mask):
    crate, arm = bodies.crate(world), world.load_urdf("kuka_iiwa/model.urdf", (5, 0, 0))
    body_id = arm if change in ("script", "weld") else crate
    adopted = world.kinematic(body_id) if change in ("release", "script") else None
    in_group(world, body_id, group, mask)
    calls = {
        "adopt": lambda: world.kinematic(crate),
        "release": lambda: adopted.release(),
        "script": lambda: adopted.set_joints({}),
        "weld": lambda: bm.Weld(world, crate, arm),
    }
    with pytest.warns(UserWarning, match=f"reset the collision group and mask of body {body_id}"):
        calls[change]()


def test_changes_of_mass_are_silent_for_default_filters(world):
    crate, arm = bodies.crate(world), world.load_urdf("franka_panda/panda.urdf", (5, 0, 0), useFixedBase=True)
    world.kinematic(crate).release()
    bm.Weld(world, crate, arm).destroy()
    world.kinematic(arm).set_joints({})
    world.kinematic(arm).release()
    assert readings.mass(world, crate) == 1


@pytest.fixture(params=[0, p.RESET_USE_DEFORMABLE_WORLD], ids=["default world", "deformable world"])
def soft_world(request, client):
    p.resetSimulation(request.param, client)
    p.setGravity(0, 0, -9.81, client)
    with bm.World.attach(client) as world:
        yield world


def test_a_soft_body_on_a_deck_is_named_and_the_rigid_load_still_rides(soft_world):
    world = soft_world
    deck, crate, soft = bodies.deck(world), bodies.crate(world, (2, 0, 0.2)), cloth(world, (0, 0, 0.05))
    with pytest.warns(UserWarning, match=f"not count as a rider.*body {soft} is a soft body"):
        world.run(0.3)
        motions.play(deck, motions.shuttle)
        assert readings.max_slip(deck, [crate], 1) < 1e-3
        assert deck.riders() == [crate]


def test_a_soft_body_is_refused_where_a_rigid_one_is_needed(world):
    deck, soft = bodies.deck(world), cloth(world, (9, 0, 2))
    navigator = bm.Navigator(world, bm.Navmesh.from_polygon([(0, 0), (1, 0), (0, 1)]))
    for call in (
        world.kinematic,
        navigator.add_obstacle,
        lambda body: bm.Weld(world, deck, body),
        lambda body: bm.Attachment(world, body, (0, 0, 0)),
        lambda body: bm.Vehicle(world, body),
        lambda body: bm.MovementAgent.from_body(world, body),
        lambda body: bm.Load.of(deck, body),
        lambda body: measure_ride(deck, body, 1),
        lambda body: bm.bake_navmesh(world, [body]),
    ):
        with pytest.raises(ValueError, match=f"body {soft} is a soft body"):
            call(soft)
    assert world.get_pivot(soft).position == pytest.approx((9, 0, 2))


def test_a_bake_leaves_a_soft_body_out_and_an_agent_walks_past_one(soft_world):
    world = soft_world
    bodies.box(world, (6, 6, 1), (0, 0, -0.5))
    cloth(world, (0, 0, 0.02))
    assert len(bm.bake_navmesh(world).find_path((-2, 0, 0), (2, 0, 0))) == 2
    walker = bm.AgentMover(bm.MovementAgent(world, (-2, 0, 0), presses_ground=True))
    arrived = readings.record(walker.arrived)
    walker.follow([(2, 0, 0)])
    world.run(3.2)
    assert arrived == [True]


def test_a_snapshot_names_a_soft_body_and_restores_the_rest(soft_world):
    crate, soft = bodies.crate(soft_world, (5, 0, 3)), cloth(soft_world, (0, 0, 2))
    with pytest.warns(UserWarning, match=f"restore.*body {soft} is a soft body"):
        snapshot = soft_world.snapshot()
    soft_world.run(0.2)
    soft_world.restore(snapshot)
    assert readings.position(soft_world, crate) == pytest.approx((5, 0, 3))


def test_a_picture_names_what_it_cannot_show(world, tmp_path):
    cloth(world, (0, 0, 2))
    world.load_urdf("r2d2.urdf", (3, 0, 0.5), useMaximalCoordinates=True)
    hidden(world, fence(world))
    with pytest.warns(UserWarning) as caught:
        bm.save_picture(world, tmp_path / "scene.png", size=(64, 48))
    for reason in ("soft body", UNNAMED, MASK):
        assert any(reason in str(warning.message) for warning in caught), reason


@pytest.mark.parametrize("plane", ["plane.urdf", "plane_implicit.urdf"])
def test_a_ground_plane_bakes_alike_in_maximal_coordinates(plane):
    meshes = []
    for maximal in (False, True):
        with bm.World() as world:
            world.load_urdf(plane, (0, 0, 2), useMaximalCoordinates=maximal)
            bodies.box(world, (1, 1, 1), (0, 0, 2.5), useMaximalCoordinates=maximal)
            meshes.append(bm.bake_navmesh(world, cell_size=0.25).vertices)
    assert meshes[1] == pytest.approx(meshes[0], abs=2e-3)
    assert np.abs(meshes[1][:, :2]).max() < 11


def test_a_load_in_maximal_coordinates_is_placed_measured_and_welded_as_any_other(world):
    deck, pose = bodies.deck(world), bm.CFrame.angles(0, 0, 0) + (1, 0.5, 0.5)
    box = bodies.box(world, (0.3, 0.3, 1), pose.position, 2, useMaximalCoordinates=True)
    assert world.get_pivot(box).is_close(pose)
    assert bm.Attachment(world, box, (0, 0, 1)).world_cframe.is_close(pose + (0, 0, 1))
    world.run(0.3)
    assert bm.Load.of(deck, box).size == pytest.approx((0.3, 0.3, 1), abs=0.005)
    bm.Weld(world, deck, box, c0=bm.CFrame((0, 0, 2)))
    motions.play(deck, motions.six_dof)
    world.run(1)
    assert readings.on_deck(deck, box) == pytest.approx((0, 0, 2), abs=1e-3)


def test_a_ball_in_maximal_coordinates_is_said_to_roll(world):
    deck = bodies.deck(world)
    shape = p.createCollisionShape(p.GEOM_SPHERE, 0.2, physicsClientId=world.client)
    ball = bodies.body(world, shape, (0, 0, 0.2), 1, 1, useMaximalCoordinates=True)
    motions.play(deck, motions.shuttle)
    assert measure_ride(deck, ball, 1).outcome() == "rolled"


def test_a_jointed_model_in_maximal_coordinates_is_named_and_breaks_nothing(world):
    deck, crate = bodies.deck(world), bodies.crate(world, (2, 0, 0.2))
    world.load_urdf("r2d2.urdf", (0, 0, 0.5), useMaximalCoordinates=True)
    deck.crushed.connect(readings.boom)
    motions.play(deck, motions.shuttle)
    with pytest.warns(UserWarning, match=f"not count as a rider.*{UNNAMED}"):
        assert readings.max_slip(deck, [crate], 1) < 1e-3
    with pytest.warns(UserWarning, match=f"restore.*{UNNAMED}"):
        world.snapshot()
