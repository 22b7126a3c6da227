"""A Panda picks parts that keep arriving round a bend, on the move, and drops them into a chute."""

import math
from collections.abc import Iterator

import numpy as np
import pybullet as p

import bulletmovers as bm

HAND, FINGERS, SIDE = 11, (9, 10), 0.04  # the links of the Panda's grasp point and fingers, and a part's size
READY, CHUTE = np.array([0.5, -0.2, 0.15]), np.array([0.25, 0.45, 0.2])


class Cell:
    def __init__(self, world: bm.World) -> None:
        self.world, self.client, self.random = world, world.client, np.random.default_rng(0)
        self.belt = bm.Conveyor(
            world, [(1.3, -0.7, 0), (0.5, -0.7, 0), (0.5, 0.3, 0)], width=0.25, speed=0.15
        )
        self.arm = world.load_urdf("franka_panda/panda.urdf", useFixedBase=True)
        for joint, angle in enumerate((-0.3, 0.2, 0, -2.2, 0, 2.4, 0.5)):
            p.resetJointState(self.arm, joint, angle, 0, self.client)
        self.reach = bm.Zone(world, (0.25, 0.1, 0.05), (0.5, -0.25, 0.035))
        self.parts: list[int] = []
        self.fed = self.picked = self.missed = 0
        script = self.work()
        world.heartbeat.connect(lambda dt: next(script))
        world.stepped.connect(self.feed_and_clear)

    def feed_and_clear(self, dt: float) -> None:
        """Put a part on the belt every four seconds, and remove those that have dropped."""
        if self.world.time > 4 * self.fed:
            part, start = self.world.add_box((SIDE,) * 3, (0, 0, 9), mass=0.1), self.belt.bodies[0]
            lane, turn = self.random.uniform(-0.05, 0.05), self.random.uniform(-0.4, 0.4)
            pose = self.belt.pose_at(0.05) * (bm.CFrame.angles(0, 0, turn) + (0, lane, SIDE / 2))
            start.place(part, start.get_pivot().to_object_space(pose))
            self.parts.append(part)
            self.fed += 1
        x, _, z = self.world.get_pivot(self.parts[0]).position
        if z < -0.3:
            p.removeBody(self.parts.pop(0), self.client)
            self.picked, self.missed = self.picked + int(x < 0.35), self.missed + int(x >= 0.35)

    def work(self) -> Iterator[None]:
        """The arm's program. It yields once for each tick."""
        while True:
            while not (waiting := [i for i in self.reach.bodies() if i in self.parts]):
                yield self.aim(READY, 0, grip=False)
            for share in np.linspace(0, 1, 290):  # come down on it as it moves, and close at the end
                pose, lead = self.world.get_pivot(waiting[0]), (0, 0.04 * self.belt.speed, 0)
                place, yaw = pose.position + lead, math.remainder(pose.to_orientation()[2], math.pi / 2)
                above = place + (READY - place) * max(0, 1 - 3 * share) * (1, 1, 0)
                yield self.aim(above + (0, 0, 0.13 * np.clip(1.6 - 2.4 * share, 0, 1)), yaw, share > 0.75)
            top = place + (0, 0, 0.18)
            for start, end, grip in (
                (place, top, True),
                (top, CHUTE, True),
                (CHUTE, CHUTE, False),
                (CHUTE, READY, False),
            ):
                for share in 0.5 - 0.5 * np.cos(np.linspace(0, math.pi, 120)):
                    yield self.aim(start + share * (end - start), yaw, grip)

    def aim(self, point: np.ndarray, yaw: float, grip: bool) -> None:
        down = bm.CFrame.from_orientation(math.pi, 0, yaw).quaternion
        angles = p.calculateInverseKinematics(self.arm, HAND, point, down, physicsClientId=self.client)
        p.setJointMotorControlArray(
            self.arm,
            [*range(7), *FINGERS],
            p.POSITION_CONTROL,
            targetPositions=[*angles[:7], *[0.0 if grip else 0.04] * 2],
            forces=[*[87] * 7, 10, 10],
            physicsClientId=self.client,
        )


if __name__ == "__main__":
    with bm.World() as world:
        cell = Cell(world)
        world.run(25)
        assert cell.picked >= 4 and not cell.missed
        print(f"\nthe arm picked {cell.picked} parts off the moving belt, and missed none")
