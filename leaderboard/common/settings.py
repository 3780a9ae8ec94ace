"""Everything that is configured through the environment. docs/reference/board.md explains each variable."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.resources import home

REPO_NAME = re.compile(r"(?!.*(\.\.|--))\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?", re.ASCII)
SUBMISSIONS_PER_HOUR = 20
# The Hub's limit is not published. Its error texts put it at about 128, and at more for some accounts.
COMMITS_PER_HOUR = 125


ACCOUNT = r"^[A-Za-z0-9_][A-Za-z0-9_.+/@-]{0,119}$"
ANYONE = "none"
"""As the proxy's header: the proxy names no account, and whoever it lets through may change any row."""


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host.lower().rpartition(".")[2] == "localhost"


def _passwords(text: str) -> dict[str, str]:
    """Read TINYBOARD_ACCOUNTS. No message shows a part of it, since any may be a password."""
    passwords: dict[str, str] = {}
    for number, entry in enumerate(filter(None, map(str.strip, re.split("[,\n]", text))), 1):
        name, _, password = entry.partition(":")
        if not (re.fullmatch(ACCOUNT, name) and password) or name.lower() in map(str.lower, passwords):
            raise InputError(
                f"TINYBOARD_ACCOUNTS: entry {number} is not NAME:PASSWORD, or repeats a name. Put commas between the "
                "entries, and none in a password."
            )
        passwords[name] = password
    return passwords


def check_repo(name: str, where: str) -> str:
    if not REPO_NAME.fullmatch(name):
        raise InputError(f"{where} is not the name of a Hub repository. Write it as OWNER/NAME.")
    return name


def hub_page(model: str | None) -> str | None:
    return f"https://huggingface.co/{model}" if REPO_NAME.fullmatch(model or "") else None


@dataclass(frozen=True)
class Settings:
    home: Path
    repo: str | None = None
    token: str | None = field(default=None, repr=False)
    on_space: bool = False
    url: str | None = None
    """Where others reach the app, if that is known."""
    host: str = "127.0.0.1"
    """What the app listens on."""
    port: str = "7860"
    admins: frozenset[str] = frozenset()
    submissions_per_hour: int = SUBMISSIONS_PER_HOUR
    official: str | None = None
    """"official" or a path: adds the authors' calibration as one more view of the board."""
    commits_per_hour: int = COMMITS_PER_HOUR
    suite: tuple[str, ...] = ()
    """Names or files: the suite that the board opens on."""
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By account, for Gradio's login."""
    proxy_header: str | None = None
    """The header in which a proxy names the account."""
    is_operator: bool = False
    """Whether they are of someone who holds the store's folder or token, and so needs no account."""

    @property
    def needs_account(self) -> bool:
        """Whether writing needs an account, and a row belongs to it."""
        is_shared = self.passwords or self.proxy_header or not is_loopback(self.host)
        return not self.is_operator and (self.on_space or (bool(is_shared) and self.proxy_header != ANYONE))

    @property
    def address(self) -> str:
        """The start of a link: `url`, or else where this machine's own app would answer."""
        host = "127.0.0.1" if self.host.strip("[]") in ("0.0.0.0", "::") else self.host
        return self.url or f"http://{host}:{self.port}"

    @classmethod
    def from_environment(cls) -> "Settings":
        def variable(name: str) -> str | None:
            return os.environ.get(name, "").strip() or None

        def hourly(name: str, default: int, what: str) -> int:
            limit = variable(name) or str(default)
            if not limit.isdecimal() or not int(limit):
                raise InputError(f"{name} is {excerpt(limit)}. Set it to a number of {what} per hour.")
            return int(limit)

        repo, url, space_host = (
            variable("TINYBOARD_REPO"),
            variable("TINYBOARD_URL"),
            (variable("SPACE_HOST") or "").split(",")[0],
        )
        if url and not re.fullmatch(r"https?://[^\s?#@]+", url):
            raise InputError(
                "TINYBOARD_URL is not an address. Set it as in https://board.example.org, without a password."
            )
        header, accounts = variable("TINYBOARD_PROXY_HEADER"), variable("TINYBOARD_ACCOUNTS")
        if header and accounts:
            raise InputError("TINYBOARD_ACCOUNTS and TINYBOARD_PROXY_HEADER are two ways to log in. Set just one.")
        return cls(
            passwords=_passwords(accounts or ""),
            proxy_header=header and header.lower(),
            home=home(),
            repo=repo and check_repo(repo, "TINYBOARD_REPO"),
            token=variable("HF_TOKEN"),
            on_space=bool(variable("SPACE_ID")),
            url=url or (space_host and f"https://{space_host}") or None,
            host=variable("GRADIO_SERVER_NAME") or ("0.0.0.0" if variable("SPACE_ID") else cls.host),
            port=variable("GRADIO_SERVER_PORT") or cls.port,
            admins=frozenset((variable("TINYBOARD_ADMINS") or "").lower().replace(",", " ").split()),
            submissions_per_hour=hourly("TINYBOARD_RATE_LIMIT", SUBMISSIONS_PER_HOUR, "submissions"),
            commits_per_hour=hourly("TINYBOARD_COMMIT_LIMIT", COMMITS_PER_HOUR, "commits"),
            official=variable("TINYBOARD_OFFICIAL"),
            suite=tuple(filter(None, map(str.strip, (variable("TINYBOARD_SUITE") or "").split(",")))),
        )
