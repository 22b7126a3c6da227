"""The parts of a take, grouped by mesh, so that a page needs one message for each group and frame."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.checks import Array
from bulletmovers.replay.actors import Actor, Part, rotated
from bulletmovers.replay.meshes import Mesh
from bulletmovers.replay.take import Take

_GAMMA = 2.2  # viser takes these colours to be linear
_ABSENT = 1e-6  # the scale of a slot that nobody uses; 0 would make a singular matrix


class Batch(NamedTuple):
    """Copies of one mesh. The arrays are by frame and slot; one that never changes has a single frame."""

    name: str
    mesh: Mesh
    opacity: float
    positions: NDArray[np.float32]
    wxyzs: NDArray[np.float32]
    scales: NDArray[np.float32]
    colours: NDArray[np.uint8]


def batches(take: Take, origin: Array) -> list[Batch]:
    groups: defaultdict[tuple[Mesh, float, bool], list[tuple[Actor, Part]]] = defaultdict(list)
    for actor in take.actors:
        still = len(actor.frames) == len(take.times) and not np.ptp(actor.poses, axis=0).any()
        for part in actor.parts:
            groups[part.mesh, round(part.colour[3], 1), still].append((actor, part))
    return [
        _batch(members, mesh, opacity, 1 if still else len(take.times), origin)
        for (mesh, opacity, still), members in groups.items()
    ]


def _batch(
    members: list[tuple[Actor, Part]], mesh: Mesh, opacity: float, frames: int, origin: Array
) -> Batch:
    slots = _slots([actor.frames for actor, _ in members])
    shape = frames, max(slots) + 1
    positions, scales = np.zeros((*shape, 3), np.float32), np.full((*shape, 3), _ABSENT, np.float32)
    wxyzs, colours = np.tile(np.array([1, 0, 0, 0], np.float32), (*shape, 1)), np.zeros((*shape, 3), np.uint8)
    for slot, (actor, part) in zip(slots, members, strict=True):
        there, poses = slice(actor.first, actor.frames.stop), actor.poses[:frames, part.track]
        positions[there, slot] = poses[:, :3] + rotated(poses[:, 3:], np.array(part.frame[0])) - origin
        x, y, z, w = part.frame[1]  # the product of each pose's quaternion and this one, with w first
        wxyzs[there, slot] = poses[:, 3:] @ [[-x, w, -z, y], [-y, z, w, -x], [-z, -y, x, w], [w, x, y, z]]
        scales[there, slot] = part.scale
        colours[there, slot] = np.round(255 * np.clip(part.colour[:3], 0, 1) ** _GAMMA)
    names = list(dict.fromkeys(actor.name for actor, _ in members))
    name = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    return Batch(name, mesh, opacity, positions, wxyzs, scales, colours)


def _slots(spans: list[range]) -> list[int]:
    """A slot for each span of frames, which come in order. A slot that is free is used again."""
    ends: list[int] = []
    slots, earliest = [], 0
    for span in spans:
        if not ends or earliest > span.start:
            slots.append(len(ends))
            ends.append(span.stop)
            earliest = span.stop if len(ends) == 1 else min(earliest, span.stop)
        else:
            slots.append(ends.index(earliest))
            ends[slots[-1]] = span.stop
            earliest = min(ends)
    return slots
