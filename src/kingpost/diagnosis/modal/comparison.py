"""Measured modes against the model's, and every way in which the two may differ."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from kingpost.diagnosis.modal.instrumented import Instrumented, Reading
from kingpost.diagnosis.modal.nuisances import Nuisance, Spread
from kingpost.diagnosis.modal.observed import Observed
from kingpost.diagnosis.modal.pairing import pair
from kingpost.diagnosis.suspects import Suspects
from kingpost.structure import Factors

# Errors that no parameter stands for. The model's cancel between records for as long as the modes
# stay alike; beside them, a share of any change that it predicts may be wrong.
FREQUENCY_ERROR = Spread("model error in frequencies", 0.003)
SHAPE_ERROR = Spread("model error in shapes", 0.003)
EXTRA_NOISE = Spread("extra noise", 0.06)
BLEND = Spread("share of a hidden neighbour", 0.1)
_USUAL_DAMPING = 0.01


@dataclass(frozen=True)
class Point:
    """The nuisance unknowns, and every suspect's size."""

    unknowns: np.ndarray
    sizes: np.ndarray

    def toward(self, other: "Point", share: float) -> "Point":
        return Point(
            self.unknowns + share * (other.unknowns - self.unknowns),
            self.sizes + share * (other.sizes - self.sizes),
        )


@dataclass(frozen=True)
class Match:
    """One record's modes beside the model's; `maps` is as in `Observed.compare`."""

    observed: Observed
    reading: Reading
    partners: np.ndarray
    residuals: np.ndarray
    maps: np.ndarray


