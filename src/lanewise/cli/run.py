"""`lanewise run`."""

import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

_STARTUP = Path(__file__).with_name("startup")


def run(
    program: Annotated[str, typer.Argument(help="A Python script, or with -m a module.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="The program's own.")] = None,
    module: Annotated[bool, typer.Option("-m", help="Run a module, such as pytest.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Look for races and other bugs.")] = False,
) -> None:
    """Run an unchanged Numba or Triton program, with its kernels on Lanewise."""
    if not module and not Path(program).exists():
        raise typer.BadParameter(f"there is no file {program!r}", param_hint="PROGRAM")
    _become_python([*(["-m"] if module else ["--"]), program, *(arguments or [])], check)


def _become_python(command: list[str], check: bool) -> NoReturn:
    """Through the environment, the stand-in also reaches the processes that the program starts."""
    search_path = os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")]))
    settings = {"PYTHONPATH": search_path} | ({"LANEWISE_CHECK": "1"} if check else {})
    os.execve(sys.executable, [sys.executable, *command], os.environ | settings)
