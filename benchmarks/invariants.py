"""The monitor against a plain model of what it must hold, over random histories of a small site.

Files arrive, grow, come late, repeat, are corrected, disagree, vanish, are misdated or cannot be
read. The site file is edited, people decide, and updates are killed at a random commit. After each
update the store and the alarms are compared with the model, which is only sets and dictionaries.
"""

import argparse
import itertools
import math
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import pandas as pd
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import kingpost
from kingpost.monitor.intake import readings
from kingpost.monitor.store import opened

ORIGIN = pd.Timestamp("2025-01-01")  # All times in the model are hours from here.
LONG_AGO, FAR_AHEAD = -300_000, 600_000
GROWTH, DAY = 1.25, 24
UPPER = st.sampled_from([60, 80, 500])
PEAKS = st.sampled_from([None, 70.0, 72.0, 100.0, 300.0, -90.0])
ANY = st.integers(0, 50)
counts = Counter()


class Killed(BaseException):
    pass


def moment(hour):
    return ORIGIN + pd.Timedelta(hours=hour)


def hour_of(stamp):
    return (stamp - ORIGIN) / pd.Timedelta(hours=1)


def calm(hour, logger=0):
    return round(10 + 5 * math.sin(hour * math.pi / 12) + hour * 37 % 11 / 10 + logger / 8, 3)


