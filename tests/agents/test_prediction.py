"""A correction keeps what the game did between inputs, and with a world state corrects the rest too."""

import json
import math

import numpy as np
import pybullet as p
import pytest
from lossy_network import Link
from scenes import bodies, readings

import bulletmovers as bm


class Counter(bm.Controller, portable=True):
    def __init__(self, world):
        self.rate, self.total = 0, 0
        super().__init__(world)

    def tick(self, dt):
        self.total += self.rate

    def get_state(self):
        return [self.rate, self.total]

    def set_state(self, state):
        self.rate, self.total = state


class Game:
    def __init__(self, world):
        self.world = world
        bodies.ground(world)
        self.cabin, self.door = (
            bodies.deck(world, (2, 2, 0.2), (5, 0, 0.3)),
            bodies.deck(world, (1, 1, 1), (9, 0, 2)),
        )
        self.lift = bm.MovingPlatform(self.cabin, [(5, 0, 0.2), (5, 0, 3.2)], mode="call")
        self.spinner = bm.Spinner(bodies.deck(world, (1, 1, 1), (13, 0, 2)), (0, 0, 1))
        self.crate, self.counter = bodies.crate(world, (0, 5, 0.2)), Counter(world)
        self.other = bm.AgentMover(bm.MovementAgent(world, (0, -5, 0)))
        self.agent = bm.MovementAgent(world, (0, 0, 0))
        self.predictor, self.made = bm.Predictor(self.agent), []

    def spawn(self):
        self.made.append(self.world.add_box((0.2, 0.2, 0.2), (3, 3, 1)))

    def spawn_lift(self):
        bm.MovingPlatform(bodies.deck(self.world, (1, 1, 1), (0, 9, 2)), [(4, 9, 2)])

    def follow_and_reuse_the_list(self):
        self.other.follow(iter(path := [np.array([2.0, -5, 0])]))
        path[0][0] = -9


DEEDS = {
    "call": lambda g: g.lift.go_to(1),
    "call and pause": lambda g: (g.lift.go_to(1), g.lift.pause()),
    "option": lambda g: setattr(g.spinner, "angular_velocity", (0, 0, -2)),
    "destroy": lambda g: g.spinner.destroy(),
    "follow": Game.follow_and_reuse_the_list,
    "npc jumps": lambda g: setattr(g.other.agent, "impulse", (0, 0, 9)),
    "pivot_to": lambda g: g.door.pivot_to((9, 0.01, 1.5)),
    "teleport": lambda g: g.door.teleport((9, 3, 1.5)),
    "trapdoor": lambda g: g.world.set_collision(0, g.crate, False),
    "kick": lambda g: p.resetBaseVelocity(g.crate, (0, 0, 5), physicsClientId=g.world.client),
    "attribute": lambda g: setattr(g.counter, "rate", 3),
    "spawn": Game.spawn,
    "spawn a lift": Game.spawn_lift,
    "spawn an agent": lambda g: setattr(bm.MovementAgent(g.world, (3, -3, 0)), "input", (0.1, 0)),
    "remove": lambda g: p.removeBody(g.crate, g.world.client),
    "replace": lambda g: (p.removeBody(g.crate, g.world.client), g.spawn()),
    "new mover": lambda g: bm.Playback(g.door, lambda t: (9, 2 + t, 2)),
    "new driver": lambda g: bm.DirectlyTo(g.world, (9, -5, 0), vehicle=g.other),
    "new weld": lambda g: (g.lift.go_to(1), bm.Weld(g.world, g.cabin, g.crate)),
    "adopt": lambda g: g.world.kinematic(g.crate).teleport((0, 5, 3)),
    "release": lambda g: g.cabin.release(),
}


@pytest.mark.sweep(1)
@pytest.mark.parametrize("later", [0, 3], ids=["just now", "earlier"])
@pytest.mark.parametrize("deed", DEEDS)
def test_a_correction_changes_only_the_player(deed, later):
    """One twin is corrected twice, by 0.2 m in all. All else must be as in the twin that is not."""
    with bm.World() as first, bm.World() as second:
        game, twin = Game(first), Game(second)
        states = []
        for each in (twin, game):
            states.clear()
            for frame in range(3 + later):
                each.predictor.apply((0.1, 0))
                states.append(each.agent.get_state())
                if frame == 2:
                    DEEDS[deed](each)
        for number in (0, 1):
            states[number]["position"][1] += 0.1 * (number + 1)
            assert game.predictor.reconcile(number, states[number]) == pytest.approx(0.1, abs=1e-6)
        for each in (twin, game):
            for _ in range(30):
                each.predictor.apply((0, 0))
        assert first.time == pytest.approx(second.time)
        assert game.counter.total == twin.counter.total
        assert game.agent.position - twin.agent.position == pytest.approx((0, 0.2, 0), abs=1e-6)
        ids = {p.getBodyUniqueId(i, first.client) for i in range(p.getNumBodies(first.client))}
        for i in ids - {game.agent.body_id}:
            assert readings.pose(first, i).is_close(readings.pose(second, i), 0.001), i


