"""The daily search against dense algebra, and thresholds against known tails."""

import numpy as np
import pytest

from benchmarks.detection_records import reservoir, seconds, sound
from kingpost import detection
from kingpost.detection import onsets, search, tails
from kingpost.detection.walk import walk
from kingpost.series.normal import daily
from kingpost.series.normal.choosing import Causes, HeldCauses
from kingpost.series.normal.gridding import grid_of
from kingpost.series.normal.wander import WANDERS


def test_onsets_are_weighed_as_by_generalised_least_squares():
    frame = reservoir(90, 1, noise=0.3).drop(reservoir(90, 1).index[[40, 41, 70]])
    days = grid_of(seconds(frame), frame.to_numpy(), 86400, Causes([], [0])).days
    held = HeldCauses.of(days, Causes([], [0]), 86400)
    model, readings, *_ = daily.fit_on(days, held, 1, np.arange(len(frame)), 86400)
    normal = model.normal[0]
    normal["wander"], normal["calm"], normal["restless"] = 8, 1, 0
    readings.conditions["settling"] = 0
    one = search.Searches.blank((1,), len(model.terms))
    search.replay(one, model, readings)

    day, own = readings.conditions["time"] / 86400, WANDERS[8]
    apart, terms = np.abs(day[:, None] - day), readings.values[:, 1:]
    covariance = own["noise"] * np.eye(len(day)) + 1e7
    for part in ("short", "long"):
        covariance += own[part] / (1 - own[f"{part}_memory"] ** 2) * own[f"{part}_memory"] ** apart
    covariance = normal["variance"] * covariance + terms * model.terms["prior"] @ terms.T
    found = one.records[0]
    slots = np.flatnonzero((found["born"] > 0) & (onsets.SHAPES != onsets.GAIN))
    assert len(slots) > 20
    for slot in slots:
        ramp = (day - found["since"][slot] / 86400).clip(0)
        shape = ramp if onsets.SHAPES[slot] == onsets.RAMP else 1.0 * (ramp > 0)
        weights = np.linalg.solve(covariance, shape)
        assert found["information"][slot] == pytest.approx(weights @ shape, rel=1e-3)
        deviation = np.sqrt(weights @ shape)
        assert found["evidence"][slot] == pytest.approx(
            weights @ readings.values[:, 0], abs=deviation / 100
        )


def test_channels_searched_in_threads_score_as_they_do_in_one(monkeypatch):
    frame = sound(40, 4, 0)
    start = detection.start(list(frame), 3600)
    whole, _ = detection.advance(start, seconds(frame), frame.to_numpy())
    monkeypatch.setattr(search, "_BLOCK", 2)
    divided, _ = walk(start, seconds(frame), frame.to_numpy(), workers=2)
    assert whole.searches.records["any_score"][:, 0].any(axis=1).sum() >= 4
    for field in ("any_score", "evidence"):
        assert np.array_equal(whole.searches.records[field], divided.searches.records[field])


@pytest.mark.parametrize("channels", [5, 300])
@pytest.mark.parametrize("law", ["gaussian", "pareto"])
def test_thresholds_give_about_the_rate_asked_of_a_known_tail(law, channels):
    def above(score):
        """In a reading."""
        return 0.02 * (
            np.exp((2.4**2 - score**2) / 2) if law == "gaussian" else (score / 2.4) ** -4
        )

    readings, asked = 2000, 1e-3 / np.sqrt(channels)
    rates = readings * -np.diff(above(tails.EDGES), append=0)
    counts = np.random.default_rng(0).poisson(rates, (channels, len(rates)))
    learned = tails.false_rates(tails.SUDDEN, counts, np.full(channels, readings), 0.5)
    assert 0.5 < above(tails.crossing(learned, asked)).mean() / asked < 2
