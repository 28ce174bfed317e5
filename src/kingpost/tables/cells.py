"""What a cell of text holds: a number however written, a date, a missing reading or words."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from kingpost.errors import InputError

Mark = Literal["point", "comma"]
Kind = Literal["empty", "missing", "number", "stamp", "text"]

MISSING = (
    *("", "NaN", "NAN", "nan", "NA", "N/A", "n/a", "NULL", "null", "None", "-", "--", "---", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "—", "/"),
)
_MISSING = {word.lower() for word in MISSING} | {"-nan", "–"}
_BOUND = r"[+-]?\d[\d.,]*(e[+-]?\d+)?( ?\D{1,6})?"
_OVER_RANGE = re.compile(
    r"[+-]? ?(inf(inity)?|∞|1\.#inf0*|over|ovr|ovrng|ovrflw|ovf|ovl|ovld|o\.?l\.?|o/[rl]|oor"
    r"|under|saturated"
    r"|(over|under)[ _-]?(range|load|flow|scale)|out[ _-]of[ _-]range|range[ _]?(over|error)"
    r"|überlauf|übersteuert|超量程|超限|溢出)!?"
    rf"|(>=?|≥) ?({_BOUND}|max|range|fs|limit)"
    # "<0.1" is left out: it is a reading too small to resolve, as of rain.
    rf"|(<=?|≤) ?(?!0[.,]|1$)({_BOUND}|min|range)"
    r"|\+{3,}|\*{3,}|>+|<+",
    re.IGNORECASE,
)
# These mean over range among numbers, but a column of them alone holds states or weekdays.
_OVER_AMONG_NUMBERS = re.compile(r"(?i)hi(gh)?|low?|sat|clip(ped)?|range\??|#{3,}|h{3,}|l{3,}")

_GROUPS = r"[1-9]\d{{0,2}}(?:{0}\d{{3}})+"  # Thousands, parted by the mark that is filled in.
_POINT = re.compile(rf"[+-]?(?:(?:\d+|{_GROUPS.format(',')})(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?", re.A)
_COMMA = re.compile(rf"[+-]?(?:(?:\d+|{_GROUPS.format('[.]')})(?:,\d+)?|,\d+)(?:e[+-]?\d+)?", re.A)
_SIMPLE = re.compile(r"-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d{3})", re.A)  # Cannot be thousands.
_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_SPACED = re.compile(rf"""[+-]?{_GROUPS.format("[ '’]")}(?:[.,]\d+)?""")

_STAMP_FORMS = (
    r"\d{1,4} ?[-/.年년] ?\d{1,2} ?[-/.月월] ?\d",  # 2024-03-01, 1.3.24
    r"\d{4}[ _]\d\d[ _]\d\d",  # 2024 03 01
    r"\d{8}[T _-]\d\d",  # 20240301T10
    r"(\d+ ?(days?,?|d) ?|\d+\.)?\d{1,5}:\d\d",  # 10:30, 120:00:00, 2 days 10:30:00
    r"\d{1,4}\w{0,2}\.?[-/ ]?(?:de )?[^\W\d]{3,9}\.?,?[-/ ]?(?:de )?\d\d",  # 1st March 2024
    r"(?<=[^\W\d]{3}[. ])\s?\d{1,2}\w{0,2},? \d\d",  # March 1, 2024
    r"[^\W\d]{3}[-/]\d\d[-/]\d\d",  # Mar-01-24
    r"\d{4}-\d\d$",  # 2024-03
)
# Up to two words, for the weekday and the month, may come first.
_STAMP = re.compile(rf"['#\[]?(?:[^\W\d]{{1,9}}\.?,? ){{0,2}}(?:{'|'.join(_STAMP_FORMS)})")
_LONGEST_STAMP = 64


class AmbiguousNumber(InputError):
    """A cell such as 1,234 could have a decimal mark or a thousands mark."""


def tidy(cell: str) -> str:
    """The cell without padding, and with its accents in one form."""
    if cell.isascii():
        return cell.strip(" \t\r\n\0\x1a")
    return unicodedata.normalize("NFC", cell.replace("\0", "")).strip().strip("\ufeff\u200b\x1a")


def unquoted(cell: str) -> str:
    return tidy(cell).strip('"')


def unguard(cell: str) -> str:
    """A name without the apostrophe that kept a spreadsheet from running it."""
    return cell[1:] if re.match("'[=+@-]", cell) else cell


def is_over_range(cell: str) -> bool:
    """Whether a cell says that the reading was beyond range, as OVER, INF and >500 do."""
    return bool(_OVER_RANGE.fullmatch(cell))


def is_over_range_among_numbers(cell: str) -> bool:
    """Whether a word says over range where it stands in for a number, as HIGH and SAT do."""
    return bool(_OVER_AMONG_NUMBERS.fullmatch(cell))


def readings(cell: str) -> tuple[float | None, float | None]:
    """The cell's value if decimals are marked by a point, and if by a comma."""
    if _SIMPLE.fullmatch(cell):
        return float(cell), None
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if cell[:2] in ("+ ", "- "):  # Some loggers keep their signs in one column.
        cell = cell[0] + cell[1:].lstrip()
    if accounted := _NEGATIVE.fullmatch(cell):
        cell = f"-{accounted[1] or accounted[2]}"
    if _SPACED.fullmatch(cell):
        cell = re.sub("[ '’]", "", cell)
    cell = cell.lower().replace("d+", "e+").replace("d-", "e-")  # Fortran's 1.5D+03
    return (
        float(cell.replace(",", "")) if _POINT.fullmatch(cell) else None,
        float(cell.replace(".", "").replace(",", ".")) if _COMMA.fullmatch(cell) else None,
    )


