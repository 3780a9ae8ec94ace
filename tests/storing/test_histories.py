"""Whatever copies of a board did apart, once they are merged a row has one version, the same in each."""

import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from leaderboard.records import Submission, Withdrawal
from leaderboard.stores import Contents, LocalStore, copy_records
from tests.support.runs import make_submission

FIRST = make_submission(benchmarks=["arc"])
REPLICAS = range(3)


def amendment(of, note, second=0):
    made = Submission.of(replace(of.run, note=note), of.model, replaces=of.id)
    return replace(made, created=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second))


def board(*records):
    return Contents({record.id: record for record in records})


B, C = amendment(FIRST, "b", 1), amendment(FIRST, "c", 5)
D = amendment(B, "d", 2)


def test_a_stored_fork_opens_with_one_row_to_which_every_link_leads():
    forked = board(FIRST, B, C, D)
    assert list(forked.rows) == [D.id]
    assert {forked.latest(version.id) for version in (FIRST, B, C, D)} == {D.id}


def test_of_two_amendments_of_one_version_the_later_counts():
    assert list(board(FIRST, C, B).rows) == [C.id]


def test_withdrawing_any_version_withdraws_the_row():
    for version in (FIRST, B, C, D):
        assert not board(FIRST, B, C, D, Withdrawal.of(version.id)).rows


def test_the_same_amendment_made_twice_has_one_time_after_merging(tmp_path):
    one, other = LocalStore(tmp_path / "one"), LocalStore(tmp_path / "other")
    one.add([FIRST, B, C])
    other.add([FIRST, amendment(FIRST, "b", 9)])
    copy_records(one.refresh(), other)
    copy_records(other.refresh(), one)
    assert list(one.refresh().rows) == list(other.refresh().rows) == [C.id]


# Few notes and clocks that disagree, so that replicas make the same amendment, and rivals share a second.
AMEND = st.tuples(st.just("amend"), st.sampled_from(REPLICAS), st.sampled_from("xyz"), st.integers(0, 3))
MERGE = st.tuples(st.just("merge"), st.sampled_from(REPLICAS), st.sampled_from(REPLICAS))
PAIRS = [(source, target) for source in REPLICAS for target in REPLICAS if source != target]


@settings(max_examples=60)
@given(st.lists(AMEND | MERGE, max_size=12), st.permutations(PAIRS), st.none() | st.sampled_from(REPLICAS))
def test_any_history_merged_in_any_order_leaves_one_row(history, merges, withdrawing):
    with tempfile.TemporaryDirectory() as folder:
        stores = [LocalStore(Path(folder, str(number))) for number in REPLICAS]
        for store in stores:
            store.add([FIRST])
        for action, replica, *details in history:
            store = stores[replica]
            if action == "merge":
                copy_records(stores[details[0]].refresh(), store)
            else:
                new = amendment(store.refresh().row(FIRST.id), *details)
                store.add([new])
                assert list(store.refresh().rows) == [new.id]
            assert len(store.refresh().rows) == 1
        if withdrawing is not None:
            stores[withdrawing].add([Withdrawal.of(stores[withdrawing].refresh().latest(FIRST.id))])
        for source, target in merges:
            copy_records(stores[source].refresh(), stores[target])
        (rows,) = {tuple(store.refresh().rows) for store in stores}
        assert len(rows) == (withdrawing is None)
