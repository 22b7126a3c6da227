"""An agent's state as plain data, for sending over a network."""

from collections.abc import Mapping
from typing import Any

from bulletmovers.agents.ground_follower import GroundFollower
from bulletmovers.agents.velocity_model import VelocityModel
from bulletmovers.core import checks

VERSION = 1
# The sizes of the vectors; 0 is a number.
_MODEL = {
    "input": 2,
    "impulse": 3,
    "acceleration": 3,
    "velocity": 2,
    "wish": 2,
    "friction": 0,
    "due": 0,
    "pushed": 0,
}
_FOLLOWER = {"carry": 3, "expected": 3, "heading": 2}
_BODY = {"position": 3, "body_velocity": 3}


def read(model: VelocityModel, follower: GroundFollower) -> dict[str, Any]:
    values = {"position": follower.feet(), "body_velocity": follower.body_velocity()}
    values |= {name: getattr(model, name) for name in _MODEL} | {
        name: getattr(follower, name) for name in _FOLLOWER
    }
    plain = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
    return {"version": VERSION, "grounded": follower.grounded, **plain}


def checked(state: Any) -> dict[str, Any]:
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from get_state(), got {checks.show(state)}")
    sizes = _MODEL | _FOLLOWER | _BODY
    missing = sorted({"version", "grounded", *sizes} - state.keys())
    if missing:
        raise ValueError(f"state lacks {', '.join(missing)}; start from get_state()")
    checks.choice("state['version']", state["version"], [VERSION])
    values: dict[str, Any] = {"grounded": checks.flag("state['grounded']", state["grounded"])}
    for name, size in sizes.items():
        label = f"state[{name!r}]"
        values[name] = checks.floats(label, state[name], size) if size else checks.number(label, state[name])
    checks.non_negative("state['friction']", values["friction"], at_most=1)
    checks.non_negative("state['due']", values["due"] + 1e-6)
    return values


def write(values: dict[str, Any], model: VelocityModel, follower: GroundFollower) -> None:
    for owner, names in ((model, _MODEL), (follower, _FOLLOWER)):
        for name in names:
            setattr(owner, name, values[name])
    follower.place(values["position"], values["body_velocity"])
    follower.grounded, follower.foothold = values["grounded"], None
    if not follower.grounded:
        follower.lift_off()
