"""A bank of Kalman filters that explains a channel, and weighs each onset of a step or a ramp.

A reading is wander + level + step + drift + a regression on inputs + noise. The models of a bank
differ in how the remainder wanders; their common variance is estimated. For each candidate onset a
filter also carries the error that a unit change would have left in its state, which gives the
change's likelihood ratio without a second pass (Willsky and Jones's generalised likelihood ratio).
"""

import numpy as np

from kingpost.detection.records import (
    CANDIDATES,
    DRIFT,
    FOR_RAMPS,
    FOR_STEPS,
    INPUTS,
    LEVEL,
    NEIGHBOURS,
    PEAKS,
    SLOPE,
    STATES,
    STEP,
    STEPS,
    TRAIL,
    WANDER,
    ChannelFilter,
    FilterBank,
    FilterFeed,
)
from kingpost.series import state_space
from kingpost.series.compiling import compiled, inlined, kernel, vectorised

_FIRST_SOURCE = 11  # the state at which a fast bank's cycles end and its sources start
_PRODUCT, _POWER, _CORRELATION = range(3)  # in `FilterBank.shared`

# The rest is set by judgement.
# The filters.
_WINDOW = 700.0  # readings, over which variances and fits are averaged
_JUMP = 25.0  # a squared innovation beyond this is put down to wander, and spares the regression;
_JUMP_VARIANCE = 10.0  # this many times the excess is added to the wander's variance
_YOUNG_FREEDOM = 12.0  # a filter with fewer degrees of freedom hardly knows a jump
_FULL_FREEDOM = 2.5  # a reading counts in full up to this many times the unavoidable variance
_MOST_INNOVATION = 3.0  # standard deviations, as compared between channels
_LEAST_JITTER_SHARE, _MOST_JITTER = 0.005, 4.0  # of the newest change; and its cap, in usual ones
# Candidates.
FIRST_ONSET = 8  # readings, before which an onset is not scored
_FAST_AGE, _SLOW_AGE = 4, 3  # readings after an onset, before which it is not scored
_STEP_LEVELS, _RAMP_LEVELS = STEPS // 2, (CANDIDATES - STEPS) // 2  # see `_propose`
_LONGEST_TURN = 2 * 2**_RAMP_LEVELS  # ticks, in which every slot has had its turn
# A drift looks like long memory, and would talk the bank into the model that excuses it. So the
# readings before an onset count this many times more in a slow bank's choice of model.
_TRUST = 2.0
_HOPELESS = 40.0  # twice the log likelihood by which a model trails, beyond which it is skipped
_LEAST_SQUARES = 0.7  # of those before an onset, that a change must leave unexplained
_VOLATILITY_WEIGHT = 0.9  # of recent variance in a score, beside the long run's
_STIRRING = 25.0  # twice the log likelihood ratio of a strong candidate
_NEAR_TIE = 1.15
# A step's persistence.
_CHECKED_FROM = 1.4  # the score
_LASTED = 1.4  # one over the share of the step that must be left in the trail
_BEFORE, _UNSETTLED = 3, 5.0  # readings before it; and jitters in the last two changes
# Scores.
FLOOR = 2.5  # scores above this make up an excursion, whose peak is remembered;
_HYSTERESIS = 1.0  # it ends this far below
_PRIOR_READINGS = 10  # that the first, zero correlations with neighbours are worth
_LEAST_CORRELATION, _MOST_CORRELATION = 0.3, 0.95
_RIVAL = 0.8  # of the closest neighbour's correlation, from which the second must agree
_MOST_GAIN = 2.0  # of a score, from neighbours that stayed put
_SHARED_LEAP = 0.5  # of a gross step's score, from which a neighbour shares it


