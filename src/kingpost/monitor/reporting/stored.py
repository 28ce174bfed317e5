"""A period's evidence from a site's store, as it stood at the period's end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd

from kingpost import detection
from kingpost.detection.walk import over_range_episode
from kingpost.diagnosis.tracking import FEWEST_CHANGED, FEWEST_SOUND
from kingpost.errors import InputError, blaming
from kingpost.files import digest
from kingpost.monitor import logbook
from kingpost.monitor.analyses import events, fatigue, over_range, passages
from kingpost.monitor.analyses.opening import open_series
from kingpost.monitor.analyses.series import SiteSeries
from kingpost.monitor.clock import Clock, read_clock
from kingpost.monitor.facts import PASSED
from kingpost.monitor.reporting.history import site_history
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, opened
from kingpost.monitor.thresholds import Check, Thresholds
from kingpost.readers.window import Window, find_window
from kingpost.record import Record
from kingpost.report.period.evidence import (
    ChangeSearch,
    Exceedance,
    FatigueSoFar,
    PeriodEvidence,
    StatedLimit,
    extremes_of,
    wider,
)
from kingpost.report.period.timespan import ReportPeriod, choose_period, refuse_if_empty
from kingpost.series.channels import find_channels
from kingpost.series.over_range import OVER_RANGE
from kingpost.words import counted, listed


def site_evidence(
    site: Site, first: str | None, last: str | None, channels: Sequence[str], workers: int | None
) -> PeriodEvidence:
    """Between two times as written. It takes no new file: the store is as `watch` left it."""
    if not site.keys.folders:
        remedy = "Name the loggers' folders under `folders`. The status page has the modes"
        raise site.error("A report is of gauges' readings, and this site has none", remedy=remedy)
    if not site.store.is_file():
        remedy = "Run kingpost watch first, or give the --out that it was given as --store"
        raise InputError("There is no store here", file=site.store, remedy=remedy)
    with opened(site.store) as store:
        series = open_series(store, site, _last_update(store, site))
        if series is None or not series.is_ready:
            remedy = "Run kingpost watch once its logger folders have files"
            raise site.error("The store has no readings to report on", remedy=remedy)
        period = _period(series, first, last)
        evidence = stored_evidence(store, site, series, period, channels, workers)
    if not (evidence.search.episodes["kind"] == OVER_RANGE).any():
        refuse_if_empty(evidence.record, evidence.roles.watched, period)
    return evidence


def _last_update(store: Store, site: Site) -> Clock:
    """The clock as the last update had it, so that a replayed store is seen as it was left."""
    clock = read_clock(store, site)
    until = fact(store, "updated until", clock.latest)
    return replace(clock, now=min(clock.now, until), latest=until)


def _period(series: SiteSeries, first: str | None, last: str | None) -> ReportPeriod:
    """By default the month before the last update, if it has readings; else as for files."""
    clock = series.clock
    window = find_window(first, last, Record(pd.DataFrame(index=clock.dates([])), zone=clock.zone))
    newest = series.stop - (series.step if series.period else 0.0)
    period = choose_period(window, series.start, newest, series.step, clock.zone)
    month = ReportPeriod.month_of(clock.now, clock.zone).previous
    is_read = series.start < month.start <= newest
    return month if window == Window() and is_read and month.stop > period.stop else period


def stored_evidence(
    store: Store,
    site: Site,
    series: SiteSeries,
    period: ReportPeriod,
    channels: Sequence[str],
    workers: int | None,
) -> PeriodEvidence:
    """Of the `channels` named, or of all that are watched."""
    thresholds = site.thresholds(series.channels, series.names)
    roles = site.roles(series.units, {check.channel for check in thresholds}, series.awaited)
    with blaming(site.file, "channel"):
        chosen = find_channels(channels, roles.watched) or roles.watched
    thresholds = {check: ranks for check, ranks in thresholds.items() if check.channel in chosen}
    levels, whole = site.keys.levels, series
    series = replace(series, stop=min(series.stop, float(series.floor(period.stop))))
    record = _record(store, site, series)
    if not len(record.frame):
        refuse_if_empty(record, chosen, period)
    blind = _over_range(store, series, period)
    state, episodes = events.episodes_so_far(store, site, series, roles, workers)
    search = ChangeSearch.of(state, detection.table([*episodes, *blind]), period)
    unjudged = _unjudged(store, site, whole, period)
    try:
        lives = _fatigue(store, site, series, {each.channel for each in blind}, chosen)
    except InputError as error:
        lives = None
        unjudged.append(f"Fatigue could not be counted. {error.advice}")
    exceedances = list(_exceedances(store, series, thresholds, levels, period))
    limits = [
        _stated(check, levels[rank], value)
        for check, ranks in thresholds.items()
        for rank, value in sorted(ranks.items())
    ]
    retold = _retold(search, limits, exceedances, lives)
    left_out, averaging = set(series.channels) - set(chosen), ""
    if series.is_averaged:
        averaging = (
            "Minima, maxima and limits are of single readings, and the other figures are of means"
            f" over {series.period}."
        )
    return PeriodEvidence(
        name=site.name,
        period=period,
        record=record,
        roles=replace(roles, chosen=chosen),
        extremes=_extremes(store, series, period),
        limits=limits,
        exceedances=exceedances,
        search=search,
        averaging=averaging,
        unjudged=unjudged,
        inputs=_inputs(store, site, record, period),
        history=site_history(store, period, retold, left_out),
        fatigue=lives,
        vibration_records=_count_vibration_records(store, period),
    )


def _record(store: Store, site: Site, series: SiteSeries) -> Record:
    rows = [series.rows(store, *span) for span in series.spans(store, series.start)]
    frame = pd.concat(rows) if rows else pd.DataFrame(columns=series.channels, dtype=float)
    sources = tuple(filter(None, [site.file, site.keys.gauges]))
    frame.index = series.clock.dates(frame.index)
    return Record(
        frame, series.units, sources=sources, zone=series.clock.zone, sensors=series.sensors
    )


def _over_range(store: Store, series: SiteSeries, period: ReportPeriod) -> list[detection.Episode]:
    """An episode for each spell so far, in each channel that was lost by it."""
    episodes = []
    for spell in over_range.spells(store, series.names, series.gauges, series.clock):
        end = spell.end if spell.end is not None and spell.end < period.stop else None
        episodes += [
            over_range_episode(name, series.units[name], spell.start, end)
            for name in sorted(over_range.channels_lost(spell, series.gauges))
            if spell.start < period.stop and name in series.units
        ]
    return episodes


def _fatigue(
    store: Store, site: Site, series: SiteSeries, blind: set[str], chosen: Sequence[str]
) -> FatigueSoFar | None:
    """None if no channel of the report has a category. The `blind` ones have been over range."""
    if not fatigue.has_categories(site, series):
        return None
    assessed = fatigue.assess_site(store, site, series, blind, saving=False)
    found, options = (
        {name: assessed[name] for name in chosen if name in assessed},
        site.keys.fatigue,
    )
    short = [name for name in found if fatigue.is_short(found[name], options.least_life)]
    return FatigueSoFar(found, options, short) if found else None


def _retold(
    search: ChangeSearch,
    limits: Sequence[StatedLimit],
    exceedances: Sequence[Exceedance],
    lives: FatigueSoFar | None,
) -> set[tuple[str, str]]:
    """Each subject and kind of alarm for which the report has figures of its own."""
    changed = search.episodes["channel"][search.episodes["kind"].isin(detection.STRUCTURAL)]
    # A forecast is no news once the last level on a side has been passed.
    last_levels = {(each.channel, each.side, each.per): each for each in limits}.values()
    spent = [each.limit for each in exceedances if each.limit in last_levels and not each.limit.per]
    return {
        *product((limit.channel for limit in spent), ["forecast"]),
        *product(changed, detection.STRUCTURAL),
        *product((each.limit.channel for each in exceedances), PASSED),
        *product(lives.short if lives else (), ["fatigue"]),
    }


def _extremes(store: Store, series: SiteSeries, period: ReportPeriod) -> pd.DataFrame:
    """Of the single readings, as the limits see them, a slice at a time."""
    measured = (
        series.measured(series.logged(store, *span), everything=True)
        for span in series.spans(store, period.start, stop=period.stop)
    )
    singles = (series.finished(record, averaged=False) for record in measured)
    return reduce(wider, (extremes_of(record, period) for record in singles))


def _stated(check: Check, level: str, value: float) -> StatedLimit:
    return StatedLimit(check.channel, level, check.side, value, check.per, check.of_means)


def _exceedances(
    store: Store,
    series: SiteSeries,
    thresholds: Thresholds,
    levels: Sequence[str],
    period: ReportPeriod,
) -> Iterator[Exceedance]:
    """One for each check that was passed, at the highest level that its worst reading passed."""
    by_check = defaultdict(list)
    for passage in passages.between(store, series, thresholds, period.start, period.stop):
        by_check[passage.channel, passage.facet].append(passage)
    for check, ranks in thresholds.items():
        if own := by_check[check.channel, check.facet]:
            worst = own[int(np.argmax([check.excess(each.peak, 0.0) for each in own]))]
            rank = max(rank for rank, at in ranks.items() if check.excess(worst.peak, at) > 0)
            yield Exceedance(
                _stated(check, levels[rank], ranks[rank]),
                readings=sum(each.readings for each in own),
                first=min(each.first for each in own),
                last=max(each.last for each in own),
                worst=worst.peak,
                worst_at=worst.peak_at,
            )


def _unjudged(store: Store, site: Site, series: SiteSeries, period: ReportPeriod) -> list[str]:
    sentences = [
        f"By the log, {listed(entry.channels) or 'the whole site'} is left out from"
        f" {period.minute(entry.time)} to {period.minute(entry.until)}, but for the minima,"
        " maxima and limits."
        for entry in logbook.entries(store, "exclude")
        if entry.time < period.stop and entry.until > period.start
    ]
    if series.clock.now + series.step < period.stop:
        updated = period.minute(series.clock.now)
        sentences.append(f"The monitor was last updated on {updated}, before the period's end.")
    if waiting := site.waiting_limits(series.channels, series.names):
        sentences.append(f"No channel has yet arrived for the limits of {listed(waiting)}.")
    if empty := [folder for folder, names in series.names.items() if not names]:
        sentences.append(f"No readings have ever come from {listed(empty)}.")
    if site.keys.vibration and not _count_vibration_records(store, period):
        sentences.append("No vibration record came, so the modes were not judged.")
    elif site.keys.vibration:
        so_far = _count_vibration_records(store, replace(period, start=-np.inf))
        if so_far < FEWEST_SOUND + FEWEST_CHANGED:
            sentences.append("Too few vibration records have come to judge the modes.")
    return sentences


def _count_vibration_records(store: Store, period: ReportPeriod) -> int:
    query = "SELECT count(*) FROM modes WHERE time >= ? AND time < ?"
    return store.execute(query, [period.start, period.stop]).fetchone()[0]


def _inputs(
    store: Store, site: Site, record: Record, period: ReportPeriod
) -> list[tuple[str, str]]:
    """The settings, and the files that brought the period's readings."""
    inputs = [(path.name, f"SHA-256 {digest(path)}") for path in record.sources]
    if site.keys.vibration:
        records = counted(_count_vibration_records(store, period), "record")
        inputs.append(("Vibration", f"{records} in the period, of which only alarms are reported"))
    query = "SELECT * FROM files WHERE first < ? AND last >= ? ORDER BY folder, first, name"
    for file in store.execute(query, [period.stop, period.start]):
        inputs.append((f"{file['folder']}/{file['name']}", f"from {period.minute(file['first'])}"))
    return inputs