def number(cell: str, mark: Mark | None) -> float | None:
    """The cell's value; None if it holds none. Only a cell such as 1,234 needs the mark."""
    point, comma = readings(cell)
    if point is None or comma is None or point == comma:
        return comma if point is None else point
    if mark is None:
        small, large = sorted((point, comma), key=abs)
        remedy = f"Drop the thousands mark or write {cell}0"
        raise AmbiguousNumber(f"'{cell}' could be {small:g} or {large:.0f}", remedy=remedy)
    return point if mark == "point" else comma


@lru_cache(16384)
def kind(cell: str) -> Kind:
    """What the cell holds. A reading over range counts as missing."""
    if not cell:
        return "empty"
    if readings(cell) != (None, None):
        return "number"
    if cell.lower() in _MISSING or is_over_range(cell):
        return "missing"
    return "stamp" if len(cell) < _LONGEST_STAMP and _STAMP.match(cell) else "text"


def proven_mark(cells: Iterable[str]) -> Mark | None:
    """The decimal mark that cells such as 0,5 or 1,234.5 prove."""
    values = [readings(cell) for cell in cells]
    points = sum(comma is None and point is not None for point, comma in values)
    commas = sum(point is None and comma is not None for point, comma in values)
    if points == commas:
        return None
    return "point" if points > commas else "comma"


def decimal_mark(cells: Iterable[str], separator: str) -> Mark | None:
    """A table's decimal mark, or None where 1,234 could be either number."""
    distinct = set(cells)
    if mark := proven_mark(distinct):
        return mark
    commas = any("," in cell and kind(cell) == "number" for cell in distinct)
    if separator != ";":
        return None if commas else "point"
    # Semicolons come from places that group thousands with points: 987 beside 1.003 is doubtful.
    # So is 3.000 beside 0, since a format that wrote those zeros would have written 0.000.
    whole = r"-?\d+" if any(cell.endswith(".000") for cell in distinct) else r"-?[1-9]\d\d"
    if any(re.fullmatch(whole, cell) for cell in distinct):
        return None
    return "comma" if commas else "point"