@kernel
def advance(
    banks: np.ndarray, filters: np.ndarray, feeds: np.ndarray, tick: int, slow: bool
) -> bool:
    """Take in each channel's feed, where it has a reading. True if a score passes its threshold."""
    slots, cross = CANDIDATES if slow else STEPS, np.empty(STATES)
    due = np.empty(CANDIDATES)
    for column in range(len(banks)):
        bank: FilterBank = banks[column]
        feed: FilterFeed = feeds[column]
        bank.score[FOR_STEPS] = bank.score[FOR_RAMPS] = bank.alarm = 0.0
        if np.isnan(feed.reading):
            continue
        elapsed = tick - bank.tick if bank.count else 1
        _propose(bank, tick, elapsed, slow, due)
        for slot in range(slots):
            if due[slot]:
                _start(bank, filters[column], slot, feed.time, tick - elapsed, slow)
        _extend_trail(bank, filters[column, bank.best], feed)
        for model in range(filters.shape[1]):
            _predict(filters[column, model], feed, elapsed, slots)
            innovation = _update(filters[column, model], feed, cross, elapsed, slots)
            if model == bank.best:
                bank.innovation = min(max(innovation, -_MOST_INNOVATION), _MOST_INNOVATION)
        bank.volatility += bank.volatility_rate * (bank.innovation**2 - bank.volatility)
        bank.count, bank.tick, bank.ticks = bank.count + 1, tick, bank.ticks + elapsed
        _weigh(bank, filters[column], slots, slow)
    alarmed = False
    for column in range(len(banks)):
        if not np.isnan(feeds[column].reading):
            bank = banks[column]
            _correlate(banks, bank)
            _score(banks, bank, slots)
            _remember_peaks(bank)
            _set_alarm(banks, bank)
            alarmed |= bank.alarm > 1
    return alarmed


@compiled
def _propose(bank: FilterBank, tick: int, elapsed: int, slow: bool, due: np.ndarray) -> None:
    """Mark with 1 in `due` the slots whose candidates give way to new ones at this reading.

    A fast bank keeps the latest onsets of steps. A slow bank keeps older onsets ever more
    sparsely: a tick that can be halved n times belongs to level n, which has two slots that are
    used in turn. The highest level also takes those above it.
    """
    for slot in range(CANDIDATES):
        due[slot] = 0
    if bank.quiet > 0:
        bank.quiet -= 1
    elif not slow:
        due[bank.count % STEPS] = 1
    else:
        for passed in range(tick - min(elapsed, _LONGEST_TURN) + 1, tick + 1):
            level, turn = _level(passed, _STEP_LEVELS - 1)
            due[2 * level + turn] = 1
            # Ramps need no onset on odd ticks, so their levels start from 1.
            level, turn = _level(passed, _RAMP_LEVELS)
            if level:
                due[STEPS + 2 * (level - 1) + turn] = 1


@compiled
def _level(tick: int, highest: int) -> tuple[int, int]:
    """How often a tick can be halved, up to `highest`, and which slot of that level is its turn."""
    for level in range(highest):
        if tick % 2:
            return level, tick // 2 % 2
        tick //= 2
    return highest, tick % 2


@inlined
def _start(
    bank: FilterBank, filters: np.ndarray, slot: int, time: float, since: int, slow: bool
) -> None:
    bank.born[slot], bank.since[slot], bank.onset[slot] = bank.count, since, time
    bank.volatility_before[slot] = bank.volatility
    for index in range(len(filters)):
        model: ChannelFilter = filters[index]
        model.evidence[slot] = model.information[slot] = 0.0
        model.squares_before[slot] = model.squares
        model.fit_before[slot] = _TRUST * (model.fit + model.handicap) if slow else 0.0
        for state in range(STATES):
            model.error[slot, state] = 0.0
        model.error[slot, STEP if slot < STEPS else SLOPE] = 1.0


