"""Spells past a limit, as findings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kingpost.monitor.analyses import passages
from kingpost.monitor.analyses.backlog import condensed, without_inherited
from kingpost.monitor.analyses.passages import Passage
from kingpost.monitor.analyses.series import SiteSeries
from kingpost.monitor.findings import Finding, Survey, amount, basis_of
from kingpost.monitor.intake import changes
from kingpost.monitor.intake.dating import AHEAD
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store
from kingpost.monitor.thresholds import Check, Thresholds, strictest_of
from kingpost.series.over_range import BREAK
from kingpost.units import spell_duration
from kingpost.units.durations import DAY
from kingpost.words import counted

_DIGITS = 6  # enough to tell a reading from the limit that it has just passed


class LimitsChecked(NamedTuple):
    """`spells` has every spell, of which the `survey` may gather the old ones."""

    survey: Survey
    spells: list[Finding]


def check_limits(
    store: Store, site: Site, series: SiteSeries, thresholds: Thresholds
) -> LimitsChecked:
    """A spell lasts until a reading inside the limit comes a day after the last one past it."""
    last_read = passages.check(store, series, thresholds)
    checks = {(check.channel, check.facet): check for check in thresholds}
    bases = {name: _basis(series, check, thresholds[check]) for name, check in checks.items()}
    groups: dict[tuple[str, str], list[list[Passage]]] = defaultdict(list)
    reached: dict[tuple[str, str], float] = {}
    for passage in passages.stored(store):
        name = passage.channel, passage.facet
        if name not in reached or passage.before - reached[name] > _break(checks[name]):
            groups[name].append([])
        groups[name][-1].append(passage)
        reached[name] = max(passage.last, reached.get(name, passage.last))

    spells, findings = [], []
    for name, group in groups.items():
        check = checks[name]
        context = _Context(site.keys.levels, series, check, thresholds[check], bases[name])
        own = [context.finding(spell, last_read.get(check.channel)) for spell in group]
        spells += own
        findings += condensed(store, without_inherited(store, own), series.clock)
    amendments = changes.amendments(store)

    def is_over(earlier: Finding) -> bool:
        name = earlier.subject, earlier.facet
        if bases.get(name) != earlier.basis:
            return False
        return amendments.bear_on(earlier, checks[name].per + series.step * checks[name].of_means)

    return LimitsChecked(Survey(("limit", "rate"), findings, is_over), spells)


def _break(check: Check) -> float:
    """One odd reading passes a rate twice: when it comes, and as the start of a later change."""
    return max(BREAK, check.per)


def _basis(series: SiteSeries, check: Check, ranks: dict[int, float]) -> str:
    period = series.period if check.of_means else None
    return basis_of(sorted(ranks.items()), period, series.meaning(check.channel))


class _Context(NamedTuple):
    """What the spells of one check share. `ranks` has its threshold at each rank of level."""

    levels: Sequence[str]
    series: SiteSeries
    check: Check
    ranks: dict[int, float]
    basis: str

    def finding(self, spell: list[Passage], last_read: float | None) -> Finding:
        """At the highest level that the spell's worst reading passed, and sized from that."""
        check, clock = self.check, self.series.clock
        worst = max(spell, key=lambda passage: check.excess(passage.peak, 0.0))
        rank = max(rank for rank, at in self.ranks.items() if check.excess(worst.peak, at) > 0)
        excess = float(check.excess(worst.peak, self.ranks[rank]))
        start, last = spell[0].first, max(passage.last for passage in spell)
        has_ended = last_read is not None and last_read - last > _break(check)
        is_misdated = start > clock.now + AHEAD
        course, lasting = ([], None) if check.per else self._course(spell, last_read)
        return Finding(
            key=f"{check.channel}|{check.facet}|{start:.15g}",
            subject=check.channel,
            kind="rate" if check.per else "limit",
            cause="unknown",
            start=start,
            end=last if has_ended or is_misdated else None,
            until=last,
            size=excess if check.side == "upper" else -excess,
            probability=1.0,
            unit=self.series.units[check.channel],
            reading=worst.peak,
            read_at=worst.peak_at,
            limit=self.ranks[rank],
            rank=rank,
            facet=check.facet,
            basis=self.basis,
            course=course,
            lasting=lasting,
            text=f"{self._sentence(worst, rank, excess)} {self._extent(spell)}".strip(),
        )

    def _course(
        self, spell: list[Passage], last_read: float | None
    ) -> tuple[list[list[float]], float]:
        """Past the strictest threshold. What lasts is the second worst day, or the last reading."""
        limit = strictest_of(self.check, self.ranks.values())
        points = [(each.peak_at, each.peak) for each in spell] + [
            (each.last, each.final) for each in spell
        ]
        course: list[list[float]] = []
        days: dict[float, float] = {}
        for time, reading in sorted(points, reverse=True):
            excess = self.check.excess(reading, limit)
            days[time // DAY] = max(excess, days.get(time // DAY, 0.0))
            if not course or excess > course[0][1]:
                course.insert(0, [time, excess])
        latest = course[-1][1] if course[-1][0] == last_read else 0.0
        return course, max([latest, *sorted(days.values())[:-1]])

    def _sentence(self, worst: Passage, rank: int, excess: float) -> str:
        check, unit = self.check, self.series.units[self.check.channel]
        reading, limit = (amount(value, unit, _DIGITS) for value in (worst.peak, self.ranks[rank]))
        what = f"a mean of {reading}" if check.of_means else f"a reading of {reading}"
        if check.per:
            what = f"a change of {amount(worst.peak, unit)} in {spell_duration(check.per)}"
        side = "above" if check.side == "upper" else "below"
        return (
            f"{check.channel}: {what} at {self.series.clock.words(worst.peak_at)},"
            f" {amount(excess, unit, 3)} {side} its {self.levels[rank]} limit of {limit}."
        )

    def _extent(self, spell: list[Passage]) -> str:
        """A sentence on the spell's other readings, if it has any."""
        latest, words = max(spell, key=lambda passage: passage.last), self.series.clock.words
        if latest.last == spell[0].first:
            return ""
        count = sum(passage.readings for passage in spell)
        final = amount(latest.final, self.series.units[self.check.channel])
        return (
            f"It was past a limit in {counted(count, 'mean' if self.check.of_means else 'reading')}"
            f" from {words(spell[0].first)} to {words(latest.last)}, the last with {final}."
        )
