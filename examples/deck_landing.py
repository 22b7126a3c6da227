"""A drone lands on a ship's deck, by following the velocity and acceleration of its landing spot."""

import math

import numpy as np
import pybullet as p

import bulletmovers as bm

MASS, SPOT = 2.0, (-2, 0.5, 0.15)  # kg; and where the drone's centre is to be, in the deck's axes


def voyage(t: float) -> bm.CFrame:
    turned = bm.CFrame.angles(0, 0, 0.1 * t) * bm.CFrame((0, -30, 0.4 * math.sin(1.1 * t))) + (0, 30, 0)
    return turned * bm.CFrame.from_orientation(0.08 * math.sin(0.9 * t), 0.05 * math.sin(1.3 * t), 0)


class Pilot(bm.Controller):
    """Hovers over the spot, lower and lower, and cuts its thrust when it touches."""

    def __init__(self, deck: bm.KinematicBody, drone: int) -> None:
        super().__init__(deck.world, phase="act")
        self.deck, self.drone, self.height, self.touchdown_speed = deck, drone, 3.0, math.nan

    def tick(self, dt: float) -> None:
        deck, world = self.deck, self.deck.world
        self.height = self.height - (0.6 * self.height + 0.06) * dt
        goal = deck.get_pivot() * SPOT + (0, 0, self.height)
        position = world.get_pivot(self.drone).position
        closing = deck.velocity_at(position) - p.getBaseVelocity(self.drone, world.client)[0]
        if self.drone in deck.riders():
            self.touchdown_speed = float(np.linalg.norm(closing))
            self.sleep()
            return
        wanted = deck.acceleration_at(position) + 6 * closing + 9 * (goal - position)
        p.applyExternalForce(
            self.drone, -1, MASS * (wanted - world.gravity), position, p.WORLD_FRAME, world.client
        )


with bm.World() as world:
    deck = world.kinematic(world.add_box((8, 4, 0.2), (0, 0, 0), mass=0))
    bm.Playback(deck, voyage)
    drone = world.add_box((0.4, 0.4, 0.1), (-6, -3, 5), mass=MASS)
    pilot, imu = Pilot(deck, drone), bm.Imu(bm.Attachment(world, drone, (0, 0, 0)))
    world.run(15)

    miss = np.linalg.norm(deck.get_pivot().point_to_object_space(world.get_pivot(drone).position) - SPOT)
    speed = np.linalg.norm(deck.velocity)
    print(f"it touched down at {pilot.touchdown_speed:.2f} m/s on a deck that makes {speed:.1f} m/s")
    print(f"it stands {100 * miss:.1f} cm from the spot, and its IMU reads {imu.acceleration.round(2)} m/s^2")
    assert pilot.touchdown_speed < 0.15
    assert miss < 0.03
