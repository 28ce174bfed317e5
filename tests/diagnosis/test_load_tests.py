"""Load tests on a simulated plane Warren truss, and on the measured railway bridge."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tomli_w
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

import kingpost
from kingpost.diagnosis.result import Change
from kingpost.diagnosis.static.fit import gauge_table
from kingpost.diagnosis.static.gauge_checks import checked
from kingpost.diagnosis.static.load_test import read_load_test
from kingpost.diagnosis.static.repeat import Repeat
from kingpost.diagnosis.static.runs import LoadRun
from kingpost.diagnosis.static.whether import _with_reversals, compare_tests
from kingpost.diagnosis.study import read_study
from kingpost.errors import InputError
from kingpost.structure import Factors, sensor_rows, solve_modes

PANEL, LOWER, UPPER = 5.0, [f"L{at}" for at in range(6)], [f"U{at}" for at in range(5)]
AXLES = pd.DataFrame({"behind (m)": [0, 3.5, 4.8], "load (kN)": [60, 110, 110]})
VEHICLE = {"axles": AXLES, "paths": LOWER, "position": "x"}
GAUGES = {
    f"d{at}": {"node": f"L{at}", "direction": "z", "measures": "displacement"} for at in (1, 3)
}
GAUGES |= {name: {"member": name, "unit": "microstrain"} for name in ("L1L2", "L0U0", "L3U3")}
# The bridge as built, beside its drawings.
BUILT = {"L1L2": 1.08, "L2L3": 0.95, "U1U2": 1.05, "L0U0": 0.93, "L3U3": 1.04}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    held = {"L0": "x z", "L5": "z"}
    nodes = [
        {"node": name, "x": PANEL * at, "z": 0, "mass": 4e3, "fixed": held.get(name, "")}
        for at, name in enumerate(LOWER)
    ]
    nodes += [{"node": name, "x": PANEL * (at + 0.5), "z": 4} for at, name in enumerate(UPPER)]
    pairs = [*pairwise(LOWER), *pairwise(UPPER), *zip(LOWER, UPPER), *zip(LOWER[1:], UPPER)]  # noqa: B905
    model = {
        "plane": "xz",
        "joints": "hinged",
        "nodes": nodes,
        "members": [{"member": a + b, "start": a, "end": b} for a, b in pairs],
        "sections": {"bar": {"E": 2e11, "A": 0.008, "density": 7850}},
        "load_cases": {f"at {node}": {"forces": {f"{node}.z": -2e5}} for node in LOWER[1:-1]},
    }
    file = tmp_path_factory.mktemp("bridge") / "model.toml"
    file.write_text(tomli_w.dumps(model))
    return {"model": file, "sensors": GAUGES, "vehicle": VEHICLE}


def measured(keys, seed, damage=None, weight=1.0, **options):
    """A simulated test of the bridge as built, with noise and with each gauge's zero and drift."""
    left = BUILT | {name: BUILT.get(name, 1) * share for name, share in (damage or {}).items()}
    table = pd.DataFrame(
        kingpost.simulate(**keys | options, stiffness=left, noise=0.005, seed=seed)
    )
    random, names = np.random.default_rng(seed), [name for name in GAUGES if name in table]
    zeros, drifts = random.normal(size=(2, len(names))) * table[names].abs().max().to_numpy()
    table[names] = (
        weight * table[names] + zeros + 0.1 * np.outer(np.linspace(0, 1, len(table)), drifts)
    )
    return table


def read(keys, table):
    study = read_study(**keys, data=table)
    test = read_load_test(study, study.keys.data)
    return test, gauge_table(test, test.solve(study.structure).ordinates).set_index("channel")


