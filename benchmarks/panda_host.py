"""A platform inside panda-gym, which owns its client and its loop. Needs `pip install panda-gym`."""

import gymnasium as gym
import numpy as np
import panda_gym  # noqa: F401 (it registers the environments)

import bulletmovers as bm

env = gym.make("PandaPush-v3")
sim = env.unwrapped.sim
client = sim.physics_client
world = bm.World.attach(client)
tray = world.kinematic(world.add_box((0.2, 0.2, 0.02), (0.1, -0.25, 0.05), mass=0))
platform = bm.MovingPlatform(tray, [(0.1, 0.25, 0.1), (0.1, -0.25, 0.05)], speed=0.3)
client.stepSimulation = world.tick()(client.stepSimulation)  # each of its steps is now a tick

for episode in range(3):
    env.reset(seed=episode)
    while platform.is_moving():  # load it at rest
        platform.pause()
        env.step(np.zeros(3))
    sim.set_base_pose("object", tray.get_pivot() * (0, 0, 0.03), np.array([0, 0, 0, 1]))
    platform.resume()
    start, slip = tray.get_pivot().position, 0.0
    for _ in range(45):
        observation, *_ = env.step(np.zeros(3))
        slip = max(slip, np.linalg.norm(observation["achieved_goal"] - tray.get_pivot() * (0, 0, 0.03)))
    travel = np.linalg.norm(tray.get_pivot().position - start)
    print(f"episode {episode}: the cube ended {travel:.2f} m away, and slipped {1000 * slip:.2f} mm")
env.close()
