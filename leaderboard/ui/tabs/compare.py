"""A baseline and a few candidates side by side, with the gate."""

from collections.abc import Sequence
from itertools import combinations
from string import ascii_uppercase
from typing import Any
from urllib.parse import urlencode

import gradio as gr

from estimator import Comparison, InputError
from estimator.decisions.reason import finding_of
from leaderboard.board.entry import Entry
from leaderboard.common.links import MAX_COMPARED
from leaderboard.figures.comparison import grouped_bars, radar
from leaderboard.reports.scores import warnings_of
from leaderboard.ui.context import Context
from leaderboard.ui.deciding import DECISION_PARAMETERS, baseline_among, decision_on, on_in, only_in
from leaderboard.ui.render import message, render
from leaderboard.ui.tabs.changed_items import PARAMETER, ChangedPage
from leaderboard.ui.widgets import Arrival, RunPicker, Updates, html, in_address, menu, offering, plot, shown

LETTERS = ascii_uppercase[:MAX_COMPARED]
MAX_ASKED = 30


def _offered(entries: Sequence[Entry], only: Sequence[str]) -> dict[str, str]:
    """Return the tasks to tick: the baseline's and its suite's, if any run has or left out one, or it is ticked."""
    present = {*only, *(key for entry in entries for key in (*entry.run.benchmarks, *entry.run.left_out))}
    titles = {key: task.title for key, task in entries[0].run.tasks.items() if key in present}
    return titles | {key: key for key in only if key not in titles}  # a link may name a subtask


def _with_first(entries: dict[str, Entry], key: str) -> dict[str, Entry]:
    return {key: entries[key]} | entries


class CompareTab:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._picker = RunPicker(context, "Two to five runs", "compare", several=True, resets=[PARAMETER])
        with gr.Row(elem_id="judging"):
            self._tolerance = gr.Textbox(
                label="Tolerance (points)", placeholder="Drop you accept", max_lines=1, min_width=200
            )
            self._on = menu("Judge", {"each": "Each benchmark", "average": "Their average"}, min_width=170)
            self._only = gr.CheckboxGroup(
                [], label="Benchmarks to judge (none ticked is all)", scale=4, min_width=300, interactive=True
            )
            self._flexible = gr.Checkbox(label="Flexible score", info="As in GSM8K", min_width=180)
        self._note = html(elem_id="compare-note")
        self._differences = html(elem_id="differences")
        with gr.Row():
            self._bars, self._radar = (plot(visible=False, min_width=320, scale=scale) for scale in (3, 2))
        in_address(self._tolerance, "tolerance")
        in_address(self._on, "on", "each")
        in_address(self._only, "only")
        in_address(self._flexible, "flexible", "false")
        self.outputs: list[Any] = [
            self._picker.chosen,
            self._tolerance,
            self._on,
            self._only,
            self._flexible,
            *self.refused(""),
        ]

    def refused(self, note: str) -> Updates:
        return {self._note: note, self._bars: shown(None), self._radar: shown(None), self._differences: ""}

    def _entries(self, arrival: Arrival) -> tuple[dict[str, Entry], str]:
        asked = list(dict.fromkeys(filter(None, arrival.query.get("compare", "").split(","))))[:MAX_ASKED]
        entries = {key: entry for key in asked if (entry := self._context.entry(key, arrival.visit))}
        gone = "A run in this link was withdrawn, or was an upload of another visit, so it is left out."
        note = message("hint", gone) if len(entries) < len(asked) else ""
        if beyond := [entry.name for entry in list(entries.values())[len(LETTERS) :]]:
            note += message(
                "warning",
                f"At most five runs are compared at once. Left out: {', '.join(beyond)}. Remove another first.",
            )
        return entries, note

    def open(self, arrival: Arrival) -> Updates:
        query, (asked, note) = arrival.query, self._entries(arrival)
        chosen = dict(list(asked.items())[: len(LETTERS)])
        if query.get("baseline") == "auto" and chosen:
            chosen = _with_first(chosen, baseline_among(chosen, arrival.visit))
        runs = [entry.run for entry in chosen.values()]
        only = only_in(query, runs[0]) if runs else []
        flexible = query.get("flexible") == "true"
        offered = _offered(list(chosen.values()), only) if runs else {}
        controls = self._picker.showing(list(chosen | asked), arrival) | arrival.texts(
            {self._tolerance: query.get("tolerance", "")}
        )
        controls |= {self._only: offering(offered, only), self._flexible: flexible, self._on: on_in(query)}
        if len(runs) < 2:
            advice = f"Choose {'one more run' if runs else 'two to five runs'} above. You need not submit one:"
            return controls | self.refused(
                note + message("hint", advice, ("score it, and it is in the list.", "tab=score"))
            )

        is_public = all(entry.submission for entry in chosen.values())
        report = {"runs": ",".join(chosen)} | {name: query[name] for name in DECISION_PARAMETERS if name in query}
        report |= {} if is_public else {"visit": arrival.visit.token}
        try:
            decision = decision_on(runs, query)
        except InputError as error:
            # The differences may still help, but there is no decision to report.
            note, report = note + message("error", error), {}
            try:
                decision = decision_on(runs, {**query, "tolerance": ""})
            except InputError:
                return controls | self.refused(note)

        entries = dict(zip(LETTERS, decision.cards, strict=False))
        first, *others = entries
        judged = dict(zip(others, decision.candidates, strict=True))
        pairs = {(first, letter): (*judged[letter], why) for letter, why in zip(others, decision.reasons, strict=True)}
        fixed = {name: value for name, value in query.items() if name not in ("baseline", PARAMETER)}

        def with_baseline(at: int) -> str:
            return urlencode(fixed | {"compare": ",".join(_with_first(chosen, list(chosen)[at]))})

        try:
            for one, other in combinations(others, 2):
                comparison = Comparison(entries[one], entries[other], only, flexible, decision.on)
                pairs[one, other] = comparison, None, finding_of(comparison)
            differences = render(
                "differences",
                decision=decision,
                entries=entries,
                pairs=pairs,
                changed={letter: ChangedPage(letter, *judged[letter], query) for letter in others},
                warnings=warnings_of(decision.cards, decision.judged_estimates),
                swaps=[(card.run.title, with_baseline(at)) for at, card in enumerate(decision.cards) if at],
                link=f"?{with_baseline(0)}" if is_public else None,
                report=urlencode(report),
            )
        except InputError as error:
            return controls | self.refused(message("error", error))
        figures = {self._bars: shown(grouped_bars(entries)), self._radar: shown(radar(entries))}
        return controls | figures | {self._note: note, self._differences: differences}
