"""A level to play in PyBullet's window. Reach the gold block by a ferry, a turntable and a lift.

W, A, S and D walk, the space bar jumps, the left and right arrows turn the camera, and Q quits.
"""

import math
import time
from collections.abc import Callable

import numpy as np
import pybullet as p

import bulletmovers as bm

SHORTEST, LONGEST = 1 / 120, 0.1  # s of a frame; if the window is slower still, so is the game
WALK, JUMP, TURN = 0.225, 4.5, 120  # the input that settles at 3 m/s; m/s; and degrees a second
GRASS, BLUE, GOLD = (0.45, 0.65, 0.4, 1), (0.25, 0.5, 0.8, 1), (0.95, 0.75, 0.1, 1)
Point = tuple[float, float, float]


class Game:
    def __init__(self, world: bm.World) -> None:
        self.world, self.checkpoint, self.yaw = world, (0, 0, 0), -90.0
        self.player = bm.MovementAgent(world, self.checkpoint)
        for place in ((0, 0, 0), (11, 0, 0), (20, 0, 0)):
            self.block((4, 4, 1), place, GRASS)
            self.on_entering((2, 4, 2), place, lambda place=place: self.reach(place))
        ferry = world.kinematic(self.block((2, 2, 0.2), (3, 0, 0), BLUE))
        bm.MovingPlatform(ferry, [(3, 0, -0.1), (8, 0, -0.1)], speed=2, dwell=1.5)
        bm.Spinner(world.kinematic(self.block((4.6, 1.2, 0.2), (15.5, 0, 0), BLUE)), (0, 0, 0.5))
        lift = world.kinematic(self.block((2, 2, 0.2), (23, 0, 0), BLUE))
        bm.MovingPlatform(lift, [(23, 0, -0.1), (23, 0, 2.9)], speed=1.5, dwell=1.5)
        self.block((2, 2, 1), (25, 0, 3), GOLD)
        self.on_entering((1, 2, 2), (25, 0, 4), lambda: self.say("you made it"))
        self.on_entering((200, 200, 2), (0, 0, -7), self.respawn)

    def block(self, size: Point, top: Point, colour: tuple[float, ...]) -> int:
        body_id = self.world.add_box(size, np.subtract(top, (0, 0, size[2] / 2)), mass=0)
        p.changeVisualShape(body_id, -1, rgbaColor=colour, physicsClientId=self.world.client)
        return body_id

    def on_entering(self, size: Point, place: Point, action: Callable[[], None]) -> None:
        zone = bm.Zone(self.world, size, place)
        zone.entered.connect(lambda body_id: body_id == self.player.body_id and action())

    def reach(self, place: Point) -> None:
        if place != self.checkpoint:
            self.checkpoint = place
            self.say(f"checkpoint at {place}")

    def respawn(self) -> None:
        self.say("you fell")
        self.player.teleport(self.checkpoint)

    def say(self, text: str) -> None:
        print(f"{self.world.time:5.1f} s  {text}", flush=True)

    def frame(self, seconds: float) -> bool:
        """Obey the keys, move the camera, and run for a frame. Returns whether to go on."""
        keys, player = p.getKeyboardEvents(self.world.client), self.player

        def axis(more: int, less: int) -> int:
            return (keys.get(more, 0) & p.KEY_IS_DOWN) - (keys.get(less, 0) & p.KEY_IS_DOWN)

        self.yaw += TURN * seconds * axis(p.B3G_LEFT_ARROW, p.B3G_RIGHT_ARROW)
        way = np.array([axis(ord("d"), ord("a")), axis(ord("w"), ord("s")), 0])  # as the camera sees it
        way = bm.CFrame.angles(0, 0, math.radians(self.yaw)) * way
        player.input = WALK * way[:2] / max(1, np.linalg.norm(way))
        if keys.get(p.B3G_SPACE, 0) & p.KEY_WAS_TRIGGERED and player.ground is not None:
            player.impulse = (0, 0, JUMP)
        p.resetDebugVisualizerCamera(4, self.yaw, -25, player.position + (0, 0, 1), self.world.client)
        self.world.step(round(seconds / self.world.time_step))
        return ord("q") not in keys


with bm.World(gui=True) as world:
    game = Game(world)
    print(__doc__, flush=True)
    seconds, start = 0.0, time.perf_counter()
    try:
        while game.frame(min(seconds, LONGEST)):
            time.sleep(max(0.0, start + SHORTEST - time.perf_counter()))
            seconds, start = (now := time.perf_counter()) - start, now
    except (p.error, bm.BulletMoversError):
        if p.isConnected(world.client):  # or the window was just closed
            raise
