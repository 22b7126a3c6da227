"""Choosing one column for each part of a pose, and asking for what the names leave open."""

from collections import Counter
from collections.abc import Sequence

from bulletmovers.formats.columns import EULER, MARINE, MATRIX, NUMBERED, QUATERNION, UNITS, Column


def assign(columns: Sequence[Column], quaternion_order: str | None) -> dict[str, Column]:
    """Each role's one column. A header's stamp outranks other times, and a quaternion Euler angles."""
    roles = {column.role for column in columns}
    outranked: tuple[str, ...] = ()
    if quaternion_order is None and roles >= set(EULER):
        outranked = NUMBERED
    if (roles - set(outranked)) & {*QUATERNION, *NUMBERED}:
        outranked += EULER
    if roles & {*QUATERNION, *EULER} or not roles >= set(MATRIX):
        outranked += MATRIX
    columns = [column for column in _without_arrival_times(columns) if column.role not in outranked]
    _check_unique(columns)
    by_role = {column.role: column for column in columns}
    numbered = [by_role.pop(role) for role in NUMBERED if role in by_role]
    if len(numbered) == 4:
        if quaternion_order is None:
            raise ValueError(
                f"the columns {numbered[0].name!r} to {numbered[3].name!r} do not say which is w; "
                'give quaternion_order="xyzw" or quaternion_order="wxyz"'
            )
        by_role |= {f"q{axis}": column for axis, column in zip(quaternion_order, numbered, strict=True)}
    missing = [role for role in QUATERNION if role not in by_role]
    if missing and (numbered or len(missing) < 4):
        raise ValueError(
            f"the quaternion lacks {', '.join(missing)}; if they have other names, name the columns in order "
            "by columns="
        )
    return by_role


def _without_arrival_times(columns: Sequence[Column]) -> Sequence[Column]:
    if not any(column.is_stamp for column in columns):
        return columns
    return [column for column in columns if column.kind != "time" or column.is_stamp]


def _check_unique(columns: Sequence[Column]) -> None:
    seen: Counter[str] = Counter()
    ranked = []  # each column, with how many before it have its role
    for column in columns:
        ranked.append((column, seen[column.role]))
        seen[column.role] += 1
    if (second := next((column for column, rank in ranked if rank), None)) is None:
        return
    first = next(column for column in columns if column.role == second.role)
    choices = [
        _spelled([column for column, rank in ranked if rank == min(choice, seen[column.role] - 1)])
        for choice in (0, 1)
    ]
    raise ValueError(
        f"the columns {first.name!r} and {second.name!r} both give {first.role}; "
        f'give columns="{choices[0]}" for the first, or columns="{choices[1]}" for the second'
    )


def _spelled(columns: Sequence[Column]) -> str:
    """A value for `columns=` that reads just these, with their units."""
    marine = {role: name for name, role in MARINE.items()}
    names = ["-"] * (max(column.position for column in columns) + 1)
    for column in columns:
        name = marine[column.role] if column.marine else column.role
        names[column.position] = f"{name}_{column.unit}" if column.unit and column.kind else name
    if "nanosec" in names:
        names = ["sec" if name == "time_s" else name for name in names]
    return ",".join(names)


def scales(columns: Sequence[Column], kind: str, given: str | None) -> dict[str, float | None]:
    """For each role of this kind, the size of its unit in s, m or rad; None if nothing names a unit."""
    units, argument = UNITS[kind], f"{kind}_unit"
    ours = [column for column in columns if column.kind == kind and column.role != "nanosec"]
    for column in ours:
        if column.unit is not None and column.unit not in units:
            raise ValueError(
                f"the column {column.name!r} has the unknown {kind} unit {column.unit!r}; convert it, "
                "or if it is a known unit under another name, name the columns in order by columns="
            )
    bare = [column for column in ours if column.unit is None]
    stated = [column for column in ours if column.unit is not None]
    if given is None and bare and (kind == "angle" or any(units[c.unit or ""] != 1.0 for c in stated)):
        example = 'angle_unit="deg" or angle_unit="rad"' if kind == "angle" else 'length_unit="m", or another'
        raise ValueError(f"the column {bare[0].name!r} has no unit; give {example}")
    if given is not None and stated and not bare and all(units[c.unit or ""] != units[given] for c in stated):
        raise ValueError(f'{argument}="{given}" contradicts the column {stated[0].name!r}')
    return {column.role: units.get(column.unit or given or "") for column in ours}
