"""Find the lists of scores in a sheet, by three rules.

1. A table is wide if a row holds more than half a vector: each row is then a list. Otherwise it is tall.
2. The heading is the row above the scores. Titles, footnotes and summaries are not items.
3. A column is known by its heading, or else by what it holds.
"""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator.answers.question_checksums import question_checksums
from estimator.answers.transcripts import Transcriber, as_transcripts, transcripts_at
from estimator.benchmarks.items import fingerprint
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.readers.files import limits
from estimator.readers.files.limits import IrrelevantError
from estimator.readers.tables import cells, headings, names, summaries
from estimator.readers.tables.headings import Heading
from estimator.readers.tables.roles import REMEDY, Roles, roles_of
from estimator.readers.tables.score_list import Hints, ScoreList
from estimator.readers.tables.sheets import HEAD_ROWS, Line, Sheet, line_of

# After the last item, a row that merely starts like a summary is one: "Total time".
_FOOTER = re.compile(r"(grand |sub)?(total|sum|mean|average|avg|count)\b", re.IGNORECASE)
_WRAPPED = 10
# More rows at once would keep the garbage collector busy.
_CHUNK_ROWS = 200
Texts = NDArray[np.object_]


def _padded(lines: Sequence[Line], width: int) -> list[Line]:
    return [Line(number, row + [""] * (width - len(row))) for number, row in lines]


def _check_size(rows: int, columns: int, sheet: Sheet) -> None:
    if rows > limits.MAX_LINES or rows * columns > limits.MAX_CELLS:
        limit = f"{limits.MAX_LINES:,} rows" if rows > limits.MAX_LINES else f"{limits.MAX_CELLS:,} ids and scores"
        raise limits.past_limit(sheet.where, f"the table is past the limit of {limit}")


def _first_score(line: Line) -> int:
    return next((at for at, cell in enumerate(line.cells) if cells.is_value(cell)), 0)


def _is_wide(lines: list[Line], hints: Hints) -> bool:
    half, top = max(hints.shortest / 2, 9), lines[: names.TITLE_ROWS]
    first = next((at for at, line in enumerate(top) if sum(map(cells.is_value, line.cells)) > half), None)
    if not first:
        return first == 0
    above = top[first - 1].cells  # it may head a column for each of very many models
    has_ids = hints.id_column or names.column_named(above, names.IDS) is not None
    return not has_ids or names.column_named(above, names.MODELS) is not None


def _without_summary_rows(lines: list[Line], columns: list[int], sheet: Sheet) -> tuple[list[Line], list[str]]:
    """Return the lines of a wide table that do not sum up the others, and the places of those that do."""

    def label_of(line: Line) -> str | None:
        # A row of item scores cannot be a full score, so there "full" names a model.
        labels = (cell for cell in line.cells[: columns[0]] if "full" not in cell.lower())
        return next(filter(summaries.is_label, labels), None)

    labels = {line.number: f" ({excerpt(label)})" for line in lines if (label := label_of(line))}
    if len(lines) < 3 or len(labels) == len(lines):
        return lines, []
    lines = [line for line in lines if line.number not in labels]
    sample = [columns[at] for at in summaries.sample_of(len(columns))]
    values = np.array([cells.values_of([line.cells[at] for at in sample]) for line in lines])
    labels |= {lines[at].number: "" for at in np.flatnonzero(summaries.among_rows(values))}
    places = [sheet.place(number) + label for number, label in labels.items()]
    return [line for line in lines if line.number not in labels], places


def _item_columns(heading: list[str], below: Line, hints: Hints) -> list[int]:
    """Return the columns of a wide table that its first row names as items; none if that row holds scores."""
    numbered = [at for at, cell in enumerate(heading) if cells.position_of(cell) is not None]
    if len({cells.position_of(heading[at]) for at in numbered}) >= hints.shortest / 2:
        return numbered
    if sum(map(cells.is_value, heading)) > len(heading) / 2:
        return []
    others = names.columns_named(heading, ("", *names.MODELS, *names.TASKS, *names.COUNTERS, "name", "source"))
    is_item = (at not in others and cells.value_of(cell) is not None for at, cell in enumerate(below.cells))
    return [at for at, flag in enumerate(is_item) if flag and not summaries.is_label(heading[at])]


