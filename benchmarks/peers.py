"""A tick of 1,000 decks: the library, a plain Python loop over the bodies, and pybullet-fleet's batch
controller.

All move the same boxes round the same squares, and take turns tick by tick. pybullet-fleet needs numpy<2, so
run this in a venv of its own: python3 -m venv fleet && fleet/bin/pip install pybullet-fleet "numpy<2" .
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_fleet as fleet
from pybullet_fleet.agent_manager import AgentManager
from pybullet_fleet.types import CollisionMode
from tick import build, square

import bulletmovers as bm

DT, SPEED = 1 / 240, 1.5
Routes = list[list[tuple[float, float, float]]]
DECK = """<robot name="deck"><link name="deck">
<inertial><mass value="0"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><geometry><box size="2 2 0.2"/></geometry></collision></link></robot>"""


def ours(count: int) -> tuple[Callable[[], object], Routes]:
    world = bm.World()
    decks = [world.kinematic(body_id) for body_id in build(world, count, crates=False)]
    routes = [square(deck, number) for number, deck in enumerate(decks)]
    for deck, route in zip(decks, routes, strict=True):
        bm.MovingPlatform(deck, route, speed=SPEED)
    return world.step, routes


def python_loop(routes: Routes) -> Callable[[], object]:
    """The loop that one writes first, with small numpy arrays and a pose reset for each body.

    It is not tuned.
    """
    world = bm.World()
    ids, client = build(world, len(routes), crates=False), world.client
    stops, goals = np.array(routes), [0] * len(routes)

    def step() -> None:
        for body_id in ids:
            position, orientation = p.getBasePositionAndOrientation(body_id, physicsClientId=client)
            offset = stops[body_id, goals[body_id]] - np.array(position)
            distance = np.linalg.norm(offset)
            if distance < SPEED * DT:
                goals[body_id] = (goals[body_id] + 1) % 4
            else:
                moved = position + offset / distance * SPEED * DT
                p.resetBasePositionAndOrientation(body_id, moved, orientation, physicsClientId=client)
        p.stepSimulation(client)

    return step


def batch(routes: Routes, urdf: Path, *, physics: bool, checks: bool) -> Callable[[], object]:
    """Set up as in its own scale demo. `checks` are its collision checks, which are on by default."""
    quiet = {
        "gui": False,
        "monitor": False,
        "enable_monitor_gui": False,
        "enable_floor": False,
        "log_level": "error",
    }
    frequency = None if checks else 0
    sim = fleet.MultiRobotSimulationCore(
        fleet.SimulationParams(
            target_rtf=0, timestep=DT, physics=physics, collision_check_frequency=frequency, **quiet
        )
    )
    manager = AgentManager(sim_core=sim, fleet_controller={"type": "batch_omni"})
    agents = manager.spawn_objects_batch(
        [
            fleet.AgentSpawnParams(
                urdf_path=str(urdf),
                mass=0.0,
                initial_pose=fleet.Pose.from_xyz(*route[-1]),
                collision_mode=CollisionMode.NORMAL_3D if checks else CollisionMode.DISABLED,
                controller={"type": "omni", "max_linear_vel": SPEED, "max_linear_accel": 1.0},
            )
            for route in routes
        ]
    )
    for agent, route in zip(agents, routes, strict=True):
        agent.set_path([fleet.Pose.from_xyz(*point) for point in route])
    for _ in range(60):
        sim.step_once()
    assert p.getBasePositionAndOrientation(agents[0].body_id, sim.client)[0][0] > 0.02, (
        "the fleet is not moving"
    )
    return sim.step_once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--ticks", type=int, default=600)
    options = parser.parse_args()
    step, routes = ours(options.count)
    with tempfile.TemporaryDirectory() as folder:
        urdf = Path(folder, "deck.urdf")
        urdf.write_text(DECK)
        steps = {
            "bulletmovers": step,
            "a Python loop over the bodies": python_loop(routes),
            "pybullet-fleet, physics on": batch(routes, urdf, physics=True, checks=True),
            "pybullet-fleet, physics off (its default)": batch(routes, urdf, physics=False, checks=True),
            "pybullet-fleet, physics on, collision checks off": batch(
                routes, urdf, physics=True, checks=False
            ),
            "pybullet-fleet, both off": batch(routes, urdf, physics=False, checks=False),
        }
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(options.ticks):
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            times[name].append(time.perf_counter() - start)
    print("| Driver | Tick (ms) | Against ours |\n|---|--:|--:|")
    for name, taken in times.items():
        ratio = sum(taken) / sum(times["bulletmovers"])
        print(f"| {name} | {1000 * statistics.mean(taken):.1f} | {ratio:.1f} |")


if __name__ == "__main__":
    main()
