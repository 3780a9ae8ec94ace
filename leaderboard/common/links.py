"""Addresses of the page's views, for the terminal and for documents."""

from collections.abc import Sequence
from urllib.parse import urlencode

MAX_COMPARED = 5


def row_link(address: str, key: str) -> str:
    return f"{address.rstrip('/')}/?model={key}"


def comparison_link(address: str, keys: Sequence[str], **choices: str) -> str:
    """Return the link to some rows against the first. Empty choices are left out."""
    query = {"compare": ",".join(keys)} | {name: value for name, value in choices.items() if value}
    return f"{address.rstrip('/')}/?{urlencode(query, safe=',')}"
