"""Messages wait in the store until the webhook has accepted them."""

import hashlib
import hmac
import json
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from kingpost import __version__
from kingpost.monitor.site import Webhook
from kingpost.monitor.store import Store
from kingpost.words import counted

MESSAGE_FORMAT = 1
# Seconds, all by judgement.
PAUSES = (0.0, 0.5, 2.0)  # before each attempt in one update; later updates go on trying
_BUDGET = 60.0  # after which an update starts on no further message
_TIMEOUT = 10.0  # for the receiver to answer


def queue(store: Store, name: str, message: Mapping[str, Any]) -> None:
    """Call this inside the transaction that records what the message tells."""
    body = json.dumps({"format": MESSAGE_FORMAT, "id": name, **message}, allow_nan=False)
    store.execute("INSERT OR IGNORE INTO outbox (id, body) VALUES (?, ?)", [name, body])


def deliver(store: Store, webhook: Webhook, now: float) -> None:
    """Send in order. A kill after sending repeats a message, under the same id."""
    deadline = time.monotonic() + _BUDGET
    waiting = "SELECT id, body FROM outbox WHERE delivered IS NULL ORDER BY number"
    for name, body in store.execute(waiting).fetchall():
        for pause in PAUSES:
            time.sleep(pause)
            problem, passing = _post(webhook, name, body.encode())
            store.execute(
                "UPDATE outbox SET attempts = attempts+1, problem = ?, delivered = ? WHERE id = ?",
                [problem, None if problem else now, name],
            )
            if not passing:
                break
        # A receiver that is down stops the queue; one message that it rejects does not.
        if passing or time.monotonic() > deadline:
            return


def undelivered(store: Store) -> str:
    """A sentence on the messages that still wait, or nothing."""
    query = "SELECT problem FROM outbox WHERE delivered IS NULL ORDER BY number"
    problems = [row[0] for row in store.execute(query)]
    if not problems:
        return ""
    reason = next(filter(None, problems), "not yet tried")
    return f"The webhook has yet to take {counted(len(problems), 'message')}: {reason}."


class _NoRedirects(HTTPRedirectHandler):
    """urllib would repeat a redirected POST as an empty GET, and report success."""

    def redirect_request(self, *arguments: Any, **keywords: Any) -> None:
        return None


def _post(webhook: Webhook, name: str, body: bytes) -> tuple[str | None, bool]:
    """What went wrong, and whether it may pass. Libraries' own words can quote the address."""
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"kingpost/{__version__}",
        "Idempotency-Key": name,
    }
    if secret := webhook.key:
        signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers["X-Kingpost-Signature"] = f"sha256={signature}"
    try:
        build_opener(_NoRedirects).open(
            Request(webhook.address, body, headers), timeout=_TIMEOUT
        ).close()
    except HTTPError as error:
        error.close()
        busy = error.code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        broken = error.code >= HTTPStatus.INTERNAL_SERVER_ERROR
        return f"the receiver answered {error.code}", busy or broken
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        return f"the receiver could not be reached ({type(cause).__name__})", True
    return None, False
