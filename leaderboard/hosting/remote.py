"""Send a run to a hosted board."""

import inspect
import re
from typing import Any
from urllib.parse import urlsplit

from gradio_client import Client
from gradio_client.exceptions import AppError, AuthenticationError

from estimator import InputError, Run
from leaderboard.common.errors import STORE_ERROR_TITLE, RefusedError, StoreError
from leaderboard.common.links import row_link
from leaderboard.records.public import encode_run

WAIT_SECONDS = 300


def _address(url: str) -> str:
    """Return what the client should connect to. For a Space's page that is the Space's name, which leads to its app."""
    page = re.fullmatch(r"https://huggingface\.co/spaces/([^/]+/[^/?#]+)/?", url)
    return page[1] if page else url


def _is_space(address: str) -> bool:
    parts = urlsplit(address)
    return not parts.scheme or (parts.scheme == "https" and (parts.hostname or "").endswith(".hf.space"))


def submit_to(
    url: str,
    run: Run,
    token: str | None,
    *,
    any_host: bool = False,
    author: str | None = None,
    login: tuple[str, str] | None = None,
) -> dict[str, Any]:
    """Submit a run to a hosted board. The token goes only to a Space or to this machine, unless `any_host` is set."""
    address = _address(url)
    if not re.fullmatch(r"https?://\S+|[\w.-]+/[\w.-]+", address):
        raise InputError("--to takes a board's address, with http:// or https://, or a Space's OWNER/NAME.")
    on_hub = _is_space(address)
    trusted = on_hub or any_host or urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")
    sign_in: dict[str, Any] = {"oauth_token": token} if token and trusted else {}
    if sign_in and "oauth_token" not in inspect.signature(Client).parameters:
        if on_hub:
            raise InputError("Submitting to a Space needs a newer client. Run: pip install -U gradio-client")
        sign_in = {}
    sent = False
    try:
        client = Client(
            address,
            token=token if on_hub and token else False,
            auth=login,
            verbose=False,
            analytics_enabled=False,
            **sign_in,
        )
        try:
            data = encode_run(run) | {"author": author}
            job, sent = client.submit(data, run.model, api_name="/submit"), True
            receipt = job.result(WAIT_SECONDS)
            return receipt | {"link": row_link(re.sub("//[^/]*@", "//", client.src.partition("?")[0]), receipt["id"])}
        finally:
            client.close()
    except AuthenticationError:
        raise RefusedError(f"Not saved: {url} wants a login. Name your account with --account.") from None
    except AppError as error:
        withheld = " Your token was not sent, since this is no Space's address; --send-token sends it."
        hint = withheld if token and not trusted and "oauth_token" in str(error) else ""
        raise (StoreError if error.title == STORE_ERROR_TITLE else RefusedError)(f"{url}: {error}{hint}") from None
    except Exception as error:  # the client passes on whatever its transport raises
        if login and str(error).startswith("Could not login"):
            raise RefusedError(f"Not saved: {url} refused this login. Check the account and its password.") from None
        if sent:
            raise StoreError(
                f"It is not known whether this was saved: {url} stopped answering ({type(error).__name__}). "
                "Trying again is safe; it never adds a row twice."
            ) from None
        raise StoreError(
            f"Not saved: no tinyboard answered at {url} ({type(error).__name__}). Check the address, and try again."
        ) from None
