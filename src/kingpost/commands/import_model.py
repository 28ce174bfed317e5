"""`import`: model files from a linear OpenSees script."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
from pydantic import PositiveFloat, model_validator

from kingpost.files import PathLike
from kingpost.outputs import Run, publish
from kingpost.report.model import modes_answer
from kingpost.settings import Settings, check
from kingpost.structure import Structure, read_model, solve_modes
from kingpost.structure.opensees import run_script
from kingpost.words import counted, listed

_TABLES = ("nodes", "members", "springs")


class ImportOptions(Settings):
    length: str | None = None
    force: str | None = None
    timeout: PositiveFloat = 300.0

    @model_validator(mode="after")
    def _both_units(self) -> "ImportOptions":
        if (self.length is None) != (self.force is None):
            raise ValueError("Give the script's units of both length and force, or neither")
        return self


@dataclass(frozen=True)
class Imported:
    """`notes` names everything in the script that the model leaves out or changes."""

    structure: Structure
    nodes: pd.DataFrame
    members: pd.DataFrame
    springs: pd.DataFrame
    notes: tuple[str, ...]
    answer: str


def import_model(script: PathLike, *, out: PathLike | None = None, **options: Any) -> Imported:
    """Run an OpenSeesPy (.py) or Tcl script, and turn the model that it builds into files.

    The script runs with your permissions. `length` and `force` name its units.
    """
    chosen = check(ImportOptions, options)
    run = Run("import", chosen.model_dump())
    keys, notes = run_script(Path(script), chosen.timeout)
    if chosen.length:
        keys["units"] = {"length": chosen.length, "force": chosen.force, "mass": "consistent"}
    else:
        notes.append("The units are taken to be m, N, kg and s; --length and --force name others.")
    structure = read_model(**keys)
    tables = {name: pd.DataFrame(keys.get(name)) for name in _TABLES}
    counts = [counted(len(table), name[:-1]) for name, table in tables.items() if len(table)]
    answer = "\n".join([f"Imported {listed(counts)}.", _vibration(structure), *notes])
    if out is not None:
        files = {name: f"{name}.csv" for name in _TABLES if name in keys}
        remarks = "".join(f"# {' '.join(note.split())}\n" for note in notes)
        contents: dict[str, Any] = {file: tables[name] for name, file in files.items()}
        contents["model.toml"] = f"# From OpenSees.\n{remarks}{tomli_w.dumps(keys | files)}"
        publish(out, run, contents, [script], notes=notes)
    return Imported(structure, notes=tuple(notes), answer=answer, **tables)


def _vibration(structure: Structure) -> str:
    """Something to compare with the script's own results."""
    if not structure.system.massed:
        return "The script gives no mass, which every analysis needs: add it to the tables."
    return modes_answer(structure, solve_modes(structure, count=12))
