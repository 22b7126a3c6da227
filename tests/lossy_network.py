"""A network like that of examples/prediction.py, for the tests of prediction."""

import heapq
import json
import random


class Link:
    """One direction of a network: 100 ms of delay, jitter that reorders, and 10% loss."""

    def __init__(self, seed):
        self.random, self.flying = random.Random(seed), []

    def send(self, now, message):
        if self.random.random() > 0.1:
            heapq.heappush(self.flying, (now + self.random.uniform(0.08, 0.12), json.dumps(message)))

    def receive(self, now):
        while self.flying and self.flying[0][0] <= now:
            yield json.loads(heapq.heappop(self.flying)[1])
