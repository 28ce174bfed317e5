"""Which other gauges help to explain a channel."""

from typing import NamedTuple

import numpy as np

from kingpost.detection.attribution import are_one_gauge
from kingpost.detection.replaying import learned
from kingpost.detection.state import (
    NEIGHBOURS,
    DetectionState,
)
from kingpost.series.neighbours import forward_selection

# By judgement.
_NEIGHBOUR_READINGS, _NEIGHBOUR_COVER, _SHORTLIST, _CLIP = 250, 0.8, 12, 4.0
_TWIN_LIKENESS = 0.85  # of innovations, from which two columns may be one gauge


class Surprises(NamedTuple):
    """The site's innovations [day, column] as seen from a channel that was read on these `rows`.

    With each column's length, and whether it may be a neighbour.
    """

    rows: np.ndarray
    innovations: np.ndarray
    lengths: np.ndarray
    eligible: np.ndarray

    @classmethod
    def of(cls, state: DetectionState, rows: np.ndarray) -> "Surprises":
        innovations = state.innovations[learned(rows)[-_NEIGHBOUR_READINGS:]]
        read = np.isfinite(innovations)
        eligible = read.mean(axis=0) > _NEIGHBOUR_COVER
        eligible &= np.isfinite(state.days.means[rows[-1], : len(eligible)])
        eligible &= state.watches["learns_from"] <= state.days.times[rows[0]]
        # A drift may bend at any time, and would then show in every channel that leans on it.
        for other, opened in state.changes.items():
            eligible[other] &= all(each.episode.kind != "drift" for each in opened)
        innovations = np.where(read, innovations, 0).clip(-_CLIP, _CLIP)
        return cls(rows, innovations.astype(float), np.linalg.norm(innovations, axis=0), eligible)


def choose_neighbours(state: DetectionState, column: int, surprises: Surprises) -> list[int]:
    """The other gauges whose surprises best explain this one's."""
    innovations, eligible = surprises.innovations, surprises.eligible.copy()
    eligible[[column, *state.related.get(state.columns[column], [])]] = False
    if not eligible.any():
        return []
    own = innovations[:, column].copy()
    likeness = np.abs(own @ innovations) / (surprises.lengths * np.linalg.norm(own) + 1e-9)
    ranked = np.argsort(-likeness * eligible, kind="stable")[:_SHORTLIST]
    candidates = [other for other in ranked.tolist() if eligible[other]]
    # On twice the log likelihood, as the best of many flatters.
    penalty = 2 * np.log(eligible.sum())
    while True:
        table = innovations[:, candidates]
        places = forward_selection(table, own, NEIGHBOURS, -np.expm1(-penalty / len(own)))
        chosen = [candidates[place] for place in places]
        # A column computed from this one would agree with any fault of the gauge.
        if (
            not chosen
            or likeness[chosen[0]] < _TWIN_LIKENESS
            or not are_one_gauge(state, column, chosen[0])
        ):
            return chosen
        candidates.remove(chosen[0])
