"""Slip and deck lag on the four standard decks, for each way of driving a deck. Needs `pip install mujoco`.

A 0.4 m, 1 kg crate with contact friction 0.8 stands 1 m off centre for 20 s, at 240 Hz. Slip is the furthest
that it gets from its place on the deck. Lag is the furthest that the deck, at that place, is from where it
was told to be. A peer is run with each of several settings, and a cell shows the one that slips least.

The shuttle and the lift reach 1.5 m/s, and the turntable 1 rad/s. MuJoCo has elliptic cones and
`impratio=10`. Its surface velocity is tangential, so it does not help on a lift.
"""

import math
from collections.abc import Callable, Iterator

import mujoco
import numpy as np
import pybullet as p

import bulletmovers as bm
from bulletmovers import CFrame

DT, TICKS, SETTLE = 1 / 240, 4800, 120
PLACE = (1.0, 0.0, 0.3)
Motion = Callable[[float], CFrame]
Run = Iterator[tuple[CFrame, np.ndarray]]  # after each tick: the deck's pose and the crate's position


def turntable(t: float) -> CFrame:
    return CFrame.angles(0, 0, t * t / 4 if t < 2 else t - 1)


def six_dof(t: float) -> CFrame:
    x, y, z, roll, pitch, yaw = (1 - math.cos(rate * t) for rate in (0.9, 0.7, 1.3, 1.1, 0.8, 0.5))
    return CFrame.from_orientation(0.08 * roll, -0.08 * pitch, 0.5 * yaw) + (0.6 * x, 0.5 * y, 0.3 * z)


DECKS: dict[str, Motion] = {
    "Shuttle, 1.5 m/s": lambda t: CFrame((1.5 * (1 - math.cos(t)), 0, 0)),
    "Lift, 1.5 m/s": lambda t: CFrame((0, 0, 1.5 * (1 - math.cos(t)))),
    "Turntable, 1 rad/s": turntable,
    "6-DoF": six_dof,
}


def in_pybullet(motion: Motion, how: str, erp: float = 0.2) -> Run:
    with bm.World() as world:
        deck = world.add_box((12, 12, 0.2), (0, 0, 0), mass=1000 if how == "constraint" else 0)
        crate = world.add_box((0.4, 0.4, 0.4), PLACE, friction=0.8)
        if how == "constraint":  # heavy and unbreakable, with an anchored crate
            hold = p.createConstraint(deck, -1, -1, -1, p.JOINT_FIXED, (0, 0, 0), (0, 0, 0), (0, 0, 0))
            p.setPhysicsEngineParameter(
                erp=erp
            )  # for every joint in the world; a constraint's own is ignored
            p.changeDynamics(crate, -1, frictionAnchor=1)
        elif how == "library":
            bm.Playback(world.kinematic(deck), lambda t: motion(max(0.0, t - SETTLE * DT)))
        for tick in range(1 - SETTLE, TICKS + 1):
            pose = motion(max(0, tick) * DT)
            if how == "constraint":
                p.changeConstraint(hold, pose.position, pose.quaternion, maxForce=1e9)
            elif how == "reset":
                p.resetBasePositionAndOrientation(deck, pose.position, pose.quaternion)
            world.step()
            if tick >= 0:
                yield world.get_pivot(deck), world.get_pivot(crate).position


# Elliptic cones, a high impratio and the noslip solver are what MuJoCo's documentation offers against slip.
# The weld is as stiff as the time step allows. The contacts are tried from that stiff to soft.
MJCF = """<mujoco>
<option timestep="{dt}" cone="elliptic" impratio="10" noslip_iterations="{noslip}" integrator="implicitfast"/>
<default><geom friction="0.8" solref="{softness} 1" solimp="0.99 0.999 0.001"/></default>
<worldbody>
  <body name="lead" mocap="true">{on_lead}</body>{deck}
  <body name="crate" pos="1 0 0.3"><freejoint/><geom type="box" size=".2 .2 .2" mass="1"/></body>
</worldbody>{weld}</mujoco>"""
SLAB = '<geom name="slab" type="box" size="6 6 .1" mass="1000" {}/>'
WELD = '<equality><weld body1="lead" body2="deck" solref="{} 1" solimp="0.9999 0.9999 0.001"/></equality>'


def in_mujoco(motion: Motion, welded: bool, softness: float, noslip: int) -> Run:
    parts = {"on_lead": SLAB.format('surfacevel="1e-9 0 0 0 0 0"'), "deck": "", "weld": ""}
    if welded:
        deck = f'<body name="deck" gravcomp="1"><freejoint/>{SLAB.format("")}</body>'
        parts = {"on_lead": "", "deck": deck, "weld": WELD.format(2 * DT)}
    model = mujoco.MjModel.from_xml_string(MJCF.format(dt=DT, softness=softness, noslip=noslip, **parts))
    data = mujoco.MjData(model)
    for tick in range(1 - SETTLE, TICKS + 1):
        start, end = motion(max(0, tick - 1) * DT), motion(max(0, tick) * DT)
        if not welded:
            move = start.to_object_space(end)
            model.geom_surfacevel[model.geom("slab").id] = [
                *move.position / DT,
                *2 * move.quaternion[:3] / DT,
            ]
        lead = end if welded else start
        data.mocap_pos[0], data.mocap_quat[0] = lead.position, np.roll(lead.quaternion, 1)
        mujoco.mj_step(model, data)
        data.mocap_pos[0], data.mocap_quat[0] = end.position, np.roll(end.quaternion, 1)
        mujoco.mj_kinematics(model, data)
        slab = data.body("deck" if welded else "lead")
        if tick >= 0:
            yield CFrame(slab.xpos, np.roll(slab.xquat, -1)), data.body("crate").xpos.copy()


SETTINGS = [(softness, noslip) for softness in (2 * DT, 0.02, 0.05) for noslip in (0, 10)]
DRIVERS: dict[str, Callable[[Motion], list[Run]]] = {
    "Plain pose resets": lambda motion: [in_pybullet(motion, "reset")],
    "`changeConstraint`": lambda motion: [in_pybullet(motion, "constraint")],
    "`changeConstraint`, world-wide `erp=1`": lambda motion: [in_pybullet(motion, "constraint", erp=1.0)],
    "MuJoCo, mocap with surfacevel": lambda motion: [in_mujoco(motion, False, *each) for each in SETTINGS],
    "MuJoCo, body welded to a mocap": lambda motion: [in_mujoco(motion, True, *each) for each in SETTINGS],
    "bulletmovers": lambda motion: [in_pybullet(motion, "library")],
}


def errors(run: Run, motion: Motion) -> tuple[float, float]:
    places, lags = [], []
    for tick, (deck, crate) in enumerate(run):
        places.append(deck.point_to_object_space(crate))
        lags.append(np.linalg.norm(deck * PLACE - motion(tick * DT) * PLACE))
    return 1000 * np.linalg.norm(np.subtract(places, places[0]), axis=1).max(), 1000 * max(lags)


if __name__ == "__main__":
    print(f"| Slip / lag (mm) | {' | '.join(DECKS)} |\n|---|{'--:|' * len(DECKS)}")
    for name, driver in DRIVERS.items():
        best = [min(errors(run, motion) for run in driver(motion)) for motion in DECKS.values()]
        print(f"| {name} | {' | '.join(f'{slip:,.2f} / {lag:.2f}' for slip, lag in best)} |", flush=True)
