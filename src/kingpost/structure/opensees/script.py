"""The child process: run a Python or Tcl script against a `Session`, and save the outcome."""

import json
import runpy
import sys
import traceback
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

from kingpost.errors import InputError
from kingpost.structure.opensees.session import COMMANDS, Finished, Session

_PACKAGES = ("openseespy", "openseespylinux", "openseespywin", "openseespymac")
_PLOTTERS = """opsvis opstool vfo vfo.vfo openseespy.postprocessing
    openseespy.postprocessing.Get_Rendering openseespy.postprocessing.ops_vis"""
_OURS = Path(__file__).parents[2]


def _line(frames: traceback.StackSummary, script: Path) -> str:
    """The innermost line that belongs to the script or to a file beside it."""
    for frame in reversed(frames):
        file = Path(frame.filename)
        ours = file.is_relative_to(_OURS) or "site-packages" in file.parts
        if file.is_relative_to(script.parent) and not ours:
            return f"line {frame.lineno}{f' of {file.name}' * (file != script)}"
    return ""


def _run_python(script: Path, session: Session) -> None:
    def command(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(session.call, name)

    module = ModuleType("opensees")
    vars(module).update(__all__=COMMANDS, __getattr__=command, OpenSeesError=RuntimeError)
    sys.modules["opensees"] = module
    sys.modules.update({name: MagicMock() for name in _PLOTTERS.split()})
    for name in _PACKAGES:
        sys.modules[name] = MagicMock(opensees=module)
        sys.modules[f"{name}.opensees"] = module
    session.place = lambda: _line(traceback.extract_stack(), script)
    sys.argv, sys.path[:0] = [str(script)], [str(script.parent)]
    try:
        runpy.run_path(str(script), run_name="__main__")
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not error.code:
            return
        if isinstance(error, InputError):
            raise
        place = _line(traceback.extract_tb(error.__traceback__), script)
        problem = f"The script failed with {type(error).__name__}: {error}"
        raise InputError(problem, place=place, remedy="Check that it runs in OpenSees") from error


def _run_tcl(script: Path, session: Session) -> None:
    try:
        import tkinter
    except ImportError as error:
        remedy = "Install Python's tkinter (python3-tk on Debian and Ubuntu)"
        raise InputError("Tcl scripts need a Tcl interpreter", remedy=remedy) from error
    tcl, raised = tkinter.Tcl().tk, list[BaseException]()

    def run(name: str, *words: str) -> Any:
        # tkinter turns an exception into a bare Tcl error, so it is kept here too.
        try:
            if name in ("exit", "quit"):
                raise SystemExit
            result = session.call(name, *words)
        except BaseException as error:
            raised.append(error)
            raise
        has_body = name == "pattern" and words[0] != "UniformExcitation" and len(words) > 3
        if has_body and len(words[-1].split()) > 1:
            tcl.eval(words[-1])
        return tuple(result) if isinstance(result, list) else result

    def place() -> str:
        for level in range(int(tcl.eval("info frame")) - 1, 0, -1):
            words = tcl.splitlist(tcl.eval(f"info frame {level}"))
            if "file" in (frame := dict(zip(words[::2], words[1::2], strict=True))):
                file = Path(frame["file"]).name
                return f"line {frame['line']}{f' of {file}' * (file != script.name)}"
        return ""

    for name in (*COMMANDS, "exit", "quit"):
        tcl.createcommand(name, partial(run, name))
    tcl.createcommand("print", partial(run, "printModel"))
    tcl.eval("interp alias {} pset {} set")
    session.place = place
    try:
        tcl.call("source", str(script))
    except tkinter.TclError as error:
        if not raised:
            lines = str(tcl.globalgetvar("errorInfo")).split('(file "')[1:]
            where = lines[0].partition(")")[0].rpartition('" ')[2] if lines else None
            remedy = "Check that it runs in OpenSees"
            raise InputError(f"The script failed: {error}", place=where, remedy=remedy) from error
    # A script's own `catch` must not hide a command that was not understood.
    if raised and not isinstance(raised[0], SystemExit):
        raise raised[0]


def _outcome(script: Path) -> dict[str, Any]:
    session, stopped = Session(), []
    try:
        (_run_python if script.suffix.lower() == ".py" else _run_tcl)(script, session)
    except Finished:
        stopped = ["The script was stopped in its analysis loop; later commands were not read."]
    except InputError as error:
        # Code that uses results fails for want of them, after the model is complete.
        if not session.domain.unsupported and not (session.analysed and error.__cause__):
            raise
        error.remedy = None
        stopped = [f"Without analysis results, the script was read only up to {error}"]
    keys, notes = session.outcome()
    return {"keys": keys, "notes": notes + stopped}


def main(script: Path, result: Path) -> None:
    try:
        outcome = _outcome(script)
    except InputError as error:
        outcome = {"problem": error.problem, "place": error.place, "remedy": error.remedy}
    result.write_text(json.dumps(outcome), encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
