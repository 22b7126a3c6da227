import itertools
import math

import numpy as np
import pybullet as p
import pytest
import shapely
import shapely.ops
from PIL import Image
from scenes import bodies, motions, readings
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import ConvexHull

import bulletmovers as bm
from bulletmovers import Navmesh

ELL = [(0, 0), (4, 0), (4, 4), (3, 4), (3, 1), (0, 1)]


def length(path):
    return np.linalg.norm(np.diff(path, axis=0), axis=1).sum()


def brute_force(floor, ends):
    """Shortest distances between the points `ends`, on a visibility graph.

    The floor is shrunk a little, which parts it wherever it only touches itself.
    """
    inner, outer = (floor.buffer(-margin, join_style="mitre", mitre_limit=1e6) for margin in (2e-7, 1e-7))
    points = np.vstack([ends, np.unique(shapely.get_coordinates(inner), axis=0)])
    i, j = np.triu_indices(len(points), 1)
    shapely.prepare(outer)
    seen = shapely.covers(outer, shapely.linestrings(np.stack([points[i], points[j]], axis=1)))
    weights = np.zeros((len(points),) * 2)
    weights[i[seen], j[seen]] = np.linalg.norm(points[i] - points[j], axis=1)[seen]
    return dijkstra(weights, directed=False, indices=range(len(ends)))


def grid_map(rng):
    cells = np.argwhere(rng.random((11, 11)) > 0.3)
    floor = shapely.union_all(shapely.box(*cells.T, *(cells.T + 1)))
    return floor, rng.choice(cells, 8, replace=False) + 0.5


def rocky_map(rng):
    rocks = [
        shapely.MultiPoint(at + rng.normal(0, 0.8, (4, 2))).convex_hull for at in rng.uniform(0, 10, (14, 2))
    ]
    floor = shapely.box(0, 0, 10, 10).difference(shapely.union_all(rocks))
    points = rng.uniform(0, 10, (40, 2))
    return floor, points[shapely.contains_xy(floor, *points.T)][:8]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("make", [grid_map, rocky_map])
def test_paths_are_as_short_as_a_visibility_graphs(make, seed):
    floor, ends = make(np.random.default_rng(seed))
    mesh, distances = Navmesh.from_polygon(floor), brute_force(floor, ends)
    for i, j in itertools.permutations(range(len(ends)), 2):
        path = mesh.find_path((*ends[i], 0), (*ends[j], 0))
        if path is None:
            assert distances[i, j] == math.inf
        else:
            assert length(path) == pytest.approx(distances[i, j], abs=2e-5)
            assert floor.buffer(1e-9).covers(shapely.LineString(path[:, :2]))


def test_ends_on_vertices_and_edges_of_a_mesh_with_inner_vertices():
    cells = [(x, y) for x in range(5) for y in range(5) if (x, y) not in [(1, 1), (2, 1), (3, 3)]]
    quads = [
        [(x + i, y + j, 0) for i, j in [(0, 0), (1, 0), (1, 1), (0, 0), (0, 1), (1, 1)]] for x, y in cells
    ]
    mesh = Navmesh.from_triangles(np.reshape(quads, (-1, 3)), np.arange(6 * len(cells)).reshape(-1, 3))
    floor = shapely.union_all([shapely.box(x, y, x + 1, y + 1) for x, y in cells])
    ends = np.array([(x, y) for x in (0, 1, 2.5, 3, 5) for y in (0, 1, 2, 4, 4.5)])
    inside = [
        shapely.ops.nearest_points(floor.buffer(-3e-7), shapely.Point(end))[0].coords[0] for end in ends
    ]
    distances = brute_force(floor, inside)
    for i, j in itertools.permutations(range(len(ends)), 2):
        assert length(mesh.find_path((*ends[i], 0), (*ends[j], 0))) == pytest.approx(
            distances[i, j], abs=2e-5
        )


