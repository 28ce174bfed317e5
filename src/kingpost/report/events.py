"""The answer and the report of `detect`."""

from typing import Any

import numpy as np
import pandas as pd

from kingpost import detection
from kingpost.detection import budget
from kingpost.detection.coverage import early_jump_words
from kingpost.detection.refitting import FIRST_FIT
from kingpost.detection.walk import RecordEvents
from kingpost.report import charts
from kingpost.report.page import Figure, Section, Table, cell, page, when
from kingpost.report.particulars import Particulars
from kingpost.series.baseline import record_grid
from kingpost.series.description import describe_record
from kingpost.series.over_range import OVER_RANGE
from kingpost.series.timing import stamps
from kingpost.units.durations import HOUR, spell_duration
from kingpost.words import counted, listed, signed, spoken

# What fits an answer and a page, by judgement.
_CHARTED, _NOTES, _TABLE_ROWS, _MOST_MARKS, _CHANGES_TOLD, _NAMES_TOLD = 8, 20, 30, 200, 5, 3
_FAULTS = (OVER_RANGE, "stuck", "noisy", "stale", "spike")
_MARKS = {"step": "square", "drift": "triangle-up", "limit": "star", OVER_RANGE: "star-open"}
_MARKS |= {"trend": "triangle-right", "sensitivity": "diamond"}
_MARKS |= {"stuck": "diamond-open", "noisy": "cross", "stale": "circle-open", "spike": "x"}
_STRUCTURE_STYLE, _SENSOR_STYLE = 2, 1  # places in the charts' list of colours


def events_answer(found: RecordEvents) -> str:
    events, state = found.events, found.state
    changes = _ranked(events[events.kind.isin(detection.STRUCTURAL)])
    young, searched = detection.learning(state), detection.searched(state)
    sentences = []
    if len(over := events.channel[events.kind == OVER_RANGE].unique()):
        sentences.append(f"Readings over range could not be judged: {listed(over)}.")
    if len(changes):
        sentences += _change_sentences(changes)
    early = early_jump_words(detection.jumped_early(state))
    sentences += early
    if changes.empty and searched:
        opening = "After that, no" if early else "No"
        among = counted(len(searched), "channel")
        sentences.append(f"{opening} step, drift or other change was found in {among}.")
        if len(searched) <= _NAMES_TOLD:
            sizes = listed(f"{_least_step(found, name)} in {name}" for name in searched)
            sentences.append(f"The smallest step that would now show is about {sizes}.")
    if young:
        sentences.append(
            f"Too few changing readings to look for any but huge steps in {_some(young)}."
        )
    sentences += _still_blind(events) + detection.unjudged(state)
    if found.limits:
        sentences.append(_limit_sentence(found))
    faults = [
        f"{'spikes' if kind == 'spike' else kind} in {_some(events.channel[events.kind == kind])}"
        for kind in _FAULTS
        if (events.kind == kind).any()
    ]
    sound = "No spikes, and no stuck, noisy or stale sensors."
    sentences.append(f"Sensors: {'; '.join(faults)}." if faults else sound)
    return "\n".join([" ".join(sentences), " ".join(found.roles.remarks())]).strip()


def _still_blind(events: pd.DataFrame) -> list[str]:
    """A sentence on the channels that are silent at the record's end, and on those stuck then."""
    sentences = []
    for kind, state in (("stale", "without readings"), ("stuck", "stuck")):
        own = events[(events.kind == kind) & events.end.isna()]
        if len(own):
            since = when(own.start.max()) + (" or earlier" if own.start.nunique() > 1 else "")
            sentences.append(
                f"Still {state} since {since}, and so not judged: {listed(own.channel)}."
            )
    return sentences


