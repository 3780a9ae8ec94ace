import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator import InputError
from estimator.runs.report import score_report
from tests.support.runs import as_lists, make_run, plausible_scores

BINARY, FRACTIONS = plausible_scores("arc"), plausible_scores("truthfulqa").round(4)
SIX = {key: np.round(scores, 4).tolist() for key, scores in as_lists(make_run()).items()}
SPELLINGS = ["ARC-Challenge", "tinyGSM8k", "HellaSwag (10-shot)", "MMLU", "truthfulqa_mc2", "WinoGrande"]
TABLE = pd.DataFrame(dict(zip(SPELLINGS, SIX.values(), strict=True)))


def shuffled(scores, heading):
    return pd.DataFrame({heading: range(100), "score": scores}).sample(frac=1, random_state=0)


TEXT_FORMS = {
    "json": lambda y: json.dumps(y.tolist(), indent=1),
    "python": lambda y: f"y = {tuple(y.tolist())}",
    "from a chat": lambda y: f"```json\r\n// my run\r\n{y.tolist()}\r\n```",
    "full-width digits": lambda y: "\n".join(map(str, y)).replace("0", "\uff10"),
    "numpy repr": repr,
    "numpy str": str,
    "numpy float32": lambda y: repr(y.astype(np.float32)),
    "numpy scalars": lambda y: repr(list(y)),
    "numpy column": lambda y: repr(y[:, None]),
    "savetxt": lambda y: "\n".join(f"{score:.18e}" for score in y),
    "lines": lambda y: "\r\n".join(map(str, y)) + "\r\n\r\n",
    "row": lambda y: ",".join(map(str, y)),
    "spaces": lambda y: " ".join(map(str, y)),
    "semicolon row": lambda y: ";".join(map(str, y)).replace(".", ","),
    "decimal commas": lambda y: "\n".join(map(str, y)).replace(".", ","),
    "header": lambda y: pd.Series(y, name="score").to_csv(index=False),
    "index": lambda y: pd.Series(y).to_csv(),
    "index without header": lambda y: pd.Series(y).to_csv(header=False, sep="\t"),
    "title": lambda y: "My run, March\n\n" + pd.Series(y, name="acc").to_csv(sep=";", decimal=","),
    "position": lambda y: shuffled(y, "position").to_csv(index=False),
    "doc_id beside an index": lambda y: shuffled(y, "doc_id").reset_index(drop=True).to_csv(),
    "from one": lambda y: shuffled(y, "position").eval("position = position + 1").to_csv(index=False),
    "records": lambda y: shuffled(y, "doc_id").to_json(orient="records"),
    "record lines": lambda y: shuffled(y, "position").to_json(orient="records", lines=True),
    "by position": lambda y: json.dumps(dict(reversed(list(enumerate(y))))),
    "wide": lambda y: pd.DataFrame([y]).to_csv(index=False),
}


@pytest.mark.parametrize("scores", [BINARY, FRACTIONS], ids=["binary", "fractions"])
@pytest.mark.parametrize("form", TEXT_FORMS)
def test_each_text_form_gives_the_same_scores(form, scores):
    (run,) = estimator.read_text(TEXT_FORMS[form](scores), "truthfulqa")
    assert run.benchmarks["truthfulqa"].scores == pytest.approx(scores)


@pytest.mark.parametrize("write", [repr, lambda y: str(y.tolist()), lambda y: "\n".join(map(str, y)).upper()])
def test_true_and_false_are_scores(write):
    assert as_lists(estimator.read_text(write(BINARY == 1), "arc")[0]) == {"arc": BINARY.tolist()}


@pytest.mark.parametrize(
    "write",
    [
        lambda path: TABLE.to_csv(path),
        lambda path: TABLE.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig"),
        lambda path: TABLE.to_csv(path, sep="\t", index=False, encoding="utf-16"),
        lambda path: TABLE.T.to_csv(path),
        lambda path: TABLE.sample(frac=1, random_state=0).to_csv(path, index_label="doc_id"),
        lambda path: TABLE.melt(var_name="benchmark", value_name="score", ignore_index=False).to_csv(path),
        lambda path: TABLE.to_json(path),
        lambda path: TABLE.to_json(path, orient="split"),
        lambda path: path.write_text(json.dumps(SIX)),
        lambda path: path.write_text(repr({key: np.array(scores) for key, scores in SIX.items()})),
        lambda path: TABLE.to_excel(path.open("wb"), startrow=2, startcol=1),
        lambda path: np.save(path.open("wb"), np.rec.fromarrays(list(SIX.values()), names=list(SIX))),
        lambda path: path.write_text(json.dumps(score_report(estimator.read_data(SIX)))),
    ],
)
def test_one_column_or_key_per_benchmark(tmp_path, write):
    write(tmp_path / "scores")
    (run,) = estimator.read(tmp_path / "scores")
    assert as_lists(run) == {key: pytest.approx(scores) for key, scores in SIX.items()}


def test_a_files_name_or_a_sheets_name_tells_the_benchmark(tmp_path):
    np.save(tmp_path / "my-model_arc.npy", BINARY.astype(bool))
    pd.DataFrame({"score": FRACTIONS}).to_excel(tmp_path / "book.xlsx", sheet_name="TruthfulQA", index=False)
    assert as_lists(estimator.read(tmp_path)[0]) == {"arc": BINARY.tolist(), "truthfulqa": FRACTIONS.tolist()}


def test_an_unanswered_item_keeps_its_place():
    with_gap = np.where(np.arange(100) == 7, np.nan, BINARY)
    table = pd.DataFrame({"position": range(100), "score": with_gap})
    for text in (repr(with_gap), table.to_csv(index=False), table.dropna().to_csv(index=False), table.score.to_json()):
        np.testing.assert_array_equal(estimator.read_text(text, "arc")[0].benchmarks["arc"].scores, with_gap)


def test_columns_that_are_not_read_are_named():
    (run,) = estimator.read_text(TABLE.assign(MMLU=None, piqa=1).to_csv(index=False))
    assert (len(run.benchmarks), "'MMLU', 'piqa'" in run.warnings[0].message) == (5, True)


def test_right_or_wrong_truthfulqa_scores_are_marked_as_mc1():
    assert estimator.read_data(BINARY, "truthfulqa")[0].estimates()["truthfulqa"].warnings[0].code == "mc1"


def pickled_array():
    content = io.BytesIO()
    np.save(content, np.array([None] * 100))
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1\n" * 99, "found 99 scores"),
        ("1\n" * 50 + "7\n" + "0\n" * 49, "line 51: the score '7'"),
        ("1\n" * 50 + "maybe\n" + "0\n" * 49, "line 51: 'maybe' is not a score"),
        ("oops" + ",1" * 99, "after the label 'oops': found 99"),
        (str([1] * 600), "600 scores without labels are ambiguous"),
        (TABLE.to_csv(index=False, header=False), "ambiguous"),
        (str([1] * 100)[:-1], "broken JSON"),
        ("[1, 0, ..., 1]", "not printed"),
        ("position,score\n" + "3,1\n" * 100, "position 3 is there twice"),
        (json.dumps({"mmlu": [1] * 100}), "labelled MMLU, but ARC was chosen"),
        (pickle.dumps([1] * 100), "pickles never are"),
        (pickled_array(), "pickled objects"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(tmp_path, content, cause):
    (tmp_path / "scores").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"scores.*{cause}"):
        estimator.read(tmp_path / "scores", "arc")
