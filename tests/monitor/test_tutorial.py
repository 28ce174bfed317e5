"""The tutorial's commands do what it says."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial-alarm.md"


def test_the_tutorial_leads_to_its_three_alarms(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL)
    for line in "".join(blocks).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "python":
            exec(arguments[1])
        else:
            assert cli(*arguments).code == int(line.partition("# exit code ")[2] or 0), line
    alarms = pd.read_csv("bridge/site-status/alarms.csv", index_col="subject").sort_index()
    assert alarms["kind"].to_dict() == {"Chord_N": "step", "Chord_S": "step", "Diagonal_S": "stuck"}
    assert alarms["cause"].tolist() == ["structure", "structure", "sensor"]
    assert alarms["size"][:2].tolist() == pytest.approx([6, -4], abs=0.5)
    assert set(alarms["why"]) == {"inspection ordered"}