@inlined
def _extend_trail(bank: FilterBank, model: ChannelFilter, feed: FilterFeed) -> None:
    """Add to the trail the change that the inputs leave unexplained."""
    change = feed.reading - bank.reading
    for state in range(INPUTS, STATES):
        change -= model.mean[state] * (feed.inputs[state] - bank.inputs[state])
        bank.inputs[state] = feed.inputs[state]
    size = abs(change)
    if bank.count > FIRST_ONSET:
        size = min(size, _MOST_JITTER * bank.jitter)
    bank.jitter += max(1 / (bank.count + 1), _LEAST_JITTER_SHARE) * (size - bank.jitter)
    bank.trail[bank.count % TRAIL] = bank.trail[(bank.count - 1) % TRAIL] + change
    bank.times[bank.count % TRAIL], bank.reading = feed.time, feed.reading


@vectorised
def _predict(model: ChannelFilter, feed: FilterFeed, elapsed: int, slots: int) -> None:
    """Carry a filter over some ticks. Only the wander and the drift move, so this is by hand."""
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
    wander = model.wander * (1 - kept**2) / (1 - model.memory**2)
    model.covariance[WANDER, WANDER] += wander + feed.wander_variance
    level = model.walk * elapsed + feed.level_variance * model.freedom / model.squares
    model.covariance[LEVEL, LEVEL] += level
    model.covariance[SLOPE, SLOPE] += model.bending * elapsed
    if model.adapting:
        adapting = model.adapting * elapsed
        for state in range(INPUTS, STATES):
            # A coefficient turns about today's input, however far that is from the first days'.
            pivot = feed.inputs[state] if state >= _FIRST_SOURCE else 0.0
            model.covariance[state, state] += adapting
            model.covariance[state, LEVEL] -= adapting * pivot
            model.covariance[LEVEL, state] -= adapting * pivot
            model.covariance[LEVEL, LEVEL] += adapting * pivot**2


@vectorised
def _update(
    model: ChannelFilter, feed: FilterFeed, cross: np.ndarray, elapsed: int, slots: int
) -> float:
    """Condition a filter and its candidates on a reading; return the standardised innovation."""
    unit = model.squares / model.freedom
    noise = model.noise + feed.noise_variance / unit
    variance = noise + state_space.cross_covariance(model.covariance, feed.inputs, cross)
    # A length that is not a constant has the loops vectorised instead of unrolled.
    observation = feed.inputs[: len(cross)]
    innovation = feed.reading - state_space.dot(observation, model.mean[:])
    squared = innovation**2 / variance
    most = _JUMP * unit * (1 + (_YOUNG_FREEDOM / model.freedom) ** 2)
    jump = _JUMP_VARIANCE * variance * (squared / most - 1) if squared > most else 0.0
    model.covariance[WANDER, WANDER] += jump
    cross[WANDER] += jump
    state_space.update_mean(model.mean[:], cross, variance + jump, innovation)
    state_space.update_covariance(model.covariance, cross, variance + jump)
    for slot in range(slots):
        # The signature is what a unit change at this onset would add to the innovation.
        error = model.error[slot]
        signature = state_space.dot(observation, error)
        state_space.update_mean(error, cross, variance + jump, -signature)
        model.evidence[slot] += signature * innovation / variance
        model.information[slot] += signature * signature / variance
    kept = 1 - 1 / _WINDOW
    model.squares = kept * model.squares + min(squared, most) + 1e-9  # so that it is never zero
    # A reading that mostly teaches the regression says little about the variance.
    unavoidable = noise + model.wander + model.walk * elapsed
    model.freedom = kept * model.freedom + min(1.0, _FULL_FREEDOM * unavoidable / variance)
    model.count, model.logs = kept * model.count + 1, kept * model.logs + np.log(variance)
    model.fit = -model.handicap - model.logs - model.count * np.log(model.squares)
    return innovation / np.sqrt(variance * unit)


