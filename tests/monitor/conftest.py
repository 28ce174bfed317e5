"""A small simulated site, and a webhook receiver on this machine."""

import json
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kingpost
from kingpost.monitor import store
from kingpost.monitor.intake import readings
from kingpost.monitor.store import opened


@dataclass
class Yard:
    folder: Path
    keys: dict = field(default_factory=dict)

    @property
    def file(self):
        return self.folder / "site.toml"

    @property
    def out(self):
        return self.folder / "site-status"

    def describe(self, more=""):
        (self.folder / "logger").mkdir(parents=True, exist_ok=True)
        self.file.write_text(f'name = "Yard"\nfolders = ["logger"]\n{more}', encoding="utf-8")
        return self

    def send(self, name, content, mode="w"):
        path = self.folder / "logger" / name
        path.parent.mkdir(exist_ok=True)
        with path.open(mode, encoding="utf-8", newline="") as file:
            file.write(content if isinstance(content, str) else content.to_csv(lineterminator="\n"))
        return path

    def watch(self, now, report=False, **keys):
        return kingpost.watch(
            self.file, once=True, now=now, report=report, workers=1, **self.keys | keys
        )

    def stored(self):
        with opened(self.out / "store.sqlite") as kept:
            return readings.read(kept, "logger", -np.inf, np.inf)

    def query(self, statement):
        with closing(sqlite3.connect(self.out / "store.sqlite")) as kept, kept:
            return kept.execute(statement).fetchall()


@pytest.fixture(autouse=True)
def unflushed(monkeypatch):
    """No test cuts the power, and waiting for the disk at each commit is slow."""
    prepare = store._prepare

    def quickly(connection, path):
        connection.execute("PRAGMA synchronous = OFF")
        prepare(connection, path)

    monkeypatch.setattr(store, "_prepare", quickly)


@pytest.fixture
def short_sighted(yard, twin):
    """For tests that are not about the forecast, whose chances a week ahead are slow."""
    yard.keys = twin.keys = {"horizon": "2h"}


@pytest.fixture
def yard(tmp_path):
    return Yard(tmp_path / "yard").describe()


@pytest.fixture
def twin(tmp_path):
    return Yard(tmp_path / "twin").describe()


@pytest.fixture(scope="session")
def sound():
    """A hundred days of three gauges that follow the air's temperature."""
    random, hours = np.random.default_rng(5), np.arange(2400)
    air = 12 + 5 * np.sin(hours * np.pi / 12) + 4 * np.sin(hours / 41) + random.normal(0, 0.2, 2400)
    columns = {name: 3 * air + random.normal(0, 0.5, 2400) for name in ("north", "mid", "south")}
    times = pd.date_range("2024-03-01", periods=2400, freq="h", name="time")
    return pd.DataFrame({**columns, "air temperature": air}, times).round(3)


@pytest.fixture(scope="session")
def stepped(sound):
    record = sound.copy()
    record.iloc[2200:, 0] += 30
    return record


@pytest.fixture
def receiver():
    """Answers with the codes in `script`, then 200, and keeps what it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            code = server.script.pop(0) if server.script else 200
            server.posts.append((self.headers, body))
            if code == 200:
                server.accepted.append(json.loads(body))
            self.send_response(code)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.script, server.posts, server.accepted = [], [], []
    server.url = f"http://127.0.0.1:{server.server_port}/hook/t0ken-in-the-path"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
