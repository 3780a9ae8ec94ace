"""Files: a view of the board at /download/board.csv and .json, and a report at /download/report.html and .md."""

from itertools import chain

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from estimator import InputError, TinyboardError
from estimator.messages import worded
from leaderboard.board.csv_file import csv_parts
from leaderboard.board.export import has_room_for_scores, json_parts
from leaderboard.board.view import View
from leaderboard.common.display import ON_PAGE
from leaderboard.common.errors import StoreError
from leaderboard.reports import document
from leaderboard.ui.context import Context
from leaderboard.ui.deciding import decision_on
from leaderboard.ui.login import may_read
from leaderboard.ui.visits import Visit

_BOARDS = {"csv": "text/csv; charset=utf-8", "json": "application/json"}
_REPORTS = {"html": ("text/html", document.as_html), "md": ("text/markdown", document.as_markdown)}
_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}
# Without it, Excel reads UTF-8 names as another encoding.
_BYTE_ORDER_MARK = "\ufeff".encode()
MAX_REPORTED = 500
_NOT_LOGGED_IN = PlainTextResponse("Log in on the page first.", 401)


def _attached(name: str) -> dict[str, str]:
    return _NO_SNIFFING | {"Content-Disposition": f'attachment; filename="{name}"'}


def _refusal(error: TinyboardError) -> Response:
    return PlainTextResponse(worded(error, ON_PAGE), 503 if isinstance(error, StoreError) else 400, _NO_SNIFFING)


def download_route(context: Context) -> Route:
    def download(request: Request) -> Response:
        file_format = request.path_params["format"]
        if not may_read(context.service.settings, request):
            return _NOT_LOGGED_IN
        if file_format not in _BOARDS:
            return PlainTextResponse("Ask for board.csv or board.json.", 404)
        context.service.wait_for_loading()
        try:
            board = context.board(request.query_params.get("suite"))
            view = View.parse(request.query_params, board.measures, board.suite)
        except TinyboardError as error:
            return _refusal(error)
        positions, table = board.positions(view), board.table(view.estimator)
        texts = (table[name].str.contains("[^ -~]").fillna(False).to_numpy(bool) for name in ("words", "note"))
        needs_mark = file_format == "csv" and any(is_non_ascii[positions].any() for is_non_ascii in texts)
        mark = _BYTE_ORDER_MARK if needs_mark else b""
        write = csv_parts if file_format == "csv" else json_parts
        parts = write(board, view, positions, has_room_for_scores(board, positions))
        headers = _attached(f"tinyboard.{file_format}")
        return StreamingResponse(chain([mark], parts), headers=headers, media_type=_BOARDS[file_format])

    return Route("/download/board.{format}", download)


def report_route(context: Context) -> Route:
    def report(request: Request) -> Response:
        query, file_format = request.query_params, request.path_params["format"]
        if not may_read(context.service.settings, request):
            return _NOT_LOGGED_IN
        if file_format not in _REPORTS:
            return PlainTextResponse("Ask for report.html or report.md.", 404)
        visit, (media_type, write) = context.visits.with_token(query.get("visit", "")) or Visit(), _REPORTS[file_format]
        keys = query.get("runs", "").split(",")[:MAX_REPORTED]
        if is_batch := "batch" in query and keys[0] in visit.runs:  # the run that is named is the baseline
            keys = sorted(visit.batch(first := keys[0]), key=lambda key: (key != first, visit.runs[key].order))
        if not all(key in visit.runs for key in keys):
            context.service.wait_for_loading()
        try:
            runs = [entry.run for key in keys if (entry := context.entry(key, visit))]
            if len(runs) < len(keys):
                raise InputError("A run of this report was withdrawn, or was an upload of a visit that has ended.")
            details, replies = (query.get(name) == "true" for name in ("details", "replies"))
            content = write(document.blocks_of(decision_on(runs, query), details, replies, is_batch))
        except TinyboardError as error:
            return _refusal(error)
        return Response(content, headers=_attached(f"tinyboard-report.{file_format}"), media_type=media_type)

    return Route("/download/report.{format}", report)
