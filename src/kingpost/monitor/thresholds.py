"""A site's limits: how its file states them, and the thresholds that they set on each channel."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from kingpost.monitor.durations import Duration
from kingpost.series.limits import Limit
from kingpost.settings import Settings
from kingpost.units.durations import DAY


class LimitKeys(Settings):
    """One level of a limit. `rate` is the largest change, either way, in the time `per`.

    With `mean`, all of it is for the means over the site's `every`, and not for each reading.
    """

    lower: float | None = None
    upper: float | None = None
    rate: Annotated[float, Field(gt=0)] | None = None
    per: Duration = DAY
    mean: bool = False

    @model_validator(mode="before")
    @classmethod
    def _pair(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and len(value) == 2:
            return {"lower": value[0], "upper": value[1]}
        if not isinstance(value, Mapping):
            raise ValueError("Say which side the limit is on, as in { upper = 120 }")
        return value

    @model_validator(mode="after")
    def _complete(self) -> "LimitKeys":
        if self.lower is None and self.upper is None and self.rate is None:
            raise ValueError("Give a lower limit, an upper limit or a rate")
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError("The lower limit is not below the upper. Swap them")
        if self.rate is None and "per" in self.model_fields_set:
            raise ValueError("'per' is the time of a rate. Add the rate, as in rate = 0.5")
        return self


def _by_level(written: Any) -> Any:
    """A limit's tables by the name of their level. Keys outside any level go under ""."""
    if not isinstance(written, Mapping):
        return {"": written}
    levels = {
        name: keys for name, keys in written.items() if isinstance(keys, Mapping | list | tuple)
    }
    plain = {name: value for name, value in written.items() if name not in levels}
    return levels | {"": plain} if plain or not levels else levels


LimitLevels = Annotated[dict[str, LimitKeys], BeforeValidator(_by_level)]


class Check(NamedTuple):
    """What is compared with a threshold: a channel's readings or means, or their change in `per`.

    `per` is in seconds, and zero unless this is a rate. A rate has only an upper `side`.
    """

    channel: str
    side: str
    of_means: bool = False
    per: float = 0.0

    @property
    def facet(self) -> str:
        """A name for it among the channel's other checks."""
        words = [self.side, "mean" if self.of_means else "", f"{self.per:g}" if self.per else ""]
        return " ".join(filter(None, words))

    def excess(self, values: Any, threshold: float) -> Any:
        """How far values lie past the threshold; negative inside it."""
        if self.per:
            return abs(values) - threshold
        return values - threshold if self.side == "upper" else threshold - values


Thresholds = dict[Check, dict[int, float]]
"""For each check, the strictest threshold at each rank of level."""


def gathered(limits: Iterable[tuple[str, int, LimitKeys]]) -> Thresholds:
    """From each channel, rank and table that applies, in any order."""
    found: Thresholds = {}
    for channel, rank, keys in limits:
        stated = {
            Check(channel, "lower", keys.mean): keys.lower,
            Check(channel, "upper", keys.mean): keys.upper,
            Check(channel, "upper", keys.mean, keys.per): keys.rate,
        }
        for check, value in stated.items():
            if value is not None:
                ranks = found.setdefault(check, {})
                ranks[rank] = strictest_of(check, [value, ranks.get(rank, value)])
    return found


def strictest_of(check: Check, values: Iterable[float]) -> float:
    return min(values) if check.side == "upper" else max(values)


class NextLimit(NamedTuple):
    """The limit that a channel would pass next, with the `value` and `rank` of its nearer side."""

    limit: Limit
    value: float
    rank: int


def next_limits(thresholds: Thresholds, latest: Mapping[str, float]) -> dict[str, NextLimit]:
    """On each side, the strictest level that the `latest` reading is inside, or else the last."""
    sides: dict[str, dict[str, list[tuple[float, int]]]] = {}
    for check, ranks in thresholds.items():
        if not check.per and check.channel in latest:
            levels = sides.setdefault(check.channel, {}).setdefault(check.side, [])
            levels += [(value, rank) for rank, value in ranks.items()]
    found = {}
    for channel, by_side in sides.items():
        reading, chosen = latest[channel], {}
        for side, levels in by_side.items():
            levels.sort(reverse=side == "lower")
            inside = [
                each for each in levels if not Check(channel, side).excess(reading, each[0]) > 0
            ]
            chosen[side] = inside[0] if inside else levels[-1]
        nearer = max(chosen, key=lambda side: Check(channel, side).excess(reading, chosen[side][0]))
        limit = Limit(**{side: value for side, (value, _) in chosen.items()})
        found[channel] = NextLimit(limit, *chosen[nearer])
    return found


def threshold_table(thresholds: Thresholds, levels: Sequence[str]) -> pd.DataFrame:
    """A row for each threshold in force."""
    rows = []
    for check, ranks in thresholds.items():
        measure = "mean" if check.of_means else "reading"
        if check.per:
            measure = "rate"
        for rank, value in sorted(ranks.items()):
            rows.append((check.channel, levels[rank], rank, measure, check.side, value, check.per))
    columns = ["channel", "level", "rank", "measure", "side", "value", "per"]
    return pd.DataFrame(rows, columns=columns)
