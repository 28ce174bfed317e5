"""Whether a load test differs from its baseline, whatever the cause.

The drawings serve only to allow for loads that differ a little. No damage of theirs enters.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtri, expit, logit, logsumexp

from kingpost.diagnosis.modal.states import UNKNOWN_TEMPERATURE
from kingpost.diagnosis.modal.whether import Departures, judged
from kingpost.diagnosis.result import Change
from kingpost.diagnosis.static import errors
from kingpost.diagnosis.static.gauge_checks import TINY, ratios
from kingpost.diagnosis.static.repeat import Repeat

_USUAL_GAIN = 0.015  # by which a sound structure's gauge differs between two tests
# And the shape of its line, as a share of the peak, however finely it is sampled. By judgement.
_USUAL_SHAPE = 0.004
_MISDRAWN_LANE = 0.3  # of what a change of lane does to a gauge, that the drawings have wrong
_SHAPES = 4  # the smoothest ways in which a line may change, that are examined
_CASES_A_SHAPE = 3  # so that most of a short table is left to show its noise
# The noise is taken at a size that it stays below with this probability, and as learned from at
# least so many degrees of freedom. Chosen on simulated tables of three cases.
_NOISE_BOUND, _LEAST_FREEDOM = 0.8, 2.0
_FREE = 0.5  # the deviation of a change, while the noise is learned
_CLEAR = 2.0  # deviations of a change
_FAINT = 0.01  # of its scale: a line that is no larger says nothing of its growth
_RESOLVED = 1e-3  # of the information on the best shape, which another needs to count
_WHICH_KINDS = (0.25, 0.25, 0.5)  # of changes show in the modes alone, the load test alone, or both


def compare_tests(repeat: Repeat) -> Change:
    before, now = repeat.baseline, repeat.current
    expected = now.as_rows(now.drawn * np.nan_to_num(ratios(before.readings, before.drawn)))
    corrections = before.measured - before.signal
    departures = now.measured - expected - repeat.carry @ corrections
    gauges = np.unique(now.gauge_of_row)
    of_gauge = now.gauge_of_row[:, None] == gauges
    # A line is taken at today's size if that is the larger, so that no change is far over one.
    growth = np.linalg.norm(of_gauge * now.signal[:, None], axis=0)
    growth = (growth / (np.linalg.norm(of_gauge * expected[:, None], axis=0) + _FAINT)).clip(1)
    lines, smooth = of_gauge * expected[:, None] * growth, _smooth_shapes(repeat)
    shapes = [smooth * rows[:, None] for rows in of_gauge.T]
    usual = _usual_errors(repeat, corrections, departures, lines, np.hstack(shapes))

    weighted = np.linalg.solve(usual, lines)
    # A gauge that hardly responds has a change that is in doubt by its whole size.
    covariance = np.linalg.inv(lines.T @ weighted + np.eye(len(gauges)))
    sizes = growth * (covariance @ weighted.T @ departures)
    covariance = covariance * np.outer(growth, growth) + _USUAL_GAIN**2 * np.eye(len(gauges))
    reshaping = _reshaping(usual + _FREE**2 * lines @ lines.T, departures, shapes)
    found = judged(sizes, covariance, UNKNOWN_TEMPERATURE, reshaping)
    sd, status = np.sqrt(covariance.diagonal()), found.status.astype(object)
    # A gauge that stayed put may stand out from the others. They are then the ones to name.
    if (stayed := (status == "moved") & (np.abs(sizes) < sd)).any():
        status[stayed], status[np.abs(sizes) > _CLEAR * sd] = "as usual", "moved"
    table = {
        "channel": np.array(list(now.sensors))[gauges],
        "change": sizes,
        "change_sd": sd,
        "deviations": found.scores,
        "status": status,
    }
    # As the shift of the frequencies that the same change of all stiffness would give.
    common = -float(np.log((1 + np.median(sizes)).clip(TINY))) / 2
    modes = pd.DataFrame(columns=["baseline_mode", "shift", "status"], dtype=float)
    change = Change(
        found.whole, found.uneven, common, found.largest, False, modes, pd.DataFrame(table)
    )
    if now.residuals.keys() - before.residuals.keys():
        change = replace(change, probability=1.0)
    return _with_silent_gauges(_with_reversals(change, repeat), repeat)


def _with_reversals(change: Change, repeat: Repeat) -> Change:
    """A new sign is a change: unless the gauge was rewired, the load takes another path."""
    before, now = (
        {each for run in test.runs for each in run.signs.items()}
        for test in (repeat.baseline, repeat.current)
    )
    names, gauges = list(repeat.current.sensors), change.gauges.copy()
    turned = [names[gauge] for gauge, sign in now - before if (gauge, -sign) in before]
    if not (is_reversed := gauges["channel"].isin(turned)).any():
        return change
    gauges.loc[is_reversed, "change"] = -2 - gauges["change"]
    gauges.loc[is_reversed, "status"] = "moved"
    return replace(change, probability=1.0, gauges=gauges)


def _with_silent_gauges(change: Change, repeat: Repeat) -> Change:
    """A gauge that worked and now shows only noise is a change: its member may have broken."""
    before, now = repeat.baseline, repeat.current
    lost = np.setdiff1d(before.gauge_of_row, now.gauge_of_row)
    silent = sorted({at for run in now.runs for at in run.silent if at in lost})
    if not silent:
        return change
    rows = pd.DataFrame(
        {"channel": np.array(list(now.sensors))[silent], "change": -1.0, "status": "moved"}
    )
    return replace(
        change, probability=1.0, gauges=pd.concat([change.gauges, rows], ignore_index=True)
    )


def _usual_errors(
    repeat: Repeat,
    corrections: np.ndarray,
    departures: np.ndarray,
    lines: np.ndarray,
    shapes: np.ndarray,
) -> np.ndarray:
    """The covariance of a sound structure's departures, but for those of the gauges' gains.

    Its noise is learned from what no change of the `lines` or their `shapes` could leave. A short
    table leaves little, so the noise is taken at its upper bound by the chi-square distribution.
    """
    free = _FREE * np.hstack([lines, shapes])
    found = repeat.errors(corrections)
    noise = errors.learned_weighting(repeat.current, found, departures, free)
    learned = noise.errors - found.fixed
    freedom = max(np.linalg.solve(noise.errors + free @ free.T, learned).trace(), _LEAST_FREEDOM)
    reshaping = _USUAL_SHAPE**2 * shapes @ shapes.T
    # Smooth wander is the part of the noise that the free shapes hide from the learning.
    reshaping += errors.WANDER.typical**2 * found.learned[errors.WANDER]
    reshaping += _MISDRAWN_LANE**2 * errors.of_lanes(repeat.current, found)
    return found.fixed + freedom / chdtri(freedom, _NOISE_BOUND) * learned + reshaping


def _reshaping(
    covariance: np.ndarray, departures: np.ndarray, shapes: list[np.ndarray]
) -> Departures:
    """Each gauge's departure along its own `shapes` [row, shape], by the score test."""
    weighted = np.linalg.solve(covariance, np.hstack(shapes))
    squares, freedom = np.zeros((2, len(shapes)))
    for at, own in enumerate(np.hsplit(weighted, len(shapes))):
        inverse = np.linalg.pinv(shapes[at].T @ own, rtol=_RESOLVED, hermitian=True)
        pull = departures @ own
        squares[at], freedom[at] = pull @ inverse @ pull, np.linalg.matrix_rank(inverse)
    return Departures(squares, freedom)


def _smooth_shapes(repeat: Repeat) -> np.ndarray:
    """[row, shape], each with a peak of one: the leading eigenvectors of the loads' likeness."""
    loaded = np.count_nonzero(abs(repeat.current.loads).sum(axis=0))
    count = np.clip(loaded // _CASES_A_SHAPE, 1, _SHAPES)
    vectors = np.linalg.eigh(errors.likeness([repeat.current]))[1][:, ::-1][:, :count]
    return (vectors / np.abs(vectors).max(axis=0))[repeat.current.case_of_row]


def either(modes: Change | None, gauges: Change | None) -> Change | None:
    """Whether the modes or the load test have changed, from even odds beforehand."""
    if not (modes and gauges):
        return modes or gauges

    def combined(first: float, second: float) -> float:
        odds = logit(np.clip([first, second], 1e-12, 1 - 1e-12))
        return float(expit(logsumexp([*odds, odds.sum()], b=_WHICH_KINDS)))

    return replace(
        modes,
        probability=combined(modes.probability, gauges.probability),
        uneven=combined(modes.uneven, gauges.uneven),
        largest=max(modes.largest, gauges.largest),
        gauges=gauges.gauges,
    )
