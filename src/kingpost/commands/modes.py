"""`modes`: of a model, of a study's model at its sensors, or identified from a record."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from kingpost.diagnosis.study import StudyKeys, read_study
from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.outputs import Run, publish
from kingpost.report.model import modes_answer, modes_report
from kingpost.settings import Settings, as_list, check, read_toml
from kingpost.structure import AXES, Modes, Sensor, Structure, read_model, sensor_rows, solve_modes
from kingpost.structure.schema import ModelKeys

DEFAULT_COUNT = 30


class ModelOptions(Settings):
    count: PositiveInt = DEFAULT_COUNT


def modes(
    source: Any,
    *,
    out: PathLike | None = None,
    report: bool = True,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Frequencies (Hz), damping ratios and shapes, each shape scaled to a largest value of 1.

    A .toml file is a model or a study: `count` limits the modes, and model keys such as
    `joints="hinged"` replace the file's. Anything else is a vibration record, or the records of
    roving setups; `study` names a study that places their sensors on a model.
    """
    sources = as_list(source)
    models = [s for s in sources if isinstance(s, str | Path) and Path(s).suffix.lower() == ".toml"]
    if models and len(sources) > 1:
        raise InputError("A model comes with other files", file=models[0], remedy="Give it alone")
    source = sources[0] if len(sources) == 1 else source
    if not (models or isinstance(source, Structure)):
        from kingpost.commands.record_modes import record_modes

        if "count" in options:
            remedy = "Limit a record's modes with --band LOW,HIGH"
            raise InputError("Only a model's modes can be counted out", remedy=remedy)
        options |= {"seed": seed, "workers": workers, "scheduler": scheduler}
        return record_modes(source, out=out, report=report, **options)
    if "study" in options:
        remedy = "Give a record with --study, or the study alone for its model's modes"
        raise InputError("Only a record's sensors are placed by a study", remedy=remedy)
    run = Run("modes", options, seed)
    overrides = {key: options[key] for key in options if models and key in ModelKeys.model_fields}
    count = check(ModelOptions, {key: options[key] for key in options.keys() - overrides}).count
    structure, sensors, inputs = _model(source, overrides)
    found = solve_modes(structure, count=count)
    table = _table(structure, found, sensors)
    table.attrs = {"answer": modes_answer(structure, found), "units": {"frequency": "Hz"}}
    if out is not None:
        page = modes_report(structure, found, table.attrs["answer"], sensors) if report else None
        contents = {"modes.csv": table, "report.html": page}
        publish(out, run, contents, inputs, mechanisms=found.mechanisms)
    return table


def _model(
    source: Structure | PathLike, overrides: dict[str, Any]
) -> tuple[Structure, dict[str, Sensor], list[Path]]:
    if isinstance(source, Structure):
        return source, {}, list(source.sources)
    if not {key.casefold() for key in read_toml(source)} & StudyKeys.model_fields.keys():
        structure = read_model(source, **overrides)
        return structure, {}, list(structure.sources)
    study = read_study(source)
    structure = read_model(study.structure.origin, **overrides)
    return structure, study.keys.sensors, [Path(source), *structure.sources]


def _table(structure: Structure, found: Modes, sensors: dict[str, Sensor]) -> pd.DataFrame:
    if sensors:
        names, shapes = list(sensors), sensor_rows(structure, sensors.values()) @ found.shapes
    else:
        free = structure.active & ~structure.fixed
        moving = np.flatnonzero(free & ([len(axis) == 1 or not free[:, :3].any() for axis in AXES]))
        names, shapes = list(map(structure.freedom_name, moving.tolist())), found.shapes[moving]
    peaks = shapes[np.abs(shapes).argmax(axis=0), np.arange(shapes.shape[1])]
    # A mode that leaves these points at rest must not have its rounding scaled up to 1.
    seen = np.abs(peaks) > 1e-10 * np.abs(found.shapes).max(axis=0)
    head = {
        "mode": np.arange(1, len(peaks) + 1),
        "frequency": found.frequencies,
        "damping": structure.damping.ratios(found.eigenvalues),
    }
    scaled = (shapes / np.where(seen, peaks, np.inf)).T.round(12) + 0.0
    return pd.concat([pd.DataFrame(head), pd.DataFrame(scaled, columns=names)], axis=1)
