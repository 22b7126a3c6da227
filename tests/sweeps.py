"""Keeps the tests quick. Of a test that is marked `sweep(n)`, only n cases run without `--sweeps`."""

from collections import defaultdict


def values(item):
    return {(name, repr(value)) for name, value in item.callspec.params.items()}


def share(cases, count):
    """Each next case is the first with the most parameter values that have not had a turn."""
    chosen, seen = [], set()
    for _ in range(count):
        rest = [case for case in cases if case not in chosen]
        chosen.append(max(rest, key=lambda case: len(values(case) - seen)))
        seen |= values(chosen[-1])
    return chosen


def left_out(items):
    tests = defaultdict(list)
    for item in items:
        if mark := item.get_closest_marker("sweep"):
            tests[item.function, mark.args[0]].append(item)
    return {
        case
        for (_, count), cases in tests.items()
        for case in set(cases) - set(share(cases, min(count, len(cases))))
    }
