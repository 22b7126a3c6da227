"""RideCase: a ride as plain data, from which a world can be built anywhere."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from bulletmovers.bullet.contacts import MOST_FRICTION
from bulletmovers.core import checks, migrations
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.pose import Vec
from bulletmovers.motion_files.accelerogram import Accelerogram
from bulletmovers.testing.solids import Solid, is_mesh

MOUNTS = ("auto", "recorded", "level")
SIDES = {"front": (0, 1.0), "back": (0, -1.0), "left": (1, 1.0), "right": (1, -1.0)}
"""The axis along which each wall lies from the load, and which way."""
USUAL_MASS = 5.0  # kg, of a box or a mesh
_USUAL_DECK = 6.0  # m each way
_MOST_LASHINGS, _MOST_BOXES = 100, 500
_AIR = 1.2  # kg/m³


@dataclass(frozen=True)
class Lashing:
    """A rope or a strap that ties the load of a RideCase to its deck.

    Args:
        deck_point: where it is tied to the deck, from the middle of the deck's top (m).
        load_point: where it is tied to the load, from the load's pivot (m). That is the centre of a box, and
            the origin of a file.
        pretension: the tension to which it is tightened before the ride (N). With 0 it is just taut.
        stiffness: the tension for each metre of stretch (N/m). None is the load's weight for each mm.
        strength: the tension past which it snaps (N). None is the case's `lashing_strength`.
    """

    deck_point: VectorLike
    load_point: VectorLike
    _: KW_ONLY
    pretension: float = 0.0
    stiffness: float | None = None
    strength: float | None = None

    def __post_init__(self) -> None:
        for name in ("deck_point", "load_point"):
            object.__setattr__(self, name, checks.vector(name, getattr(self, name)))
        checks.non_negative("pretension", self.pretension)
        checks.optional(checks.positive)("stiffness", self.stiffness)
        _check_strength(self.pretension, checks.optional(checks.positive)("strength", self.strength))


@dataclass(frozen=True)
class RideCase:
    """One load on one motion. It is immutable, and can be pickled if its motion can.

    Args:
        motion: the pose of the middle of the deck's top: a Trajectory, an Oscillation or a function of time.
            Or an Accelerogram, under which the deck stands still and gravity varies. Or a file that needs no
            options.
        rider: a URDF, by path or name, which rides with its joints locked. Or an STL or OBJ file in metres,
            which rides as its convex hull. None means a box.
        size: the box's full size (m).
        mass: the mass of the rider, or of each box (kg). None is a URDF's own, and otherwise 5.
        centre_of_mass: that of a box, from its middle, or of a mesh, in its file's axes (m). None is uniform.
        stack: how many boxes stand along X, along Y and on one another, up to 500 in all. The report is that
            of the one that moves most, which its verdict names.
        friction: the friction of every contact. None means a URDF's own, or else 0.5.
        at: where the load stands on the deck, as x and y (m). A third number is the height of the deck's top
            above the point whose motion is given. Away from that point, the deck's turning loads it too.
        deck_size: the deck's length and width (m). None is 6 by 6, or as much more as a stack needs, or a
            load whose `at` has three numbers.
        seconds: how long the ride lasts. None means the motion's duration.
        mount: "recorded" turns the deck exactly as the motion says. "level" fixes it to the moving thing so
            that it starts level. "auto" levels it only if it would start more than 45° off.
        time_step: the length of a tick (s). None is 1/240, or as much finer as a vibration, a small
            load or lashings need.
        walls: some of "front" (+X), "back", "left" and "right". Each is fixed to the deck, touches the load,
            and is as high. A mapping gives each one's height (m), which makes a chock or a rim.
        lashings: the Lashings that tie the load down. A pair of points is one with the defaults.
        lashing_strength: the tension past which one snaps (N), unless it has its own. With None none does.

    Raises:
        ValueError: `at` is off the deck, `seconds` is missing for a motion with no end, a mesh is flat or
            seems to be in millimetres, or two options cannot go together.
    """

    motion: Callable[[float], CFrame | VectorLike] | str | os.PathLike[str]
    rider: str | os.PathLike[str] | None = None
    _: KW_ONLY
    size: VectorLike = (0.4, 0.4, 0.4)
    mass: float | None = None
    centre_of_mass: VectorLike | None = None
    stack: Sequence[int] = (1, 1, 1)
    friction: float | None = None
    at: VectorLike = (0.0, 0.0)
    deck_size: VectorLike | None = None
    seconds: float | None = None
    mount: str = "auto"
    time_step: float | None = None
    walls: Sequence[str] | Mapping[str, float | None] = ()
    lashings: Sequence[Lashing | tuple[VectorLike, VectorLike]] = ()
    lashing_strength: float | None = None

    def __post_init__(self) -> None:
        for name in ("mass", "seconds", "time_step", "lashing_strength"):
            checks.optional(checks.positive)(name, getattr(self, name))
        checks.choice("mount", self.mount, MOUNTS)
        if self.friction is not None:
            checks.non_negative("friction", self.friction, at_most=MOST_FRICTION)
        for name, check in (
            ("stack", _checked_stack),
            ("walls", _checked_walls),
            ("lashings", _checked_lashings),
        ):
            object.__setattr__(self, name, check(getattr(self, name)))
        self._check_motion()
        self._check_load()
        for lashing in lashings_of(self):
            _check_strength(lashing.pretension, lashing.strength or self.lashing_strength)

    def __setstate__(self, state: dict[str, Any]) -> None:
        migrations.open_case(self, state)

    def _check_motion(self) -> None:
        if not isinstance(self.motion, (str, os.PathLike)):
            checks.function("motion", self.motion)
            if self.seconds is None and getattr(self.motion, "duration", math.inf) == math.inf:
                raise ValueError("seconds is needed for a motion that has no duration, or never ends")
        if place_of(self)[2] and isinstance(self.motion, Accelerogram):
            raise ValueError(
                "at has a height, which means nothing under an accelerogram: that does not tell how the deck "
                "turns, so the load feels what the sensor felt"
            )

    def _check_load(self) -> None:
        if self.rider is not None and not isinstance(self.rider, (str, os.PathLike)):
            raise TypeError(
                f"rider must be the name or path of a URDF or a mesh, got {checks.show(self.rider)}"
            )
        checks.positive("size", min(checks.vector("size", self.size)))
        if self.stack != (1, 1, 1) and (self.rider is not None or self.lashings):
            raise ValueError(
                f"stack is of loose boxes, so it cannot go with {'a rider' if self.rider else 'lashings'}"
            )
        solid, deck = solid_of(self), deck_size_of(self)
        if any(abs(place) >= side / 2 for place, side in zip(place_of(self), deck, strict=False)):
            raise ValueError(f"at is {tuple(self.at)}, which is off a deck_size of {deck}")
        if solid is None:
            if self.centre_of_mass is not None:
                raise ValueError("centre_of_mass is for a box or a mesh, so it cannot go with a URDF")
        elif self.rider is not None:
            is_too_light = self.mass is not None and self.mass < _AIR * solid.volume
            if is_too_light or max(solid.size) > (_USUAL_DECK if self.deck_size is None else max(deck)):
                why = f"lighter than air at {self.mass:g} kg" if is_too_light else "larger than the deck"
                cure = "its true mass" if is_too_light else "a larger deck_size"
                size = " x ".join(f"{side:.3g}" for side in solid.size)
                raise ValueError(
                    f"rider {os.fspath(self.rider)} measures {size} m, "
                    f"which is {why}. If it is in millimetres, save it in metres; if not, give {cure}"
                )


def place_of(case: RideCase) -> Vec:
    """Return a case's `at`, with a height."""
    if len(numbers := checks.items("at", case.at)) not in (2, 3):
        raise ValueError(f"at must be (x, y) or (x, y, z), got {checks.show(case.at)}")
    x, y, z, *_ = (*checks.floats("at", numbers, len(numbers)), 0.0)
    return x, y, z


