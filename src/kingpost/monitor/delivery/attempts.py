"""One attempt to hand over one message. `courier` runs this file as a process of its own.

A socket's timeout starts afresh with every byte, so a receiver that drips its answer could hold a
thread for ever. A process can be ended. It also keeps Apprise's log, which quotes addresses, away
from the user's. It imports nothing of Kingpost, so that it starts quickly.
"""

import json
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

OUT_OF_TIME = 9  # this process's exit code when an attempt outlasts its limit
# Of a service's longest message, the rest being left for its escapes and the title. By judgement.
_SHARE_FILLED = 0.85
_UNKNOWN = (
    "its address is not one that Apprise can use. Check it against the examples in the manual;"
    " Teams needs the address of a workflow, not of a connector"
)


class Reply(NamedTuple):
    """How an attempt ended. With no `problem`, the message was accepted.

    A problem that is `passing` is worth another attempt, though not within `wait` seconds. One that
    is `rejected` concerns this message alone, so later ones may get through.
    """

    problem: str | None = None
    passing: bool = False
    rejected: bool = False
    wait: float = 0.0


def request(url: str, body: str | None, headers: Mapping[str, str]) -> Reply:
    """A POST of the body, or with none a GET."""
    content = None if body is None else body.encode()
    try:
        build_opener(_NoRedirects).open(Request(url, content, dict(headers))).close()
    except HTTPError as error:
        error.close()
        return _refusal(error.code, error.headers.get("Retry-After"))
    except (OSError, HTTPException, ValueError) as error:
        return _unreachable(getattr(error, "reason", error))
    return Reply()


def check(url: str) -> Reply:
    """Whether Apprise can use the address. Nothing is sent."""
    return Reply() if _service(url) else Reply(_UNKNOWN)


def notify(url: str, title: str, lines: Sequence[str]) -> Reply:
    """One plain-text message through Apprise, with as many of the lines as its service takes."""
    import apprise

    service = _service(url)
    if not service:
        return Reply(_UNKNOWN)
    body = _fitted(lines, int(_SHARE_FILLED * service.body_maxlen))
    with _responses() as responses, _errors() as errors:
        if apprise.Apprise(service).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            return Reply()
    if responses and responses[-1].status_code >= HTTPStatus.MULTIPLE_CHOICES:
        return _refusal(responses[-1].status_code, responses[-1].headers.get("Retry-After"))
    if errors:
        # A mail server may have taken it for some addresses, which would get each repeat.
        return _unreachable(errors[-1])._replace(passing=False)
    return Reply("the service did not accept the message")


def _service(url: str) -> Any:
    """Apprise's plugin for the address, or None."""
    import apprise

    asset = apprise.AppriseAsset(
        app_id="Kingpost",
        app_desc="Kingpost",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
        http_redirects=False,
    )
    service = apprise.Apprise.instantiate(url, asset)
    # Apprise would drop a misspelt e-mail address, send to the rest, and report success.
    if service is None or getattr(service, "invalid_targets", None):
        return None
    service.optional = False  # An optional service reports success when it fails.
    return service


def _fitted(lines: Sequence[str], room: int) -> str:
    """The first lines that fit in `room` bytes, as paragraphs, and a count of the others."""
    kept = [lines[0].encode()[:room].decode(errors="ignore")]
    for line in lines[1:]:
        if len("\n\n".join([*kept, line]).encode()) > room:
            kept.append(f"And {len(lines) - len(kept)} more: see the status page.")
            break
        kept.append(line)
    return "\n\n".join(kept)


@contextmanager
def _responses() -> Iterator[list[Any]]:
    """Collects the HTTP responses that Apprise gets, since it tells neither code nor headers."""
    import requests

    seen, send = [], requests.Session.send

    def watched(*arguments: Any, **keywords: Any) -> Any:
        seen.append(response := send(*arguments, **keywords))
        if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            response.raise_for_status()  # Or Discord's plugin would sleep, whatever the deadline.
        return response

    requests.Session.send = watched  # type: ignore[method-assign]
    try:
        yield seen
    finally:
        requests.Session.send = send  # type: ignore[method-assign]


@contextmanager
def _errors() -> Iterator[list[OSError]]:
    """Collects the errors that Apprise catches, as it logs them. Nothing is let through."""
    seen = []

    def keep(record: logging.LogRecord) -> bool:
        if isinstance(error := sys.exception(), OSError):
            seen.append(error)
        return False

    log = logging.getLogger("apprise")
    log.setLevel(logging.DEBUG)
    log.addFilter(keep)
    try:
        yield seen
    finally:
        log.removeFilter(keep)


class _NoRedirects(HTTPRedirectHandler):
    """urllib would repeat a redirected POST as an empty GET, and report success."""

    def redirect_request(self, *arguments: Any, **keywords: Any) -> None:
        return None


def _refusal(code: int, retry_after: str | None) -> Reply:
    busy = code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    passing = busy or code >= HTTPStatus.INTERNAL_SERVER_ERROR
    wait = _seconds_to_wait(retry_after) if passing and retry_after else 0.0
    return Reply(f"the receiver answered {code}", passing, not passing, wait)


def _unreachable(cause: object) -> Reply:
    """Only the error's type is told, since a library's own words can quote the address."""
    return Reply(f"the receiver could not be reached ({type(cause).__name__})", passing=True)


def _seconds_to_wait(retry_after: str) -> float:
    """The header holds seconds or a date (RFC 9110). Anything else asks for no wait."""
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except ValueError:
            return 0.0
    return max(seconds, 0.0) if math.isfinite(seconds) else 0.0


def _serve() -> None:
    """Answer each line of JSON (an attempt's name, its limit and its arguments) with a `Reply`."""
    attempts: dict[str, Any] = {each.__name__: each for each in (request, check, notify)}
    for line in sys.stdin:
        name, seconds, arguments = json.loads(line)
        # The limit is kept here, so that it also holds once the monitor has been killed.
        limit = threading.Timer(seconds, os._exit, [OUT_OF_TIME])
        limit.daemon = True
        limit.start()
        reply = attempts[name](*arguments)
        limit.cancel()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _serve()
