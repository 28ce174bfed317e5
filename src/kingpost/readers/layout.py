"""Where a logger's table begins among its titles and settings, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from statistics import median_high

import numpy as np
import pyarrow as arrow

from kingpost import units
from kingpost.errors import UnreadableFile
from kingpost.readers.options import zone
from kingpost.readers.raw import RawTable
from kingpost.readers.reading import ReadContext
from kingpost.tables import cells
from kingpost.tables.rows import Rows

_TIME = re.compile(
    r"(?<![^\W\d_])(t$|ts$|tid$|dt$|utc|epoch|unix|posix|elapsed|sec(ond)?s?$|(date.?)?time(.?stamp)?(?![a-z])"
    r"|date(num)?(?![a-z])|datum|zeit|uhrzeit|fecha|hora|heure|temps|tiempo|tempo$|czas|tijd|data$"
    r"|x_value|дата|время)|时间|時間|日期|日時|時刻|时刻|시간|일시|날짜"
)
_TIME_UNIT = re.compile(r"-|TS|RN|Unit?s?:?|(?i:[ymdhs:/. -]{5,}|(utc|gmt)[\d+: -]*|seconds?)")


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of readings, from 0
    names: list[str]
    units: dict[str, str]
    sample: Rows  # some rows of readings
    zone: str | None
    header: list[int]  # the rows that gave the names and units
    named: int  # how many columns those rows cover


@lru_cache(4096)
def names_time(heading: str) -> bool:
    if not any(map(str.isalpha, heading)):
        return False
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", units.split_unit(heading)[0]).lower()
    return bool(_TIME.search(name)) and (name != "t" or heading == "t" or _has_time_unit(heading))


def _has_time_unit(heading: str) -> bool:
    return units.seconds_per(units.split_unit(heading)[1]) is not None


def find_layout(rows: Rows, spaced: bool = False) -> Layout:
    """Read the first rows of a file. `spaced` says that blanks separate its cells."""
    sample, anchor, kind = _body(rows)
    width = Counter(map(len, sample)).most_common(1)[0][0] if sample else 0
    data: list[int] = []
    for at, row in enumerate(rows):
        if len(row) > anchor and 2 * len(row) > width and cells.kind(row[anchor]) == kind:
            kinds = set(map(cells.kind, row[:anchor] + row[anchor + 1 :]))
            if kinds & {"number", "missing"} or "stamp" not in kinds or row in sample:
                data.append(at)
        if len(data) > 20:
            break
    if data and len(first := rows[data[0]]) > 2 and first == list(map(str, range(len(first)))):
        return _layout(rows, data[0], data[0] + 1, sample, width, spaced)
    header = _header(rows[: data[-1]] if data else rows, data, sample)
    start = next((at for at in data if header is None or at > header), len(rows))
    return _layout(rows, header, start, sample, width, spaced)


def _body(rows: Rows) -> tuple[Rows, int, str]:
    """The last rows that look like readings, and the column and kind of cell that marks them."""
    last = [(row, list(map(cells.kind, row))) for row in [row for row in rows if any(row)][-24:]]
    for at, (row, kinds) in reversed(list(enumerate(last[:-1]))):
        if len(kinds) > 1 and set(kinds) <= {"text", "empty"} and any(map(names_time, row)):
            # In a short file, settings above the header could outnumber the readings.
            last = last[at:] if "number" in last[at + 1][1] else last
            break
    valued = [(row, kinds) for row, kinds in last if {"number", "missing"} & {*kinds}]
    valued = [(row, kinds) for row, kinds in valued if not names_time(row[0])] or last
    usual = median_high(len(row) for row, _ in valued[-3:]) if valued else 0
    ends_dated = bool(valued) and "stamp" in valued[-1][1]
    valued = [(row, kinds) for row, kinds in valued if 2 * len(row) > usual]
    for kind in ("stamp", "number"):
        places = Counter(at for _, kinds in valued for at, own in enumerate(kinds) if own == kind)
        most = max(places.values(), default=0)
        if most and (kind == "number" or 4 * most > len(valued) or ends_dated):
            usual_in = sorted(at for at, count in places.items() if 2 * count >= most)
            timed = (
                at for at in usual_in[:8] for row in rows[:60] if row[at:] and names_time(row[at])
            )
            anchor = next(timed, max(usual_in, key=places.__getitem__))
            sample = [row for row, kinds in valued if kinds[anchor : anchor + 1] == [kind]]
            return sample, anchor, kind
    return [], 0, "stamp"


def _header(rows: Rows, data: list[int], sample: Rows) -> int | None:
    """The row of names: one that names the time, above the readings, with most to tell apart."""
    maker = "".join(rows[0][:1]) if rows else ""
    if maker == "TOA5" and rows[1:]:
        return 1
    used = len({at for row in sample for at, cell in enumerate(row) if cell})
    ranks = {}
    for at, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        if at in data or not filled or 2 * len(filled) < used:
            continue
        if row[0] and len(filled) < used and (len(filled) < 2 or re.search(":( |$)|=", row[0])):
            continue  # A title, or a setting.
        if maker.startswith("HBM_CATMAN"):
            return at
        words = [cell for cell in filled if cells.kind(cell) == "text"]
        names, above = not _is_units(row, 0.6), sum(line < at for line in data)
        timed = names and any(map(names_time, words))
        if timed or above < 2:
            distinct, unlike_units = len(set(filled)) * bool(words), -sum(map(units.is_unit, words))
            ranks[at] = (timed, -above, names, distinct, timed * unlike_units, rows.index(row))
    return max(ranks, key=ranks.__getitem__, default=None)


def _is_units(row: list[str], share: float) -> bool:
    filled = [cell.strip("[]()") for cell in row if cell]
    unknown = [cell for cell in filled if not (units.is_unit(cell) or _TIME_UNIT.fullmatch(cell))]
    enough = len(filled) - len(unknown) >= max(1, share * len(filled))
    return enough and not any(map(names_time, unknown))


def _layout(
    rows: Rows, header: int | None, start: int, sample: Rows, width: int, spaced: bool
) -> Layout:
    names = list(rows[header]) if header is not None else []
    if names[:1] == ["#"] and len(names) > width > 0:
        del names[0]
    stated: list[str] = []
    used = [] if header is None else [header]
    near = [] if header is None else [*range(header + 1, start)[:6], *range(header)[-1:]]
    for at in near:
        may_join = abs(at - used[0]) == 1 and not _is_units(rows[at], 0.6) and "TS" not in rows[at]
        beside_time = [cell for cell in rows[at] if at < used[0] or not names_time(cell)]
        if may_join and (joined := _joined(names, rows[at], at < used[0], width)) != names:
            names = joined
            used.append(at)
        elif not stated and (_is_units(beside_time, 0.4) or rows[at][:1] == ["TS"]):
            stated = [cell.strip("[]()").lstrip("-") for cell in rows[at]]
            used.append(at)
    if spaced and sample:
        names, stated = _spread(names, sample[0]), _spread(stated, sample[0])
    if len(names) == width - 1 > 0 and not any(map(names_time, names)):
        # R leaves out the heading of the first column.
        names = [""] + names if cells.kind(sample[0][0]) == "stamp" else names
    named = len(names)
    names = distinct_names(names + [""] * (width - len(names)), stated)
    found = {
        name: unit or units.unit_of(name)
        for name, unit in zip(names, stated + [""] * len(names), strict=False)
    }
    return Layout(start, names, found, sample, _stated_zone(rows[:start]), sorted(used), named)


def _joined(names: list[str], other: list[str], above: bool, width: int) -> list[str]:
    """Names completed from a second header row, where one row alone leaves blanks or repeats."""
    size = max(len(names), min(len(other), width))
    own, second = ((row + [""] * size)[:size] for row in (names, other))
    filled = [name for name in own if name]
    if len(set(filled)) == len(filled) and all(own[at] or not second[at] for at in range(size)):
        return names
    if sum(map(bool, second)) < 2 and not any(map(names_time, second)):
        return names
    if len(set(filled)) == len(filled) and above:
        return [name or top for name, top in zip(own, second, strict=True)]
    tops, bottoms = (second, own) if above else (own, second)
    joined, group = [], ""
    for top, bottom in zip(tops, bottoms, strict=True):
        group = top or (group if bottom else "")
        joined.append(bottom if names_time(bottom) else f"{group} {bottom}".strip())
        group = "" if names_time(group) else group
    return joined


def _spread(names: list[str], row: list[str]) -> list[str]:
    """Blanks split a stamp into date and clock, under a heading that names it once."""
    names = list(names)
    for at in range(1, len(row)):
        if 0 < len(names) < len(row) and re.fullmatch(r"\d\d?:\d\d\S*|[AP]M", row[at]):
            names.insert(at, "")
    return names


def distinct_names(headings: list[str], stated: list[str]) -> list[str]:
    """Blank headings become column_N, and repeated ones gain their unit or a number."""
    counts = Counter(headings)
    names: dict[str, None] = {}
    for at, heading in enumerate(headings):
        name = cells.unguard(heading.removeprefix("# ").removeprefix("% ")) or f"column_{at + 1}"
        if heading and counts[heading] > 1 and stated[at:] and stated[at]:
            alike = {
                stated[k] for k, other in enumerate(headings[: len(stated)]) if other == heading
            }
            name = f"{name} ({stated[at]})" if len(alike) > 1 else name
        stem, copy = name, 1
        while name in names:
            name = f"{stem} #{(copy := copy + 1)}"
        names[name] = None
    return list(names)


def _stated_zone(rows: Rows) -> str | None:
    for row in rows:
        line = " ".join(filter(None, row[:4]))
        match = re.search(
            r"time.?zone\W*?[\s:=(]+([\w/+:-]+(?: ?[+-][\d:]+)?)", line, re.IGNORECASE
        )
        if match and zone(match[1]):
            return match[1]
    return None


def blank_table(origin: str, layout: Layout, rows: Rows, context: ReadContext) -> RawTable:
    """The table without its rows, once what stands above them has been noted."""
    below = rows[max(layout.header, default=0) + 1 : layout.start]
    unread = sum(bool(re.search(r"\d\d", "".join(row))) for row in below) > 1
    if not layout.sample and (
        unread or not any(map(names_time, layout.names)) or "{" in layout.names[0]
    ):
        remedy = "Check that this is a logger's file, with a time and readings in each row"
        raise UnreadableFile("No readings were found", file=origin, remedy=remedy)
    header = " and ".join(f"row {at + 1}" for at in layout.header)
    context.decide(origin, f"the header is {header}" if header else "there is no header")
    above = [at for at in range(layout.start) if any(rows[at]) and at not in layout.header]
    context.set_aside(
        origin, "titles and settings above the readings", np.add(above, 1), lost=False
    )
    columns = dict.fromkeys(layout.names, arrow.array([], arrow.string()))
    return RawTable(origin, columns, np.empty(0, int), dict(layout.units), layout.zone)
