"""Run by `detection_peers` under canari's interpreter: its switching filter on daily residuals."""

import sys

import numpy as np


def abnormal(series, learned, transition):
    """The probability of the abnormal regime, with the autoregression fitted to the first days."""
    from canari import SKF, Model
    from canari.component import Autoregression, LocalAcceleration, LocalTrend, WhiteNoise

    memory = np.clip(np.corrcoef(series[1:learned], series[: learned - 1])[0, 1], 0, 0.95)
    series = series / series[:learned].std()

    def model(baseline):
        wander = Autoregression(np.sqrt(1 - memory**2), memory, [0], [1])
        return Model(baseline, wander, WhiteNoise(0.05))

    switching = SKF(
        model(LocalTrend(mu_states=[0, 0], var_states=[0.1, 1e-6])),
        model(LocalAcceleration(mu_states=[0, 0, 0], var_states=[0.1, 1e-6, 0])),
        std_transition_error=transition,
        norm_to_abnorm_prob=1e-4,
    )
    data = {"x": np.empty((len(series), 0)), "y": series[:, None], "time": range(len(series))}
    return np.ravel(switching.filter(data)[0])


if __name__ == "__main__":
    source, target, learned, transition = sys.argv[1:]
    columns = np.load(source).T
    found = np.zeros(columns.shape)
    for row, column in zip(found, columns, strict=True):
        # Each column is cut off with NaN after its last day of interest.
        days = np.isfinite(column).sum()
        row[:days] = abnormal(column[:days], int(learned), float(transition))
    np.save(target, found.T)
