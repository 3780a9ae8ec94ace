"""What is typed in a form about one run."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from estimator import InputError, Run, Suite
from leaderboard.records.drafts import amended
from leaderboard.records.facts import benchmark_of

_FIELDS = {"model": "name", "parameters": "billions"}


@dataclass(frozen=True)
class Typed:
    name: str = ""
    label: str = ""
    note: str = ""
    author: str = ""
    billions: str = ""
    full: dict[str, str] = field(default_factory=dict)
    """By benchmark, the full score in percent."""

    @classmethod
    def of(cls, run: Run, author: str | None = None) -> "Typed":
        """Return the form as it first shows a run: with every fact that the user may change."""
        size = run.details.parameters
        full = {
            key: f"{100 * answers.full:g}%"
            for key, answers in run.benchmarks.items()
            if answers.full is not None and answers.full_source == "typed"
        }
        billions = "" if size is None else f"{size / 1e9:.15g}"
        return cls(run.model or "", run.label or "", run.note or "", author or "", billions, full)

    def without_blanks(self) -> "Typed":
        return replace(self, full={key: text for key, text in self.full.items() if text})

    def taking(self, facts: Iterable[str], other: "Typed") -> "Typed":
        """Return the form with another's text in the boxes of these facts, which are named as in a record."""
        fields: dict[str, Any] = {"full": dict(self.full)}
        for fact in facts:
            if key := benchmark_of(fact):
                fields["full"][key] = other.full.get(key, "")
            else:
                name = _FIELDS.get(fact, fact)
                fields[name] = getattr(other, name)
        return replace(self, **fields)

    def applied_to(self, run: Run, suite: Suite | None = None) -> Run:
        """Return the run with these facts. A number whose text was not touched keeps its exact value."""
        shown = Typed.of(run)
        texts = {"model": self.name, "label": self.label, "note": self.note}
        billions = None if self.billions == shown.billions else self.billions
        full = {key: text for key, text in self.full.items() if text != shown.full.get(key, "")}
        return amended(run, suite or run.suite, texts, billions, full)

    def valid_part(self, run: Run) -> tuple["Typed", list[InputError]]:
        """Return the form without the numbers that cannot be read, and what is wrong with each of those."""
        valid, mistakes = replace(self, billions=Typed.of(run).billions, full={}), []
        for name, text in [("", self.billions), *self.full.items()]:
            box: dict[str, Any] = {"full": valid.full | {name: text}} if name else {"billions": text}
            try:
                replace(valid, **box).applied_to(run)
                valid = replace(valid, **box)
            except InputError as error:
                mistakes.append(error)
        return valid, mistakes
