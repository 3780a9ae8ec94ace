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
from estimator.runs.samples import Sample

MAX_OPTIONS = 64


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


def observe(sample: Sample, doc: Doc | None, benchmark: Benchmark) -> Observation:
    exchange = sample.exchange()
    limit, reply = protocol.token_limit(exchange.generation), None
    # A reply is logged once per filter, and checked only under the ranked one.
    # A row without a doc may belong to any benchmark, so its ranked filter is not known yet.
    is_unranked_filter = doc and sample.filter and benchmark.filters and sample.filter not in benchmark.filters
    if exchange.reply is not None and not is_unranked_filter:
        question = doc and (text_of(doc, benchmark.text_fields) or question_of(doc))
        reply = replies.describe(exchange, question or "", is_filtered=bool(sample.filter or benchmark.filters))
        if not exchange.is_chat and protocol.is_short_by_design(limit, benchmark):
            reply = reply._replace(is_finished=True, hit_limit=False)
    endings = [ending.encode("utf-8", "replace") for ending in exchange.endings[:MAX_OPTIONS]]
    prompt = exchange.prompts[0].encode("utf-8", "replace") if exchange.prompts else b""
    return Observation(
        likelihoods=exchange.likelihoods[:MAX_OPTIONS],
        right=exchange.right[:MAX_OPTIONS],
        lengths=tuple(map(len, endings)),
        reply=reply,
        prompt_mark=zlib.crc32(b"".join(endings), zlib.crc32(prompt)),
        tokens=len(prompt.split()) + sum(map(prompt.count, b".,?:\n")),
        departures=protocol.of_sample(exchange, doc, benchmark),
        variant=exchange.variant,
        token_limit=limit,
    )


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """A benchmark's log-likelihoods by position; NaN where there is none. They are never stored."""

    options: Array
    right: Array
    """The true options' mean log-likelihood per byte."""
    chosen: Array
    prompt_marks: NDArray[np.int64]

    @classmethod
    def of(cls, seen: Sequence[Observation | None], by_length: bool) -> "Likelihoods | None":
        """Gather the log-likelihoods.

        `by_length` says that the benchmark picks an option after dividing by its length.
        """
        width = max((len(entry.likelihoods) for entry in seen if entry), default=0)
        if width < 2:
            return None
        options, (right, chosen) = np.full((len(seen), width), np.nan), np.full((2, len(seen)), np.nan)
        for position, entry in enumerate(seen):
            if not entry or not entry.likelihoods:
                continue
            values = entry.likelihoods
            options[position, : len(values)] = values
            if len(entry.lengths) == len(values):
                if true := [values[at] / max(entry.lengths[at], 1) for at in entry.right if at < len(values)]:
                    right[position] = sum(true) / len(true)
                if by_length:  # without the space that leads each option
                    values = tuple(x / max(length - 1, 1) for x, length in zip(values, entry.lengths, strict=True))
            chosen[position] = values.index(max(values))
        return cls(options, right, chosen, np.array([entry.prompt_mark if entry else 0 for entry in seen]))