def _wide(lines: list[Line], sheet: Sheet, hints: Hints) -> Iterator[ScoreList]:
    """Read a table with one list to a row, perhaps after labels and under a row of ids."""
    heading = lines[0].cells
    columns = _item_columns(heading, lines[1], hints) if lines[1:] else []
    has_ids, model_column = bool(columns), names.column_named(heading, names.MODELS) if columns else None
    if len({line.cells[model_column] for line in lines[1:] if model_column is not None}) > limits.MAX_RUNS:
        raise limits.too_many_runs(sheet.where)
    columns = columns or list(range(_first_score(lines[0]), len(heading)))
    rows, left_out = _without_summary_rows(lines[has_ids:], columns, sheet)
    if has_ids and rows:
        texts = [rows[0].cells[at] for at in (*columns, *range(columns[-1] + 1, len(heading)))]
        ends = summaries.at_ends(cells.values_of(texts), texts, hints.counts)
        by_value = {at - len(columns) + columns[-1] + 1 for at in ends if at >= len(columns)}
        beside = (name for at, name in enumerate(heading) if at in by_value or summaries.is_label(name))
        left_out += [f"{sheet.where}, column {excerpt(name)}" for name in beside]

    def place(number: int, chosen: list[int], at: int) -> str:
        return f"{sheet.place(number)}, value {chosen[at] + 1}"

    for number, row in rows:
        start = columns[0] if has_ids else _first_score(Line(number, row))
        labels = [cell.rstrip(":") for cell in row[:start] if cell and not cells.is_value(cell)]
        task = next(filter(hints.find, labels), None)
        if not has_ids:
            # Empty cells at the end are unanswered items, as far as the benchmark goes.
            end = max(column for column, cell in enumerate(row) if cell) + 1
            least = min(start + (hints.get(task, "").count if task else hints.shortest), len(row))
            columns = list(range(start, max(end, least)))
        where = sheet.place(number) if len(lines) > 1 else sheet.where
        where += f", after the label {excerpt(labels[-1])}" if labels else ""
        ids = [heading[at] for at in columns] if has_ids else []
        found = ScoreList.of([row[at] for at in columns], where, partial(place, number, columns), hints, ids)
        model = None if model_column is None else row[model_column]
        yield replace(found, task=task, model=model, summaries=(*left_out, *found.summaries))


def _filled_down(column: Texts) -> Texts:
    """Give each empty cell the text above it, as a merged cell means."""
    return column[np.maximum.accumulate(np.where(column != "", np.arange(len(column)), 0))]


