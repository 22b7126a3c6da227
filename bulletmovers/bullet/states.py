"""Saving and restoring the engine's own state: poses, velocities and contacts."""

from __future__ import annotations

import contextlib
import weakref

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.bullet.client import Client
from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.core.pose import NO_TWIST

_FAR = 1e4  # m; clear of any scene


class StateSlots:
    """Who has each of a client's state ids. The engine gives them out again after resetSimulation."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._leases: dict[int, int] = {}
        self._count = 0

    def save(self) -> tuple[int, int]:
        """A new state's id, and the number of its lease."""
        state_id = int(p.saveState(self._client.id))
        self._leases[state_id] = self._count = self._count + 1
        return state_id, self._count

    def holds(self, state_id: int, lease: int) -> bool:
        return self._leases.get(state_id) == lease

    def free(self, state_id: int, lease: int) -> None:
        if self.holds(state_id, lease):
            del self._leases[state_id]
            if self._client.is_open():
                p.removeState(state_id, self._client.id)


class EngineState:
    """The engine at one moment. It is freed when this object is dropped."""

    def __init__(self, client: int, slots: StateSlots, body_ids: list[int]) -> None:
        self._client, self._slots, self._body_ids = client, slots, body_ids
        self._maximal = {
            body_id: (bodies.centre(client, body_id), bodies.velocity(client, body_id))
            for body_id in body_ids
            if bodies.is_maximal(client, body_id)
        }
        self._slot = slots.save()
        weakref.finalize(self, slots.free, *self._slot).atexit = False

    def exists(self) -> bool:
        return self._slots.holds(*self._slot)

    def restore_with_contacts(self) -> None:
        """Keeps the anchors' grip, but what follows may differ from the first run in its last digits."""
        self._restore()
        p.performCollisionDetection(self._client)  # or rays and overlap queries would use the old boxes
        self._restore()  # that has changed the contacts

    def restore_exactly(self) -> None:
        """Whatever has happened since, what follows is the same to the bit. Contacts are found anew."""
        self._prepare()
        self._restore()
        # Dropping a body's contacts, as anchors and welds do, renumbers it in the broadphase, and the solver
        # goes by those numbers. Dropping all, in order, is repeatable. It also brings the boxes up to date.
        for body_id in self._body_ids:
            bodies.drop_contacts(self._client, body_id)

    def _restore(self) -> None:
        if not self._maximal:
            p.restoreState(self._slot[0], physicsClientId=self._client)
            return
        # The engine looks for these by their broadphase numbers. It complains, but restores all else.
        with silenced(STDOUT), contextlib.suppress(p.error):
            p.restoreState(self._slot[0], physicsClientId=self._client)
        for body_id, (frame, twist) in self._maximal.items():
            bodies.place_moving(self._client, body_id, frame, twist)

    def _prepare(self) -> None:
        """Reset what the saved state leaves out, by a step that the restore then undoes."""
        client, ids = self._client, self._body_ids
        sleepers = [i for i in ids if bodies.velocity(client, i) == NO_TWIST and bodies.total_mass(client, i)]
        for body_id in sleepers:
            bodies.wake(client, body_id)  # a woken body sits out one step
        for number, (body_id, (frame, _)) in enumerate(self._maximal.items(), 1):
            # Only a step turns such a body's inertia tensor, so it takes one alone, turned as it was saved.
            bodies.place(client, body_id, ((0.0, 0.0, number * _FAR), frame[1]))
            bodies.drop_contacts(client, body_id)  # one straight above it would last, as a deep overlap
            bodies.wake(client, body_id)
        if sleepers or self._maximal:
            p.stepSimulation(client)
        for body_id in ids:
            bodies.wake(client, body_id)  # restarts its countdown to sleep
