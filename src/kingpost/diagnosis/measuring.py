"""A study's records, of any kind, as modes at its sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from kingpost import readers, units, vibration
from kingpost.diagnosis.study import Source, Study
from kingpost.errors import InputError, blaming
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.record import Record
from kingpost.structure import Sensor
from kingpost.vibration import IdentifiedModes


@dataclass(frozen=True)
class Measured:
    """`rate` and `level`, the response per unit of any measured force, are a record's only."""

    modes: IdentifiedModes
    rate: float | None = None
    level: float | None = None


def measure(study: Study, source: Source) -> Measured:
    return _modes_in(study, _opened(study, source))


def _opened(study: Study, source: Source) -> tuple[str, Record | pd.DataFrame]:
    if readers.holds_modes(source.file):
        return name_of(source), readers.read_modes(source.file)
    return name_of(source), readers.read_record(source.file, **study.keys.reading)


def _modes_in(study: Study, opened: tuple[str, Record | pd.DataFrame]) -> Measured:
    file, content = opened
    if isinstance(content, pd.DataFrame):
        modes = vibration.from_table(content, list(study.keys.sensors), file)
        low, high = study.keys.band or (0, np.inf)
        inside = np.flatnonzero((low <= modes.frequencies) & (modes.frequencies <= high))
        measured = Measured(modes.select(inside))
    else:
        measured = _identified(study, content)
    if not len(measured.modes):
        remedy = "Use a longer record or stronger shaking, and check 'band' and the sensors"
        raise InputError("No mode was found", file=file, remedy=remedy)
    return measured


def require_sensors(study: Study) -> dict[str, Sensor]:
    """Only a table of frequencies can do without."""
    if not study.keys.sensors:
        raise study.error("There are no sensors", remedy='Add a [sensors] table: a1 = "NODE.z"')
    return study.keys.sensors


def name_of(source: Source) -> str:
    return "the table given" if isinstance(source.file, pd.DataFrame) else str(source.file)


def _identified(study: Study, record: Record) -> Measured:
    sensors, loads = require_sensors(study), list(study.keys.loads)
    record = in_si_units(study, readers.select(record, [*sensors, *loads]))
    values, rate = vibration.check_record(record)
    responses, forces = values[:, : len(sensors)], values[:, len(sensors) :] if loads else None
    orders = np.array([sensor.order for sensor in sensors.values()])
    with blaming(record.origin):
        modes = vibration.identify_modes(responses, rate, forces, orders, study.keys.band)
    level = None if forces is None else float(np.nanstd(responses) / np.nanstd(forces))
    return Measured(modes, rate, level)


def in_si_units(study: Study, record: Record) -> Record:
    frame = record.frame.copy()
    for name, sensor in study.keys.sensors.items():
        unit = sensor.unit or record.units.get(name)
        try:
            frame[name] = units.convert(frame[name].to_numpy(), unit, sensor.si_unit)
        except InputError as error:
            problem = f"'{name}' is in {unit}, but the study says it measures {sensor.quantity}"
            remedy = f"Give that sensor its 'measures' and 'unit' in {study.file or 'the study'}"
            raise InputError(problem, file=record.origin, remedy=remedy) from error
    return replace(record, frame=frame)


def measure_all(study: Study, sources: Sequence[Source], run: Map = map) -> list[Measured]:
    """Files are read here, since a cluster's workers may not see them."""
    opened = (_opened(study, source) for source in sources)
    return list(track(run(partial(_modes_in, study), opened), "Records", len(sources)))


def differences(before: Sequence[Measured], after: Sequence[Measured]) -> list[str]:
    """How the two states were logged differently, in ways that leave their modes comparable."""
    notes = []
    rates = sorted({float(f"{each.rate:.4g}") for each in (*before, *after) if each.rate})
    if len(rates) > 1:
        listed = " and ".join(f"{rate:g}" for rate in rates)
        notes.append(f"The records' sampling rates differ ({listed} Hz); check that this is so.")
    levels = [each.level for each in (*before, *after) if each.level]
    if levels and max(levels) > 4 * min(levels):
        notes.append(
            f"The response per unit of force differs {max(levels) / min(levels):.3g}-fold between "
            "records; check their units. The answer rests on frequencies and shapes, not on scale."
        )
    return notes