def test_a_gauge_on_a_determinate_member_reads_the_inverse_of_its_stiffness(keys):
    _, table = read(keys, measured(keys, 0))
    strains = ["L1L2", "L0U0", "L3U3"]
    assert list(table["ratio"][strains]) == pytest.approx(
        [1 / BUILT[n] for n in strains], abs=0.005
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_start_the_speed_and_the_heading_are_inferred(keys, seed):
    random = np.random.default_rng(seed)
    speed, heading = random.uniform(1, 20), ["forward", "back"][seed % 2]
    table = measured(keys, seed, speed=speed, vehicle=VEHICLE | {"heading": heading})
    table = table[random.integers(120) : -random.integers(1, 120)]
    (run,) = read(keys, table.drop(columns="x"))[0].runs
    assert run.vehicle.turned == (heading == "back")
    truth = np.interp(run.times, table["time"] - table["time"].iloc[0], table["x"])
    assert np.abs(run.positions - truth)[run.is_loaded].max() < 0.15


def test_slips_of_gauges_and_of_the_positions_are_undone_and_named(keys):
    table = measured(keys, 0)
    slipped = table.assign(d1=1000 * table["d1"], L1L2=-table["L1L2"], L0U0=7.0, x=table["x"] + 6)
    slipped.loc[300, "L3U3"] = 1e4
    (_, right), (test, mended) = read(keys, table), read(keys, slipped)
    assert list(mended["ratio"]) == pytest.approx(list(right["ratio"].drop("L0U0")), abs=0.01)
    for words in "divided d1 by 1,000", "L1L2 as reversed", "left out L0U0", "m from 'x'":
        assert words in " ".join(test.notes)


def test_the_slopes_are_those_of_finite_differences(keys):
    test, _ = read(keys, measured(keys, 0))
    structure = read_study(**keys).structure
    ones, step = (
        Factors.ones(structure),
        np.random.default_rng(0).normal(size=len(structure.members)),
    )
    more, less = (test.solve(structure, replace(ones, members=1 + h * step)) for h in (1e-5, -1e-5))
    slopes = test.solve(structure).slopes()[:, : len(step)]
    assert slopes @ step == pytest.approx((more.values - less.values) / 2e-5, abs=1e-6)


def test_more_samples_of_the_same_errors_give_no_more_certainty(keys):
    coarse = [measured(keys, seed, seconds=12, rate=8).set_index("time") for seed in (0, 1)]
    times = pd.Index(np.arange(0, 12, 1 / 400), name="time")
    fine = [
        each.reindex(each.index.union(times)).interpolate("index").loc[times] for each in coarse
    ]
    doubts = []
    for before, after in coarse, fine:
        change = compare_tests(Repeat(read(keys, before)[0], read(keys, after)[0]))
        assert change.probability < 0.2
        doubts.append(kingpost.plan(**keys, baseline=before, add=0).detectability["smallest_loss"])
    assert (doubts[1] / doubts[0]).median() > 0.75


def test_a_sound_bridge_is_cleared_though_the_vehicle_is_another(keys):
    other = {"axles": pd.DataFrame({"spacing": [0, 4.2], "load (t)": [9, 16]}), "heading": "back"}
    data = {"file": measured(keys, 1, weight=1.02, vehicle=VEHICLE | other), "vehicle": other}
    found = kingpost.identify(**keys, baseline=measured(keys, 0), data=data)
    assert found.answer.startswith("No damage was found")
    assert found.p_changed < 0.2


def test_a_loss_is_found_sized_and_reported(keys, tmp_path):
    data = measured(keys, 1, {"L1L2": 0.75}).drop(columns="x")
    found = kingpost.identify(**keys, baseline=measured(keys, 0), data=data, out=tmp_path)
    assert found.places[0].members == ("L1L2",)
    assert found.places[0].probability > 0.9
    assert found.places[0].left[0] == pytest.approx(0.75, abs=0.04)
    assert found.p_changed > 0.9
    gauges = pd.read_csv(tmp_path / "gauges.csv", index_col="channel")
    assert gauges["change"]["L1L2"] == pytest.approx(1 / 3, abs=0.03)
    assert "The load test" in (tmp_path / "report.html").read_text("utf-8")


def test_a_gauge_and_its_member_are_told_apart_only_by_other_gauges(keys):
    before, after = measured(keys, 0), measured(keys, 1)
    records = {"baseline": before, "data": after.assign(L3U3=1.3 * after["L3U3"])}
    strains = {name: each for name, each in GAUGES.items() if "member" in each}
    alone = kingpost.identify(**keys | {"sensors": strains}, **records)
    assert "Gauge L3U3 and its member, L3U3, cannot be told apart" in alone.answer
    assert 0.5 < alone.members.set_index("member")["p_damaged"]["L3U3"] < 0.9
    found = kingpost.identify(**keys, **records)
    assert "Gauge L3U3 may be at fault" in found.answer
    assert found.members["p_damaged"].max() < 0.3


def test_a_gauge_that_falls_silent_withholds_reassurance(keys):
    after = measured(keys, 1)
    after["L3U3"] = np.random.default_rng(0).normal(0, 0.3, len(after))
    found = kingpost.identify(**keys, baseline=measured(keys, 0), data=after)
    assert "L3U3 reads 100% less" in found.answer
    assert "No damage was found" not in found.answer
    assert not found.places


def test_a_gauge_whose_sign_has_changed_withholds_reassurance(keys):
    before, after = measured(keys, 0), measured(keys, 1)
    after["L1L2"] *= -1
    found = kingpost.identify(**keys, baseline=before, data=after)
    assert "L1L2 reads with the other sign" in found.answer.partition("\n")[0]
    assert "No damage was found" not in found.answer
    before["L1L2"] *= -1
    assert "No damage was found" in kingpost.identify(**keys, baseline=before, data=after).answer


def test_a_baseline_that_could_not_tell_a_sign_is_not_contradicted():
    def state(*signs):
        return SimpleNamespace(sensors=["S1"], runs=[SimpleNamespace(signs=each) for each in signs])

    gauges = pd.DataFrame({"channel": ["S1"], "change": [0.0], "status": ["as usual"]})
    calm = Change(0.1, 0.1, 0.0, 1.0, False, pd.DataFrame(), gauges)
    for before, now, expected in ({0: -1}, {}, 0.1), ({}, {0: -1}, 0.1), ({0: 1}, {0: -1}, 1):
        repeat = SimpleNamespace(baseline=state(before, {}), current=state(now))
        assert _with_reversals(calm, repeat).probability == expected


def test_data_that_are_also_the_baseline_are_refused(keys, tmp_path):
    damaged, files = measured(keys, 1, {"L0U0": 0.5}), [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file in files:
        damaged.to_csv(file, index=False)
    for baseline, data in files, ([measured(keys, 0), damaged], damaged.copy()):
        with pytest.raises(InputError, match="very readings of the baseline"):
            kingpost.identify(**keys, baseline=baseline, data=data)


def test_a_table_of_load_cases_finds_a_loss_without_a_baseline(keys):
    cases = keys | {"vehicle": None, "cases": [f"at {node}" for node in LOWER[1:-1]]}
    found = kingpost.identify(**cases, data=measured(cases, 1, {"L0U0": 0.5}))
    assert found.places[0].members == ("L0U0",)
    assert np.isnan(found.p_changed)


def test_stops_and_columns_of_forces_read_as_the_same_cases(keys):
    one_axle = VEHICLE | {"axles": pd.DataFrame({"behind": [0], "load": [2e5]})}
    stops = pd.DataFrame({"stop": range(6), "x": [np.nan, 5, 10, 15, 20, np.nan]})
    readings = measured(keys, 0, vehicle=one_axle, data=stops)[list(GAUGES)]
    forces = pd.DataFrame(200 * np.eye(6, 4, -1), columns=[f"{node} (kN)" for node in LOWER[1:-1]])
    loads = {"vehicle": None, "loads": {node: [f"{node}.-z"] for node in LOWER[1:-1]}}
    _, by_stops = read(keys | {"vehicle": one_axle}, stops.join(readings))
    _, by_forces = read(keys | loads, forces.assign(Case=list("abcdef")).join(readings))
    assert by_stops["ratio"]["L0U0"] == pytest.approx(1 / BUILT["L0U0"], abs=0.02)
    assert list(by_forces["ratio"]) == pytest.approx(list(by_stops["ratio"]))


def test_modes_and_a_load_test_together_see_more_than_either(keys):
    structure, accelerometers = read_study(**keys).structure, {"a2": "L2.z", "a4": "L4.z"}

    def modes(seed, damage):
        left = [BUILT.get(name, 1) * damage.get(name, 1) for name in structure.members]
        found = solve_modes(structure, replace(Factors.ones(structure), members=np.array(left)), 4)
        random, shapes = (
            np.random.default_rng(seed),
            sensor_rows(structure, accelerometers.values()) @ found.shapes,
        )
        table = pd.DataFrame(
            shapes.T * random.normal(1, 0.01, (4, 2)), columns=list(accelerometers)
        )
        return table.assign(
            mode=range(1, 5), frequency=found.frequencies * random.normal(1, 1e-3, 4)
        )

    both = keys | {
        "sensors": GAUGES | accelerometers,
        "baseline": [modes(0, {}), measured(keys, 0)],
    }
    damage = {"L3U3": 0.8}
    found = kingpost.identify(**both, data=[modes(1, damage), measured(keys, 1, damage)])
    assert found.places[0].members == ("L3U3",)
    assert {"pairs.csv", "changes.csv", "gauges.csv"} <= set(found.tables)
    by_modes = {"model": keys["model"], "sensors": accelerometers, "baseline": both["baseline"][0]}
    together, *apart = (
        kingpost.plan(**each, add=0).detectability["smallest_loss"].fillna(1)
        for each in (both, by_modes, keys | {"baseline": both["baseline"][1]})
    )
    assert (together <= np.minimum(*apart) + 0.02).all()
    assert together.mean() < min(each.mean() for each in apart)


def test_a_plan_needs_no_record_and_adds_gauges(keys, tmp_path):
    plan = kingpost.plan(**keys, add=1, loss=0.15, out=tmp_path)
    losses = plan.detectability.set_index("member")["smallest_loss"]
    assert losses[["L1L2", "L0U0", "L3U3"]].max() < 0.12
    assert plan.sensors["measures"][0] in ("strain", "displacement")
    assert plan.sensors["found"][0] > (losses <= 0.15).sum()


def test_what_is_no_load_test_is_refused(keys):
    table = measured(keys, 0)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 5)), columns=list(GAUGES))
    for changed, words in (
        ({"data": noise.assign(time=np.arange(300) / 50)}, "do not look like one passage"),
        ({"sensors": {"d1": "L1.z"}}, "No sensor measures displacement"),
        ({"vehicle": VEHICLE | {"paths": ["L0", "L9"]}}, "no node 'L9'"),
        ({"vehicle": VEHICLE | {"axles": AXLES[["behind (m)"]]}}, "not the columns of axles"),
        ({"data": noise[:2].assign(case=["at L1", "truck"])}, "no load case 'truck'"),
    ):
        with pytest.raises(InputError, match=words):
            kingpost.identify(**keys | {"data": table} | changed)


