"""`lanewise explain`."""

import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from lanewise.cli.compile import block_shape
from lanewise.errors import Error

_STARTUP = Path(__file__).with_name("startup")


def _option(*names: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **more)


def explain(
    file: Annotated[Path, typer.Argument(help="CUDA C++, HIP or PTX, or a Python script to run.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="The script's, after --.")] = None,
    kernel: Annotated[str | None, _option(help="Only the kernel of this name.")] = None,
    against: Annotated[
        str | None, _option(help="Compare with KERNEL, FILE or FILE:KERNEL.")
    ] = None,
    block: Annotated[str | None, _option(help="Such as 256 or 32x8, with no launch.")] = None,
    target: Annotated[str | None, _option(help="Such as sm_80 or gfx942; else sm_90.")] = None,
    blocks: Annotated[int, typer.Option(help="The most blocks to count.", min=1)] = 64,
    include: Annotated[list[Path] | None, _option("-I", help="A folder of headers.")] = None,
    define: Annotated[list[str] | None, _option("-D", help="A macro: NAME or NAME=VALUE.")] = None,
    flags: Annotated[str, _option(help="Flags for nvcc.")] = "",
    everything: Annotated[bool, _option("--all", help="Give the minor remarks too.")] = False,
    as_json: Annotated[bool, _option("--json", help="Write JSON instead.")] = False,
    html: Annotated[Path | None, _option(help="Also write a page to this file.")] = None,
    strict: Annotated[bool, _option("--strict", help="Exit with 1 if anything costs.")] = False,
) -> None:
    """Say, line by line, what was fixed in each kernel and what still costs."""
    # The other commands are spared these imports.
    from lanewise import explain as tool
    from lanewise.explain.explaining import default_target, report_on
    from lanewise.explain.finder import Finder

    try:
        building = {"includes": include or (), "defines": define or (), "flags": flags}
        finder = Finder(
            target or default_target(),
            block_shape(block) if block else None,
            building,
            arguments or [],
        )
        with _standing_in(), redirect_stdout(sys.stderr):
            subjects = finder.find(file, kernel)
            if against:
                subjects = finder.pair(file, subjects, against)
        reports = [report_on(subject, blocks) for subject in subjects]
        is_costly = any(report.costs for report in reports)
        if everything:
            reports = [
                replace(x, remarks=x.remarks + x.minor_remarks, minor_remarks=[]) for x in reports
            ]
        results: list[Any] = [tool.compare(*reports)] if against else reports
        if html:
            html.write_text(tool.to_html(*results), "utf-8", "replace")
    except (Error, OSError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(2) from None
    if as_json:
        typer.echo(tool.to_json(*results))
    else:
        tool.show(*results)
    for problem in finder.problems:
        typer.echo(problem, err=True)
    if finder.problems or (strict and is_costly):
        raise typer.Exit(2 if finder.problems else 1)


@contextmanager
def _standing_in() -> Iterator[None]:
    """As `lanewise run` does. Afterwards Numba is itself again, to be compared with."""
    before = sys.meta_path.copy()
    sys.path.append(str(_STARTUP))
    runpy.run_path(str(_STARTUP / "sitecustomize.py"))
    added = [finder for finder in sys.meta_path if finder not in before]
    try:
        yield
    finally:
        sys.path.remove(str(_STARTUP))
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in added]
        for name, module in list(sys.modules.items()):
            spec = vars(module).get("__spec__") if name.startswith("numba") else None
            if spec and spec.loader in added and spec.loader_state:
                with suppress(ImportError):
                    spec.loader_state.exec_module(module)
            elif spec and spec.loader in added:
                del sys.modules[name]
