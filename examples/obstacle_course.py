"""A small platformer level: checkpoints, a button for a door, a one-way lift, and a saved game."""

import json
from collections.abc import Callable

import bulletmovers as bm

Point = tuple[float, float, float]


class Progress(bm.Controller, portable=True):
    """The game's own state. A portable controller is saved and loaded with the world."""

    def __init__(self, world: bm.World) -> None:
        super().__init__(world)
        self.checkpoint = [0.0, 0.0, 0.0]

    def get_state(self) -> list[float]:
        return self.checkpoint

    def set_state(self, state: list[float]) -> None:
        self.checkpoint = state


class Level:
    """All that is in the level is made here, so that any process can build it and load a saved game."""

    def __init__(self, world: bm.World) -> None:
        self.world, self.progress = world, Progress(world)
        self.player = bm.MovementAgent(world, (0, 0, 0), air_friction=0, air_control=0)
        for size, at in (
            ((8, 3, 1), (3, 0, -0.5)),
            ((7, 3, 1), (12.5, 0, -0.5)),
            ((4, 3, 0.2), (17, 0, 3.9)),
        ):
            world.add_box(size, at, mass=0)  # a yard, a second one past a pit, and a ledge

        for place in ((5.5, 0, 0), (10.5, 0, 0), (17, 0, 4)):
            self.trigger((1, 3, 2), place, lambda place=place: self.reach(place))
        self.trigger((40, 9, 2), (8, 0, -5), self.respawn)

        door = world.kinematic(world.add_box((0.2, 3, 2), (4, 0, 1)))
        self.door = bm.MovingPlatform(door, [(4, 0, 1), (4, 0, 3)], mode="call", max_acceleration=4)
        self.trigger((0.6, 0.6, 0.1), (2, 1, 0), lambda: self.door.go_to(1))

        self.lift = world.kinematic(world.add_box((2, 2, 0.2), (14, 0, 1.4)))
        self.lift.one_way = True  # the player jumps up through it
        low, high = (14, 0, 1.4), (14, 0, 3.9)
        bm.Playback(self.lift, bm.Keyframes({0: low, 3: low, 6: high, 8: high, 11: low}), loop=True)

    def trigger(self, size: Point, place: Point, action: Callable[[], None]) -> None:
        """Call `action` whenever the player enters a box."""
        zone = bm.Zone(self.world, size, place)
        zone.entered.connect(lambda body_id: body_id == self.player.body_id and action())

    def reach(self, place: Point) -> None:
        if list(place) != self.progress.checkpoint:
            self.progress.checkpoint = list(place)
            self.say(f"checkpoint at {place}")

    def respawn(self) -> None:
        self.say("fell, and goes back to the checkpoint")
        self.player.teleport(self.progress.checkpoint)

    def say(self, text: str) -> None:
        print(f"{self.world.time:5.1f} s  {text}")

    def walk_to(self, x: float, y: float = 0) -> None:
        """Stand in for the player's hands. A real game would set `player.input` on each frame."""
        hands = bm.AgentMover(self.player, speed=3)
        hands.follow([(x, y, 0)])
        self.wait_for(lambda: not hands.is_moving() or self.player.position[2] < -1)
        hands.destroy()

    def jump(self, forward: float, up: float) -> None:
        self.player.impulse = (forward, 0, up)
        self.world.run(0.1)
        self.wait_for(lambda: self.player.ground is not None)

    def wait_for(self, condition: Callable[[], bool]) -> None:
        assert self.world.run_until(condition, timeout=20)


with bm.World() as world:
    level = Level(world)
    level.walk_to(2, 1)
    level.wait_for(lambda: level.door.current_stop == 1)
    level.say("the door is open")
    level.walk_to(8)  # into the pit
    level.wait_for(lambda: level.player.ground is not None)
    level.walk_to(6.8)
    level.jump(4, 4)
    level.walk_to(14)
    level.wait_for(lambda: max(level.lift.forecast(t).position[2] for t in (0, 1)) < 1.41)
    level.jump(0, 6)
    assert level.player.ground == level.lift.id
    saved = json.dumps(world.get_state())
    level.say(f"on the lift; saved {len(saved):,} bytes")

with bm.World() as world:  # this could be another process, on another day
    level = Level(world)
    world.set_state(json.loads(saved))
    level.say(f"loaded, with the checkpoint at {level.progress.checkpoint}")
    level.wait_for(lambda: level.player.position[2] > 3.99)
    level.walk_to(17)
    assert level.progress.checkpoint == [17, 0, 4]
