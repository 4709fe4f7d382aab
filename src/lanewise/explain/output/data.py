"""Reports as JSON."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from lanewise.explain.comparison import Comparison
from lanewise.explain.output.layout import Result, reports_in
from lanewise.explain.reports import Figures, Note, Report


def to_json(*results: Result) -> str:
    found: dict[str, Any] = {"kernels": [*map(_report, reports_in(results))]}
    if comparisons := [_comparison(x) for x in results if isinstance(x, Comparison)]:
        found["comparisons"] = comparisons
    return json.dumps(found, indent=2)


def _report(report: Report) -> dict[str, Any]:
    return {
        "name": report.name,
        **report.location._asdict(),
        "target": report.target,
        "grid": report.geometry.grid if report.is_launch else None,
        "block": report.geometry.block,
        "counted_blocks": report.counted_blocks,
        "remarks": [*map(_note, report.remarks)],
        "ours": _figures(report.ours),
        "vendor": report.vendor and _figures(report.vendor),
        "caveats": report.caveats,
    }


def _note(note: Note) -> dict[str, Any]:
    return asdict(note) | {"share": round(note.share, 3), "also": [x._asdict() for x in note.also]}


def _figures(figures: Figures) -> dict[str, Any]:
    lines = figures.counted.lines if figures.counted else {}
    return {
        "compiler": figures.compiler,
        **asdict(figures.resources),
        "work": figures.work,
        "lines": [location._asdict() | line._asdict() for location, line in lines.items()],
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "kernels": [comparison.first.name, comparison.second.name],
        "same_code": comparison.is_same_code,
        "work_ratios": {a.compiler: a.work_over(b) for a, b in comparison.pairs},
        "verdicts": comparison.verdicts,
        "reasons": [{"kernel": x.name} | _note(note) for x, note in comparison.reasons],
        "differences": [x._asdict() | {"cost": x.cost.label} for x in comparison.differences],
    }
