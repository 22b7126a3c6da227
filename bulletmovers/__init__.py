"""Scripted motion made physical in PyBullet: moving platforms that really carry their load.

Start with `World`, or with `World.attach` if your script has a client of its own. `World.kinematic` makes a
body a `KinematicBody`, and a mover such as `MovingPlatform` drives it. Ride tests are in
`bulletmovers.testing`.

Units are metres, seconds, radians and kilograms. Z is up, +X is forward, and quaternions are xyzw. The
description of a `Signal` begins with the arguments that its handlers get, such as `(body_id)`.
"""

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.agents.prediction import Predictor
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.errors import BulletMoversError, StaleBodyError
from bulletmovers.core.migrations import register_old_names as _register_old_names
from bulletmovers.core.mover import Mover, Pivot
from bulletmovers.core.paths import Waypoint, straight_line_path
from bulletmovers.core.signal import Signal
from bulletmovers.motion_files.accelerogram import Accelerogram
from bulletmovers.motion_files.trajectory import Trajectory
from bulletmovers.movers.cframe_mover import CFrameMover, MoverNoise
from bulletmovers.movers.conveyor import Conveyor
from bulletmovers.movers.directly_to import DirectlyTo
from bulletmovers.movers.keyframes import Keyframes
from bulletmovers.movers.oscillation import Oscillation
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.movers.playback import Playback
from bulletmovers.movers.spinner import Spinner
from bulletmovers.navigation.navigator import Navigator
from bulletmovers.navigation.trip import Trip
from bulletmovers.navmesh.bake import bake_navmesh
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.planning.curve import Curve
from bulletmovers.planning.curve_follower import CurveFollower
from bulletmovers.planning.deck_plans import plan_motion
from bulletmovers.planning.joint_plans import plan_joints
from bulletmovers.planning.load import Load
from bulletmovers.replay.record import record, render, save_picture, view
from bulletmovers.vehicles.vehicle import Vehicle
from bulletmovers.welds.attachment import Attachment, Imu
from bulletmovers.welds.rope import Rope
from bulletmovers.welds.weld import Motor6D, Weld
from bulletmovers.world.controller import Controller
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.snapshot import Snapshot
from bulletmovers.world.world import World
from bulletmovers.world.zone import Zone

_register_old_names()

__all__ = [
    "Accelerogram",
    "AgentMover",
    "Attachment",
    "BulletMoversError",
    "CFrame",
    "CFrameMover",
    "Controller",
    "Conveyor",
    "Curve",
    "CurveFollower",
    "DirectlyTo",
    "Imu",
    "Keyframes",
    "KinematicBody",
    "Load",
    "Motor6D",
    "MovementAgent",
    "Mover",
    "MoverNoise",
    "MovingPlatform",
    "Navigator",
    "Navmesh",
    "Oscillation",
    "Pivot",
    "Playback",
    "Predictor",
    "Rope",
    "Signal",
    "Snapshot",
    "Spinner",
    "StaleBodyError",
    "Trajectory",
    "Trip",
    "Vehicle",
    "Waypoint",
    "Weld",
    "World",
    "Zone",
    "bake_navmesh",
    "plan_joints",
    "plan_motion",
    "record",
    "render",
    "save_picture",
    "straight_line_path",
    "view",
]
