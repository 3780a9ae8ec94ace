"""The few facts that are kept of each sample, so that a log of any size is diagnosed in one pass."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.answers import protocol, replies
from estimator.answers.replies import Reply, Words
from estimator.answers.samples import Exchange, Sample
from estimator.answers.subjects import misplaced_and_unrelated
from estimator.benchmarks.items import question_of
from estimator.parameters.curves import Array

MAX_OPTIONS = 64
MAX_COUNTED_PROMPTS = 2_000
# A reply is matched against the questions of up to this many others. A file with few waits for its task's other files.
MIN_MATCHED, MAX_MATCHED = 100, 2_000
_tokens_by_prompt: dict[tuple[int, int], int] = {}

_OF_REPLY = [(name, "?" if kind is bool else "u4") for name, kind in Reply.__annotations__.items()]
_OF_OPTIONS = [
    *((name, "?") for name in ("is_nan", "is_tied", "is_impossible", "fits_16_bits")),
    *((name, "u2") for name in ("options", "choice", "equal_pairs")),
    *((name, "f4") for name in ("spread", "least_gap", "rounding_step")),
    ("likelihood_mark", "u4"),
]
_OF_REQUEST = [("reply_key", "i8"), ("seed", "u4"), ("has_settings", "?"), ("has_other_replies", "?")]
_FACTS = np.dtype([*_OF_REPLY, *_OF_OPTIONS, *_OF_REQUEST, ("is_misplaced", "?"), ("is_unrelated", "?")])
Facts = NDArray[np.void]
"""A record for each sample: the fields of `Reply`, and what its options' log-likelihoods show."""


def seed_mark(seed: object) -> int:
    """Return a checksum of a request's seed, or 0 for none."""
    return 0 if seed is None else zlib.crc32(ascii(str(seed)).encode())


def _option_facts(values: Array) -> dict[str, Any]:
    """Describe items that have equally many options, given a row of log-likelihoods for each."""
    first, second = np.triu_indices(values.shape[1], 1)
    gaps, best = np.abs(values[:, first] - values[:, second]), values.max(axis=1)
    fits_bfloat16 = (values.astype(np.float32).view(np.uint32) % 2**16 == 0).all(axis=1)
    return {
        "options": values.shape[1],
        "choice": values.argmax(axis=1),
        "is_tied": (values == values[:, :1]).all(axis=1),
        # Equal options whose probabilities add up to more than 1, or to 0, are no model's.
        "is_impossible": (best == -np.inf) | (best > -np.log(values.shape[1])),
        "fits_16_bits": ((values.astype(np.float16) == values) | (np.abs(values) >= 6e4)).all(axis=1),
        "equal_pairs": (gaps == 0).sum(axis=1),
        "spread": best - values.min(axis=1),
        "least_gap": np.where(gaps > 0, gaps, np.inf).min(axis=1),
        "rounding_step": np.spacing(np.abs(best).astype(np.float16)) * np.where(fits_bfloat16, 8, 1),
    }


def facts_of(likelihoods: Sequence[tuple[float, ...]]) -> Facts:
    """Return the facts that items' log-likelihoods show. An item without any has an empty tuple."""
    facts, counts = np.zeros(len(likelihoods), _FACTS), np.fromiter(map(len, likelihoods), int)
    with np.errstate(invalid="ignore", over="ignore"):
        for count in set(counts.tolist()) - {0}:
            rows = np.flatnonzero(counts == count)
            values = np.array([likelihoods[at] for at in rows.tolist()])
            facts["likelihood_mark"][rows] = [zlib.crc32(row) for row in values.astype("<f8")]
            facts["is_nan"][rows] = ~(values < np.inf).all(axis=1)
            for name, column in _option_facts(values).items() if count > 1 else ():
                facts[name][rows] = column
    return facts


class Observer:
    """Reduces samples to their facts, in the order given. A reply that is logged under several filters is read once."""

    def __init__(self) -> None:
        self._blocks: list[Facts] = []
        self._likelihoods: list[tuple[float, ...]] = []
        self._requests: dict[int, tuple[int, int, bool, bool]] = {}
        """The fields of `_OF_REQUEST`, by sample of the block in hand."""
        self._replies: dict[int, Reply] = {}
        self._unmatched: dict[int, Words] = {}
        self._misplaced: set[int] = set()
        self._unrelated: set[int] = set()

    def add(self, sample: Sample, exchange: Exchange | None = None) -> Exchange | None:
        """Observe a sample. Return its exchange, unless its log-likelihoods could be read without that."""
        if not exchange and (likelihoods := sample.likelihoods()):
            self._likelihoods.append(likelihoods[:MAX_OPTIONS])
            return None
        exchange = exchange or sample.exchange()
        if exchange.reply is not None:
            question, is_filtered = question_in(sample, exchange), bool(sample.filter) or exchange.is_filtered
            key, settings = hash((replies.inputs(exchange), question, is_filtered)), exchange.generation
            seed = seed_mark(settings.get("seed"))
            self._requests[len(self._likelihoods)] = key, seed, bool(settings), exchange.has_other_replies
            if key not in self._replies:
                self._replies[key], self._unmatched[key] = replies.describe(exchange, question, is_filtered)
                self._match(MAX_MATCHED)
        self._likelihoods.append(exchange.likelihoods[:MAX_OPTIONS])
        return exchange

    def _match(self, least: int) -> None:
        if len(self._unmatched) >= least:
            misplaced, unrelated = misplaced_and_unrelated(self._unmatched)
            self._misplaced, self._unrelated = self._misplaced | misplaced, self._unrelated | unrelated
            self._unmatched = {}

    def end_block(self) -> None:
        """Turn the samples in hand into an array, which takes less memory."""
        facts, rows = facts_of(self._likelihoods), list(self._requests)
        records = ((*self._replies[request[0]], *request) for request in self._requests.values())
        for (name, _), column in zip((*_OF_REPLY, *_OF_REQUEST), zip(*records, strict=True), strict=False):
            facts[name][rows] = column
        self._blocks.append(facts)
        self._likelihoods, self._requests = [], {}

    def end_file(self) -> None:
        self._replies = {}
        self._match(MIN_MATCHED)

    def extend(self, other: "Observer") -> None:
        self._blocks += other._blocks
        self._unmatched |= other._unmatched
        self._misplaced, self._unrelated = self._misplaced | other._misplaced, self._unrelated | other._unrelated

    def facts(self) -> Facts:
        """Return the facts of all blocks that have ended."""
        self._match(1)
        facts = np.concatenate(self._blocks, dtype=_FACTS) if len(self._blocks) > 1 else self._blocks[0]
        for name, keys in (("is_misplaced", self._misplaced), ("is_unrelated", self._unrelated)):
            facts[name] = bool(keys) and np.isin(facts["reply_key"], list(keys))
        self._blocks = [facts]
        return facts


