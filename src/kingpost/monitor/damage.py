"""What temperature does not explain of the modes, and the search for the damage behind it."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kingpost import __version__
from kingpost.diagnosis.modal.search import search_states
from kingpost.diagnosis.modal.states import States
from kingpost.diagnosis.prognosis import with_stresses
from kingpost.diagnosis.result import CONFIDENT, LIKELY, Place
from kingpost.diagnosis.sentences import described, how_much
from kingpost.diagnosis.study import Study
from kingpost.diagnosis.tracking import FEWEST_CHANGED, FEWEST_SOUND, Tracking, track
from kingpost.errors import InputError
from kingpost.files import digest
from kingpost.monitor import changes, dating, ledger, logbook, recordings
from kingpost.monitor.alarms import is_at_risk
from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import Finding, Survey, basis_of
from kingpost.monitor.recordings import Recordings
from kingpost.monitor.series import SiteSeries
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, set_fact
from kingpost.parallel import Map
from kingpost.report.drawing import drawing_table
from kingpost.series.timing import after
from kingpost.words import counted, spoken

_SEARCH_FORMAT = 3  # of what is stored of a search; an older one is run again
_KINDS = ("modes", "damage", "stress", "unjudged")
_SCATTER = (
    3.0  # standard deviations of one record, within which a change has not grown; by judgement
)


def assess(
    store: Store,
    site: Site,
    study: Study,
    series: SiteSeries | None,
    thermometers: list[str],
    clock: Clock,
    seed: int,
    map_: Map,
) -> tuple[Survey, dict[str, Any]]:
    """What the vibration records show, and their fields of the `Status`."""
    since = _baseline_start(store, site, clock)
    records = recordings.load(store, study, series, thermometers, (since, clock.latest))
    answer, findings, fields = "There is no vibration record to judge by yet.", [], {}
    is_judged = fits = False
    if records.modes:
        set_fact(store, "modes until", after(records.times[-1]))
        tracking = track(records.modes, records.times, records.temperatures, site.keys.false_alarms)
        fields["modes"] = _modes_table(records, tracking, clock)
        answer, is_judged = _answer(records, tracking, clock), not tracking.learning
        if tracking.onset is not None:
            found = _diagnosed(store, study, records, tracking, seed, map_)
            fields |= {name: pd.DataFrame(found[name]) for name in ("members", "stresses")}
            if found["members"]:
                fields["drawing"] = drawing_table(study, fields["members"])
            fields["damage_answer"], fits = found["answer"], "places" in found
            start = float(records.times[tracking.onset])
            text = f"{answer} {found['answer'].splitlines()[0]}"
            findings = [
                _change(tracking, f"modes {since}", start, text),
                *_damaged(store, fields["members"], found.get("sizes", {}), start),
                *_uncertain_places(store, found.get("places", []), start),
                *_overstressed(store, site, fields["stresses"], start),
            ]
        if tracking.unpaired is not None:
            start, text = (
                float(records.times[tracking.unpaired]),
                _unpaired(records, tracking, clock),
            )
            findings.append(
                Finding(
                    f"unpaired {since}", "modes", "modes", "unknown", start, text, facet="unpaired"
                )
            )
            answer, is_judged, fits = (
                f"{answer} {text}" if tracking.onset is not None else text,
                True,
                False,
            )
    if not is_judged and records.stored >= FEWEST_SOUND + FEWEST_CHANGED:
        answer = (
            f"The modes cannot be judged, though {records.stored:,} records are stored. Too few of"
            " them have the same modes, as the study now reads them."
        )
        start = ledger.standing(store, "unjudged").get("modes", clock.now)
        findings.append(Finding("unjudged modes", "modes", "unjudged", "monitor", start, answer))
    if records.waiting > 1:  # The newest record often comes before its temperatures do.
        answer += f" Temperatures are missing for the last {counted(records.waiting, 'record')}."

    last = float(records.times.max(initial=-np.inf))
    basis = basis_of(since, [digest(path) for path in study.inputs], site.keys.risk, thermometers)
    assert site.keys.vibration
    amendments = changes.amendments(store, site.keys.vibration.name)

    def is_over(earlier: Finding) -> bool:
        if earlier.kind == "unjudged":
            return is_judged
        if earlier.basis != basis or not is_judged:
            return False
        if earlier.kind == "modes":
            return amendments.bear_on(earlier)
        return fits and last > earlier.last

    findings = [replace(each, basis=basis, until=max(last, each.start)) for each in findings]
    return Survey(_KINDS, findings, is_over), fields | {"modes_answer": answer}


def _baseline_start(store: Store, site: Site, clock: Clock) -> float:
    """The time of the last reset, or of the last works that bear on the modes."""
    assert site.keys.vibration
    works = [
        entry.until for entry in logbook.entries(store, "works") if entry.covers(logbook.MODES)
    ]
    decided = [time for time, _ in ledger.resets(store, of_modes=True)]
    believed = dating.believed_from(store, site.keys.vibration.name)
    return max([believed, *decided, *(time for time in works if time < clock.latest)])


def _answer(records: Recordings, tracking: Tracking, clock: Clock) -> str:
    if tracking.learning:
        return "It is too early to say for the modes."
    if tracking.onset is None:
        wider = (
            "" if tracking.by_temperature else ", within margins widened for want of temperatures"
        )
        return f"The modes show no change up to {clock.words(records.times[-1])}{wider}."
    beyond = "beyond temperature" if tracking.by_temperature else "(no temperature is allowed for)"
    return f"The modes have changed {beyond} since {clock.words(records.times[tracking.onset])}."


def _unpaired(records: Recordings, tracking: Tracking, clock: Clock) -> str:
    assert tracking.unpaired is not None
    return (
        f"The modes since {clock.words(records.times[tracking.unpaired])} cannot be paired with the"
        " earlier ones: the structure has changed grossly, or the sensors have."
    )


def _change(tracking: Tracking, key: str, start: float, text: str) -> Finding:
    """Its size is the largest change of a frequency in the latest records, in per cent."""
    judged = np.flatnonzero(np.isfinite(tracking.frequencies + tracking.expected).any(axis=1))
    rows = judged[-FEWEST_CHANGED:]
    expected = tracking.expected[rows]
    shifts = np.ma.median(np.ma.masked_invalid(tracking.frequencies[rows] / expected - 1), axis=0)
    mode = int(np.ma.abs(shifts).argmax())
    size = 100 * float(shifts[mode])
    return Finding(
        key=key,
        subject="modes",
        kind="modes",
        cause="structure",
        start=start,
        text=f"{text} The frequency of mode {mode + 1} has changed by {size:+.2g}%.",
        size=size,
        unit="%",
        margin=100 * _SCATTER * float(np.nanmedian(tracking.sd[rows, mode] / expected[:, mode])),
        probability=tracking.probability,
    )


def _modes_table(records: Recordings, tracking: Tracking, clock: Clock) -> pd.DataFrame:
    count = tracking.frequencies.shape[1]
    columns = {
        "time": clock.dates(np.repeat(records.times, count)),
        "mode": np.tile(np.arange(1, count + 1), len(records.times)),
        "frequency": tracking.frequencies.ravel(),
        "expected": tracking.expected.ravel(),
        "sd": tracking.sd.ravel(),
    }
    return pd.DataFrame(columns).dropna(subset="frequency")


def _diagnosed(
    store: Store, study: Study, records: Recordings, tracking: Tracking, seed: int, map_: Map
) -> dict[str, Any]:
    """The search runs again only when its records or its study have changed."""
    key = json.dumps(
        [
            __version__,
            _SEARCH_FORMAT,
            records.digest,
            tracking.onset,
            *map(digest, study.inputs),
            seed,
        ]
    )
    found = fact(store, "diagnosis", {})
    if found.get("key") == key:
        return found
    found = {"key": key, "members": {}, "stresses": {}}
    assert tracking.baseline is not None and tracking.current is not None
    states = States.of(tracking.baseline, tracking.current, tracking.by_temperature)
    try:
        diagnosis = search_states(study, states, seed, map_)
        found |= {"answer": diagnosis.answer, "members": diagnosis.members.to_dict("list")}
        if diagnosis.fits:
            found["places"] = [_stored(place) for place in diagnosis.places if not place.parts]
            each = (part for place in diagnosis.places for part in place.parts or [place])
            found["sizes"] = {name: how_much(part) for part in each for name in part.members}
        loaded = with_stresses(study, diagnosis)
        if "stresses.csv" in loaded.tables:
            found["stresses"] = loaded.tables["stresses.csv"].to_dict("list")
        else:  # Its answer says why there are none, if there should have been.
            found["answer"] = loaded.answer
    except InputError as error:
        # The change is still news, whatever keeps it from being explained.
        found["answer"] = f"The damage search could not run.\n{error}"
    set_fact(store, "diagnosis", found)
    return found


def _stored(place: Place) -> dict[str, Any]:
    left = place.left[0] if place.is_sized else None
    return {
        "members": place.members,
        "probability": place.probability,
        "left": left,
        "text": described(place),
    }


def _uncertain_places(store: Store, places: list[dict[str, Any]], start: float) -> list[Finding]:
    """A place is an alarm where no one member is. Rivals come and go, so its likeliest names it."""
    standing, findings = ledger.standing(store, "damage"), []
    for place in (each for each in places if len(each["members"]) > 1):
        subjects = [f"around {name}" for name in place["members"]]
        subject = next((each for each in subjects if each in standing), subjects[0])
        if place["probability"] >= (LIKELY if subject in standing else CONFIDENT):
            findings.append(
                Finding(
                    key=f"damage {subject}",
                    subject=subject,
                    kind="damage",
                    cause="structure",
                    start=start,
                    size=None if place["left"] is None else place["left"] - 1,
                    probability=place["probability"],
                    text=f"Inspect {place['text']}.",
                )
            )
    return findings


def _damaged(
    store: Store, members: pd.DataFrame, sizes: dict[str, str], start: float
) -> list[Finding]:
    """A named member is an alarm of its own, since the name may come days after the change."""
    standing = ledger.standing(store, "damage")
    return [
        Finding(
            key=f"damage {row.member}",
            subject=f"member {row.member}",
            kind="damage",
            cause="structure",
            start=start,
            size=row.stiffness - 1,
            probability=row.p_damaged,
            text=f"Member {row.member}: the probability of damage is {spoken(row.p_damaged)}; "
            f"{sizes.get(row.member, 'see the table of members')}.",
        )
        for row in members.itertuples()
        if _is_damaged(row.status, row.p_damaged, f"member {row.member}" in standing)
    ]


def _is_damaged(status: str, probability: float, standing: bool) -> bool:
    """A standing alarm holds while the damage stays likely."""
    if status == "no model fits":
        return False
    return status == "damaged" or (standing and probability >= LIKELY)


def _overstressed(store: Store, site: Site, stresses: pd.DataFrame, start: float) -> list[Finding]:
    if stresses.empty:
        return []
    standing, risk = ledger.standing(store, "stress"), site.keys.risk
    ranked = stresses.sort_values("p_limit", ascending=False, kind="stable")
    worst = ranked.drop_duplicates("member")
    return [
        Finding(
            key=f"stress {row.member}",
            subject=f"member {row.member}",
            kind="stress",
            cause="structure",
            start=start,
            size=row.stress,
            unit="MPa",
            limit=row.limit,
            probability=row.p_limit,
            text=f"Member {row.member}: under the load '{row.case}', the probability of passing"
            f" {row.limit:.3g} MPa is {spoken(row.p_limit)}.",
        )
        for row in worst.itertuples()
        if is_at_risk(row.p_limit, risk, f"member {row.member}" in standing)
    ]
