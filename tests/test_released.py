"""What version 1.0.0 did, and what its users stored.

The files in released/ were written by that version, but for the trace `cornering_mover`: there it swung wide.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import rig
import traces

import bulletmovers as bm
from bulletmovers.testing import RideCase, RideReport, run_ride

FOLDER = Path(__file__).parent / "released"
TRACES = json.loads(traces.FILE.read_text())


@pytest.mark.parametrize("name", traces.SCENES)
def test_a_mover_keeps_to_its_trace(name):
    scene, poses, signals = traces.run(name)
    expected, slack = TRACES[name], 2 * scene.legs
    assert [signal[1:] for signal in signals] == [signal[1:] for signal in expected["signals"]]
    shifts = [new[0] - old[0] for new, old in zip(signals, expected["signals"], strict=True)]
    assert np.abs(np.diff(shifts, prepend=0)).max(initial=0) <= (2 if scene.legs else 0), shifts

    frames = [bm.CFrame(pose[:3], pose[3:]) for pose in poses]
    one_tick = np.linalg.norm(np.diff(poses, axis=0)[:, :3], axis=1)
    tolerance = np.quantile(one_tick, 0.99) if scene.legs else scene.tolerance
    for tick, pose in zip(range(0, scene.ticks, traces.EVERY), expected["poses"], strict=True):
        near = frames[max(0, tick - slack) : tick + slack + 1]
        assert any(frame.is_close(bm.CFrame(pose[:3], pose[3:]), tolerance) for frame in near), tick


def stored(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def test_a_stored_cframe():
    assert stored("cframe").is_close(bm.CFrame.angles(0.1, 0.2, 0.3) + (1, 2, 3), 1e-15)


def test_a_stored_trajectory():
    motion = stored("trajectory")
    assert type(motion) is bm.Trajectory
    assert (motion.duration, motion.gaps, motion.repeats) == (3, [(0.5, 3)], [0.25])
    assert motion.notes[-1] == "columns not used: speed"
    for t in (0, 0.1, 0.25, 2, 3):
        assert motion(t).is_close(bm.CFrame((0.5 * t, 0, 1)), 1e-12)


def test_a_stored_ride_case_runs_to_its_stored_report():
    case, report = stored("ride_case"), stored("ride_report")
    assert (type(case), type(report)) == (RideCase, RideReport)
    assert (case.friction, case.at, case.seconds, case.motion.duration) == (0.2, (0.5, 0), 0.5, 1)
    assert (report.outcome(), report.friction, report.track.shape) == ("slipped", 0.2, (121, 3))
    assert run_ride(case).slips == pytest.approx(report.slips, abs=1e-4)


def test_a_stored_agent_state_goes_on_as_it_did(world):
    saved = json.loads((FOLDER / "agent_state.json").read_text())
    assert saved["state"]["version"] == 1
    rig.ground(world)
    agent = bm.MovementAgent(world, (9, 9, 9))
    agent.set_state(saved["state"])
    world.run(1)
    assert agent.position == pytest.approx(saved["position a second later"], abs=1e-9)