@dataclass(frozen=True)
class Linearised:
    """Residuals are `target - by_unknown @ unknowns - by_size @ sizes`, near one point.

    `errors` holds a covariance for each spread that has no unknowns, at a spread of one.
    """

    target: np.ndarray
    by_unknown: np.ndarray
    by_size: np.ndarray
    errors: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Comparison:
    """`records` is the baseline and then today's, or only one. Damage acts on the last."""

    model: Instrumented
    all_nuisances: tuple[Nuisance, ...]
    suspects: Suspects
    records: tuple[Observed, ...]

    @property
    def paired(self) -> bool:
        return len(self.records) == 2

    @cached_property
    def nuisances(self) -> list[Nuisance]:
        return [each for each in self.all_nuisances if self.paired or not each.change]

    @cached_property
    def spreads(self) -> list[Spread]:
        errors = [FREQUENCY_ERROR, SHAPE_ERROR, EXTRA_NOISE, BLEND]
        if self.paired:
            # The fewer numbers of the baseline a model has had to match, the less it is trusted.
            typical = float(np.clip(3 / len(self.records[0].noise) ** 2, 0.004, 0.5))
            errors.append(Spread("model error in changes", typical))
        return [each.spread for each in self.nuisances] + errors

    @cached_property
    def owners(self) -> np.ndarray:
        """The nuisance to which each unknown belongs."""
        counts = [each.action.shape[1] for each in self.nuisances]
        return np.arange(len(counts)).repeat(np.array(counts, int))

    def unknowns_of(self, name: str) -> np.ndarray:
        names = np.array([each.spread.name for each in self.nuisances])
        return np.flatnonzero(names[self.owners] == name)

    @cached_property
    def actions(self) -> list[sparse.csc_array]:
        """For each record, the map from the unknowns to the model's settings."""
        none = sparse.csc_array((self.model.size, 0))
        later = sparse.hstack([none, *(each.action for each in self.nuisances)], "csc")
        shared = np.array([not each.change for each in self.nuisances], float)[self.owners]
        return [(later * shared).tocsc(), later][-len(self.records) :]

    @cached_property
    def scatter(self) -> sparse.csr_array:
        """[suspect, unknown]: each suspect's log stiffness, as far as scatter moves it."""
        places = self.unknowns_of("uneven change" if self.paired else "scatter of stiffness")
        members = abs(self.suspects.action)
        action = self.actions[-1] * np.isin(np.arange(len(self.owners)), places)
        return ((members / members.sum(axis=0)).T @ action).tocsr()

    @cached_property
    def noise(self) -> np.ndarray:
        return block_diag(*(record.noise for record in self.records))

    @cached_property
    def own_noise(self) -> np.ndarray:
        """The noise of each mode by itself, without its correlation with the others."""
        return self.noise * (self.mode_of_row[:, None] == self.mode_of_row)

    @cached_property
    def mode_of_row(self) -> np.ndarray:
        """Counting on through the records."""
        return np.nonzero(np.concatenate([record.used for record in self.records]))[0]

    def with_records(self, *records: Observed) -> "Comparison":
        return replace(self, records=records)

    def readings(self, point: Point) -> list[Reading]:
        settings = [action @ point.unknowns for action in self.actions]
        settings[-1] += self.suspects.action @ self.suspects.log_remaining(point.sizes)[0]
        return [self.model.read(each) for each in settings]

    def match(self, point: Point) -> list[Match]:
        matches = []
        for record, reading in zip(self.records, self.readings(point), strict=True):
            partners = pair(record.modes, self.model, reading, every=True)
            compared = record.compare(reading.log_frequencies[partners], reading.shapes[partners])
            matches.append(Match(record, reading, partners, *compared))
        return matches

    def linearise(self, point: Point, matches: list[Match]) -> Linearised:
        slopes = [
            (each.maps @ self.model.slopes(each.reading, each.partners))[each.observed.used]
            for each in matches
        ]
        by_unknown = np.vstack([s @ action for s, action in zip(slopes, self.actions, strict=True)])
        by_size = np.zeros((len(by_unknown), len(self.suspects)))
        by_size[-len(slopes[-1]) :] = slopes[-1] @ self.suspects.action
        by_size *= self.suspects.log_remaining(point.sizes)[1]
        target = residuals(matches) + by_unknown @ point.unknowns + by_size @ point.sizes
        errors = [*self._model_errors(matches), self.noise, _blends(matches)]
        if self.paired:
            errors.append(np.diag(self._change_errors(*matches)))
        return Linearised(target, by_unknown, by_size, errors)

    def _overlaps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        structure = self.model.structure
        return first.T @ structure.system.momentum(Factors.ones(structure), second)

    def _model_errors(self, matches: list[Match]) -> tuple[np.ndarray, np.ndarray]:
        motions = np.hstack([each.reading.motions[:, each.partners] for each in matches])
        overlaps = self._overlaps(motions, motions)[np.ix_(self.mode_of_row, self.mode_of_row)]
        maps = np.vstack([each.maps[each.observed.used] for each in matches])
        shapes = maps[:, 1:] * self.model.reach
        return overlaps**2 * np.outer(maps[:, 0], maps[:, 0]), overlaps * (shapes @ shapes.T)

    def _change_errors(self, before: Match, after: Match) -> np.ndarray:
        motions = after.reading.motions[:, after.partners]
        earlier = np.abs(self._overlaps(before.reading.motions, motions)).argmax(axis=0)
        shifts = after.reading.log_frequencies[after.partners]
        shifts = shifts - before.reading.log_frequencies[earlier]
        # The highest shift is all common change at the least, which the model gets right.
        shifts = (shifts - shifts.max()) ** 2
        turns = np.einsum("mij,mj->mi", after.maps[:, 1:, 1:], before.reading.shapes[earlier])
        used = after.observed.used
        turned = np.sum(turns**2, axis=1).clip(max=1) / used[:, 1:].sum(axis=1).clip(1)
        variances = np.where(np.arange(used.shape[1]) == 0, 0.0, turned[:, None])
        variances[:, 0] = (shifts + shifts.mean()) / 2
        return np.concatenate([np.zeros(len(before.residuals)), variances[used]])


def _blends(matches: list[Match]) -> np.ndarray:
    """Two modes within one resonance peak may be measured as one, which holds some of each."""
    blocks = []
    for match in matches:
        reading, used = match.reading, match.observed.used
        hidden = np.setdiff1d(np.arange(len(reading.numbers)), match.partners)
        widths = np.fmax(match.observed.modes.damping, _USUAL_DAMPING)
        for mode, partner in enumerate(match.partners):
            maps, rows, width = match.maps[mode], used[mode], widths[mode]
            gaps = reading.log_frequencies[hidden] - reading.log_frequencies[partner]
            nearness = 1 / (1 + (gaps / width) ** 4)
            shapes = maps[rows, 1:] @ reading.shapes[hidden].T * nearness
            block = shapes @ shapes.T
            strength = np.sum(shapes**2, axis=0).clip(max=1) if rows[1:].any() else nearness
            block[0, 0] = strength @ gaps**2
            blocks.append(block)
    return block_diag(*blocks)


def residuals(matches: list[Match]) -> np.ndarray:
    return np.concatenate([each.residuals for each in matches])
