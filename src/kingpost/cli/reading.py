"""The options of every command that reads a record."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Files = Annotated[list[Path], Argument(metavar="FILE...", help="Logger files, or folders of them.")]


def _option(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text)]


_OPTIONS = {
    "channel": _option(list[str], "NAME", "A channel to use (repeatable; * matches any text)."),
    "gauges": _option(Path, "FILE", "A gauge file, to turn readings into stress."),
    "every": _option(str, "DURATION", "Average over this period, such as 10min or 1h."),
    "unit": _option(list[str], "NAME=UNIT", "Convert a channel, or state its unit (repeatable)."),
    "timezone": _option(str, "ZONE", "The zone of stamps that have none, such as Europe/Oslo."),
    "dates": _option(str, "ORDER", "day-first, month-first or year-first, for 01/02/03."),
    "time_column": _option(str, "NAME", "The column that holds the time."),
    "time_format": _option(
        str, "FORMAT", "unix, excel, matlab, seconds, 'ms since 2020-01-01' or a %d/%m/%Y pattern."
    ),
    "rate": _option(float, "HZ", "Rows a second, for a file with no time column."),
    "sheet": _option(str, "NAME", "The sheet of a workbook, or the group of a TDMS file."),
    "by": _option(list[str], "NAME", "A column that names each row's sensor (repeatable)."),
    "repeats": _option(str, "RULE", "mean, first or last, for different readings at one time."),
    "encoding": _option(str, "NAME", "The text's encoding, such as cp1250."),
    "decimal": _option(str, "MARK", "point or comma, where 1,234 could be either."),
    "missing": _option(list[str], "CODE", "A further code for a missing reading (repeatable)."),
}


def reads_records(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to a command that ends in `**reading`, which gets those given."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        unset = {name for name in _OPTIONS if arguments.get(name) in (None, [], ())}
        command(**{name: value for name, value in arguments.items() if name not in unset})

    signature = inspect.signature(command)
    own = [item for item in signature.parameters.values() if item.kind is not item.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _OPTIONS.items()
        if name not in signature.parameters
    ]
    run.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {item.name: item.annotation for item in own + added}
    return run
