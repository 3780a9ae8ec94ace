"""Two to five runs side by side."""

from itertools import combinations
from typing import Any

import gradio as gr

import estimator
from leaderboard.figures.comparison import grouped_bars, radar
from leaderboard.ui.context import Context, Uploads
from leaderboard.ui.render import message, render
from leaderboard.ui.widgets import Query, RunPicker, Updates, html, on, plot, shown

LETTERS = "ABCDE"


class CompareTab:
    def __init__(self, context: Context, frame: gr.Tab, uploads: gr.State) -> None:
        self._context = context
        self._picker = RunPicker(context, uploads, "Two to five runs; the first is the baseline", most=len(LETTERS))
        self._note = html()
        with gr.Row():
            self._bars, self._radar = (plot(visible=False, min_width=320, scale=scale) for scale in (3, 2))
        self._differences = html(elem_id="differences")
        results = [self._note, self._bars, self._radar, self._differences]
        self.outputs: list[Any] = [*self._picker.outputs, *results]
        inputs = [self._picker.chosen, uploads]
        on([frame.select], self._reopen, [self._picker.offered, *inputs], self.outputs)
        on([self._picker.chosen.input], self._results, inputs, results)

    def _reopen(self, offered: object, keys: list[str] | None, uploads: Uploads) -> Any:
        if self._picker.is_current(offered, keys, uploads):
            return gr.skip()
        return self.open({"compare": ",".join(keys or [])}, uploads, None)

    def open(self, query: Query, uploads: Uploads, account: str | None) -> Updates:
        asked = list(dict.fromkeys(filter(None, query.get("compare", "").split(","))))[: len(LETTERS)]
        keys = [key for key in asked if self._context.entry(key, uploads)]
        return self._results(asked, uploads) | self._picker.showing(keys, uploads)

    def _results(self, asked: list[str] | None, uploads: Uploads) -> Updates:
        found = {key: entry for key in asked or [] if (entry := self._context.entry(key, uploads))}
        entries = dict(zip(LETTERS, found.values(), strict=False))
        gone = "A run in this link was withdrawn, or was an upload of another visit, so it is left out."
        note = message("hint", gone) if len(found) < len(asked or []) else ""
        if len(entries) < 2:
            advice = f"Choose {'one more run' if entries else 'two to five runs'} above. You need not submit one:"
            note += message("hint", advice, ("score it, and it is in the list.", "tab=score"))
            return {self._note: note, self._bars: shown(None), self._radar: shown(None), self._differences: ""}
        pairs = {
            (first, second): estimator.compare(entries[first].estimates, entries[second].estimates)
            for first, second in combinations(entries, 2)
        }
        shareable = all(entry.submission for entry in entries.values())
        link = f"?compare={','.join(found)}" if shareable else None
        return {
            self._note: note,
            self._bars: shown(grouped_bars(entries)),
            self._radar: shown(radar(entries)),
            self._differences: render("differences", entries=entries, pairs=pairs, link=link),
        }
