"""The few facts that are kept of each sample, so that a log of any size is diagnosed in one pass."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.benchmarks import Benchmark
from estimator.benchmarks.items import Doc, question_of, text_of
from estimator.parameters.curves import Array
from estimator.runs import protocol, replies
from estimator.runs.samples import Exchange, Sample

MAX_OPTIONS = 64
MAX_COUNTED_PROMPTS = 2_000
_tokens_by_prompt: dict[tuple[int, int], int] = {}


class Observation(NamedTuple):
    likelihoods: tuple[float, ...]
    right: tuple[int, ...]
    lengths: tuple[int, ...]
    """Of each option, in bytes."""
    reply: replies.Reply | None
    prompt_mark: int
    tokens: int
    """At least this many are in the prompt."""
    departures: tuple[str, ...]
    variant: str | None
    token_limit: int | None


def _min_prompt_tokens(prompt: bytes, checksum: int) -> int:
    """Count a prompt's words and punctuation. Checkpoints share their prompts, so each is counted once."""
    if (tokens := _tokens_by_prompt.get((checksum, len(prompt)))) is None:
        if len(_tokens_by_prompt) >= MAX_COUNTED_PROMPTS:
            _tokens_by_prompt.clear()
        tokens = _tokens_by_prompt[checksum, len(prompt)] = len(prompt.split()) + sum(map(prompt.count, b".,?:\n"))
    return tokens


class Observer:
    """Observes the samples of one log. It does no work twice for a row or a reply that serves several benchmarks."""

    def __init__(self) -> None:
        self._last: tuple[Sample, Exchange] | None = None
        self._replies: dict[int, replies.Reply] = {}

    def exchange(self, sample: Sample) -> Exchange:
        if self._last is None or self._last[0] is not sample:
            self._last = sample, sample.exchange()
        return self._last[1]

    def _reply(self, exchange: Exchange, question: str, is_filtered: bool) -> replies.Reply:
        key = hash((replies.inputs_of_describe(exchange), question, is_filtered))
        if key not in self._replies:
            self._replies[key] = replies.describe(exchange, question, is_filtered)
        return self._replies[key]

    def observe(self, sample: Sample, doc: Doc | None, benchmark: Benchmark) -> Observation:
        exchange, is_filtered = self.exchange(sample), bool(sample.filter or benchmark.filters)
        limit, reply = protocol.token_limit(exchange.generation), None
        # A reply is logged once per filter, and checked only under the ranked one.
        # A row without a doc may belong to any benchmark, so its ranked filter is not known yet.
        is_unranked_filter = doc and sample.filter and benchmark.filters and sample.filter not in benchmark.filters
        if exchange.reply is not None and not is_unranked_filter:
            question = doc and (text_of(doc, benchmark.text_fields) or question_of(doc))
            reply = self._reply(exchange, question or "", is_filtered)
            if not exchange.is_chat and protocol.is_short_by_design(limit, benchmark):
                reply = reply._replace(is_finished=True, hit_limit=False)
        endings = [ending.encode("utf-8", "replace") for ending in exchange.endings[:MAX_OPTIONS]]
        prompt = exchange.prompts[0].encode("utf-8", "replace") if exchange.prompts else b""
        prompt_checksum = zlib.crc32(prompt)
        return Observation(
            likelihoods=exchange.likelihoods[:MAX_OPTIONS],
            right=exchange.right[:MAX_OPTIONS],
            lengths=tuple(map(len, endings)),
            reply=reply,
            prompt_mark=zlib.crc32(b"".join(endings), prompt_checksum),
            tokens=_min_prompt_tokens(prompt, prompt_checksum),
            departures=protocol.of_sample(exchange, doc, benchmark),
            variant=exchange.variant,
            token_limit=limit,
        )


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
    def of(cls, seen: Sequence[Observation | None], by_length: bool) -> "Likelihoods | None":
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
