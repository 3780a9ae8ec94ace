"""An OpenAI-compatible server: its address, and requests to it through the official client."""

import json
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakSet

import openai

from estimator.errors import InputError
from estimator.readers.logs.values import as_mapping, number
from estimator.rounds.keys import NO_KEY, environment_for, key_for, public_address, secrets_in, without_keys
from estimator.rounds.throttle import Throttle

CHAT_ROUTE, TEXT_ROUTE = "chat/completions", "completions"
CONNECT_SECONDS, LISTING_SECONDS = 10, 30
RETRIES = 2
# How long a rate limit may let nothing through: before an item is put off, and before the run gives up.
ITEM_PATIENCE_SECONDS, RUN_PATIENCE_SECONDS = 75, 900
# A request that is turned away so often, and for that long, is put off even though others get through.
_MAX_TURNED_AWAY = 8
# A request with one of these, or any from 500 on, may succeed if it is sent again.
_TRANSIENT_STATUSES = (408, 409, 425, 429)
# These come with status 429 too, but waiting does not help.
_NO_RATE_LIMIT = re.compile("insufficient_quota|PerDay|request too large", re.IGNORECASE)
# What llama.cpp tells every request in flight, once together they fill a window that they share.
_OVERFLOW = re.compile("context size has been exceeded", re.IGNORECASE)


