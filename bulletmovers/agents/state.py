"""An agent's state as plain data, for sending over a network."""

import math
from collections.abc import Mapping
from typing import Any

from bulletmovers.agents.ground_follower import GroundFollower
from bulletmovers.agents.velocity_model import VelocityModel
from bulletmovers.core import checks
from bulletmovers.core import pose as pm

VERSION = 2
# The sizes of the vectors; 0 is a number.
_MODEL = {
    "input": 2, "impulse": 3, "acceleration": 3, "velocity": 2, "wish": 2, "friction": 0, "due": 0,
    "pushed": 0, "air_friction": 0, "air_control": 0,
}  # fmt: skip
_FOLLOWER = {"carry": 3, "expected": 3, "heading": 2, "normal": 3, "parting": 0}
_WEIGHT = {"force": 0, "rise": 0}
_SIZES = _MODEL | _FOLLOWER | _WEIGHT | {"position": 3, "body_velocity": 3, "yaw": 0}
_SINCE_VERSION_2 = {"air_friction", "air_control", "normal", "parting", "force", "rise", "yaw"}
_OPTIONAL = {"air_friction", "rise"}
_SHARES = ("friction", "air_friction", "air_control")


def read(model: VelocityModel, follower: GroundFollower) -> dict[str, Any]:
    values = {
        "position": follower.feet(),
        "body_velocity": follower.body_velocity(),
        "yaw": follower.facing.yaw,
    }
    for owner, names in ((model, _MODEL), (follower, _FOLLOWER), (follower.weight, _WEIGHT)):
        values |= {name: getattr(owner, name) for name in names}
    plain = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
    return {"version": VERSION, "grounded": follower.grounded, **plain}


def checked(state: Any) -> dict[str, Any]:
    """A state of version 1 faces the way that it walked, and leaves the settings for the air as they are."""
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from get_state(), got {checks.show(state)}")
    version = checks.choice("state['version']", state.get("version", VERSION), [1, VERSION])
    names = [name for name in _SIZES if version > 1 or name not in _SINCE_VERSION_2]
    if missing := sorted({"version", "grounded", *names} - state.keys()):
        raise ValueError(f"state lacks {', '.join(missing)}; start from get_state()")
    values = {name: _checked_value(name, state[name]) for name in names}
    values["grounded"] = checks.flag("state['grounded']", state["grounded"])
    checks.non_negative("state['due']", values["due"] + 1e-6)
    x, y = values["heading"]
    return {"yaw": math.atan2(y, x), "normal": pm.UP, "parting": 0.0, "rise": None} | values


def _checked_value(name: str, value: Any) -> Any:
    label = f"state[{name!r}]"
    if value is None and name in _OPTIONAL:
        return None
    if name in _SHARES:
        return checks.non_negative(label, value, at_most=1)
    return checks.floats(label, value, _SIZES[name]) if _SIZES[name] else checks.number(label, value)


def write(values: dict[str, Any], model: VelocityModel, follower: GroundFollower) -> None:
    for owner, names in ((model, _MODEL), (follower, _FOLLOWER), (follower.weight, _WEIGHT)):
        for name in names.keys() & values.keys():
            setattr(owner, name, values[name])
    follower.facing.yaw = values["yaw"]
    follower.place(values["position"], values["body_velocity"])
    follower.grounded, follower.foothold = values["grounded"], None
    if not follower.grounded:
        follower.lift_off()
