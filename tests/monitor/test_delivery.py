"""Messages to a webhook, to e-mail and to chat services. Every receiver is on this machine."""

import email
import email.policy
import json
import re
import socketserver
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

import kingpost
from kingpost.monitor.delivery import attempts, courier, outbox, parcels
from kingpost.monitor.recipients import Audience
from kingpost.monitor.site import read_site
from kingpost.monitor.store import opened, transaction

HOSTILE = (
    "<!channel> @everyone <@U1> <at>boss</at> [x](https://evil.test) www.evil.test **b** _i_ ~s~"
    " `c` ||s|| &lt; {{DATE(2020-01-01T00:00:00Z)}}\r\nBcc: spy\n# big"
)
# As each service issues them, with made-up tokens.
SERVICES = {
    "slack": "https://hooks.slack.com/services/T000/B000/t0ken",
    "discord": "https://discord.com/api/webhooks/123/t0ken",
    "teams": "https://a1.b2.environment.api.powerplatform.com:443/powerautomate/automations/direct"
    "/workflows/abc/triggers/manual/paths/invoke?api-version=1&sp=%2Frun&sv=1.0&sig=t0ken",
}


def served(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(autouse=True)
def quick_and_direct(monkeypatch):
    monkeypatch.setattr(courier, "PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def web():
    """Answers with the codes and headers in `script`, then 200. It drips for ever under /drip."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.calls.append((self.path, json.loads(body or "null"), time.monotonic()))
            if self.path == "/drip":
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
                    while True:
                        self.wfile.write(b"a")
                        time.sleep(0.05)
                return
            code, headers = server.script.pop(0) if server.script else (200, {})
            self.send_response(code)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"ok")

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script, server.calls, server.host = [], [], f"127.0.0.1:{server.server_port}"
    yield from served(server)


@pytest.fixture
def mail():
    """An SMTP server that takes any message, and no password."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 here\r\n")
            for line in self.rfile:
                word = line[:4].upper()
                if word == b"DATA":
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    server.letters.append(email.message_from_bytes(text, policy=email.policy.SMTP))
                answers = {
                    b"EHLO": b"250-here\r\n250 AUTH PLAIN",
                    b"AUTH": b"535 no",
                    b"QUIT": b"221",
                }
                self.wfile.write(answers.get(word, b"250 ok") + b"\r\n")

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.letters = []
    server.url = f"mailto://127.0.0.1:{server.server_address[1]}?from=kp@site.test&to=a@site.test"
    yield from served(server)


@pytest.fixture
def chat(web, monkeypatch):
    """Makes an attempt in this process, where every request is turned to the mock."""
    send = requests.adapters.HTTPAdapter.send

    def turned(adapter, request, **keywords):
        request.url = f"http://{web.host}/{request.url.partition('://')[2]}"
        return send(adapter, request, **keywords | {"proxies": {}})

    def attempt(service, title, lines):
        parcel = parcels.for_audience(Audience(url=SERVICES[service]), title, lines)
        return parcel.attempt(*parcel.arguments)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", turned)
    return attempt


def deliver(yard, *changes, budget=outbox.BUDGET):
    """Queue changes (alarm, event, level, highest level), and make one update's deliveries."""
    site = read_site(yard.file)
    site.out.mkdir(exist_ok=True)
    with opened(site.store) as store:
        with transaction(store):
            for alarm, event, level, highest in changes:
                text = f"Yard: alarm {alarm} {event}. North is high."
                message = {"alarm": alarm, "event": event, "level": level, "text": text}
                about = {"subject": "North", "kind": "limit"}
                outbox.queue(store, site, f"{alarm}-{event}", message | about, highest)
        return dict(outbox.Round(store, site, 0.0, budget).deliver())


RAISED = "k1", "raised", "alert", "alert"


@pytest.mark.parametrize("service", SERVICES)
def test_each_chat_service_gets_its_own_form_with_no_live_markup(chat, web, service):
    assert chat(service, HOSTILE, [f"Raised: {HOSTILE}", "Chord_N is at 1.5 mm."]).problem is None
    ((path, payload, _),) = web.calls
    assert path.startswith(f"/{SERVICES[service].split('/')[2]}/") and "t0ken" in path
    if service == "slack":
        title, body = (payload["attachments"][0][key] for key in ("title", "text"))
    elif service == "discord":
        title, body = payload["content"].split("\r\n")
    else:
        (card,) = payload["attachments"]
        assert card["contentType"] == "application/vnd.microsoft.card.adaptive"
        title, body = (block["text"] for block in card["content"]["body"])
        assert "entities" not in card["content"]["msteams"]
    first, second = body.split("\n\n")
    assert second.replace("\\", "") == "Chord_N is at 1.5 mm."
    for text in title, first:
        assert "everyone" in text
        assert not re.search(r"[<>@\[\]*_~`|{&\r\n]|://|\w\.[a-z]", text)


@pytest.mark.parametrize("service", SERVICES)
def test_a_flood_fits_one_message_and_a_busy_service_is_given_its_time(chat, web, service):
    chat(service, "Yard", [f"Raised: gauge {number} " + "应变" * 40 for number in range(400)])
    ((_, payload, _),) = web.calls
    text = json.dumps(payload, ensure_ascii=False)
    assert f"And {400 - text.count('Raised')} more" in text
    assert len(text.encode()) < {"discord": 2000, "teams": 28_000, "slack": 40_000}[service]

    web.script = [(429, {"Retry-After": "120"}), (302, {"Location": "/elsewhere"})]
    assert chat(service, "Yard", ["x"]) == ("the receiver answered 429", True, False, 120)
    assert chat(service, "Yard", ["x"]).problem == "the receiver answered 302"


def test_an_email_is_plain_text_and_a_refused_password_is_named(mail):
    parcel = parcels.for_audience(Audience(url=mail.url), "应变\r\nBcc: spy", ["<b>high</b>"])
    assert parcel.attempt(*parcel.arguments).problem is None
    (letter,) = mail.letters
    assert letter["Subject"] == "Kingpost, 应变 Bcc: spy" and letter["Bcc"] is None
    assert letter.get_content_type() == "text/plain" and "‹b›high‹/b›" in letter.get_content()
    refused = attempts.notify(f"{mail.url}&user=kp&pass=t0ken&optional=yes", "x", ["x"])
    assert "SMTPAuthenticationError" in refused.problem


def test_an_address_that_would_lose_messages_is_known_before_any_is_sent():
    assert attempts.check("https://a.webhook.office.com/webhookb2/a@b/IncomingWebhook/c/d").problem
    assert attempts.check("mailto://127.0.0.1?from=kp@site.test&to=a@site.test,b.site.test").problem


def test_people_hear_from_their_level_up_in_one_message_with_the_gravest_first(yard, web, mail):
    yard.describe(
        f'webhook = "http://{web.host}"\n[notify.chief]\nurl = "{mail.url}"\nlevel = "action"'
    )
    changes = [("k2", "cleared", "alert", "action"), ("k3", "cleared", "alarm", "alarm")]
    changes += [("k3", "reopened", "alarm", "alarm")]
    assert deliver(yard, RAISED, *changes) == {}
    assert [body["alarm"] for _, body, _ in web.calls] == ["k1", "k2", "k3", "k3"]
    (letter,) = mail.letters
    assert letter["Subject"] == "Kingpost, Yard: alarm reopened, North (limit), and 1 more"
    assert letter.get_content().strip().split("\r\n\r\n") == [
        "Reopened (alarm): North is high. (k3)",
        "Cleared (alert): North is high. (k2)",
    ]


def test_retry_after_is_kept_within_an_update_and_across_updates(yard, web, monkeypatch):
    yard.describe(f'webhook = "http://{web.host}"')
    later = formatdate(time.time() + 3600, usegmt=True)
    web.script = [(503, {"Retry-After": "0.3"}), (429, {"Retry-After": later})]
    assert "answered 429" in deliver(yard, RAISED)["webhook"]
    assert web.calls[1][2] - web.calls[0][2] >= 0.3
    assert "answered 429" in deliver(yard)["webhook"] and len(web.calls) == 2
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3601)
    assert deliver(yard) == {} and len(web.calls) == 3


