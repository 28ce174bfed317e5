"""Trends that were there from the start, which no search for an onset can find."""

from dataclasses import replace
from math import gamma

import numpy as np

from kingpost.detection import budget, closing, opened, search
from kingpost.detection.episodes import Episode, Log
from kingpost.detection.state import ALONE, BY_DAY, DetectionState, OpenChange
from kingpost.series.normal.fitting import Fit
from kingpost.series.normal.trend import trend_of
from kingpost.units.durations import YEAR

# By judgement.
LEAST_READINGS = 36
# A sound channel's trend over its deviation is taken to follow Student's t with this freedom, as
# a season or a slow wander that has not yet shown may be larger than the model allows.
_FREEDOM = 6
_LOOKS_A_YEAR = 2.0  # that count as independent
_REAL_SHARE, _REAL_SPREAD = 0.2, 10.0  # of channels with a trend, and their typical score
_LEAST_PROBABILITY = 0.5
_GONE_SHARE = 0.5  # a trend closes once it is a deviation below this share of its size
_REASON = "It has moved steadily, beyond what its causes and the season explain."


def judge(state: DetectionState, log: Log, column: int, fitted: Fit, time: float) -> None:
    """After a fit, raise, revise or close the channel's trend."""
    watch, times = state.watches[column], fitted.readings.conditions["time"]
    accepted = max((time for own, time in state.resets if own == column), default=-np.inf)
    # After a reset, the trend is raised again only when as much has been seen anew.
    if np.count_nonzero(times > accepted) < LEAST_READINGS:
        return
    per_year, deviation = trend_of(fitted)
    deviation *= search.slowest_usual(state.searches.records[column, ALONE])
    own = state.changes.get(column, [])
    change = next((each for each in own if each.episode.kind == "trend"), None)
    if change and per_year * np.sign(change.amount) + deviation < _GONE_SHARE * abs(change.amount):
        closing.close(state, log, change, time)
        return
    score = abs(per_year) / deviation
    false = _density(score, _FREEDOM) * (1 - _REAL_SHARE)
    real = _density(score / _REAL_SPREAD, 1) / _REAL_SPREAD * _REAL_SHARE
    chance = real / (real + false)
    allowed = budget.TREND_SHARE * budget.channel_rate(state) / _LOOKS_A_YEAR
    # Far out, the t distribution's two tails hold twice its density times this.
    beyond = 2 * _density(score, _FREEDOM) * (_FREEDOM + score**2) / (_FREEDOM * max(score, 1))
    moved = abs(per_year) * (times[-1] - times[0]) / YEAR
    if not beyond <= allowed or chance < _LEAST_PROBABILITY or moved < watch["smallest"]:
        return
    if change is None:
        change = _new(state, column, max(times[0], accepted), time)
    change = opened.revised(opened.sized(change, per_year), probability=float(chance))
    opened.put(state, log, replace(change, score=score))


def _density(score: float, freedom: float) -> float:
    """Student's t density. SciPy's would take longer to import than a small record to search."""
    constant = gamma((freedom + 1) / 2) / gamma(freedom / 2) / np.sqrt(freedom * np.pi)
    return float(constant * (1 + score**2 / freedom) ** (-(freedom + 1) / 2))


def _new(state: DetectionState, column: int, start: float, time: float) -> OpenChange:
    name = state.columns[column]
    identity = f"{name}|trend|{time:.15g}"
    episode = Episode(
        id=identity,
        channel=name,
        kind="trend",
        start=float(start),
        end=None,
        raised=time,
        size=0.0,
        unit=f"{state.units[column]} a year".strip(),
        probability=0.0,
        cause="unknown",
        reason=_REASON,
        incident=identity,
    )
    return OpenChange(episode, column, ALONE, BY_DAY, 0.0, 0.0, 0.0, time)
