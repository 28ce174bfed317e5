"""The answer and the report of `detect`."""

from typing import Any

import numpy as np
import pandas as pd

from kingpost import detection
from kingpost.detection.inputs import YEAR
from kingpost.detection.walk import RecordEvents
from kingpost.report import charts
from kingpost.report.page import Figure, Section, Table, cell, page
from kingpost.series.over_range import OVER_RANGE
from kingpost.words import counted, listed, spoken

# What fits an answer and a page, by judgement.
_CHARTED, _NOTES, _TABLE_ROWS, _MOST_MARKS, _CHANGES_TOLD, _NAMES_TOLD = 8, 20, 30, 200, 5, 3
_FAULTS = (OVER_RANGE, "stuck", "noisy", "stale", "spike")
_MARKS = {"step": "square", "drift": "triangle-up", "limit": "star", OVER_RANGE: "star-open"}
_MARKS |= {"stuck": "diamond-open", "noisy": "cross", "stale": "circle-open", "spike": "x"}
_STRUCTURE_STYLE, _SENSOR_STYLE = 2, 1  # places in the charts' list of colours


def events_answer(found: RecordEvents) -> str:
    events, state = found.events, found.state
    changes = _ranked(events[events.kind.isin(detection.STRUCTURAL)])
    young, searched = detection.learning(state), len(detection.searched(state))
    sentences = []
    if len(over := events.channel[events.kind == OVER_RANGE].unique()):
        sentences.append(f"Readings over range could not be judged: {listed(over)}.")
    if len(changes):
        first, still = next(changes.itertuples()), changes.end.isna().sum() or "none"
        sentences += [
            f"{counted(len(changes), 'step or drift', 'steps or drifts')}, {still} still open.",
            f"{'The clearest: ' if len(changes) > 1 else ''}{first.channel} "
            f"{'stepped' if first.kind == 'step' else 'drifted'} by {_size(first)} from "
            f"{cell(first.start)} (probability {spoken(first.probability)}; "
            f"cause: {first.cause}).",
        ]
    elif searched:
        sentences.append(f"No step or drift in {counted(searched, 'channel')}.")
    if young:
        sentences.append(f"Too few changing readings to look for steps in {_some(young)}.")
    if found.limits:
        sentences.append(_limit_sentence(found))
    faults = [
        f"{'spikes' if kind == 'spike' else kind} in {_some(events.channel[events.kind == kind])}"
        for kind in _FAULTS
        if (events.kind == kind).any()
    ]
    sound = "No spikes, and no stuck, noisy or stale sensors."
    sentences.append(f"Sensors: {'; '.join(faults)}." if faults else sound)
    return "\n".join([" ".join(sentences), " ".join(found.roles.guesses())]).strip()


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


def events_page(found: RecordEvents, answer: str) -> str:
    events, state, record = found.events, found.state, found.record
    changes = _ranked(events[events.kind.isin(detection.STRUCTURAL)])
    limits, faults = events[events.kind == "limit"], events[events.kind.isin(_FAULTS)]
    faults = faults.sort_values("kind", key=lambda kinds: kinds.map(_FAULTS.index), kind="stable")
    chance = (
        state.false_alarms * len(detection.searched(state)) * (state.time - state.origin) / YEAR
    )
    expected = f"Chance alone gives about {chance:.2g} in a sound record of this size."
    sections = [Section("Steps and drifts", _listing(changes, expected))]
    if len(limits):
        sections.append(Section("Limits", _listing(limits, "")))
    sections.append(Section("Sensor faults", _listing(faults, "")))
    quiet = sorted(found.roles.watched, key=lambda name: name in found.roles.causes)
    shown = [*dict.fromkeys([*changes.channel, *limits.channel, *faults.channel, *quiet])]
    sections += [Section(name, _channel(name, found)) for name in shown[:_CHARTED]]
    notes = [_METHOD, *record.notes[:_NOTES]]
    if len(shown) > _CHARTED:
        notes.append(
            f"{_CHARTED} of {len(shown)} channels are drawn; choose others with --channel."
        )
    return page("Faults and changes", answer, [*sections, Section("Notes", [notes])])


_METHOD = (
    "A probability is that of a real change and not the channel's usual wander, judged from its "
    "own history and supposing one real change a channel-year. An episode stays open until the "
    "channel returns to its baseline or the baseline is reset."
)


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
    return [Table(pd.DataFrame(columns), caption, _TABLE_ROWS)]


def _channel(name: str, found: RecordEvents) -> list[Any]:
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
        f"{row.kind.capitalize()} of {_size(row)} from {cell(row.start)}. {row.reason}"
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
    blocks.append(charts.chart(traces, across, charts.labelled("Reading", unit), caption))
    departures = found.departures[name].dropna()
    if len(departures) > 2:
        span = readings.index[[0, -1]].tolist()
        blocks.append(_departures(name, found.state, charts.thin(departures), across, span))
    return blocks


def _departures(
    name: str, state: detection.DetectionState, departures: pd.Series, across: str, span: list[Any]
) -> Figure:
    allowed = listed([*detection.sources(state, name), "the season"])
    caption = f"Mean departure from the baseline, after allowing for {allowed}."
    trace = charts.line(departures.index, departures, "departure")
    up = charts.labelled("Departure", state.units[state.column(name)])
    return charts.chart([trace], across, up, caption, height=260, xaxis={"range": span})


def _ranked(changes: pd.DataFrame) -> pd.DataFrame:
    """Open before closed, then the most probable first."""
    return changes.iloc[np.lexsort([-changes.probability, changes.end.notna()])]


def _size(episode: Any) -> str:
    if episode.kind == OVER_RANGE:
        return ""
    if episode.kind == "stuck":
        return f"at {cell(episode.size)} {episode.unit}".strip()
    signed = episode.kind not in ("noisy", "stale") and episode.size >= 0
    rounded = cell(float(f"{episode.size:.3g}"))
    return f"{'+' if signed else ''}{rounded} {episode.unit}".strip()


def _some(names: Any) -> str:
    distinct = list(dict.fromkeys(names))
    return listed(distinct) if len(distinct) <= _NAMES_TOLD else counted(len(distinct), "channel")
