"""An agent's state as plain data, for sending over a network."""

from collections.abc import Mapping
from typing import Any

from bulletmovers.agents.law import VelocityLaw
from bulletmovers.agents.legs import Legs
from bulletmovers.bullet import bodies
from bulletmovers.core import checks

VERSION = 1
# The sizes of the vectors; 0 is a number.
_LAW = {
    "input": 2,
    "impulse": 3,
    "acceleration": 3,
    "velocity": 2,
    "wish": 2,
    "friction": 0,
    "due": 0,
    "pushed": 0,
}
_LEGS = {"carry": 3, "expected": 3, "heading": 2}
_BODY = {"position": 3, "body_velocity": 3}


def read(law: VelocityLaw, legs: Legs) -> dict[str, Any]:
    values = {"position": legs.feet(), "body_velocity": bodies.velocity(legs._client, legs._id)[0]}
    values |= {name: getattr(law, name) for name in _LAW} | {name: getattr(legs, name) for name in _LEGS}
    plain = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
    return {"version": VERSION, "grounded": legs.grounded, **plain}


def checked(state: Any) -> dict[str, Any]:
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from get_state(), got {checks.show(state)}")
    sizes = _LAW | _LEGS | _BODY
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


def write(values: dict[str, Any], law: VelocityLaw, legs: Legs) -> None:
    for owner, names in ((law, _LAW), (legs, _LEGS)):
        for name in names:
            setattr(owner, name, values[name])
    legs.place(values["position"], values["body_velocity"])
    legs.grounded, legs.foothold = values["grounded"], None
    if not legs.grounded:
        legs.lift_off()
