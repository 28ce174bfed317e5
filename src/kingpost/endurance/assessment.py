"""From a channel's count to its damage and life, with what makes either doubtful."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from kingpost.endurance.counter import SLOWEST_STEP, ChannelCount
from kingpost.endurance.details import Detail
from kingpost.endurance.life import Life, Traffic, remaining_life, spread_of_traffic
from kingpost.endurance.options import FatigueOptions
from kingpost.endurance.spikes import IMPOSSIBLE_HEIGHT
from kingpost.endurance.stillness import MOST_NOISE, unrecorded
from kingpost.units.durations import DAY, HOUR, WEEK, YEAR

Doubt = Literal[
    "no readings",
    "no times",
    "no unit",  # MPa is assumed.
    "too slow",  # Traffic passes between the readings.
    "too quiet",  # So little stress that the gauge or its unit must be wrong.
    "too large",  # More than steel can carry.
    "short",
    "below the cut-off",
    "coarse",  # Peaks fall between the readings.
    "frequent spikes",  # They may be real loads, each caught by one reading.
    "stuck",
    "fell quiet",  # The loads have stopped, or the gauge has come loose.
    "over range",
    "clipped",  # Peaks are flat, as at the end of a logger's range.
]
_WITHOUT_A_LIFE: tuple[Doubt, ...] = ("no readings", "no times", "too slow", "too quiet")
_OF_READINGS: tuple[Doubt, ...] = (*_WITHOUT_A_LIFE, "no unit", "too large", "clipped")
_WITH_NO_LOWER_END: tuple[Doubt, ...] = ("over range", "clipped")
NO_LIFE = Life(np.nan, np.nan, np.nan)

# All by judgement.
QUIETEST, LARGEST = 1.0, 1000.0  # MPa, of a channel's largest range.
_COARSE_STEP = 0.101  # Seconds between readings, from which short members' peaks are missed.
_COARSE_LOSS = 0.03  # The share of a range that is lost, from which that is said.
_FEWEST_SPIKES, _SPIKES_AN_HOUR = 10, 1.0  # From which spikes are frequent.
_STUCK_READINGS = 20  # That are all the same in an hour, from which a sensor is stuck.
# A channel has fallen quiet if its hours' ranges stay under this share of the earlier busy hours'.
_QUIET, _BUSY_QUANTILE = 0.1, 0.75
_STEP_ONTO_A_CLIP = 1.5  # Times the noise, from which a flat peak is clipped.
_SHARE_DECIMALS = 6  # Beyond them is the rounding of the stamps.
# A peak between readings loses about this share of the second difference there: 1/12 for a sine,
# and from 1/19 to 1/9 for a bell-shaped pulse.
_LOSS_IN_A_BEND = 0.1
_UNSEEN_CYCLES = 3.0  # The most to expect of what was never seen, at 95%: -ln 0.05.


@dataclass(frozen=True)
class Assessment:
    """`recorded` is in seconds, and `share` is that over the whole record's length.

    `loss` is the share of a range that the sampling is judged to miss, and `years_counted` the
    time whose traffic is in the count.
    """

    detail: Detail
    count: ChannelCount | None
    doubts: tuple[Doubt, ...]
    recorded: float = 0.0
    share: float = 0.0
    step: float = np.nan
    loss: float = 0.0
    life: Life = NO_LIFE
    traffic: Traffic | None = None
    years_counted: float = 0.0


class _Coverage(NamedTuple):
    """`intervals` lacks the seconds in which the sensor was stuck. `length` is the record's.

    `quiet` is the seconds at the end in which it showed no load, if that is unusual.
    """

    intervals: pd.DataFrame
    recorded: float
    step: float
    length: float
    was_stuck: bool
    quiet: float


def assess(
    detail: Detail,
    count: ChannelCount | None,
    span: tuple[float, float] | None,
    options: FatigueOptions,
    was_over_range: bool = False,
) -> Assessment:
    """`span` has the seconds of the whole record's first and last readings, if it has times."""
    if count is None:
        return Assessment(detail, None, ("no readings",))
    doubts = _doubts_of_values(detail, count, was_over_range)
    if span is None:
        return _with_no_life(Assessment(detail, count, ("no times", *doubts), np.nan, np.nan))
    cover, loss = _coverage(count, span), _sampling_loss(count.intervals)
    doubts = (*_doubts_of_timing(count, cover, loss, options), *doubts)
    share = round(cover.recorded / cover.length, _SHARE_DECIMALS) if cover.recorded else 0.0
    found = Assessment(
        detail, count, tuple(dict.fromkeys(doubts)), cover.recorded, share, cover.step, loss
    )
    if set(doubts) & set(_WITHOUT_A_LIFE):
        return _with_no_life(found)
    intervals, years = cover.intervals, cover.recorded / YEAR
    if options.triggered:
        intervals = intervals.assign(seconds=HOUR)
        # The loads that came while the sensor was stuck are not in the count.
        working = cover.recorded / count.intervals["seconds"].sum()
        years = working * (count.last - count.first + cover.step) / YEAR
    # The traffic is taken to have gone on while a gauge showed none.
    years *= 1 - cover.quiet / cover.recorded
    gravest = _gravest_damage(count, loss, with_spikes="frequent spikes" in doubts)
    spread = spread_of_traffic(intervals)
    traffic = Traffic(count.damage / years, gravest / years, spread, cover.length / YEAR)
    life = remaining_life(traffic, options)
    if set(doubts) & set(_WITH_NO_LOWER_END):
        life = life._replace(lower=0.0)
    return replace(found, life=life, traffic=traffic, years_counted=years)


def _with_no_life(found: Assessment) -> Assessment:
    """Without the doubts that bear only on a life."""
    return replace(found, doubts=tuple(each for each in found.doubts if each in _OF_READINGS))


