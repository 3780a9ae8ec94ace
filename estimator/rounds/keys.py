"""Keys: which one goes to which address, and how they are kept out of files and messages."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

from estimator.errors import InputError
from estimator.notices import one_line
from estimator.runs import identity

OPENAI_ADDRESS, OPENAI_VARIABLE = "https://api.openai.com", "OPENAI_API_KEY"
_ACCOUNT_VARIABLES = ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS")
# For clients that refuse to start without a key.
NO_KEY = "EMPTY"
HIDDEN = "[hidden]"
ADDRESS_ARGUMENT = re.compile("url|base$|endpoint")
# A vendor's prefix, a UUID, or a long run of mixed letters and digits.
_KEY_SHAPE = re.compile(
    r"(?<![\w-])(?:Bearer |(?:sk|hf|gsk|xai|nvapi|pplx|ghp|glpat)[-_]|AIza)[\w.-]{8,}"
    r"|[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"
    r"|(?<![^\W_])(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{20,}"
)
# Their values name weights, often by a hash.
_NAMING_ARGUMENTS = (*identity.MODEL_ARGUMENTS, "revision", "gguf_file")
# Replacing a shorter value would garble a message.
_MIN_KEY_LENGTH = 5


def is_openais_address(url: str) -> bool:
    return urlsplit(url)[:2] == urlsplit(os.environ.get("OPENAI_BASE_URL") or OPENAI_ADDRESS)[:2]


def key_for(url: str, variable: str | None) -> str | None:
    """Return the key in the variable that the user named. Unasked, OPENAI_API_KEY goes only to its own address."""
    if not variable and not (is_openais_address(url) and os.environ.get(OPENAI_VARIABLE)):
        return None
    key = os.environ.get(variable or OPENAI_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        # The name is not repeated, since a user may have typed the key in its place.
        raise InputError("The variable that you named holds no key. Export it, and give its name without a $.")
    return key


@contextmanager
def environment_for(url: str, key: str | None) -> Iterator[None]:
    """Show a client this key alone. Clients send what OpenAI's variables hold to any address."""
    names = [OPENAI_VARIABLE, *(() if is_openais_address(url) else _ACCOUNT_VARIABLES)]
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    os.environ.update({OPENAI_VARIABLE: key} if key else {})
    try:
        yield
    finally:
        os.environ.pop(OPENAI_VARIABLE, None)
        os.environ.update(hidden)


def _without_key_shapes(text: str) -> str:
    return _KEY_SHAPE.sub(lambda match: HIDDEN + identity.concealed(match[0])[1:], text)


def public_address(url: str) -> str:
    """Return an address without its password and query, and with a hash for any part of its path like a key."""
    url = re.split("[?#]", re.sub("(^|://)[^/]*@", r"\1", url))[0]
    return re.sub("(?<![:/])/.*", lambda path: _without_key_shapes(path[0]), url)


def _public(name: str, value: Any) -> Any:
    if identity.is_secret(name):
        return HIDDEN
    if isinstance(value, Mapping):
        return {key: _public(str(key), each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_public(name, each) for each in value]
    if not isinstance(value, str):
        return value
    if "://" in value or ADDRESS_ARGUMENT.search(name):
        return public_address(value)
    return value if name in _NAMING_ARGUMENTS else _without_key_shapes(value)


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings as they may be written: without those named like a key, and with any value like one hidden."""
    return {name: _public(name, value) for name, value in settings.items() if not identity.is_secret(name)}


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """Yield the texts that `without_secrets` leaves out or hides."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from secrets_in(each, name if identity.is_secret(name) else str(key))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from secrets_in(each, name)
    elif isinstance(value, str) and _public(name, value) != value:
        in_address = re.findall(r"[?&](?:[^=&]*=)?([^&]+)|//([^/]*)@", value)
        texts = [*map("".join, in_address), *_KEY_SHAPE.findall(value)]
        yield from [value] if identity.is_secret(name) else [*texts, *map(unquote, texts)]


def without_keys(message: str, keys: Iterable[str]) -> str:
    """Return a server's message as one line. Some repeat the key, whole or with stars for its middle."""
    for key in keys:
        message = message.replace(key, "[key]") if len(key) >= _MIN_KEY_LENGTH else message
    return re.sub(r"\S*\*{3}\S*", "[key]", one_line(message, 300))
