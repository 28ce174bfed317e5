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
# "<0.1" is left out: it is a reading too small to resolve, as of rain, and not one beyond range.
_OVER_RANGE = re.compile(
    r"[+-]? ?(inf(inity)?|∞|1\.#inf0*|over|ovr|ovf|ovl|ovld|o\.?l\.?|o/[rl]|oor|under|saturated"
    r"|(over|under)[ _-]?(range|load|flow|scale)|out[ _-]of[ _-]range|range[ _]?(over|error)"
    r"|超量程|超限|溢出)|(>=?|≥) ?[+-]?\d[\d.,]*( ?\D{1,6})?"
    r"|(<=?|≤) ?(?!0[.,]|1$)[+-]?\d[\d.,]*( ?\D{1,6})?"
    r"|\+{3,}|\*{3,}|>+|<+",
    re.IGNORECASE,
)
_GROUPS = r"[1-9]\d{{0,2}}(?:{0}\d{{3}})+"
_POINT = re.compile(rf"[+-]?(?:(?:\d+|{_GROUPS.format(',')})(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?", re.A)
_COMMA = re.compile(rf"[+-]?(?:(?:\d+|{_GROUPS.format('[.]')})(?:,\d+)?|,\d+)(?:e[+-]?\d+)?", re.A)
_SIMPLE = re.compile(r"-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d{3})", re.A)
_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_SPACED = re.compile(rf"""[+-]?{_GROUPS.format("[ '’]")}(?:[.,]\d+)?""")
_STAMP = re.compile(
    r"['#\[]?(?:[^\W\d]{1,9}\.?,? ){0,2}(?:"
    r"\d{1,4} ?[-/.年년] ?\d{1,2} ?[-/.月월] ?\d|\d{4}[ _]\d\d[ _]\d\d|\d{8}[T _-]\d\d|\d{1,2}:\d\d"
    r"|\d{1,4}\w{0,2}\.?[-/ ]?(?:de )?[^\W\d]{3,9}\.?,?[-/ ]?(?:de )?\d\d"
    r"|(?<=[^\W\d]{3}[. ])\s?\d{1,2}\w{0,2},? \d\d|[^\W\d]{3}[-/]\d\d[-/]\d\d|\d{4}-\d\d$)"
)


def tidy(cell: str) -> str:
    """The cell without padding, and with its accents in one form."""
    if cell.isascii():
        return cell.strip(" \t\r\n\0\x1a")
    return unicodedata.normalize("NFC", cell.replace("\0", "")).strip().strip("\ufeff\u200b\x1a")


def unquoted(cell: str) -> str:
    return tidy(cell).strip('"')


def is_over_range(cell: str) -> bool:
    """Whether a cell says that the reading was beyond range, as OVER, INF and >500 do."""
    return bool(_OVER_RANGE.fullmatch(cell))


def unguard(cell: str) -> str:
    """A name without the apostrophe that kept a spreadsheet from running it."""
    return cell[1:] if re.match("'[=+@-]", cell) else cell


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
        raise InputError(
            f"'{cell}' could be {min(point, comma, key=abs):g} or {max(point, comma, key=abs):.0f}",
            remedy=f"Drop the thousands mark or write {cell}0, or give --decimal point or comma",
        )
    return point if mark == "point" else comma


@lru_cache(16384)
def kind(cell: str) -> Kind:
    if not cell:
        return "empty"
    if cell.lower() in _MISSING or is_over_range(cell):
        return "missing"
    if readings(cell) != (None, None):
        return "number"
    return "stamp" if len(cell) < 48 and _STAMP.match(cell) else "text"


def proven_mark(cells: Iterable[str]) -> Mark | None:
    """The decimal mark that cells such as 0,5 or 1,234.5 prove."""
    values = [readings(cell) for cell in cells]
    points = sum(comma is None and point is not None for point, comma in values)
    commas = sum(point is None and comma is not None for point, comma in values)
    return None if points == commas else "point" if points > commas else "comma"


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
