"""The records that detection's compiled loops change, with the sizes of their arrays.

Readings are averaged into cells of one period (see `series.screening.period_of`), usually an
hour. A tick is a cell for the fast bank of filters, and a day for the slow one. The filters work
in a unit of their own, which is `ChannelInputs.scale`.
"""

from typing import Annotated, Protocol

from kingpost.series.compiling import Floats, Integers, record_dtype
from kingpost.series.screening import LONGEST_SPIKE, ReadingHistory

# A filter's states. From INPUTS on they are the coefficients of the regression on inputs.
WANDER, LEVEL, STEP, DRIFT, SLOPE, INPUTS = range(6)
STATES = 18
# The two searches.
FOR_STEPS, FOR_RAMPS = range(2)
HELD = LONGEST_SPIKE + 1  # cells in hand, from which a spike can still be taken out
# By judgement.
CANDIDATES, STEPS = 24, 10  # onsets being weighed: the first are of steps, and the rest of ramps
TRAIL = 192  # readings in a bank's trail
PEAKS = 40  # of past scores, kept for each search
NEIGHBOURS, SOURCES, LAGS = 4, 3, 4  # of a channel; and delayed copies of each source
OWN = SOURCES  # the channel's own place in `centre` and `scale`


class FaultScreen(ReadingHistory, Protocol):
    """The checks of one channel's readings, in its own unit."""

    lower: float  # the user's limits
    upper: float
    lowest_possible: float  # below which the sensor is at fault
    patience: float  # seconds of silence that make it stale; 0 to judge by its interval
    movement: float  # mean absolute change between readings
    jump: float  # the change that began a possible spike, or 0 if there is none
    jump_time: float
    jump_count: float  # the count of readings then
    anchor: float  # the reading before it
    peak: float  # the furthest departure from that since
    spikes: Annotated[Floats, 3]  # the highest spikes so far, in rising order
    change: float  # the last first difference of the readings
    bend: float  # and second difference
    roughness: float  # mean absolute third difference
    evidence: float  # the cumulative sum for a noisy spell, in cells
    total: Annotated[Floats, HELD]  # of the sound readings in each cell in hand, as a ring
    kept: Annotated[Floats, HELD]  # their number
    doubted_total: Annotated[Floats, HELD]  # the same of the readings since a jump
    doubted: Annotated[Floats, HELD]


class Spell(Protocol):
    """One kind of fault in one channel. Times are in seconds."""

    start: float
    last: float
    raised: float  # NaN while there is no such fault
    size: float
    strength: float  # the evidence, as a multiple of what raises an episode


class ChannelInputs(Protocol):
    """What explains one channel. Its sources are the temperatures and drivers chosen for it."""

    ready: bool  # whether they have been chosen, and the filters started
    sources: Annotated[Integers, SOURCES]  # their columns; -1 for none
    centre: Annotated[Floats, SOURCES + 1]  # taken from each source, and from the channel,
    scale: Annotated[Floats, SOURCES + 1]  # which is then divided by this
    likeness: Annotated[Floats, NEIGHBOURS]  # absolute correlation with each neighbour's changes
    swing: float  # the spread of its changes, over that of their unexplained part
    resolution: float  # the least change between cells
    time: float  # of the last cell
    read: float  # of the last cell with a reading
    reading: float
    source: Annotated[Floats, SOURCES]  # each one's last value
    seen: Annotated[Floats, SOURCES]  # its time
    source_change: Annotated[Floats, SOURCES]  # its mean absolute change in a cell
    lagged: Annotated[Floats, SOURCES, LAGS]  # its delayed copies
    level_variance: float  # that faults of the sources have added since the last reading
    cycles: Annotated[Floats, 2]  # the present values of the daily and the weekly shape
    usual_change: Annotated[Floats, 24 + 168]  # at each hour of the day, then of the week
    visits: Annotated[Floats, 24 + 168]  # how many changes each rests on
    usual_total: Annotated[Floats, 2]  # their sums over the day and over the week
    cycle_error: float  # mean absolute error of the week's usual changes
    day_start: float  # the day in hand: its first time,
    day_count: float  # its cells with a reading,
    day_reading: float  # and its sums of the readings,
    day_inputs: Annotated[Floats, STATES]  # of the slow bank's inputs,
    day_scatter: float  # of squared changes,
    day_noise_variance: float  # and of the variances in `FilterFeed`
    day_level_variance: float
    usual_count: float  # of cells in a full day
    warmth: float  # the last day's mean of the first source
    warmth_change: float  # its mean absolute change in a day
    front_days: float  # left of the allowance for a weather front
    alarms: float  # how many steps and drifts were raised in doubt
    leaps: float  # how many of those were gross steps


