"""The crowd scenes of scenes/crowd_scenes.py, in seeded runs, beside RVO2 (`pip install --no-deps pyrvo`).

RVO2's agents have the same size and speed, no physics, and head along the same navmesh's shortest paths.

The walkers go at 1.4 m/s, and have a radius of 0.25 m. Reversals are the most times that anyone turned back
within 0.2 s.
"""

import argparse
import functools
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pyrvo
import shapely
from scenes import crowd_scenes

import bulletmovers as bm

LIMIT, STEP, RADIUS, SPEED = 120, 0.1, 0.25, 1.4


def peer(name: str, seed: int) -> float | None:
    """The seconds until all are within 0.3 m of their goals, or have been."""
    scene = crowd_scenes.SCENES[name](np.random.default_rng(seed))
    floor, walls = (shapely.union_all([shapely.box(*box) for box in boxes]) for boxes in scene[:2])
    free = shapely.orient_polygons(floor.difference(walls), exterior_cw=True)
    mesh, simulator = bm.Navmesh.from_polygon(free, agent_radius=RADIUS), pyrvo.RVOSimulator()
    simulator.set_time_step(STEP)
    simulator.set_agent_defaults(3.0, 10, 2.0, 0.5, RADIUS, SPEED)
    for ring in shapely.get_rings(free):
        simulator.add_obstacle([tuple(point) for point in ring.coords[:-1]])
    simulator.process_obstacles()
    for start, _ in scene.trips:
        simulator.add_agent(tuple(start))
    arrived = set()
    for step in range(round(LIMIT / STEP)):
        for i, (_, goal) in enumerate(scene.trips):
            place = np.array(simulator.get_agent_position(i).to_tuple())
            corners = mesh.find_path((*place, 0), (*goal, 0))[1:, :2] - place
            way = next((corner for corner in corners if np.hypot(*corner) > 0.1), corners[-1])
            left = np.linalg.norm(goal - place)
            simulator.set_agent_pref_velocity(
                i, tuple(way / max(np.hypot(*way), 1e-9) * min(SPEED, 5 * left))
            )
            arrived |= {i} if left < 0.3 else set()
        if len(arrived) == len(scene.trips):
            return step * STEP
        simulator.do_step()
    return None


def seconds(runs: list[crowd_scenes.Outcome]) -> list[float | None]:
    """The time of each run, or None if someone fell or did not arrive."""
    return [run.seconds if run.arrived == 1 and run.lowest > 0.6 else None for run in runs]


def span(times: list[float | None]) -> str:
    """The mean and the range."""
    done = [time for time in times if time is not None]
    jams = f"{len(times) - len(done)} jammed" if len(done) < len(times) else ""
    spread = f"{np.mean(done):.1f} ({min(done):.0f} to {max(done):.0f})" if done else ""
    return ", ".join(filter(None, [spread, jams]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    seeds = range(parser.parse_args().runs)
    print("| Scene | All arrived (s) | With no scatter (s) | Closest (m) | Most reversals | RVO2 (s) |")
    print("|---|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for name in crowd_scenes.SCENES:
            scattered, exact = (
                list(pool.map(functools.partial(crowd_scenes.run, name, scatter=scatter), seeds))
                for scatter in (True, False)
            )
            theirs = "-" if name == "huddle" else span(list(pool.map(peer, [name] * len(seeds), seeds)))
            ours, times = scattered + exact, f"{span(seconds(scattered))} | {span(seconds(exact))}"
            closest, jitter = min(run.closest for run in ours), max(run.jitter for run in ours)
            print(f"| {name.replace('_', '-')} | {times} | {closest:.2f} | {jitter} | {theirs} |", flush=True)
