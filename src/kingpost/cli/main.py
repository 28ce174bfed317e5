"""The `kingpost` command."""

import io
import sys
from functools import partial
from typing import Annotated, Any

import click
import typer

import kingpost
from kingpost import __version__
from kingpost.cli import forecasts, monitoring, printing, watching
from kingpost.cli.deriving import DEFAULT_OUT, derive
from kingpost.errors import InputError

_COMMANDS = {
    "demo": printing.demo,
    "inspect": printing.inspect,
    "convert": printing.convert,
    "forecast": printing.answer,
    "backtest": printing.answer,
    "fill": printing.answer,
    "import": printing.answer,
    "modes": printing.answer,
    "simulate": printing.answer,
    "identify": printing.answer,
    "plan": printing.answer,
    "detect": printing.answer,
    "watch": watching.watch_and_tell,
    "ack": printing.ack,
}
# These keep their results beside the site file.
_WITH_THEIR_OWN_FOLDER = ("watch", "ack")


def _twin(name: str) -> Any:
    return getattr(kingpost, "import_model" if name == "import" else name)


class _Commands(click.Group):
    """Derives a command from its twin only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        twin = _twin(cmd_name)
        out = None if cmd_name in _WITH_THEIR_OWN_FOLDER else DEFAULT_OUT
        return derive(twin.declaration, partial(_COMMANDS[cmd_name], twin), out)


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
    for group in (forecasts, monitoring, watching):
        for name, command in group.COMMANDS.items():
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Windows pipe cannot spell every channel name, and that must not end a finished run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        first = (sys.argv[1:] if arguments is None else arguments)[:1]
        if first and first[0] in _COMMANDS and hasattr(_twin(first[0]), "declaration"):
            _Commands()(arguments, prog_name="kingpost")
        build()(arguments, prog_name="kingpost")
    except InputError as error:
        _refuse(error)
    except OSError as error:
        remedy = "Check the path, its permissions and the free space"
        _refuse(InputError(error.strerror or str(error), file=error.filename, remedy=remedy))


def _refuse(error: InputError) -> None:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
