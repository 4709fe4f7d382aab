"""Reports for the terminal. Piped, they are plain text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from lanewise.explain.comparison import Comparison
from lanewise.explain.output import layout
from lanewise.explain.output.layout import Result, Row, printable
from lanewise.explain.reports import Figures, Note, Report
from lanewise.explain.source import text_at

_LEAST_SHARE = 0.03
_PIPED_WIDTH = 100
_WIDEST = 140


def show(*results: Result, console: Console | None = None) -> None:
    console = console or Console()
    width = min(console.width, _WIDEST) if console.is_terminal else _PIPED_WIDTH
    console.width = width
    said = [dict.fromkeys(report.caveats) for report in layout.reports_in(results)]
    common = [x for caveats in said[:1] for x in caveats if all(x in other for other in said)]
    parts: list[RenderableType] = []
    for result in results:
        parts += [Text()] * bool(parts)
        parts += _report(result) if isinstance(result, Report) else _comparison(result)
        parts += _caveats(
            x for y in layout.reports_in([result]) for x in y.caveats if x not in common
        )
    for part in parts + [Text()] * bool(common) + _caveats(common):
        for line in [part] if isinstance(part, Text) else _lines(part, console):
            line.rstrip()
            console.print(line, soft_wrap=True)


def _lines(part: RenderableType, console: Console) -> Iterator[Text]:
    for segments in console.render_lines(part, pad=False):
        yield Text.assemble(*((x.text, x.style or "") for x in segments))


def _caveats(caveats: Iterable[str]) -> list[RenderableType]:
    return [Text(printable(caveat), "dim") for caveat in dict.fromkeys(caveats)]


def _report(report: Report) -> Iterator[RenderableType]:
    yield Text.assemble((printable(report.name), "bold"), f"  {layout.summary(report)}")
    yield _figures([x.compiler for x in report.figures], report.figures)
    least = _LEAST_SHARE if report.ours.counted else 2
    for file, rows in layout.listing(report, least, reach=1):
        yield Text()
        if rows[0].location.file != report.location.file:
            yield Text(file, "bold")
        yield from _listing(rows, layout.columns_of(report, rows))
    if not report.remarks:
        yield Text("Nothing to remark on.", "green")


def _figures(labels: Sequence[str], builds: Sequence[Figures]) -> Table:
    columns = layout.table(builds)
    table = Table("", box=None, header_style="dim", padding=(0, 0, 0, 2))
    for name in columns:
        table.add_column(name, justify="right")
    for label, *cells in zip(labels, *columns.values(), strict=True):
        table.add_row(Text(printable(label)), *cells)
    return table


def _listing(rows: Sequence[Row], columns: Sequence[str]) -> Iterator[RenderableType]:
    widths = {x: max(len(x), *(len(row.counters.get(x, "")) for row in rows)) + 2 for x in columns}
    digits = len(str(rows[-1].location.line)) + 2
    indent = min((len(x.text) - len(x.text.lstrip()) for x in rows if x.text), default=0)
    if columns:
        yield Text("".join(name.rjust(width) for name, width in widths.items()), "dim")
    for row in rows:
        if row.follows_gap:
            yield Text("...".rjust(sum(widths.values()) + digits), "dim")
        counters = "".join(row.counters.get(x, "").rjust(width) for x, width in widths.items())
        number = f"{row.location.line:{digits}}  "
        yield Text.assemble(counters, (number, "dim"), row.text[indent:])
        for rank, note in row.remarks:
            yield _remark(f"{rank}.", note)


def _remark(label: str, note: Note) -> Table:
    verdict, style = ("fixed", "green") if note.fixed else ("costs", "bold red")
    text = Text.assemble((f"{verdict} [{note.kind}] ", style), layout.sentence(note))
    text.highlight_regex("`[^`]+`", "cyan")
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(Text(f"    {label} ", style), text)
    return grid


def _comparison(comparison: Comparison) -> Iterator[RenderableType]:
    names = [printable(x.name) for x in (comparison.first, comparison.second)]
    yield Text.assemble((names[0], "bold"), " against ", (names[1], "bold"))
    labels = [f"{x.compiler}: {name}" for x, _ in comparison.pairs for name in names]
    yield _figures(labels, [build for pair in comparison.pairs for build in pair])
    yield Text()
    yield from (Text(printable(verdict)) for verdict in comparison.verdicts)
    if differences := comparison.differences:
        table = Table("work of", box=None, header_style="dim", padding=(0, 0, 0, 2))
        for name in names:
            table.add_column(Text(name), justify="right")
        for compiler, cost, *work in differences:
            table.add_row(f"{compiler}: {cost.label}", *map(layout.amount, work))
        yield from (Text(), table)
    for report, note in comparison.reasons:
        where = f"  {printable(report.name)}, line {note.line}:  "
        source = printable(text_at(note.location)).strip()
        yield from (Text(), Text.assemble((where, "dim"), source), _remark("-", note))
