"""An OpenAI-compatible server: its address, its key, what it says of itself, and requests with retries."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests
import tenacity

from estimator.errors import InputError
from estimator.notices import excerpt, first_few, one_line
from estimator.readers.logs.values import as_mapping

CHAT_ROUTE, TEXT_ROUTE = "chat/completions", "completions"
OPENAI_ADDRESS, OPENAI_VARIABLE = "https://api.openai.com", "OPENAI_API_KEY"
CONNECT_SECONDS, LISTING_SECONDS = 10, 30
TRIES, FIRST_WAIT_SECONDS, MAX_WAIT_SECONDS = 4, 0.5, 60
# A request with one of these, or any from 500 on, may succeed if it is sent again.
_TRANSIENT_STATUSES = (408, 409, 425, 429)
_WINDOW_FIELDS = ("max_model_len", "context_length", "max_context_length", "context_window")
_BATCHING_SERVERS = ("vllm", "sglang")
USUAL_CONCURRENCY, BATCHING_CONCURRENCY = 4, 32


class RequestError(Exception):
    """A request got no usable reply. `status` is None if it got none at all."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after

    @property
    def is_transient(self) -> bool:
        return self.status is None or not 300 <= self.status < 500 or self.status in _TRANSIENT_STATUSES

    @property
    def is_unauthorised(self) -> bool:
        return self.status in (401, 403)


def _origin(url: str) -> tuple[str, str]:
    return urlsplit(url)[:2]


def key_for(url: str, variable: str | None) -> str | None:
    """Return the key in the variable that the user named. Unasked, OPENAI_API_KEY goes only to its own address."""
    if not variable:
        variable, its_address = OPENAI_VARIABLE, os.environ.get("OPENAI_BASE_URL") or OPENAI_ADDRESS
        if _origin(url) != _origin(its_address) or not os.environ.get(variable):
            return None
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        # The name is not repeated, since a user may have typed the key in its place.
        raise InputError("The variable that you named holds no key. Export it, and give its name without a $.")
    return key


def without_keys(message: str, keys: Iterable[str]) -> str:
    """Return a server's message as one line. Some repeat the key, whole or with stars for its middle."""
    for key in keys:
        message = message.replace(key, "[key]")
    return re.sub(r"\S*\*{3}\S*", "[key]", one_line(message, 300))


@dataclass(frozen=True)
class Served:
    """What a server says of the model that it serves."""

    name: str
    window: int | None = None
    concurrency: int = USUAL_CONCURRENCY
    weights: dict[str, Any] = field(default_factory=dict)
    """Facts that differ between two files that are served under one name."""


def _first_count(*values: Any) -> int | None:
    return next((value for value in values if type(value) is int and value > 0), None)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = error.retry_after if isinstance(error, RequestError) else 0
    return min(max(asked, FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1)), MAX_WAIT_SECONDS)


