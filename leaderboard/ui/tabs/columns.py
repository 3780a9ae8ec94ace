"""The menus in which a visitor names a table's columns, where its headings do not tell."""

from typing import Any

import gradio as gr

from estimator.errors import AmbiguousColumnsError
from estimator.messages import worded
from leaderboard.common.display import ON_PAGE
from leaderboard.ui.render import message
from leaderboard.ui.widgets import Updates


class ColumnMenus:
    def __init__(self) -> None:
        with gr.Row(visible=False, elem_id="columns", elem_classes="centred") as self._row:
            self.ids, self.scores = (
                gr.Dropdown([], label=label, interactive=True, filterable=False, scale=3)
                for label in ("Column of ids", "Column of scores")
            )
            self.button = gr.Button("Score with these columns", variant="primary", min_width=300)
        self.outputs: list[Any] = [self._row, self.ids, self.scores]

    def hidden(self) -> Updates:
        return {self._row: gr.update(visible=False)}

    def asking(self, error: AmbiguousColumnsError) -> tuple[Updates, str]:
        """Return the menus' updates, and the message above them."""
        menus = ((self.ids, error.id_columns), (self.scores, error.score_columns))
        updates: Updates = {
            menu: gr.update(choices=list(names), value=next(iter(names), None), visible=bool(names))
            for menu, names in menus
        }
        text = worded(error, {**ON_PAGE, "id_column": "the menu below", "metric": "the menu below"})
        return updates | {self._row: gr.update(visible=True)}, message("warning", text)
