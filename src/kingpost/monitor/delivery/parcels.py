"""Messages in the form that each kind of recipient takes."""

import hashlib
import hmac
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kingpost import __version__
from kingpost.monitor.delivery import attempts
from kingpost.monitor.delivery.courier import Parcel
from kingpost.monitor.recipients import Audience, WebAddress, Webhook

MESSAGE_FORMAT = 1
_AGENT = {"User-Agent": f"kingpost/{__version__}"}
_LONGEST_TITLE = 150  # characters, by judgement

# Each service has its own markup and its own escapes, so signs are swapped for ones that look alike
# and mean nothing to any: Slack's <!channel>, Teams's <at> and {{DATE()}}, Discord's @everyone,
# Markdown's emphasis, headings, links and code, and HTML's entities.
_LOOKALIKES = str.maketrans("<>@[]{}*~`|\\&#", "‹›＠()()∗∼ˋ¦∖＆＃")
# Between two letters or digits, as in Chord_N, an underscore starts no emphasis.
_LOOSE_UNDERSCORE = re.compile(r"(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# Where a service would see a link: after "https:", and after the dots of a host's name.
_JOINT_OF_A_LINK = re.compile(r"(?<=:)(?=/)|(?<=\w\.)(?=[^\W\d])")
_ZERO_WIDTH_SPACE = "\u200b"


class Note(NamedTuple):
    """Words for people `about` one thing, such as an alarm. A higher `urgency` is put first."""

    about: str
    title: str
    lines: list[str]
    urgency: int = 0


def webhook_body(name: str, message: Mapping[str, Any]) -> str:
    """The JSON that a webhook is sent, under the message's id."""
    # A chat service that is given this directly reads <...> as links and mentions.
    text = message["text"].replace("<", "‹").replace(">", "›")
    fields = {"format": MESSAGE_FORMAT, "id": name, **message, "text": text}
    return json.dumps(fields, allow_nan=False)


def for_webhook(webhook: Webhook, name: str, body: str) -> Parcel:
    headers = {"Content-Type": "application/json", **_AGENT, "Idempotency-Key": name}
    if secret := webhook.key:
        signature = hmac.new(secret.encode(), body.encode(), hashlib.sha256).hexdigest()
        headers["X-Kingpost-Signature"] = f"sha256={signature}"
    return Parcel(attempts.request, (webhook.address, body, headers))


def for_audience(audience: Audience, title: str, lines: Sequence[str]) -> Parcel:
    title = inert(f"Kingpost, {title}")[:_LONGEST_TITLE]
    return Parcel(attempts.notify, (audience.address, title, [inert(line) for line in lines]))


def digest(audience: Audience, site_name: str, notes: Sequence[Note]) -> Parcel:
    """One message for all the notes, which come oldest first."""
    # Once sorted, an earlier "cleared" could follow "reopened" and read as the last word.
    latest = {note.about: note for note in notes}
    notes = sorted(latest.values(), key=lambda note: -note.urgency)
    title = f"{site_name}: {notes[0].title}"
    if len(notes) > 1:
        title += f", and {len(notes) - 1} more"
    return for_audience(audience, title, [line for note in notes for line in note.lines])


def for_heartbeat(heartbeat: WebAddress) -> Parcel:
    return Parcel(attempts.request, (heartbeat.address, None, _AGENT))


def inert(text: str) -> str:
    """The text on one line, reading the same, with nothing that mentions, links or formats."""
    line = "".join(sign if sign.isprintable() else " " for sign in text)
    line = _LOOSE_UNDERSCORE.sub("＿", line.translate(_LOOKALIKES))
    return _JOINT_OF_A_LINK.sub(_ZERO_WIDTH_SPACE, line)