def test_the_railway_bridge_matches_midas_and_has_not_changed(shared):
    railway = shared / "models" / "railway"
    midas = pd.read_csv(railway / "midas_nominal.csv")
    computed = kingpost.simulate(railway / "study.toml", data=midas).to_numpy()[:, 1:]
    expected = midas.to_numpy()[:, 1:] * np.repeat([1e-3, 1e-6], [2, 15])
    assert (np.abs(computed - expected).max(axis=0) < 0.015 * np.abs(expected).max(axis=0)).all()
    study = read_study(railway / "study.toml")
    baseline = read_load_test(study, study.keys.baseline)
    current = read_load_test(study, study.keys.data, baseline)
    assert compare_tests(Repeat(baseline, current)).probability < 0.2


def test_a_vehicle_that_stops_on_the_bridge_is_followed(keys):
    table = measured(keys, 0, seconds=12, rate=20)
    stops = table["x"].iloc[[90, 140]].tolist()
    rows = np.sort(np.append(np.arange(len(table)), np.repeat([90, 140], 100)))
    table = table.iloc[rows].assign(time=np.arange(len(rows)) / 20)
    test, _ = read(keys, table.drop(columns="x"))
    (run,) = test.runs
    assert "stopped or changed its speed" in test.notes[0]
    assert np.ptp(run.positions[np.abs(run.progress - 0.5) < 0.5]) > 25
    standing = [np.median(run.positions[np.abs(run.positions - x) < 2]) for x in stops]
    assert standing == pytest.approx(stops, abs=0.4)


