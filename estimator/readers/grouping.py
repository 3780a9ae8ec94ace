"""Decide which files make up which model's run."""

from dataclasses import dataclass, field, fields
from typing import Any

from estimator.benchmarks import BENCHMARKS, Benchmark
from estimator.errors import InputError
from estimator.notices import Notice
from estimator.readers import canonical, filenames
from estimator.readers.limits import IncompleteError, IrrelevantError
from estimator.readers.logs import Log
from estimator.readers.results import Results
from estimator.readers.sources import Origin
from estimator.runs import Answers, Details, Run


@dataclass
class Part:
    """One benchmark of one evaluation."""

    origin: Origin
    benchmark: str
    outcome: Answers | InputError
    results: Results | None = None
    model: str | None = None
    warnings: list[Notice] = field(default_factory=list)

    @property
    def time(self) -> float | None:
        stamp = filenames.stamp_of(self.origin.path)
        return filenames.time_of(stamp) if stamp else self.results.time if self.results else None

    @property
    def identity(self) -> dict[str, Any]:
        """Without a results file, only files that lie together and share a timestamp are known to belong together."""
        if self.results and "name" in self.results.identity:
            return self.results.identity
        path = self.origin.path
        is_vector = isinstance(self.outcome, Answers) and self.outcome.evidence == "vector"
        batch = self.model or filenames.model_arguments_of(path) or filenames.stamp_of(path)
        return {"name": (path.parent, batch, is_vector)}


def results_for(log: Log, everything: list[Results]) -> Results | None:
    path, stamp = log.origin.path, filenames.stamp_of(log.origin.path)
    beside = [results for results in everything if results.origin.path.parent == path.parent]
    for pool in (beside, everything) if stamp else ():
        same = [results for results in pool if filenames.stamp_of(results.origin.path) == stamp]
        if same:
            return same[0] if all(other.identity == same[0].identity for other in same) else None
    candidates = [results for results in beside if not (stamp and filenames.stamp_of(results.origin.path))]
    if arguments := filenames.model_arguments_of(path):
        given = arguments.split(",")[0].split("__", 1)[1]
        candidates = [results for results in candidates if results.identity.get("name", "").replace("/", "__") == given]
    return candidates[0] if len(candidates) == 1 else None


def join_mmlu_subjects(logs: list[Log]) -> list[Log]:
    """Full MMLU is logged as one file per subject."""
    joined: list[Log] = []
    open_runs: dict[tuple[Any, ...], Log] = {}
    for log in logs:
        path = log.origin.path
        if len(log.subjects) == 1:
            variant = canonical.is_task_variant(log, BENCHMARKS["mmlu"])
            key = (path.parent, filenames.stamp_of(path), filenames.model_arguments_of(path), variant)
            first = open_runs.setdefault(key, log)
            if not first.subjects & log.subjects:
                first.absorb(log)
                continue
        joined.append(log)
    return joined


def parts_of(log: Log, results: Results | None, fallback: Benchmark | None) -> list[Part]:
    parts = []
    for benchmark in canonical.benchmarks_in(log, fallback):
        outcome: Answers | InputError
        try:
            outcome = canonical.answers_from(log, benchmark, results)
        except (IncompleteError, IrrelevantError) as error:
            outcome = error
        model = (results.model if results else None) or filenames.model_of_folder(log.origin.path)
        parts.append(Part(log.origin, benchmark.key, outcome, results, model))
        if log.others and not canonical.is_full_task(log, benchmark):
            message = (
                f"Passed over {log.others} row(s) of {log.origin}: their text is not that of any of the 100 items."
            )
            parts[-1].warnings.append(Notice("skipped", message))
        if log.cut_at:
            message = f"{log.origin} is cut off at line {log.cut_at}; the rows before it were read."
            parts[-1].warnings.append(Notice("truncated", message))
    return parts


def _same_model(one: Part, other: Part) -> bool:
    return all(other.identity.get(key, value) == value for key, value in one.identity.items())


def _is_undecidable(group: list[Part]) -> bool:
    """A benchmark repeats with other scores, and nothing says which is later, or even that the model is the same."""
    seen: dict[tuple[str, float | None, bool, bool], bytes] = {}
    for part in group:
        if isinstance(answers := part.outcome, Answers):
            key = (part.benchmark, part.time, answers.other_prompt, answers.full is None)
            if seen.setdefault(key, answers.scores.tobytes()) != answers.scores.tobytes():
                return True
    return False


def _groups(parts: list[Part]) -> list[list[Part]]:
    groups: list[list[Part]] = []
    for part in parts:
        group = next((group for group in groups if all(_same_model(part, member) for member in group)), None)
        if group is None:
            groups.append([part])
        else:
            group.append(part)
    decided = []
    for group in groups:
        if not _is_undecidable(group):
            decided.append(group)
            continue
        message = "Files repeat a benchmark and nothing tells which belong together. Put each run in its own folder."
        by_file: dict[Origin, list[Part]] = {}
        for part in group:
            by_file.setdefault(part.origin, []).append(part)
        for apart in by_file.values():
            apart[0].warnings.append(Notice("separate", message))
            apart[0].results = None
            for part in apart:
                part.model = part.model if isinstance(part.outcome, Answers) and part.outcome.shots is None else None
        decided.extend(by_file.values())
    return decided


def _run(group: list[Part], passed_over: list[InputError]) -> Run | None:
    usable = [(part, part.outcome) for part in group if isinstance(part.outcome, Answers)]
    usable.sort(key=lambda pair: (pair[0].time or 0, not pair[1].other_prompt, pair[1].full is not None))
    counted = {part.benchmark: (part, answers) for part, answers in usable}
    for part in group:
        if isinstance(part.outcome, IncompleteError) and part.benchmark not in counted:
            raise part.outcome
        if isinstance(part.outcome, InputError):
            passed_over.append(part.outcome)
    if not counted:
        return None

    warnings = [warning for part, _ in counted.values() for warning in part.warnings]
    for part, _ in usable:
        winner = counted[part.benchmark][0]
        if winner is not part:
            reason = "the later run counts" if winner.time != part.time else "one counts"
            message = f"{BENCHMARKS[part.benchmark].title} repeats and {reason}: {winner.origin}, not {part.origin}."
            warnings.append(Notice("superseded", message))
    sources = [part.results.details for part, _ in reversed(usable) if part.results]
    known = {entry.name: [getattr(details, entry.name) for details in sources] for entry in fields(Details)}
    details = Details(**{name: next(filter(None, values), None) for name, values in known.items()})
    answers = {key: counted[key][1] for key in BENCHMARKS if key in counted}
    return Run(usable[-1][0].model, answers, details, tuple(warnings))


def runs_from(parts: list[Part], passed_over: list[InputError]) -> list[Run]:
    """Group parts into runs. Parts that cannot be used are added to `passed_over`."""
    return [run for group in _groups(parts) if (run := _run(group, passed_over))]
