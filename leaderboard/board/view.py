"""A choice of rows, their order and their estimator. It reads from, and writes to, a link's query."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any
from urllib.parse import urlencode

import numpy as np
from numpy.typing import NDArray

from estimator import InputError, Suite
from estimator.notices import excerpt
from estimator.parameters.curves import Array
from estimator.scoring.estimates import AVERAGE
from leaderboard.common.display import EVIDENCE, PROTOCOLS, columns

ANY = "any"
# A row's figure, from all its items that count; and the headline estimate from its tiny items alone.
BEST, TINY = "value", "tiny"
# The estimators that use all of a row's items. The others use its tiny items alone.
ON_ALL_ITEMS = (BEST, "raw")
SOURCES = {
    "featured": "Submitted and well-known",
    "submitted": "Submitted only",
    "published": "Published only",
    "all": "Submitted and all published",
}
SIZES = {
    "0-0.5b": ("Under 500M", 0.0, 5e8),
    **{f"0-{limit}b": (f"Under {limit}B", 0.0, limit * 1e9) for limit in (1, 2, 3, 5, 10, 15, 35)},
    "1-4b": ("1B to 4B", 1e9, 4e9),
    "4-10b": ("4B to 10B", 4e9, 1e10),
    "10-35b": ("10B to 35B", 1e10, 3.5e10),
    "35b-up": ("35B and up", 3.5e10, math.inf),
}
SORTS = ("model", "parameters", "evidence", "created")
PAGE_ROWS = 25
# Longer than a name, a label and an account together, so that a longer search could match nothing.
MAX_SEARCH = 1_000


def is_of_size(parameters: Array, size: str) -> NDArray[np.bool_]:
    """Return which numbers of parameters pass a size filter. An unknown one passes only ANY."""
    if size == ANY:
        return np.ones(len(parameters), dtype=bool)
    _, low, high = SIZES[size]
    return (low <= parameters) & (parameters < high)


@dataclass(frozen=True)
class View:
    search: str = ""
    estimator: str = BEST
    source: str = "featured"
    size: str = ANY
    evidence: str = ANY
    protocol: str = ANY
    sort: str = "average"
    order: str = "desc"
    page_no: int = 1  # Gradio takes `page` in a link for itself
    plot: str = AVERAGE
    """The column that the figures show."""
    suite: str = ""
    """Empty for the one that the board opens on."""

    @classmethod
    def parse(cls, query: Mapping[str, Any], estimators: Collection[str], suite: Suite) -> "View":
        given = {field.name: str(query[field.name]) for field in fields(cls) if query.get(field.name) not in (None, "")}
        if given.get("estimator") == "deep":
            given["estimator"] = BEST
        choices: dict[str, Collection[str]] = {
            "estimator": estimators,
            "source": SOURCES,
            "size": (ANY, *SIZES),
            "evidence": (ANY, *EVIDENCE),
            "protocol": (ANY, *PROTOCOLS),
            "sort": (*columns(suite), *SORTS),
            "plot": columns(suite),
            "order": ("desc", "asc"),
        }
        for name, allowed in choices.items():
            if name in given and given[name] not in allowed:
                raise InputError(f"`{name}` cannot be {excerpt(given[name])}. Choose one of: {', '.join(allowed)}.")
        page = given.pop("page_no", "1")
        if not (page.isascii() and page.isdigit() and len(page) < 9):
            raise InputError(f"`page_no` cannot be {excerpt(page)}. Give a number from 1 up.")
        if (length := len(given.get("search", ""))) > MAX_SEARCH:
            raise InputError(f"`search` has {length:,} characters. Give at most {MAX_SEARCH:,}.")
        return cls(**given, page_no=max(int(page), 1))

    @property
    def size_in_words(self) -> str:
        return SIZES[self.size][0].replace("Under", "under")

    @property
    def filters(self) -> dict[str, str]:
        """The choices that hide rows, in words, by field."""
        words = {
            "search": self.search.strip() and f"search “{self.search}”",
            "size": self.size != ANY and f"size {self.size_in_words}",
            "evidence": EVIDENCE.get(self.evidence),
            "protocol": PROTOCOLS.get(self.protocol),
            "source": self.source in ("submitted", "published") and SOURCES[self.source].lower(),
        }
        return {name: text for name, text in words.items() if text}

    def without(self, *names: str) -> "View":
        return replace(self, page_no=1, **{name: getattr(View(), name) for name in names})

    def query(self) -> str:
        defaults = asdict(View())
        return urlencode({name: value for name, value in asdict(self).items() if value != defaults[name]})
