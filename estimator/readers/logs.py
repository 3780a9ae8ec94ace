"""Keep what matters of each row of a log, in bounded memory."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from estimator import identity, mmlu
from estimator.benchmarks import BENCHMARKS
from estimator.errors import InputError
from estimator.readers.sources import Origin

METRICS = ("acc", "acc_norm", "exact_match")
_LARGEST = max(benchmark.size for benchmark in BENCHMARKS.values())
_STRICT_ANSWER = re.compile(r"#### (-?[0-9.,]+)")


class Row(NamedTuple):
    where: str
    doc_id: int | None
    filter: str | None
    metrics: tuple[Any, ...]
    """In the order of METRICS, unchecked; None where the row has none."""
    strict: bool | None = None
    """Whether the answer is the one that GSM8K's strict filter extracts, where that can be told."""

    def metric(self, name: str) -> Any:
        return self.metrics[METRICS.index(name)]


@dataclass
class Log:
    origin: Origin
    task: str | None
    """As the file's name has it."""
    items: dict[tuple[str, tuple[int, ...]], list[Row]] = field(default_factory=dict)
    """The rows of each recognised item, by benchmark and positions."""
    textless: list[Row] = field(default_factory=list)
    everything: dict[str | None, dict[tuple[Any, ...], tuple[Any, ...]]] = field(default_factory=dict)
    """By filter, the metrics of every distinct question, for the true full score. A key starts with the subject."""
    others: int = 0
    subjects: set[str] = field(default_factory=set)
    docs: dict[tuple[str, tuple[int, ...]], tuple[str, Any]] = field(default_factory=dict)
    """Each recognised item's question and `split_type`."""
    truthfulqa_metrics: set[str] = field(default_factory=set)
    cut_at: int | None = None

    def add(self, line: int, row: Any) -> None:
        if not isinstance(row, dict):
            raise InputError(f"{self.origin}, line {line}: not a row of a log. Use the file as the harness wrote it.")
        doc, doc_id, name = row.get("doc"), row.get("doc_id"), row.get("filter")
        if type(doc_id) is not int:
            doc_id = int(text) if re.fullmatch(r"[0-9]{1,9}", text := str(doc_id).removesuffix(".0")) else None
        name = name if isinstance(name, str) and name != "none" else None
        metrics = (row.get("acc"), row.get("acc_norm"), row.get("exact_match"))
        question = identity.question_of(doc) if isinstance(doc, dict) else None
        if question is None or doc is None:
            if isinstance(doc, dict) and any(isinstance(text, str) and " " in text.strip() for text in doc.values()):
                self.others += 1  # it has text, but in another task's fields
            elif len(self.textless) <= _LARGEST:
                self.textless.append(Row(f"{self.origin}, line {line}", doc_id, name, metrics))
                self._count(name, (None, doc_id), metrics)
            return

        subject = doc.get("subject")
        if isinstance(subject, str) and subject in mmlu.SUBJECT_SIZES:
            self.subjects.add(subject)
        else:
            subject = None
        self._count(name, (subject, doc_id, hash(question)), metrics)
        item = identity.identify(doc, question)
        if item is None:
            self.others += 1
            return
        rows = self.items.setdefault(item, [])
        if len(rows) < 4 or (len(rows) < 32 and all(kept[2:4] != (name, metrics) for kept in rows)):
            strict = _is_strict(row) if item[0] == "gsm8k" and name is None else None
            rows.append(Row(f"{self.origin}, line {line}", doc_id, name, metrics, strict))
            self.docs[item] = question, doc.get("split_type")
            if item[0] == "truthfulqa":
                self.truthfulqa_metrics |= _truthfulqa_metric(row, doc)

    def _count(self, name: str | None, key: tuple[Any, ...], metrics: tuple[Any, ...]) -> None:
        if name in (None, "strict-match", "get-answer"):
            seen = self.everything.setdefault(name, {})
            if len(seen) <= _LARGEST:
                seen.setdefault(key, metrics)  # where rows name no filter, the strict one comes first

    def absorb(self, other: "Log") -> None:
        """Take in another subject's file of the same MMLU run."""
        for item, rows in other.items.items():
            self.items.setdefault(item, []).extend(rows)
        for name, seen in other.everything.items():
            self.everything.setdefault(name, {}).update(seen)
        self.others += other.others
        self.subjects |= other.subjects
        self.docs |= other.docs
        self.cut_at = self.cut_at or other.cut_at


def _first_text(value: Any) -> str | None:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return value if isinstance(value, str) else None


def _is_strict(row: Mapping[str, Any]) -> bool | None:
    generation, answer = _first_text(row.get("resps")), _first_text(row.get("filtered_resps"))
    if generation is None or answer is None:
        return None
    match = _STRICT_ANSWER.search(generation)
    return answer == (match[1] if match else "[invalid]")


def _truthfulqa_metric(row: Mapping[str, Any], doc: identity.Doc) -> set[str]:
    """mc1 and mc2 log the same items under the same key, but most items offer them a different number of choices."""
    asked = row.get("filtered_resps") or row.get("resps") or row.get("arguments")
    try:
        counts = {metric: len(doc[f"{metric}_targets"]["choices"]) for metric in ("mc1", "mc2")}
        fitting = {metric for metric, count in counts.items() if count == len(asked or ())}
    except (KeyError, TypeError):
        return set()
    return fitting if len(fitting) == 1 else set()
