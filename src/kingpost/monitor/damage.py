"""What temperature does not explain of the modes, and the search for the damage behind it."""

import json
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
from kingpost.diagnosis.tracking import Tracking, track
from kingpost.errors import InputError
from kingpost.files import digest
from kingpost.monitor import alarms, recordings
from kingpost.monitor.alarms import Finding
from kingpost.monitor.clock import Clock
from kingpost.monitor.recordings import Recordings
from kingpost.monitor.series import SiteSeries
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, set_fact
from kingpost.parallel import Map
from kingpost.series.timing import after
from kingpost.words import counted, spoken

_SEARCH_FORMAT = 3  # of what is stored of a search; an older one is run again


def assess(
    store: Store,
    site: Site,
    study: Study,
    series: SiteSeries | None,
    thermometers: list[str],
    clock: Clock,
    seed: int,
    map_: Map,
) -> tuple[list[Finding], dict[str, Any]]:
    """The findings, and their fields of the `Status`."""
    since = max((time for time, _ in alarms.resets(store, of_modes=True)), default=-np.inf)
    records = recordings.load(store, study, series, thermometers, (since, clock.latest))
    waiting = ""
    if records.waiting > 1:  # The newest record often comes before its temperatures do.
        waiting = f" Temperatures are missing for the last {counted(records.waiting, 'record')}."
    if not records.modes:
        return [], {"modes_answer": f"There is no vibration record to judge by yet.{waiting}"}
    set_fact(store, "modes until", after(records.times[-1]))
    tracking = track(records.modes, records.times, records.temperatures, site.keys.false_alarms)
    fields: dict[str, Any] = {"modes": _modes_table(records, tracking, clock)}
    if tracking.onset is None:
        answer = f"The modes show no change up to {clock.words(records.times[-1])}."
        if tracking.learning:
            answer = "It is too early to say for the modes."
        return [], fields | {"modes_answer": answer + waiting}
    start = float(records.times[tracking.onset])
    beyond = "(no temperature is measured)"
    if np.isfinite(records.temperatures).any():
        beyond = "beyond temperature"
    answer = f"The modes have changed {beyond} since {clock.words(start)}."
    found = _diagnosed(store, study, records, tracking, seed, map_)
    fields |= {"modes_answer": answer + waiting, "damage_answer": found["answer"]}
    fields |= {name: pd.DataFrame(found[name]) for name in ("members", "stresses")}
    text = f"{answer} {found['answer'].splitlines()[0]}"
    change = Finding(
        key=f"modes {since}",
        subject="modes",
        kind="modes",
        cause="structure",
        start=start,
        text=text,
        probability=tracking.probability,
    )
    members = _damaged(store, fields["members"], found.get("sizes", {}), start)
    members += _uncertain_places(store, found.get("places", []), start)
    return [change, *members, *_overstressed(store, site, fields["stresses"], start)], fields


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
    states = States.of(tracking.baseline, tracking.current, np.isfinite(records.temperatures).any())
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
    standing, findings = alarms.standing(store, "damage"), []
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
    standing = alarms.standing(store, "damage")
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
    standing, risk = alarms.standing(store, "stress"), site.keys.risk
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
            probability=row.p_limit,
            text=f"Member {row.member}: under the load '{row.case}', the probability of passing"
            f" {row.limit:.3g} MPa is {spoken(row.p_limit)}.",
        )
        for row in worst.itertuples()
        if alarms.is_at_risk(row.p_limit, risk, f"member {row.member}" in standing)
    ]
