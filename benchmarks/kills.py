"""Kill the monitor at random moments, and fill its disk: the end must equal an unbroken run's.

Each update runs in a fork of this process, which spares it the imports, so that kills land in the
work itself. The disk is "full" through a limit on the size of the child's files. POSIX only.
"""

import argparse
import json
import os
import resource
import signal
import sqlite3
import tempfile
import threading
import time
import traceback
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np

import kingpost
from benchmarks.monitor import simulate

_TABLES = ("alarms.csv", "ledger.csv", "events.csv", "forecast.csv")


def deliveries(seed):
    """(now, file, text): growing, half-written, late and conflicting files."""
    record = simulate(18, 2600, seed).iloc[:, 10:]
    record.iloc[2250:, 2] += 40
    record.iloc[2350:2450, 3] = record.iloc[2350, 3]
    yield record.index[2100], "history.csv", record[:2100].to_csv()
    for hour in range(2200, 2601, 50):
        yield (
            record.index[hour - 1],
            "live.csv",
            record[2130:hour].to_csv()[: -9 * (hour % 100) // 50 or None],
        )
        if hour == 2300:
            yield record.index[hour], "late.csv", record[2100:2130].to_csv()
        if hour == 2500:
            yield record.index[hour], "again.csv", (record[2000:2200] + 0.01).to_csv()


def update(site, now, *, kill_after=None, largest_file=None):
    """How one update ended: "done", "killed" or "refused"."""
    if not (child := os.fork()):
        code = 3
        try:
            if largest_file:
                resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
            if kill_after:
                threading.Timer(kill_after, os.kill, [os.getpid(), signal.SIGKILL]).start()
            kingpost.watch(site, once=True, now=now, workers=1)
            code = 0
        except (kingpost.InputError, OSError):
            code = 2
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "done", 2: "refused", -signal.SIGKILL: "killed"}[code]


def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.received.setdefault(self.path, []).append((message["id"], message["text"]))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.received = {}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def outcome(site, server):
    out = site.with_name("site-status")
    with closing(sqlite3.connect(out / "store.sqlite")) as store:
        assert store.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        readings = store.execute("SELECT * FROM readings ORDER BY first").fetchall()
        held = store.execute("SELECT * FROM held ORDER BY number").fetchall()
        files = store.execute(
            "SELECT name, added, revised, problem FROM files ORDER BY 1"
        ).fetchall()
    return {name: (out / name).read_bytes() for name in _TABLES} | {
        "readings": readings,
        "held": held,
        "files": files,
        "messages": list(dict.fromkeys(server.received[f"/{site.parent.name}"])),
    }


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    random, server = np.random.default_rng(options.seed), receiver()
    steps, kills, refusals = list(deliveries(options.seed)), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        sites = [
            Path(scratch) / name / "site.toml" for name in ("warm", "unbroken", "killed", "full")
        ]
        for site in sites:
            site.with_name("logger").mkdir(parents=True)
            hook = f"http://127.0.0.1:{server.server_port}/{site.parent.name}"
            keys = 'name = "Simulated"\nfolders = "logger"\nlimits = { "strain*" = [-50, 130] }'
            site.write_text(f'{keys}\nwebhook = "{hook}"\n')
        warm, unbroken, killed, full = sites
        (warm.with_name("logger") / "a.csv").write_text(steps[0][2])
        kingpost.watch(warm, once=True, now=steps[0][0], workers=1)
        for number, (now, name, text) in enumerate(steps, 1):
            for site in sites:
                (site.with_name("logger") / name).write_text(text)
            started = time.perf_counter()
            assert update(unbroken, now) == "done"
            span = time.perf_counter() - started
            while kills < options.kills * number / len(steps):
                kills += update(killed, now, kill_after=random.uniform(0, span)) == "killed"
            size = (unbroken.with_name("site-status") / "store.sqlite").stat().st_size
            for share in np.sort(random.uniform(0, 1, 2)):
                refusals += update(full, now, largest_file=int(share * size)) == "refused"
            assert update(killed, now) == update(full, now) == "done"
        expected = outcome(unbroken, server)
        print(f"{len(steps)} deliveries, {len(expected['messages'])} webhook messages")
        for site, words in (killed, f"{kills} kills"), (full, f"{refusals} full disks"):
            different = [key for key, got in outcome(site, server).items() if got != expected[key]]
            print(
                f"after {words}, unlike an unbroken run: {different or 'nothing'}; target nothing"
            )
