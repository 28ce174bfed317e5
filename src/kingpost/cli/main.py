"""The `kingpost` command."""

import io
import sys
from typing import Annotated

import typer

from kingpost import __version__
from kingpost.cli import damage, demo, forecasts, models, monitoring, planning, records, watching
from kingpost.errors import InputError


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kingpost {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian structural health monitoring. Start with: kingpost demo"""


def build() -> typer.Typer:
    app = typer.Typer(
        callback=_overview,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for group in (demo, records, forecasts, models, damage, planning, monitoring, watching):
        for name, command in group.COMMANDS.items():
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Windows pipe cannot spell every channel name, and that must not end a finished run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()(arguments, prog_name="kingpost")
    except InputError as error:
        _refuse(error)
    except OSError as error:
        remedy = "Check the path, its permissions and the free space"
        _refuse(InputError(error.strerror or str(error), file=error.filename, remedy=remedy))


def _refuse(error: InputError) -> None:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
