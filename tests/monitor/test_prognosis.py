"""Stresses from draws of stiffness, against statics."""

import numpy as np
import pandas as pd
import pytest

from kingpost.diagnosis.prognosis import prognose, stress_sentence
from kingpost.diagnosis.study import read_study

MODEL = """
nodes = "nodes.csv"
members = "members.csv"
joints = "hinged"
[sections.bar]
E = 2e11
A = 1e-3
density = 7850
stress_limit = 125e6
[load_cases.hoist]
forces = { "C.z" = -160e3 }
"""


@pytest.fixture
def hanger(tmp_path):
    """Two bars of a 3-4-5 triangle share 160 kN, so each carries 100 kN whatever its stiffness."""
    (tmp_path / "model.toml").write_text(MODEL)
    (tmp_path / "nodes.csv").write_text("node,x,y,z,fixed\nA,-3,0,4,xyz\nB,3,0,4,xyz\nC,0,0,0,y\n")
    (tmp_path / "members.csv").write_text("member,start,end,section\n1,A,C,bar\n2,B,C,bar\n")
    return tmp_path / "model.toml"


def test_the_force_acts_on_what_is_left_of_the_section(hanger):
    draws = pd.DataFrame({"1": np.linspace(0.7, 1.0, 2000)})
    table = prognose(read_study(model=hanger), draws)
    damaged, sound = table.itertuples()
    assert (damaged.lower, damaged.stress, damaged.upper) == pytest.approx(
        100 / np.array([0.985, 0.85, 0.715]), rel=1e-3
    )
    assert damaged.p_limit == pytest.approx(1 / 3, abs=0.005)
    assert (sound.lower, sound.upper, sound.p_limit) == pytest.approx((100, 100, 0))
    assert "member 1 carries 118 MPa" in stress_sentence(table)


def test_a_group_acts_on_each_of_its_members(hanger):
    study = read_study(model=hanger, damage={"groups": {"both": [1, 2]}})
    table = prognose(study, pd.DataFrame({"both": [0.5, 0.5]}))
    assert table["stress"].tolist() == pytest.approx([200, 200])
