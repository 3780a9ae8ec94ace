"""A view of the board as a file, at /download/board.csv and /download/board.json."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from estimator import TinyboardError
from leaderboard.board.export import as_file, as_objects
from leaderboard.board.view import View
from leaderboard.ui.context import Context

_MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "json": "application/json"}
_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}
# Without it, Excel reads UTF-8 names as another encoding.
_BYTE_ORDER_MARK = "\ufeff".encode()


def download_route(context: Context) -> Route:
    def download(request: Request) -> Response:
        file_format = request.path_params["format"]
        if file_format not in _MEDIA_TYPES:
            return PlainTextResponse("Ask for board.csv or board.json.", 404)
        try:
            board = context.board()
            view = View.parse(request.query_params, board.measures)
        except TinyboardError as error:
            return PlainTextResponse(str(error), 400, _NO_SNIFFING)
        content = as_file(as_objects(board, board.select(view), view.estimator), file_format)
        mark = _BYTE_ORDER_MARK if file_format == "csv" and not content.isascii() else b""
        headers = _NO_SNIFFING | {"Content-Disposition": f'attachment; filename="tinyboard.{file_format}"'}
        return Response(mark + content, headers=headers, media_type=_MEDIA_TYPES[file_format])

    return Route("/download/board.{format}", download)
