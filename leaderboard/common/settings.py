"""Everything that is configured through the environment. docs/hosting.md explains each variable."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.resources import home

REPO_NAME = re.compile(r"(?!.*(\.\.|--))\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?", re.ASCII)
SUBMISSIONS_PER_HOUR = 20
# The Hub's limit is not published. Its error texts put it at about 128, and at more for some accounts.
COMMITS_PER_HOUR = 125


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
    space_host: str | None = None
    admins: frozenset[str] = frozenset()
    submissions_per_hour: int = SUBMISSIONS_PER_HOUR
    official: str | None = None
    """"official" or a path: adds the authors' calibration as one more view of the board."""
    commits_per_hour: int = COMMITS_PER_HOUR
    suite: tuple[str, ...] = ()
    """Names or files: the suite that the board opens on."""

    @classmethod
    def from_environment(cls) -> "Settings":
        def variable(name: str) -> str | None:
            return os.environ.get(name, "").strip() or None

        def hourly(name: str, default: int, what: str) -> int:
            limit = variable(name) or str(default)
            if not limit.isdecimal() or not int(limit):
                raise InputError(f"{name} is {excerpt(limit)}. Set it to a number of {what} per hour.")
            return int(limit)

        repo = variable("TINYBOARD_REPO")
        return cls(
            home=home(),
            repo=repo and check_repo(repo, "TINYBOARD_REPO"),
            token=variable("HF_TOKEN"),
            on_space=bool(variable("SPACE_ID")),
            space_host=(variable("SPACE_HOST") or "").split(",")[0] or None,
            admins=frozenset((variable("TINYBOARD_ADMINS") or "").lower().replace(",", " ").split()),
            submissions_per_hour=hourly("TINYBOARD_RATE_LIMIT", SUBMISSIONS_PER_HOUR, "submissions"),
            commits_per_hour=hourly("TINYBOARD_COMMIT_LIMIT", COMMITS_PER_HOUR, "commits"),
            official=variable("TINYBOARD_OFFICIAL"),
            suite=tuple(filter(None, map(str.strip, (variable("TINYBOARD_SUITE") or "").split(",")))),
        )