def question_in(sample: Sample, exchange: Exchange) -> str:
    """Return the document's question: under a usual name, or else the longest short text that the prompt quotes."""
    if question := question_of(sample.doc or {}):
        return question
    texts = (text for text in (sample.doc or {}).values() if isinstance(text, str) and len(text) <= replies.READ_LENGTH)
    return max((text for text in texts if exchange.prompts and text in exchange.prompts[0]), key=len, default="")


class Request(NamedTuple):
    """How an item was asked, and its options' log-likelihoods. It is kept for the tiny items and a log's first rows."""

    likelihoods: tuple[float, ...]
    right: tuple[int, ...]
    lengths: tuple[int, ...]
    """Of each option, in bytes."""
    prompt_mark: int
    tokens: int
    """At least this many are in the prompt."""
    departures: tuple[str, ...]
    variant: str | None
    token_limit: int | None

    @classmethod
    def of(cls, exchange: Exchange, is_edited: bool = False) -> "Request":
        endings = [ending.encode("utf-8", "replace") for ending in exchange.endings[:MAX_OPTIONS]]
        prompt = exchange.prompts[0].encode("utf-8", "replace") if exchange.prompts else b""
        prompt_checksum = zlib.crc32(prompt)
        return cls(
            likelihoods=exchange.likelihoods[:MAX_OPTIONS],
            right=exchange.right[:MAX_OPTIONS],
            lengths=tuple(map(len, endings)),
            prompt_mark=zlib.crc32(b"".join(endings), prompt_checksum),
            tokens=_min_prompt_tokens(prompt, prompt_checksum),
            departures=protocol.departures_in(exchange) + ("edited_prompt",) * is_edited,
            variant=exchange.variant,
            token_limit=protocol.token_limit(exchange.generation),
        )


def _min_prompt_tokens(prompt: bytes, checksum: int) -> int:
    """Count a prompt's words and punctuation. Checkpoints share their prompts, so each is counted once."""
    if (tokens := _tokens_by_prompt.get((checksum, len(prompt)))) is None:
        if len(_tokens_by_prompt) >= MAX_COUNTED_PROMPTS:
            _tokens_by_prompt.clear()
        tokens = _tokens_by_prompt[checksum, len(prompt)] = len(prompt.split()) + sum(map(prompt.count, b".,?:\n"))
    return tokens


def option_probabilities(options: Array) -> Array:
    """Turn log-likelihoods, a row for each item, into probabilities that sum to 1. NaN becomes 0."""
    shares = np.nan_to_num(np.exp(options - np.nanmax(options, axis=1, keepdims=True)))
    return shares / shares.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """A benchmark's log-likelihoods by position; NaN where there is none. They are never stored."""

    options: Array
    right: Array
    """The true options' mean log-likelihood per byte."""
    chosen: Array
    prompt_marks: NDArray[np.int64]
    is_true: NDArray[np.bool_]
    """Shaped as `options`."""

    @classmethod
    def of(cls, seen: Sequence[Request | None], by_length: bool) -> "Likelihoods | None":
        """Gather the log-likelihoods.

        `by_length` says that the benchmark picks an option after dividing by its length.
        """
        width = max((len(entry.likelihoods) for entry in seen if entry), default=0)
        if width < 2:
            return None
        options, (right, chosen) = np.full((len(seen), width), np.nan), np.full((2, len(seen)), np.nan)
        is_true = np.zeros(options.shape, dtype=bool)
        for position, entry in enumerate(seen):
            if not entry or not entry.likelihoods:
                continue
            values = entry.likelihoods
            options[position, : len(values)] = values
            for at in entry.right:
                is_true[position, at : at + 1] = True
            if len(entry.lengths) == len(values):
                if true := [values[at] / max(entry.lengths[at], 1) for at in entry.right if at < len(values)]:
                    right[position] = sum(true) / len(true)
                if by_length:  # without the space that leads each option
                    values = tuple(x / max(length - 1, 1) for x, length in zip(values, entry.lengths, strict=True))
            chosen[position] = values.index(max(values))
        return cls(options, right, chosen, np.array([entry.prompt_mark if entry else 0 for entry in seen]), is_true)
