"""Notes: the words and charts that a page shows beside its scene, and the HTML that holds both."""

import itertools
import math
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.core.charts import INKS, Chart
from bulletmovers.core.checks import Array
from bulletmovers.replay.tracks import Colour

ASPECT = 1.3
"""The width of a page's view, over its height. It can be wider, but never narrower."""
HOLD = 0.5
"""The seconds for which the last frame stays, before a page starts again."""
_TIMELINE = 40  # pixels of height that viser's takes
_COLUMNS = 400  # of a chart; each keeps its least and its greatest value


class Notes(NamedTuple):
    """What a page says. All of it is plain text."""

    title: str
    paragraphs: Sequence[str] = ()
    moments: Sequence[tuple[float, str]] = ()
    """Times (s), each with the words on the button that goes there."""
    charts: Sequence[Chart] = ()
    tables: Mapping[str, Mapping[str, str]] = {}
    """Figures by name, under headings."""
    route: Sequence[tuple[str, Array]] = ()
    """The stretches of a map, each with the words for its colour, and its points in the world."""


def with_notes(viewer: str, notes: Notes, key: Sequence[tuple[str, Colour]], *, is_still: bool) -> str:
    """Return viser's page with the notes round it.

    `key` has the name and colour of each named body. A page that is still has no timeline under its view.
    """
    import jinja2

    def source(suffix: str) -> str:
        return resources.files(__package__).joinpath(f"page.{suffix}").read_text(encoding="utf-8")

    template: jinja2.Template = jinja2.Template(
        source("html"), autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    before, rest = viewer.split("<title>Viser</title>")
    head, after = rest.split('<div id="root"></div>')
    return template.render(
        viewer=(before, head, after),
        style=source("css"),
        script=source("js"),
        aspect=ASPECT,
        hold=HOLD,
        timeline=0 if is_still else _TIMELINE,
        notes=notes,
        key=[
            (name, f"#{bytes(round(255 * min(part, 1.0)) for part in colour).hex()}") for name, colour in key
        ],
        map=_mapped(notes.route, notes.charts) if notes.route else None,
        charts=[_laid_out(chart) for chart in notes.charts],
    )


def _laid_out(chart: Chart) -> dict[str, Any]:
    """Return what the template and the script need to know of a chart."""
    from matplotlib.ticker import MaxNLocator

    series = {name: _thinned(times, values) for name, (times, values) in chart.series.items()}
    highest = max(
        [*chart.limits.values(), *(min(values.max(), chart.ceiling) for _, values in series.values())]
    )
    seconds = max(times[-1] for times, _ in series.values()) or 1.0
    levels = MaxNLocator(3).tick_values(0.0, 1.02 * highest or 1.0)
    return {
        "title": chart.title,
        "seconds": float(seconds),
        "top": float(levels[-1]),
        "levels": list(map(float, levels)),
        "times": [float(time) for time in MaxNLocator(6).tick_values(0.0, seconds) if time <= seconds],
        "limits": chart.limits,
        "stages": chart.stages,
        "series": [
            {
                "name": name,
                "ink": ink,
                "times": times.round(4).tolist(),
                "values": [float(f"{value:.4g}") if value < math.inf else None for value in values.tolist()],
            }
            for ink, (name, (times, values)) in zip(itertools.cycle(INKS), series.items())
        ],
    }


def _mapped(route: Sequence[tuple[str, Array]], charts: Sequence[Chart]) -> dict[str, Any]:
    """Return what the template needs to know of a route, in a box whose longer side is 100, with Y down."""
    points = np.concatenate([each[:, :2] for _, each in route])
    corner, size = (points[:, 0].min(), points[:, 1].max()), np.ptp(points, axis=0)
    scale = 100 / (size.max() or 1.0)
    used, charted = (
        [name for name, _ in route],
        [name for each in charts if each.stages for name in each.series],
    )
    in_order = zip(dict.fromkeys(charted + used), itertools.cycle(INKS))  # so that they match the chart's
    inks = {name: ink for name, ink in in_order if name in used}
    lines = [
        (inks[name], ((each[:, :2] - corner) * (scale, -scale)).round(2).tolist()) for name, each in route
    ]
    return {"size": size.tolist(), "box": (size * scale + 6).tolist(), "inks": inks, "lines": lines}


def _thinned(times: Array, values: Array) -> tuple[Array, Array]:
    """Return as many samples as a chart can show. No peak is lost."""
    kept = {0, len(times) - 1}
    for column in np.array_split(np.arange(len(times)), min(len(times), _COLUMNS)):
        kept |= {column[values[column].argmin()], column[values[column].argmax()]}
    return times[sorted(kept)], values[sorted(kept)]
