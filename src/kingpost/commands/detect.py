"""`detect`: sensor faults and structural changes in a record."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from kingpost.commands.analysis import Driver, Temperature, load_whole
from kingpost.commands.common import (
    Duration,
    Limits,
    Names,
    Out,
    Records,
    Report,
    Scheduler,
    Seed,
    Time,
    Title,
    Workers,
)
from kingpost.commands.declaring import command
from kingpost.options import Option
from kingpost.read_options import LoadOptions
from kingpost.runs import Run

if TYPE_CHECKING:
    from kingpost.results import Result


@command()
def detect(
    source: Records,
    *,
    false_alarms: Annotated[float | None, Option("RATE")] = None,
    smallest: Annotated[
        Names | float | Mapping[str, float], Option("[NAME=]SIZE", many=True, raw=True)
    ] = None,
    limit: Annotated[Limits, Option("[NAME=]LIMIT", many=True, raw=True)] = None,
    temperature: Temperature = None,
    driver: Driver = None,
    reset: Annotated[
        Names | Mapping[str, Time | Sequence[Time]], Option("[NAME=]TIME", many=True, raw=True)
    ] = None,
    stale: Annotated[Duration, Option("DURATION", raw=True)] = None,
    title: Title = None,
    out: Out = None,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    reading: LoadOptions,
    run: Run,
) -> "Result":
    """Find sensor faults and structural changes.

    Each episode is a step, a drift, a trend, a change of sensitivity, a spike, a stuck, noisy or
    stale sensor, or a passed limit.

    Parameters
    ----------
    false_alarms
        False changes to allow, per channel-year. By default about six a year for the whole site,
        and at most 0.5 a channel.
    smallest
        Ignore changes below this size, in the channel's unit. In Python, also a dictionary.
    limit
        Report readings above 120, below -80, or outside LOW:HIGH, LOW: or :HIGH. In Python, also
        a number, a pair, or a dictionary of those by channel.
    reset
        Accept the level from this time as the baseline. In Python, also a dictionary of times by
        channel.
    stale
        The silence that makes a channel stale.

    Returns
    -------
    Result
        The rows of events.csv, with `answer`.
    """
    from kingpost.detection.walk import detect_in_record
    from kingpost.outputs import publish
    from kingpost.report.events import events_answer, events_page
    from kingpost.report.particulars import Particulars, record_row
    from kingpost.results import Result
    from kingpost.series.description import with_caveats
    from kingpost.series.peaks import peaks_behind
    from kingpost.series.roles import record_roles

    record = load_whole(source, reading)
    roles = record_roles(record, reading.channel, temperature, driver)
    peaks = None if limit is None else peaks_behind(record, source, reading)
    found = detect_in_record(
        record, roles, limit, reset, false_alarms, smallest, stale, peaks, workers
    )
    doubts = peaks.doubts(record) if peaks else []
    answer = with_caveats(events_answer(found), [*record.caveats, *doubts])
    if out is not None:
        about = Particulars(title, [record_row("Record", record)])
        page = events_page(found, answer, about) if report else None
        publish(out, run, {"events.csv": found.events, "report.html": page}, record.sources)
    return Result.of(found.events, answer, units=record.units, notes=record.notes)
