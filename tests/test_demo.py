import pandas as pd
import pytest

from kingpost.examples.bridge import DAMAGE


def test_the_demonstration_finds_what_it_planted(cli, tmp_path, open_page):
    assert cli("demo", "--out", tmp_path).code == 0
    members = pd.read_csv(tmp_path / "damage/members.csv", dtype={"member": str}, index_col=0)
    damaged = members["stiffness"][members["p_damaged"] >= 0.9]
    assert damaged.to_dict() == pytest.approx(DAMAGE, abs=0.05)
    assert len(pd.read_csv(tmp_path / "forecast/forecast.csv")) == 24
    assert "simulated" in open_page(tmp_path / "report.html").locator(".answer").text_content()
