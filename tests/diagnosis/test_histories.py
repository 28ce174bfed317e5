"""`identify` on time histories: the published example, and what it must refuse to conclude."""

import json

import numpy as np
import pandas as pd
import pytest

import kingpost
from kingpost import InputError

TRUE_CLASS = {"M3": {"joints": 10000.0}}
PRIOR = {"uniform": [0.7, 1.05]}


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "truss" / "nine-bay"


def identify(folder, **keys):
    keys = {"classes": TRUE_CLASS, "particles": 300} | keys
    return kingpost.identify(folder / "paper-10.toml", **keys)


def test_the_published_example(folder, cli, tmp_path, open_page):
    outcome = cli("identify", folder / "paper-10.toml", "--out", tmp_path)
    assert "member 74 (probability above 0.99; stiffness 0.83," in outcome.out
    expected = pd.read_csv(folder / "expected.csv").query("study == 'paper-10'").set_index("class")
    classes = pd.read_csv(tmp_path / "classes.csv", index_col="class")
    assert list(classes.index) == ["M3", "M5", "M4", "M2", "M1"]
    assert (classes["log_evidence"] - expected["log_evidence"]).abs().max() < 0.1
    assert classes["likelihood_calls"].max() < 1000
    for _, row in (
        pd.read_csv(tmp_path / "parameters.csv").query("parameter != 'variance'").iterrows()
    ):
        mean, sd = expected.loc[row["class"], [f"mean_{row.parameter}", f"sd_{row.parameter}"]]
        assert (row["mean"], row["sd"]) == pytest.approx((mean, sd), abs=0.15 * sd)
    assert list(pd.read_csv(tmp_path / "members.csv")["p_damaged"] > 0.9) == [True] * 3 + [False]
    assert json.loads((tmp_path / "run.json").read_text())["likelihood_calls"] > 500
    assert not (tmp_path / "checkpoint.sqlite").exists()

    posterior = pytest.importorskip("arviz").from_netcdf(tmp_path / "posterior.nc").posterior
    assert float(posterior["stiffness"].sel(member="74").mean()) == pytest.approx(0.83, abs=0.005)
    assert float(posterior["variance"].mean()) == pytest.approx(1.408, abs=0.005)
    assert "Measured and computed" in open_page(tmp_path / "report.html").inner_text("body")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"damage": {"members": [73, 75, 83], "stiffness": PRIOR}}, "member 74"),
        ({"damage": {"members": [1, 2], "stiffness": PRIOR}}, "follow the response"),
        (
            {"loads": {"force": ["TF4.-z"]}, "likelihood": {"integrator": "newmark"}},
            "than no motion",
        ),
        ({"likelihood": {"variance": 0.1, "integrator": "newmark"}}, "largest that was allowed"),
    ],
)
def test_no_model_fits(folder, keys, words):
    found = identify(folder, **keys)
    assert found.answer.startswith("No model fits")
    assert words in found.answer
    assert found.classes["probability"].isna().all()
    assert found.members["p_damaged"].isna().all()


def test_a_record_without_noise_gives_the_truth_in_few_runs(folder):
    found = identify(folder, data=folder / "opensees-noise-free.csv")
    assert found.members["stiffness"].to_numpy() == pytest.approx([0.85, 0.85, 0.85, 1], abs=1e-4)
    assert found.fits
    assert found.likelihood_calls < 1000


def test_stresses_follow_from_the_damage_unless_there_is_a_mechanism(folder, tmp_path):
    loaded = {"load_cases": {"deck": {"forces": {"BF5.z": -1000}}}}
    found = identify(folder, classes={"M1": {"joints": "hinged"}, "M3": loaded}, out=tmp_path)
    stresses = pd.read_csv(tmp_path / "stresses.csv", index_col="member")
    assert stresses.loc[75, "lower"] < stresses.loc[75, "upper"] < 0
    assert "load case 'deck'" in found.answer
    assert "<h2>Stresses" in (tmp_path / "report.html").read_text("utf-8")
    swaying = {"M1": {"joints": "hinged", "load_cases": {"wind": {"forces": {"TF4.y": 1000}}}}}
    found = kingpost.identify(folder / "paper-4.toml", classes=swaying, particles=300)
    assert "No stresses are given" in found.answer


def test_equal_classes_are_undecided_and_unseen_members_are_not_blamed(folder):
    found = identify(
        folder,
        classes={"a": {}, "b": {}},
        damage={"members": [74, 75, 83, 19], "stiffness": PRIOR},
    )
    assert "undecided" in found.answer
    assert found.classes["probability"].to_numpy() == pytest.approx(0.5, abs=0.05)
    assert list(found.members["status"]) == ["damaged"] * 3 + ["unseen"]


def test_other_units_gaps_groups_and_a_variance_for_each_sensor(folder):
    record = pd.read_csv(folder / "record.csv", index_col="time")
    record.loc[2:3, "a2"] = np.nan
    record[["force", "a1"]] /= [1000, 9.80665]
    record.attrs["units"] = {"force": "kN", "a1": "g"}
    found = identify(
        folder,
        data=record,
        likelihood={"integrator": "newmark"},
        damage={"members": [83], "groups": {"pair": [74, 75]}},
    )
    assert found.members["stiffness"].to_numpy() == pytest.approx(0.85, abs=0.02)
    assert found.parameters["variance_a2"].mean() == pytest.approx(1.5, rel=0.2)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"damage": {}}, "1 to 30 suspects"),
        ({"loads": {}}, "without loads"),
        ({"calibrate": ["joints"]}, "calibrate: This key does not apply"),
        ({"damage": {"members": [74], "stiffness": {"uniform": [-1, 1]}}}, "negative"),
        ({"likelihood": {"variance": {"normal": [1, 1]}}}, "likelihood.variance"),
        ({"sensors": {"a11": "BF2.z"}}, "a11"),
    ],
)
def test_bad_studies_are_named(folder, keys, words):
    with pytest.raises(InputError, match=words):
        identify(folder, **keys)
