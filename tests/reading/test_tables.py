"""Tables with an id and a score for each item."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator import BENCHMARKS, InputError, Scorecard, item_order
from estimator.deeper.order import tiny_ids
from estimator.errors import AmbiguousColumnsError
from estimator.readers.files import limits
from tests.support.deeper import drawn_scores, start_of
from tests.support.logs import rows_of
from tests.support.runs import codes, plausible_scores
from tests.support.tasks import gate_of, right_on, with_flips

OLD = right_on(0.7, 300)
NEW = with_flips(OLD, lost=30, gained=3)
IDS = [f"case {at}" for at in range(300)]
TABLE = pd.DataFrame({"id": IDS, "correct": OLD.astype(int)})
REPLIES = [f'Well; "{at}" | it\'s,\n\tmaybe; {at % 7}' for at in range(300)]


def scores_of(run):
    """By task and id."""
    return {
        key: dict(zip(each.order.ids, each.by_item().tolist(), strict=True)) for key, each in run.benchmarks.items()
    }


def written(path, table):
    table.to_csv(path, index=False)
    return path


def with_words(right, wrong):
    return TABLE.assign(correct=np.where(OLD, right, wrong))


FORMS = {
    "csv": lambda path: TABLE.to_csv(path, index=False),
    "with an index, shuffled": lambda path: TABLE.sample(frac=1, random_state=0).reset_index(drop=True).to_csv(path),
    "semicolons": lambda path: TABLE.assign(correct=OLD).to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "tabs in utf-16": lambda path: TABLE.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "replies": lambda path: TABLE.assign(reply=REPLIES)[["reply", "correct", "id"]].to_csv(path, index=False),
    "pipes in a column": lambda path: TABLE.assign(origin="a|b;c").to_csv(path, index=False),
    "other headings": lambda path: TABLE.set_axis(["Question ID", "IS_CORRECT"], axis=1).to_csv(path, index=False),
    "unknown headings": lambda path: TABLE.set_axis(["Fall", "richtig"], axis=1).to_csv(path, index=False),
    "no headings": lambda path: TABLE.to_csv(path, index=False, header=False),
    "pass and fail": lambda path: with_words("PASS", "Fail").to_csv(path, index=False),
    "true and false": lambda path: with_words(True, False).to_csv(path, index=False),
    "labels and times": lambda path: TABLE.assign(label=1 - OLD, latency=0.25, tokens=9).to_csv(path, index=False),
    "title and footnote": lambda path: path.write_text(
        f"Eval, March\n\n{TABLE.to_csv(index=False)}\nSee the wiki, p. 3"[:-6]
    ),
    "total": lambda path: path.write_text(f"{TABLE.to_csv(index=False)},\nTotal,210\nAverage,70%\n"),
    "unlabelled mean": lambda path: path.write_text(f"{TABLE.to_csv(index=False)},0.7\n"),
    "two files joined": lambda path: path.write_text(TABLE[:99].to_csv(index=False) + TABLE[99:].to_csv(index=False)),
    "code fence": lambda path: path.write_text(f"```csv\n{TABLE.to_csv(index=False)}```\n"),
    "a row": lambda path: TABLE.set_index("id").T.reset_index(drop=True).to_csv(path, index=False),
    "workbook": lambda path: with_words(True, False).to_excel(path.open("wb"), startrow=2, startcol=1, index=False),
    "parquet": lambda path: with_words(True, False).assign(tags=[["a"]] * 300).to_parquet(path),
    "json lines": lambda path: TABLE.assign(reply=REPLIES).to_json(path, orient="records", lines=True),
    "json list": lambda path: with_words(True, False).to_json(path, orient="records", indent=2),
    "json columns": lambda path: TABLE.to_json(path),
    "nested": lambda path: path.write_text(
        json.dumps(
            [
                {"doc": {"id": name}, "metric": {"acc": x}, "logprobs": [0] * 99}
                for name, x in zip(IDS, OLD, strict=True)
            ]
        )
    ),
}


@pytest.mark.parametrize("head_rows", [2000, 40])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_run(tmp_path, monkeypatch, form, head_rows):
    for module in ("sheets", "layout"):
        monkeypatch.setattr(f"estimator.readers.tables.{module}.HEAD_ROWS", head_rows)
    FORMS[form](tmp_path / "old")
    (run,) = estimator.read(tmp_path / "old")
    assert (run.model, scores_of(run)) == ("old", {"questions": dict(zip(IDS, OLD, strict=True))})
    assert run.benchmarks["questions"].sampled and not run.estimates()["questions"].deep.exact


def test_real_files_get_their_tools_scores(shared):
    folder = shared / "results" / "tables"

    def figures(name, **choices):
        runs = estimator.read(folder / name, **choices)
        return {run.name: [round(100 * each.value, 2) for each in run.estimates().values()] for run in runs}

    assert figures("quantised") == {"fp16": [45, 45.5], "gptq_public": [47, 41.25], "awq_public": [46, 43.5]}
    for choices in (
        {"metric": "prompt_level_strict"},
        {"id_column": "index", "metric": "sample_score.score.value.prompt_level_strict"},
    ):
        assert figures("evalscope", **choices) == {"qwen-plus": [89.06], "qwen3-max": [85.94]}
    assert [*figures("lighteval", id_column="doc.id", metric=["metric.acc", "metric.em"]).values()] == [[0, 0]]


@pytest.mark.parametrize("names", [("old.csv", "new.csv"), ("both.csv",), ("long.csv",)])
def test_one_pair_of_runs_in_three_layouts(run, shared, names):
    paths = (shared / "faults" / "tables" / name for name in names)
    decision = json.loads(run("compare", *paths, "--tolerance", 2, "--json", status=4).out)
    change = decision["differences"]["questions"]
    assert (decision["baseline"], decision["label"], change["evidence"]) == ("old", "new", "sampled")
    assert (change["value"], len(change["lost_ids"]), change["items"]) == (pytest.approx(-0.03), 45, 1000)


def test_models_tasks_and_repeats():
    rows = [
        {"Model": model, "Task": task, "ID": at, "Epoch": epoch, "Score": score * (epoch or at % 2)}
        for model, scores in (("old", OLD), ("new", NEW))
        for task in ("Maths", "code")
        for at, score in enumerate(scores)
        for epoch in (0, 1)
    ]
    for runs in (estimator.read_data(rows), estimator.read_text(pd.DataFrame(rows).to_csv())):
        assert [(run.model, sorted(run.benchmarks)) for run in runs] == [
            (name, ["code", "maths"]) for name in ("old", "new")
        ]
        estimate = runs[1].estimates()["maths"]
        assert (estimate.answers.repeats, estimate.value) == (2, pytest.approx((NEW.sum() + NEW[1::2].sum()) / 600))


def test_a_models_name_may_be_merged_or_spelled_otherwise(tmp_path):
    table = pd.concat([TABLE.assign(model="old"), TABLE.assign(model=["New", "new"] * 150, correct=NEW)])
    table.set_index(["model", "id"]).to_excel(tmp_path / "merged.xlsx")
    values = {run.model: run.estimates()["questions"].value for run in estimator.read(tmp_path / "merged.xlsx")}
    assert values == pytest.approx({"old": 0.7, "New": NEW.mean()})


def test_repeats_that_only_copy_narrow_nothing():
    (run,) = estimator.read_text(pd.concat(TABLE.assign(seed=seed) for seed in range(4)).to_csv(index=False))
    assert (run.benchmarks["questions"].repeats, codes(run.warnings)) == (1, ["copies"])


def test_ids_that_start_anew_in_each_subject():
    (run,) = estimator.read_text(
        TABLE.assign(id=[*range(150)] * 2, subject=["a"] * 150 + ["b"] * 150).to_csv(index=False)
    )
    assert scores_of(run)["questions"]["b:0"] == OLD[150]


@pytest.mark.parametrize("names", [["500", "1000"], ["old_acc", "new_acc"], [f"m{at}" for at in range(60)]])
def test_a_column_for_each_model(names):
    runs = estimator.read_text(pd.DataFrame({"id": IDS} | dict.fromkeys(names, OLD)).to_csv(index=False))
    assert [(run.model, run.estimates()["questions"].value) for run in runs] == [
        (name, pytest.approx(0.7)) for name in names
    ]


@pytest.mark.parametrize(("second_ids", "expected"), [(IDS, [["questions"]] * 2), ([*range(300)], [["a", "b"]])])
def test_sheets_are_runs_unless_their_ids_differ(tmp_path, second_ids, expected):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        TABLE.to_excel(book, sheet_name="a", index=False)
        TABLE.assign(id=second_ids, correct=NEW).to_excel(book, sheet_name="b", index=False)
    assert [list(run.benchmarks) for run in estimator.read(tmp_path / "book.xlsx")] == expected


def test_an_item_may_be_called_like_a_summary_or_be_unanswered():
    names = ["sum", "mean", *IDS[2:-2], "total", "last"]
    (run,) = estimator.read_text(TABLE.assign(id=names, correct=[*OLD[:-1], None]).to_csv(index=False))
    assert set(scores_of(run)["questions"]) == set(names) and run.estimates()["questions"].deep.items == 299


def test_an_ambiguous_table_lists_its_candidates():
    text = TABLE.assign(question_id=range(300), acc_norm=NEW).to_csv(index=False)
    with pytest.raises(
        AmbiguousColumnsError, match=r"id_column`: 'id', 'question_id'.*metric`: 'correct', 'acc_norm'"
    ) as error:
        estimator.read_text(text)
    assert (error.value.id_columns, error.value.score_columns) == (["id", "question_id"], ["correct", "acc_norm"])
    (run,) = estimator.read_text(text, id_column="Question_ID", metric="ACC_NORM")
    assert scores_of(run) == {"questions": {str(at): score for at, score in enumerate(NEW)}}
    for choices in ({"id_column": "key", "metric": "correct"}, {"id_column": "id", "metric": "f1"}):
        with pytest.raises(AmbiguousColumnsError, match=r"No one column is called '(key|f1)'"):
            estimator.read_text(text, **choices)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            TABLE.to_csv(index=False) + "case 5,1\n",
            r"line 302: the id 'case 5' is there twice, also at line 7.*`repeat`",
        ),
        (TABLE.to_csv(index=False).replace("case 5,", ","), "line 7: the row has no id"),
        (TABLE.assign(correct=OLD * 100).to_csv(index=False), "'100.0' is not between 0 and 1"),
        (TABLE.assign(correct=[*OLD[:-9], "error", *OLD[-8:]]).to_csv(index=False), "line 293: 'error' is not a score"),
        (TABLE.to_csv(index=False).replace("case 5,", "case 5,0,"), "line 7: the row has more cells"),
        (TABLE.to_csv(index=False).replace("case 5,", '"case 5,'), "line 7: a cell opens a quote"),
        (TABLE.to_json(orient="records", lines=True)[:-9], "line 300: the last record is cut off"),
        (TABLE.correct.to_csv(index=False), "300 scores without ids"),
        (TABLE.assign(reply=REPLIES).drop(columns="correct").to_csv(index=False), "no column holds scores"),
        (json.dumps({"results": {"rows": TABLE.to_dict("records")}}), "300 records under 'results.rows'"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_wrong_is_refused_with_its_place(text, cause):
    with pytest.raises(InputError, match=cause):
        estimator.read_text(text)


def test_ids_that_a_candidate_lacks_are_named_and_never_help(tmp_path):
    old, is_kept = written(tmp_path / "old.csv", TABLE), NEW >= OLD
    pruned = written(tmp_path / "new.csv", TABLE.assign(correct=NEW)[is_kept])
    gate = gate_of(old, pruned, 0.04)
    assert (gate.outcome, gate.more_repeats) == ("undecided", None)
    assert f"new lacks 30 of the 300 ids in questions: {IDS[np.argmin(is_kept)]!r}" in gate.reason
    assert gate_of(written(tmp_path / "short.csv", TABLE[is_kept]), pruned, 0.04).outcome == "within"
    flattered = written(
        tmp_path / "best.csv",
        TABLE.drop(np.flatnonzero(OLD == 0)[:20]).assign(correct=lambda t: t.correct.mask(t.index == 0, 0)),
    )
    rows = estimator.tabulate(estimator.read([old, flattered])).rows
    assert rows[1].mean.value > rows[0].mean.value and [row.top for row in rows] == [True, False]


def test_ids_that_only_a_candidate_has_are_named_and_do_not_count(tmp_path):
    more = pd.concat([TABLE.assign(correct=NEW), pd.DataFrame({"id": range(900), "correct": 1})])
    runs = estimator.read([written(tmp_path / "old.csv", TABLE), written(tmp_path / "new.csv", more)])
    comparison, gate = estimator.judge(*runs, 0.02).candidates[0]
    assert comparison.scores("questions") == pytest.approx([0.7, NEW.mean()])
    assert gate.outcome == "worse" and "new has 900 more ids in questions, which do not count: '0', '1'" in gate.reason


def test_runs_without_an_id_in_common_are_refused(tmp_path):
    paths = written(tmp_path / "old.csv", TABLE), written(tmp_path / "new.csv", TABLE.assign(id=range(300)))
    with pytest.raises(InputError, match="not with any id in common: they start with 'case 0' and '0'"):
        gate_of(*paths)


@pytest.mark.parametrize("key", BENCHMARKS)
def test_a_benchmarks_ids_are_obeyed(key):
    scores = plausible_scores(key)
    table = pd.DataFrame({"id": tiny_ids(BENCHMARKS[key]), "score": scores}).sort_values("id", kind="stable")
    texts = [table.to_csv(index=False), table.set_index("id").T.to_csv(index=False), table.to_csv()]
    read = [estimator.read_text(text) for text in texts]
    if key != "mmlu":
        read.append(estimator.read_text(table.assign(id=table.id.str.split(":").str[1]).to_csv(index=False), key))
    for (run,) in read:
        assert run.estimates()[key].value == pytest.approx(estimator.estimate(scores, key).value)


@pytest.mark.parametrize("count", [400, 1267])
def test_deeper_ids_count_as_sampled(count):
    scores = start_of(drawn_scores("winogrande"), "winogrande", count)
    (run,) = estimator.read_text(pd.Series(scores, name="acc").sort_index().to_csv(index_label="item"))
    deep = Scorecard(run).deep["winogrande"]
    assert (deep.items, deep.exact) == (count, False)
    assert deep.value == pytest.approx(estimator.estimate_deep(scores, "winogrande").value)


def test_a_whole_benchmark_without_its_failures_does_not_pass():
    scores = pd.Series(drawn_scores("winogrande"), name="acc")
    lost = [name for name in item_order("winogrande")[::-1] if scores[name]][:100]
    old, new = (estimator.read_text(each.to_csv(index_label="id"))[0] for each in (scores, scores.drop(lost)))
    assert (gate_of(old, old).outcome, gate_of(old, new).outcome) == ("within", "undecided")


def test_some_of_a_benchmarks_ids_are_part_of_it():
    (run,) = estimator.read_text(TABLE.assign(id=[f"gsm8k:{at}" for at in range(300)]).to_csv(index=False))
    assert (run.tasks["gsm8k"].title, run.estimates()["gsm8k"].tiny) == ("gsm8k (first 300 of 1,319)", None)


@pytest.mark.parametrize("count", [100, 300])
@pytest.mark.parametrize("how", ["heading", "choice", "name"])
def test_other_ids_are_no_benchmark_whatever_they_are_called(tmp_path, count, how):
    table = TABLE[:count].rename(columns={"correct": "gsm8k"} if how == "heading" else {})
    path = written(tmp_path / ("old_gsm8k.csv" if how == "name" else "old.csv"), table)
    (run,) = estimator.read(path, "gsm8k" if how == "choice" else None)
    estimate = run.estimates()["gsm8k"]
    assert (run.model, estimate.tiny, estimate.value) == ("old", None, pytest.approx(OLD[:count].mean()))
    assert codes(run.warnings) == ["own_ids"]


@pytest.mark.parametrize(
    ("columns", "title"),
    [
        ({"task": "gsm8k", "doc_id": range(100)}, "gsm8k (first 100 of 1,319)"),
        ({"task": "gsm8k", "id": range(100)}, "gsm8k"),
        ({"benchmark": "gsm8k", "question": [f"What is {at} plus 1?" for at in range(100)]}, "gsm8k"),
        ({"benchmark": "gsm8k", "doc_id": range(200)}, "gsm8k (first 200 of 1,319)"),
    ],
)
def test_a_tasks_first_items_are_not_taken_for_the_tiny_ones(columns, title):
    table = pd.DataFrame(columns)
    (run,) = estimator.read_text(table.assign(correct=OLD[: len(table)]).to_csv())
    assert (run.tasks["gsm8k"].title, run.estimates()["gsm8k"].value) == (
        title,
        pytest.approx(OLD[: len(table)].mean()),
    )


def test_ids_that_are_taken_for_positions_are_said_to_be(shared):
    questions = [row["doc"]["question"] for row in rows_of(shared / "data" / "items" / "gsm8k.jsonl")]
    table = pd.DataFrame({"id": range(100), "question": questions, "gsm8k": OLD[:100]})
    (run,) = estimator.read_text(table.to_csv(index=False))
    assert run.estimates()["gsm8k"].tiny and codes(run.warnings) == ["doc_id"]


@pytest.mark.parametrize("heading", ["id", "doc_id"])
def test_numbered_ids_are_positions_only_where_something_shows_it(tmp_path, heading):
    table = pd.DataFrame({heading: range(100), "correct": right_on(0.9, 100)})
    path = written(tmp_path / "TinyLlama_gsm8k.csv", table)
    with pytest.raises(InputError, match=r"ids are ambiguous.*`position`.*'gsm8k:0'"):
        estimator.read(path)
    for (run,) in (
        estimator.read(path, "gsm8k"),
        estimator.read(written(tmp_path / "tinyGSM8k.csv", table)),
        estimator.read(written(path, table.rename(columns={heading: "position"}))),
        estimator.read(written(path, table.assign(correct=plausible_scores("gsm8k")))),
    ):
        assert run.estimates()["gsm8k"].tiny


@pytest.mark.parametrize("columns", [{"hallucinated": OLD}, {"flag": OLD, "rating": 1 + 9 * NEW}, {"confidence": OLD}])
def test_a_column_that_may_be_no_score_is_asked_about(columns):
    with pytest.raises(AmbiguousColumnsError, match="higher is better"):
        estimator.read_text(pd.DataFrame({"id": IDS} | columns).to_csv(index=False))


def test_metric_picks_some_models_columns():
    text = pd.DataFrame({"id": IDS, "a": OLD, "b": NEW, "moved": OLD != NEW}).to_csv(index=False)
    assert [run.model for run in estimator.read_text(text, metric=["b", "a"])] == ["b", "a"]


@pytest.mark.parametrize("setting", ["step", "temperature"])
def test_a_setting_tells_runs_apart_that_look_like_repeats(setting):
    tables = (TABLE.assign(model="m", epoch=at, correct=scores, **{setting: at}) for at, scores in ((1, OLD), (2, NEW)))
    runs = estimator.read_text(pd.concat(tables).to_csv(index=False))
    assert {run.name: run.benchmarks["questions"].repeats for run in runs} == {f"{setting} 1": 1, f"{setting} 2": 1}


def test_several_rows_in_a_row_are_repeats_unless_a_column_tells_them_apart():
    rows = [{"task_id": name, "passed": x} for name, *both in zip(IDS, OLD, NEW, strict=True) for x in both]
    assert estimator.read_data(rows)[0].benchmarks["questions"].repeats == 2
    with pytest.raises(InputError, match="is there twice"):
        estimator.read_data([row | {"llm": "ab"[at % 2]} for at, row in enumerate(rows)])


def test_events_without_a_score_are_no_items():
    rows = [
        {"sample_id": name, "data": data} for name, x in zip(IDS, OLD, strict=True) for data in ({}, {"correct": x})
    ]
    assert scores_of(estimator.read_data(rows)[0]) == {"questions": dict(zip(IDS, OLD, strict=True))}


def test_a_last_item_that_equals_the_mean_stays():
    (run,) = estimator.read_text(pd.DataFrame({"id": IDS[:21], "score": [0, 1] * 10 + [0.5]}).to_csv(index=False))
    assert run.tasks["questions"].size == 21


def test_ids_from_0_and_from_1_are_not_paired(tmp_path):
    paths = (written(tmp_path / f"{start}.csv", TABLE.assign(id=range(start, 300 + start))) for start in (0, 1))
    with pytest.raises(InputError, match="one counts from 0, and the other from 1"):
        gate_of(*paths)


def test_a_report_gives_each_run_its_own_score_and_a_tie_to_the_whole_one(run, tmp_path):
    paths = (
        written(tmp_path / "less.csv", TABLE.drop(np.flatnonzero(OLD == 0)[:20])),
        written(tmp_path / "all.csv", TABLE),
    )
    run("report", *paths, "--out", tmp_path / "report.md")
    own = (tmp_path / "report.md").read_text().partition("\n## all\n")[2]
    assert "| questions | 70.0 |" in own and "model card of all" in own and "value: 70.0" in own


def test_a_task_past_the_limit_names_it(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SIZE", 299)
    with pytest.raises(InputError, match="300 items, which is past the limit of 299"):
        estimator.read_text(TABLE.to_csv(index=False))


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name in members:
            archive.writestr(name, "Nothing to score")


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda path: zipped(path, ["mimetype", "content.xml", "styles.xml"]), "OpenDocument.*Save it as .xlsx"),
        (lambda path: zipped(path, ["[Content_Types].xml", "word/document.xml"]), "Word"),
        (lambda path: zipped(path, [f"{at}.py" for at in range(20)]), "an archive in which none of 20 files"),
        (lambda path: path.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600)), r"old \.xls"),
        (lambda path: path.write_bytes(b"%PDF-1.7\n1 0 obj"), "a PDF"),
        (lambda path: TABLE.to_feather(path), "Arrow"),
        (lambda path: path.write_bytes(TABLE.to_parquet()[:-20]), "cannot read the Parquet file"),
        (lambda path: path.write_text('{"config_general": {}, "results": {"a": {"em": 0.5}}}'), "settings or totals"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_line(tmp_path, write, words):
    write(tmp_path / "upload")
    with pytest.raises(InputError, match=f"upload: .*{words}") as error:
        estimator.read(tmp_path / "upload")
    assert "\n" not in str(error.value)
