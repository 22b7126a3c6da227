"""Where a deck will be, if no one gives new orders."""

from functools import partial
from typing import Any

from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import pose_of
from bulletmovers.core.pose import Pose
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.rigid_motion import mean_twist
from bulletmovers.sim.attributes import library_class
from bulletmovers.sim.schedule import Seat
from bulletmovers.sim.subsystems import Subsystems

MAX_FORECAST = 86_400.0  # s


def forecast_of(subsystems: Subsystems, deck: Deck, seconds: float) -> Pose:
    """By the user's `forecast` method on its controller, or else by a built-in controller's `_forecast`."""
    seat = subsystems.schedule.owner(deck)
    if seat is not None:
        if callable(users := getattr(seat.controller, "forecast", None)):
            return pose_of("the result of forecast(seconds)", users(seconds))
        if (own := _built_in(seat, "_forecast")) is not None:
            pose: Pose = own(seconds) if subsystems.schedule.is_awake(seat) else deck.target
            return pose
    return continuing(deck, seconds, subsystems.next_dt())


def link_forecast(subsystems: Subsystems, deck: Deck, link: int, seconds: float) -> Pose:
    """Of a scripted link. Its joints go on at their present rates, unless a Playback has their script."""
    assert deck.joints is not None
    joints, seat = deck.joints, subsystems.schedule.owner(deck)
    own = (
        None
        if seat is None or not subsystems.schedule.is_awake(seat)
        else _built_in(seat, "_forecast_joints")
    )
    positions = None if own is None else own(seconds)
    if positions is None:
        past = zip(joints.target, joints.current, joints.previous, strict=True)
        positions = tuple(target + (now - before) * seconds / deck.dt for target, now, before in past)
    return joints.linkage.frame(forecast_of(subsystems, deck, seconds), positions, link)


def _built_in(seat: Seat, name: str) -> Any:
    """A method of the library's own class, whatever a user's subclass has by that name."""
    method = getattr(library_class(type(seat.controller)), name, None)
    return None if method is None else partial(method, seat.controller)


def continuing(deck: Deck, seconds: float, dt: float) -> Pose:
    """At its present twist: that of a command that is pending, or else of the last tick."""
    if deck.target == deck.current:
        linear, angular = mean_twist(deck.previous, deck.current, deck.dt)
    else:
        (linear, angular), seconds = mean_twist(deck.current, deck.target, dt), max(0.0, seconds - dt)
    position, orientation = deck.target
    turn = pm.from_rotation_vector(pm.scale(angular, seconds))
    return pm.add_scaled(position, linear, seconds), pm.multiply(turn, orientation)