def _change_sentences(changes: pd.DataFrame) -> list[str]:
    first, still = next(changes.itertuples()), changes.end.isna().sum() or "none"
    found = counted(len(changes), "change")
    if changes.incident.nunique() < len(changes):
        found += f" in {counted(changes.incident.nunique(), 'incident')}"
    size = detection.describe(first.kind, first.size, first.unit)
    others = changes.channel[
        (changes.incident == first.incident) & (changes.channel != first.channel)
    ]
    sentences = [
        f"{found}, {still} still open.",
        *(["None is more likely real than not."] if changes.probability.max() < 0.5 else []),
        f"{'The clearest: ' if len(changes) > 1 else ''}{first.channel} had {size} from"
        f" {when(first.start)} (probability {spoken(first.probability)}; cause: {first.cause}).",
    ]
    return sentences + ([f"It came with {_some(others)}."] if len(others) else [])


def _limit_sentence(found: RecordEvents) -> str:
    """It names the side of each limit, so that one typed on the wrong side is seen."""
    passed = list(found.events.channel[found.events.kind == "limit"].unique())
    unknown = [name for name in found.limits if name in found.record.over_range]
    others = [name for name in found.limits if name not in unknown]
    told = [f"{name} ({found.limits[name].beyond()})" for name in passed or others]
    sentences = []
    if told:
        opening = "A limit was passed by" if passed else "No limit was passed by"
        sentences.append(f"{opening} {listed(told, most=_NAMES_TOLD + 1)}.")
    if unknown:
        sentences.append(f"Over range, and so perhaps past the limit: {listed(unknown)}.")
    return " ".join(sentences)


def events_page(found: RecordEvents, answer: str, about: Particulars) -> str:
    events, state, record = found.events, found.state, found.record
    changes = _ranked(events[events.kind.isin(detection.STRUCTURAL)])
    limits, faults = events[events.kind == "limit"], events[events.kind.isin(_FAULTS)]
    faults = faults.sort_values("kind", key=lambda kinds: kinds.map(_FAULTS.index), kind="stable")
    allowed = budget.channel_rate(state) * state.channel_years
    expected = f"The budget allows about {allowed:.2g} false ones in a sound record of this size."
    early = early_jump_words(detection.jumped_early(state))
    sections = [Section("Changes", _listing(changes, " ".join([*early, expected])))]
    if len(limits):
        sections.append(Section("Limits", _listing(limits, "")))
    sections.append(Section("Sensor faults", _listing(faults, "")))
    quiet = sorted(found.roles.watched, key=lambda name: name in found.roles.causes)
    shown = [*dict.fromkeys([*changes.channel, *limits.channel, *faults.channel, *quiet])]
    sections += _searched(found)
    days = record_grid(record, state.causes).days
    departures = detection.departures(state, shown[:_CHARTED], days)
    departures.index = stamps(departures.index.to_numpy(), record)
    sections += [
        Section(name, _channel(name, found, own.dropna())) for name, own in departures.items()
    ]
    notes = [
        describe_record(record),
        _METHOD,
        *record.notes[:_NOTES],
    ]
    if len(shown) > _CHARTED:
        notes.append(
            f"{_CHARTED} of {len(shown)} channels are drawn; choose others with --channel."
        )
    return page("Faults and changes", about, answer, [*sections, Section("Notes", [notes])])


_METHOD = (
    "A probability is that of a real change and not the channel's usual wander, judged from the "
    "site's own history. An episode stays open until the channel returns to its baseline or the "
    "baseline is reset. The last few hours, or readings, were searched only for huge steps."
)


def _least_step(found: RecordEvents, name: str) -> str:
    size = detection.smallest_found(found.state, name)
    if not np.isfinite(size):
        return "an unknown size"
    return f"{cell(float(f'{size:.2g}'))} {found.record.units.get(name, '')}".strip()


def _searched(found: RecordEvents) -> list[Section]:
    """What explains each channel, and how small a step would have shown."""
    state, names = found.state, detection.searched(found.state)
    if not names:
        return []
    columns = {
        "Channel": names,
        "Allowed for": [listed([*detection.sources(state, name), "the season"]) for name in names],
        "Smallest step": [_least_step(found, name) for name in names],
    }
    caption = (
        "A sudden step of this size would now be raised within ten readings about half of the time."
    )
    return [Section("What was searched", [Table(pd.DataFrame(columns), caption, _TABLE_ROWS)])]


