"""Reading a drone's poses or accelerations from a ULog file, as PX4 writes it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bulletmovers.core.errors import require
from bulletmovers.formats.options import MAX_BYTES, Options
from bulletmovers.formats.samples import ACCELERATIONS, Samples, Series, converted, resampled

Topic: TypeAlias = Mapping[str, Any]
"""An array for each field."""

_POSITION, _ATTITUDE, _SENSORS = "vehicle_local_position", "vehicle_attitude", "sensor_combined"
_FIELDS = {
    _POSITION: ("x", "y", "z"),
    _ATTITUDE: ("q[1]", "q[2]", "q[3]", "q[0]"),
    _SENSORS: tuple(f"accelerometer_m_s2[{i}]" for i in range(3)),
}


def read_ulog(path: Path, given: Options) -> Samples:
    """Return the estimator's poses, at the times of its positions, or else the accelerometer's readings."""
    given.refuse_for(
        "a ULog file", "topic", "frame", "reference", "rate", *["convention"] * (given.convention != "ned")
    )
    topics = _topics(path)
    estimates = [name for name in (_POSITION, _ATTITUDE) if name in topics]
    if given.wanted == ACCELERATIONS or not (estimates or given.wanted):
        if _SENSORS not in topics:
            raise ValueError(
                f"it has no {_SENSORS}" + ("" if given.wanted else f", {_POSITION} or {_ATTITUDE}")
            )
        times, readings = _series(topics, _SENSORS)
        return Samples(times, converted(readings, "ned", str), says_gravity=True)
    if not estimates:
        raise ValueError(f"it has neither {_POSITION} nor {_ATTITUDE}")
    times, parts = resampled([_series(topics, name) for name in estimates], lead=0)
    poses = np.tile([0.0] * 6 + [1.0], (len(times), 1))
    for name, part in zip(estimates, parts, strict=True):
        poses[:, slice(0, 3) if name == _POSITION else slice(3, 7)] = part
    doubts = [
        f"it has no {name}, so that is left out" for name in (_POSITION, _ATTITUDE) if name not in topics
    ]
    doubts += [doubt for name in estimates for doubt in _doubts(topics[name], times[0])]
    return Samples(times, converted(poses, "ned", lambda row: f"sample {row + 1}"), doubts=doubts)


def _topics(path: Path) -> dict[str, Topic]:
    require("A ULog file", "pyulog")
    from pyulog import ULog

    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    with path.open("rb") as file:
        try:
            log = ULog(file, list(_FIELDS))
        except Exception as error:  # pyulog has no one type for them
            raise ValueError(f"it cannot be read as a ULog file: {error}") from None
    return {
        each.name: each.data
        for each in log.data_list
        if each.multi_id == 0 and set(_FIELDS[each.name]) <= each.data.keys()
    }


def _times(topic: Topic) -> Any:
    """Return when each sample was taken (s). Older logs say only when it was published."""
    taken = topic.get("timestamp_sample")
    return 1e-6 * (topic["timestamp"] if taken is None or not taken.all() else taken)


def _series(topics: Mapping[str, Topic], name: str) -> Series:
    """Return a topic's numbers. PX4 writes NaN for one that it does not know, and those rows are left out."""
    times, fields = _times(topics[name]), _FIELDS[name]
    values = np.column_stack([topics[name][field] for field in fields]).astype(float)
    order = np.argsort(times, kind="stable")
    if len(order := order[np.isfinite(values[order]).all(axis=1)]) < 2:
        raise ValueError(f"its {name} has fewer than two samples")
    return Series(times[order], values[order])


def _doubts(topic: Topic, start: float) -> Iterator[str]:
    """Yield what the estimator itself says against its estimates."""
    for field, part in (("xy_valid", "horizontal position"), ("z_valid", "height")):
        if field in topic and (share := 1.0 - topic[field].astype(bool).mean()):
            yield f"the drone had no valid {part} for {share:.0%} of the log; an Accelerogram of it is better"
    counters = [
        topic[name] for name in ("xy_reset_counter", "z_reset_counter", "quat_reset_counter") if name in topic
    ]
    if counters and (resets := np.flatnonzero(np.diff(counters).any(axis=0))).size:
        when = _times(topic)[resets[0] + 1] - start
        yield f"its estimator was reset at t = {when:.2f} s, where the pose jumps"
