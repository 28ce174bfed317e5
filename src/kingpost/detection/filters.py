"""A bank of Kalman filters that explains a channel, and weighs each onset of a step or a ramp.

A reading is wander + level + step + drift + a regression on inputs + noise. The models of a bank
differ in how the remainder wanders; their common variance is estimated. For each candidate onset a
filter also carries the error that a unit change would have left in its state, which gives the
change's likelihood ratio without a second pass (Willsky and Jones's generalised likelihood ratio).
"""

from typing import Any

import numpy as np
from numba import njit

WANDER, LEVEL, STEP, DRIFT, SLOPE, INPUTS = range(6)
THERMAL = 11  # Where a fast bank's cycles end and its sources start.
STATES = 18
CANDIDATES = 24
STEPS = 10  # The first candidates are steps, and the rest ramps.
TRAIL = 192
FLOOR = 2.5  # Scores above this make up an excursion, whose peak is remembered.
NEIGHBOURS = 4
_JUMP = 25.0  # A squared innovation beyond this is put down to wander, and spares the regression.
# A drift looks like long memory, and would talk the bank into the model that excuses it. So the
# readings before an onset count this many times more in the choice of model.
_TRUST = 2.0

FILTER = np.dtype(
    [(name, "f8") for name in ("noise", "wander", "memory", "walk", "adapting", "bending")]
    + [
        (name, "f8")
        for name in ("squares", "freedom", "count", "logs", "fit", "handicap", "seasonal")
    ]
    + [("mean", "f8", STATES), ("covariance", "f8", (STATES, STATES))]
    + [("error", "f8", (CANDIDATES, STATES))]
    + [(name, "f8", CANDIDATES) for name in ("evidence", "information")]
    + [(name, "f8", CANDIDATES) for name in ("squares_before", "fit_before")]
)
BANK = np.dtype(
    [
        (name, "i8")
        for name in ("count", "tick", "ticks", "best", "quiet", "childhood", "waiting", "stirring")
    ]
    + [
        (name, "f8")
        for name in ("reading", "surprise", "jitter", "power", "alone", "weather", "recall")
    ]
    + [(name, "f8") for name in ("gross", "gross_threshold", "smallest", "alarm")]
    + [("inputs", "f8", STATES), ("trail", "f8", TRAIL), ("times", "f8", TRAIL)]
    + [(name, "i8", CANDIDATES) for name in ("born", "since", "model")]
    + [(name, "f8", CANDIDATES) for name in ("onset", "z", "size", "weather_before")]
    + [("neighbours", "i8", NEIGHBOURS), ("shared", "f8", (NEIGHBOURS, 3))]
    + [(name, "f8", 2) for name in ("threshold", "score", "peak")]
    + [("slot", "i8", 2), ("peaks", "f8", (2, 40))]
)
# What a bank is given: `blur` is added to the noise's variance, and `slip` to the level's.
# `gust` adds that many times the usual variance to the wander's.
FEED = np.dtype(
    [(name, "f8") for name in ("reading", "time", "blur", "slip", "gust")]
    + [("inputs", "f8", STATES)]
)


@njit(cache=True, nogil=True, error_model="numpy")
def advance(
    banks: np.ndarray, filters: np.ndarray, feeds: np.ndarray, tick: int, slow: bool
) -> bool:
    """Take in each channel's feed, where it has a reading. True if a score passes its threshold."""
    slots, gain = CANDIDATES if slow else STEPS, np.empty(STATES)
    for column in range(len(banks)):
        bank, feed = banks[column], feeds[column]
        bank.score[0] = bank.score[1] = bank.alarm = 0.0
        if np.isnan(feed.reading):
            continue
        elapsed = tick - bank.tick if bank.count else 1
        _propose(bank, filters[column], feed.time, tick, elapsed, slow)
        _extend_trail(bank, filters[column, bank.best], feed)
        for model in range(filters.shape[1]):
            _predict(filters[column, model], feed, elapsed, slots)
            surprise = _correct(filters[column, model], feed, gain, elapsed, slots)
            if model == bank.best:
                bank.surprise = min(max(surprise, -3.0), 3.0)
        bank.weather += bank.recall * (bank.surprise**2 - bank.weather)
        bank.count, bank.tick, bank.ticks = bank.count + 1, tick, bank.ticks + elapsed
        _weigh(bank, filters[column], slots, 3 if slow else 4)
    alarmed = False
    for column in range(len(banks)):
        if not np.isnan(feeds[column].reading):
            alarmed |= _score(banks, column, slots)
    return alarmed


