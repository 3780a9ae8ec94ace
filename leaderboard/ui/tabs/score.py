"""Score an upload or pasted scores."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

import estimator
from estimator import InputError, Run, TinyboardError
from estimator.errors import AmbiguousColumnsError
from estimator.notices import first_few
from estimator.resources import DATA
from leaderboard.board.entry import Entry
from leaderboard.records.drafts import UnconfirmedJoinError, seed_in
from leaderboard.ui.context import Context
from leaderboard.ui.render import message
from leaderboard.ui.tabs.columns import ColumnMenus
from leaderboard.ui.tabs.result import Result, interleaves
from leaderboard.ui.tabs.score_intro import score_intro
from leaderboard.ui.visits import Input, Visit
from leaderboard.ui.widgets import Arrival, Updates, html, menu, on

DETECT = "detect"
READS_AT_ONCE = 4
_PROGRESS = gr.Progress()
Profile = gr.OAuthProfile | None


def example_run() -> Run:
    return estimator.read(DATA / "example.json", names=["The example"])[0]


def _input(benchmark: str, seed: str, task: str, metric: str, id_column: str) -> Input:
    """Return what the boxes say. A metric's name may have spaces, or several may stand between them."""
    metrics = list(dict.fromkeys(filter(None, [(metric or "").strip(), *(metric or "").split()])))
    chosen = None if benchmark == DETECT else benchmark
    return Input((), "", chosen, seed, (task or "").split(), metrics, (id_column or "").strip() or None)


def _added(addition: Run, run: Run) -> str:
    titles = first_few([answers.definition.title for answers in addition.benchmarks.values()], 6)
    return message("success", f"Added {titles} to {run.title}.")


