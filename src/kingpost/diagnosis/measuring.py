"""A study's records, of any kind, as modes at its sensors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from kingpost import readers, units, vibration
from kingpost.diagnosis.study import Source, Study, unit_read
from kingpost.errors import InputError, blaming, nearest
from kingpost.names import bare_name
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.record import Record
from kingpost.structure import Sensor
from kingpost.vibration import IdentifiedModes
from kingpost.vibration.roving import linking_order, setup_names
from kingpost.words import listed

_LEVELS_DIFFER = 4.0  # by judgement: more than damping alone does to the response to a force


@dataclass(frozen=True)
class Measured:
    """The modes of one record or table, or of roving setups merged.

    `rate` and `level`, the response per unit of any measured force, are a record's only. Merged
    setups have the mean of their temperatures.
    """

    modes: IdentifiedModes
    rate: float | None = None
    level: float | None = None
    name: str = ""
    temperature: float | None = None


@dataclass(frozen=True)
class _Setup:
    """One source, its columns, and flags on the study's sensors that it holds."""

    measured: Measured
    columns: tuple[str, ...]
    held: np.ndarray
    is_table: bool


_Opened = tuple[str, float | None, Record | pd.DataFrame]


def measure(study: Study, source: Source) -> Measured:
    return _campaigns(study, [_modes_in(study, _opened(study, source))])[0]


def measure_all(study: Study, sources: Sequence[Source], run: Map = map) -> list[Measured]:
    """The sources of one state, in order, with roving setups merged.

    Files are read here, since a cluster's workers may not see them.
    """
    opened = (_opened(study, source) for source in sources)
    setups = list(track(run(partial(_modes_in, study), opened), "Records", len(sources)))
    return _campaigns(study, setups) if setups else []


def _opened(study: Study, source: Source) -> _Opened:
    if readers.holds_modes(source.file):
        return name_of(source), source.temperature, readers.read_modes(source.file)
    return name_of(source), source.temperature, study.read(source)


def _modes_in(study: Study, opened: _Opened) -> _Setup:
    file, temperature, content = opened
    sensors = list(study.keys.sensors)
    if isinstance(content, pd.DataFrame):
        table = _under_sensor_names(content, sensors)
        modes = vibration.from_table(table, sensors, file)
        low, high = study.keys.band or (0, np.inf)
        outside = (modes.frequencies < low) | (modes.frequencies > high)
        measured = Measured(modes.select(np.flatnonzero(~outside)))
        columns, held = list(table.columns), np.isfinite(measured.modes.shapes).any(axis=0)
    else:
        columns, held = content.channels, np.isin(sensors, sensors_in(study, content))
        measured = _identified(study, content, held)
    if not len(measured.modes):
        remedy = "Use a longer record or stronger shaking, and check 'band' and the sensors"
        raise InputError("No mode was found", file=file, remedy=remedy)
    measured = replace(measured, name=file, temperature=temperature)
    return _Setup(measured, tuple(columns), held, isinstance(content, pd.DataFrame))


def _under_sensor_names(table: pd.DataFrame, sensors: Sequence[str]) -> pd.DataFrame:
    """`modes` heads a shape as its channel was headed, which may be with a unit. Case is free."""
    names, absent = {}, {name.casefold(): name for name in sensors if name not in table.columns}
    for column in map(str, table.columns.difference(sensors)):
        folded = column.casefold()
        if sensor := absent.get(units.split_unit(folded.removesuffix("_sd"))[0]):
            names[column] = f"{sensor}_sd" if folded.endswith("_sd") else sensor
    return table.rename(columns=names) if len(set(names.values())) == len(names) else table


def sensors_in(study: Study, record: Record) -> list[str]:
    """The study's sensors that a record has channels for. It must have some."""
    sensors = list(require_sensors(study))
    channels = set(map(bare_name, record.channels))
    held = [name for name in sensors if bare_name(name) in channels]
    if not held:
        raise _no_channel(sensors[:1], record.channels, record.origin)
    return held


def _no_channel(names: Sequence[str], columns: Iterable[str], file: str) -> InputError:
    quoted = listed([f"'{name}'" for name in names], "or")
    return InputError(f"There is no channel {quoted}", file=file, remedy=nearest(names[0], columns))


def _campaigns(study: Study, setups: Sequence[_Setup]) -> list[Measured]:
    """Sources with every sensor stay apart. The others gather, in order, until they have them all.

    So a campaign that was repeated comes out once for each time, at its own temperature.
    """
    _check_cover(study, setups)
    wanted = np.any([setup.held for setup in setups], axis=0)
    whole = [at for at, setup in enumerate(setups) if np.array_equal(setup.held, wanted)]
    groups = [[at] for at, setup in enumerate(setups) if at in whole or not setup.held.any()]
    campaigns: list[list[int]] = []
    rest: list[int] = []
    for at in (at for at in range(len(setups)) if [at] not in groups):
        rest.append(at)
        if _covers([setups[each] for each in rest], wanted):
            campaigns, rest = [*campaigns, rest], []
    if campaigns:
        campaigns[-1] += rest
    elif whole:  # these repeat a full record, less some sensors
        groups += [[at] for at in rest]
    elif rest:  # no references link them, as the merger will say
        campaigns = [rest]
    return [_merged([setups[at].measured for at in group]) for group in sorted(groups + campaigns)]


