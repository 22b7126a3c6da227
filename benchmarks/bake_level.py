"""Bake a level from an OBJ file whose Y is up, and have an agent walk random paths in it."""

import argparse
import math
import statistics
import time

import numpy as np
import pybullet as p

import bulletmovers as bm

SPEED = 3.0  # m/s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("level", help="an OBJ file")
    parser.add_argument("--walks", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", help="save the mesh and the paths to this file")
    options = parser.parse_args()

    with bm.World() as world:
        shape = p.createCollisionShape(
            p.GEOM_MESH, fileName=options.level, flags=p.GEOM_FORCE_CONCAVE_TRIMESH
        )
        p.createMultiBody(0, shape, baseOrientation=bm.CFrame.angles(math.pi / 2, 0, 0).quaternion)
        start = time.perf_counter()
        mesh = bm.bake_navmesh(world)
        print(f"baked {len(mesh.triangles):,} triangles in {time.perf_counter() - start:.1f} s")

        corners = mesh.vertices[mesh.triangles]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        rng, paths, queries = np.random.default_rng(options.seed), [], []
        while len(paths) < options.walks:
            ends = rng.choice(corners, 2, p=areas / areas.sum()).mean(axis=1)
            start = time.perf_counter()
            path = mesh.find_path(*ends)
            if path is not None:
                paths.append(path)
                queries.append(time.perf_counter() - start)
        print(f"median query {1000 * statistics.median(queries):.1f} ms")
        if options.picture:
            mesh.save_picture(options.picture, paths)

        agent, arrived = bm.MovementAgent(world, (0, 0, 0)), 0
        mover = bm.AgentMover(agent, speed=SPEED)
        for path in paths:
            agent.teleport(path[0] + (0, 0, 0.1))
            mover.follow(path)
            world.run_until(lambda: not mover.is_moving(), timeout=600)
            world.run(0.3)
            if np.linalg.norm(agent.position - path[-1]) < 0.3:
                arrived += 1
            else:
                print(f"ended at {agent.position.round(2)} on the way to {path[-1].round(2)}")
        print(f"{arrived} of {len(paths)} walks arrived")


if __name__ == "__main__":
    main()
