"""What visitors leave behind is bounded, and caches hold nothing that cannot be made again."""

import asyncio
import os
import time

import pandas as pd

from estimator.benchmarks import DEFAULT_SUITE
from leaderboard.board import live
from leaderboard.ui import uploads
from leaderboard.ui.visits import AFTER_LEAVING, Visits
from tests.app.test_board import contents
from tests.support.damage import flipped_bits
from tests.support.runs import make_run, make_submission


def test_a_visitors_drafts_go_after_they_leave():
    visits = Visits()
    for session in ("stays", "leaves"):
        visits.of(session).add([make_run()])
    visits.leave("leaves")
    visits.sweep(time.monotonic() + AFTER_LEAVING + 1)
    assert (len(visits), len(visits.of("stays").runs)) == (1, 1)


def test_a_stalled_upload_is_ended_and_its_files_go(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "STALL_SECONDS", 0.01)
    files, heard = uploads.UploadedFiles(tmp_path), []

    async def app(scope, receive, send):
        (tmp_path / "part").write_bytes(b"half")
        heard.append(await receive())

    asyncio.run(uploads.UploadGuard(app, files)({"path": "/gradio_api/upload"}, asyncio.Event().wait, None))
    os.utime(tmp_path / "part", (0, 0))
    files.sweep_stale()
    assert (heard, list(tmp_path.iterdir())) == ([{"type": "http.disconnect"}], [])


def test_a_restart_scores_nothing_again_and_a_damaged_cache_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "WORTH_KEEPING", 1)
    scored, score_rows, stored = [], live.score_rows, contents(*map(make_submission, range(5)))
    monkeypatch.setattr(live, "score_rows", lambda new, *more: scored.append(len(new)) or score_rows(new, *more))

    def start():
        return live.LiveBoard(DEFAULT_SUITE, cache=tmp_path).of(stored).table("value")

    first = start()
    pd.testing.assert_frame_equal(first, start(), check_dtype=False)
    assert scored == [5]
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    footer = int.from_bytes(whole[-8:-4], "little")
    damaged = [b"", whole[:-1], *flipped_bits(whole, 3), *flipped_bits(whole, 10, start=len(whole) - footer)]
    for content in damaged:
        path.write_bytes(content)
        pd.testing.assert_frame_equal(first, start(), check_dtype=False)
        assert path.read_bytes() == whole
    assert scored == [5] * (1 + len(damaged))