def _coverage(count: ChannelCount, span: tuple[float, float]) -> _Coverage:
    intervals = count.intervals
    is_stuck = (intervals["maximum"] == intervals["minimum"]) & (
        intervals["readings"] >= _STUCK_READINGS
    )
    still = unrecorded(intervals, count.matrix, count.largest_range)
    lost = (still / intervals["readings"]).clip(upper=1).mask(is_stuck, 1.0)
    live = intervals.assign(seconds=intervals["seconds"] * (1 - lost))
    recorded = float(live["seconds"].sum())
    # Each interval counts by its time, so that a burst of fast readings hides no slow ones.
    steps = intervals["seconds"] / intervals["readings"]
    step = float(np.average(steps, weights=intervals["seconds"]) if recorded else steps.max())
    length = max(span[1] - span[0] + step, recorded)
    return _Coverage(live, recorded, step, length, bool(lost.any()), _quiet_at_the_end(live))


def _quiet_at_the_end(intervals: pd.DataFrame) -> float:
    """Zero unless it is a day, and twice as long as any earlier lull, such as a weekend."""
    ranges, seconds = intervals["maximum"] - intervals["minimum"], intervals["seconds"]
    levels = _QUIET * ranges.expanding().quantile(_BUSY_QUANTILE).shift()
    is_over = (ranges[::-1].cummax()[::-1] < levels).to_numpy()
    if not is_over.any():
        return 0.0
    is_busy = ranges >= levels.iloc[is_over.argmax()]
    *earlier, last = seconds.mask(is_busy, 0.0).groupby(is_busy.cumsum()).sum()
    is_unusual = last >= max(DAY, 2 * max(earlier, default=0.0)) and seconds[is_busy].any()
    return float(last) if is_unusual else 0.0


def _doubts_of_values(
    detail: Detail, count: ChannelCount, was_over_range: bool
) -> tuple[Doubt, ...]:
    found: dict[Doubt, bool] = {
        "no unit": detail.is_assumed,
        "too quiet": count.largest_range < QUIETEST,
        "too large": count.largest_range > LARGEST,
        "below the cut-off": count.damage == 0,
        "over range": was_over_range,
        "clipped": _is_clipped(count),
    }
    return tuple(doubt for doubt, holds in found.items() if holds)


def _doubts_of_timing(
    count: ChannelCount, cover: _Coverage, loss: float, options: FatigueOptions
) -> tuple[Doubt, ...]:
    frequent = max(_FEWEST_SPIKES, _SPIKES_AN_HOUR * cover.recorded / HOUR)
    found: dict[Doubt, bool] = {
        "too slow": cover.step > SLOWEST_STEP and not options.slow_loading,
        "too quiet": not cover.recorded,
        "short": cover.length < WEEK - HOUR,
        "coarse": (cover.step > _COARSE_STEP and not options.slow_loading)
        or (loss > _COARSE_LOSS and count.damage > 0),
        "frequent spikes": len(_possible_loads(count)) >= frequent,
        "stuck": cover.was_stuck,
        "fell quiet": cover.quiet > 0,
    }
    return tuple(doubt for doubt, holds in found.items() if holds)


def _possible_loads(count: ChannelCount) -> np.ndarray:
    """The heights of the spikes that a load could have caused."""
    heights = count.spikes[:, 1]
    return heights[heights < IMPOSSIBLE_HEIGHT]


def _is_clipped(count: ChannelCount) -> bool:
    """Whether the highest or lowest stress is reached abruptly and then held, with no noise on it.

    The noise is the median range, which is never less than the logger's last digit.
    """
    noise = count.matrix.range_quantile(0.5)
    if noise > MOST_NOISE * count.largest_range:
        return False
    hours = count.intervals
    at_top = hours["maximum_cliff"][hours["maximum"] == hours["maximum"].max()]
    at_bottom = hours["minimum_cliff"][hours["minimum"] == hours["minimum"].min()]
    return bool(max(at_top.max(), at_bottom.max()) > _STEP_ONTO_A_CLIP * noise)


def _gravest_damage(count: ChannelCount, loss: float, with_spikes: bool) -> float:
    """Miner's sum with no cut-off, and with what the sampling may have missed."""
    curve, (ranges, _, counts) = count.curve, count.matrix.classes()
    gravest = max(float(counts @ curve.damage_with_no_cut_off((1 + loss) * ranges)), count.damage)
    if not count.damage and np.isfinite(curve.cut_off):
        gravest += _UNSEEN_CYCLES / curve.cut_off
    if with_spikes:
        gravest += float(curve.damage_with_no_cut_off(_possible_loads(count)).sum())
    return gravest


def _sampling_loss(intervals: pd.DataFrame) -> float:
    """The share of a range that is missed, from the sharpness of the larger hours' extremes."""
    ranges = intervals["maximum"] - intervals["minimum"]
    bends = np.fmax(intervals["maximum_bend"], intervals["minimum_bend"])
    sharpness = (bends / ranges)[ranges > ranges.max() / 2].dropna()
    return _LOSS_IN_A_BEND * float(sharpness.median()) if len(sharpness) else 0.0


def assess_all(
    details: Mapping[str, Detail],
    counts: Mapping[str, ChannelCount | None],
    options: FatigueOptions,
    over_range: Collection[str],
    has_times: bool = True,
) -> dict[str, Assessment]:
    """Each channel, over the time from the first reading of any to the last."""
    ends = [time for count in counts.values() if count for time in (count.first, count.last)]
    span = (min(ends, default=0.0), max(ends, default=0.0)) if has_times else None
    return {
        name: assess(detail, counts.get(name), span, options, name in over_range)
        for name, detail in details.items()
    }