def test_exchanged_columns_and_stuck_readings_are_undone_and_named(keys):
    table = measured(keys, 0)
    slipped = table.rename(columns={"L0U0": "L3U3", "L3U3": "L0U0"})
    slipped["L1L2"] = table["L1L2"].clip(upper=table["L1L2"].quantile(0.8))
    (_, right), (test, mended) = read(keys, table), read(keys, slipped)
    assert list(mended["ratio"]) == pytest.approx(list(right["ratio"]), abs=0.01)
    for words in "L0U0 and L3U3 as exchanged", "L1L2 that stuck":
        assert words in " ".join(test.notes)


def test_a_line_that_no_damage_explains_blames_no_member(keys):
    after = measured(keys, 1)
    mixed_up = after.assign(L1L2=after["L0U0"], L0U0=after["L3U3"], L3U3=after["L1L2"])
    assert not kingpost.identify(**keys, baseline=measured(keys, 0), data=mixed_up).fits


def test_tables_of_cases_read_alike_in_any_layout_and_zeroed_or_not(keys):
    cases = keys | {"vehicle": None, "cases": [f"at {node}" for node in LOWER[1:-1]]}
    before = measured(cases, 0)
    after = pd.DataFrame(kingpost.simulate(**cases, stiffness=BUILT | {"L0U0": 0.7}, noise=0.005))
    after = after.reset_index()[["case", *GAUGES]][1:-1]
    layouts = [
        after.rename(columns={"case": "Stage"}),
        after.set_index("case").T.rename_axis("Gauge"),
        after.melt("case", var_name="sensor"),
    ]
    baseline, plain = read(cases, before)[0], read(cases, after)[0]
    for table in layouts:
        assert read(cases, table)[0].readings == pytest.approx(plain.readings)
    change = compare_tests(Repeat(baseline, plain))
    assert change.probability > 0.9
    assert list(change.gauges.query("status == 'moved'")["channel"]) == ["L0U0"]