class Server:
    def __init__(self, url: str, key_variable: str | None, flag_prefix: str = "--") -> None:
        """Take an address with or without its route. Messages name flags with `flag_prefix`."""
        try:
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_usable = False
        if not is_usable:
            raise InputError(f"{flag_prefix}url is no address. Give one such as http://127.0.0.1:8080/v1.")
        if parts.username or parts.password or re.search("key|token|secret", parts.query, re.IGNORECASE):
            raise InputError(f"The address holds a key. Put it in a variable, and name that with {flag_prefix}key-env.")
        path = parts.path.rstrip("/")
        self.route = next((route for route in (CHAT_ROUTE, TEXT_ROUTE) if path.endswith(f"/{route}")), None)
        """The route that the address names, if any."""
        path = path.removesuffix(f"/{self.route or 'models'}")
        self.root = f"{parts.scheme}://{parts.netloc}{path}"
        self._query, self._flag_prefix = parts.query, flag_prefix
        self.key = key_for(self.root, key_variable)
        self.verify: bool | str = True
        if not self.route and not re.search(r"/v\d\w*$", path) and (not path or self._answers(f"{self.root}/v1")):
            self.root += "/v1"

    def _answers(self, root: str) -> bool:
        try:
            return bool(self._send(f"{root}/models"))
        except RequestError as error:
            return error.is_unauthorised

    def _send(self, url: str, payload: Any = None, timeout: float = LISTING_SECONDS) -> dict[str, Any]:
        try:
            response = requests.request(
                "GET" if payload is None else "POST",
                url,
                params=self._query,
                json=payload,
                headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
                timeout=(CONNECT_SECONDS, timeout),
                verify=self.verify,
                allow_redirects=False,  # the key and the questions are for this address alone
            )
        except requests.ReadTimeout:
            raise RequestError(f"no reply within {timeout:g} seconds") from None
        except requests.exceptions.SSLError:
            raise RequestError("no secure connection, or its certificate is not trusted") from None
        except requests.RequestException:
            raise RequestError("no connection") from None
        try:
            content = dict(as_mapping(response.json()))
        except ValueError:
            content = {}
        if response.status_code == 200 and content and not content.get("error"):
            return content
        error = content.get("error") or content
        text = as_mapping(error).get("message") or response.headers.get("Location") or error or response.text
        wait = response.headers.get("Retry-After", "")
        message = f"HTTP {response.status_code}: {without_keys(str(text), [self.key] if self.key else [])}"
        raise RequestError(message, response.status_code, int(wait) if wait.isdecimal() else 0)

    def _complete_once(self, route: str, payload: Any, timeout: float) -> dict[str, Any]:
        reply = self._send(f"{self.root}/{route}", payload, timeout)
        choices = reply.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
        message = as_mapping(choice.get("message"))
        if choice.get("finish_reason") in ("error", "abort") or not (message or "text" in choice):
            raise RequestError("the reply holds no completion", 200)
        # Some servers leave these out, and the harness needs them.
        choice["index"] = 0
        if message:
            choice["message"] = {"content": None, **message}
        return reply

    def complete(self, route: str, payload: Any, timeout: float, tries: int = TRIES) -> dict[str, Any]:
        """Return the reply to one request, after trying again while its failure is transient."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, RequestError) and error.is_transient),
            stop=tenacity.stop_after_attempt(tries) | tenacity.stop_after_delay(timeout),
            wait=_wait,
            reraise=True,
        )
        return retrying(self._complete_once, route, payload, timeout)

    def refusal(self, error: RequestError) -> InputError:
        """Return the error that explains why the first request failed."""
        if error.status is None:
            remedy = "Start the server, or correct the address."
            return InputError(f"Nothing is listening at {self.root}, or it does not answer ({error}). {remedy}")
        if error.is_unauthorised and self.key:
            remedy = f"Check the variable that {self._flag_prefix}key-env names."
            return InputError(f"{self.root} refused the key ({error}). {remedy}")
        if error.is_unauthorised:
            return InputError(
                f"{self.root} wants a key ({error}). Put it in a variable, and name that with "
                f"{self._flag_prefix}key-env. OPENAI_API_KEY is not sent there unless you name it."
            )
        return InputError(
            f"{self.root} did not answer a small request ({error}). Check the address and the model name."
        )

    def _optional(self, url: str, may_be_forbidden: bool) -> dict[str, Any]:
        """Return what a route says that not every server has, and not every key may read."""
        try:
            return self._send(url)
        except RequestError as error:
            if error.status is None or (error.is_unauthorised and not may_be_forbidden):
                raise
            return {}

    def describe(self, name: str | None, must_be_listed: bool = False) -> Served:
        """Return what the server says of the model of this name, or of its only one."""
        listed = self._optional(f"{self.root}/models", may_be_forbidden=bool(name and self.key)).get("data")
        entries = map(as_mapping, listed if isinstance(listed, list) else ())
        models = {str(entry["id"]): entry for entry in entries if entry.get("id")}
        choices, flag = first_few([excerpt(each, 80) for each in models], 8), f"{self._flag_prefix}model"
        if not name and len(models) != 1:
            cause = f"serves several models ({choices})" if models else "lists no model, or is still loading it"
            raise InputError(f"{self.root} {cause}. Check the address, or name the model with {flag}.")
        name = name or next(iter(models))
        aliases = {alias: entry for entry in models.values() for alias in entry.get("aliases") or ()}
        entry = models.get(name) or models.get(f"{name}:latest") or aliases.get(name, {})
        if must_be_listed and models and not entry:
            raise InputError(f"{self.root} has no model {excerpt(name, 80)}. Give {flag} one of: {choices}.")
        meta = as_mapping(entry.get("meta"))
        # Only llama.cpp has this route.
        properties = self._optional(f"{self.root.removesuffix('/v1')}/props", may_be_forbidden=True) if meta else {}
        slot_window = as_mapping(properties.get("default_generation_settings")).get("n_ctx")
        usual = BATCHING_CONCURRENCY if entry.get("owned_by") in _BATCHING_SERVERS else USUAL_CONCURRENCY
        weights = {"source": entry.get("root"), "digest": entry.get("digest"), "file size": meta.get("size")}
        weights |= {"file": properties.get("model_path")}
        return Served(
            name,
            _first_count(slot_window, meta.get("n_ctx"), *map(entry.get, _WINDOW_FIELDS)),
            _first_count(properties.get("total_slots")) or usual,
            {fact: value for fact, value in weights.items() if value},
        )
