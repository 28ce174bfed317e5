"""The running count of fatigue, carried on from its saved state over the readings that are new.

It counts the stored readings and not the files. A reading is stored once however often it is
sent, and a late or corrected one deletes the states after it, so none is counted twice.
"""

from collections.abc import Collection, Mapping
from typing import Any

from kingpost.endurance import sentences
from kingpost.endurance.assessment import Assessment, assess_all
from kingpost.endurance.counter import CycleCounter
from kingpost.endurance.details import Detail, check_details, choose_details
from kingpost.endurance.tables import life_rows
from kingpost.endurance.walk import count_block, refuse_unmeasured
from kingpost.errors import blaming
from kingpost.monitor.analyses import replay
from kingpost.monitor.analyses.series import SiteSeries
from kingpost.monitor.findings import Finding, Survey, basis_of
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, transaction
from kingpost.progress import track

_JOB = "fatigue"
_EDITION = 4  # Raise it when the saved states must be discarded.
_RECOVERED = 1.5  # Times `least_life`, above which an alarm's cause is over. By judgement.


def has_categories(site: Site, series: SiteSeries) -> bool:
    return site.keys.fatigue.category is not None or bool(
        series.gauges and series.gauges.categories
    )


def assess_site(
    store: Store, site: Site, series: SiteSeries, over_range: Collection[str], *, saving: bool
) -> dict[str, Assessment]:
    """Each channel with a category, at the series' end. One in the past must not be `saving`."""
    options = site.keys.fatigue
    of_gauges = series.gauges.categories if series.gauges else {}
    with blaming(site.file, "fatigue"):
        details = choose_details(series.units, options, of_gauges)
        if not series.awaited:
            check_details(series.units, options, details)
        refuse_unmeasured(series.refined(store, series.stop, series.stop), details, set(), set())
    counters = _counted(store, series, details, options.keep_spikes, saving)
    counts = {name: counter.result() for name, counter in counters.items()}
    return assess_all(details, counts, options, over_range)


def follow_fatigue(
    store: Store, site: Site, series: SiteSeries, over_range: Collection[str]
) -> tuple[Survey, dict[str, Any]]:
    """The survey of short lives, and the fields of the status."""
    options, found = site.keys.fatigue, assess_site(store, site, series, over_range, saving=True)
    if not found:
        return Survey([_JOB], []), {}
    lines = [
        sentences.fatigue_headline(found, options),
        sentences.recorded_in_words(found, options),
    ]
    lines += [
        *sentences.doubts_in_words(found, in_site_file=True),
        sentences.basis_in_words(found, options),
    ]
    fields = {"fatigue": life_rows(found), "fatigue_answer": " ".join(lines)}
    return _survey(found, site, series), fields


def _counted(
    store: Store, series: SiteSeries, details: dict[str, Detail], keep_spikes: bool, saving: bool
) -> dict[str, CycleCounter]:
    """Each channel's counter after the last ready reading. Readings are never averaged for it."""
    counters = {name: CycleCounter(detail.curve, keep_spikes) for name, detail in details.items()}
    settings = repr((_EDITION, details, keep_spikes, series.starts))
    saved = replay.latest(store, _JOB, series, lambda until: settings)
    if saved:
        _restore(counters, saved.arrays)
    spans = series.spans(store, saved.until if saved else series.start, replay.marks(series))
    for count, (begin, end) in enumerate(track(spans, "Counting cycles"), 1):
        block = series.finished(series.measured(series.logged(store, begin, end)), averaged=False)
        list(count_block(block, details, counters))
        if saving and replay.is_worth_saving(series, end, count):
            with transaction(store):
                replay.save(store, _JOB, series, end, settings, _arrays(counters))
    return counters


def _arrays(counters: Mapping[str, CycleCounter]) -> dict[str, Any]:
    return {
        f"{at}.{name}": array
        for at, counter in enumerate(counters.values())
        for name, array in counter.to_arrays().items()
    }


def _restore(counters: Mapping[str, CycleCounter], arrays: Mapping[str, Any]) -> None:
    for at, counter in enumerate(counters.values()):
        counter.restore({name: arrays[f"{at}.{name}"] for name in counter.to_arrays()})


def is_short(found: Assessment, least: float) -> bool:
    """Whether a life is used up or under the least; in the first week, its whole interval."""
    life = found.life
    return life.years == 0 or (life.upper if "short" in found.doubts else life.years) < least


def _survey(found: Mapping[str, Assessment], site: Site, series: SiteSeries) -> Survey:
    least = site.keys.fatigue.least_life
    findings = [
        Finding(
            key=f"{_JOB} {name}",
            subject=name,
            kind=_JOB,
            cause="structure",
            start=each.count.first,
            until=each.count.last,
            size=each.count.damage,
            basis=basis_of(each.detail, series.meaning(name)),
            text=f"{name}: fatigue, with {sentences.life_in_words(each.life)}.",
        )
        for name, each in found.items()
        if each.count and is_short(each, least)
    ]

    def is_over(earlier: Finding) -> bool:
        return earlier.subject in found and found[earlier.subject].life.years > _RECOVERED * least

    return Survey([_JOB], findings, is_over)
