"""One logged item, whatever the format of its log."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from estimator.benchmarks.items import Doc


class Exchange(NamedTuple):
    """What the model was asked, and what came back. What a log does not hold is empty."""

    prompts: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()
    """The text whose likelihood was asked for, by option."""
    likelihoods: tuple[float, ...] = ()
    right: tuple[int, ...] = ()
    """The true options."""
    reply: str | None = None
    extracted: str | None = None
    """What the row's filter took for the answer; None if it found none."""
    target: str | None = None
    generation: Mapping[str, Any] = MappingProxyType({})
    is_chat: bool = False
    variant: str | None = None
    """The metric or the filter that the row shows itself to be of, where the log does not say."""
    finish_reason: str | None = None
    """Why the reply ended, in the server's words."""
    is_filtered: bool = False
    """Whether the row shows that an answer was picked out of the reply."""
    has_other_replies: bool = False
    """Whether the row has further replies that differ from the first."""
    own_score: float | None = None
    """For a question of a user's file, what its grader gave."""


class Sample(NamedTuple):
    line: int
    doc_id: int | None
    doc: Doc | None
    filter: str | None
    metrics: Mapping[str, Any]
    """The logged scores by name, unchecked. A format may leave its other fields in here too."""
    reader: Callable[[Any], Exchange]
    gist: str | None = None
    """Identifies the item where there is no `doc`."""
    quick_reader: Callable[[Any], tuple[float, ...]] | None = None

    def likelihoods(self) -> tuple[float, ...]:
        """Return the options' log-likelihoods, if they can be read faster than the whole exchange."""
        return self.quick_reader(self.metrics) if self.quick_reader else ()

    def exchange(self) -> Exchange:
        """Read on demand, since most rows of a large log need only their log-likelihoods read."""
        return self.reader(self.metrics)