class RequestError(Exception):
    """A request got no usable reply. `status` is None if it got none at all."""

    def __init__(self, message: str, status: int | None = None, detail: str = "", retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after
        self.detail = detail
        """All that the server said. It may hold a key, and is never shown."""

    @property
    def is_transient(self) -> bool:
        return self.status is None or not 300 <= self.status < 500 or self.status in _TRANSIENT_STATUSES

    @property
    def is_unauthorised(self) -> bool:
        return self.status in (401, 403) or (self.status == 400 and "API key" in self.detail)  # as Gemini says it

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429 and not _NO_RATE_LIMIT.search(self.detail)


def _leave_to_throttle(response: Any) -> None:
    """Keep the client from sending a request again by itself where all requests must slow down."""
    if response.status_code == 429 or (response.is_error and _OVERFLOW.search(response.read().decode("latin-1"))):
        response.headers["x-should-retry"] = "false"


def _json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        content = json.loads(text)
        # Gemini puts its errors in a list.
        return dict(as_mapping(content[0] if isinstance(content, list) and content else content))
    return {}


def _certificates(arguments: Mapping[str, Any]) -> ssl.SSLContext | bool:
    if not (file := arguments.get("ca_cert_path")):
        return bool(arguments.get("verify_certificate", True))
    try:
        return ssl.create_default_context(cafile=str(file))
    except OSError as error:
        raise InputError(f"{file}: no certificates could be read there. Correct ca_cert_path.") from error


class Server:
    def __init__(
        self,
        url: str,
        key_variable: str | None,
        flag_prefix: str = "--",
        arguments: Mapping[str, Any] = {},
        say: Callable[[str], object] = print,
    ) -> None:
        """Take an address with or without its route, and the harness's arguments for a connection.

        Messages name flags with `flag_prefix`.
        """
        try:
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_usable = False
        if not is_usable:
            raise InputError(f"{flag_prefix}url is no address. Give one such as http://127.0.0.1:8080/v1.")
        if parts.username or parts.password:
            raise InputError(f"The address holds a key. Put it in a variable, and name that with {flag_prefix}key-env.")
        path = parts.path.rstrip("/")
        self.route = next((route for route in (CHAT_ROUTE, TEXT_ROUTE) if path.endswith(f"/{route}")), None)
        """The route that the address names, if any."""
        path = path.removesuffix(f"/{self.route or 'models'}")
        self._root, self._query = f"{parts.scheme}://{parts.netloc}{path}", f"?{parts.query}" * bool(parts.query)
        self.flag_prefix, self.throttle = flag_prefix, Throttle(say)
        key = key_for(self._root, key_variable) or arguments.get("api_key") or arguments.get("auth_token")
        given = {str(name).title(): str(value) for name, value in as_mapping(arguments.get("header")).items()}
        self._headers: Any = {"Authorization": f"Bearer {key}" if key else openai.omit} | given
        self.has_key = bool(key or given)
        self._secrets = list(secrets_in([arguments, {"key": key, "url": url}]))
        self._sockets, self._sockets_lock, self._is_closed = WeakSet[socket.socket](), threading.Lock(), False
        transport = openai.DefaultHttpxClient(
            follow_redirects=False,  # the key and the questions are for this address alone
            verify=_certificates(arguments),
            event_hooks={"request": [self._watch], "response": [_leave_to_throttle]},
        )
        with environment_for(self._root, NO_KEY):
            self._client = openai.OpenAI(base_url=self._root, http_client=transport)
        if not self.route and not re.search(r"/v\d\w*$", path) and (not path or self._lists_models_under_v1()):
            self._root += "/v1"

    @property
    def root(self) -> str:
        """The address as it may be shown and written."""
        return public_address(self._root)

    def _watch(self, request: Any) -> None:
        """Note the socket that a request opens, since only shutting that down ends a request in another thread."""

        def on_step(_: str, facts: dict[str, Any]) -> None:
            if get_info := getattr(facts.get("return_value"), "get_extra_info", None):
                with self._sockets_lock:
                    self._sockets.add(get_info("socket"))
                if self._is_closed:
                    self.close()

        if self._is_closed:
            raise ConnectionAbortedError
        request.extensions["trace"] = on_step

    def close(self) -> None:
        """Drop every connection, which tells the server to stop work on it, and send no more."""
        with self._sockets_lock:
            self._is_closed = True
            for connection in self._sockets:
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath any TLS, which a thread is reading

    def _lists_models_under_v1(self) -> bool:
        try:
            return bool(self.send("v1/models"))
        except RequestError as error:
            return error.is_unauthorised

    def _send_once(self, url: str, payload: Any, timeout: float, retries: int) -> dict[str, Any]:
        seconds = openai.Timeout(timeout, connect=CONNECT_SECONDS)
        options: Any = {"headers": self._headers, "timeout": seconds, "max_retries": retries}
        status, headers = 200, as_mapping({})
        try:
            if payload is None:
                text = self._client.get(url, cast_to=str, options=options)
            else:
                text = self._client.post(url, cast_to=str, body=payload, options=options)
        except openai.APIStatusError as error:
            status, headers, text = error.status_code, error.response.headers, error.response.text
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ReadTimeout":
                raise RequestError(f"no reply within {timeout:g} seconds") from None
            is_insecure = re.search("SSL|certificate", str(error.__cause__))
            cause = "no secure connection, or its certificate is not trusted" if is_insecure else "no connection"
            raise RequestError(cause) from None
        content = _json_object(text)
        if status == 200 and content and not content.get("error"):
            return content
        failure = content.get("error") or content
        if status == 200 and as_mapping(failure).get("code") == 429:  # a router passes its provider's limit on so
            status = 429
        of_provider = as_mapping(as_mapping(failure).get("metadata")).get("raw")
        said = of_provider or as_mapping(failure).get("message") or headers.get("Location") or failure or text
        shown = without_keys(str(said), [*self._secrets, *secrets_in(payload)])
        detail = json.dumps(content, ensure_ascii=False) if content else text  # some servers escape < and >
        raise RequestError(f"HTTP {status}: {shown}", status, detail, max(number(headers.get("Retry-After")) or 0, 0))

    def send(
        self,
        route: str,
        payload: Any = None,
        timeout: float = LISTING_SECONDS,
        retries: int = 0,
        patience: float = RUN_PATIENCE_SECONDS,
    ) -> dict[str, Any]:
        """Return the reply to a GET or, with a payload, a POST. A route that starts with / lies beside /v1.

        The client tries a transient failure again. A rate limit is waited out for `patience` seconds.
        """
        url = self._root.removesuffix("/v1") + route if route.startswith("/") else f"{self._root}/{route}"
        throttle, start, tries = self.throttle, time.monotonic(), 0
        takes_slot = route in (CHAT_ROUTE, TEXT_ROUTE)
        while True:
            tries += 1
            try:
                if patience:
                    throttle.wait_out_pause()
                with throttle.slot() if takes_slot else nullcontext(1) as concurrency:
                    return self._send_once(url + self._query, payload, timeout, retries)
            except RequestError as error:
                if concurrency > 1 and _OVERFLOW.search(error.detail):
                    throttle.lower_for_good(concurrency, "The server's requests share one window and filled it")
                    continue
                is_hopeless = not patience or (tries >= _MAX_TURNED_AWAY and time.monotonic() - start > patience)
                crowd = concurrency if takes_slot and tries == 1 else None  # one item's refusals count once
                if is_hopeless or not (error.is_rate_limit and throttle.pause(crowd, error.retry_after, patience)):
                    raise

    def optional(
        self, route: str, payload: Any = None, timeout: float = LISTING_SECONDS, patience: float = ITEM_PATIENCE_SECONDS
    ) -> dict[str, Any]:
        """Return what a route says that not every server has, and not every key may read."""
        try:
            return self.send(route, payload, timeout, patience=patience)
        except RequestError:
            return {}

    def refusal(self, error: RequestError, remedy: str = "Check the address and the model name.") -> InputError:
        """Return the error that explains why the first request failed."""
        if error.status is None:
            remedy = "Start the server, or correct the address."
            return InputError(f"Nothing is listening at {self.root}, or it does not answer ({error}). {remedy}")
        if error.is_unauthorised and self.has_key:
            remedy = f"Check the variable that {self.flag_prefix}key-env names."
            return InputError(f"{self.root} refused the key ({error}). {remedy}")
        if error.is_unauthorised:
            return InputError(
                f"{self.root} wants a key ({error}). Put it in a variable, and name that with "
                f"{self.flag_prefix}key-env. OPENAI_API_KEY is not sent there unless you name it."
            )
        if error.status == 429:
            remedy = "Check the key's quota and limits, or try again later."
        return InputError(f"{self.root} refused the first request ({error}). {remedy}")
