"""Independent normal errors in groups, with each group's variance integrated out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv, gammaln

_LEAST_MASS = 1e-280  # below it, a tail of the gamma function is near underflow and loses digits
_LEAST_SUM = 1e-300


@dataclass(frozen=True)
class Noise:
    """Each group has `counts` readings, and a variance between `low` and `high`.

    The prior is uniform in the variance if `uniform`, else in its logarithm. Equal bounds fix it.
    Every method takes sums of squared residuals, [point, group].
    """

    counts: np.ndarray
    low: np.ndarray
    high: np.ndarray
    uniform: bool = False

    @property
    def free(self) -> np.ndarray:
        return self.low < self.high

    @property
    def priors(self) -> list[dict[str, list[float]]]:
        """Those of the free variances, for a sampler that draws them too."""
        bounds = zip(self.low[self.free], self.high[self.free], strict=True)
        return [{"uniform" if self.uniform else "loguniform": [*pair]} for pair in bounds]

    def given(self, sums: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Each group's log likelihood at stated variances."""
        return -0.5 * (self.counts * np.log(2 * np.pi * variances) + sums / variances)

    def log_likelihood(self, sums: np.ndarray) -> np.ndarray:
        """[point]: the likelihood integrated over each free variance, in closed form."""
        shape, scale, nearest = self._posterior(sums)
        with np.errstate(all="ignore"):
            mass = np.abs(np.subtract(*self._tails(shape, scale, scale / shape > self.high)))
            whole = gammaln(shape) - shape * np.log(scale) - self.counts / 2 * np.log(2 * np.pi)
            # Far outside the bounds the mass underflows, and all of it lies against the nearer.
            at_bound = self.given(sums, nearest)
            if self.uniform:
                at_bound += np.log(nearest)
            at_bound -= np.log(np.abs(scale / nearest - shape))
            span = self.high - self.low if self.uniform else np.log(self.high / self.low)
            integrated = np.where(mass > _LEAST_MASS, whole + np.log(mass), at_bound) - np.log(span)
            return np.where(self.free, integrated, self.given(sums, self.high)).sum(axis=1)

    def draw(self, sums: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Variances from their posterior: an inverse gamma, cut off at the bounds."""
        shape, scale, nearest = self._posterior(sums)
        with np.errstate(all="ignore"):
            above = scale / shape > self.high
            first, second = self._tails(shape, scale, above)
            tail = first + (second - first) * random.random(sums.shape)
            drawn = scale / np.where(above, gammainccinv(shape, tail), gammaincinv(shape, tail))
        return np.where(np.abs(first - second) > _LEAST_MASS, drawn, nearest)

    def _posterior(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inverse gamma's shape and scale, and the allowed variance nearest to its centre."""
        shape = self.counts / 2 - 1 if self.uniform else self.counts / 2
        scale = np.maximum(sums, _LEAST_SUM) / 2
        return shape, scale, np.clip(scale / shape, self.low, self.high)

    def _tails(self, shape: np.ndarray, scale: np.ndarray, above: np.ndarray) -> list[np.ndarray]:
        """The gamma's tail beyond each bound, on the side where it keeps its digits."""
        ends = scale / self.low, scale / self.high
        return [np.where(above, gammaincc(shape, end), gammainc(shape, end)) for end in ends]
