"""The `lanewise` command."""

import typer

from lanewise.cli.compile import compile
from lanewise.cli.explain import explain
from lanewise.cli.run import run

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """An optimizing compiler for GPU kernels that also runs them on the CPU."""


app.command()(compile)
# Whatever follows the script's name is the script's own.
app.command(context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True})(
    run
)
app.command()(explain)
