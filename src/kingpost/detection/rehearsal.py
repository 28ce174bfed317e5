"""The daily fit and search, whose kernels a first run needs last; see `series.rehearsing`."""

import gc

import numpy as np

from kingpost.detection import search
from kingpost.series.normal.days import Days
from kingpost.series.normal.fitting import LEAST_READINGS, fit
from kingpost.series.normal.terms import TermList
from kingpost.series.normal.trend import trend_of
from kingpost.units.durations import DAY


def rehearse() -> None:
    times, shape = DAY * np.arange(LEAST_READINGS, dtype=float), (LEAST_READINGS, 1)
    days = Days(times, np.sin(times)[:, None].copy(), np.zeros(shape, "f4"), np.zeros(shape, "i1"))
    listed = TermList(DAY)
    listed.time(times, DAY)
    fitted = fit(days, 0, listed.array())
    assert fitted
    trend_of(fitted)
    model = fitted.model
    searches = search.Searches.blank((1, 1), len(model.terms))
    search.replay(searches.one(0, 0), model, fitted.readings)
    today = (table[-1] for table in days)
    search.advance(searches, model.normal[None], model.terms[None, None], *today)


if __name__ == "__main__":
    gc.disable()
    rehearse()