@compiled
def _weigh(bank: FilterBank, filters: np.ndarray, slots: int, slow: bool) -> None:
    """Set each candidate's `z`: the signed root of twice its log likelihood ratio."""
    for index in range(len(filters)):
        if filters[index].fit > filters[bank.best].fit:
            bank.best = index
    young = old = 0.0
    for slot in range(slots):
        bank.z[slot] = 0.0
        if bank.born[slot] < FIRST_ONSET:
            continue
        ratio = _likelihood_ratio(bank, filters, slot)
        reach = 1 if slot < STEPS else bank.tick - bank.since[slot]
        if abs(bank.size[slot]) * reach < bank.smallest:
            continue
        if bank.count - bank.born[slot] < (_SLOW_AGE if slow else _FAST_AGE):
            young = max(young, ratio)
            continue
        old = max(old, ratio)
        variance = 1 - _VOLATILITY_WEIGHT + _VOLATILITY_WEIGHT * bank.volatility_before[slot]
        z = np.sqrt(ratio / variance)
        if slot < STEPS and z > _CHECKED_FROM:
            z *= _persistence(bank, bank.born[slot], bank.size[slot])
        bank.z[slot] = z if bank.size[slot] > 0 else -z
    # An earlier onset comes of age first, and would give a change the wrong start and size.
    # A slow bank waits on a near tie too, as an old ramp can mimic a step across a gap.
    bank.waiting = (_NEAR_TIE * young if slow else young) > old
    bank.stirring = max(young, old) > _STIRRING


@inlined
def _likelihood_ratio(bank: FilterBank, filters: np.ndarray, slot: int) -> float:
    """Twice the log ratio of the best model with this change to the best without.

    Also notes that model and its size of the change in the bank.
    """
    most, best = 0.0, -np.inf
    for index in range(len(filters)):
        model: ChannelFilter = filters[index]
        best = max(best, model.fit + model.fit_before[slot])
    for index in range(len(filters)):
        model = filters[index]
        behind = best - model.fit - model.fit_before[slot]
        if behind > _HOPELESS or model.information[slot] <= 0:
            continue
        size = model.evidence[slot] / model.information[slot]
        explained = size * model.evidence[slot]
        left = max(model.squares - explained, _LEAST_SQUARES * model.squares_before[slot])
        # Since log1p(x) is below x, most models need no logarithm.
        if (model.freedom - 1) * (explained / left) - behind > most:
            ratio = (model.freedom - 1) * np.log1p(explained / left) - behind
            if ratio > most:
                most, bank.model[slot], bank.size[slot] = ratio, index, size
    return most


@inlined
def _persistence(bank: FilterBank, born: int, size: float) -> float:
    """A factor below 1 for a step that has not lasted, or after which the trail is unsettled."""
    before, late, half = 0.0, 0.0, (bank.count - born) // 2
    for back in range(1, _BEFORE + 1):
        before += bank.trail[(born - back) % TRAIL] / _BEFORE
    for back in range(1, half + 1):
        late += bank.trail[(bank.count - back) % TRAIL] / half
    last, previous = bank.trail[(bank.count - 1) % TRAIL], bank.trail[(bank.count - 2) % TRAIL]
    movement = abs(last - previous) + abs(previous - bank.trail[(bank.count - 3) % TRAIL])
    lasted = min(max(_LASTED * (late - before) / size, 0.0), 1.0)
    return lasted / max(1.0, movement / (_UNSETTLED * bank.jitter + 1e-12))


@compiled
def _score(banks: np.ndarray, bank: FilterBank, slots: int) -> None:
    """Find the best step and the best ramp, and score them with the neighbours' help."""
    for slot in range(slots):
        search = FOR_STEPS if slot < STEPS else FOR_RAMPS
        floor = FLOOR - _HYSTERESIS if bank.peak[search] > 0 else FLOOR
        if _MOST_GAIN * abs(bank.z[slot]) > max(floor, bank.score[search]):
            score = _against_neighbours(banks, bank, slot)
            if score > bank.score[search]:
                bank.score[search], bank.slot[search] = score, slot


