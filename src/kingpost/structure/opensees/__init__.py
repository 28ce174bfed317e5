"""Linear OpenSees models, read by running their scripts against a stand-in for OpenSees."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kingpost.errors import InputError


def run_script(script: Path, timeout: float) -> tuple[dict[str, Any], list[str]]:
    """The keys of the script's model, with its tables inline, and notes on what was left out.

    The script runs in its own folder and process, so its exit, output and globals stay there.
    """
    script.stat()
    with TemporaryDirectory() as folder:
        result = Path(folder) / "model.json"
        command = [sys.executable, "-BPm", f"{__name__}.script", script.resolve(), result]
        try:
            child = subprocess.run(
                list(map(str, command)),
                cwd=script.resolve().parent,
                env=os.environ | {"MPLBACKEND": "Agg"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            problem = f"The script was still running after {timeout:g} s"
            remedy = "Take out its analysis, or raise --timeout"
            raise InputError(problem, file=script, remedy=remedy) from None
        if not result.exists():
            last = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            problem = f"The script ended its process with code {child.returncode}. {last}".strip()
            raise InputError(problem, file=script, remedy="Check that it runs in OpenSees")
        outcome = json.loads(result.read_text(encoding="utf-8"))
    if "problem" in outcome:
        raise InputError(outcome.pop("problem"), file=script, **outcome)
    return outcome["keys"], outcome["notes"]
