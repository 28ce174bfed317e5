"""Where a logger's table begins among its titles and settings, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from kingpost import units
from kingpost.readers.options import zone
from kingpost.tables import cells
from kingpost.tables.rows import Rows

_TIME = re.compile(
    r"(?<![^\W\d_])(t$|ts$|tid$|dt$|utc|epoch|unix|posix|elapsed|sec(ond)?s?$|(date.?)?time(.?stamp)?(?![a-z])"
    r"|date(num)?(?![a-z])|datum|zeit|uhrzeit|fecha|hora|heure|temps|tiempo|tempo$|czas|tijd|data$"
    r"|дата|время)|时间|時間|日期|日時|時刻|时刻|시간|일시|날짜"
)


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of readings, from 0
    names: list[str]
    units: dict[str, str]
    sample: Rows  # some rows of readings
    zone: str | None
    header: list[int]  # the rows that gave the names and units


@lru_cache(4096)
def names_time(heading: str) -> bool:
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
    valued = [(row, kinds) for row, kinds in last if "number" in kinds]
    widest = max((len(row) for row, _ in valued), default=0)
    valued = [(row, kinds) for row, kinds in valued if 2 * len(row) > widest] or last
    for kind in ("stamp", "number"):
        places = Counter(
            at for _, kinds in valued for at, found in enumerate(kinds) if found == kind
        )
        most = max(places.values(), default=0)
        if most and (kind == "number" or 4 * most > len(valued)):
            anchor = min(at for at, count in places.items() if count >= 0.7 * most)
            sample = [row for row, kinds in valued if kinds[anchor : anchor + 1] == [kind]]
            return sample, anchor, kind
    return [], 0, "stamp"


def _header(rows: Rows, data: list[int], sample: Rows) -> int | None:
    if rows[1:] and rows[0][:1] == ["TOA5"]:
        return 1
    used = {at for row in sample for at, cell in enumerate(row) if cell}
    ranks = {}
    for at, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        words = [cell for cell in filled if cells.kind(cell) == "text"]
        timed = any(map(names_time, words))
        above = sum(line < at for line in data)
        if at in data or not filled or 2 * len(filled) < len(used) or (above > 1 and not timed):
            continue
        if (
            len(filled) < len(used)
            and row[0]
            and (len(filled) < 2 or re.search(":( |$)|=", row[0]))
        ):
            continue  # A title, or a setting.
        if rows[0][:1] and rows[0][0].startswith("HBM_CATMAN"):
            return at
        named = len(set(filled)) if words else 0
        ranks[at] = (
            timed and not _is_units(row),
            -above,
            not _is_units(row),
            named,
            rows.index(row),
        )
    return max(ranks, key=ranks.__getitem__, default=None)


def _is_units(row: list[str]) -> bool:
    filled = [cell.strip("[]()") for cell in row if cell]
    known = sum(cell in ("-", "TS", "RN") or units.is_unit(cell) for cell in filled)
    patterns = sum(bool(re.search("yy|hh:mm|utc", cell.lower())) for cell in filled)
    return (
        2 * (known + patterns) >= len(filled)
        and known + patterns > 0
        and not (
            row[0]
            and names_time(row[0])
            and not patterns
            and row[0] not in ("TS", "sec", "seconds")
        )
    )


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
        row = rows[at]
        if not stated and (_is_units(row) or (rows[0][:1] == ["TOA5"] and at == 2)):
            stated = [cell.strip("[]()").removeprefix("-") for cell in row]
            used.append(at)
    for at in (at for at in near if abs(at - used[0]) == 1 and at not in used):
        if (joined := _joined(names, rows[at], at < used[0], width)) != names:
            names = joined
            used.append(at)
    if spaced and sample:
        names, stated = _spread(names, sample[0]), _spread(stated, sample[0])
    names = distinct_names(names + [""] * (width - len(names)), stated)
    found = {
        name: unit or units.split_unit(name)[1]
        for name, unit in zip(names, stated + [""] * len(names), strict=False)
    }
    return Layout(start, names, found, sample, _stated_zone(rows[:start]), sorted(used))


def _joined(names: list[str], other: list[str], above: bool, width: int) -> list[str]:
    """Names completed from a second header row, where one row alone leaves blanks or repeats."""
    size = max(len(names), len(other), width)
    own, second = (row + [""] * (size - len(row)) for row in (names, other))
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
