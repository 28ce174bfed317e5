"""`notify`: a test message, to see that alarms will reach their recipients."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from kingpost.commands.declaring import command
from kingpost.files import PathLike
from kingpost.options import Option

if TYPE_CHECKING:
    from kingpost.results import Result


@command()
def notify(
    site: Annotated[PathLike, Option("SITE.toml", "A site file.")],
    *,
    to: Annotated[str | Sequence[str], Option("NAME", many=True)] = (),
) -> "Result":
    """Send a test message to a site's recipients.

    Exits with 0 if all accepted it, and 1 if any did not.

    Parameters
    ----------
    to
        Only this recipient: a name under [notify], or webhook, or heartbeat.
    """
    from kingpost.monitor.delivery.trial import send_tests
    from kingpost.monitor.site import read_site

    return send_tests(read_site(site), [to] if isinstance(to, str) else to)
