"""Every robot in pybullet_data goes through all that looks at shapes, in a process that may crash."""

import subprocess
import sys
from pathlib import Path

import pybullet_data
import pytest

DATA = Path(pybullet_data.getDataPath())
FILES = [*DATA.glob("mjcf/*.xml"), *(f for f in DATA.rglob("*.urdf") if b"<joint" in f.read_bytes())]
ROBOTS = sorted(str(file.relative_to(DATA)) for file in FILES)
SHARES = 8

SCRIPT = """
import contextlib, sys, warnings
import pybullet as p, pybullet_data, bulletmovers as bm
from bulletmovers.testing import measure_ride

warnings.simplefilter("ignore")
refusals = lambda: contextlib.suppress(ValueError, bm.BulletMoversError)
for name in sys.argv[1:]:
    print(name, file=sys.stderr, flush=True)
    with bm.World() as world:
        client, load = world.client, p.loadMJCF if name.endswith(".xml") else p.loadURDF
        try:
            loaded = load(f"{pybullet_data.getDataPath()}/{name}", physicsClientId=client)
        except p.error:
            continue
        *floors, robot = loaded if isinstance(loaded, tuple) else [loaded]
        for floor in floors:
            p.removeBody(floor, client)
        links = range(-1, p.getNumJoints(robot, client))
        boxes = [p.getAABB(robot, link, client) for link in links]
        bottom = max(-9, min([low[2] for low, high in boxes if low != high] or [0]))
        deck = world.kinematic(world.add_box((6, 6, 0.2), (0, 0, bottom - 0.1), mass=0))
        zone = bm.Zone(world, (3, 3, 3), (0, 0, 0))
        bm.MovementAgent(world, (2.5, 2.5, bottom))
        world.run(0.3)
        assert "ant.xml" not in name or world.run_until(lambda: robot in deck.riders(), 1)
        bm.MovingPlatform(deck, [(3, 0, bottom - 0.1)])
        with bm.record(world, "run.gif", fps=10, size=(32, 20)), refusals():
            measure_ride(deck, robot, 0.1)
        deck.riders(), deck.teleport((0, 0, bottom - 0.1)), world.restore(world.snapshot())
        world.set_collision(deck, robot, True)
        world.set_state(world.get_state())
        for feature in (
            lambda: bm.Load.of(deck, robot),
            lambda: bm.Vehicle(world, robot).destroy(),
            lambda: bm.Weld(world, deck, robot).destroy(),
            lambda: world.kinematic(robot).riders(),
            lambda: bm.bake_navmesh(world, cell_size=0.5),
        ):
            with refusals():
                feature()
        world.step()
"""


@pytest.mark.sweep(0)
@pytest.mark.parametrize("share", range(SHARES))
def test_no_robot_crashes_the_process(share, tmp_path):
    command = [sys.executable, "-c", SCRIPT, *ROBOTS[share::SHARES]]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stderr[-2000:]