def test_a_handlers_orders_are_not_given_twice(world):
    game = Game(world)
    game.other.arrived.connect(lambda reached: game.lift.go_to(1))
    bm.Zone(world, (1, 1, 1), (1, 0, 0.5)).entered.connect(lambda body_id: game.lift.go_to(0))
    game.other.follow([(9, -5, 0)])
    game.predictor.apply((0.2, 0))
    state = game.agent.get_state()
    game.other.stop()
    for _ in range(10):
        game.predictor.apply((0.2, 0))
    calls = game.lift.calls
    state["position"][1] += 0.1
    game.predictor.reconcile(0, state)
    assert game.lift.calls == calls == [1, 0]


def level(world):
    deck = bodies.deck(world, (8, 8, 0.2))
    lift = bm.MovingPlatform(deck, [(0, 0, -0.1), (3, 0, 2)], speed=2, mode="call")
    bm.MovingPlatform(bodies.deck(world, (2, 2, 0.2), (0, 9, 0)), [(3, 9, 0), (0, 9, 0)], dwell=0.5)
    bodies.crate(world, (2, 2, 0.2)), bodies.crate(world, (0, 9, 0.2))
    return lift, bm.MovementAgent(world, (0, 0, 0))


@pytest.mark.sweep(1)
@pytest.mark.parametrize("late", [False, True], ids=["another player calls the lift", "it joins late"])
def test_a_client_ends_where_the_server_does(late):
    with bm.World() as server, bm.World() as client:
        (lift, real), (_, player) = level(server), level(client)
        if late:
            lift.go_to(1)
            server.run(1.3)
            client.set_state(json.loads(json.dumps(server.get_state())))
        predictor, up, down, expected, inputs = bm.Predictor(player), Link(1), Link(2), 0, 130
        for frame in range(inputs + 30):
            now = frame / 60
            if frame < inputs:
                predictor.apply((0.1 * math.sin(4 * now), 0))
            up.send(now, predictor.pending)
            for number, given, _ in (command for commands in up.receive(now) for command in commands):
                if number == expected:
                    if number == 40 and not late:
                        lift.go_to(1)
                    real.input, expected = given, expected + 1
                    server.step(4)
                    if number % 10 == 0:
                        down.send(now, (number, real.get_state(), server.get_state()))
            for number, state, world_state in down.receive(now):
                predictor.reconcile(number, state, world_state=world_state)
        assert client.time == pytest.approx(server.time)
        assert readings.position(server, 0)[2] > 0.4
        for i in range(5):
            assert math.dist(readings.position(client, i), readings.position(server, i)) < 0.001


def test_a_world_state_from_before_a_spawn_still_fits():
    with bm.World() as server, bm.World() as client:
        (lift, real), (_, player) = level(server), level(client)
        predictor = bm.Predictor(player)
        predictor.apply((0, 0))
        spark = client.add_box((0.1, 0.1, 0.1), (20, 0, 0))
        predictor.apply((0, 0))
        lift.go_to(1)
        server.step(4)
        where, state = readings.position(client, spark), server.get_state()
        with pytest.raises(ValueError, match=r"world_state\['time'\] is refused: .* got nan"):
            predictor.reconcile(0, real.get_state(), world_state=state | {"time": math.nan})
        predictor.reconcile(0, real.get_state(), world_state=state)
        server.step(4)
        assert readings.position(client, spark) == pytest.approx(where)
        assert readings.position(client, 0) == pytest.approx(readings.position(server, 0))


def test_an_order_is_given_again_on_top_of_the_servers_state():
    """A comparison of states would put back the client's calls, and miss an order that changed nothing."""
    with bm.World() as server, bm.World() as client:
        theirs, ours = Game(server), Game(client)
        ours.predictor.apply((0, 0))
        ours.lift.go_to(0)
        ours.other.stop()
        ours.predictor.apply((0, 0))
        theirs.lift.go_to(1)
        theirs.other.follow([(9, -5, 0)])
        server.step(4)
        ours.predictor.reconcile(0, theirs.agent.get_state(), world_state=server.get_state())
        assert (ours.lift.calls, ours.other.is_moving()) == ([1, 0], False)


def test_a_correction_gives_no_rule_of_a_removed_body_to_a_new_one_with_its_id(world):
    game = Game(world)
    world.set_collision(0, game.crate, False)
    game.predictor.apply((0, 0))
    state = game.agent.get_state()
    DEEDS["replace"](game)
    game.predictor.apply((0, 0))
    state["position"][1] += 0.1
    game.predictor.reconcile(0, state)
    world.run(1)
    assert game.made == [game.crate]
    assert readings.position(world, game.crate)[2] == pytest.approx(0.1, abs=0.001)
