"""A run that is submitted under a corrected name finds its row."""

from dataclasses import replace

from leaderboard.common.settings import Settings
from leaderboard.hosting.renaming import row_under_another_name, tie_to
from leaderboard.hosting.service import Draft, Service
from leaderboard.records import Submission
from leaderboard.stores import Contents
from tests.support.runs import make_run, own_run

RUN = make_run()


def test_only_ones_own_row_with_the_same_answers_is_found():
    row = Submission.of(RUN, "lab/typo", "alice", author="Ada")

    def found(run=RUN, model="lab/right", account="alice", author=None):
        return row_under_another_name(Submission.of(run, model, account, author=author), Contents({row.id: row}))

    assert found().id == row.id
    assert [found(make_run(1)), found(account="bob"), found(author="Bo"), found(model="lab/typo")] == [None] * 4


def test_renaming_adds_what_the_run_has_and_takes_nothing_away(home):
    board, short, long = Service(Settings(home)), *(own_run("", [1, 0] * pairs, size=100) for pairs in (10, 20))
    board.submit(replace(short, label="Q8", note="Kept."), "lab/typo")
    draft = Draft(replace(long, model="lab/right", label="Q4"))
    row = row_under_another_name(draft.submission(), board.contents())
    board.save([replace(draft, seen=[tie_to(row, draft.submission())])])
    ((model, run),) = ((row.model, row.run) for row in board.contents().rows.values())
    assert (model, run.label, run.note, run.benchmarks["support"].reach) == ("lab/right", "Q4", "Kept.", 40)
