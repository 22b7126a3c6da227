"""A Gymnasium environment: an A1 must keep its feet on a moving ship, in a new sea each episode."""

from typing import Any

import gymnasium as gym
import numpy as np
import pybullet as p
from gymnasium.utils.env_checker import check_env

import bulletmovers as bm

STANCE = np.tile([0.0, 0.8, -1.6], 4)  # rad, at the hip, thigh and knee of each leg
STEPS, TICKS = 300, 8  # in an episode, and in a step


class DeckEnv(gym.Env):
    """Sees its velocities over the deck, the gravity that it feels, its feet's loads and its joints.

    It acts by shifting the targets of its twelve joints.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 240 // TICKS}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(-100, 100, (25,))
        self.action_space = gym.spaces.Box(-1, 1, (12,))
        self.world = bm.World()
        self.robot, client = self.world.load_urdf("a1/a1.urdf", (0, 0, 1)), self.world.client
        joints = [p.getJointInfo(self.robot, i, client) for i in range(p.getNumJoints(self.robot, client))]
        self.joints = [joint[0] for joint in joints if joint[2] == p.JOINT_REVOLUTE]
        self.feet = [joint[0] for joint in joints if joint[12].endswith(b"toe")]
        for joint, angle in zip(self.joints, STANCE, strict=True):
            p.resetJointState(self.robot, joint, angle, 0, client)
        self.deck = self.world.kinematic(self.world.add_box((12, 6, 0.2), (0, 0, 0)))
        self.start = self.world.snapshot()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        random, self.steps = self.np_random, 0
        self.world.restore(self.start)  # which also ends the last episode's Playback
        heading, waves = random.uniform(0, 2 * np.pi), int(random.integers(2**31))
        sea = bm.Oscillation.sea(1.5, 8, ship=(30, 8, 2), heading=heading, seed=waves)
        bm.Playback(self.deck, lambda t: sea(t + 20) + (5 * t, 0, 0))  # past its fade, and at 5 m/s
        self.deck.place(self.robot, bm.CFrame.angles(0, 0, random.uniform(-3, 3)) + (0, 0, 0.4))
        return self.observe()[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        p.setJointMotorControlArray(
            self.robot,
            self.joints,
            p.POSITION_CONTROL,
            targetPositions=STANCE + 0.8 * action,
            forces=[33.5] * 12,
            physicsClientId=self.world.client,
        )
        self.world.step(TICKS)
        self.steps += 1
        seen, pose = self.observe()
        fell = bool(pose.up_vector[2] < 0.7 or pose.position[2] < 0.22)
        return seen, 1 - float(np.hypot(*pose.position[:2])), fell, self.steps >= STEPS, {}

    def observe(self) -> tuple[np.ndarray, bm.CFrame]:
        """Return the observation, in the robot's own axes, and its pose on the deck."""
        state = self.deck.state_of(self.robot)
        own = map(state.pose.vector_to_object_space, (state.velocity, state.angular_velocity, state.gravity))
        loads = [state.forces[foot][2] / 100 if foot in state.forces else 0 for foot in self.feet]
        angles = [joint[0] for joint in p.getJointStates(self.robot, self.joints, self.world.client)]
        return np.concatenate([*own, loads, angles], dtype=np.float32), state.pose

    def render(self) -> np.ndarray | None:
        return bm.render(self.world, follow=self.robot) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self.world.close()


def episode(env: DeckEnv, seed: int) -> np.ndarray:
    """Return the observations of a robot that just stands for two seconds."""
    return np.array([env.reset(seed=seed)[0], *(env.step(np.zeros(12))[0] for _ in range(60))])


if __name__ == "__main__":
    with DeckEnv("rgb_array") as env:
        check_env(env)
        first, other, again = (episode(env, seed) for seed in (1, 2, 1))
        assert (first == again).all() and (first != other).any()
    envs = gym.vector.AsyncVectorEnv([DeckEnv] * 2)
    envs.reset(seed=0)
    for _ in range(STEPS):
        seen, rewards, fell, *_ = envs.step(np.zeros((2, 12)))
        assert not fell.any() and (rewards > 0.9).all()
    envs.close()
    assert (seen[:, 9:13] > 0).all()
    print(f"\nboth robots kept their feet for {STEPS * TICKS / 240:g} s, and a seed repeats to the last bit")
