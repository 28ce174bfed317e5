"""What the lines above a table state about it: settings, and units."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from kingpost import units
from kingpost.tables.header import UNITS_LABEL

_ALL = "(all )?(values?|readings?|data|measurements?|results?|channels?|(mess)?werte)|all"
_QUANTITIES = (
    "accel\\w*|velocit\\w+|displacements?|deflections?|settlements?|strains?|stress(es)?|forces?"
    "|loads?|pressures?|tilts?|rotations?|levels?|amplitudes?|(crack )?(widths?|openings?)"
    "|temp\\w*|times?|frequenc\\w+|damping|coordinates?|coords|dimensions?|lengths?"
    "|positions?|mass(es)?|stiffness(es)?|angles?|roll"
)
_UNIT = r"[(\[]?(?P<unit>[^()\[\]]+?)[)\]]?\.?"
_LABELLED = re.compile(
    rf"(?:(?P<subject>.*?)[ _])??(?:{UNITS_LABEL.pattern})(?: (?:of|for) (?P<object>[\w ]+?))?"
    rf"(?: ?[:：=] ?| (?:is |are )?(?:in )?|(?<=[:：])){_UNIT}"
)
_IN_WORDS = re.compile(
    rf"(?i:(?:.*\W)?(?P<subject>{_ALL}|{_QUANTITIES})(?: \w+)??)"
    rf"(?:(?: is| are)?(?: given| measured| expressed)? in | ?(?=[(\[])){_UNIT}"
)
_ENDS_KEY = r"(?: ?[(\[][^)\]]*[)\]])?[ :：=]+(?=[-\d.])"
_SCALE = re.compile(
    r"(?i)(?<![a-z])(?<!full.)(?<!time.)(?:scal(?:e|ing)|skalierung\w*|multiplier"
    rf"|(?:multiplied|divided|scaled|multiply|divide)(?: \w+)? by)(?:[ _]?factors?)?{_ENDS_KEY}"
    rf"|(?:{_ALL}) (?:are |in )?[x×*] ?(?=10|1e|0[.,])"
)
# A logger has usually applied these already, if its channels are in a physical unit.
_CALIBRATION = re.compile(
    r"(?i)(?<![a-z])(?:(?:conversion|calibration|cal\.?)[ _]?(?:factor|constant)|gain|sensitivity"
    rf"|lsb){_ENDS_KEY}"
)
# Channels that a statement about "all values" does not mean, unless the unit is a temperature's.
_AUXILIARY = re.compile(r"(?i)temp|therm|humid|batt|温度")
# Units that a sentence more likely uses as words or labels.
_ALSO_A_WORD = re.compile(r"(?i).|in|foot|yard|mile|pound|bars?|grade?")
_LONGEST_SETTING = 120  # Characters. By judgement.
_STEM_LETTERS = 3  # "Accelerations" are the columns that start with "acc".


class StatedUnit(NamedTuple):
    subject: str  # What is in this unit, in lower case; "" for everything.
    unit: str
    line: str


def line_of(row: Iterable[str]) -> str:
    """A title row as one line, without the marks of a comment."""
    line = previous = ""
    for cell in filter(None, row):
        # A cell that is a statement in itself ends a clause. Any other is a name before its value.
        line += f", {cell}" if re.search(r"[:=] *\S| in \S", previous) else f" {cell}"
        previous = cell
    return line.lstrip("#%!;/* ")


def _clauses(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        for clause in re.split(r"[;,，；] ?(?=\D)|\. | and ", line):
            yield clause.strip(), line


def stated_units(lines: Iterable[str]) -> list[StatedUnit]:
    """The units in lines such as "Units: mm", "All strains in µm/m", "[mm]" or "kN, mm, C"."""
    found: list[StatedUnit] = []
    for line in lines:
        alone = _units_alone(line)
        # Without one such as mm or kN, these could be labels: NW, S1 or Min.
        is_plain = any(
            re.search(".[a-z]|[µμ°]", word) and not units.seconds_per(word) for word in alone
        )
        is_plain &= not re.search(r"(?<!\w)\d", line)  # "5 mm" is a size.
        worded = _worded_units(line)
        if is_plain and (not worded or "-" in worded[0].unit):
            found += [StatedUnit("", word, line) for word in alone]
        else:
            found += worded
    return found


def mentioned_units(lines: Sequence[str]) -> list[StatedUnit]:
    """The stated units, and any other that stands on its own in a line, unlike that of "20 mm"."""
    found = stated_units(lines)
    for line in lines:
        loose = _units_alone(line) or [
            word
            for before, word in pairwise(["", *_words(line)])
            if units.is_unit(word)
            and not before[-1:].isdigit()
            and not _ALSO_A_WORD.fullmatch(word)
        ]
        found += [StatedUnit("", word, line) for word in loose]
    return found


def _words(line: str) -> list[str]:
    """The words of a line, with a system of units such as kN-mm taken apart."""
    words: list[str] = []
    for word in re.findall(r"[^\s,;:=()\[\]#]+", line):
        parts = word.strip(".").split("-")
        words += parts if all(map(units.is_unit, parts)) else [word]
    return words


def _units_alone(line: str) -> list[str]:
    """The units of a line that holds nothing else, but for a label; none for any other line."""
    words = _words(line)
    if all(units.is_unit(word) or len(word) == 1 or UNITS_LABEL.fullmatch(word) for word in words):
        return [word for word in words if units.is_unit(word)]
    return []


def _worded_units(line: str) -> list[StatedUnit]:
    found: list[StatedUnit] = []
    for clause, _ in _clauses([line]):
        match = _LABELLED.fullmatch(clause) or _IN_WORDS.fullmatch(clause)
        if match and _is_quantity(match["unit"]) and not re.fullmatch("(?i:unit) [A-Z]", clause):
            subject = (match.groupdict().get("object") or match["subject"] or "").strip("( ")
            subject = "" if re.fullmatch(_ALL, subject, re.IGNORECASE) else subject.lower()
            found.append(StatedUnit(subject, match["unit"], line))
        elif found and _is_quantity(clause):
            found.append(found[-1]._replace(unit=clause))  # As in "Units: kN, mm".
    return found


def unknown_units(lines: Iterable[str]) -> list[str]:
    """Clauses that evidently state a unit, but none that is known, as in "Units: tenths of mm"."""
    found = []
    for clause, _ in _clauses(lines):
        match = _LABELLED.fullmatch(clause) or _IN_WORDS.fullmatch(clause)
        if not match or _is_quantity(match["unit"]):
            continue
        *_, last = match["unit"].split() or [""]
        if re.search(r"(?i)\bunits ?[:=]", clause) or (last.islower() and units.is_unit(last)):
            found.append(clause)
    return found


def _is_quantity(text: str) -> bool:
    # "Unit 1" and "Unit A" name a logger.
    if text.isdigit() or (len(text) == 1 and text in "ADHLMSTW"):
        return False
    return units.is_unit(text) or units.seconds_per(text) is not None


def columns_meant(subject: str, names: Iterable[str]) -> list[str]:
    """The columns that a subject names, in full or by its first letters."""
    folded = {name: re.sub(r"[\W_]+", "", name.lower()) for name in names}
    whole = re.sub(r"[\W_]+", "", subject)
    exact = [name for name in folded if folded[name] == whole]
    if exact or len(whole) < _STEM_LETTERS or not whole.isalpha():
        return exact
    stem = re.compile(rf"(?<![a-z]){re.escape(whole[:_STEM_LETTERS])}[a-z]*")
    shortened = {name: stem.search(name.lower()) for name in folded}
    return [
        name
        for name, word in shortened.items()
        if word and (whole.startswith(word[0]) or word[0].startswith(whole.removesuffix("s")))
    ]


def units_from_titles(
    stated: Iterable[StatedUnit], own: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Units for the columns that have none of their `own`, and the lines that cannot be placed.

    A unit goes to the columns that its subject names. If one unit is left, it is that of the rest.
    """
    found: dict[str, str] = {}
    unplaced = []
    for statement in stated:
        meant = columns_meant(statement.subject, own)
        found |= {name: statement.unit for name in meant if not own[name]}
        if not meant:
            unplaced.append(statement)
    bare = [name for name in own if not own[name] and name not in found]
    others = [name for name in bare if not _AUXILIARY.search(name)]
    if not unplaced or not bare:
        return found, []
    distinct = {units.canonical(statement.unit) for statement in unplaced}
    if len(distinct) > 1 or not all(_is_general(statement) for statement in unplaced):
        return found, list(dict.fromkeys(statement.line for statement in unplaced))
    meant = bare if distinct <= {"degC", "degF", "kelvin"} else others
    return found | dict.fromkeys(meant, unplaced[0].unit), []


