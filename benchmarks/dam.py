"""The default forecast against hydrostatic-season-time regression, on a dam's last three years.

The record is that of the ICOLD 2022 benchmark. Both methods are told the water level in advance.
The regression is fitted once on the earlier years, as is usual, and also refitted at every origin.
"""

import numpy as np
import pandas as pd

from benchmarks.measure import SHARED
from kingpost.forecasting import auto

RESPONSES = ["CB2_236_196", "CB3_195_161", "C4_C5", "PZCB2", "PZCB3", "Seepage"]
DRIVER, DAYS_AHEAD, DAY = "Water_Level", (7, 28, 91), 86400.0


def regressors(frame):
    level = frame[DRIVER].interpolate().to_numpy()
    level, years = (level - level.mean()) / level.std(), np.arange(len(frame)) / 365.25
    season = [wave(2 * np.pi * order * years) for order in (1, 2) for wave in (np.sin, np.cos)]
    return np.c_[np.vander(level, 5), *season, years, np.exp(-years / 10)]


def fitted(inputs, readings, before):
    used = np.flatnonzero(np.isfinite(readings[:before]))
    return np.linalg.lstsq(inputs[used], readings[used])[0]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def main(arguments):
    path = SHARED / "loggers" / "dam.xlsx"
    if not path.is_file():
        return print("Skipped: the dam's record in ../shared is absent.")
    frame = pd.read_excel(path, engine="calamine", index_col=0)
    frame = frame[: frame[RESPONSES].last_valid_index()]
    seconds, first = np.arange(len(frame)) * DAY, len(frame) - round(3 * 365.25)
    state = auto.start(list(frame), DAY, DAYS_AHEAD, targets=RESPONSES, drivers=[DRIVER])
    known = seconds, frame[[DRIVER]].to_numpy()
    made = auto.advance(state, seconds, frame.to_numpy(), known=known)[1]
    inputs, rows = regressors(frame), {}
    for target, name in enumerate(RESPONSES):
        readings = frame[name].to_numpy()
        days = first + np.flatnonzero(np.isfinite(readings[first:]))
        seen, once = readings[days], inputs[days] @ fitted(inputs, readings, first)
        for which, ahead in enumerate(DAYS_AHEAD):
            again = [inputs[day] @ fitted(inputs, readings, day - ahead + 1) for day in days]
            error = rms(seen - made.mean[days - ahead, target, which])
            lower, upper = made.quantiles[days - ahead, target, which].T
            rows[ahead, name] = {
                "rmse": error,
                "over regression": error / rms(seen - once),
                "over refitted": error / rms(seen - again),
                "95% coverage": np.mean((lower <= seen) & (seen <= upper)),
            }
    table = pd.DataFrame(rows).T.rename_axis(["days ahead", "channel"]).sort_index()
    means = np.exp(np.log(table.filter(like="over ")).groupby("days ahead").mean())
    return print(f"{table.round(2)}\n\nGeometric means (target: below 1)\n{means.round(2)}")
