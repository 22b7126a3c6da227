"""PX4's logs: reading a ULog file, and taking the estimator's resets out of its poses."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
from bulletmovers.motion_files.columns import ACCELERATION, POSITION, QUATERNION
from bulletmovers.motion_files.options import Options, check_size
from bulletmovers.motion_files.samples import (
    ACCELERATIONS,
    Guess,
    Samples,
    joined_poses,
    poses_of,
    vectors_of,
)

EXTRAS = r"(?:v?xy_|v?z_|quat_)?reset_counter|delta_(?:xy\[\d\]|z|q_reset\[\d\])|(?:xy|z)_valid"
"""The fields that `remove_resets` uses."""

_POSITION, _ATTITUDE, _SENSORS = "vehicle_local_position", "vehicle_attitude", "sensor_combined"
_ROLES = {
    _POSITION: dict(zip(POSITION, POSITION, strict=True)),
    _ATTITUDE: {role: f"q[{i}]" for role, i in zip(QUATERNION, (1, 2, 3, 0), strict=True)},
    _SENSORS: {role: f"accelerometer_m_s2[{i}]" for i, role in enumerate(ACCELERATION)},
}
_SIZES = {  # for each counter of resets, the field with the size of the last one for each role
    "xy_reset_counter": {"x": "delta_xy[0]", "y": "delta_xy[1]"},
    "z_reset_counter": {"z": "delta_z"},
    "quat_reset_counter": {role: "delta_q_reset" + field[1:] for role, field in _ROLES[_ATTITUDE].items()},
}


def read_ulog(path: Path, given: Options) -> Samples:
    """Return the estimator's poses, or the accelerometer's readings if it did not always have a position."""
    unfit = ["topic", "frame", "reference", "rate"] + ["convention"] * (given.convention != "ned")
    given.refuse_for("a ULog file", *unfit)
    topics = _topics(path)
    parts = [_poses(*topics[name]) for name in (_POSITION, _ATTITUDE) if name in topics]
    is_placed = _POSITION in topics and not any(guess.may_be_worse for guess in parts[0].guesses)
    if _SENSORS in topics and (given.wanted == ACCELERATIONS or not (is_placed or given.wanted)):
        times, values = topics[_SENSORS]
        return Samples(times, vectors_of(values, "ned"), convention="ned", says_gravity=True, mounted=True)
    if given.wanted == ACCELERATIONS or not parts:
        raise ValueError(f"it has no {_SENSORS if given.wanted == ACCELERATIONS else ' or '.join(_ROLES)}")
    missing = [f"it has no {name}, which is left out" for name in {_POSITION, _ATTITUDE} - topics.keys()]
    return parts[0]._replace(remarks=missing) if missing else joined_poses(*parts)


def _poses(times: Array, values: dict[str, Array]) -> Samples:
    guesses = remove_resets(times, values)
    return Samples(times, poses_of(values, "ned", lambda row: f"sample {row + 1}"), guesses=guesses)


def _topics(path: Path) -> dict[str, tuple[Array, dict[str, Array]]]:
    """Return the times (s) and the fields of each topic that is used, less the rows that PX4 left NaN."""
    require("A ULog file", "pyulog")
    from pyulog import ULog

    check_size(path.stat().st_size)
    with path.open("rb") as file:
        try:
            log = ULog(file, list(_ROLES))
        except Exception as error:  # pyulog has no one type for them
            raise ValueError(f"it cannot be read as a ULog file: {error}") from None
    topics = {}
    for topic in log.data_list:
        data, roles = topic.data, _ROLES[topic.name]
        if topic.multi_id == 0 and set(roles.values()) <= data.keys():
            taken = data.get("timestamp_sample")  # older logs say only when it was published
            times = 1e-6 * (data["timestamp"] if taken is None or not taken.all() else taken)
            order, known = np.argsort(times, kind="stable"), np.isfinite([data[f] for f in roles.values()])
            if len(order := order[known[:, order].all(axis=0)]) > 1:
                fields = data | {role: data[field] for role, field in roles.items()}
                topics[topic.name] = times[order], {key: fields[key][order].astype(float) for key in fields}
    return topics


def remove_resets(times: Array, values: dict[str, Array]) -> list[Guess]:
    """Take out the jumps whose size was logged. Returns the others, and where it had no position."""
    guesses = []
    for counter in [name for name in values if name.endswith("reset_counter") and "heading" not in name]:
        sizes, counted = _SIZES.get(counter, {}), np.diff(values[counter]) % 256
        is_logged = bool(sizes) and values.keys() >= {*sizes, *sizes.values()}
        for row in np.flatnonzero(counted).tolist():
            if is_logged:
                _undo(values, {role: values[field][row + 1] for role, field in sizes.items()}, row + 1)
            if counted[row] > is_logged:
                guesses.append(Guess(times[row], times[row + 1], "the drone's estimator was reset"))
    for field, part in (("xy_valid", "horizontal position"), ("z_valid", "height")):
        invalid = np.diff(values.get(field, np.ones(1)) == 0, prepend=False, append=False)
        for first, after in np.flatnonzero(invalid).reshape(-1, 2):
            guesses.append(Guess(times[first], times[after - 1], f"the drone had no valid {part}", True))
    return guesses


def _undo(values: dict[str, Array], jump: dict[str, float], row: int) -> None:
    """Undo a jump just before a row. Earlier attitudes are turned, because the later ones are the better."""
    if "qw" not in jump:
        for role, size in jump.items():
            values[role][row:] -= size
    elif any(jump.values()):
        earlier = Rotation.from_quat(np.column_stack([values[role][:row] for role in jump]))
        turned = (Rotation.from_quat(list(jump.values())) * earlier).as_quat()
        for role, column in zip(jump, turned.T, strict=True):
            values[role][:row] = column