@njit(cache=True, nogil=True, error_model="numpy")
def _propose(
    bank: Any, filters: np.ndarray, time: float, tick: int, elapsed: int, slow: bool
) -> None:
    """Start candidates at this reading. A slow bank keeps older onsets ever more sparsely."""
    if bank.quiet > 0:
        bank.quiet -= 1
        return
    chosen = 0 if slow else 1 << bank.count % STEPS
    for passed in range(tick - min(elapsed, 256) + 1 if slow else tick + 1, tick + 1):
        twos = 0
        while twos < 7 and not passed >> twos & 1:
            twos += 1
        rank = min(twos, 4)
        chosen |= 1 << (2 * rank + (passed >> min(rank + 1, 4) & 1))
        if twos:
            chosen |= 1 << (STEPS + 2 * (twos - 1) + (passed >> min(twos + 1, 7) & 1))
    for slot in range(CANDIDATES):
        if chosen >> slot & 1:
            bank.born[slot], bank.since[slot], bank.onset[slot] = bank.count, tick - elapsed, time
            bank.weather_before[slot] = bank.weather
            for model in filters:
                model.evidence[slot] = model.information[slot] = 0.0
                model.squares_before[slot] = model.squares
                model.fit_before[slot] = slow * _TRUST * (model.fit + model.handicap)
                for state in range(STATES):
                    model.error[slot, state] = state == (STEP if slot < STEPS else SLOPE)


@njit(cache=True, nogil=True, error_model="numpy")
def _extend_trail(bank: Any, model: Any, feed: Any) -> None:
    """The trail adds up the changes that the inputs leave unexplained."""
    change = feed.reading - bank.reading
    for state in range(INPUTS, STATES):
        change -= model.mean[state] * (feed.inputs[state] - bank.inputs[state])
        bank.inputs[state] = feed.inputs[state]
    size = min(abs(change), 4 * bank.jitter) if bank.count > 8 else abs(change)
    bank.jitter += max(1 / (bank.count + 1), 0.005) * (size - bank.jitter)
    bank.trail[bank.count % TRAIL] = bank.trail[(bank.count - 1) % TRAIL] + change
    bank.times[bank.count % TRAIL], bank.reading = feed.time, feed.reading


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _predict(model: Any, feed: Any, elapsed: int, slots: int) -> None:
    kept = model.memory if elapsed == 1 else model.memory ** float(elapsed)
    model.mean[WANDER] *= kept
    model.mean[DRIFT] += elapsed * model.mean[SLOPE]
    for slot in range(slots):
        model.error[slot, WANDER] *= kept
        model.error[slot, DRIFT] += elapsed * model.error[slot, SLOPE]
    for state in range(STATES):
        model.covariance[WANDER, state] *= kept
        model.covariance[DRIFT, state] += elapsed * model.covariance[SLOPE, state]
    for state in range(STATES):
        model.covariance[state, WANDER] *= kept
        model.covariance[state, DRIFT] += elapsed * model.covariance[state, SLOPE]
    model.covariance[WANDER, WANDER] += model.wander * (1 - kept**2) / (1 - model.memory**2)
    model.covariance[LEVEL, LEVEL] += (
        model.walk * elapsed + feed.slip * model.freedom / model.squares
    )
    model.covariance[WANDER, WANDER] += feed.gust
    model.covariance[SLOPE, SLOPE] += model.bending * elapsed
    adapting = model.adapting * elapsed
    for state in range(INPUTS, STATES if adapting else 0):
        # A coefficient turns about today's input, however far that is from the first days'.
        pivot = feed.inputs[state] if state >= THERMAL else 0.0
        model.covariance[state, state] += adapting
        model.covariance[state, LEVEL] -= adapting * pivot
        model.covariance[LEVEL, state] -= adapting * pivot
        model.covariance[LEVEL, LEVEL] += adapting * pivot**2


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _correct(model: Any, feed: Any, gain: np.ndarray, elapsed: int, slots: int) -> float:
    """Returns the innovation in standard deviations."""
    variance = model.squares / model.freedom
    noise = model.noise + feed.blur / variance
    states = len(gain)  # Not a constant, or the loops would be unrolled instead of vectorised.
    spread, innovation = noise, feed.reading
    for state in range(states):
        total = 0.0
        for other in range(states):
            total += model.covariance[state, other] * feed.inputs[other]
        gain[state] = total
        spread += total * feed.inputs[state]
        innovation -= model.mean[state] * feed.inputs[state]
    squared = innovation**2 / spread
    # Young filters know their variance too poorly to call anything a jump.
    most = _JUMP * variance * (1 + (12 / model.freedom) ** 2)
    jump = 10 * spread * (squared / most - 1) if squared > most else 0.0
    model.covariance[WANDER, WANDER] += jump
    gain[WANDER] += jump
    inverse = 1 / (spread + jump)
    for state in range(states):
        model.mean[state] += gain[state] * inverse * innovation
        for other in range(states):
            model.covariance[state, other] -= gain[state] * gain[other] * inverse
    for slot in range(slots):
        seen = 0.0
        for state in range(states):
            seen += model.error[slot, state] * feed.inputs[state]
        for state in range(states):
            model.error[slot, state] -= gain[state] * (inverse * seen)
        model.evidence[slot] += seen * innovation / spread
        model.information[slot] += seen * seen / spread
    kept = 1 - 1 / 700
    model.squares = kept * model.squares + min(squared, most) + 1e-9
    # A reading that mostly teaches the regression says little about the variance.
    own = noise + model.wander + model.walk * elapsed
    model.freedom = kept * model.freedom + min(1.0, 2.5 * own / spread)
    model.count, model.logs = kept * model.count + 1, kept * model.logs + np.log(spread)
    model.fit = -model.handicap - model.logs - model.count * np.log(model.squares)
    return innovation / np.sqrt(spread * variance)


