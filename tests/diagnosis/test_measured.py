"""Measured structures whose true change is known. `benchmarks.measured_damage` has every state."""

import numpy as np

import kingpost
from benchmarks import frame_damage, measured_damage
from benchmarks.measured_damage import HIGH_THREE, REMOVED, judged


def test_three_braces_taken_from_a_mast_are_named_by_their_bay(shared, cli, tmp_path):
    said = cli("identify", shared / "damage/mast/high-three.toml", "--out", tmp_path).out
    assert said.startswith(f"Inspect the braces between 4.7 and 5.1 m up: {HIGH_THREE[0]}")
    assert "removed" in said.splitlines()[0]


def test_the_place_on_the_mast_holds_what_was_removed(shared):
    found = judged(kingpost.identify(shared / "damage/mast/low-one.toml"), REMOVED["low-one"])
    assert found["fits"] and found["place_holds_it"]
    assert found["p_any_damage"] >= 0.9 > found["worst_sound"]
    assert found["bays_off"] <= 1


def test_frost_on_the_mast_is_a_change_and_not_damage(shared):
    found = kingpost.identify(shared / "damage/mast/sound-frozen.toml")
    assert found.fits and found.p_changed > 0.9 and found.p_any_damage <= 0.5


def test_cuts_in_a_beam_are_found_from_shapes_alone(shared):
    for state, found, zone in measured_damage.beam():
        chances = found.members.set_index("member")["p_damaged"]
        assert chances[zone].max() >= 0.7 and chances.drop(zone).max() < 0.9, state


def test_moved_masses_are_a_change_of_unknown_cause(shared):
    found = kingpost.identify(shared / "damage/moved-masses/p29_29.toml")
    assert found.p_changed > 0.9 and found.p_any_damage < 0.5
    assert "No damage was found" not in found.answer


def test_rough_drawings_without_a_baseline_are_calibrated(shared):
    found = kingpost.identify(shared / "damage/four-storey/study.toml")
    table, published = found.tables["calibrated.csv"], np.array([0.75, 0.73, 0.88, 1.58])
    assert found.fits and np.isnan(found.p_changed)
    assert ((table["lower"] < published) & (published < table["upper"])).all()


def test_the_right_storey_leads_at_los_alamos(shared, tmp_path):
    for state, weak, found in frame_damage.los_alamos(tmp_path):
        chances = found.members.set_index("member")["p_damaged"]
        assert chances.drop(weak).max() < 0.9, state
        if weak:
            # Frequencies alone hardly tell the first storey from the third.
            mirrors = {"storey 2"} if weak == ["storey 2"] else {"storey 1", "storey 3"}
            assert found.fits and weak[0] in found.places[0].members, state
            assert chances.idxmax() in mirrors, state
