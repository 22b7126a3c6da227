"""Snapshots of the engine and of every controller, for exact replays."""

from __future__ import annotations

import weakref
from collections.abc import Collection
from typing import TYPE_CHECKING, NoReturn

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import ZERO

if TYPE_CHECKING:
    from bulletmovers.engine.kinematic import KinematicBody
    from bulletmovers.engine.world import World


class Snapshot:
    """A moment of one world, for its `restore`. It frees its engine state when it is dropped."""

    def __init__(self, world: World, *, exact: bool = True) -> None:
        """An `exact` one replays to the bit, and for that has the engine find all contacts anew.

        Any other leaves the run as it would have been, which matters when one is taken every few ticks.
        """
        self._world, self._exact = world, exact
        self._bodies = _identities(world.client)
        self._decks = _live_decks(world)
        self._controllers = tuple(world._schedule.controllers)
        self._clock = world._clock, world._dt, world._steps
        books = world._schedule, world._decks, world._riders, world._jumps, world._crushes
        owners = *books, *self._decks, *self._controllers
        self._states = [(part, part._save()) for owner in owners for part in (owner, *owner._parts())]
        self._state_id = int(p.saveState(world.client))
        # The engine reuses state ids after resetSimulation, so an old snapshot must not free a new one's.
        self._lease = world._leases[self._state_id] = object()
        weakref.finalize(self, _free, world, self._state_id, self._lease).atexit = False
        if exact:
            self._apply()  # only a run that starts from a restore is the same as later ones

    @property
    def time(self) -> float:
        """The world's time when it was taken."""
        return self._clock[0][0]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a snapshot lives in its world's engine, and cannot be copied or pickled")

    def _restore(self) -> None:
        world = self._world
        now = _identities(world.client)
        if now != self._bodies:
            changed = sorted({body_id for body_id, _ in now.items() ^ self._bodies.items()})
            raise BulletMoversError(f"cannot restore: the bodies {changed} came or went since the snapshot")
        changes = set(self._controllers) ^ world._schedule.controllers.keys() | (
            set(self._decks) ^ set(_live_decks(world))
        )
        if changes:
            kinds = ", ".join(sorted({type(part).__name__ for part in changes}))
            raise BulletMoversError(f"cannot restore: a {kinds} came or went since the snapshot")
        if world._leases.get(self._state_id) is not self._lease:
            raise BulletMoversError("cannot restore: the simulation was reset since the snapshot")
        self._apply()

    def _apply(self) -> None:
        world, client = self._world, self._world.client
        if self._exact:
            _wake_all(client, self._bodies)
        for controller in self._controllers:
            controller._unload()
        world._clock, world._dt, world._steps = self._clock
        for part, state in self._states:
            part._load(state)
        if self._exact:
            # Dropping a body's contacts, as anchors and welds do, renumbers it in the broadphase. That
            # reorders the solver and orphans its saved contacts. Dropping all, in order, is repeatable.
            for body_id in self._bodies:
                for link in bodies.links(client, body_id):
                    bodies.drop_contacts(client, body_id, link)
        p.restoreState(self._state_id, physicsClientId=client)


def _wake_all(client: int, ids: Collection[int]) -> None:
    """Who sleeps is not in the engine's saved state, so every replay starts with all awake."""
    sleepers = [i for i in ids if bodies.velocity(client, i) == (ZERO, ZERO) and bodies.total_mass(client, i)]
    for body_id in sleepers:
        bodies.wake(client, body_id)
    if sleepers:
        p.stepSimulation(client)  # a woken body sits out one step; the restore undoes this one
    for body_id in ids:
        bodies.wake(client, body_id)  # restarts its countdown to sleep


def _identities(client: int) -> dict[int, bodies.Token]:
    return {body_id: bodies.token(client, body_id) for body_id in bodies.all_ids(client)}


def _live_decks(world: World) -> tuple[KinematicBody, ...]:
    return tuple(filter(None, map(world._decks.find, world._decks.by_id)))


def _free(world: World, state_id: int, lease: object) -> None:
    if world._leases.get(state_id) is lease:
        del world._leases[state_id]
        if world._is_open():
            p.removeState(state_id, world.client)
