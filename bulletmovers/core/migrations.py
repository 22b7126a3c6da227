"""Bringing the world states that earlier releases stored up to the present version."""

from collections.abc import Mapping
from typing import Any

WORLD_STATE_VERSION = 2


def from_world_state_1(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a state of version 1 as version 2. What is malformed is left for the reader to name."""
    upgraded = {**state, "version": 2, "undamped": []}
    if isinstance(controllers := state.get("controllers"), (list, tuple)):
        upgraded["controllers"] = [_controller(each) for each in controllers]
    return upgraded


def _controller(data: Any) -> Any:
    """Upgrade one controller. It is known by its keys, because its kind may be a user's subclass."""
    if not isinstance(data, Mapping):
        return data
    if "last_span" in data:  # a rope
        return {**data, "borne": 0.0}
    if isinstance(crowd := data.get("crowd"), Mapping):  # a navigator, which is to survey its level at once
        return {**data, "crowd": {**crowd, "measured": [], "conditions": None}}
    is_classic_platform = "dwell" in data and data.get("max_acceleration", 0) is None
    if is_classic_platform and isinstance(speed := data.get("turn_speed"), (int, float)) and speed > 0:
        return {**data, "turn_speed": None}  # which it ignored
    return data
