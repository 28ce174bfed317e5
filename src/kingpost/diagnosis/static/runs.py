"""One file of a load test, as readings with the loads that caused them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from kingpost import readers, tables, units
from kingpost.diagnosis.histories.structural import load_units
from kingpost.diagnosis.measuring import in_si_units, name_of, sensors_in
from kingpost.diagnosis.static.case_tables import case_names, means_no_load
from kingpost.diagnosis.static.sources import table_of_cases
from kingpost.diagnosis.static.tracks import (
    Track,
    block_means,
    heading_at_stops,
    inferred_track,
    stated_track,
)
from kingpost.diagnosis.static.vehicles import keys_for, vehicle_of
from kingpost.diagnosis.study import Source, Study, unit_read
from kingpost.errors import InputError, blaming
from kingpost.names import bare_name
from kingpost.record import Record
from kingpost.structure import load_patterns
from kingpost.structure.influence import Vehicle, local_bending
from kingpost.structure.model import find

MANY_READINGS = 20
"""From this many, a run is a passage: it shows its own noise, zeros, drift and track."""
LEAD_IN = 0.15
"""Of the vehicle's travel: how much of a passage is kept before it and after it."""
_MOST_READINGS = 1000  # to which a passage is averaged


@dataclass(frozen=True, eq=False)
class LoadRun:
    """`readings` [reading, gauge] are in SI units, and NaN where missing.

    They were taken at `times`, in seconds or as row numbers, under `forces` [reading, freedom].
    A vehicle's run has its `progress` at each, `inferred` or `halting` as a `Track` is; a table's
    has the names of its `cases`. `noise` [gauge] is what the study states of one reading, or zero,
    and `units` are the file's. `local` [reading, gauge] is the drawings' `local_bending`. The
    gauges that are `silent` show noise but no response, and have been left out. `signs` has, by
    gauge, 1 if it plainly read as drawn and -1 if it was reversed. `residuals` has the share of its
    peak that stayed after unloading, where that is plainly too much.
    """

    name: str
    readings: np.ndarray
    times: np.ndarray
    forces: sparse.csr_array
    noise: np.ndarray
    units: tuple[str, ...]
    local: np.ndarray
    vehicle: Vehicle | None = None
    progress: np.ndarray | None = None
    inferred: bool = False
    halting: bool = False
    cases: tuple[Hashable, ...] = ()
    silent: tuple[int, ...] = ()
    signs: Mapping[int, int] = field(default_factory=dict)
    residuals: Mapping[int, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def computed(self, ordinates: np.ndarray) -> np.ndarray:
        """[reading, gauge], for a structure with these ordinates [freedom, gauge]."""
        return self.forces @ ordinates + self.local

    @property
    def is_loaded(self) -> np.ndarray:
        return abs(self.forces).sum(axis=1) > 0

    @property
    def phases(self) -> np.ndarray:
        """The times, from -0.5 to 0.5."""
        return (self.times - self.times.min()) / (np.ptp(self.times) or 1) - 0.5

    @property
    def positions(self) -> np.ndarray:
        """Of a vehicle's first axle."""
        assert self.vehicle and self.progress is not None
        return self.vehicle.position_at(self.progress)


def read_run(study: Study, source: Source, ordinates: np.ndarray) -> LoadRun:
    """`ordinates` [freedom, gauge] are the drawings', by which a vehicle's track is judged."""
    (record, table), keys = opened(study, source), keys_for(study, source)
    run = _readings(study, source, record)
    position = keys.position if keys else None
    positions = column_of(record, position, "m") if position else None
    if positions is not None and np.isnan(positions).all():
        positions = None
    if table is not None and positions is None:
        forces, cases = under_cases(study, record, table)
        return replace(run, forces=forces, cases=cases)
    vehicle = vehicle_of(study, source)
    assert keys
    vehicles = [vehicle] if keys.heading else [vehicle, vehicle.facing(turned=True)]
    if positions is not None and (len(positions) < MANY_READINGS or _has_stops(table, positions)):
        track = heading_at_stops(vehicles, ordinates, run.readings, positions)
        return with_vehicle(study, run, track.vehicle, track.progress)
    return _in_passing(study, run, vehicles, ordinates, positions, position, timed=table is None)


def opened(study: Study, source: Source) -> tuple[Record, pd.DataFrame | None]:
    """A source as a record, and as a table too if it is one of cases."""
    table = table_of_cases(study, source)
    return study.read(source) if table is None else _as_record(study, source, table), table


def _as_record(study: Study, source: Source, table: pd.DataFrame) -> Record:
    """The columns of a table that the study has a use for, in the order of its rows."""
    file, keys = source.file if isinstance(source.file, Path) else None, keys_for(study, source)
    position = [keys.position] if keys and keys.position else []
    wanted = set(map(bare_name, [*study.keys.sensors, *study.keys.loads, *position]))
    columns = [name for name in table.columns if bare_name(name) in wanted]
    if not len(table):
        raise InputError("This table has no rows", file=file, remedy="Add a row for each case")
    for name in (name for name in columns if bare_name(name) in map(bare_name, position)):
        away = table[name].map(means_no_load) & (table[name] != "0")
        table = table.assign(**{name: table[name].mask(away, "")})
    values = {name: tables.numbers(table, name, file, default=np.nan) for name in columns}
    frame = pd.DataFrame(values, index=pd.Index(np.arange(len(table), dtype=float), name="time"))
    return Record(frame, table.attrs["units"], sources=(file,) if file else ())


def _readings(study: Study, source: Source, record: Record) -> LoadRun:
    """The run, as yet without its loads."""
    sensors, held = study.keys.sensors, readers.select(record, sensors_in(study, record))
    readings = in_si_units(study, held).frame.reindex(columns=list(sensors)).to_numpy(float)
    stated = [
        unit_read(each, held.units.get(name)) or each.si_unit for name, each in sensors.items()
    ]
    noise = [
        units.convert(each.noise or 0.0, unit, each.si_unit)
        for each, unit in zip(sensors.values(), stated, strict=True)
    ]
    name = Path(name_of(source)).name
    if not np.isfinite(readings).any():
        raise InputError("There are no readings", file=name_of(source), remedy="Check the file")
    times, unloaded = record.seconds - record.seconds[0], sparse.csr_array((len(readings), 0))
    return LoadRun(
        name, readings, times, unloaded, np.array(noise), tuple(stated), np.zeros(readings.shape)
    )


def column_of(record: Record, name: str, unit: str) -> np.ndarray | None:
    if bare_name(name) not in map(bare_name, record.channels):
        return None
    column = readers.select(record, [name])
    with blaming(record.origin, f"column '{name}'"):
        return units.convert(column.frame[name].to_numpy(float), column.units.get(name), unit)


def case_forces(study: Study, names: list[str]) -> sparse.csr_array:
    """[case, freedom]: the forces of the model's load cases. Self-weight is no part of a test."""
    structure = study.structure
    known, forces = list(structure.load_cases), np.zeros((len(names), 6 * len(structure.nodes)))
    for row, name in zip(forces, names, strict=True):
        if means_no_load(name) and name.casefold() not in map(str.casefold, known):
            continue
        if not known:
            remedy = (
                f"Add [load_cases.NAME] with its forces to {structure.origin or 'the model'}; or "
                "give the forces as columns named in [loads]; or a [vehicle] and its position"
            )
            raise InputError(f"Nothing says what the loads of case '{name}' are", remedy=remedy)
        row[:] = structure.load_cases[known[find(name, known, "load case", None)]].forces
    return sparse.csr_array(forces)


def recorded_forces(study: Study, record: Record) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Those of the study's `[loads]` that a record has, and their SI units. Empty cells are 0."""
    si_units = load_units(study, load_patterns(study.structure, study.keys.loads.values()))
    columns = {name: column_of(record, name, unit) for name, unit in si_units.items()}
    held = {name: np.nan_to_num(each) for name, each in columns.items() if each is not None}
    return held, {name: si_units[name] for name in held}


def under_cases(
    study: Study, record: Record, table: pd.DataFrame
) -> tuple[sparse.csr_array, tuple[Hashable, ...]]:
    """A table's forces and cases: by the study's `[loads]`, or else by the model's load cases."""
    names, (columns, _) = case_names(table), recorded_forces(study, record)
    if not names:
        raise InputError("No row has a position", file=record.origin, remedy="Fill that column")
    if not columns:
        with blaming(record.origin):
            return case_forces(study, names), tuple(map(str.casefold, names))
    patterns = load_patterns(study.structure, [study.keys.loads[name] for name in columns])
    sizes = np.column_stack(list(columns.values()))
    # Rows of one name are one case only while their loads stay the same.
    rounded = (tuple(f"{size:.2g}" for size in row) for row in sizes)
    cases = tuple(zip(map(str.casefold, names), rounded, strict=True))
    return sparse.csr_array(sizes) @ sparse.csr_array(patterns.rows), cases


def _has_stops(table: pd.DataFrame | None, positions: np.ndarray) -> bool:
    """A table is of stops if it names them, or has rows with the vehicle away."""
    if table is None:
        return False
    return bool(case_names(table)) or bool(np.isnan(positions).any())


def _in_passing(
    study: Study,
    run: LoadRun,
    vehicles: list[Vehicle],
    ordinates: np.ndarray,
    positions: np.ndarray | None,
    column: str | None,
    timed: bool,
) -> LoadRun:
    if positions is not None:
        placed = np.isfinite(positions)
        run = replace(run, readings=run.readings[placed], times=run.times[placed])
        track = stated_track(vehicles, ordinates, run.times, run.readings, positions[placed])
    elif len(run.times) < MANY_READINGS:
        remedy = "Name the column of the first axle's positions as 'position' in [vehicle]"
        problem = f"{len(run.times)} readings are too few to show where the vehicle was"
        raise InputError(problem, file=run.name, remedy=remedy)
    else:
        track = inferred_track(vehicles, ordinates, run.times, run.readings)
    near = np.abs(track.progress - 0.5) <= 0.5 + LEAD_IN
    if not near.any() or (track.inferred and not track.is_a_passage):
        remedy = (
            "Check the axles, the paths and the gauges' places. Give each passage a file of its "
            'own, or a column of positions. For a record of vibration, add kind = "vibration"'
        )
        problem = "These readings do not look like one passage of the vehicle"
        raise InputError(problem, file=run.name, remedy=remedy)
    notes = _about(track, run, column, positions is not None, timed)
    readings, times, progress = (
        block_means(each[near], _MOST_READINGS)
        for each in (run.readings, run.times, track.progress)
    )
    noise = run.noise * np.sqrt(len(times) / near.sum())
    run = replace(run, readings=readings, times=times, noise=noise, notes=notes)
    inferred = track.inferred or bool(track.moved)
    run = replace(run, inferred=inferred, halting=track.halting)
    return with_vehicle(study, run, track.vehicle, progress)


def with_vehicle(study: Study, run: LoadRun, vehicle: Vehicle, progress: np.ndarray) -> LoadRun:
    positions, gauges = vehicle.position_at(progress), list(study.keys.sensors.values())
    local = local_bending(study.structure, None, gauges, vehicle, positions)
    return replace(
        run, forces=vehicle.forces(positions), local=local, vehicle=vehicle, progress=progress
    )


def _about(
    track: Track, run: LoadRun, column: str | None, stated: bool, timed: bool
) -> tuple[str, ...]:
    """What was inferred of the vehicle's track, in words."""
    if track.moved:
        return (f"{run.name}: the readings put the vehicle {track.moved:+.3g} m from '{column}'.",)
    if not track.inferred:
        return ()
    order = np.argsort(track.progress)
    ends = np.clip([0, 1], track.progress.min(), track.progress.max())
    enters, leaves = np.interp(ends, track.progress[order], run.times[order])
    speed = np.ptp(track.vehicle.position_at(ends)) / abs(leaves - enters)
    way = "toward" if track.vehicle.turned else "from"
    found = f"the vehicle drove {way} the paths' first nodes"
    if track.halting:
        found += ", and stopped or changed its speed on the way"
    elif timed:
        start = enters - ends[0] * np.ptp(track.vehicle.travel) / speed
        found += f" at {speed:.4g} m/s, and reached the paths {start:.2f} s into the record"
    if column:
        why = (
            f"'{column}' does not fit the readings" if stated else f"there is no column '{column}'"
        )
        notes = [f"{run.name}: {why}. By the readings, {found}."]
    else:
        notes = [f"{run.name}: by the readings, {found}."]
    if track.either_way:
        notes.append(
            "The opposite heading fits as well, and would mirror every place along the bridge: "
            'state heading = "forward" or "back" in [vehicle].'
        )
    return tuple(notes)
