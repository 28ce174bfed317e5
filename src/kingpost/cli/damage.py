"""The command that finds damage."""

from collections.abc import Callable
from typing import Annotated

from typer import Option

from kingpost.cli.options import DEFAULT_OUT, Out, Report, Scheduler, Seed, Study, Workers, conclude


def identify(
    study: Study,
    sampler: Annotated[
        str | None, Option(metavar="auto|tmcmc", help="Replaces the study's sampler.")
    ] = None,
    out: Out = DEFAULT_OUT,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Find damaged members, and weigh model classes."""
    options = {name: value for name, value in locals().items() if value is not None}
    from kingpost.commands.identify import identify

    conclude(identify(**options).answer, out)


COMMANDS: dict[str, Callable[..., None]] = {"identify": identify}
