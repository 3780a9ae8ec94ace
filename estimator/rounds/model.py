"""A model as the rounds see it: it takes items' requests, and hands back their responses."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from lm_eval.api.instance import Instance

from estimator.answers import reasoning
from estimator.errors import ModelError
from estimator.notices import one_line
from estimator.rounds import keys
from estimator.rounds.quiet import quietly
from estimator.runs import identity

Say = Callable[[str], object]
Likelihood = tuple[float, bool]
"""A log-likelihood, and whether greedy decoding gives that text."""
PROBE_QUESTION = "What is 2 + 3? Answer with the number."
PROBE_TOKENS = 128
PROBE_TEXT = ("The quick brown fox", " jumps over the lazy dog, and then it counts from seventeen down to four.")
# The entry of `Model.identity` that is a measurement, and how far other hardware may move it.
PROBE_LIKELIHOOD, LIKELIHOOD_NOISE = "log-likelihood of a test sentence", 0.01
END_OF_REASONING = "think_end_token"
# Every server takes a seed below this.
SEED_RANGE = 2**31
POLL_SECONDS = 0.005


@dataclass
class Receipt:
    """What became of one item's requests."""

    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    error: str | None = None

    def joined(self, later: "Receipt") -> "Receipt":
        """Return the receipt for this one's requests and a later one's."""
        prompt_tokens = sum_of_known([self.prompt_tokens, later.prompt_tokens])
        completion_tokens = sum_of_known([self.completion_tokens, later.completion_tokens])
        return Receipt(later.finish_reason, prompt_tokens, completion_tokens, self.error or later.error)


@dataclass(eq=False)
class Job:
    """One item's requests and, once it has arrived, their responses."""

    requests: list[Any]
    """With a copy for each of a task's own `repeats`."""
    seed: int | None = None
    is_last_try: bool = True
    responses: dict[int, Any] = field(default_factory=dict)
    """By the request's place."""
    receipt: Receipt = field(default_factory=Receipt)
    seconds: float = 0
    """Its share of the time that the model was at work."""


def with_seeds(requests: Sequence[Any], seed: int) -> list[Any]:
    """Return requests that each carry their own seed. The harness would send one seed, and so get one reply."""
    return [
        replace(each, arguments=(each.args[0], each.args[1] | {"seed": (seed + at) % SEED_RANGE}, *each.args[2:]))
        for at, each in enumerate(requests)
    ]


def sum_of_known(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def error_line(error: Exception) -> str:
    return one_line(f"{type(error).__name__}: {error}", 300)


class Model:
    """What the rounds need of any model. A subclass loads it."""

    lm: Any
    """The harness's model object."""
    identity: dict[str, Any]
    """The facts that must stay the same for answers to go into one folder."""
    window: int | None = None
    reply_cap: int | None = None
    """The most new tokens that a request may ask for, apart from the window."""
    cuts_prompts = False
    """Whether the harness shortens a prompt that does not fit the window. Otherwise the request fails."""
    adds_bos = False
    """Whether a server's prompts get a BOS token, which the harness's own client leaves out."""
    takes_request_seeds = False
    """Whether each request may carry a seed in its settings."""
    works_in_rounds = False
    """Whether it answers in this process, a batch of one task's items at a time."""

    def __init__(self, backend: str, arguments: dict[str, Any], say: Say) -> None:
        self.backend, self.arguments, self.say = backend, keys.without_secrets(arguments), say
        self.details: dict[str, Any] = {}
        """What the backend reports of the weights, for the results file."""
        self.sent: dict[str, Any] = {}
        """The parameters that a server's first request went with."""
        self.decoding: dict[str, Any] = {}
        """The generation settings that hold whatever a task says."""

    @property
    def name(self) -> str:
        return next(
            (str(self.arguments[key]) for key in identity.NAME_ARGUMENTS if key in self.arguments), self.backend
        )

    @property
    def has_chat_template(self) -> bool:
        """Whether it is loaded with a tokenizer that has one."""
        return False

    @property
    def pace_in_words(self) -> str | None:
        """How many requests it gets at a time, if several."""
        return None

    @property
    def adaptations(self) -> list[str]:
        """Lines on how it is asked otherwise than the tasks say."""
        return []

    @contextmanager
    def in_use(self, keep_bars: bool = False) -> Iterator[None]:
        """Surround any call of the harness on this model."""
        with quietly(keep_bars):
            yield

    def room(self, answered: int, seconds_per_item: float | None) -> int:
        """Return how many more items it takes now, given how many of a task it has answered, and how fast."""
        raise NotImplementedError

    def most_ahead(self, needed: int) -> int:
        """Return how many items beyond the `needed` ones keep it busy while the slowest of those are awaited."""
        return 0

    def submit(self, jobs: Sequence[Job], is_urgent: bool = False) -> None:
        raise NotImplementedError

    def withdraw(self, jobs: Collection[Job]) -> set[Job]:
        """Take back those of the jobs that are not begun, and return them."""
        raise NotImplementedError

    @property
    def is_due(self) -> bool:
        """Whether it is time to call `take`."""
        raise NotImplementedError

    def take(self) -> list[Job]:
        """Return the jobs that have arrived. Raises ModelError if it may be another model that answered them."""
        raise NotImplementedError

    def outage(self, arrived: Sequence[Job]) -> ModelError | None:
        """Return an error if the failures among these jobs mean that the model has stopped answering."""
        return None

    def close(self) -> None:
        """Cancel all requests."""

    def answer(self, jobs: Sequence[Job]) -> None:
        """Wait until all these jobs have arrived. No others may be under way."""
        self.submit(jobs)
        arrived: list[Job] = []
        while len(arrived) < len(jobs):
            time.sleep(POLL_SECONDS)
            arrived += self.take() if self.is_due else []
        if outage := self.outage(arrived):
            raise outage

    def reason(self, error: Exception) -> str:
        """Return a backend's error as one line that may be shown."""
        return error_line(error)

    def try_settings(self, each: Sequence[Mapping[str, Any]], messages: list[dict[str, str]] | None) -> bool:
        """Ask a small question, in these messages if any, with each task's generation settings.

        Return False if that showed a lower window or reply cap, to which the settings must first be fitted.
        """
        return True

    def as_sent(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return a request's generation settings with any change that the model needed."""
        return dict(settings)

    def cut_reasoning(self, reply: str, is_probe: bool = False) -> str:
        """Return the reply without its reasoning. The first reply that closes any sets the marker for the run."""
        if END_OF_REASONING not in self.arguments and (marker := reasoning.closing_marker(reply)):
            # A tag such as </analysis> may also be part of an answer.
            if not (is_probe or reasoning.is_opened_in(reply) or "think" in marker.lower()):
                return reply
            self.arguments[END_OF_REASONING] = marker
            self.say(f"{self.name} has its reasoning inside the reply. Only what follows {marker} is graded.")
        marker = self.arguments.get(END_OF_REASONING)
        return reply.rpartition(marker)[2].lstrip() if isinstance(marker, str) and marker in reply else reply

    def _note_reasoning(self, probe_reply: str) -> None:
        self.cut_reasoning(probe_reply, is_probe=True)
        if END_OF_REASONING not in self.arguments and reasoning.is_opened_in(probe_reply):
            self.say(f"{self.name} has its reasoning inside the reply. Only what follows its end will be graded.")


def request_of(kind: str, *arguments: Any) -> list[Any]:
    return [Instance(kind, {}, arguments, 0, ("probe", 0, 1))]
