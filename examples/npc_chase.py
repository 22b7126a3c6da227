"""An NPC's velocity callback follows `find_path` round a wall, to a target that moves."""

import numpy as np

import bulletmovers as bm

with bm.World() as world:
    world.add_box((12, 12, 1), (0, 0, -0.5), mass=0)
    world.add_box((0.2, 8, 2), (0, 0, 1), mass=0)
    mesh = bm.bake_navmesh(world)
    quarry = bm.CFrameMover(bm.Pivot(bm.CFrame((4, -4, 0))), speed=1, world=world)
    quarry.follow([(4, 4, 0)])

    def chase(agent: bm.MovementAgent, velocity: np.ndarray, input: np.ndarray, dt: float) -> np.ndarray:
        path = mesh.find_path(agent.position, quarry.get_position())
        for corner in () if path is None else path[1:]:
            offset = (corner - agent.position)[:2]
            if np.linalg.norm(offset) > 0.05:
                return 2.5 * offset / np.linalg.norm(offset)
        return np.zeros(2)

    npc = bm.MovementAgent(
        world, (-4, 0, 0), custom_velocity_callback=chase, navmeshes=[mesh], lock_to_navmesh=True
    )
    assert world.run_until(lambda: np.linalg.norm(npc.position - quarry.get_position()) < 0.3, timeout=20)
    print(f"caught it at {npc.position.round(1)} after {world.time:.1f} s")
