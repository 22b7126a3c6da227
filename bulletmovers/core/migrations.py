"""Opening what earlier releases stored: world states, agents' states and pickles."""

import contextlib
import itertools
import math
import pkgutil
import sys
import types
from collections.abc import Mapping
from typing import Any, NamedTuple

WORLD_STATE_VERSION = 2

_MOVED = {
    # Version 1.0.0
    "core.motion.trajectory.Trajectory": "motion_files.trajectory.Trajectory",
    # Version 1.1.0
    "motion.course.Course": "planning.path.GeometricPath",
    "motion.limits.Cargo": "planning.constraints.Cargo",
    "motion.planned.Run": "core.migrations._Run",
    "motion.timing.Timing": "movers.profile.SpeedProfile",
    # Version 1.2.0, and some of them 1.1.0 too
    "motion.accelerogram.Accelerogram": "motion_files.accelerogram.Accelerogram",
    "motion.constraints.Cargo": "planning.constraints.Cargo",
    "motion.curve.Curve": "planning.curve.Curve",
    "motion.joint_path.JointPath": "planning.joint_path.JointPath",
    "motion.joint_path.JointPlan": "planning.joint_path.JointPlan",
    "motion.keyframes.Keyframes": "movers.keyframes.Keyframes",
    "motion.path.GeometricPath": "planning.path.GeometricPath",
    "motion.planned.PathMotion": "core.migrations._Run",
    "motion.planned.PlannedMotion": "planning.planned.PlannedMotion",
    "motion.profile.JerkProfile": "movers.profile.SpeedProfile",
    "motion.profile.SpeedProfile": "movers.profile.SpeedProfile",
    "motion.trajectory.Trajectory": "motion_files.trajectory.Trajectory",
    "movers.load.Load": "planning.load.Load",
}
"""The names that pickles hold for classes that have since been moved or renamed, and their present names."""


def from_world_state_1(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a state of version 1 as version 2. What is malformed is left for the reader to name."""
    upgraded = {**state, "version": 2, "undamped": []}
    for key, upgrade in (("controllers", _controller), ("bodies", _body), ("jumped_riders", _jumped_rider)):
        if isinstance(listed := state.get(key), (list, tuple)):
            upgraded[key] = [upgrade(each) for each in listed]
    return upgraded


def _jumped_rider(data: Any) -> Any:
    return {**data, "placed": False} if isinstance(data, Mapping) else data


def _body(data: Any) -> Any:
    if isinstance(data, Mapping) and isinstance(deck := data.get("kinematic"), Mapping):
        return {**data, "kinematic": {**deck, "surface_angular_velocity": [0.0, 0.0, 0.0]}}
    return data


def _controller(data: Any) -> Any:
    """Upgrade one controller. It is known by its keys, because its kind may be a user's subclass."""
    if not isinstance(data, Mapping):
        return data
    if "space" in data:  # a spinner, which begins anew from where it is
        return {**data, "seconds": 0.0, "disturbed": None}
    if isinstance(move := data.get("move"), Mapping):  # a CFrameMover
        return {**data, "move": {**move, "kind": "limited" if "limits" in move else "steady"}}
    if "last_span" in data:  # a rope
        return {**data, "borne": 0.0}
    if isinstance(crowd := data.get("crowd"), Mapping):  # a navigator, which is to survey its level at once
        return {**data, "crowd": {**crowd, "measured": [], "conditions": None}}
    is_classic_platform = "dwell" in data and data.get("max_acceleration", 0) is None
    if is_classic_platform and isinstance(speed := data.get("turn_speed"), (int, float)) and speed > 0:
        return {**data, "turn_speed": None}  # which it ignored
    return data


def from_agent_state_1(state: Mapping[str, Any], present: Mapping[str, Any]) -> dict[str, Any]:
    """Return an agent's state of version 1 as version 2, given the agent's present one.

    The agent then faces the way that it walked, and keeps its own settings for the air.
    """
    added = {"version": 2, "normal": [0.0, 0.0, 1.0], "parting": 0.0, "rise": None, "yaw": 0.0}
    with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):  # the reader will name that
        x, y = state["heading"]
        added["yaw"] = math.atan2(y, x)
    return {**state, **added, **{key: present[key] for key in ("air_friction", "air_control", "force")}}


def register_old_names() -> None:
    """Let pickle find the classes by their old names. It imports this package before it looks for one."""
    for old, new in _MOVED.items():
        module, _, name = f"bulletmovers.{old}".rpartition(".")
        for package in itertools.accumulate(module.split("."), "{}.{}".format):
            sys.modules.setdefault(package, types.ModuleType(package))
        setattr(sys.modules[module], name, pkgutil.resolve_name(f"bulletmovers.{new}"))


class _Run(NamedTuple):
    """What a pickled result of `plan_motion` held, up to version 1.2.0."""

    path: Any
    profile: Any


def open_plan(plan: Any, state: dict[str, Any]) -> None:
    """Give a plan of a deck or of joints the attributes from a pickle of any version."""
    path, profile = state["_run"] if "_run" in state else (state["_path"], state["_profile"])
    plan._path, plan._profile = path, type(profile)(*profile)  # which adds the fields that it lacks


def open_load(load: Any, state: dict[str, Any]) -> None:
    """Do the same for a Load. One from version 1.1.0 has no inertia, so that of a box stands in."""
    vars(load).update(state)
    load._cargo = cargo = type(load._cargo)(*load._cargo)
    if cargo.twist_arm and not cargo.inertia[2][2]:
        box = pkgutil.resolve_name("bulletmovers.Load")(load._size)
        load._cargo = cargo._replace(floor=load._at[2], inertia=box._cargo.inertia)


def open_case(case: Any, state: dict[str, Any]) -> None:
    """Do the same for a RideCase. Before there were stacks, its mass was that of a box alone."""
    vars(case).update(state)
    if "stack" not in state and state["rider"] is not None:
        vars(case)["mass"] = None
