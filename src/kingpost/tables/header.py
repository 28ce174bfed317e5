"""Where a table begins among the titles and settings above it, and which row names its columns.

Records and small tables share this. A record has a key column, its time, whose heading marks
the header; a small table has none.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_high

from kingpost import units
from kingpost.errors import InputError
from kingpost.tables import cells
from kingpost.tables.rows import Rows

IsKey = Callable[[str], bool]

# All by judgement.
SAMPLE_ROWS = 24  # The last rows given, which show what a row of values looks like.
VALUE_ROWS = 20  # No header is sought below so many rows of values.
KEY_COLUMNS, KEY_ROWS = 8, 60  # Where the key column's heading is sought.
MOSTLY_UNITS = 0.6  # A row with this share of units does not hold the names.

# The first cell of a row that says it holds units. TS is Campbell's unit for its stamps.
UNITS_LABEL = re.compile(
    r"TS|(?i:((eng\w*\.?|y|phys\w*\.?)[ _]?)?units?([ _]label)?|uom|eu|einheit(en)?|unités?"
    r"|unidad(es)?|单位|単位)[:：]?"
)
# What stands in a row of units under a time, a counter or a column with no unit.
_NO_QUANTITY = re.compile(
    rf"-|RN|{UNITS_LABEL.pattern}|(?i:[ymdhs:/. -]{{5,}}|(utc|gmt)[\d+: -]*|\w+ since \d.*)"
)
_SETTING_NAME = re.compile(r"(?i)\w[ _]?(zone|format|base)\W*$|\w[ _]units?\W*$")


@dataclass(frozen=True)
class Outline:
    """Rows are counted from zero."""

    header: int | None
    start: int  # The first row of values below the header, or else the number of rows.
    sample: Rows  # Some rows of values.

    @property
    def width(self) -> int:
        """The usual number of cells in a row of values."""
        return _usual_width(self.sample)


def no_key(heading: str) -> bool:
    return False


def find_header(rows: Rows, is_key: IsKey = no_key, known: int | None = None) -> Outline:
    """The outline of a table, from its first rows. `known` is a header that the format fixes."""
    sample, anchor, kind = _sample(rows if known is None else rows[known:], is_key)
    valued = _rows_of_values(rows, sample, anchor, kind)
    header = known
    if valued and _is_numbering(rows[valued[0]]):
        header = valued[0]
    elif header is None:
        header = _best_header(rows[: valued[-1]] if valued else rows, valued, sample, is_key)
    start = next((at for at in valued if header is None or at > header), len(rows))
    return Outline(header, start, sample)


def _usual_width(sample: Rows) -> int:
    return Counter(map(len, sample)).most_common(1)[0][0] if sample else 0


def _is_numbering(row: list[str]) -> bool:
    """Whether a row is 0, 1, 2 and so on, as pandas heads columns that have no names."""
    return len(row) > 2 and row == list(map(str, range(len(row))))


def _sample(rows: Rows, is_key: IsKey) -> tuple[Rows, int, cells.Kind]:
    """The last rows that look like values, and the column and kind of cell that marks them."""
    last = _below_keyed_header([row for row in rows if any(row)][-SAMPLE_ROWS:], is_key)
    valued = [row for row in last if _has_value(row) and not is_key(row[0])] or last
    if not valued:
        return [], 0, "stamp"
    ends_dated = "stamp" in map(cells.kind, valued[-1])
    usual = median_high(map(len, valued[-3:]))
    valued = [row for row in valued if 2 * len(row) > usual]
    kinds: tuple[cells.Kind, ...] = ("stamp", "number")
    for kind in kinds:
        counts = Counter(
            at for row in valued for at, cell in enumerate(row) if cells.kind(cell) == kind
        )
        most = max(counts.values(), default=0)
        # A few stamps may be those of a title or a footer.
        if most and (kind == "number" or 4 * most > len(valued) or ends_dated):
            usual_in = sorted(at for at, count in counts.items() if 2 * count >= most)
            keyed = [at for at in usual_in[:KEY_COLUMNS] if _is_keyed(rows, at, is_key)]
            anchor = keyed[0] if keyed else max(usual_in, key=counts.__getitem__)
            return [row for row in valued if _kind_at(row, anchor) == kind], anchor, kind
    return [], 0, "stamp"


def _below_keyed_header(rows: Rows, is_key: IsKey) -> Rows:
    """In a short file the settings above the header could outnumber the values, so drop them."""
    for at in reversed(range(len(rows))):
        row = rows[at]
        if len(row) > 1 and _is_words(row) and any(map(is_key, row)):
            below = rows[at + 1 :]
            if any(map(_has_number, below)) or _is_heading_row(row, rows[:at]):
                return rows[at:]
            break
    return rows


def _is_heading_row(row: list[str], above: Rows) -> bool:
    """Whether a row with no values below is a header, and not a footer or a header repeated."""
    dated = (other for other in above if "stamp" in map(cells.kind, other) and _has_number(other))
    counted = (other for other in above if cells.kind(other[0]) == "number")
    return row not in above and not any(dated) and not any(counted)


def _is_words(row: list[str]) -> bool:
    return all(cells.kind(cell) in ("text", "empty") for cell in row)


def _has_number(row: list[str]) -> bool:
    return "number" in map(cells.kind, row)


def _has_value(row: Sequence[str]) -> bool:
    return any(cells.kind(cell) in ("number", "missing") for cell in row)


def _is_keyed(rows: Rows, column: int, is_key: IsKey) -> bool:
    return any(column < len(row) and is_key(row[column]) for row in rows[:KEY_ROWS])


def _kind_at(row: list[str], column: int) -> cells.Kind:
    return cells.kind(row[column]) if column < len(row) else "empty"


def _rows_of_values(rows: Rows, sample: Rows, anchor: int, kind: cells.Kind) -> list[int]:
    """The first rows that are like the sample."""
    found: list[int] = []
    width = _usual_width(sample)
    for at, row in enumerate(rows):
        if 2 * len(row) > width and _kind_at(row, anchor) == kind:
            others = row[:anchor] + row[anchor + 1 :]
            # A row of stamps alone is a setting of each channel, such as when it was started.
            if _has_value(others) or "stamp" not in map(cells.kind, others) or row in sample:
                found.append(at)
        if len(found) > VALUE_ROWS:
            break
    return found


def _best_header(rows: Rows, valued: list[int], sample: Rows, is_key: IsKey) -> int | None:
    """The row of names: one that names the key, above the values, with most names to tell apart."""
    used = len({at for row in sample for at, cell in enumerate(row) if cell})
    usually_filled = median_high(map(_filled, sample)) if sample else 0
    ranks = {}
    for at, row in enumerate(rows):
        filled = _filled(row)
        if at in valued or not filled or 2 * filled < used or _is_title(row, used):
            continue
        words = [cell for cell in row if cells.kind(cell) == "text"]
        # t is a tonne, but as a first heading it is the time.
        has_names = not holds_units(row, MOSTLY_UNITS, is_key) or (row[0] == "t" and is_key("t"))
        keyed = has_names and any(map(is_key, words))
        # A setting such as "Revision, 3" looks like values too, but has fewer cells.
        fewest = min(filled, usually_filled)
        values_above = sum(line < at and _filled(rows[line]) >= fewest for line in valued)
        if keyed or values_above < 2:
            distinct = len(set(row) - {""}) if words else 0
            like_units = sum(map(units.is_unit, words)) if keyed else 0
            # Of equal rows, a record's header is the last, as the others are titles. A small
            # table's is the first, as its values may be words.
            place = -at if is_key is no_key else rows.index(row)
            ranks[at] = (keyed, -values_above, has_names, distinct, -like_units, place)
    return max(ranks, key=ranks.__getitem__, default=None)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_title(row: list[str], used: int) -> bool:
    """Whether a row is a setting by its name, or a title that fills fewer than `used` columns."""
    if _filled(row) == 2 and _SETTING_NAME.search(row[0]):
        return True
    if not row[0] or _filled(row) >= used:
        return False
    return _filled(row) < 2 or bool(re.search(":( |$)|=", row[0]))


def holds_units(row: list[str], share: float, is_key: IsKey = no_key) -> bool:
    """Whether at least this share of a row's filled cells are units, and none names the key."""
    filled = [cell.strip("[]()") for cell in row if cell]
    others = [cell for cell in filled if not (units.is_unit(cell) or _NO_QUANTITY.fullmatch(cell))]
    enough = len(filled) - len(others) >= max(1, share * len(filled))
    return enough and not any(map(is_key, others))


def units_in(row: list[str]) -> list[str]:
    """A row of units without its label, brackets and rules."""
    stated = [cell.strip("[]()").lstrip("-") for cell in row]
    return ["" if UNITS_LABEL.fullmatch(cell) else cell for cell in stated]


def agreed_unit(name: str, in_heading: str, in_row: str) -> str:
    """A column's unit, where both its heading and a row of units may state one."""
    if units.disagree(in_heading, in_row):
        problem = f"'{name}' is in {in_heading} by its heading, but in {in_row} by the row of units"
        raise InputError(problem, remedy="Correct one of them")
    return in_row or in_heading