def _plain_spelling(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _text_in(row: Sequence[Any], column: int | None) -> str | None:
    return None if column is None else "" if row[column] is None else str(row[column])


class _Body:
    """The columns of a tall table that have a role, read to its end. Replies are kept only with a transcriber."""

    def __init__(
        self, sheet: Sheet, rows: list[Line], heading: Heading, roles: Roles, transcriber: Transcriber | None
    ) -> None:
        self.sheet, self.roles, width = sheet, roles, len(heading.names)
        kept = sorted(roles.columns if len(sheet.head) >= HEAD_ROWS else range(width))
        numbers, marks, texts = array("q"), array("I"), {at: list[str]() for at in kept}
        shared_text_of = lru_cache(2**16)(cells.text_of)  # equal cells then share their memory
        transcriber, transcripts = transcriber if any(at is not None for at in roles.texts) else None, []
        every: Iterator[tuple[int, Sequence[Any]]] = chain(rows, sheet.rest)
        while chunk := list(islice(every, _CHUNK_ROWS)):
            numbers.extend([number for number, _ in chunk])
            _check_size(len(numbers), len(roles.columns), sheet)
            for number, row in chunk if sheet.unit == "line" and roles.id is not None else ():
                if len(row) > heading.width and any(line_of(number, row[heading.width :]).cells) and row[roles.id or 0]:
                    raise InputError(
                        f"{sheet.place(number)}: the row has more cells than the heading. Put quotes around a cell "
                        "that holds the separator, and write decimals with a point."
                    )
            full = [row if len(row) >= width else [*row, *[None] * width] for _, row in chunk]
            if roles.question is not None:
                marks.extend([int(fingerprint(str(row[roles.question]))[:8], 16) for row in full])
            if transcriber:
                transcripts += [transcriber.of_cells(*(_text_in(row, at) for at in roles.texts)) for row in full]
            for at, column in texts.items():
                given = ["" if row[at] is None else str(row[at]) for row in full]
                column += map(cells.text_of if at == roles.id else shared_text_of, given)
        self.numbers = np.array(numbers)
        self.transcripts = as_transcripts(transcripts) if transcriber else None
        self._question_marks = np.array(marks)
        self._has_prompts = not names.columns_named(heading.names, names.QUESTIONS)
        self.columns: dict[int, Texts] = {at: np.array(column, dtype=object) for at, column in texts.items()}
        for line in heading.lines:  # files that were joined repeat it
            self.keep(~np.all([column == line.cells[at] for at, column in self.columns.items()], axis=0))

    def keep(self, is_kept: Any) -> None:
        if len(self._question_marks):
            self._question_marks = self._question_marks[is_kept]
        self.transcripts = transcripts_at(self.transcripts, np.flatnonzero(is_kept))
        self.numbers, self.columns = self.numbers[is_kept], {at: each[is_kept] for at, each in self.columns.items()}

    def _label(self, row: int, uses: Counter[str], hints: Hints) -> str:
        """Return the row's id, or else its first text. A model that is called "full" is no label."""
        if self.roles.id is not None and (name := self.columns[self.roles.id][row]):
            return name
        texts = (cell for column in self.columns.values() if (cell := column[row]) and not cells.is_value(cell))
        return next((cell for cell in texts if uses[cell] < hints.shortest / 2), "")

    def drop_other_rows(self, hints: Hints) -> list[str]:
        """Drop the footnotes and the labelled summaries, and return the places of those summaries."""
        roles, columns = self.roles, self.columns
        values = np.array([cells.values_of(columns[at]) for at in roles.scores])
        ids = np.full(len(self.numbers), "", dtype=object) if roles.id is None else columns[roles.id]
        is_numbered = cells.position_of(ids[len(ids) // 2]) is not None
        uses = Counter(chain.from_iterable(columns[at] for at in (roles.model, roles.task) if at is not None))
        most_spaces = max((name.count(" ") for name in ids[np.isfinite(values).any(axis=0)][:HEAD_ROWS]), default=0)
        is_kept, places = np.ones(len(ids), dtype=bool), dict[int, str]()

        def could_be_summary(row: int) -> bool:  # an item may be called "sum"
            return is_numbered or not ids[row] or not np.isin(values[:, row], (0, 1)).all()

        def is_item(row: int) -> bool:
            """Return whether a row at the table's edge has a score, or an id or a task like the others'."""
            is_like_ids = cells.position_of(ids[row]) is not None if is_numbered else ids[row] and is_alike(ids[row])
            is_in_task = roles.task is not None and uses[columns[roles.task][row]] > 1 and columns[roles.task][row]
            return bool(np.isfinite(values[:, row]).any() or is_like_ids or is_in_task)

        def is_alike(name: str) -> bool:
            return not name.startswith(("`", "#", "/")) and name.count(" ") <= most_spaces

        for row in (row for row, name in enumerate(ids.tolist()) if not name[-1:].isdigit()):
            if summaries.is_label(label := self._label(row, uses, hints)) and could_be_summary(row):
                is_kept[row], places[row] = False, label
        if roles.id is not None and roles.repeat is None and roles.model is None and roles.task is None:
            # A log of events has an item's score in just one of its rows.
            has_score = ~np.isnan(values).all(axis=0)
            scored = set(ids[has_score].tolist()) if not has_score.all() else set()
            is_kept[[row for row in np.flatnonzero(~has_score).tolist() if ids[row] in scored]] = False
        rows = np.flatnonzero(is_kept).tolist()
        for row in rows:
            if is_item(row):
                break
            is_kept[row] = False
        for row in reversed(rows[hints.shortest if roles.id is None else 1 :]):
            label = self._label(row, uses, hints)
            is_footer = bool(_FOOTER.match(label)) and could_be_summary(row)
            if is_item(row) and not is_footer:
                break
            is_kept[row] = False
            places |= {row: label} if is_footer else {}
        described = [f"{self.sheet.place(self.numbers[row])} ({excerpt(label)})" for row, label in places.items()]
        self.keep(is_kept)
        return described

    def groups(self) -> Iterator[tuple[list[str], NDArray[np.intp]]]:
        """Yield each model, variant and task with its rows, in the order of the file."""
        roles, codes = self.roles, np.zeros(len(self.numbers), np.int64)
        chosen = [
            None if at is None else _filled_down(self.columns[at]) for at in (roles.model, roles.variant, roles.task)
        ]
        for column in (column for column in chosen if column is not None):
            first: dict[str, int] = {}
            numbers = {text: first.setdefault(_plain_spelling(text), len(first)) for text in set(column.tolist())}
            codes = codes * len(first) + np.fromiter(map(numbers.get, column.tolist()), np.int64)
        _, firsts, inverse, counts = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
        if len(firsts) > limits.MAX_LISTS:
            raise limits.too_many_runs(self.sheet.where)
        rows = np.split(np.argsort(inverse, kind="stable"), np.cumsum(counts)[:-1])
        for group in np.argsort(firsts).tolist():
            yield ["" if column is None else column[firsts[group]] for column in chosen], rows[group]

    def question_checksums(self, rows: NDArray[np.intp], ids: Sequence[str]) -> dict[str, str]:
        if not (len(self._question_marks) and ids):
            return {}
        return question_checksums(dict(zip(ids, self._question_marks[rows].tolist(), strict=True)), self._has_prompts)

    def ids_and_repeats(self, rows: NDArray[np.intp]) -> tuple[list[str], list[str]]:
        """Return a group's ids, and its repeats if it has any. Ids that start anew in each subject get its name."""

        def texts(column: int | None) -> list[str]:
            return [] if column is None else self.columns[column][rows].tolist()

        ids, repeats, subjects = map(texts, (self.roles.id, self.roles.repeat, self.roles.subject))
        repeats = repeats if len(set(repeats)) > 1 else []
        if subjects and len({*zip(subjects, ids, strict=False)}) > len(set(ids)):
            ids = [f"{subject}:{name}" if name else "" for subject, name in zip(subjects, ids, strict=True)]
        if self.roles.may_repeat_ids and len(ids) > 1 and ids[0] == ids[1]:  # as HumanEval's results have them
            counts = [len(list(same)) for _, same in groupby(ids)]
            is_even = len(set(counts)) == 1 and len(counts) == len(set(ids)) > 1
            repeats = [str(at % counts[0]) for at in range(len(ids))] * is_even
        return ids, repeats


def _tall(heading: Heading, rows: list[Line], sheet: Sheet, hints: Hints) -> Iterator[ScoreList]:
    """Read a table with one item to a row."""
    if not rows:
        raise IrrelevantError(f"{sheet.where}: no cell holds a score from 0 to 1, or true or false. {REMEDY}")
    is_unheaded = not any(map(hints.find, heading.names)) and not any(map(names.is_heading, heading.names))
    is_wrapped = len(rows) == 1 or (len(heading.names) >= _WRAPPED and len(rows) <= 60)
    filled = [(line.number, cell) for line in rows for cell in line.cells if cell] if is_unheaded and is_wrapped else []
    if filled and len({line.cells[0] for line in rows if cells.position_of(line.cells[0]) is not None}) <= _WRAPPED:
        numbers, texts = zip(*filled, strict=True)
        yield ScoreList.of(texts, sheet.where, lambda at: sheet.place(numbers[at]), hints)
        return
    roles = roles_of(heading, list(zip(*(line.cells for line in rows), strict=False)), sheet.where, hints)
    body = _Body(sheet, rows, heading, roles, hints.transcriber)
    left_out = body.drop_other_rows(hints) if len(body.numbers) else []

    def place(group: NDArray[np.intp], at: int) -> str:
        return sheet.place(body.numbers[group[at]])

    groups, setting = list(body.groups()), "" if roles.variant is None else heading.names[roles.variant]
    for (model, variant, task), group in groups:
        ids, repeats = body.ids_and_repeats(group)
        checksums, transcripts = body.question_checksums(group, ids), transcripts_at(body.transcripts, group)
        if transcripts is not None and len(roles.scores) > 1:  # a reply cannot be told to be one column's
            transcripts = as_transcripts([each and each._replace(reply=None) for each in transcripts])
        if names.columns_named([setting], names.SETTINGS):
            variant = f"{setting} {variant}" * any(keys[1] != variant for keys, _ in groups)
        for column in roles.scores:
            name, scores = heading.names[column], body.columns[column][group].tolist()
            benchmark = hints.find(name)
            # Beside a longer benchmark, a column ends in empty cells.
            end = (
                benchmark.count if benchmark and len(roles.scores) > 1 and not any(scores[benchmark.count :]) else None
            )
            labels = (model, variant, task, heading.title(column) if benchmark or roles.has_column_per_model else "")
            where = ", ".join([sheet.where, *map(excerpt, filter(None, labels))])
            found = ScoreList.of(
                scores[:end], where, partial(place, group), hints, ids[:end], repeats[:end], transcripts
            )
            yield replace(
                found,
                id_heading="" if roles.id is None else heading.names[roles.id],
                task=task or (name if benchmark else None),
                model=name if roles.has_column_per_model else model or None,
                variant=variant or None,
                metric=heading.metrics[column] if benchmark or roles.has_column_per_model else name,
                is_under_benchmark=bool(benchmark),
                summaries=(*left_out, *found.summaries),
                are_tiny_items=roles.are_tiny_items,
                notes=roles.notes,
                question_checksums=checksums,
            )


def score_lists_in(sheet: Sheet, hints: Hints) -> list[ScoreList]:
    if not sheet.head:
        raise IrrelevantError(f"{sheet.where}: it is empty. {REMEDY}")
    width = max(len(sheet.heading), *(len(line.cells) for line in sheet.head))
    _check_size(len(sheet.head), width, sheet)
    captions, lines = headings.Captions(), _padded([Line(0, sheet.heading)] * bool(sheet.heading) + sheet.head, width)
    if not sheet.heading:
        captions, lines = headings.take_captions(lines, hints)
    hints = replace(hints, benchmark=captions.benchmark or hints.find(sheet.name or "") or hints.benchmark)
    if _is_wide(lines, hints):
        for number, row in sheet.rest:
            _check_size(len(lines), width := max(width, len(row)), sheet)
            lines.append(line_of(number, row))
        lines = [line for line in lines if sum(map(bool, line.cells)) >= min(_WRAPPED, hints.shortest)]
        found = list(_wide(_padded(lines, max(len(line.cells) for line in lines)), sheet, hints))
    elif sheet.heading:
        heading = Heading(lines[0].cells, [""] * width, [], width, is_nested=True)
        found = list(_tall(heading, lines[1:], sheet, hints))
    else:
        widths = {line.number: len(line.cells) for line in sheet.head}
        found = list(_tall(*headings.split_heading(lines, widths, hints), sheet, hints))
    task = captions.benchmark.key if captions.benchmark else sheet.name if hints.find(sheet.name or "") else None
    return [
        replace(each, model=each.model or captions.model, task=each.task or task, sheet=sheet.name) for each in found
    ]
