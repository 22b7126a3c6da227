"""A client predicts its agent on a moving platform, over a link with delay, loss and reordering."""

import heapq
import json
import math
import random
from collections.abc import Iterator
from typing import Any

import bulletmovers as bm


class Link:
    """One direction of a network: about 100 ms of delay, and 10% loss."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.flying: list[tuple[float, str]] = []

    def send(self, now: float, message: Any) -> None:
        if self.random.random() > 0.1:
            heapq.heappush(self.flying, (now + self.random.uniform(0.08, 0.12), json.dumps(message)))

    def receive(self, now: float) -> Iterator[Any]:
        while self.flying and self.flying[0][0] <= now:
            yield json.loads(heapq.heappop(self.flying)[1])


def build(world: bm.World) -> bm.MovementAgent:
    deck = world.kinematic(world.add_box((8, 8, 0.2), (0, 0, -0.1)))
    bm.MovingPlatform(deck, [(5, 0, 1), (0, 0, 0)], speed=2)
    return bm.MovementAgent(world, (0, 0, 0))


with bm.World() as server, bm.World() as client:
    real, predictor = build(server), bm.Predictor(build(client))
    up, down, expected, corrections = Link(1), Link(2), 0, []
    for frame in range(240):
        now = frame / 60
        predictor.apply((0.1 * math.sin(2 * now), 0))
        up.send(now, predictor.pending)

        for commands in up.receive(now):  # the server runs each input once, in order
            for number, given, impulse in commands:
                if number == expected:
                    real.input = given
                    real.impulse = (0, 15, 0) if number == 120 else impulse  # a shove that only it sees
                    server.step(4)
                    down.send(now, (number, real.get_state()))
                    expected += 1

        for number, state in down.receive(now):
            if moved := predictor.reconcile(number, state):
                corrections.append(moved)
                print(f"{now:.2f} s: corrected by {moved:.3f} m")
    assert math.isclose(sum(corrections), 0.5, abs_tol=0.001)
