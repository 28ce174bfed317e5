"""Which program a model file is for, told from its text before any of it is run."""

import re
from pathlib import Path

PYTHON, TCL = "an OpenSeesPy script", "an OpenSees Tcl script"

_OPENING_BYTES = 1 << 20
# Scripts come first, since one may hold another program's lines in order to write them.
_SIGNS = {
    TCL: rb'(^|;)[ \t]*(model[ \t]+((?i:basic)|-ndm)|source[ \t]+(".*"|\[.*\]|\S+)[ \t]*(;|\r?$))',
    "a SAP2000 text file": rb'^TABLE: +"',
    "a MIDAS text file": rb"^\*(STRUCTYPE|UNIT)\b",
    "an Abaqus input file": rb"(?i)^\*(node|part|element)[ \t]*(,|\r?$)",
    "a Nastran input file": rb"(?i)^(cend|begin bulk)\b",
    "a STAAD input file": rb"(?i)^staad (space|plane|truss|floor)\b",
    "a Matrix Market file": rb"(?i)^%%matrixmarket\b",
}


def format_of(path: Path) -> str | None:
    """The kind of file, in words; None if it shows no sign of any."""
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    if path.suffix.lower() == ".py":
        return PYTHON
    for kind, sign in _SIGNS.items():
        if re.search(sign, opening, re.MULTILINE):
            return kind
    return TCL if path.suffix.lower() == ".tcl" else None
