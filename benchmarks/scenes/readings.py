"""Poses, slips and signals, read with raw PyBullet calls so as not to take the library's word for them."""

import numpy as np
import pybullet as p

import bulletmovers as bm

G = 9.81
DT = 1 / 240


def pose(world, body_id):
    return bm.CFrame(*p.getBasePositionAndOrientation(body_id, physicsClientId=world.client))


def link_pose(world, body_id, link):
    """The link's centre-of-mass frame."""
    return bm.CFrame(*p.getLinkState(body_id, link, 0, 1, world.client)[:2])


def position(world, body_id):
    return pose(world, body_id).position


def velocity(world, body_id):
    return np.array(p.getBaseVelocity(body_id, physicsClientId=world.client)[0])


def mass(world, body_id):
    return p.getDynamicsInfo(body_id, -1, physicsClientId=world.client)[0]


def on_deck(deck, body_id):
    """Where a body is in the deck's axes."""
    return pose(deck.world, deck.id).point_to_object_space(position(deck.world, body_id))


def max_slip(deck, riders, seconds, every=8):
    """Run, and return the furthest that any rider gets from its place on the deck."""
    starts = [on_deck(deck, rider) for rider in riders]
    worst = 0.0
    for _ in range(round(seconds / deck.world.time_step / every)):
        deck.world.step(every)
        for rider, start in zip(riders, starts, strict=True):
            worst = max(worst, np.linalg.norm(on_deck(deck, rider) - start))
    return worst


def track(world, body_id, ticks):
    """The body's position now and after each tick."""
    points = [position(world, body_id)]
    for _ in range(ticks):
        world.step()
        points.append(position(world, body_id))
    return np.array(points)


def peak(points, order):
    """The greatest speed (order 1) or acceleration (order 2) along a track."""
    return np.linalg.norm(np.diff(points, order, axis=0), axis=1).max() / DT**order


def record(signal):
    """A list that gathers what the signal fires: single arguments bare, others as tuples."""
    calls = []
    signal.connect(lambda *args: calls.append(args[0] if len(args) == 1 else args))
    return calls


def boom(*args):
    raise ZeroDivisionError("from a handler")