def test_a_path_is_its_corners_from_the_mesh_to_the_mesh():
    mesh = Navmesh.from_polygon(ELL, z=2)
    assert mesh.find_path((-1, 0.5, 0), (3.5, 3, 9)) == pytest.approx(
        np.array([(0, 0.5, 2), (3, 1, 2), (3.5, 3, 2)])
    )
    assert mesh.find_path((1, 0.5, 2), (1, 0.5, 2)).shape == (2, 3)
    assert mesh.closest_point((2.5, 3, 0)) == pytest.approx((3, 3, 2))


def test_agent_radius_keeps_paths_from_the_edges():
    path = Navmesh.from_polygon(ELL, agent_radius=0.3).find_path((0, 0, 0), (4, 4, 0))
    assert shapely.LineString(path[:, :2]).distance(shapely.LinearRing(ELL)) == pytest.approx(0.3)


def test_floors_that_only_touch_are_not_joined():
    mesh = Navmesh.from_polygon(shapely.MultiPolygon([shapely.box(0, 0, 1, 1), shapely.box(1, 1, 2, 2)]))
    assert mesh.find_path((0.5, 0.5, 0), (1.5, 1.5, 0)) is None


def test_stacked_floors_are_joined_by_their_ramp():
    rows = [(0, 0, 0), (4, 0, 0), (4, 1, 0), (0, 1, 0), (4, 2, 0), (0, 2, 0)]  # the lower floor
    rows += [(8, 1, 3), (8, 2, 3), (9, 2, 3), (9, 1, 3), (9, 0, 3), (8, 0, 3), (0, 0, 3), (0, 1, 3)]
    quads = [(0, 1, 2, 3), (3, 2, 4, 5), (2, 6, 7, 4), (6, 9, 8, 7), (6, 11, 10, 9), (12, 11, 6, 13)]
    mesh = Navmesh.from_triangles(rows, [t for a, b, c, d in quads for t in ((a, b, c), (a, c, d))])
    path = mesh.find_path((1, 0.5, 0), (1, 0.5, 3))
    assert path == pytest.approx(np.array([(1, 0.5, 0), (4, 1, 0), (8, 1, 3), (1, 0.5, 3)]))
    path = mesh.find_path((1, 1.5, 0), (8.5, 1.5, 3))
    assert path == pytest.approx(np.array([(1, 1.5, 0), (4, 1.5, 0), (8, 1.5, 3), (8.5, 1.5, 3)]))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Navmesh.from_polygon([]), "empty"),
        (lambda: Navmesh.from_polygon(shapely.Polygon()), "empty"),
        (lambda: Navmesh.from_polygon([(0, 0), (1, 1)]), "at least 3"),
        (lambda: Navmesh.from_polygon([(0, 0), (1, 1), (1, 0), (0, 1)]), "crosses itself"),
        (lambda: Navmesh.from_polygon([(0, 0), (1, math.nan), (1, 0)]), "finite"),
        (lambda: Navmesh.from_polygon(ELL, agent_radius=2), "leaves nothing"),
        (lambda: Navmesh.from_triangles(np.eye(3), []), "empty"),
        (lambda: Navmesh.from_triangles(np.eye(3), [(0, 1, 3)]), "from 0 to 2"),
        (lambda: Navmesh.from_triangles(np.eye(3), [(0, 1, 2), (2, 1, 0)]), "overlap"),
        (lambda: Navmesh.from_triangles([(0, 0, 0), (1, 0, 0), (0, 0, 1)], [(0, 1, 2)]), "Z is up"),
    ],
)
def test_bad_meshes(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_picture_shows_the_floor_and_the_path(world, tmp_path):
    mesh = Navmesh.from_polygon(ELL)
    path = mesh.find_path((0, 0, 0), (4, 4, 0))
    mesh.save_picture(tmp_path / "mesh.png", [path])
    colours = {colour for _, colour in Image.open(tmp_path / "mesh.png").convert("RGB").getcolors(10**6)}
    assert (255, 0, 0) in colours
    assert len(mesh.draw(world, [path])) == len(ELL) + 2


def locked(world, mesh, **options):
    bodies.ground(world)
    return bm.MovementAgent(world, (0.5, 0.5, 0), navmeshes=[mesh], lock_to_navmesh=True, **options)


@pytest.mark.sweep(0)
def test_the_lock_holds_against_input_and_a_pusher(world):
    mesh = Navmesh.from_polygon(ELL)
    agent = locked(world, mesh)
    agent.input = (0.1, 0.1)
    pusher = world.kinematic(bodies.box(world, (9, 0.2, 1), (2, 6, 0.6)))
    bm.MovingPlatform(pusher, [(2, -2, 0.6)], speed=1)
    visited_the_end = False
    for _ in range(2400):
        world.step()
        assert mesh.closest_point(agent.position)[:2] == pytest.approx(agent.position[:2], abs=1e-9)
        visited_the_end |= agent.position[0] > 3.99
    assert visited_the_end


def test_the_lock_follows_teleports_and_swapped_meshes(world):
    agent = locked(world, Navmesh.from_polygon(ELL))
    far, raised = Navmesh.from_polygon(np.add(ELL, 10)), Navmesh.from_polygon(np.add(ELL, 20), z=2)
    bodies.box(world, (9, 9, 2), (22, 22, 1))
    meshes = agent.navmeshes
    for change, expected in [
        (lambda: agent.teleport((2, -5, 0)), (2, 0, 0)),
        (lambda: meshes.__setitem__(0, far), (10, 10, 0)),
        (lambda: setattr(agent, "navmesh_to_lock_to", raised), (20, 20, 2)),
    ]:
        change()
        world.step()
        assert agent.position == pytest.approx(expected, abs=1e-3)


def test_a_locked_agent_crosses_between_meshes_and_jumps(world):
    agent = locked(world, Navmesh.from_polygon(shapely.box(0, 0, 2, 1)))
    agent.navmeshes += [
        Navmesh.from_polygon(shapely.box(2, 0, 4, 1)),
        Navmesh.from_polygon(shapely.box(4, 0, 9, 1), z=1.5),
    ]
    agent.input = (0.3, 0)
    world.run(2)
    agent.impulse = (0, 0, 5)
    world.run(0.5)
    assert agent.position == pytest.approx((4, 0.5, 1.27), abs=0.02)


def test_a_mesh_attached_to_a_moving_deck(world):
    deck = bodies.deck(world, (8, 2, 0.2))
    mesh = bm.bake_navmesh(world, [deck]).attached_to(deck)
    agent = bm.MovementAgent(world, (-3, 0, 0), navmesh_to_lock_to=mesh, lock_to_navmesh=True)
    motions.play(deck, lambda t: bm.CFrame((3 * t, 0, 0)))
    agent.input = (1.5 / (40 / 3), 0)
    world.run_until(lambda: readings.on_deck(deck, agent.body_id)[0] >= 3, 9)
    assert world.time == pytest.approx(4, abs=0.03)
    world.run(2)
    assert 3.6 < readings.on_deck(deck, agent.body_id)[0] < 3.76
    deck.teleport(bm.CFrame.angles(0, 0, math.pi / 2) + (0, 50, 1))
    assert mesh.find_path((0, 48, 5), (0.2, 52, 5)) == pytest.approx(
        np.array([(0, 48, 1.1), (0.2, 52, 1.1)]), abs=1e-3
    )


def arrives(world, mesh, start, goal):
    """Whether there is a path. If there is one, an agent must be able to walk it."""
    path = mesh.find_path(start, goal)
    if path is None:
        return False
    assert path[[0, -1]] == pytest.approx(np.array([start, goal]), abs=0.06)
    agent = bm.MovementAgent(world, start)
    mover = bm.AgentMover(agent, speed=3)
    mover.follow(path)
    world.run_until(lambda: not mover.is_moving(), 30)
    assert agent.position == pytest.approx(goal, abs=0.1)
    return True


def corridor(world):
    bodies.box(world, (12, 3, 1), (0, 0, -0.5))


@pytest.mark.parametrize(
    ("size", "at", "passable"),
    [
        ((0.01, 3, 2), (0.03, 0, 1), False),  # a thin wall
        ((0.01, 3, 0.3), (0.03, 0, 0.15), False),
        ((0.01, 3, 1), (0.03, 0, 1.3), False),  # one that hangs
        ((0.01, 2.1, 2), (0.03, 0.45, 1), True),  # with a 0.9 m door
        ((0.01, 2.6, 2), (0.03, 0.2, 1), False),  # with a 0.4 m door
        ((2, 3, 0.2), (0, 0, 0.1), True),  # a step
        ((2, 3, 0.3), (0, 0, 0.15), False),
        ((2, 3, 0.2), (0, 0, 1.2), True),  # a ceiling
        ((2, 3, 0.2), (0, 0, 1.0), False),
    ],
)
def test_baking_obstacles(world, size, at, passable):
    corridor(world)
    bodies.box(world, size, at)
    assert arrives(world, bm.bake_navmesh(world), (-4, 0, 0), (4, 0, 0)) == passable


@pytest.mark.parametrize(("degrees", "passable"), [(20, True), (44, True), (50, False)])
def test_baking_ramps(world, degrees, passable):
    corridor(world)
    frame = bm.CFrame.angles(0, -math.radians(degrees), 0)
    bodies.box(world, (3, 3, 0.2), frame * (1.5, 0, -0.1), orientation=frame.quaternion)
    x, _, z = frame * (3, 0, 0)
    bodies.box(world, (2, 3, 0.2), (x + 1, 0, z - 0.1))
    assert arrives(world, bm.bake_navmesh(world), (-4, 0, 0), (x + 1, 0, z)) == passable


@pytest.mark.parametrize("yaw", [0, 0.6])
def test_baking_stairs_to_a_floor_overhead(world, yaw):
    frame = bm.CFrame.angles(0, 0, yaw)
    blocks = [((12, 6, 1), (0, 0, -0.5)), ((10, 2, 0.2), (0, 1, 1.9)), ((2, 2, 0.2), (4, -1, 1.9))]
    blocks += [((0.3, 2, 0.2 * i), (0.3 * i - 0.15, -1, 0.1 * i)) for i in range(1, 11)]
    for size, at in blocks:
        bodies.box(world, size, frame * at, orientation=frame.quaternion)
    assert arrives(world, bm.bake_navmesh(world), frame * (-3, 1, 0), frame * (-3, 1, 2))


def test_baking_a_concave_mesh(world):
    x, y = np.meshgrid(np.arange(13.0), np.arange(13.0), indexing="ij")
    vertices = np.column_stack([x.ravel(), y.ravel(), (4.0 * ((x == 6) & (y < 9)) + 0.1 * y).ravel()])
    indices = [i + d for i in range(13 * 12) if i % 13 < 12 for d in (0, 13, 14, 0, 14, 1)]
    shape = p.createCollisionShape(
        p.GEOM_MESH, vertices=vertices, indices=indices, physicsClientId=world.client
    )
    bodies.body(world, shape, (0, 0, 0), 0, 1)
    mesh = bm.bake_navmesh(world)
    assert mesh.find_path((2, 2, 0.2), (10, 2, 0.2))[:, 1].max() > 9
    assert arrives(world, mesh, (2, 2, 0.2), (10, 2, 0.2))


@pytest.mark.sweep(1)
@pytest.mark.parametrize("endless", [False, True])
def test_a_bake_keeps_its_radius_and_sees_only_what_is_fixed(world, endless):
    if endless:
        bodies.body(
            world, p.createCollisionShape(p.GEOM_PLANE, physicsClientId=world.client), (0, 0, 0), 0, 1
        )
    else:
        world.load_urdf("plane.urdf")
    bodies.box(world, (2, 2, 3), (0, 0, 1.5))
    bodies.crate(world, (5, 0, 0.2))
    bodies.deck(world, (2, 2, 0.2), (-5, 0, 0))  # flush with the ground
    mesh = bm.bake_navmesh(world)
    assert 0.25 <= np.abs(mesh.closest_point((0.9, 0, 0)) - (1, 0, 0)).max() <= 0.35
    for point in [(5, 0, 0), (-5, 0, 0), (10, 10, 0)]:
        assert mesh.closest_point(point) == pytest.approx(point, abs=1e-3)
    assert bm.bake_navmesh(world, bounds=((30, 30), (33, 33))).closest_point((0, 0, 0))[0] > 30


def test_bakes_that_are_refused(world):
    with pytest.raises(ValueError, match="no fixed bodies"):
        bm.bake_navmesh(world)
    bodies.box(world, (0.3, 0.3, 1), (0, 0, 0))
    with pytest.raises(bm.BulletMoversError, match="no floor"):
        bm.bake_navmesh(world)
    with pytest.raises(ValueError, match="limit is 4,000,000"):
        bm.bake_navmesh(world, cell_size=1e-5)


def test_max_snap():
    mesh = bm.Navmesh.from_polygon([(0, 0), (4, 0), (4, 4), (0, 4)])
    assert mesh.find_path((1, 1, 0), (5, 1, 0), max_snap=1)[-1] == pytest.approx((4, 1, 0))
    assert mesh.find_path((1, 1, 0), (5, 1, 0), max_snap=0.9) is None
    assert mesh.find_path((1, 1, 1), (3, 1, 0), max_snap=0.9) is None


def test_a_slanting_floor_bakes_to_few_triangles_that_keep_their_clearance(world):
    frame = bm.CFrame.angles(0, 0, 0.5)
    bodies.box(world, (12, 12, 1), (0, 0, -0.5), orientation=frame.quaternion)
    mesh = bm.bake_navmesh(world)
    furthest = np.abs([frame.point_to_object_space(vertex)[:2] for vertex in mesh.vertices]).max(axis=1)
    assert len(mesh.triangles) < 100
    assert 5.5 < furthest.min() < furthest.max() < 5.76


def thin_bar(world, kind, size, pose):
    if kind == "box":
        return bodies.box(world, size, pose.position, orientation=pose.quaternion)
    corners = list(itertools.product(*((-side / 2, side / 2) for side in size)))
    faces = ConvexHull(corners).simplices.ravel().tolist()
    shape = p.createCollisionShape(p.GEOM_MESH, vertices=corners, indices=faces, physicsClientId=world.client)
    return bodies.body(world, shape, pose.position, 0, 1, orientation=pose.quaternion)


@pytest.mark.sweep(4)
@pytest.mark.parametrize("seed", range(24))
def test_a_handrail_and_a_pole_are_seen_wherever_they_lie_on_the_grid(world, seed):
    random, kind = np.random.default_rng(seed), ("box", "triangles")[seed % 2]
    floor = bm.CFrame.angles(0, 0.3 * (seed % 3 == 0), 0)
    bodies.box(world, (8, 8, 1), floor * (0, 0, -0.5), orientation=floor.quaternion)
    x, y = random.uniform(0, 0.1, 2)
    rail = floor * bm.CFrame((x, y, random.uniform(0.5, 0.8))) * bm.CFrame.angles(0, 0, 0.4 * (seed % 4 > 1))
    thin_bar(world, kind, (0.01, 3, 0.01), rail)
    thin_bar(world, kind, (0.01, 0.01, 4), bm.CFrame((x - 2, y, 1)))
    thin_bar(world, kind, (0.01, 3, 0.01), floor * bm.CFrame((x + 2, 0, 1.1)))  # over an agent's head
    mesh = bm.bake_navmesh(world)
    walkable = shapely.union_all(shapely.polygons(mesh.vertices[mesh.triangles][:, :, :2]))
    assert (
        0.22 < walkable.distance(shapely.LineString([(rail * (0, end, 0))[:2] for end in (-1.5, 1.5)])) < 0.45
    )
    assert 0.245 < walkable.distance(shapely.Point(x - 2, y)) < 0.45
    assert walkable.contains(shapely.LineString([(1.5, 0), (3, 0)]))
