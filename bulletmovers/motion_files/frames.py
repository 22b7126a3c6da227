"""Named frames, as ROS has them: keeping to one pair, and following a chain of transforms."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from bulletmovers.core.checks import Array
from bulletmovers.motion_files.options import Options
from bulletmovers.motion_files.samples import Series, resampled

Edge: TypeAlias = tuple[str, str]
"""A parent frame and its child."""

_STILL = 1e-9  # a transform whose numbers all change by less does not move
_LISTED = 40  # frames in a message
_BODY = re.compile("base|body|chassis", re.IGNORECASE)  # in the name of a vehicle's own frame
_ON_A_BODY = re.compile(f"{_BODY.pattern}|link", re.IGNORECASE)


def one_pair(edges: Sequence[Edge], given: Options, holder: str) -> NDArray[np.bool_]:
    """Return which rows have the one pair of frames that is meant.

    Args:
        edges: the parent and the child of each row. A name may be empty.
        given: its `reference` picks a parent, and its `frame` a child.
        holder: what has the rows, for errors.
    """
    keep = np.full(len(edges), True)
    for side, option, problem in ((1, "frame", "of several frames"), (0, "reference", "in several frames")):
        names, chosen = np.array([edge[side].lstrip("/") for edge in edges]), getattr(given, option)
        present = sorted(set(names[keep].tolist()) - {""})
        choices = " or ".join(f'{option}="{name}"' for name in present[:_LISTED])
        if chosen is None and len(present) > 1:
            raise ValueError(f"{holder} mixes samples {problem}; give {choices}")
        if chosen is not None:
            if chosen.lstrip("/") not in present:
                advice = f"give {choices}" if present else f"leave out {option}="
                raise ValueError(f"{holder} has no {option} {chosen!r}; {advice}")
            keep &= names == chosen.lstrip("/")
    return keep


def convention_of(edge: Edge, given: Options, *, is_sensor: bool = False) -> str | None:
    """Return the axes that were given, or else those that the parent's name states, or a sensor's own."""
    match = re.search(r"(?:\b|_)(ned|frd|optical)(?:\b|_)", edge[is_sensor].lower())
    if given.convention is not None or match is None:
        return given.convention
    if match[1] == "optical" and not is_sensor:
        raise ValueError(
            f"its poses are in a camera's frame, {edge[0]}, which does not say which way is up; "
            'give convention="camera" if the camera was level and still, or convention="nwu" if Z is up'
        )
    return "camera" if match[1] == "optical" else "ned"


class FrameTree:
    """The frames of `/tf` and `/tf_static`.

    Args:
        transforms: the poses of each child in its parent, as they were recorded.
        checked: returns those of one edge in order, or raises. Only the edges that are used go through it.
    """

    def __init__(self, transforms: Mapping[Edge, Series], checked: Callable[[Edge], Series]) -> None:
        self._transforms, self._checked = transforms, checked
        self._parents: defaultdict[str, list[str]] = defaultdict(list)
        for parent, child in transforms:
            self._parents[child].append(parent)
        self.frames = sorted({frame for edge in transforms for frame in edge})
        self.moving = [edge for edge, each in transforms.items() if np.ptp(each.values, 0).max() > _STILL]
        carried = {child for _, child in self.moving if not _is_odom(child)}
        in_world = [edge for edge in self.moving if not (_ON_A_BODY.search(edge[0]) or edge[0] in carried)]
        self.vehicles = [child for _, child in in_world if child in carried]
        """The frames that move in the world. Joints do not count, nor do the jumps of `odom` in a map."""

    def mounting(self, frame: str) -> Array | None:
        """Return the matrix that turns a sensor's axes into its vehicle's, if fixed transforms join them."""
        turn, line = Rotation.identity(), self._ancestors(frame, list(filter(_BODY.search, self.frames)))
        for edge in zip(line[1:], line, strict=False):
            turn = Rotation.from_quat(self._checked(edge).values[-1, 3:]) * turn
        return turn.as_matrix() if _BODY.search(line[-1]) else None

    def chain(self, frame: str | None, reference: str | None) -> tuple[Edge, Series]:
        """Return the poses of one frame in another, at the times of the fastest transform between them."""
        frame = self._only_mover() if frame is None else self._known(frame)
        if reference is None:
            above = self._ancestors(frame, ())
            reference = next((name for name in above[1:] if _is_odom(name)), above[-1])
        steps = self._steps(frame, reference := self._known(reference))
        timed = [edge for edge, _ in steps if edge in self.moving]
        timed = timed or [edge for edge, _ in steps if len(self._transforms[edge].times) > 1][:1]
        if not timed:
            raise ValueError(f"{frame} does not move in {reference}; {self._listing()}")
        series = {edge: self._checked(edge) for edge, _ in steps}
        times, sampled = resampled([series[edge] for edge in timed])
        position, turn = np.zeros((len(times), 3)), Rotation.identity(len(times))
        for edge, upward in steps:  # from the frame outward
            poses = sampled[timed.index(edge)] if edge in timed else series[edge].values[-1]
            shift, rotation = poses[..., :3], Rotation.from_quat(poses[..., 3:])
            if upward:
                position, turn = rotation.apply(position) + shift, rotation * turn
            else:
                position, turn = rotation.inv().apply(position - shift), rotation.inv() * turn
        return (reference, frame), Series(times, np.hstack([position, turn.as_quat()]))

    def _steps(self, frame: str, reference: str) -> list[tuple[Edge, bool]]:
        """Return the transforms from one frame to another, each with whether it leads to its parent."""
        up = self._ancestors(frame, [reference])
        down = self._ancestors(reference, up)
        if down[-1] not in up:
            raise ValueError(f"no chain of transforms joins {frame} to {reference}; {self._listing()}")
        up = up[: up.index(down[-1]) + 1]
        steps = [((up[i + 1], up[i]), True) for i in range(len(up) - 1)]
        return steps + [((down[i + 1], down[i]), False) for i in reversed(range(len(down) - 1))]

    def _ancestors(self, frame: str, ends: Collection[str]) -> list[str]:
        """Return a frame and those above it, up to the root or to one of `ends`."""
        line = [frame]
        while line[-1] not in ends and (parents := self._parents.get(line[-1])):
            if len(parents) > 1:
                raise ValueError(f"{line[-1]} has poses in several frames at once: {', '.join(parents)}")
            if parents[0] in line:
                raise ValueError(f"its transforms go in a circle: {', '.join([*line, parents[0]])}")
            line.append(parents[0])
        return line

    def _only_mover(self) -> str:
        if len(self.vehicles) != 1:
            raise ValueError(f"give frame= for the frame that carries the load; {self._listing()}")
        return self.vehicles[0]

    def _known(self, name: str) -> str:
        if name.lstrip("/") not in self.frames:
            raise ValueError(f"it has no frame {name!r}; {self._listing()}")
        return name.lstrip("/")

    def _listing(self) -> str:
        moving = [f"{child} (in {parent})" for parent, child in self.moving]
        fixed = sorted(set(self.frames) - {child for _, child in self.moving})
        moves, stays = (", ".join(names[:_LISTED]) or "none" for names in (moving, fixed))
        return f"frames that move: {moves}; frames that are fixed to their parent or have none: {stays}"


def _is_odom(frame: str) -> bool:
    return "odom" in frame.rpartition("/")[2].lower()
