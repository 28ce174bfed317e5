"""National Instruments' TDMS files.

A file is a row of segments, and each may restate a channel's start, step and unit. npTDMS keeps
only the last of those, so they are followed here from segment to segment.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as arrow

from kingpost import units
from kingpost.errors import ForeignFile, InputError, blaming
from kingpost.readers.frames import chosen, typed_table
from kingpost.readers.raw import LoggerFile, RawTable, as_column
from kingpost.readers.reading import ReadContext
from kingpost.readers.time_columns import names_time
from kingpost.tables import titles
from kingpost.tables.rows import decoding
from kingpost.words import counted, listed

_EPOCH = np.datetime64("1904-01-01", "us")  # LabVIEW writes this where the time is relative.
_FIRST_DATE = np.datetime64("1971-01-01", "us")
_UNIT_KEYS: tuple[str, ...] = (
    "unit_string",
    "NI_UnitDescription",
    "Unit",
    "Units",
    "unit",
    "units",
)
_UNIT_KEYS += ("EngineeringUnits", "Engineering Units", "EU", "Einheit")
_COUNTED = re.compile("(?i)samples?|points?|index")
_TIMING_KEYS = ("wf_start_time", "wf_start_offset", "wf_increment", "wf_xunit_string")


class _Stretch(NamedTuple):
    """A channel's readings, from the `first` to the next stretch, that share their properties."""

    first: int
    properties: dict[str, Any]


class _Burst(NamedTuple):
    """Evenly spaced readings, from `offset` seconds after the channel's start."""

    offset: float
    step: float
    size: int


class _Timing(NamedTuple):
    start: np.datetime64 | None  # None where the time is relative.
    bursts: tuple[_Burst, ...]  # Empty for a channel that is no waveform.

    def column(self) -> arrow.Array:
        seconds = [offset + step * np.arange(count) for offset, step, count in self.bursts]
        if self.start is None:
            return as_column(np.concatenate(seconds))
        elapsed = np.round(np.concatenate(seconds) * 1e6).astype("m8[us]")
        return as_column(self.start + elapsed, "UTC")


def tdms_tables(file: LoggerFile, context: ReadContext) -> list[RawTable]:
    """A table for each set of channels that share their group, times and length."""
    from nptdms import TdmsFile

    origin = file.origin
    with decoding("TDMS", origin), blaming(origin), _passing_on_log(origin, context):
        with file.path.open("rb") as stream:
            contents = TdmsFile.read(stream)
            stream.seek(0)
            stretches = _stretches(stream)
        if contents.file_status.incomplete_final_segment:
            cut = "the file is cut off, and is read up to its last whole reading"
            context.warn("rows", origin, cut)
        groups = chosen([group.name for group in contents.groups()], context, origin, "group")
        channels = [channel for name in groups for channel in contents[name].channels()]
        channels = [channel for channel in channels if len(channel)]
        if not channels:
            context.warn("foreign file", origin, "the file holds no readings")
            return []
        sets = defaultdict(list)
        for channel in _over_time(channels, origin, context):
            timing = _timing(stretches[channel.path], len(channel))
            sets[channel.group_name, len(channel), timing].append(channel)
        clashes = max(Counter(channel.name for channel in channels).values()) > 1
        tables = []
        for (group, _, timing), members in sets.items():
            table = _table(members, stretches, timing, origin, context)
            table = replace(table, titles=_settings([contents, contents[group], *members]))
            if _has_times(table) or context.options.rate or len(sets) == 1:
                tables.append(replace(table, prefix=str(group) if clashes else ""))
            else:
                names = listed(table.columns, most=5)
                context.warn("rows", origin, f"set aside the channels {names}, which have no times")
        return tables


def _settings(objects: list[Any]) -> tuple[str, ...]:
    """As titles, the properties that a program added to those of the format."""
    lines: list[str] = []
    for each in objects:
        added = {
            key: value
            for key, value in each.properties.items()
            if not key.startswith(("NI_", "wf_")) and key not in _UNIT_KEYS
        }
        lines += titles.lines_of(added)
    return tuple(dict.fromkeys(lines))


@contextmanager
def _passing_on_log(origin: str, context: ReadContext) -> Iterator[None]:
    """npTDMS logs what it cannot read, and goes on. That becomes a caveat, or else an error."""
    from nptdms.log import log_manager

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.name == "nptdms.scaling":
                problem = f"A channel would be read as raw counts ({record.getMessage()})"
                raise InputError(problem, remedy="Export it with its scale applied")
            context.warn("library", origin, f"the TDMS library warns: {record.getMessage():.200}")

    log_manager.console_handler.setLevel(logging.ERROR)
    logger, listener = logging.getLogger("nptdms"), Listener(logging.WARNING)
    logger.addHandler(listener)
    try:
        with context.passing_on_warnings(origin):
            yield
    finally:
        logger.removeHandler(listener)


def _stretches(stream: IO[bytes]) -> dict[str, list[_Stretch]]:
    """By each object's path, the stretches in which its timing, unit and scale stay the same."""
    from nptdms.reader import TdmsReader

    found: dict[str, list[_Stretch]] = defaultdict(lambda: [_Stretch(0, {})])
    counts: Counter[str] = Counter()  # Readings before the present segment.

    class Follower(TdmsReader):  # type: ignore[misc]
        # npTDMS has no public way to a segment's properties. It calls this after each segment.
        def _update_object_properties(self, stated: Any, *others: Any) -> None:
            for path, pairs in (stated or {}).items():
                _restate(found[path], counts[path], dict(pairs))
            for path, metadata in self.object_metadata.items():
                counts[path] = metadata.num_values

    Follower(stream).read_metadata()
    for path, stretches in found.items():
        # What is restated after the last reading of an unbroken channel corrects it.
        if stretches[-1].first == counts[path] > 0:
            last = stretches.pop()
            if len(stretches) == 1:
                stretches[0] = last._replace(first=0)
    return found