@inlined
def _set_alarm(banks: np.ndarray, bank: FilterBank) -> None:
    """Compare the scores with their thresholds, unless a younger candidate is awaited."""
    score, slot = bank.score[FOR_STEPS], bank.slot[FOR_STEPS]
    gross = score > 0 and abs(bank.size[slot]) > bank.gross
    if gross and bank.alone:
        # A leap that a neighbour shares is more often weather or load, and gets no favour.
        for place in range(NEIGHBOURS):
            if abs(_neighbours_z(banks, bank, place, slot)) > _SHARED_LEAP * score:
                gross = False
    if not bank.waiting:
        threshold = bank.gross_threshold if gross else bank.threshold[FOR_STEPS]
        bank.alarm = max(score / threshold, bank.score[FOR_RAMPS] / bank.threshold[FOR_RAMPS])


@inlined
def _correlate(banks: np.ndarray, bank: FilterBank) -> None:
    """Update the correlation of this channel's innovations with each neighbour's."""
    rate = max(1 / (bank.count + _PRIOR_READINGS), 1 / _WINDOW)
    bank.power += rate * (bank.innovation**2 - bank.power)
    for place in range(NEIGHBOURS):
        other: FilterBank = banks[bank.neighbours[place]]
        if bank.neighbours[place] >= 0 and other.tick == bank.tick and other.count:
            shared = bank.shared[place]
            shared[_PRODUCT] += rate * (bank.innovation * other.innovation - shared[_PRODUCT])
            shared[_POWER] += rate * (other.innovation**2 - shared[_POWER])
            correlation = shared[_PRODUCT] / np.sqrt(bank.power * shared[_POWER])
            shared[_CORRELATION] = min(max(correlation, -_MOST_CORRELATION), _MOST_CORRELATION)


@inlined
def _remember_peaks(bank: FilterBank) -> None:
    """Follow each score's excursion. At its end, its peak replaces the lowest one kept."""
    for search in range(2):
        if bank.score[search] > FLOOR and bank.ticks > bank.warm_up:
            bank.peak[search] = max(bank.peak[search], bank.score[search])
        elif bank.peak[search] and bank.score[search] < FLOOR - _HYSTERESIS:
            lowest = 0
            for place in range(PEAKS):
                if bank.peaks[search, place] < bank.peaks[search, lowest]:
                    lowest = place
            bank.peaks[search, lowest] = max(bank.peaks[search, lowest], bank.peak[search])
            bank.peak[search] = 0.0


@inlined
def _against_neighbours(banks: np.ndarray, bank: FilterBank, slot: int) -> float:
    """A candidate's score, given the same onset in its two closest neighbours.

    It must stand out from both to gain, and its gain is bounded, so that a neighbour's change is
    not blamed on a sound channel. It keeps `alone` of its score, so that a shared one is found.
    """
    own, sign = abs(bank.z[slot]), np.sign(bank.z[slot])
    closest = second = _LEAST_CORRELATION
    score, second_score = own, np.inf
    for place in range(NEIGHBOURS):
        correlation = bank.shared[place, _CORRELATION]
        if not abs(correlation) > _LEAST_CORRELATION:
            continue
        theirs = _neighbours_z(banks, bank, place, slot)
        if np.isnan(theirs):
            continue
        conditional = (own - sign * correlation * theirs) / np.sqrt(1 - correlation**2)
        if abs(correlation) > closest:
            if closest > _LEAST_CORRELATION:
                second, second_score = closest, score
            closest, score = abs(correlation), conditional
        elif abs(correlation) > second:
            second, second_score = abs(correlation), conditional
    if second > _RIVAL * closest:
        score = min(score, second_score)
    return min(max(score, bank.alone * own), _MOST_GAIN * own)


@compiled
def _neighbours_z(banks: np.ndarray, bank: FilterBank, place: int, slot: int) -> float:
    """A neighbour's `z` for the same kind and onset, or NaN where it has none."""
    other: FilterBank = banks[bank.neighbours[place]]
    if bank.neighbours[place] >= 0 and other.tick == bank.tick:
        for same in range(STEPS) if slot < STEPS else range(STEPS, CANDIDATES):
            if other.onset[same] == bank.onset[slot] and other.born[same] >= FIRST_ONSET:
                return other.z[same]
    return np.nan