def _covers(setups: Sequence[_Setup], wanted: np.ndarray) -> bool:
    held = np.array([setup.held for setup in setups])
    return np.array_equal(held.any(axis=0), wanted) and len(linking_order(held)) == len(setups)


def _check_cover(study: Study, setups: Sequence[_Setup]) -> None:
    """Every sensor must be somewhere, unless the sources are tables with shapes at the same few."""
    held = np.array([setup.held for setup in setups])
    shaped = held[held.any(axis=1)]
    if all(setup.is_table for setup in setups) and np.all(shaped == shaped[:1]):
        return
    columns = {name for setup in setups for name in setup.columns}
    unheld = [name for at, name in enumerate(study.keys.sensors) if not held[:, at].any()]
    if absent := [name for name in unheld if name not in columns]:
        files = listed([setup.measured.name for setup in setups], most=3)
        raise _no_channel(absent, sorted(columns - {*study.keys.sensors}) or sorted(columns), files)


def _merged(setups: Sequence[Measured]) -> Measured:
    if len(setups) == 1:
        return setups[0]
    names = [setup.name for setup in setups]
    if len(set(names)) < len(names):
        names = setup_names(len(setups))
    temperatures = [setup.temperature for setup in setups if setup.temperature is not None]
    if 0 < len(temperatures) < len(setups):
        remedy = "Give every record a temperature, or none"
        raise InputError("Only some setups have a temperature", file=listed(names), remedy=remedy)
    modes = vibration.merged([setup.modes for setup in setups], names)
    own = [f"In {names[at]}: {note}" for at, each in enumerate(setups) for note in each.modes.notes]
    rates = [setup.rate for setup in setups if setup.rate]
    levels = [setup.level for setup in setups if setup.level]
    return Measured(
        replace(modes, notes=(*modes.notes, *own)),
        rate=min(rates, default=None),
        level=float(np.median(levels)) if levels else None,
        name=listed(names, most=3),
        temperature=float(np.mean(temperatures)) if temperatures else None,
    )


def require_sensors(study: Study) -> dict[str, Sensor]:
    """Only a table of frequencies can do without."""
    if not study.keys.sensors:
        raise study.error("There are no sensors", remedy='Add a [sensors] table: a1 = "NODE.z"')
    return study.keys.sensors


def name_of(source: Source) -> str:
    return "the table given" if isinstance(source.file, pd.DataFrame) else str(source.file)


def _identified(study: Study, record: Record, held: np.ndarray) -> Measured:
    sensors, loads = dict(compress(study.keys.sensors.items(), held)), list(study.keys.loads)
    record = in_si_units(study, readers.select(record, [*sensors, *loads]))
    values, rate = vibration.check_record(record)
    responses, forces = values[:, : len(sensors)], values[:, len(sensors) :] if loads else None
    orders = np.array([sensor.order for sensor in sensors.values()])
    with blaming(record.origin):
        modes = vibration.identify_modes(responses, rate, forces, orders, study.keys.band)
    level = None if forces is None else float(np.nanstd(responses) / np.nanstd(forces))
    noise = np.full(len(held), np.nan)
    noise[held] = modes.noise
    return Measured(replace(modes.placed(held), noise=noise), rate, level)


def in_si_units(study: Study, record: Record) -> Record:
    frame = record.frame.copy()
    for name, sensor in study.keys.sensors.items():
        if name not in frame.columns:
            continue
        unit = unit_read(sensor, record.units.get(name))
        try:
            frame[name] = units.convert(frame[name].to_numpy(), unit, sensor.si_unit)
        except InputError as error:
            problem = f"'{name}' is in {unit}, but the study says it measures {sensor.quantity}"
            remedy = f"Give that sensor its 'measures' and 'unit' in {study.file or 'the study'}"
            raise InputError(problem, file=record.origin, remedy=remedy) from error
    return replace(record, frame=frame)


def differences(before: Sequence[Measured], after: Sequence[Measured]) -> list[str]:
    """How the two states were logged differently, in ways that leave their modes comparable."""
    notes = []
    rates = sorted({float(f"{each.rate:.4g}") for each in (*before, *after) if each.rate})
    if len(rates) > 1:
        named = " and ".join(f"{rate:g}" for rate in rates)
        notes.append(f"The records' sampling rates differ ({named} Hz); check that this is so.")
    levels = [each.level for each in (*before, *after) if each.level]
    if levels and max(levels) > _LEVELS_DIFFER * min(levels):
        notes.append(
            f"The response per unit of force differs {max(levels) / min(levels):.3g}-fold between "
            "records; check their units. The answer rests on frequencies and shapes, not on scale."
        )
    return notes