def _restate(stretches: list[_Stretch], count: int, stated: dict[str, Any]) -> None:
    """Begin a stretch at reading `count` if `stated` changes a property that matters."""
    stated = {
        key: value.as_datetime64("us") if hasattr(value, "as_datetime64") else value
        for key, value in stated.items()
        if key in (*_TIMING_KEYS, *_UNIT_KEYS) or key.startswith("NI_Scale")
    }
    # What is stated for the first time holds for the earlier readings too.
    for key in stated.keys() - stretches[-1].properties.keys():
        for stretch in stretches:
            stretch.properties[key] = stated[key]
    first, properties = stretches[-1]
    if first == count:
        properties.update(stated)
    elif any(properties[key] != value for key, value in stated.items()):
        stretches.append(_Stretch(count, properties | stated))


def _over_time(channels: list[Any], origin: str, context: ReadContext) -> list[Any]:
    """The channels without those, such as spectra, whose x axis is not in a unit of time."""
    kept = []
    for channel in channels:
        unit = str(channel.properties.get("wf_xunit_string") or "s")
        if units.seconds_per(unit) or not units.is_unit(unit):
            kept.append(channel)
        else:
            context.decide(origin, f"set aside '{channel.name}', which runs over {unit}, not time")
    if not kept:
        remedy = "Export the time histories"
        raise ForeignFile(f"Its channels run over {unit}, not time", remedy=remedy)
    return kept


def _timing(stretches: list[_Stretch], length: int) -> _Timing:
    """A waveform's times. A stretch follows on from the last unless it states a new start."""
    if not all(stretch.properties.get("wf_increment") for stretch in stretches):
        return _Timing(None, ())
    if _COUNTED.fullmatch(str(stretches[0].properties.get("wf_xunit_string"))):
        return _Timing(None, ())
    origin = stretches[0].properties.get("wf_start_time", _EPOCH)
    bursts: list[_Burst] = []
    last_stated = None
    for (first, properties), end in zip(stretches, _ends(stretches, length), strict=True):
        unit = units.seconds_per(str(properties.get("wf_xunit_string", ""))) or 1
        stated = (properties.get("wf_start_time", _EPOCH) - origin) / np.timedelta64(1, "s")
        stated += unit * properties.get("wf_start_offset", 0)
        burst = _Burst(float(stated), unit * properties["wf_increment"], end - first)
        if bursts:
            bursts[-1:] = _following(bursts[-1], burst, restarts=stated != last_stated)
        else:
            bursts.append(burst)
        last_stated = stated
    return _Timing(origin if origin > _FIRST_DATE else None, tuple(bursts))


def _ends(stretches: list[_Stretch], length: int) -> list[int]:
    return [*(min(stretch.first, length) for stretch in stretches[1:]), length]


def _following(last: _Burst, burst: _Burst, restarts: bool) -> list[_Burst]:
    """The two bursts in their places, as one if the second goes on from the first."""
    expected = last.offset + last.step * last.size
    # A start that overlaps the readings before it by a little is the computer's clock wavering.
    overlap = min(last.size, burst.size) * last.step / 2
    if restarts and not -overlap <= burst.offset - expected <= last.step / 2:
        return [last, burst]
    if burst.step == last.step:
        return [last._replace(size=last.size + burst.size)]
    return [last, burst._replace(offset=expected)]


def _table(
    channels: list[Any],
    stretches: dict[str, list[_Stretch]],
    timing: _Timing,
    origin: str,
    context: ReadContext,
) -> RawTable:
    columns, stated = [], {}
    for channel in channels:
        values, stated[channel.name] = _readings(channel, stretches[channel.path], origin, context)
        columns.append((channel.name, as_column(values, "UTC")))
    table = typed_table(origin, columns, stated)
    if not timing.bursts or _has_times(table):
        return table
    if len(timing.bursts) > 1:
        stretches_read = counted(len(timing.bursts), "stretch", "stretches")
        context.decide(
            origin, f"the readings are in {stretches_read}, each with its start and rate"
        )
    timed = typed_table(origin, [("time", timing.column()), *columns], stated | {"time": "s"})
    return replace(timed, time_format="s")


def _has_times(table: RawTable) -> bool:
    return any(
        arrow.types.is_timestamp(column.type) or names_time(name)
        for name, column in table.columns.items()
    )


def _readings(
    channel: Any, stretches: list[_Stretch], origin: str, context: ReadContext
) -> tuple[np.ndarray, str]:
    """A channel's readings, all in the unit of its first stretch, and that unit."""
    values, unit = channel[:], _unit(stretches[0])
    for stretch, end in zip(stretches[1:], _ends(stretches, len(values))[1:], strict=True):
        if _scale(stretch) != _scale(stretches[0]):
            problem = f"The scale of '{channel.name}' changes at its reading {stretch.first + 1:,}"
            raise InputError(problem, remedy="Export it with its scales applied")
        if _unit(stretch) != unit:
            values = values.astype(float, copy=False)
            rows = slice(stretch.first, end)
            with blaming(origin, f"channel '{channel.name}'"):
                values[rows] = units.convert(values[rows], _unit(stretch), unit)
            context.decide(origin, f"'{channel.name}' is converted from {_unit(stretch)} to {unit}")
    return values, unit


def _unit(stretch: _Stretch) -> str:
    stated = (stretch.properties.get(key) for key in _UNIT_KEYS)
    return str(next(filter(None, stated), ""))


def _scale(stretch: _Stretch) -> dict[str, Any]:
    return {key: value for key, value in stretch.properties.items() if key.startswith("NI_Scale")}