class FilterFeed(Protocol):
    """One tick's reading, as a bank of filters is given it."""

    reading: float  # NaN if there is none
    time: float
    noise_variance: float  # added to the reading's
    level_variance: float  # added to the level's
    wander_variance: float  # added to the wander's, as a multiple of the filter's own variance
    inputs: Annotated[Floats, STATES]  # the observation vector


class ChannelFilter(Protocol):
    """One Kalman filter. Its variances are in units of `squares / freedom`."""

    noise: float  # these eight are its `state.WanderModel`
    wander: float
    memory: float
    walk: float
    adapting: float
    bending: float
    seasonal: float
    handicap: float
    mean: Annotated[Floats, STATES]
    covariance: Annotated[Floats, STATES, STATES]
    squares: float  # fading sum of squared innovations over their variances
    freedom: float  # its degrees of freedom
    count: float  # fading count of readings
    logs: float  # fading sum of the logarithms of those variances
    fit: float  # twice the log likelihood, less the handicap
    error: Annotated[Floats, CANDIDATES, STATES]  # that a unit change would have left in `mean`
    evidence: Annotated[Floats, CANDIDATES]  # over `information`, this estimates the change
    information: Annotated[Floats, CANDIDATES]  # one over that estimate's variance
    squares_before: Annotated[Floats, CANDIDATES]  # `squares` at the onset
    fit_before: Annotated[Floats, CANDIDATES]  # the extra weight of the readings before it


class FilterBank(Protocol):
    """What a channel's fast or slow filters share, and what they have found."""

    count: int  # of readings
    tick: int  # of the last one
    ticks: int  # since the first
    warm_up: int  # ticks before which peaks are not remembered
    best: int  # the filter that fits best
    reading: float  # the last one
    inputs: Annotated[Floats, STATES]  # and its inputs
    innovation: float  # the best filter's, in standard deviations, clipped
    power: float  # its long-run mean square
    volatility: float  # its recent mean square
    volatility_rate: float  # the newest one's share in that
    jitter: float  # mean absolute change that the inputs leave unexplained
    trail: Annotated[Floats, TRAIL]  # the running sum of those changes, as a ring
    times: Annotated[Floats, TRAIL]
    # Candidates.
    quiet: int  # readings to pass before the next is started
    born: Annotated[Integers, CANDIDATES]  # the count of readings at its onset; -1 for none
    since: Annotated[Integers, CANDIDATES]  # the tick of the reading before
    onset: Annotated[Floats, CANDIDATES]  # in seconds
    volatility_before: Annotated[Floats, CANDIDATES]
    z: Annotated[Floats, CANDIDATES]  # its signed score, in standard deviations
    size: Annotated[Floats, CANDIDATES]  # of a step, or of a ramp in one tick
    model: Annotated[Integers, CANDIDATES]  # the filter that favours it most
    waiting: int  # 1 while the best candidate is too young to be scored
    stirring: int  # 1 while some candidate is strong
    # Neighbours.
    neighbours: Annotated[Integers, NEIGHBOURS]  # their columns; -1 for none
    shared: Annotated[Floats, NEIGHBOURS, 3]  # innovations' mean product, their power, correlation
    alone: float  # the share of a score that is kept when the neighbours moved too
    # By search.
    score: Annotated[Floats, 2]  # the best, with the neighbours' help
    slot: Annotated[Integers, 2]  # its candidate
    threshold: Annotated[Floats, 2]
    peak: Annotated[Floats, 2]  # of the present excursion of the score
    peaks: Annotated[Floats, 2, PEAKS]  # the highest of past excursions
    smallest: float  # the least size of a change
    gross: float  # a step larger than this
    gross_threshold: float  # has this threshold instead
    alarm: float  # the greater score over its threshold


SCREEN = record_dtype(FaultScreen)
SPELL = record_dtype(Spell)
GAUGE = record_dtype(ChannelInputs)
FEED = record_dtype(FilterFeed)
FILTER = record_dtype(ChannelFilter)
BANK = record_dtype(FilterBank)
