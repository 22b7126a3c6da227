"""A Gymnasium environment: a husky must stay on a deck that shuttles and turns, and make for its middle."""

from typing import Any

import gymnasium as gym
import numpy as np
import pybullet as p
from gymnasium.utils.env_checker import check_env

import bulletmovers as bm

WHEELS = (2, 3, 4, 5)  # left, right, left, right


class DeckEnv(gym.Env):
    """Sees its pose on the deck (x, y, cos, sin), and sets the speeds of its left and right wheels."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-10, 10, (4,))
        self.action_space = gym.spaces.Box(-1, 1, (2,))
        self.world = bm.World()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        world, random = self.world, self.np_random.uniform
        world.clear_controllers()
        p.resetSimulation(world.client)
        p.setGravity(0, 0, -9.81, world.client)  # resetSimulation forgets it
        self.deck = world.kinematic(world.load_urdf("turntable.urdf"))
        start = bm.CFrame.angles(0, 0, random(-3, 3)) + (*random(-0.8, 0.8, 2), 0.1)
        self.robot = world.load_urdf("husky/husky.urdf", start)
        stops = [bm.CFrame.angles(0, 0, random(-3, 3)) + random(-3, 3, 3) for _ in range(3)]
        bm.MovingPlatform(self.deck, stops, max_acceleration=2)
        self.steps = 0
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        rates = 8 * np.tile(action, 2)
        p.setJointMotorControlArray(
            self.robot, WHEELS, p.VELOCITY_CONTROL, targetVelocities=rates, physicsClientId=self.world.client
        )
        self.world.step(12)
        self.steps += 1
        seen = self.observe()
        distance = float(np.hypot(*seen[:2]))
        return seen, 1 - distance / 2, distance > 2, self.steps >= 400, {}

    def observe(self) -> np.ndarray:
        pose = self.deck.get_pivot().to_object_space(self.world.get_pivot(self.robot))
        return np.array([*pose.position[:2], *pose.look_vector[:2]], dtype=np.float32)

    def close(self) -> None:
        self.world.close()


if __name__ == "__main__":
    with DeckEnv() as env:
        check_env(env, skip_render_check=True)
    envs = gym.vector.AsyncVectorEnv([DeckEnv] * 2)
    start, _ = envs.reset(seed=0)
    for _ in range(60):
        parked, *_ = envs.step(np.zeros((2, 2)))
    assert np.abs(parked - start).max() < 0.01
    fell = np.zeros(2, bool)
    for _ in range(80):
        fell |= envs.step(np.ones((2, 2)))[2]
    envs.close()
    assert fell.all()
    print("\nparked, the robots ride; at full speed, they drive off")
