"""`import`: model files from a linear OpenSees script."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from kingpost.commands.common import Out
from kingpost.commands.declaring import command
from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.options import Option
from kingpost.runs import Run
from kingpost.units import canonical
from kingpost.words import counted, listed

if TYPE_CHECKING:
    import pandas as pd

    from kingpost.structure import Structure

_TABLES = ("nodes", "members", "springs")
_MODES_TO_COMPARE = 12


@dataclass(frozen=True)
class Imported:
    """`notes` names everything in the script that the model leaves out or changes."""

    structure: "Structure"
    nodes: "pd.DataFrame"
    members: "pd.DataFrame"
    springs: "pd.DataFrame"
    notes: tuple[str, ...]
    answer: str


@command("import")
def import_model(
    script: Annotated[PathLike, Option("SCRIPT")],
    *,
    length: Annotated[str | None, Option("UNIT")] = None,
    force: Annotated[str | None, Option("UNIT")] = None,
    timeout: Annotated[float, Field(gt=0), Option("SECONDS")] = 300.0,
    out: Out = None,
    run: Run,
) -> Imported:
    """Turn a linear OpenSees model into model files.

    This runs the script, with your permissions.

    Parameters
    ----------
    script
        An OpenSeesPy (.py) or Tcl script.
    length
        The script's unit of length, such as in.
    force
        The script's unit of force, such as kip.
    timeout
        How long the script may run.
    """
    import pandas as pd
    import tomli_w

    from kingpost.outputs import publish
    from kingpost.structure import read_model
    from kingpost.structure.opensees import run_script

    if (length is None) != (force is None):
        raise InputError("Give the script's units of both length and force, or neither")
    _require_script(Path(script))
    keys, notes = run_script(Path(script), timeout)
    if length and force:
        keys["units"] = _units(length, force, keys.get("units"))
    elif "units" not in keys:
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


def _require_script(path: Path) -> None:
    """Tcl would take any text for commands, so nothing else may reach it."""
    from kingpost.structure.formats import PYTHON, TCL, format_of

    kind = format_of(path)
    if kind is None:
        remedy = "If it is an OpenSees script, end its name in .tcl or .py"
        raise InputError("This is no model that import knows", file=path, remedy=remedy)
    if kind not in (PYTHON, TCL):
        raise InputError(
            f"This is {kind}, and import reads only OpenSees scripts",
            file=path,
            remedy="Give its nodes and members as model files; docs/models.md has their columns",
        )


def _units(length: str, force: str, stated: dict[str, str] | None) -> dict[str, str]:
    """The model's units from the options, which must agree with any that the script states."""
    given = {"length": length, "force": force}
    for key, unit in given.items():
        if stated and canonical(stated[key]) != canonical(unit):
            problem = f"The script's unit of {key} is {stated[key]}, but --{key} says {unit}"
            raise InputError(problem, remedy="Leave out --length and --force")
    return given | {"mass": "consistent"}


def _vibration(structure: "Structure") -> str:
    """Something to compare with the script's own results."""
    from kingpost.report.model import modes_answer
    from kingpost.structure import solve_modes

    if not structure.system.massed:
        return "The script gives no mass, which every analysis needs: add it to the tables."
    return modes_answer(structure, solve_modes(structure, count=_MODES_TO_COMPARE))
