"""Reports as one page that needs no other file, and runs no script."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import jinja2

from lanewise.backend.nvidia import ARCHITECTURES
from lanewise.explain.comparison import Comparison
from lanewise.explain.occupancy import MAX_REGISTERS, occupancy_at
from lanewise.explain.output import layout
from lanewise.explain.output.layout import Result
from lanewise.explain.reports import Report
from lanewise.ir.text import to_text


class Curve(NamedTuple):
    """Occupancy by registers, for one compiler's shared memory."""

    compiler: str
    points: list[tuple[int, float]]
    registers: int
    occupancy: float


def _curves(report: Report) -> list[Curve]:
    geometry, found = report.geometry._replace(shared_bytes=0), []
    for figures in report.figures if report.target in ARCHITECTURES else ():
        used = figures.resources
        points = [
            (n, occupancy_at(report.target, geometry, n, used.shared_bytes))
            for n in range(MAX_REGISTERS + 1)
        ]
        found.append(Curve(figures.compiler, points, used.registers or 0, used.occupancy or 0))
    return found


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.jinja")


def to_html(*results: Result) -> str:
    return _template().render(
        reports=layout.reports_in(results),
        comparisons=[x for x in results if isinstance(x, Comparison)],
        layout=layout,
        curves=_curves,
        to_text=to_text,
    )
