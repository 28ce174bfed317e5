"""The command that detects changes."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from kingpost.cli.options import DEFAULT_OUT, Out, Report, Scheduler, Seed, Workers, conclude
from kingpost.cli.reading import Files, reads_records


def _repeatable(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"{text} (repeatable).")


@reads_records
def detect(
    files: Files,
    false_alarms: Annotated[
        float, Option(metavar="RATE", help="False steps and drifts to allow, per channel-year.")
    ] = 1.0,
    limit: Annotated[
        list[str] | None, _repeatable("[NAME=]LIMIT", "Report readings past 120, LOW:HIGH or LOW:")
    ] = None,
    temperature: Annotated[
        list[str] | None, _repeatable("NAME", "A temperature, where names and units do not tell")
    ] = None,
    driver: Annotated[
        list[str] | None, _repeatable("NAME", "Another cause to allow for, such as water level")
    ] = None,
    reset: Annotated[
        list[str] | None, _repeatable("[NAME=]TIME", "Accept the level from this time as baseline")
    ] = None,
    stale: Annotated[
        str | None, Option(metavar="DURATION", help="The silence that makes a channel stale.")
    ] = None,
    out: Out = DEFAULT_OUT,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Find sensor faults and structural changes."""
    options = locals()
    import kingpost

    conclude(
        kingpost.detect(options.pop("files"), **options.pop("reading"), **options).attrs["answer"],
        out,
    )


COMMANDS: dict[str, Callable[..., None]] = {"detect": detect}