def test_a_receiver_that_drips_its_answer_is_left_at_the_deadline(yard, web):
    yard.describe(f'webhook = "http://{web.host}/drip"')
    started = time.monotonic()
    failure = deliver(yard, RAISED, ("k2", *RAISED[1:]), budget=0.5)["webhook"]
    assert "2 messages: the receiver did not finish" in failure and time.monotonic() - started < 5


def test_the_heartbeat_stops_while_alarms_cannot_get_through(yard, web, sound, monkeypatch, cli):
    yard.describe(
        f'heartbeat = "http://{web.host}/t0ken"\n'
        '[notify.duty]\nurl_variable = "DUTY"\ndaily = "08:00"'
    )
    yard.send("a.csv", sound[:48])
    monkeypatch.delenv("DUTY", raising=False)
    assert "'duty' cannot be sent messages" in yard.watch("2024-03-03T08:00").undelivered
    assert web.calls == []

    monkeypatch.setenv("DUTY", f"json://{web.host}/t0ken/duty")
    outcome = cli("watch", yard.file, "--once", "--now", "2024-03-03T09:00")
    (_, day, _), (path, nothing, _) = web.calls[-2:]
    assert "daily status" in day["title"] and "Did the data arrive?" in day["message"]
    assert (path, nothing) == ("/t0ken", None)
    written = b"".join(path.read_bytes() for path in yard.out.rglob("*") if path.is_file())
    assert b"t0ken" not in written and "t0ken" not in outcome.out + outcome.err


def test_a_refused_message_is_an_alarm_until_a_person_gives_it_up(yard, web, sound):
    yard.describe(f'webhook = "http://{web.host}"\n[limits]\nnorth = {{ upper = 0 }}')
    yard.send("a.csv", sound[:48])
    web.script = [(400, {})]
    assert "undelivered" in set(yard.watch("2024-03-09").open_alarms["kind"])
    kingpost.ack(yard.file, "all", why="told by telephone")
    assert "undelivered" not in set(yard.watch("2024-03-09").standing_alarms["kind"])
    names = [body["id"] for _, body, _ in web.calls]
    assert names.count(names[0]) == 1


def test_a_test_message_tells_who_took_it(yard, web, cli):
    yard.describe(f'webhook = "http://{web.host}"\n[notify.duty]\nurl_variable = "NOT_SET_HERE"')
    outcome = cli("notify", yard.file)
    assert outcome.code == 1 and "webhook: accepted.\nduty: FAILED" in outcome.out
    assert web.calls[0][1]["event"] == "test" and not yard.out.exists()
    assert "Did you mean 'duty'" in cli("notify", yard.file, "--to", "dutty").err


@pytest.mark.parametrize(
    "text",
    [
        'notify = "json://t0ken"',
        'notify = { duty = "json://t0ken" }',
        'notify = { "json://t0ken" = {} }',
        'notify.duty.url = ["json://t0ken"]',
        'notify.duty = { url = "json://t0ken", level = "red" }',
        'heartbeat = ["t0ken"]',
    ],
)
def test_a_badly_written_recipient_is_refused_without_its_secret(yard, text):
    with pytest.raises(kingpost.InputError) as caught:
        kingpost.notify(yard.describe(text).file)
    assert "t0ken" not in f"{caught.value} {caught.value.__cause__}"