def _is_general(statement: StatedUnit) -> bool:
    """Whether a statement may be about the table's main readings, whatever they are called."""
    subject = statement.subject
    is_quantity = re.fullmatch(_QUANTITIES, subject) and not _AUXILIARY.search(subject)
    return not subject or bool(is_quantity)


def settings_in(lines: Iterable[str], key: re.Pattern[str]) -> Iterator[tuple[re.Match[str], str]]:
    """Each setting that starts a clause with `key`: the key's match, and the text after it."""
    for clause, _ in _clauses(lines):
        if match := key.match(clause):
            yield match, clause[match.end() :].lstrip(" :：=")


def stated_scales(lines: Iterable[str], uncalibrated: bool) -> list[str]:
    """Settings such as "Scale factor: 0.001", which may or may not have been applied.

    A gain or a sensitivity counts only if some readings may be `uncalibrated`.
    """
    found = []
    for clause, _ in _clauses(lines):
        match = _SCALE.search(clause) or (uncalibrated and _CALIBRATION.search(clause))
        if match and not re.fullmatch(r"(1([.,]0*)? ?)+", clause[match.end() :]):
            found.append(clause)
    return found


def lines_of(settings: Mapping[str, object]) -> tuple[str, ...]:
    """The short settings of a binary file, as the titles that a text file would have."""
    lines = (f"{key}: {value}" for key, value in settings.items())
    return tuple(line for line in lines if len(line) <= _LONGEST_SETTING and "\n" not in line)
