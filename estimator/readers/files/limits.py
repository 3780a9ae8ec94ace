"""How much one upload may hold. Each limit is far above what real logs need."""

from dataclasses import dataclass
from typing import Any

from estimator.answers.diagnosis import Diagnosis
from estimator.benchmarks import Task
from estimator.deeper.order import MAX_SIZE
from estimator.errors import InputError

MAX_BYTES = 2 * 1024**3
MAX_FILES = 2_000
MAX_ENTRIES = 10 * MAX_FILES  # folders and litter too
MAX_FOLDER_ENTRIES = 50_000
MAX_LINES = 2_000_000
MAX_LINE_BYTES = 32 * 1024**2
# A parsed list or object takes some 100 bytes, however short its text. Text takes about its own size.
MAX_LINE_VALUES = 500_000
MAX_VECTOR_BYTES = 2 * 1024**2
MAX_WORKBOOK_BYTES = 512 * 1024**2
MAX_EXPORT_BYTES = 256 * 1024**2
MAX_CELLS = 20_000_000  # of a workbook; of any other table, those that are kept, which a reply is not
MAX_LISTS = 10_000  # of one run's scores on one task
MAX_ARCHIVE_DEPTH = 4
MAX_NESTING = 100
MAX_RUNS = 500


class IrrelevantError(InputError):
    """Not something to score. It is passed over with a note, unless the upload holds nothing else."""


class IncompleteError(InputError):
    """Too many items are missing. It is passed over only if the same model has a usable run of the benchmark."""


class UnansweredError(InputError):
    """The model answered too few items. The task is left out, and the run's others are still scored."""

    def __init__(self, where: object, task: Task, cause: Diagnosis) -> None:
        super().__init__(f"{where}: [{cause.code}] {cause.leaving_out(task.title).message}")
        self.cause = cause


class LimitError(InputError):
    """Past a limit. This refuses the whole upload."""


def past_limit(where: str, what: str) -> LimitError:
    return LimitError(f"{where}: {what}. Give only the logs or scores of the tasks, or fewer models at a time.")


def too_many_runs(where: str) -> LimitError:
    return past_limit(where, f"the upload is past the limit of {MAX_RUNS} runs")


def check_item_count(count: int, where: object, task: str) -> None:
    if count > MAX_SIZE:
        raise IrrelevantError(
            f"{where}: {task} has {count:,} items, which is past the limit of {MAX_SIZE:,} for a task. Split it into "
            "several tasks."
        )


def check_values(text: bytes | str, where: str) -> None:
    """Refuse JSON that would take far more memory than its size."""
    marks: Any = ",[{" if isinstance(text, str) else b",[{"
    if len(text) > MAX_LINE_VALUES and sum(map(text.count, marks)) > MAX_LINE_VALUES:
        raise past_limit(where, f"past the limit of {MAX_LINE_VALUES:,} values in one row")


@dataclass
class Budget:
    """What an upload has used so far."""

    size: int = 0
    files: int = 0
    entries: int = 0
    lines: int = 0

    def renew(self) -> None:
        self.size = self.files = self.entries = self.lines = 0

    def spend(self, where: str, *, size: int = 0, files: int = 0, entries: int = 0) -> None:
        self.size += size
        self.files += files
        self.entries += entries
        if self.size > MAX_BYTES:
            raise past_limit(where, f"the upload is past the limit of {MAX_BYTES // 1024**3} GB unpacked")
        if self.files > MAX_FILES or self.entries > MAX_ENTRIES:
            raise past_limit(where, f"the upload is past the limit of {MAX_FILES:,} files")
