from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tomli_w

import kingpost
from benchmarks.damage_cases import Case, write
from kingpost.errors import InputError
from kingpost.examples import truss
from kingpost.structure import Factors, with_flexible_supports

CHORD, DIAGONAL, BETWEEN_SUPPORTS = "3", "11", "35"


def by_member(found):
    return found.members.set_index("member")


def assert_found(found, damage, within=0.03):
    table = by_member(found)
    assert set(table.index[table["p_damaged"] >= 0.9]) == set(damage)
    assert table["stiffness"][list(damage)].to_dict() == pytest.approx(damage, abs=within)


def test_a_common_change_is_not_damage(rig):
    found = kingpost.identify(**rig.study())
    assert found.fits
    assert found.p_any_damage < 0.2
    assert found.parameters["common_change"].mean() == pytest.approx(1.02, abs=0.002)


def test_two_members_are_found_and_the_unseen_are_not_called_sound(rig):
    damage = {CHORD: 0.8, DIAGONAL: 0.65}
    found = kingpost.identify(**rig.study(damage))
    assert_found(found, damage)
    unseen = by_member(found).loc[BETWEEN_SUPPORTS]
    assert unseen["status"] == "unseen"
    assert unseen["lower"] < 0.85
    assert BETWEEN_SUPPORTS in found.answer.splitlines()[1]


def test_members_that_carry_one_force_share_the_blame(rig):
    found = kingpost.identify(**rig.study({"1": 0.85}))
    first = by_member(found).loc["1"]
    assert (first["look_alikes"], first["status"]) == ("1 or 2", "suspect")
    assert first["p_group"] > 0.95


def test_the_sign_and_scale_of_shapes_do_not_matter(rig):
    keys = rig.study({CHORD: 0.8})
    scaled, scales = keys["data"].copy(), np.array([[-3], [1], [0.1], [-1], [5], [2], [-7], [1]])
    scaled[list(keys["sensors"])] *= scales
    scaled[[f"{name}_sd" for name in keys["sensors"]]] *= np.abs(scales)
    first, second = (kingpost.identify(**keys | {"data": each}) for each in (keys["data"], scaled))
    columns = ["stiffness", "p_damaged"]
    np.testing.assert_allclose(first.members[columns], second.members[columns], atol=0.005)


def test_missed_and_spurious_modes_are_set_aside(rig):
    keys = rig.study({CHORD: 0.75})
    spurious = keys["data"].iloc[[2]].assign(frequency=50.0, F1=1.0, F2=-1.0, F3=1.0, F4=-1.0)
    data = pd.concat([keys["data"].drop(index=3), spurious], ignore_index=True)
    found = kingpost.identify(**keys | {"data": data})
    assert_found(found, {CHORD: 0.75})
    pairs = found.tables["pairs.csv"]
    assert pairs["frequency"][pairs["model_mode"].isna()].tolist() == [50.0]


def test_without_a_baseline_the_answer_is_wider(rig):
    keys = rig.study({CHORD: 0.6})
    narrow, wide = (by_member(kingpost.identify(**keys | more)) for more in ({}, {"baseline": []}))
    assert wide["p_damaged"][CHORD] > 0.9
    assert wide["lower"][CHORD] < 0.6 * rig.built.members[2] / 0.98 < wide["upper"][CHORD]
    assert wide["sd"][CHORD] > 2 * narrow["sd"][CHORD]


def test_added_mass_is_not_blamed_on_a_member(rig):
    masses = rig.built.masses * np.where(np.array(rig.structure.nodes) == "BF2", 1.3, 1)
    data = rig.table(seed=1, factors=replace(rig.built, masses=masses))
    found = kingpost.identify(**rig.study(data=data))
    assert found.members["p_damaged"].max() < 0.2
    assert "More mass, which is not damage, has probability above 0.99" in found.answer


def test_damage_outside_narrowed_suspects_is_not_pinned_on_them(rig):
    keys = rig.study({DIAGONAL: 0.7}) | {"damage": {"members": ["bottom_chord"]}}
    found = kingpost.identify(**keys)
    assert len(found.members) == 10
    assert found.members["p_damaged"].max() < 0.2
    assert "outside the suspects has probability above 0.99; the likeliest is 11" in found.answer