def solid_of(case: RideCase) -> Solid | None:
    """Return a case's box or mesh. None if its rider is a URDF."""
    if case.rider is not None and not is_mesh(case.rider):
        return None
    solid = Solid.box(checks.vector("size", case.size)) if case.rider is None else Solid.load(case.rider)
    return solid if case.centre_of_mass is None else solid.weighted(case.centre_of_mass)


def deck_size_of(case: RideCase) -> tuple[float, ...]:
    """Return the length and width of a case's deck."""
    if case.deck_size is not None:
        return tuple(
            checks.positive("deck_size", side) for side in checks.floats("deck_size", case.deck_size, 2)
        )
    if len(case.at) == 2 and case.stack == (1, 1, 1):
        return _USUAL_DECK, _USUAL_DECK
    solid, place = solid_of(case), place_of(case)
    spans = (2 * abs(place[i]) + (solid.size[i] * case.stack[i] if solid else 2.0) for i in (0, 1))
    return tuple(max(_USUAL_DECK, math.ceil(span + 2.0)) for span in spans)


def wall_heights(case: RideCase) -> Mapping[str, float | None]:
    """Return the height of each of a case's walls. None is that of its load."""
    return case.walls if isinstance(case.walls, Mapping) else dict.fromkeys(case.walls)


def lashings_of(case: RideCase) -> list[Lashing]:
    return [each if isinstance(each, Lashing) else Lashing(*each) for each in case.lashings]


def _check_strength(pretension: float, strength: float | None) -> None:
    if strength is not None and pretension >= strength:
        raise ValueError(
            f"a pretension of {pretension:g} N would snap a lashing whose strength is {strength:g} N"
        )


def _checked_stack(stack: object) -> tuple[int, ...]:
    counts = tuple(checks.integer("stack", count, least=1) for count in checks.items("stack", stack))
    if len(counts) != 3:
        raise ValueError(f"stack must be three counts, along X, Y and Z, got {checks.show(stack)}")
    if math.prod(counts) > _MOST_BOXES:
        raise ValueError(
            f"stack has {math.prod(counts):,} boxes, which is more than the limit of {_MOST_BOXES}"
        )
    return counts


def _checked_walls(walls: object) -> tuple[str, ...] | dict[str, float | None]:
    if isinstance(walls, Mapping):
        height = checks.optional(checks.positive)
        return {name: height(f"walls[{name!r}]", walls[name]) for name in _checked_walls(list(walls))}
    names = [walls] if isinstance(walls, str) else checks.items("walls", walls)
    return tuple(dict.fromkeys(checks.choice("each of walls", name, tuple(SIDES)) for name in names))


def _checked_lashings(lashings: object) -> tuple[Lashing | tuple[Vec, Vec], ...]:
    def checked(name: str, lashing: object) -> Lashing | tuple[Vec, Vec]:
        if isinstance(lashing, Lashing):
            return lashing
        if len(ends := checks.items(name, lashing)) != 2:
            raise ValueError(
                f"{name} must be a Lashing or (deck_point, load_point), got {checks.show(lashing)}"
            )
        return checks.vector(f"{name}[0]", ends[0]), checks.vector(f"{name}[1]", ends[1])

    given = checks.items("lashings", lashings, most=_MOST_LASHINGS)
    return tuple(checked(f"lashings[{number}]", each) for number, each in enumerate(given))
