"""A report as one HTML file, with no script and nothing to fetch."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from loadtests.load.report import Chart
from loadtests.load.tables import Table, number

# The plot's edges, in a drawing of 560 by 230.
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 544, 10, 204
_TICKS = 5
_MINUTES_FROM_SECONDS = 400


def _ticks(most: float) -> list[float]:
    """Round values from 0 to at least `most`."""
    rough = max(most, 0.001) / _TICKS
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
    return [place * step for place in range(max(math.ceil(most / step), 1) + 1)]


def _drawing(chart: Chart) -> dict[str, Any]:
    points = [point for line in chart.lines.values() for point in line] or [(0, 0)]
    end = max(0.001, *(at for at, _ in points))
    seconds, unit = (60, "min") if end > _MINUTES_FROM_SECONDS else (1, "s")
    levels = _ticks(max(value for _, value in points))

    def x(at: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * max(at, 0) / end, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * max(value, 0) / levels[-1], 1)

    return {
        "title": chart.title,
        "unit": chart.unit,
        "levels": [(y(each), number(each)) for each in levels],
        "times": [
            (x(each * seconds), f"{number(each)} {unit}")
            for each in _ticks(end / seconds)
            if each * seconds <= end
        ],
        # A lone point is doubled, so that it shows as a dot.
        "lines": {
            name: " ".join(f"{x(at)},{y(value)}" for at, value in (*line[:1], *line))
            for name, line in chart.lines.items()
        },
    }


def render(
    *,
    title: str,
    about: str,
    verdict: str,
    has_passed: bool,
    notes: Sequence[str],
    figures: Mapping[str, str],
    tables: Sequence[Table],
    charts: Iterable[Chart],
) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html.j2").render(
        title=title,
        about=about,
        verdict=verdict,
        has_passed=has_passed,
        notes=notes,
        figures=figures,
        tables=tables,
        drawings=list(map(_drawing, charts)),
        left=_LEFT,
        right=_RIGHT,
    )