def test_exchanged_records_show_stiffening_and_no_damage(rig):
    keys = rig.study({CHORD: 0.8})
    found = kingpost.identify(**keys | {"baseline": keys["data"], "data": keys["baseline"]})
    assert found.p_any_damage < 0.3
    assert by_member(found)["stiffness"][CHORD] == pytest.approx(1 / 0.8, abs=0.03)
    assert "Something has stiffened" in found.answer


def test_sensors_mounted_anew_do_not_hide_damage(rig):
    random, names = np.random.default_rng(2), list(rig.keys["sensors"])
    leaning = {
        name: {"node": f"B{name}", "direction": [*random.normal(0, 0.025, 2), 1]} for name in names
    }
    data = rig.table({CHORD: 0.7}, seed=1, sensors=leaning)
    data[names] *= random.normal(1, 0.03, len(names))
    assert_found(kingpost.identify(**rig.study(data=data)), {CHORD: 0.7})


def test_a_group_loses_stiffness_together(rig):
    keys = rig.study({"3": 0.8, "20": 0.8}) | {"damage": {"groups": {"midspan": [3, 20]}}}
    assert_found(kingpost.identify(**keys), {"midspan": 0.8})


def test_supports_and_joints_can_be_suspects(rig):
    real = with_flexible_supports(rig.structure)
    built = Factors.ones(real)
    softened = {"support BF5.z": 0.02}
    baseline, data = (rig.table(d, structure=real, factors=built) for d in ({}, softened))
    suspects = {"damage": {"supports": True, "joints": ["BF2"]}}
    table = by_member(kingpost.identify(**rig.study(baseline=baseline, data=data) | suspects))
    # The end post bears on that support alone, so the two may share the blame.
    assert table["p_group"]["support BF5.z"] > 0.9
    assert table["p_damaged"]["joint BF2"] < 0.1


def test_a_soft_foot_is_named_beside_the_one_member_that_bears_on_it(tmp_path):
    def modes_of(foot):
        nodes = [{"node": at, "z": 3 * at, "mass": 1e4 * bool(at)} for at in range(4)]
        springs = [{"spring": "soil", "start": 0, "kz": foot}] if foot else []
        nodes[0] |= {"fixed": "" if foot else "z"}
        members = [{"member": f"P{at}", "start": at, "end": at + 1} for at in range(3)]
        model = {"freedoms": "z", "nodes": nodes, "members": members, "springs": springs}
        model["sections"] = {"pier": {"E": 3e10, "A": 0.01, "density": 0}}
        (tmp_path / "model.toml").write_text(tomli_w.dumps(model))
        return kingpost.modes(tmp_path / "model.toml")[["mode", "frequency", *sensors]]

    sensors = {f"{at}.z": f"{at}.z" for at in (1, 2, 3)}
    data, baseline = modes_of(2e8), modes_of(None)
    found = kingpost.identify(
        model=tmp_path / "model.toml", baseline=baseline, data=data, sensors=sensors
    )
    assert found.places[0].members == ("P0",) and "Inspect the support at 0 too" in found.answer


def test_frequencies_alone_leave_a_severe_loss_with_its_mirror_image(tmp_path):
    nodes = [{"node": at, "x": 2 * at, "y": 0, "z": 0} for at in range(13)]
    nodes[0]["fixed"] = nodes[-1]["fixed"] = "z"
    members = [{"member": f"e{at}", "start": at, "end": at + 1} for at in range(12)]
    model = {"freedoms": "z ry", "nodes": nodes, "members": members}
    model["sections"] = {"girder": {"E": 2e11, "A": 0.05, "I": 0.01, "density": 7850}}
    (tmp_path / "model.toml").write_text(tomli_w.dumps(model))
    states = {}
    for key, left in ("baseline", 1), ("data", 0.07):
        members[9]["stiffness_factor"] = left
        table = kingpost.modes(tmp_path / "model.toml", count=6, members=members)
        states[key] = table[["mode", "frequency"]].assign(frequency_sd=table["frequency"] / 1000)
    table = by_member(kingpost.identify(model=tmp_path / "model.toml", **states))
    assert list(table["p_damaged"][["e2", "e9"]]) == pytest.approx([0.5, 0.5], abs=0.1)


