"""plan_joints: the fastest run of an arm or a mast that keeps the loads on its tray."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bulletmovers.bullet.bodies import BASE
from bulletmovers.bullet.joints import Joint
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
from bulletmovers.core.pose import Pose
from bulletmovers.kinematics.chain import Step
from bulletmovers.kinematics.linkage import SLACK, Linkage, Positions
from bulletmovers.planning.constraints import JointLimits
from bulletmovers.planning.curve import MAX_POINTS
from bulletmovers.planning.deck_plans import constraints_for, loads_of
from bulletmovers.planning.joint_path import JointPath, JointPlan
from bulletmovers.planning.load import Load
from bulletmovers.planning.solver import FASTEST, Grid, solve
from bulletmovers.world.kinematic_body import JointPositions, KinematicBody, deck_of
from bulletmovers.world.parts import Part, part_of
from bulletmovers.world.world import subsystems_of

Limit = float | JointPositions


def plan_joints(
    body: KinematicBody,
    waypoints: Iterable[JointPositions | Sequence[float]],
    *,
    max_acceleration: Limit,
    max_velocity: Limit | None = None,
    tray: int | str | KinematicBody | None = None,
    loads: Iterable[Load] = (),
    margin: float = 0.1,
) -> JointPlan:
    """Plan the fastest run through some joint positions, from rest to rest, that keeps the loads on a tray.

    The path is a cubic spline, and the base stands still as it is now. Planning moves nothing. It needs the
    extra `full`.

    Args:
        body: the arm, or whatever has the joints.
        waypoints: two or more. Each is a position for every movable joint in order (rad or m), or a mapping
            by name or index. A joint that a mapping leaves out stays as it was before.
        max_acceleration: the limit for every joint (rad/s² or m/s²), or a mapping with one for each that
            moves.
        max_velocity: likewise (rad/s or m/s). A joint that is given none has that of its URDF, if any.
        tray: what the loads stand on. It is a link of the body, by index or name, or a KinematicBody that is
            welded to one.
        loads: up to 100 Loads that must stay on it, in its axes.
        margin: the share of each load's limits that is left unused.

    Returns:
        A plan. Call it with a time to get a mapping of positions by name, for motors, or give it to a
        `Playback` as `joints`. It has `duration`, `velocity(t)` and `acceleration(t)`, and can be pickled.

    Raises:
        ValueError: the spline leaves a joint's limits, or tilts the tray so far that a load cannot stand on
            it. The message says where.
    """
    deck, subsystems = deck_of("body", body), subsystems_of(body.world)
    subsystems.decks.check(deck)
    linkage = Linkage(body.world.client, deck.id) if deck.joints is None else deck.joints.linkage
    present = linkage.as_measured if deck.joints is None else deck.joints.target
    rows, joints = _waypoints(linkage, present, waypoints)
    moves = np.ptp(rows, axis=0) > 0.0
    accelerations = _limits(linkage, joints, "max_acceleration", max_acceleration)
    if unlimited := [
        joint.name
        for joint, limit, used in zip(joints, accelerations, moves, strict=True)
        if used and math.isnan(limit)
    ]:
        raise ValueError(f"max_acceleration has no limit for joint {unlimited[0]!r}, which moves")
    speeds = _limits(linkage, joints, "max_velocity", {} if max_velocity is None else max_velocity)
    speeds = np.where(np.isnan(speeds), [joint.max_velocity or math.inf for joint in joints], speeds)
    loads = loads_of(loads)
    constraints = [
        JointLimits(np.nan_to_num(accelerations, nan=math.inf), speeds),
        *constraints_for(loads, margin),
    ]
    if loads and tray is None:
        raise ValueError("loads need a tray: a link of the body, or a KinematicBody that is welded to one")
    link, offset = _tray(body, linkage, BASE if tray is None else tray)
    chain = [Step((pm.ZERO, deck.pivots.target[1])), *linkage.chain(link, present, joints), Step(offset)]
    require("plan_joints", "scipy")
    path = JointPath.through(rows, [joint.name for joint in joints], chain)
    _check_within_limits(path, joints)
    return JointPlan(path, solve(Grid.of(path, constraints), FASTEST))


def _waypoints(linkage: Linkage, present: Positions, waypoints: Any) -> tuple[Array, list[Joint]]:
    """Check the argument `waypoints`. Returns them as rows without repeats, and the joint of each column."""
    rows, named = list[Positions](), set()
    for index, waypoint in enumerate(checks.items("waypoints", waypoints, most=MAX_POINTS)):
        name = f"waypoints[{index}]"
        if not isinstance(waypoint, Mapping):
            values = checks.floats(name, waypoint, len(linkage.movable))
            waypoint = {joint.number: value for joint, value in zip(linkage.movable, values, strict=True)}
        present = linkage.updated(present, name, waypoint)
        named |= {linkage.joint(name, key).number for key in waypoint}
        if not rows or math.dist(present, rows[-1]) > SLACK:
            rows.append(present)
    if len(rows) < 2:
        raise ValueError(f"waypoints must have two or more different positions, got {len(rows)}")
    return np.array(rows)[:, sorted(named)], [joint for joint in linkage.movable if joint.number in named]


def _limits(linkage: Linkage, joints: Sequence[Joint], name: str, given: Any) -> Array:
    """Check an argument that is a number or a mapping, and return a limit for each joint, or NaN for none."""
    if not isinstance(given, Mapping):
        return np.full(len(joints), checks.positive(name, given))
    limits = {
        linkage.joint(name, key).number: checks.positive(f"{name}[{key!r}]", value)
        for key, value in given.items()
    }
    return np.array([limits.get(joint.number, math.nan) for joint in joints])


def _tray(body: KinematicBody, linkage: Linkage, tray: Any) -> tuple[int, Pose]:
    """Check the argument `tray`.

    Returns the link that it is or that carries it, and its pose on that link.
    """
    subsystems = subsystems_of(body.world)
    if isinstance(tray, str):
        return linkage.link_named("tray", tray), pm.IDENTITY
    part = part_of(subsystems, "tray", tray if isinstance(tray, (KinematicBody, tuple)) else (body, tray))
    holder: tuple[int, int] | None = part.id, part.link
    while holder is not None and holder[0] != body.id:
        holder = subsystems.assemblies.parent_of(holder[0])
    if holder is None:
        raise ValueError(f"tray, body {part.id}, is not welded to body {body.id}")
    link = Part(subsystems.client, subsystems.poses, *holder)
    return link.link, pm.compose(pm.invert(link.pose()), part.pose())


def _check_within_limits(path: JointPath, joints: Sequence[Joint]) -> None:
    for column, joint in enumerate(joints):
        if joint.limits is not None:
            places = path.extremes(column)
            values = path.at(places)[:, column]
            beyond = np.abs(values - np.clip(values, *joint.limits))
            if beyond.max() > 0.5 * SLACK + np.abs(beyond[: len(path.distances)]).max():
                raise ValueError(
                    f"the spline through the waypoints takes joint {joint.name!r} to "
                    f"{values[beyond.argmax()]:.4g}, {path.describe(places[beyond.argmax()])}, and its "
                    f"limits are {joint.limits[0]:g} to {joint.limits[1]:g}; add a waypoint there, or plan "
                    "the run in two parts"
                )
