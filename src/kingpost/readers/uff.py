"""Universal files: time records in dataset 58, in the units of dataset 164."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from kingpost.errors import ForeignFile, InputError, UnreadableFile
from kingpost.readers.frames import typed_table
from kingpost.readers.raw import LoggerFile, RawTable, as_column
from kingpost.readers.reading import ReadContext
from kingpost.tables.rows import decoding

Dataset = dict[str, Any]

# The format's own codes.
MODAL_ANALYSES = (2, 3, 7)  # Normal modes, and complex ones of first and second order.
_UNITS, _OLD_UNITS = 164, 156
_GENERAL_FUNCTION, _TIME_RESPONSE = 0, 1
_UNKNOWN, _TEMPERATURE, _TIME = 0, 5, 17
_DIRECTIONS = ("", "x", "y", "z", "rx", "ry", "rz")


class UnitSystem(NamedTuple):
    """Dataset 164: a value is divided by these factors to give it in SI units."""

    name: str
    length: float
    force: float
    temperature: float


class _Dimensions(NamedTuple):
    length: int
    force: int
    si_unit: str


# Of each kind of data along an axis and about it, from Addendum A of dataset 58.
_FORCE = (_Dimensions(0, 1, "N"), _Dimensions(1, 1, "N*m"))
_STRESS = (_Dimensions(-2, 1, "Pa"), _Dimensions(-1, 1, "N/m"))
_DIMENSIONS = {
    2: _STRESS,
    3: (_Dimensions(0, 0, "strain"), _Dimensions(0, 0, "strain")),
    8: (_Dimensions(1, 0, "m"), _Dimensions(0, 0, "rad")),
    9: _FORCE,
    11: (_Dimensions(1, 0, "m/s"), _Dimensions(0, 0, "rad/s")),
    12: (_Dimensions(1, 0, "m/s²"), _Dimensions(0, 0, "rad/s²")),
    13: _FORCE,
    15: _STRESS,
}


def datasets(file: LoggerFile, kind: int) -> list[tuple[Dataset, UnitSystem | None]]:
    """Each dataset of a kind, with the last units stated before it, or else the file's first."""
    import pyuff

    with decoding("UFF", file.origin):
        contents = pyuff.UFF(str(file.path))
        kinds = contents.get_set_types()
        if _OLD_UNITS in kinds and _UNITS not in kinds:
            remedy = "Export it again with dataset 164"
            raise InputError(
                "Its units are in the old dataset 156", file=file.origin, remedy=remedy
            )
        systems = {
            at: _unit_system(contents.read_sets(int(at))) for at in np.flatnonzero(kinds == _UNITS)
        }
        found = []
        for at in np.flatnonzero(kinds == kind):
            places = [place for place in systems if place < at] or list(systems)[:1]
            found.append((contents.read_sets(int(at)), systems[places[-1]] if places else None))
    return found


def _unit_system(stated: Dataset) -> UnitSystem:
    if not (stated["length"] > 0 and stated["force"] > 0):
        raise ValueError("dataset 164 has a factor that is not above zero")
    name = stated.get("units_description") or f"system {stated['units_code']}"
    return UnitSystem(name, stated["length"], stated["force"], stated["temp"])


def uff_tables(file: LoggerFile, context: ReadContext) -> list[RawTable]:
    """A table for each time record."""
    origin = file.origin
    with context.passing_on_warnings(origin):
        functions = datasets(file, 58)
    histories = [(function, system) for function, system in functions if _is_history(function)]
    is_cut = not re.search(rb"-1\s*$", file.path.read_bytes()[-200:])
    if is_cut and not functions:
        problem, remedy = "The file is cut off in its first function", "Copy or export it again"
        raise UnreadableFile(problem, file=origin, remedy=remedy)
    if not histories:
        problem = "This universal file holds no time records (dataset 58, function type 1)"
        remedy = "Export the time histories, not their spectra or frequency responses"
        raise ForeignFile(problem, file=origin, remedy=remedy)
    if others := len(functions) - len(histories):
        context.decide(origin, f"set aside {others} functions that are not time records")
    if is_cut:
        context.warn(
            "rows", origin, "the file is cut off, and is read up to its last whole dataset"
        )
    tables = []
    with decoding("UFF", origin):
        names = _names([history for history, _ in histories])
        for name, (history, system) in zip(names, histories, strict=True):
            count = min(history["num_pts"], len(history["data"]), len(history["x"]))
            values, unit = _readings(history, system, name, origin, context)
            columns = [("time", as_column(history["x"][:count])), (name, as_column(values[:count]))]
            stated = {"time": _label(history["abscissa_axis_units_lab"]), name: unit}
            tables.append(typed_table(origin, columns, stated))
    return tables


def _is_history(function: Dataset) -> bool:
    over_time = function["abscissa_spec_data_type"] in (_UNKNOWN, _TIME)
    kind = function["func_type"]
    return bool(kind == _TIME_RESPONSE or (kind == _GENERAL_FUNCTION and over_time))


def _label(text: str) -> str:
    return "" if text.strip().upper() == "NONE" else text.strip()


def _readings(
    history: Dataset, system: UnitSystem | None, name: str, origin: str, context: ReadContext
) -> tuple[np.ndarray, str]:
    """The readings and their unit: that of their own label, or else SI by the file's factors."""
    values, label = history["data"], _label(history["ordinate_axis_units_lab"])
    if label or system is None:
        return values, label
    kind = history["ordinate_spec_data_type"]
    if kind == _TEMPERATURE:
        return values, "°F" if math.isclose(system.temperature, 1.8) else "°C"
    if kind in _DIMENSIONS:
        along, about = _DIMENSIONS[kind]
        dimensions = about if abs(history["rsp_dir"]) > 3 else along
    else:
        dimensions = _Dimensions(
            history["ordinate_len_unit_exp"], history["ordinate_force_unit_exp"], ""
        )
    factor = system.length**dimensions.length * system.force**dimensions.force
    if factor != 1:
        context.decide(origin, f"readings in {system.name} (dataset 164) are put in SI units")
    elif dimensions == (0, 0, "") and (system.length, system.force) != (1, 1):
        doubt = f"its units are {system.name}, but '{name}' does not say what it measures"
        context.warn("not applied", origin, f"{doubt}; state its unit with --unit")
    return values / factor, dimensions.si_unit


def _names(histories: list[Dataset]) -> list[str]:
    """The first of the file's ways of naming a channel that tells them all apart."""
    places = [place_name(item["rsp_node"], item["rsp_dir"]) for item in histories]
    titles = [
        item["id1"].removesuffix(f": {item['ordinate_axis_units_lab']}").strip()
        for item in histories
    ]
    entities = [item["rsp_ent_name"].strip() for item in histories]
    for names in (titles, entities, places):
        if len(set(names) - {"", "NONE", "0", "time"}) == len(histories):
            return names
    return [f"{place} #{at}" for at, place in enumerate(places, 1)]


def place_name(node: int, direction: int) -> str:
    """A node and direction as in 12x, or 12-x for the opposite way."""
    axis = _DIRECTIONS[abs(direction)] if abs(direction) < len(_DIRECTIONS) else ""
    return f"{node}-{axis}" if direction < 0 else f"{node}{axis}"