def _listing(events: pd.DataFrame, caption: str) -> list[Any]:
    if events.empty:
        return [f"None found. {caption}"]
    columns = {
        "Channel": events.channel,
        "Kind": events.kind,
        "From": events.start.map(cell),
        "Until": events.end.map(cell).where(events.end.notna(), "open"),
        "Size": [_size(row) for row in events.itertuples(index=False)],
        "Probability": events.probability.map(spoken, na_action="ignore"),
        "Cause": events.cause,
    }
    if events.incident.replace("", None).dropna().duplicated().any():
        numbers = pd.factorize(events.incident.replace("", None))[0] + 1
        columns["Incident"] = [str(number or "") for number in numbers]
    return [Table(pd.DataFrame(columns), caption, _TABLE_ROWS)]


def _channel(name: str, found: RecordEvents, departures: pd.Series) -> list[Any]:
    record, events = found.record, found.events[found.events.channel == name]
    readings, unit = record.frame[name], record.units.get(name)
    across = "Time" if record.dated else "Time (s)"
    thinned, present = charts.thin(readings), readings.dropna()
    # A channel read less often than the rows come would be drawn as nothing but gaps.
    thinned = thinned if len(present) > len(readings) / 2 else charts.thin(present)
    traces = [charts.line(thinned.index, thinned, "readings")]
    for kind in _MARKS:
        starts = events.start[events.kind == kind].head(_MOST_MARKS)
        if len(starts) and len(present):
            marked = present.iloc[present.index.get_indexer(starts, "nearest")]
            style = _SENSOR_STYLE if kind in _FAULTS else _STRUCTURE_STYLE
            mark = charts.points(marked.index, marked, kind, style)
            traces.append(mark | {"marker": mark["marker"] | {"size": 11, "symbol": _MARKS[kind]}})
    changes = events[events.kind.isin(detection.STRUCTURAL)]
    told = [
        f"It had {detection.describe(row.kind, row.size, row.unit)} from {cell(row.start)}."
        f" {row.reason}"
        for row in _ranked(changes).head(_CHANGES_TOLD).itertuples()
    ]
    told += [
        f"{kind.capitalize()}: {reason}"
        for kind, reason in events.drop(changes.index)[["kind", "reason"]]
        .drop_duplicates()
        .to_numpy()
    ]
    caption = "Marks show where episodes start." if len(traces) > 1 else "No episodes."
    blocks: list[Any] = [told] if told else []
    blocks.append(
        charts.chart(traces, across, charts.labelled("Reading", unit), f"{name}. {caption}")
    )
    if len(departures) > 2:
        span = readings.index[[0, -1]].tolist()
        blocks.append(
            _departures(name, found.state, charts.parted(charts.thin(departures)), across, span)
        )
    return blocks


def _departures(
    name: str, state: detection.DetectionState, departures: pd.Series, across: str, span: list[Any]
) -> Figure:
    allowed = listed([*detection.sources(state, name), "the season"])
    caption = (
        f"{name}: each day's mean reading less the value expected from {allowed}. The model"
        f" starts from the first {FIRST_FIT}, so a gradual change among those may pass for normal."
    )
    trace = charts.line(departures.index, departures, "departure")
    up = charts.labelled("Departure", state.units[state.column(name)])
    return charts.chart([trace], across, up, caption, height=260, xaxis={"range": span})


def _ranked(changes: pd.DataFrame) -> pd.DataFrame:
    """The most probable first, where one that has closed counts for half."""
    weights = changes.probability.to_numpy() * np.where(changes.end.isna(), 1, 0.5)
    return changes.iloc[np.argsort(-weights, kind="stable")]


def _size(episode: Any) -> str:
    if episode.kind == OVER_RANGE:
        return ""
    if episode.kind == "stuck":
        return f"at {cell(episode.size)} {episode.unit}".strip()
    if episode.kind == "stale":
        return spell_duration(episode.size * HOUR)
    size = signed(episode.size)
    return f"{size.lstrip('+') if episode.kind == 'noisy' else size} {episode.unit}".strip()


def _some(names: Any) -> str:
    distinct = list(dict.fromkeys(names))
    return listed(distinct) if len(distinct) <= _NAMES_TOLD else counted(len(distinct), "channel")