@njit(cache=True, nogil=True, error_model="numpy")
def _weigh(bank: Any, filters: np.ndarray, slots: int, youngest: int) -> None:
    """Each candidate's signed root of twice its log likelihood ratio, best model against best."""
    for index in range(len(filters)):
        if filters[index].fit > filters[bank.best].fit:
            bank.best = index
    young = old = 0.0
    for slot in range(slots):
        bank.z[slot] = 0.0
        if bank.born[slot] < 8:
            continue
        ratio = _likelihood_ratio(bank, filters, slot)
        reach = 1 if slot < STEPS else bank.tick - bank.since[slot]
        if abs(bank.size[slot]) * reach < bank.smallest:
            continue
        if bank.count - bank.born[slot] < youngest:
            young = max(young, ratio)
            continue
        old = max(old, ratio)
        z = np.sqrt(ratio / (0.1 + 0.9 * bank.weather_before[slot]))
        if slot < STEPS and z > 1.4:
            z *= _persistence(bank, bank.born[slot], bank.size[slot])
        bank.z[slot] = z if bank.size[slot] > 0 else -z
    # An earlier onset comes of age first, and would give a change the wrong start and size.
    # A slow bank waits on a near tie too, as an old ramp can mimic a step across a gap.
    bank.waiting, bank.stirring = (
        (1.15 if slots > STEPS else 1) * young > old,
        max(young, old) > _JUMP,
    )


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _likelihood_ratio(bank: Any, filters: np.ndarray, slot: int) -> float:
    most, best = 0.0, -np.inf
    for model in filters:
        best = max(best, model.fit + model.fit_before[slot])
    for index in range(len(filters)):
        model = filters[index]
        behind = best - model.fit - model.fit_before[slot]
        if behind > 40 or model.information[slot] <= 0:
            continue
        size = model.evidence[slot] / model.information[slot]
        explained = size * model.evidence[slot]
        share = explained / max(model.squares - explained, 0.7 * model.squares_before[slot])
        if (model.freedom - 1) * share - behind > most:
            ratio = (model.freedom - 1) * np.log1p(share) - behind
            if ratio > most:
                most, bank.model[slot], bank.size[slot] = ratio, index, size
    return most


