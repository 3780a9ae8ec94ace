"""The quick check of a stored submission accepts nothing that the schema refuses."""

import hashlib

import numpy as np
import orjson
import pytest

from estimator import InputError
from leaderboard.records import Submission, decode, encode
from tests.support.runs import make_run, make_submission


def with_matching_id(content):
    """What someone would store who edits a record, and knows how its id is made."""
    hashed = orjson.loads(orjson.dumps(content))
    del hashed["id"], hashed["created"]
    for entry in hashed["benchmarks"]:
        entry["scores"] = [float(score) for score in entry["scores"]]
    return orjson.dumps(
        content | {"id": hashlib.sha256(orjson.dumps(hashed, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]}
    )


def test_records_with_the_same_settings_share_no_scores():
    first, second = (decode(encode(make_submission(seed)), "record").run.benchmarks["arc"] for seed in (1, 2))
    assert first.scores.tolist() == make_run(1).benchmarks["arc"].scores.tolist() != second.scores.tolist()


def test_an_unanswered_item_is_read():
    run = make_run()
    run.benchmarks["arc"].scores[7] = np.nan
    scores = decode(encode(Submission.of(run, "m")), "record").run.benchmarks["arc"].scores
    assert np.flatnonzero(np.isnan(scores)).tolist() == [7]


@pytest.mark.parametrize(
    "change",
    [{"scores": [2] * 100}, {"scores": [-1] * 100}, {"scores": []}, {"full": 1.5}, {"shots": -1}, {"secret": "text"}],
)
def test_a_faulty_record_is_refused_although_its_id_matches(change):
    content = orjson.loads(encode(make_submission()))
    assert decode(with_matching_id(content), "record").id == content["id"]
    content["benchmarks"][0] |= change
    with pytest.raises(InputError, match="record"):
        decode(with_matching_id(content), "record")
