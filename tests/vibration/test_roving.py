"""Roving setups merged: on exact shapes, on simulated records, in the command and in studies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kingpost
from benchmarks.roving import FRAME, round_tower, rove
from benchmarks.shaking import scores, shake, shear_frame
from kingpost.diagnosis.measuring import measure, measure_all
from kingpost.diagnosis.study import read_study
from kingpost.errors import InputError
from kingpost.vibration import from_table, merged

SENSORS = list("abcde")
SHAPES = np.array([[1, 2, 3, 4, 5], [3, -1, 2, -4, 1], [-2, 3, 1, 1, -4.0]])
FREQUENCIES = np.array([2.0, 5, 9])


def table(sensors, scales=1.0, shapes=SHAPES, frequencies=FREQUENCIES, sd=1e-3):
    frame = pd.DataFrame(shapes * np.reshape(scales, (-1, 1)), columns=SENSORS)[list(sensors)]
    errors = {f"{name}_sd": sd * abs(np.asarray(scales)) for name in sensors}
    head = {"mode": range(1, len(frame) + 1), "frequency": frequencies, "frequency_sd": 1e-3}
    return frame.assign(**head, **errors)


def setup(*arguments, **keys):
    return from_table(table(*arguments, **keys), SENSORS)


def assert_shapes(found, true, tolerance=1e-9):
    found, true = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (found, true))
    assert abs(np.sum(found * true, axis=1)) == pytest.approx(1, abs=tolerance)


def test_exact_setups_of_any_sign_and_scale_link_along_a_chain():
    modes = merged([setup("ab"), setup("de", [-3, 0.1, 7]), setup("bcd", [2, -2, 50])])
    assert modes.frequencies == pytest.approx(FREQUENCIES)
    assert modes.frequency_sd == pytest.approx(1e-3 / 3**0.5)
    assert_shapes(modes.shapes, SHAPES)
    assert abs(modes.covariance[1:6, 1:6] @ modes.shapes[0]).max() < 1e-15


def test_the_covariance_is_that_of_the_merged_values():
    random, setups = np.random.default_rng(0), [setup("abc", sd=0.02), setup("abde", sd=0.04)]

    def drawn(modes):
        errors = random.multivariate_normal(np.zeros(18), modes.covariance).reshape(3, 6)
        return replace(modes, shapes=modes.shapes + errors[:, 1:])

    stated = merged(setups)
    draws = np.array([merged([drawn(each) for each in setups]).shapes for _ in range(150)])
    assert draws.std(axis=0) == pytest.approx(stated.shape_sd, rel=0.25)


def test_a_missed_mode_and_references_at_a_node_leave_gaps_and_say_so():
    shapes = SHAPES.copy()
    shapes[1, 0] = 1e-4
    modes = merged([setup("abc", shapes=shapes), setup("ade", shapes=shapes).select([0, 1])])
    assert np.isnan(modes.shapes).sum(axis=1).tolist() == [0, 2, 2]
    assert "references do not fix its scale" in modes.notes[0]
    assert "not found there" in modes.notes[1]


def test_a_peak_in_one_of_several_setups_is_left_out():
    modes = merged([setup("abc"), setup("ad").select([0, 2]), setup("ae").select([0, 2])])
    assert modes.frequencies == pytest.approx([2, 9])
    assert [peak.frequency for peak in modes.dropped] == [5]


def test_setups_that_differ_widen_the_result():
    warm = setup("abde", frequencies=0.96 * FREQUENCIES, shapes=SHAPES + np.eye(1, 5) / 10)
    modes = merged([setup("abc"), warm])
    assert modes.frequencies == pytest.approx(0.98 * FREQUENCIES, rel=1e-3)
    assert modes.frequency_sd == pytest.approx(0.02 * FREQUENCIES, rel=0.05)
    assert modes.covariance[0, 6] == pytest.approx(np.prod(modes.frequency_sd[:2]), rel=0.01)
    assert (modes.shape_sd > 10 * merged([setup("abc"), setup("abde")]).shape_sd).all()


def test_shapes_without_frequencies_and_frequencies_without_shapes():
    blind = [
        replace(each, frequencies=np.full(3, np.nan)) for each in (setup("abc"), setup("abde"))
    ]
    assert_shapes(merged(blind).shapes, SHAPES)
    bare = SHAPES * [[1], [np.nan], [1]]
    modes = merged([setup("abc", shapes=bare), setup("abde", shapes=bare)])
    assert modes.frequencies == pytest.approx(FREQUENCIES)
    assert np.isnan(modes.shapes).sum(axis=1).tolist() == [0, 5, 0]


def test_setups_without_a_reference_are_refused():
    with pytest.raises(InputError, match="links setup 2 to setup 1"):
        merged([setup("ab"), setup("cde")])


def test_errors_from_records_are_as_large_as_stated():
    rows = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        truth = shear_frame(random, rate=40.0)
        modes = merged(rove(truth, random, [0], [[1, 2], [3, 4]]))
        rows.append(np.column_stack(scores(modes, truth)))
    index, frequency, _, shape = np.vstack(rows).T
    assert index.tolist() == 5 * list(range(5))
    assert 0.4 < np.mean(frequency**2) < 1.8
    assert 0.5 < shape.mean() < 1.7


def test_twins_that_turn_between_setups_keep_their_plane_and_their_freedom():
    random = np.random.default_rng(1)
    truth = round_tower(random)
    modes = merged(rove(truth, random, [6, 7], [[0, 1], [2, 3], [4, 5]]))
    for pair in np.s_[:2], np.s_[2:]:
        plane = np.linalg.qr(truth.shapes[pair].T)[0]
        assert np.linalg.norm(modes.shapes[pair] @ plane, axis=1) == pytest.approx(1, abs=1e-3)
    assert np.linalg.norm(modes.shape_sd, axis=1).min() > 0.3


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """A frame in two setups with unlike sensors. The second logs its reference in another unit."""
    folder, random = tmp_path_factory.mktemp("roving"), np.random.default_rng(3)
    truth = shear_frame(random, rate=40.0)
    logged = {
        "one.csv": {"a (g)": (0, 2, 1 / 9.80665), "b (mm/s)": (1, 1, 1e3), "c (um)": (2, 0, 1e6)},
        "two.csv": {"d (Gal)": (3, 2, 100), "e (m/s)": (4, 1, 1), "a (m/s2)": (0, 2, 1)},
    }
    for file, channels in logged.items():
        floors, orders, factors = map(np.array, zip(*channels.values(), strict=True))
        responses, _ = shake(replace(truth, shapes=truth.shapes[:, floors]), random, 0.01, orders)
        pd.DataFrame(responses * factors, columns=list(channels)).to_csv(folder / file, index=False)
    return truth, [folder / file for file in logged]


def test_the_command_merges_setups_of_mixed_quantities(campaign, cli, tmp_path, open_page):
    truth, files = campaign
    done = cli("modes", *files, "--rate", 40, "--out", tmp_path)
    assert "2 roving setups were merged into shapes at 5 sensors" in done.out
    assert "Taken as velocity: b (mm/s) and e (m/s). Taken as displacement: c (um)." in done.out
    found = pd.read_csv(tmp_path / "modes.csv")
    assert_shapes(found.iloc[:, 3:8].to_numpy(), truth.shapes, 2e-3)
    assert "two.csv" in open_page(tmp_path / "report.html").inner_text("body")
    study = read_study(data=tmp_path / "modes.csv", sensors=dict.fromkeys(SENSORS, "N.x"))
    assert_shapes(measure(study, study.keys.data[0]).modes.shapes, truth.shapes, 2e-3)


def test_options_may_name_a_channel_of_one_setup(campaign):
    truth, files = campaign
    frames = [pd.read_csv(file).rename(columns={"e (m/s)": "e"}) for file in files]
    found = kingpost.modes(frames, rate=40, unit={"e": "m/s"}, channel=["a", "b", "e"])
    assert_shapes(found[["a", "b", "e"]].to_numpy(), truth.shapes[:, [0, 1, 4]], 2e-3)
    with pytest.raises(InputError, match="no channel 'f'"):
        kingpost.modes(frames, rate=40, channel=["a", "f"])


def test_files_that_continue_or_stand_side_by_side_are_one_record(campaign):
    whole = pd.read_csv(campaign[1][0]).rename_axis("time")
    whole.index /= 40
    for parts in [whole[:200.0], whole[200.0:]], [whole.iloc[:, :2], whole.iloc[:, 1:]]:
        assert "roving" not in kingpost.modes(parts).attrs["answer"]


def measured(sources, **keys):
    study = read_study(**{"data": sources, "sensors": dict.fromkeys(SENSORS, "N.x")} | keys)
    return measure_all(study, study.keys.data)


def test_a_study_merges_records(campaign):
    truth, files = campaign
    kinds = "acceleration", "velocity", "displacement", "acceleration", "velocity"
    sensors = {
        name: {"node": "N", "direction": "x", "measures": kind}
        for name, kind in zip(SENSORS, kinds, strict=True)
    }
    (found,) = measured(files, sensors=sensors, reading={"rate": 40})
    assert_shapes(found.modes.shapes, truth.shapes, 2e-3)
    assert found.rate == pytest.approx(40)
    assert "one.csv" in found.name
    assert found.temperature is None
    for some, absent in (files, "'f'"), (files[:1], "'d', 'e' or 'f'"):
        with pytest.raises(InputError, match=f"no channel {absent}"):
            measured(some, sensors=sensors | {"f": "N.y"}, reading={"rate": 40})


@pytest.mark.parametrize(
    ("layouts", "temperatures"),
    [
        (["abc", "ade"], [0.5]),
        (["abcde", "abcde"], [0, 1]),
        (["abc", "ade", "abcde", "abc", "ade"], [0.5, 2, 3.5]),
        (["abc", "abc", "ade", "ade"], [1.5]),
        (["ab", "cde", "bc"], [1]),
        (["abcde", "abc", ""], [0, 1, 2]),
        (["abc", "abc"], [0, 1]),
    ],
)
def test_a_study_gathers_tables_into_campaigns(layouts, temperatures):
    sources = [{"file": table(each), "temperature": at} for at, each in enumerate(layouts)]
    assert [each.temperature for each in measured(sources)] == temperatures


@pytest.mark.parametrize(
    ("layouts", "cause"), [(["abc", "ad"], "no channel 'e'"), (["ab", "cde"], "links")]
)
def test_tables_that_do_not_make_a_campaign_are_refused(layouts, cause):
    with pytest.raises(InputError, match=cause):
        measured([table(each) for each in layouts])


def test_the_eleven_modes_of_a_measured_frame(shared):
    files = sorted((shared / "damage" / "roving").glob("setup-*"))
    found = kingpost.modes(files, rate=256)
    assert found["frequency"].to_numpy() == pytest.approx(FRAME, rel=2e-3)
    assert found.notna().all(axis=None)