@njit(cache=True, nogil=True, error_model="numpy")
def _persistence(bank: Any, born: int, size: float) -> float:
    """Discount a step that has not lasted, or after which the channel has not settled."""
    before, late, age = 0.0, 0.0, bank.count - born
    for back in range(1, 4):
        before += bank.trail[(born - back) % TRAIL] / 3
    for back in range(1, age // 2 + 1):
        late += bank.trail[(bank.count - back) % TRAIL] / (age // 2)
    last = bank.trail[(bank.count - 1) % TRAIL]
    unrest = abs(last - bank.trail[(bank.count - 2) % TRAIL])
    unrest += abs(bank.trail[(bank.count - 2) % TRAIL] - bank.trail[(bank.count - 3) % TRAIL])
    lasted = min(max(1.4 * (late - before) / size, 0.0), 1.0)
    return lasted / max(1.0, unrest / (5 * bank.jitter + 1e-12))


@njit(cache=True, nogil=True, error_model="numpy")
def _score(banks: np.ndarray, column: int, slots: int) -> bool:
    """Score the best step and ramp with the neighbours' help, and remember excursions' peaks."""
    bank = banks[column]
    rate = max(1 / (bank.count + 10), 1 / 700)
    bank.power += rate * (bank.surprise**2 - bank.power)
    for place in range(NEIGHBOURS):
        other = banks[bank.neighbours[place]]
        if bank.neighbours[place] >= 0 and other.tick == bank.tick and other.count:
            shared = bank.shared[place]
            shared[0] += rate * (bank.surprise * other.surprise - shared[0])
            shared[1] += rate * (other.surprise**2 - shared[1])
            shared[2] = min(max(shared[0] / np.sqrt(bank.power * shared[1]), -0.95), 0.95)
    for slot in range(slots):
        kind = int(slot >= STEPS)
        if 2 * abs(bank.z[slot]) > max(FLOOR - (bank.peak[kind] > 0), bank.score[kind]):
            score = _against_neighbours(banks, bank, slot)
            if score > bank.score[kind]:
                bank.score[kind], bank.slot[kind] = score, slot
    for kind in range(2):
        if bank.score[kind] > FLOOR and bank.ticks > bank.childhood:
            bank.peak[kind] = max(bank.peak[kind], bank.score[kind])
        elif bank.peak[kind] and bank.score[kind] < FLOOR - 1:
            lowest = 0
            for place in range(bank.peaks.shape[1]):
                lowest = place if bank.peaks[kind, place] < bank.peaks[kind, lowest] else lowest
            bank.peaks[kind, lowest] = max(bank.peaks[kind, lowest], bank.peak[kind])
            bank.peak[kind] = 0.0
    gross = bank.score[0] > 0 and abs(bank.size[bank.slot[0]]) > bank.gross
    # A leap that a neighbour shares is more often weather or load, and gets no favour.
    for place in range(NEIGHBOURS if gross and bank.alone else 0):
        gross &= not abs(_echo(banks, bank, place, bank.slot[0])) > bank.score[0] / 2
    for_steps = bank.gross_threshold if gross else bank.threshold[0]
    bank.alarm = max(bank.score[0] / for_steps, bank.score[1] / bank.threshold[1])
    bank.alarm *= not bank.waiting
    return bank.alarm > 1


@njit(cache=True, nogil=True, error_model="numpy")
def _against_neighbours(banks: np.ndarray, bank: Any, slot: int) -> float:
    """A candidate's score, given the same onset in its two closest neighbours.

    It must stand out from both to gain, and gains twofold at most, so that a neighbour's change
    is not blamed on a sound channel. It keeps `alone` of its score, so that a shared one is found.
    """
    own, sign = abs(bank.z[slot]), np.sign(bank.z[slot])
    first, second = (0.3, own), (0.3, np.inf)
    for place in range(NEIGHBOURS):
        link = bank.shared[place, 2]
        echo = _echo(banks, bank, place, slot) if abs(link) > 0.3 else np.nan
        if np.isnan(echo):
            continue
        pair = abs(link), (own - sign * link * echo) / np.sqrt(1 - link**2)
        if pair[0] > first[0]:
            first, second = pair, first if first[0] > 0.3 else second
        elif pair[0] > second[0]:
            second = pair
    score = min(first[1], second[1]) if second[0] > 0.8 * first[0] else first[1]
    return min(max(score, bank.alone * own), 2 * own)


@njit(cache=True, nogil=True, error_model="numpy")
def _echo(banks: np.ndarray, bank: Any, place: int, slot: int) -> float:
    """A neighbour's evidence for the same kind and onset, or NaN where it has none."""
    other = banks[bank.neighbours[place]]
    if bank.neighbours[place] >= 0 and other.tick == bank.tick:
        for same in range(STEPS) if slot < STEPS else range(STEPS, CANDIDATES):
            if other.onset[same] == bank.onset[slot] and other.born[same] >= 8:
                return other.z[same]
    return np.nan