def test_a_passage_of_a_few_periods_is_not_taken_as_static(keys):
    table, structure = measured(keys, 1), read_study(**keys).structure
    first_period = 1 / solve_modes(structure, count=1).frequencies[0]
    assert read(keys, table)[0].solve(structure).period() == pytest.approx(first_period, rel=0.05)
    found = kingpost.identify(**keys, data=table.assign(time=table["time"] / 20))
    assert not found.fits
    assert "periods of vibration" in found.answer.partition("\n")[0]


def test_a_weak_gauge_that_drifts_and_wanders_has_no_permanent_set():
    random, times, count = np.random.default_rng(0), np.arange(700.0), 200
    load = np.sin(np.pi * (times - 70) / 560).clip(0) * (abs(times - 350) < 280)
    computed = np.outer(load, np.full(count, 50.0))
    wander = gaussian_filter1d(random.normal(size=computed.shape), 35, axis=0)
    readings = computed + random.normal(size=computed.shape) + wander / wander.std() / 2
    readings += np.outer(times / 700, random.normal(0, 20, count))
    readings[350:, 0] += 50
    names, units = [str(at) for at in range(count)], ("m",) * count
    forces = sparse.csr_array(load[:, None])
    run = LoadRun("run", readings, times, forces, np.zeros(count), units, 0 * computed)
    assert list(checked(run, computed, names, units).residuals) == [0]


@pytest.mark.parametrize("form", ["passage", "table"])
def test_a_permanent_set_is_told_from_a_zero_and_clears_nothing(keys, form):
    table = measured(keys, 1)
    if form == "table":
        response = pd.DataFrame(kingpost.simulate(**keys))
        table = response.iloc[[0, len(response) // 2, -1]].drop(columns="time")
        table = table.assign(x=table["x"].where([False, True, False]))
    assert not read(keys, table)[0].residuals
    peak = max(table["d3"] - table["d3"].iloc[0], key=abs)
    kept = peak / 3 * (np.arange(len(table)) >= len(table) // 2 - 20 * (form != "table"))
    assert read(keys, table.assign(d3=table["d3"] - kept))[0].residuals["d3"] < -0.25
    table["d3"] += kept
    assert read(keys, table)[0].residuals == {"d3": pytest.approx(0.25, abs=0.04)}
    if form == "table":
        found = kingpost.identify(**keys, data=table)
        assert found.answer.startswith("After the load test, d3 kept 25% of its peak")
        assert not found.fits
        assert "No damage was found" not in found.answer
