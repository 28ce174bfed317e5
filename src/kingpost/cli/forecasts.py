"""Commands that forecast and fill records."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kingpost.cli.options import DEFAULT_OUT, Out, Report, Scheduler, Seed, Workers, conclude
from kingpost.cli.reading import Files, reads_records

Horizon = Annotated[
    str, Option(metavar="LIST", help="Steps or durations ahead: 1,3,5 or 24h or 1-48.")
]
Level = Annotated[
    float, Option(metavar="SHARE", help="The share of readings an interval should hold.")
]
Model = Annotated[str, Option(metavar="NAME", help="auto, or Wan and Ni's window or full.")]
Window = Annotated[int, Option(metavar="N", help="Readings in the published model's window.")]
Kernel = Annotated[
    str,
    Option(
        metavar="NAME",
        help="For window and full: squared-exponential, matern12, matern32, matern52, periodic.",
    ),
]
Step = Annotated[
    str | None,
    Option(metavar="DURATION", help="The length of a step (by default the usual interval)."),
]
Driver = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A channel known in advance, whose later values in the record are used (repeatable).",
    ),
]
Limit = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]LIMIT",
        help="Find the probability of passing 120, LOW:HIGH or LOW: in the horizon (repeatable).",
    ),
]
Future = Annotated[
    Path | None,
    Option(metavar="FILE", help="Future values of drivers, such as a weather forecast."),
]
Refit = Annotated[
    str, Option(metavar="WHEN", help="step, or horizon: every h readings, as in the paper.")
]
Sweep = Annotated[bool, Option("--sweep", help="Also score windows of 1 to 30, in sweep.csv.")]
Start = Annotated[
    str | None,
    Option(metavar="TIME", help="The first origin. Earlier readings are still learned from."),
]
Longest = Annotated[
    str | None,
    Option(
        metavar="DURATION",
        help="The longest gap to fill (by default, as long as the readings cover).",
    ),
]


@reads_records
def forecast(
    files: Files,
    horizon: Horizon = "1,3,5",
    level: Level = 0.95,
    limit: Limit = None,
    future: Future = None,
    driver: Driver = None,
    model: Model = "auto",
    window: Window = 10,
    kernel: Kernel = "squared-exponential",
    step: Step = None,
    out: Out = DEFAULT_OUT,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Forecast past the end of a record."""
    _run("forecast", **locals())


@reads_records
def backtest(
    files: Files,
    horizon: Horizon = "1,3,5",
    level: Level = 0.95,
    driver: Driver = None,
    start: Start = None,
    model: Model = "auto",
    window: Window = 10,
    kernel: Kernel = "squared-exponential",
    refit: Refit = "step",
    sweep: Sweep = False,
    step: Step = None,
    out: Out = DEFAULT_OUT,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Forecast from every past reading, and score the forecasts."""
    _run("backtest", **locals())


@reads_records
def fill(
    files: Files,
    level: Level = 0.95,
    longest: Longest = None,
    step: Step = None,
    out: Out = DEFAULT_OUT,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Fill the gaps in a record, with intervals and a flag."""
    _run("fill", **locals())


def _run(
    command: str, files: list[Path], out: Path, reading: dict[str, Any], **options: Any
) -> None:
    import kingpost

    conclude(getattr(kingpost, command)(files, out=out, **options, **reading).attrs["answer"], out)


COMMANDS: dict[str, Callable[..., None]] = {
    "forecast": forecast,
    "backtest": backtest,
    "fill": fill,
}