class ScoreTab:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._titles = {benchmark.key: benchmark.title for suite in context.suites[::-1] for benchmark in suite}
        keys = dict.fromkeys(key for suite in context.suites for key in suite.benchmarks)
        self._intro = html(score_intro(context, {}))
        with gr.Row(equal_height=True):
            self._files = gr.File(
                label="Logs, archives or score files", file_count="multiple", height=190, elem_id="drop"
            )
            with gr.Column(min_width=300):
                text = gr.Textbox(label="Or paste scores", placeholder="[1, 0, 1, 1, …]", lines=3, max_lines=3)
                self._benchmark = menu(
                    "Benchmark", {DETECT: "Detect from the input"} | {key: self._titles[key] for key in keys}
                )
        with gr.Row():
            gr.Button("Choose a folder", min_width=200, elem_id="choose-folder")  # folders.js answers it
            example = gr.Button("Load an example", min_width=200)
            score = gr.Button("Score the pasted text", variant="primary")
        with gr.Accordion("More options", open=False), gr.Row():
            seed = gr.Textbox(label="Seed", placeholder="0", info="If you gave one to tinyboard items", max_lines=1)
            task = gr.Textbox(label="Task", info="To score only this task, group or subtask", max_lines=1)
            metric = gr.Textbox(label="Metric", info="Of a task without tiny items, or a table's column", max_lines=1)
            id_column = gr.Textbox(label="Id column", info="If a table's heading does not tell it", max_lines=1)
        self._note = html(elem_id="score-note")
        self._columns = ColumnMenus()
        self._result = Result(context)
        self.outputs: list[Any] = [
            self._intro,
            self._benchmark,
            self._note,
            *self._columns.outputs,
            *self._result.outputs,
        ]
        self.writes, self.news = self._result.writes, self._result.news

        form, adding = self._result.inputs, self._result.adding
        outputs = self.outputs
        reading = {"show_progress": "full", "show_progress_on": self._files, "concurrency_limit": READS_AT_ONCE}
        boxes, menus = [self._benchmark, adding, seed, task, metric, id_column, *form], self._columns
        on([self._files.upload], self._read_files, [self._files, *boxes], [*outputs, self._files], **reading)
        on([score.click], self._read_text, [text, *boxes], outputs)
        on([menus.button.click], self._read_with_columns, [menus.ids, menus.scores, adding, *form], outputs, **reading)
        on([example.click], self._load_example, form, outputs)
        on([self._result.chosen.input], self._choose, [self._result.chosen, *form], outputs)
        on([self._result.add_anyway.click], self._add_anyway, form, outputs, trigger_mode="once")
        on([self._result.reorder.click], self._undo_interleave, form, outputs)
        on(
            [text.change, self._benchmark.input],
            self._outdate,
            [text, self._benchmark, adding, self._result.key],
            outputs,
        )

    def open(self, arrival: Arrival) -> Updates:
        """Draw the result again after a reload. Otherwise the tab still holds it, and lacks only the news."""
        visit, intro = arrival.visit, {self._intro: score_intro(self._context, arrival.query)}
        kept = visit.reloaded.pop("score", None)
        if not kept or not kept.run:
            return intro | self.news(visit, arrival.account)
        visit.pasted = None
        note = {self._note: self._result.restore(visit, kept, arrival.account)} if kept.run in visit.runs else {}
        return self._show(visit, kept.run, arrival.account) | note | intro

    def refused(self, note: str) -> Updates:
        return {}

    def _read_files(
        self,
        request: gr.Request,
        profile: Profile,
        progress: gr.Progress = _PROGRESS,
        paths: list[str] | None = None,
        benchmark: str = DETECT,
        adding: bool = False,
        seed: str = "",
        task: str = "",
        metric: str = "",
        id_column: str = "",
        *form: str,
    ) -> Updates:
        visit, given = self._context.visit(request), _input(benchmark, seed, task, metric, id_column)
        updates = self._read(
            given._replace(files=paths or []), visit, self._context.account(request, profile), form, adding, progress
        )
        return updates | {self._files: None}

    def _read_text(
        self,
        request: gr.Request,
        profile: Profile,
        text: str,
        benchmark: str,
        adding: bool,
        seed: str,
        task: str,
        metric: str,
        id_column: str,
        *form: str,
    ) -> Updates:
        visit, given = self._context.visit(request), _input(benchmark, seed, task, metric, id_column)
        if not (text or "").strip():
            return {self._note: message("error", "The text box is empty. Paste scores, or drop a file.")}
        if visit.pasted and visit.pasted.text == text and not given.benchmark:  # the first press has reset the list
            given = given._replace(benchmark=visit.pasted.benchmark)
        return self._read(given._replace(text=text), visit, self._context.account(request, profile), form, adding)

    def _read_with_columns(
        self, request: gr.Request, profile: Profile, ids: str | None, scores: str | None, adding: bool, *form: str
    ) -> Updates:
        visit = self._context.visit(request)
        given, visit.waiting = visit.waiting, None
        if not given:  # a second press
            return self._columns.hidden()
        if not all(Path(file).exists() for file in given.files):
            return self._columns.hidden() | {self._note: message("error", "The upload has expired. Drop it again.")}
        chosen = given._replace(id_column=ids or given.id_column, metrics=[*filter(None, [scores]), *given.metrics])
        return self._read(chosen, visit, self._context.account(request, profile), form, adding, is_retry=True)

    def _runs(self, given: Input, progress: gr.Progress | None) -> list[Run]:
        choices: dict[str, Any] = {"task": given.tasks, "metric": given.metrics, "id_column": given.id_column}
        choices |= {"suite": self._context.suites, "seed": seed_in(given.seed)}
        if given.text:
            return estimator.read_text(given.text, given.benchmark, **choices)
        return estimator.read(
            given.files,
            given.benchmark,
            names=[Path(file).name for file in given.files],
            progress=lambda share, _: progress is None or progress(share, "Reading"),
            keep_replies=True,
            **choices,
        )

    def _read(
        self,
        given: Input,
        visit: Visit,
        account: str | None,
        form: tuple[str, ...],
        adding: bool,
        progress: gr.Progress | None = None,
        is_retry: bool = False,
    ) -> Updates:
        """Score an input, or offer the menus of its columns. Those stay until a choice works or another input comes.

        The choice of a benchmark is for one input, so its list is reset once that is read.
        """
        self._forget_waiting(visit)
        menus, before, visit.pasted = self._columns.hidden(), visit.count, None

        def read() -> list[Run]:
            nonlocal menus
            try:
                runs = self._runs(given, progress)
            except AmbiguousColumnsError as error:
                visit.waiting, (updates, note) = given, self._columns.asking(error)
                menus = updates | {self._note: note}
                raise
            except TinyboardError:
                if is_retry:
                    visit.waiting, menus = given, {}
                raise
            finally:
                self._context.files.used(() if visit.waiting else given.files)
            menus |= {self._benchmark: DETECT} if given.benchmark else {}
            visit.pasted = given if given.text else None
            return runs

        updates = self._score(read, visit, account, form, adding, given.benchmark)
        if given.text:
            visit.of_paste = {key for key in visit.runs if int(key.rpartition("-")[2]) > before}
        return updates | menus

    def _forget_waiting(self, visit: Visit) -> None:
        given, visit.waiting = visit.waiting, None
        self._context.files.used(given.files if given else ())

    def _outdate(self, text: str, benchmark: str, adding: bool, key: str, request: gr.Request) -> Any:
        """Hide the result when the pasted text changes, so that it never stands beside an input that it is not of."""
        visit = self._context.visit(request)
        pasted = visit.pasted
        is_changed = pasted and (text != pasted.text or benchmark not in (DETECT, pasted.benchmark))
        if not is_changed or adding or key not in visit.of_paste:
            return gr.skip()
        hint = "The input has changed. Press Score the pasted text; the earlier result is still there, under Run."
        return self._result.hidden() | {self._note: message("hint", hint)}

    def _load_example(self, request: gr.Request, profile: Profile, *form: str) -> Updates:
        self._forget_waiting(visit := self._context.visit(request))
        return (
            self._score(lambda: [example_run()], visit, self._context.account(request, profile), form, False, None)
            | self._columns.hidden()
        )

    def _score(
        self,
        read: Callable[[], list[Run]],
        visit: Visit,
        account: str | None,
        form: tuple[str, ...],
        adding: bool,
        chosen: str | None,
    ) -> Updates:
        """Read an input and show its result. A refusal hides the earlier result, which could pass for the new one."""
        before = self._result.remember(visit, form)
        target = before if adding and before in visit.runs else None
        try:
            runs = read()
        except TinyboardError as error:
            return ({} if target else self._result.hidden()) | {self._note: message("error", error)}
        key, note, question = self._keep(visit, runs, target)
        if chosen and all(list(run.benchmarks) == [chosen] and run.benchmarks[chosen].tiny_count for run in runs):
            note += message("hint", f"Read as {self._titles[chosen]}, as you chose.")
        return self._show(visit, key, account) | question | {self._note: note}

    def _keep(self, visit: Visit, runs: list[Run], target: str | None) -> tuple[str, str, Updates]:
        """Add an input to the run `target`, or else as runs of its own.

        Returns the key to show, a note, and the question whether to add it anyway, if there is one.
        """
        if len(runs) > 1:
            unjoined = ", so none was added to the run that was shown" if target else ""
            note = f"The input holds {len(runs)} separate runs{unjoined}. Choose among them under Run."
            return self._result.best_of(visit, visit.add(runs)[0]), message("warning" if target else "hint", note), {}
        if not target:
            return visit.add(runs)[0], "", {}
        try:
            visit.join(target, runs[0])
        except InputError as error:
            (key,) = visit.add(runs)
            visit.unjoined = target, key
            question = self._result.asking_to_add() if isinstance(error, UnconfirmedJoinError) else {}
            return key, message("warning", error), question
        return target, _added(runs[0], visit.drafted(target)), {}

    def _add_anyway(self, request: gr.Request, profile: Profile, *form: str) -> Any:
        visit, account = self._context.visit(request), self._context.account(request, profile)
        shown, (key, addition) = self._result.remember(visit, form), visit.unjoined or ("", "")
        if shown != addition:  # a second press
            return gr.skip()
        if key not in visit.runs:
            return self._show(visit, key, account)
        visit.join(key, visit.runs[addition], is_confirmed=True)
        return self._show(visit, key, account) | {self._note: _added(visit.runs[addition], visit.drafted(key))}

    def _choose(self, request: gr.Request, profile: Profile, key: str, *form: str) -> Any:
        visit = self._context.visit(request)
        key_in_form = self._result.remember(visit, form)
        # Gradio reports a click twice, both times with the old form. Drawing again would undo what was typed since.
        is_repeat = key == visit.shown_run and key != key_in_form
        if is_repeat:
            return gr.skip()
        updates = self._show(visit, key, self._context.account(request, profile))
        # It also reports leaving the list. The form is this run's then, and may be typed in already.
        return {box: x for box, x in updates.items() if key != key_in_form or box not in self._result.inputs}

    def _undo_interleave(self, request: gr.Request, profile: Profile, *form: str) -> Updates:
        visit = self._context.visit(request)
        before = self._result.remember(visit, form)
        if before not in visit.runs:
            return self._show(visit, before, self._context.account(request, profile))
        run, typed = visit.runs[before], visit.typed[before]
        for benchmark, processes in interleaves(Entry(run)).items():
            run = run.undo_interleave(processes, [benchmark])
        (key,) = visit.add([run])
        visit.typed[key] = typed
        note = message("success", "Reordered. The scores as you gave them are still there, under Run.")
        return self._show(visit, key, self._context.account(request, profile)) | {self._note: note}

    def _show(self, visit: Visit, key: str, account: str | None) -> Updates:
        if key not in visit.runs:
            return self._result.hidden() | {
                self._note: message("error", "This page no longer holds that result. Score your input again.")
            }
        return self._result.showing(visit, key, account) | {self._note: ""}
