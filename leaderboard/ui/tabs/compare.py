"""A baseline and a few candidates side by side, with the gate."""

from itertools import combinations
from typing import Any
from urllib.parse import urlencode

import gradio as gr

import estimator
from estimator import Comparison, Gate, InputError
from leaderboard.board.entry import Entry
from leaderboard.figures.comparison import grouped_bars, radar
from leaderboard.records.drafts import tolerance_in
from leaderboard.ui.context import Context
from leaderboard.ui.render import message, render
from leaderboard.ui.widgets import Arrival, RunPicker, Updates, html, in_address, offering, plot, shown

LETTERS = "ABCDE"
MOST_ASKED = 30


def _gates(pairs: dict[tuple[str, str], Comparison], points: str) -> dict[tuple[str, str], Gate]:
    """Of each candidate against the baseline."""
    tolerance, judged = tolerance_in(points), {pair: own for pair, own in pairs.items() if pair[0] == LETTERS[0]}
    return {} if tolerance is None else dict(zip(judged, estimator.gate(list(judged.values()), tolerance), strict=True))


class CompareTab:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._picker = RunPicker(context, "Two to five runs; the first is the baseline", "compare", several=True)
        with gr.Row():
            self._tolerance = gr.Textbox(
                label="Tolerance (points)", placeholder="The drop that you accept", max_lines=1, min_width=200
            )
            self._only = gr.CheckboxGroup(
                [], label="Benchmarks to judge (none ticked is all)", scale=4, min_width=300, interactive=True
            )
            self._flexible = gr.Checkbox(label="Flexible score", info="For GSM8K", min_width=140)
        self._note = html(elem_id="compare-note")
        self._differences = html(elem_id="differences")
        with gr.Row():
            self._bars, self._radar = (plot(visible=False, min_width=320, scale=scale) for scale in (3, 2))
        in_address(self._tolerance, "tolerance")
        in_address(self._only, "only")
        in_address(self._flexible, "flexible", "false")
        self.outputs: list[Any] = [self._picker.chosen, self._tolerance, self._only, self._flexible, *self.refused("")]

    def refused(self, note: str) -> Updates:
        return {self._note: note, self._bars: shown(None), self._radar: shown(None), self._differences: ""}

    def _entries(self, arrival: Arrival) -> tuple[dict[str, Entry], str]:
        asked = list(dict.fromkeys(filter(None, arrival.query.get("compare", "").split(","))))[:MOST_ASKED]
        found = {key: entry for key in asked if (entry := self._context.entry(key, arrival.visit))}
        gone = "A run in this link was withdrawn, or was an upload of another visit, so it is left out."
        note = message("hint", gone) if len(found) < len(asked) else ""
        if beyond := [entry.name for entry in list(found.values())[len(LETTERS) :]]:
            note += message(
                "warning",
                f"At most five runs are compared at once. Left out: {', '.join(beyond)}. Remove another first.",
            )
        return found, note

    def open(self, arrival: Arrival) -> Updates:
        query, (found, note) = arrival.query, self._entries(arrival)
        chosen = dict(list(found.items())[: len(LETTERS)])
        runs = estimator.seen_together([entry.run for entry in chosen.values()])
        entries = {
            letter: Entry(run, own.submission) for letter, run, own in zip(LETTERS, runs, chosen.values(), strict=False)
        }
        offered = {key: first.titles[key] for first in list(entries.values())[:1] for key in first.estimates}
        only, flexible = (
            [key for key in query.get("only", "").split(",") if key in offered],
            query.get("flexible") == "true",
        )
        controls = self._picker.showing(list(found), arrival) | arrival.texts(
            {self._tolerance: query.get("tolerance", "")}
        )
        controls |= {self._only: offering(offered, only), self._flexible: flexible}
        if len(entries) < 2:
            advice = f"Choose {'one more run' if entries else 'two to five runs'} above. You need not submit one:"
            return controls | self.refused(
                note + message("hint", advice, ("score it, and it is in the list.", "tab=score"))
            )

        pairs = {
            (one, other): Comparison(entries[one], entries[other], only, flexible)
            for one, other in combinations(entries, 2)
        }
        gates = {}
        try:
            gates = _gates(pairs, query.get("tolerance", ""))
        except InputError as error:
            note += message("error", error)
        is_public = all(entry.submission for entry in entries.values())
        report = {
            "runs": ",".join(chosen),
            "tolerance": query.get("tolerance", "") if gates and not only and not flexible else "",
        }
        try:
            differences = render(
                "differences",
                entries=entries,
                pairs=pairs,
                gates=gates,
                link=f"?{urlencode(query)}" if is_public else None,
                report=urlencode(report | ({} if is_public else {"visit": arrival.visit.token})),
            )
        except InputError as error:
            return controls | self.refused(message("error", error))
        figures = {self._bars: shown(grouped_bars(entries)), self._radar: shown(radar(entries))}
        return controls | figures | {self._note: note, self._differences: differences}
