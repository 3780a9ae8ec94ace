"""Any input gives runs that can be scored and stored, or a clear error."""

import gzip
import io
import json
import os
import zipfile
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import estimator
from estimator import InputError
from estimator.runs.report import score_report
from leaderboard.records import Submission
from leaderboard.records.public import check_encoded_run, encode_run
from tests.reading.test_vectors import BINARY, TABLE, TEXT_FORMS
from tests.support.logs import log_path, rows_of
from tests.support.runs import make_run

many = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 300)))
KEYS = ["doc", "doc_id", "acc", "acc_norm", "results", "samples", "config", "arc", "scores", "position", "columns"]
KEYS += ["data", "index", "model", "benchmark", "runs", "question", "choices", "subject", "filter", "n-shot", "0"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.sampled_from([[1] * 100, *KEYS]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=12,
)
PIECES = st.binary(max_size=6) | st.sampled_from([bytes([mark]) for mark in b",;\t\n\r\"'[]{}:01 "])
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 20), PIECES), min_size=1, max_size=4)


def assert_runs_or_refusal(read):
    try:
        runs = read()
    except InputError as error:
        assert len(str(error)) > 30
        return False
    assert json.dumps(score_report(runs), allow_nan=False)
    assert all(Submission.of(run, "name").id for run in runs if run.suite.benchmarks)
    return True


def assert_some_of_each(check, **strategies):
    """A reader that refused everything would pass without this."""
    accepted = []

    @many
    @given(st.fixed_dictionaries(strategies))
    def run(drawn):
        accepted.append(check(**drawn))

    run()
    assert 0.02 < np.mean(accepted) < 0.98


def written(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("scores.csv", TABLE.to_csv())


SEEDS = [form(BINARY).encode() for form in TEXT_FORMS.values()]
SEEDS += [TABLE.to_csv().encode(), TABLE.T.to_csv().encode(), TABLE.to_json(orient="split").encode()]
SEEDS += [b"model,id,epoch,correct\n" + b"".join(b"m%d,t%d,%d,1\n" % row for row in product(range(2), repeat=3))]
SEEDS += [
    written(TABLE.to_parquet),
    written(zipped),
    written(TABLE.to_excel),
    written(lambda file: np.save(file, BINARY)),
    gzip.compress(SEEDS[0]),
]


@pytest.fixture(scope="module")
def read_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "upload"

    def read(content):
        path.write_bytes(content)
        return assert_runs_or_refusal(lambda: estimator.read(path, "arc" if len(content) % 4 else None))

    return read


def edited(content, edits):
    for share, removed, inserted in edits:
        at = int(share * len(content))
        content = content[:at] + inserted + content[at + removed :]
    return content


@many
@given(content=st.binary(max_size=200) | st.lists(PIECES, max_size=60).map(b"".join))
def test_any_bytes(read_bytes, content):
    read_bytes(content)


def test_damaged_score_files(read_bytes):
    assert_some_of_each(lambda seed, edits: read_bytes(edited(seed, edits)), seed=st.sampled_from(SEEDS), edits=EDITS)


@many
@given(value=JSON)
def test_any_json(read_bytes, value):
    read_bytes(json.dumps(value).encode())
    assert_runs_or_refusal(lambda: estimator.read_data(value, "arc"))


@pytest.fixture(scope="module")
def evaluations(smollm):
    results = json.loads(next(smollm.glob("results*")).read_text())
    small = {key: results[key] for key in ("results", "n-shot", "config", "date", "model_name", "chat_template")}
    return [
        small | {"samples": {facts.task: [row | {"arguments": None} for row in rows_of(log_path(smollm, key))]}}
        for key, facts in estimator.BENCHMARKS.items()
    ]


def with_one_value_replaced(content, data):
    if not (content and isinstance(content, dict | list)) or data.draw(st.integers(0, 7)) == 7:
        return data.draw(JSON)
    copy = content.copy()
    key = data.draw(st.sampled_from(list(content)[::-1] if isinstance(content, dict) else range(len(content))))
    copy[key] = with_one_value_replaced(content[key], data)
    return copy


def test_logs_and_results_with_a_wrong_field(evaluations):
    def check(data):
        content = with_one_value_replaced(evaluations[data.draw(st.integers(0, 5))], data)
        return assert_runs_or_refusal(lambda: estimator.read_data(content))

    assert_some_of_each(check, data=st.data())


def test_a_sent_run_with_a_wrong_field():
    def check(data):
        content = with_one_value_replaced(encode_run(make_run(benchmarks=["gsm8k"])), data)
        return assert_runs_or_refusal(lambda: check_encoded_run(content, "data") or estimator.read_data(content))

    assert_some_of_each(check, data=st.data())