def rows_of(hours, peak=None, logger=0):
    """Calm readings, but for a `peak` in the middle."""
    rows = [(hour, calm(hour, logger)) for hour in hours]
    if peak is not None:
        rows[len(rows) // 2] = rows[len(rows) // 2][0], peak
    return rows


class Model:
    """What a site must hold, given its files as they were at each update."""

    def __init__(self):
        self.taken = {}  # each file's rows
        self.arrived = set()  # every hour and reading, less those that were corrected
        self.series = {}  # the reading that stands at each well-dated hour
        self.disputed = set()
        self.blind = set()  # the kinds of alarm that must have been raised
        self.upper, self.alarm_level = 60, None

    def take(self, name, rows, now):
        earlier = self.taken.get(name, [])
        if rows in self.taken.values():
            self.taken[name] = rows
            return
        self.taken[name], latest = rows, -math.inf
        for at, (hour, value) in enumerate(rows):
            is_back, is_ahead = hour <= latest, hour > now
            latest = latest if is_ahead else max(latest, hour)
            if (hour, value) in self.arrived:
                continue
            self.arrived.add((hour, value))
            if is_back or is_ahead or hour < 0:
                self.blind.add("clock")
                continue
            if at < len(earlier) and hour not in self.disputed:
                self.arrived.remove((hour, self.series[hour]))
            elif hour in self.series:
                self.disputed.add(hour)
                self.blind.add("conflict")
            self.series[hour] = value

    def spells(self):
        """The side, first and last hour, and worst reading of each spell past a limit."""
        for sign, limit in ((1, self.upper), (-1, 60)):
            past = sorted((hour, value) for hour, value in self.arrived if sign * value > limit)
            spell = []
            for hour, value in [*past, (math.inf, None)]:
                if spell and hour - spell[-1][0] > DAY:
                    yield sign, spell[0][0], spell[-1][0], max(sign * each for _, each in spell)
                    spell = []
                spell.append((hour, value))


class Monitored(RuleBasedStateMachine):
    """Most rules leave their change for a later update, so that changes also come together."""

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory(prefix="kingpost-")
        self.folder, self.logger = Path(self.scratch.name), "logger"
        self.site, self.model, self.names = self.folder / "site.toml", Model(), itertools.count()
        (self.folder / self.logger).mkdir()
        self.files, self.written, self.unreadable, self.gaps = {}, [], set(), []
        self.now, self.keys, self.status, self.last = 29, "", None, None
        self.live, self.dates = "live.csv", itertools.count(1_000_000_000)
        self.describe()
        self.write(self.live, rows_of(range(30)))

    @initialize(peak=PEAKS)
    def the_first_update_runs(self, peak):
        self.write(self.live, rows_of(range(30), peak))
        self.update(None)

    def teardown(self):
        with self.scratch:
            if sys.exception() is None:
                self.update(None)
                self.ends_as_if_all_had_come_at_once()

    def describe(self):
        model = self.model
        level = f"alarm = {{ upper = {model.alarm_level} }}\n" if model.alarm_level else ""
        self.site.write_text(
            f'name = "Model"\nfolders = ["{self.logger}"]\nhorizon = "1h"\n{self.keys}\n'
            f'[limits."*"]\nalert = [-60, 600]\n[limits.a]\nalert = {{ upper = {model.upper} }}\n'
            + level
        )

    def write(self, name, rows):
        name = name or f"{next(self.names)}.csv"
        self.files[name], path = rows, self.folder / self.logger / name
        self.written = [*(each for each in self.written if each != name), name]
        lines = [f"{moment(hour)},{value:.3f}\n" for hour, value in rows]
        path.write_text("time,a\n" + "".join(lines))
        os.utime(path, (0, next(self.dates)))

    def pick(self, number, names):
        return sorted(names)[number % len(names)] if names else None

    def passing(self, hours):
        self.now += hours
        return range(self.now - hours + 1, self.now + 1)

    @rule(hours=st.sampled_from([1, 3, 30]), peak=PEAKS, grows=st.booleans())
    def readings_come(self, hours, peak, grows):
        rows = rows_of(self.passing(hours), peak)
        if grows and self.live in self.files:
            self.write(self.live, self.files[self.live] + rows)
        else:
            self.write(None, rows)

    @rule(hours=st.sampled_from([2, 40]))
    def a_file_is_delayed(self, hours):
        self.gaps.append(self.passing(hours))

    @rule(peak=PEAKS)
    def a_late_file_comes(self, peak):
        if self.gaps:
            self.write(None, rows_of(self.gaps.pop(0), peak))

    @rule(which=ANY)
    def a_file_comes_again(self, which):
        if name := self.pick(which, self.files.keys() - set(self.written)):
            self.write(None, self.files[name])

    @rule(which=ANY, peak=PEAKS)
    def a_file_is_corrected(self, which, peak):
        def is_plain(rows):
            """Whether a file is in order, stands throughout, and has not also come as another."""
            hours = [hour for hour, _ in rows]
            if sum(rows[0] == other[0] for other in self.model.taken.values()) > 1:
                return False
            is_own = all(self.model.series.get(hour) == value for hour, value in rows)
            return is_own and hours == sorted(set(hours))

        self.update(None)
        if name := self.pick(which, [name for name, rows in self.files.items() if is_plain(rows)]):
            self.write(name, rows_of([hour for hour, _ in self.files[name]], peak))
            self.update(None)

    @rule(which=ANY, peak=PEAKS)
    def another_logger_disagrees(self, which, peak):
        self.update(None)
        hours = sorted(self.model.series)[-which - 3 :][:3]
        self.write(None, rows_of(hours, peak, logger=1 + next(self.names)))

    @rule(which=ANY)
    def a_file_vanishes(self, which):
        if name := self.pick(which, self.files.keys() | self.unreadable):
            (self.folder / self.logger / name).unlink()
            self.files.pop(name, None)
            self.unreadable.discard(name)

    @rule(error=st.sampled_from([LONG_AGO, FAR_AHEAD]), peak=PEAKS, grows=st.booleans())
    def a_clock_is_wrong_by_years(self, error, peak, grows):
        rows = rows_of([hour + error for hour in self.passing(3)], peak)
        if grows and self.live in self.files:
            self.write(self.live, self.files[self.live] + rows)
        else:
            self.write(None, rows)

    @rule(peak=PEAKS)
    def a_clock_goes_back(self, peak):
        if self.live in self.files:
            rows = rows_of(self.passing(8))
            again = rows_of([self.now - 1, self.now], peak, logger=1 + next(self.names))
            self.write(self.live, self.files[self.live] + rows + again)

    @rule()
    def a_file_cannot_be_read(self):
        name = f"{next(self.names)}.csv"
        (self.folder / self.logger / name).write_text(f"time,a\n05/02/2025 10:00,{name[:-4]}\n")
        self.unreadable.add(name)
        self.update(None)
        assert "unreadable" in set(self.status.open_alarms["kind"])

    @rule(
        upper=UPPER,
        level=st.sampled_from([None, 90, 200]),
        keys=st.sampled_from(
            ["", 'stale = "90d"', "false_alarms = 3", 'every = "2h"', "risk = 0.9"]
        ),
        renamed=st.booleans(),
    )
    def the_site_file_is_edited(self, upper, level, keys, renamed):
        """With no new reading, nothing closes, and an alarm changes only if it is graver."""
        before = self.update(None).set_index("id")
        self.model.upper, self.keys = upper, keys
        self.model.alarm_level = level if level and level > upper else None
        if renamed and any(
            0 <= hour <= self.now for rows in self.files.values() for hour, _ in rows
        ):
            name = f"logger{next(self.names)}"
            (self.folder / self.logger).rename(self.folder / name)
            self.logger = name
        self.describe()
        entries, after = len(self.status.ledger), self.update(None).set_index("id")
        assert "cleared" not in set(self.status.ledger["event"][entries:])
        unchanged = before.index.difference(self.status.ledger["alarm"][entries:])
        columns = ["state", "subject", "kind", "start", "size", "reading", "limit", "level"]
        pd.testing.assert_frame_equal(after.loc[unchanged, columns], before.loc[unchanged, columns])

    @rule(which=st.none() | ANY)
    def somebody_decides(self, which):
        """The decision keeps the size, and stands until something more happens."""
        alarms = self.update(None).set_index("id")
        waiting = alarms.index[alarms["state"] == "open"].tolist()
        if which is not None and waiting:
            waiting = [self.pick(which, waiting)]
        kingpost.ack(self.site, "all" if which is None else waiting or "all", why="x", who="K")
        after = self.update(None, decided=waiting).set_index("id").loc[waiting]
        assert (after["state"] == "acknowledged").all() and (after["who"] == "K").all()
        assert after["seen"].equals(alarms["size"][waiting])

    @rule(seen=PEAKS, later=PEAKS, grows=st.booleans())
    def more_comes_after_a_decision(self, seen, later, grows):
        self.readings_come(1, seen, grows)
        self.somebody_decides(None)
        self.readings_come(1, later, grows)
        self.update(None)

    @rule(commit=st.none() | st.integers(0, 14))
    def an_update_runs(self, commit):
        self.update(commit)

    def watch(self, site):
        return kingpost.watch(site, once=True, now=moment(self.now), report=False, workers=1)

    def kill_at(self, commit):
        commits, connect = itertools.count(), sqlite3.connect

        class Mortal(sqlite3.Connection):
            def __exit__(self, *error):
                if next(commits) == commit:
                    self.rollback()
                    raise Killed
                return super().__exit__(*error)

        try:
            with mock.patch("sqlite3.connect", lambda *a, **k: connect(*a, **k, factory=Mortal)):
                self.watch(self.site)
        except Killed:
            counts["kills"] += 1

    def update(self, commit, decided=()):
        """Returns the alarms. An update with nothing to do is run only to be killed."""
        state = self.now, self.site.read_text(), sorted(self.files), sorted(self.unreadable)
        if not (self.written or decided or commit is not None or state != self.last):
            return self.status.alarms
        if commit is not None:
            self.kill_at(commit)
        before, self.status, self.last = self.status, self.watch(self.site), state
        counts["updates"] += 1
        for name in (name for name in self.written if name in self.files):
            self.model.take(name, self.files[name], self.now)
        self.written = []
        self.no_reading_is_lost_and_none_misdated_is_analysed()
        self.every_spell_has_an_alarm_that_covers_it()
        self.being_blind_is_an_alarm()
        if before:
            self.nothing_closes_without_cause(before, decided)
        return self.status.alarms

    def no_reading_is_lost_and_none_misdated_is_analysed(self):
        with opened(self.folder / "site-status" / "store.sqlite") as store:
            blocks = [
                *store.execute("SELECT * FROM readings"),
                *store.execute("SELECT * FROM held WHERE reason != 'corrected'"),
            ]
        stored = pd.concat(map(readings.unpacked, blocks))["a"]
        hours = (stored.index - ORIGIN.timestamp()) / 3600
        assert set(zip(hours, stored, strict=True)) == self.model.arrived
        if "every" not in self.keys:
            recent = self.status.recent["a"]
            analysed = dict(zip(hour_of(recent.index), recent, strict=True))
            first = max(self.model.series) - 335
            assert analysed == {h: value for h, value in self.model.series.items() if h >= first}

    def every_spell_has_an_alarm_that_covers_it(self):
        alarms = self.status.alarms.query("kind == 'limit' and state != 'cleared'")
        for sign, first, last, worst in self.model.spells():
            is_high = sign > 0 and worst > (self.model.alarm_level or math.inf)
            limit = self.model.alarm_level if is_high else self.model.upper if sign > 0 else 60
            # A spell may go on through a silence, and its alarm keeps the start that it was given.
            own = alarms[~(hour_of(alarms["end"]) < first) & (sign * alarms["reading"] >= worst)]
            assert len(own), (sign, first, last, worst)
            told = self.status.ledger.query("who == 'K'").groupby("alarm").last().reindex(own["id"])
            seen = (sign * told["reading"] >= worst) | (GROWTH * told["size"].abs() > worst - limit)
            covered = (own["state"] == "open").to_numpy() | seen.to_numpy()
            assert (covered & ((own["level"] == "alarm") | (not is_high)).to_numpy()).any()

    def being_blind_is_an_alarm(self):
        alarms = self.status.alarms
        assert self.model.blind <= set(alarms["kind"][alarms["state"] != "cleared"])
        lasting = set(alarms["kind"][alarms["condition"] == "active"])
        assert ("unreadable" in lasting) == bool(self.unreadable)
        if "stale" not in self.keys:
            assert ("silent" in lasting) == (self.now - max(self.model.series) > 36)
        assert not {"stopped", "store"} & set(alarms["kind"])

    def nothing_closes_without_cause(self, before, decided):
        ledger = self.status.ledger
        old = ledger[: len(before.ledger)].astype(object).where(pd.notna, None)
        assert (
            old.to_numpy().tolist()
            == before.ledger.astype(object).where(pd.notna, None).to_numpy().tolist()
        )
        now = self.status.alarms.set_index("id")
        for alarm in before.open_alarms.itertuples():
            if now["state"][alarm.id] == "open" or alarm.id in decided:
                continue
            assert now["state"][alarm.id] == "cleared"
            assert alarm.kind not in ("clock", "conflict", "unreadable")
            if alarm.kind == "limit":
                assert (hour_of(alarm.read_at), alarm.reading) not in self.model.arrived
            if alarm.kind == "silent":
                assert max(self.model.series) > hour_of(alarm.start)

    def ends_as_if_all_had_come_at_once(self):
        twin = self.folder / "twin"
        (twin / self.logger).mkdir(parents=True)
        lines = [f"{moment(hour)},{value}\n" for hour, value in sorted(self.model.series.items())]
        (twin / self.logger / "all.csv").write_text("time,a\n" + "".join(lines))
        punctual = self.watch(shutil.copy(self.site, twin))
        pd.testing.assert_frame_equal(self.status.forecast, punctual.forecast)
        own, expected = (
            status.events.query("kind != 'limit'").to_csv(index=False)
            for status in (self.status, punctual)
        )
        assert own == expected


def run(histories, steps, **more):
    options = settings(
        max_examples=histories,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        **more,
    )
    run_state_machine_as_test(Monitored, settings=options)


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=200)
    parser.add_argument("--steps", type=int, default=30)
    options, started = parser.parse_args(arguments), time.perf_counter()
    run(options.histories, options.steps, derandomize=False)
    print(
        f"{options.histories} histories, {counts['updates']:,} updates and {counts['kills']} kills"
        f" in {time.perf_counter() - started:.0f} s: all as the model has it"
    )
