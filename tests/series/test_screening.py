"""Spikes and stuck values in whole records, and their agreement with detection."""

import numpy as np
import pytest

from kingpost import detection
from kingpost.series import screening

HOURS = np.arange(600)
SOUND = 10 * np.sin(HOURS * np.pi / 12) + np.random.default_rng(0).normal(0, 1, len(HOURS))


@pytest.mark.parametrize(
    "rows", [[], [0], [1], [599], [598], [200, 201], [200, 201, 202], [200, 202], [50, 400]]
)
def test_spikes_are_found_wherever_they_are(rows):
    values = SOUND.copy()
    values[rows] -= 100
    values[[10, 203]] = np.nan
    assert np.flatnonzero(screening.find_spikes(values)).tolist() == rows


def test_steps_single_counts_and_showers_are_not_spikes():
    step, plateau = SOUND + 100 * (HOURS > 300), SOUND + 100 * (abs(HOURS - 300) < 4)
    for values in (step, plateau, 1.0 * (HOURS % 9 == 4), 30.0 * (HOURS % 50 == 9), SOUND[:1]):
        assert not screening.find_spikes(values).any()


def test_outliers_that_recur_do_not_hide_themselves():
    errors = np.random.default_rng(0).normal(size=len(HOURS)) + 50 * (HOURS % 20 == 0)
    assert (screening.find_outliers(errors) == (HOURS % 20 == 0)).all()


@pytest.mark.parametrize(
    ("count", "repeats", "stuck"),
    [(1e-6, 4, False), (1e-6, 8, True), (8, 8, False), (8, 200, True), (1e3, 0, True)],
)
def test_a_channel_is_stuck_exactly_when_detection_says_so(count, repeats, stuck):
    values, seconds = (SOUND / count).round(), HOURS * 3600.0
    values[-1 - repeats :] = values[-1 - repeats]
    assert screening.is_stuck(seconds, values, 3600) == stuck
    _, episodes = detection.advance(detection.start(["strain"], 3600), seconds, values[:, None])
    assert any(one.kind == "stuck" and one.end is None for one in episodes) == stuck
