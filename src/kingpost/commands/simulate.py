"""`simulate`: the model's response at a study's sensors, to its recorded loads or random ones."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, NonNegativeFloat, PositiveFloat

from kingpost.commands.records import load
from kingpost.diagnosis.histories.structural import load_units, recorded_loads
from kingpost.diagnosis.study import Study, StudyKeys, read_study
from kingpost.files import PathLike
from kingpost.outputs import Run, publish
from kingpost.readers import holds_modes, select
from kingpost.record import Record
from kingpost.report.model import looseness, response_report
from kingpost.settings import Settings, as_list, check
from kingpost.structure import (
    Factors,
    Integrator,
    Structure,
    load_patterns,
    modes_below,
    read_model,
    respond,
    sensor_rows,
)
from kingpost.structure.excitation import random_shaking
from kingpost.structure.model import find
from kingpost.structure.schema import Name, Word
from kingpost.units import convert
from kingpost.words import counted


def _pairs(value: Any) -> Any:
    """The command line gives MEMBER=SHARE texts."""
    if isinstance(value, Mapping):
        return value
    texts = as_list(value)
    if bad := [text for text in texts if "=" not in str(text)]:
        raise ValueError(f"'{bad[0]}' gives no stiffness. Write it as {bad[0]}=0.8")
    return dict(text.rsplit("=", 1) for text in texts)


class SimulateOptions(Settings):
    stiffness: Annotated[dict[Name, NonNegativeFloat], BeforeValidator(_pairs)] = {}
    model_class: str | None = None
    integrator: Annotated[Integrator, Word] | None = None
    noise: NonNegativeFloat = 0.0
    seconds: PositiveFloat | None = None
    rate: PositiveFloat | None = None


def simulate(
    study: PathLike | None = None,
    *,
    out: PathLike | None = None,
    report: bool = True,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **keywords: Any,
) -> pd.DataFrame:
    """A simulated record: `time`, the loads, then the sensors.

    The loads are those in the study's `data`, from rest. Without such a record, or given `seconds`
    or `rate`, they are random. `stiffness` maps members or groups to the share that is left, and
    `noise` is a share of each channel's deviation. Other keywords replace the study's keys.
    """
    run = Run("simulate", keywords, seed)
    study_keys = {key: keywords[key] for key in keywords if key in StudyKeys.model_fields}
    options = check(SimulateOptions, {k: v for k, v in keywords.items() if k not in study_keys})
    plan, rng = read_study(study, **study_keys), np.random.default_rng(seed)
    structure, sensors = _structure(plan, options.model_class), plan.keys.sensors
    factors = Factors.ones(structure)
    for name, share in options.stiffness.items():
        factors.members[plan.member_numbers([name.strip()], "stiffness")] = share
    rows = sensor_rows(structure, sensors.values())
    loads = load_patterns(structure, plan.keys.loads.values())
    units = {name: sensor.unit or sensor.si_unit for name, sensor in sensors.items()}
    units |= load_units(plan, loads)
    record = None if options.seconds or options.rate else _load_record(plan)
    if record is None:
        loads, forces, step, run_in = random_shaking(
            structure, loads, options.seconds, options.rate, rng
        )
        time: Any = np.arange(len(forces) - run_in) * step
    else:
        forces, step = recorded_loads(record, load_units(plan, loads))
        time, run_in = record.frame.index, 0
    found = modes_below(structure, factors, 0.6 / step)
    stated = plan.keys.likelihood.integrator if plan.keys.likelihood else "exact"
    integrator, orders = options.integrator or stated, [each.order for each in sensors.values()]
    response = respond(
        structure,
        found,
        rows,
        loads,
        forces,
        step,
        orders=orders,
        integrator=integrator,
        factors=factors,
    )[run_in:]
    if options.noise:
        response += options.noise * response.std(axis=0) * rng.normal(size=response.shape)
    columns = {"time": time} | dict(zip(plan.keys.loads, forces[run_in:].T, strict=False))
    for (name, sensor), values in zip(sensors.items(), response.T, strict=True):
        columns[name] = convert(values, sensor.si_unit, sensor.unit)
    table = pd.DataFrame(columns)
    answer = _answer(plan, len(table), step, record is None, options)
    answer = "\n".join([answer, *looseness(structure, found)])
    table.attrs = {"answer": answer, "units": units}
    if out is not None:
        page = response_report(structure, factors, sensors, table) if report else None
        contents = {"response.csv": table, "report.html": page}
        publish(out, run, contents, plan.inputs, simulated=True, integrator=integrator, units=units)
    return table


def _structure(plan: Study, model_class: str | None) -> Structure:
    """The named class, or else the model as its own file has it."""
    file = plan.structure.origin
    if not plan.keys.sensors:
        raise plan.error(
            "The study has no sensors", remedy='Add a table [sensors] with a1 = "N3.z"'
        )
    columns = ["time", *plan.keys.loads, *plan.keys.sensors]
    for name in {name for name in columns if columns.count(name) > 1}:
        raise plan.error(f"Two columns would be called '{name}'", remedy="Rename one")
    if model_class is None:
        return read_model(file) if plan.keys.classes else plan.structure
    names = [each.name for each in plan.classes]
    return plan.classes[find(model_class, names, "class", plan.file)].structure


def _load_record(plan: Study) -> Record | None:
    """The recorded loads. A study may name a record that this run is meant to make."""
    if not (plan.keys.loads and plan.keys.data):
        return None
    source = plan.keys.data[0].file
    if isinstance(source, Path) and (not source.exists() or holds_modes(source)):
        return None
    return select(load(source, **plan.keys.reading), list(plan.keys.loads))


def _answer(plan: Study, rows: int, step: float, random: bool, options: SimulateOptions) -> str:
    sensors = counted(len(plan.keys.sensors), "sensor")
    loads = "random loads" if random else "the recorded loads"
    noise = f"{100 * options.noise:.3g}%" if options.noise else "no"
    damage = ", ".join(f"{name} at {100 * share:.3g}%" for name, share in options.stiffness.items())
    lines = [
        f"Simulated {rows * step:,.6g} s at {1 / step:,.6g} Hz for {sensors} "
        f"under {loads}, with {noise} noise.",
        f"Stiffness left: {damage}." if damage else "Every member has its full stiffness.",
    ]
    if random and plan.keys.loads and plan.keys.data and not (options.seconds or options.rate):
        lines.append(f"The loads are random because there is no record {plan.keys.data[0].file}.")
    return "\n".join(lines)
