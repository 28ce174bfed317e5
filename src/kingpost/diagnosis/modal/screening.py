"""Every scenario on the exact model, at a few severe losses, to find where fits should start.

A large loss reorders and mixes the modes, so no linearised model leads to it. The scores here are
rough on purpose: they only choose what is fitted in full.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kingpost.diagnosis.modal.comparison import Comparison
from kingpost.diagnosis.modal.pairing import assurance, student_cost
from kingpost.diagnosis.modal.states import UNKNOWN_TEMPERATURE
from kingpost.diagnosis.severity import GONE
from kingpost.structure.reanalysis import Reanalysis
from kingpost.structure.softening import Effects
from kingpost.vibration.pooling import CLOSE

Start = dict[int, float]
"""The loss in each of some scenarios."""

_LOSSES = (0.3, 0.6, 0.85, 0.98, (1 + GONE) / 2, 1 - 1e-5, 1 - 1e-7)
_LINEAR_UP_TO = 0.015  # of a mode's flexibility: the linearised model finds smaller gains
_FLOOR, _SHARE = 0.003, 0.25  # errors: of any frequency or unit shape, and of a predicted change
_UNEXPLAINED = 0.02  # a shift of frequency that calls for a further scenario
_STARTS = (10, 4, 3)  # of one scenario, of two, and of three
_WORK = 1e9  # the cubes of the eigenproblems' sizes, summed over one round
_SMALLEST_SIZE = 50  # below which an eigenproblem costs no less
_PAST_THE_BAND = 1.15  # of the highest frequency measured, from where damage may bring a mode in
# A loss is tried if it gains this much more flexibility than the last one tried, and at most so
# many times what was measured. Those nearest the measured shift, up to this, come first.
_FURTHER, _FAR_TOO_LARGE, _LARGEST_AIM = 1.2, 20, 0.3
_GAP_FREEDOM, _SHAPE_FREEDOM = 4, 6  # as in `pairing`
# A shape with this MAC to one of some close modes gets nearly their sum, as it may have turned.
_PART_OF_PAIR, _NEARLY = 0.3, 0.999


@dataclass(frozen=True)
class _Tried:
    cost: float
    worst_shift: float
    scenario: int
    loss: float
    state: Effects


def starts(comparison: Comparison, base: Reanalysis, largest_shift: float) -> Iterator[Start]:
    """The best scenarios, then the best to go with the best, for as long as much is unexplained.

    `largest_shift` is that of the measured log frequencies; infinite if some may have been lost.
    """
    screen = _Screen(comparison, base, largest_shift)
    taken: Start = {}
    eigenvalues = base.modes.eigenvalues
    state = Effects(
        np.diag(eigenvalues), np.eye(len(eigenvalues)), (base.rows @ base.modes.shapes).T
    )
    (cost,), (worst,) = screen.judge(Effects(*(each[None] for each in state)))
    for count in _STARTS:
        if taken and worst < _UNEXPLAINED:
            return
        best = [each for each in screen.best(state, count + len(taken)) if each.cost < cost]
        if not (best := [each for each in best if each.scenario not in taken]):
            return
        yield from (taken | {each.scenario: each.loss} for each in best)
        cost, worst, state = best[0].cost, best[0].worst_shift, best[0].state
        taken = taken | {best[0].scenario: best[0].loss}


class _Screen:
    def __init__(self, comparison: Comparison, base: Reanalysis, largest_shift: float) -> None:
        self.comparison, self.base = comparison, base
        self.measured = comparison.observed.record
        self.elastic = base.modes.eigenvalues > 0
        self.corrections = comparison.corrections(base.modes.shapes)
        self.candidates = self._candidates(largest_shift)

    def _candidates(self, largest_shift: float) -> list[tuple[int, float, np.ndarray]]:
        """By batch and loss, the scenarios whose effect is neither slight nor far too large."""
        scenarios, eigenvalues, found = self.comparison.scenarios, self.base.modes.eigenvalues, []
        highest = np.nan_to_num(self.measured.frequencies, nan=np.inf).max()
        inside = (
            self.base.modes.frequencies[: self.comparison.model.mode_count]
            < _PAST_THE_BAND * highest
        )
        wanted = np.expm1(2 * min(largest_shift, _LARGEST_AIM))
        for number, batch in enumerate(scenarios.condensed):
            least, most = (
                scenarios.loss(batch.numbers, each) for each in scenarios.limits(batch.numbers)
            )
            earlier = np.zeros(len(least))
            for loss in (each for each in _LOSSES if each < most.max()):
                gains = batch.flexibility_gained(eigenvalues, loss / (1 - loss))
                gain = gains[:, : len(inside)][:, inside].max(axis=1, initial=0)
                worth = (
                    (gain > _LINEAR_UP_TO)
                    & (gain > _FURTHER * earlier)
                    & (least < loss)
                    & (loss < most)
                )
                worth &= gain < _FAR_TOO_LARGE * np.expm1(2 * largest_shift)
                earlier = np.where(worth, gain, earlier)
                found += [
                    (abs(np.log(gain[at] / wanted)), number, loss, at)
                    for at in np.flatnonzero(worth)
                ]
        grouped: dict[tuple[int, float], list[int]] = {}
        affordable = int(_WORK / max(len(eigenvalues), _SMALLEST_SIZE) ** 3)
        for _, number, loss, at in sorted(found)[:affordable]:
            grouped.setdefault((number, loss), []).append(int(at))
        return [(number, loss, np.array(rows)) for (number, loss), rows in grouped.items()]

    def best(self, state: Effects, count: int) -> list[_Tried]:
        """The best scenarios to add to a state, each at its best loss."""
        tried = []
        for number, loss, rows in self.candidates:
            batch = self.comparison.scenarios.condensed[number].select(rows)
            states = state.plus(batch.effects(loss / (1 - loss)))
            costs, worst = self.judge(states)
            for at in np.argsort(costs)[:count]:
                after = Effects(*(each[at].copy() for each in states))
                tried.append(_Tried(costs[at], worst[at], int(batch.numbers[at]), loss, after))
        distinct: dict[int, _Tried] = {}
        for each in sorted(tried, key=lambda each: each.cost):
            distinct.setdefault(each.scenario, each)
        return list(distinct.values())[:count]

    def _modes(self, states: Effects) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[state, mode]: the log frequencies, how far they have moved, and the shapes."""
        elastic, count = self.elastic, self.comparison.model.mode_count
        stiffness, mass = (each[:, elastic][:, :, elastic] for each in states[:2])
        unit = np.linalg.inv(np.linalg.cholesky(mass))
        eigenvalues, turns = np.linalg.eigh(unit @ stiffness @ unit.mT)
        sound, corrections = self.base.modes.eigenvalues[elastic], self.corrections[elastic]
        eigenvalues, turns = (
            eigenvalues[:, :count].clip(1e-9 * sound[-1]),
            turns.mT[:, :count] @ unit,
        )
        logs = np.log(eigenvalues / (2 * np.pi) ** 2) / 2 + turns**2 @ corrections[:, 0]
        moved = np.log(eigenvalues / sound[np.abs(turns).argmax(axis=2)]) / 2
        return logs, moved, turns @ (states.seen[:, elastic] + corrections[:, 1:])

    def judge(self, states: Effects) -> tuple[np.ndarray, np.ndarray]:
        """For each state: a negative log likelihood, and the largest shift that it leaves."""
        measured, (logs, moved, shapes) = self.measured, self._modes(states)
        noise = np.nan_to_num(measured.frequency_sd / measured.frequencies)[:, None]
        errors = np.sqrt(noise**2 + _FLOOR**2 + (_SHARE * moved[:, None]) ** 2)
        gaps = np.nan_to_num(np.log(measured.frequencies)[:, None] - logs[:, None])
        close = np.abs(logs[:, :, None] - logs[:, None]) < CLOSE
        agreement = assurance(measured.shapes, shapes)
        turned = np.where(agreement > _PART_OF_PAIR, _NEARLY * (agreement @ close).clip(max=1), 0)
        agreement = np.maximum(agreement, turned)
        freedoms = np.clip(np.isfinite(measured.shapes).sum(axis=1) - 1, 0, _SHAPE_FREEDOM)[:, None]
        blur = _FLOOR**2 + np.nansum(measured.shape_sd**2, axis=1)[:, None]
        shape_cost = freedoms / 2 * np.log(1 - agreement.clip(max=1) + blur)

        def frequency_cost(gaps: np.ndarray, errors: np.ndarray) -> np.ndarray:
            return student_cost(gaps / errors, _GAP_FREEDOM) + np.log(errors)

        # A first pairing gives the shift common to all, which temperature may have caused.
        partners = (frequency_cost(gaps, errors + UNKNOWN_TEMPERATURE / 2) + shape_cost).argmin(
            axis=2
        )[..., None]
        common = np.median(np.take_along_axis(gaps, partners, 2), axis=1, keepdims=True)
        gaps = gaps - common.clip(-UNKNOWN_TEMPERATURE / 2, UNKNOWN_TEMPERATURE / 2)
        costs = frequency_cost(gaps, errors) + shape_cost
        partners = costs.argmin(axis=2)[..., None]
        worst = np.abs(np.take_along_axis(gaps, partners, 2)).max(axis=(1, 2))
        return costs.min(axis=2).sum(axis=1), worst