def test_classes_rank_by_their_joints(rig):
    ones = Factors.ones(rig.structure)
    records = {"baseline": rig.table(factors=ones), "data": rig.table({CHORD: 0.8}, factors=ones)}
    classes = {"soft": {"joints": 1500}, "right": {"joints": 1e4}, "rigid": {"joints": "rigid"}}
    found = kingpost.identify(**rig.keys, **records, classes=classes)
    assert found.classes.set_index("class")["probability"]["right"] > 0.99
    assert_found(found, {CHORD: 0.8})


def test_a_model_of_another_structure_does_not_fit(rig, tmp_path):
    truss.write_model(tmp_path, replace(truss.LABORATORY, bays=5, panel=0.6, height=0.15))
    found = kingpost.identify(**rig.study({CHORD: 0.6}, model=tmp_path / "model.toml"))
    assert found.answer.startswith("No model fits")
    assert found.members["p_damaged"].max() < 0.6


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: t.assign(F2=t["F2"] / 9.81), "'F2' seems to read 0.1 times"),
        (lambda t: t.assign(F2=-t["F2"]), "'F2' seems to point the other way"),
        (lambda t: t.assign(F1=t["R3"], R3=t["F1"]), "'F1' and 'R3' seem exchanged"),
    ],
)
def test_a_slip_of_wiring_is_named(rig, spoil, words):
    with pytest.raises(InputError, match=words):
        kingpost.identify(**rig.study(data=spoil(rig.table(seed=1))))


def test_strains_and_slanted_sensors_serve_too(rig):
    sensors = {name: {"member": name} for name in ("2", "4", "7", "19", "21")}
    sensors |= {f"T{at}": {"node": f"TF{at}", "direction": [0, 1, 1]} for at in (1, 2, 4)}
    records = [rig.table(d, seed=len(d), sensors=sensors) for d in ({}, {CHORD: 0.75})]
    found = kingpost.identify(**rig.study(sensors=sensors, baseline=records[0], data=records[1]))
    assert_found(found, {CHORD: 0.75})


def test_forced_records_to_a_report(rig, tmp_path, cli, open_page):
    random, shaker = np.random.default_rng(0), ["TF2.z", "TF2.y"]
    for name, damage in ("before", {}), ("after", {CHORD: 0.8}):
        factors = truss.weakened(rig.structure, rig.built, damage)
        record = truss.vibrate(
            rig.structure, factors, rig.keys["sensors"], random, rate=256, seconds=20, shaker=shaker
        )
        if damage:
            record = record.rename(columns={"F2": "F2 (g)"})
            record["F2 (g)"] /= 9.80665
        (tmp_path / f"{name}.csv").write_text(truss.as_logged(record))
    keys = rig.keys | {"model": str(rig.keys["model"]), "loads": {"force": shaker}}
    study = tomli_w.dumps(keys | {"baseline": "before.csv", "data": "after.csv"})
    (tmp_path / "study.toml").write_text(study)
    done = cli("identify", tmp_path / "study.toml", "--out", tmp_path / "out")
    assert done.out.startswith("Inspect member 3 (probability above 0.99")
    members = pd.read_csv(tmp_path / "out/members.csv", index_col="member")
    assert members["stiffness"][3] == pytest.approx(0.8, abs=0.02)
    shown = open_page(tmp_path / "out/report.html")
    assert "3 (bottom chord, BF2 to BF3)" in shown.locator("table").first.text_content()


def test_an_independently_simulated_ambient_case(shared, tmp_path):
    found = kingpost.identify(write(Case(41, 9, True, {75: 0.7}), tmp_path))
    assert_found(found, {"75": 0.7}, within=0.05)
    assert set(by_member(found)["status"][["19", "28"]]) == {"unseen"}
