"""`report`: the report for a period, from files or from a site's store."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from kingpost.commands.analysis import Driver, Temperature, load_whole
from kingpost.commands.common import Limits, Names, Out, Scheduler, Seed, Time, Workers
from kingpost.commands.declaring import command
from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.options import Option
from kingpost.read_options import LoadOptions
from kingpost.runs import Run

if TYPE_CHECKING:
    from pandas import DataFrame, Series  # noqa: F401

    from kingpost.record import Record  # noqa: F401
    from kingpost.report.period.evidence import PeriodEvidence
    from kingpost.report.period.from_files import SearchOptions
    from kingpost.results import Result

_FOR_A_SITE_TOO = ("from_", "to", "channel")  # of the reading options


@command("report")
def period_report(
    source: Annotated[
        "PathLike | Sequence[PathLike] | DataFrame | Series | Record",
        Option("FILE...|SITE.toml", many=True),
    ],
    *,
    title: Annotated[str | None, Option("TEXT")] = None,
    client: Annotated[str | None, Option("NAME")] = None,
    author: Annotated[str | None, Option("NAME")] = None,
    group: Annotated[Names | Mapping[str, Names], Option("TITLE=NAME", many=True, raw=True)] = None,
    zero: Annotated[Time | None, Option("DATE", raw=True)] = None,
    reference: Annotated[str | Sequence[Time | None] | None, Option("FROM/TO", raw=True)] = None,
    limit: Annotated[Limits, Option("[NAME=]LIMIT", many=True, raw=True)] = None,
    temperature: Temperature = None,
    driver: Driver = None,
    false_alarms: Annotated[float | None, Option("RATE")] = None,
    smallest: Annotated[
        Names | float | Mapping[str, float], Option("[NAME=]SIZE", many=True, raw=True)
    ] = None,
    reset: Annotated[
        Names | Mapping[str, Time | Sequence[Time]], Option("[NAME=]TIME", many=True, raw=True)
    ] = None,
    store: Annotated[PathLike | None, Option("DIR", raw=True)] = None,
    out: Out = None,
    report: bool = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    reading: LoadOptions,
    run: Run,
) -> "Result":
    """Write the report for a period: a page, a Word document and a workbook.

    The period is given by --from and --to, and is by default the last whole month. Earlier
    readings serve for the changes and trends, and later ones are not used.

    Parameters
    ----------
    source
        Logger files, folders of them, or the file of a site that `watch` has updated. In Python,
        also a DataFrame or a Series.
    title
        The structure's name; by default the site's.
    client
        Whom the report is for.
    author
        Who prepared it.
    group
        Sensors to show together, as in "Deck=S1*,S2*". Groups and names keep the order given.
        In Python, also a dictionary of names by title.
    zero
        The day from which "since zero" counts; by default each sensor's first.
    reference
        The period that corrections are fitted on, as for `baseline`.
    limit
        An upper limit such as 120, a lower such as -80, or LOW:HIGH. In Python, also a number, a
        pair, or a dictionary of those by channel.
    false_alarms
        False changes to allow, per channel-year, as for `detect`.
    smallest
        Ignore changes below this size, in the channel's unit. In Python, also a dictionary.
    reset
        Accept the level from this time as the baseline. In Python, also a dictionary.
    store
        The --out that the site's `watch` was given, if any.
    report
        Write report.html and report.docx.

    Returns
    -------
    Result
        The rows of summary.csv, with `answer`.
    """
    from kingpost.outputs import publish
    from kingpost.parallel import pool
    from kingpost.report.period.composing import compose, report_answer, report_files
    from kingpost.report.period.from_files import SearchOptions
    from kingpost.report.period.keys import ReportKeys
    from kingpost.report.period.tables import SENSORS
    from kingpost.results import Result
    from kingpost.settings import check

    said: dict[str, Any] = {"title": title, "client": client, "author": author, "groups": group}
    said |= {"zero": zero, "reference": reference}
    keys = check(ReportKeys, {key: value for key, value in said.items() if value is not None})
    search = SearchOptions(limit, reset, false_alarms, smallest)
    if out is not None and Path(out, "store.sqlite").exists():
        problem = "This folder holds a monitor's status page, which the report would replace"
        remedy = "Name the monitor's folder with --store, and give another as --out"
        raise InputError(problem, file=out, remedy=remedy)
    later = guesses = ""
    if site_file := _site_file(source):
        from kingpost.monitor.reporting.stored import site_evidence
        from kingpost.monitor.site import read_site

        _refuse_for_a_site(reading, temperature=temperature, driver=driver, **search._asdict())
        site = read_site(site_file) if store is None else read_site(site_file, out=store)
        given = {key: getattr(keys, key) for key in keys.model_fields_set}
        keys = site.keys.report.model_copy(update=given)
        evidence = site_evidence(site, reading.from_, reading.to, reading.channel, workers)
    elif store is not None:
        raise InputError("Only a site has a store", remedy="Give its site file, or no --store")
    else:
        evidence, later, guesses = _from_files(
            source, reading, temperature, driver, search, workers
        )

    with pool(workers, scheduler, threads=True) as map_:
        content, record = compose(evidence, keys, map_), evidence.record
    if out is not None:
        publish(out, run, report_files(content, report), record.sources, notes=record.notes)
    answer = "\n".join(filter(None, [report_answer(content, later), guesses]))
    return Result.of(content.tables[SENSORS], answer, units=record.units, notes=record.notes)


def _site_file(source: Any) -> Path | None:
    """The source, if it is a site file."""
    items = source if isinstance(source, list | tuple) else [source]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    sites = [path for path in paths if path.suffix.lower() == ".toml"]
    if sites and len(items) > 1:
        remedy = "Give it alone, or give a gauge file with --gauges"
        raise InputError("A site file names its own folders", file=sites[0], remedy=remedy)
    return sites[0] if sites else None


def _refuse_for_a_site(reading: LoadOptions, **options: Any) -> None:
    """A site's report must agree with its monitor, so both go by the site file."""
    given = [name for name, value in options.items() if value is not None]
    given += sorted(set(reading.given()) - set(_FOR_A_SITE_TOO))
    if given:
        problem = f"--{given[0].replace('_', '-')} is for files, and a site goes by its site file"
        raise InputError(problem, remedy="Leave it out, or report on the site's logger folder")


def _from_files(
    source: Any,
    reading: LoadOptions,
    temperature: Names,
    driver: Names,
    search: "SearchOptions",
    workers: int | None,
) -> tuple["PeriodEvidence", str, str]:
    """With remarks on later readings and on guesses, which are no part of the report itself."""
    from kingpost.report.period.composing import refuse_too_many
    from kingpost.report.period.from_files import file_evidence, later_readings, period_in
    from kingpost.series.peaks import peaks_behind
    from kingpost.series.roles import record_roles

    from_the_start = reading.without("from_")
    record = load_whole(source, from_the_start)
    roles = record_roles(record, reading.channel, temperature, driver)
    refuse_too_many(len(roles.watched))
    period = period_in(record, reading.from_, reading.to)
    peaks = peaks_behind(record, source, from_the_start)
    evidence = file_evidence(record, roles, period, search, peaks, workers)
    return evidence, later_readings(peaks, evidence), " ".join(roles.remarks())
