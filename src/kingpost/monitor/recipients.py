"""The keys of a site file that say whom to tell.

An address usually holds a token or a password, so it is as secret as a key. No message quotes it.
"""

import os
import re
from collections.abc import Mapping
from datetime import time
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator, SecretStr, model_validator

from kingpost.settings import Settings

WEBHOOK, HEARTBEAT = "webhook", "heartbeat"
SECRET_KEYS = {WEBHOOK, HEARTBEAT, "notify"}  # of a site file; never written to any result
_NOT_SET = "The environment variable that '{}' names is not set. Set it"


class Address(Settings):
    """An address, written out or held by an environment variable."""

    url: SecretStr | None = None
    url_variable: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _texts(cls, value: Any) -> Any:
        # Checked here, because pydantic's own complaint would quote the value.
        table = value if isinstance(value, Mapping) else {"url": value}
        if not all(isinstance(item, str | time) for item in table.values()):
            raise ValueError("Give one address, with each value in quotes")
        return table

    @property
    def address(self) -> str:
        return _secret(self.url, self.url_variable)

    @property
    def fault(self) -> str | None:
        """Why it cannot be used. Only what sends asks, so `ack` needs no secrets."""
        if self.address:
            return None
        if self.url_variable:
            return _NOT_SET.format("url_variable")
        return "Give 'url' or 'url_variable'"


class WebAddress(Address):
    """An http or https address."""

    @property
    def fault(self) -> str | None:
        if missing := super().fault:
            return missing
        try:
            parts = urlsplit(self.address)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or parts.username:
            return "Give 'url' or 'url_variable': an http or https address with no user name"
        return None


class Webhook(WebAddress):
    """A program that is sent each change of an alarm from `level` up, signed with a secret."""

    secret: SecretStr | None = None
    secret_variable: str | None = None
    level: str | None = None

    @property
    def key(self) -> str:
        return _secret(self.secret, self.secret_variable)

    @property
    def fault(self) -> str | None:
        if self.secret_variable and not self.key:
            return _NOT_SET.format("secret_variable")
        return super().fault


class Audience(Address):
    """People at an Apprise address. They hear of alarms from `level` up, and at `daily` of all."""

    level: str | None = None
    daily: time | None = None


def _named_tables(value: Any) -> Any:
    if not isinstance(value, Mapping) or not all(isinstance(t, Mapping) for t in value.values()):
        raise ValueError("Give each recipient a table with a name, as in [notify.duty]")
    for name in value:
        # The name is shown everywhere, so an address written in its place must not pass.
        if not re.fullmatch(r"[\w .-]+", name) or name in (WEBHOOK, HEARTBEAT):
            raise ValueError(
                f"Name each recipient in letters and digits, and not '{WEBHOOK}' or '{HEARTBEAT}'"
            )
    return value


Audiences = Annotated[dict[str, Audience], BeforeValidator(_named_tables)]


def _secret(written: SecretStr | None, variable: str | None) -> str:
    if variable:
        return os.environ.get(variable, "").strip()
    return written.get_secret_value() if written else ""
