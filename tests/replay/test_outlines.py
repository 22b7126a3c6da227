"""Every robot of pybullet_data has the outline that the engine's own camera gives it."""

from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_data
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import binary_dilation

from bulletmovers.core.turns import applied
from bulletmovers.replay.recording import Recording

DATA, SIDE = Path(pybullet_data.getDataPath()), 160
MODELS = [*DATA.glob("mjcf/*.xml"), *(each for each in DATA.rglob("*.urdf") if "random" not in str(each))]
SHAPES = ("capsule", "ground")  # no robots; and the engine draws a capsule with pointed ends
JOINTED = [each for each in MODELS if b"<joint" in each.read_bytes() and not each.name.startswith(SHAPES)]
ROBOTS = sorted(each for each in JOINTED if each.name != "model_for_sdf.urdf")  # the engine cannot load that


def outlines(world):
    recording = Recording(world, 1)
    recording.add_frame()
    triangles = np.concatenate(
        [
            applied(track.poses[0, shape.pose_index], shape.placed(shape.mesh.vertices))[shape.mesh.faces]
            for track in recording.tracks
            for shape in track.shapes
        ]
    )
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
    distance = 1.6 * np.linalg.norm(high - low)
    view = p.computeViewMatrixFromYawPitchRoll((low + high) / 2, distance, 35, -30, 0, 2)
    lens = p.computeProjectionMatrixFOV(45, 1, distance / 20, 4 * distance)
    theirs = np.reshape(
        p.getCameraImage(SIDE, SIDE, view, lens, physicsClientId=world.client)[4], (SIDE, SIDE)
    )
    clip = np.insert(triangles, 3, 1, axis=2) @ np.reshape(view, (4, 4)) @ np.reshape(lens, (4, 4))
    draw = ImageDraw.Draw(ours := Image.new("1", (SIDE, SIDE)))
    for corners in ((clip[..., :2] / clip[..., 3:] * (1, -1) + 1) * SIDE / 2).reshape(-1, 6).tolist():
        draw.polygon(corners, 1)
    return np.array(ours), theirs >= 0


@pytest.mark.sweep(2)
@pytest.mark.parametrize("file", ROBOTS, ids=lambda file: str(file.relative_to(DATA)))
def test_a_robot_has_its_outline(world, file):
    if file.suffix == ".urdf":
        world.load_urdf(file)
    for body_id in p.loadMJCF(str(file), physicsClientId=world.client) if file.suffix == ".xml" else ():
        if any(row[2] == p.GEOM_PLANE for row in p.getVisualShapeData(body_id, 0, world.client)):
            p.removeBody(body_id, world.client)
    ours, theirs = outlines(world)
    assert (theirs & ~binary_dilation(ours, iterations=2)).sum() <= 0.01 * theirs.sum()
    assert (
        ours & ~binary_dilation(theirs, iterations=2)
    ).sum() <= 0.06 * ours.sum()  # its capsules are coarse


def test_a_robot_that_is_loaded_after_a_reset_looks_the_same(world):
    recording, frames = Recording(world, None), []
    for spare_shapes in (0, 3):
        p.resetSimulation(physicsClientId=world.client)
        for _ in range(spare_shapes):
            p.createCollisionShape(p.GEOM_SPHERE, 1, physicsClientId=world.client)
        p.loadMJCF(str(DATA / "mjcf" / "swimmer.xml"), physicsClientId=world.client)
        recording.add_frame()
        frames.append([shape.frame for track in recording.tracks for shape in track.shapes])
    assert frames[0] == frames[1]
