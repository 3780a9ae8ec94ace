"""Any task has a board, and rows share one only if their questions and their metric agree."""

import io
import json
import re
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator import item_order
from leaderboard.board.live import SCORED_WHILE_WAITING
from leaderboard.board.view import View
from leaderboard.common.errors import LoadingError
from leaderboard.common.settings import Settings
from leaderboard.figures.field import leaders
from leaderboard.records import Submission
from leaderboard.stores import LocalStore
from leaderboard.ui.context import Context
from leaderboard.ui.deciding import decision_on
from leaderboard.ui.tabs.board import board_table
from leaderboard.ui.visits import Visit
from tests.support.deeper import write_task_log
from tests.support.processes import eventually
from tests.support.runs import make_run, own_run

SIZE = 400


@pytest.fixture
def submit(run):
    def call(*arguments):
        link, line = run("submit", *arguments).out.splitlines()[-2:]
        assert link == f"http://127.0.0.1:7860/?model={line.split()[-1]}"
        return line.split()[-1]

    return call


@pytest.fixture
def log(tmp_path):
    """Write a harness's log of `support`, in which every `miss`th item is wrong and those of `other` are reworded."""

    def write(model, count=SIZE, seed=0, miss=4, other=(), **options):
        scores = {name: int(name.split(":")[1]) % miss > 0 for name in item_order({"support": SIZE}, seed)[:count]}

        def edit(row):
            return row | {"doc": {"problem": f"Reworded {row['doc_id']}"}} if row["doc_id"] in other else row

        return write_task_log(tmp_path / model, scores, SIZE, model, edit=edit, **options)

    return write


def boards(home):
    """Return each board's models."""
    context = Context.open(Settings(home))
    rows = (context.board(key).select(View()).model for key in context.directory().boards)
    return sorted(sorted(models) for models in rows)


def test_a_row_has_the_figures_of_its_run_in_every_export(run, submit, log, tmp_path):
    folders = {"best": log("best", miss=50), "short": log("short", count=150), "worst": log("worst", miss=2)}
    list(map(submit, folders.values()))
    rows = json.loads(run("export", "--suite", "Support").out)
    assert [(row["model"], row["rank_best"], row["rank_worst"]) for row in rows] == [
        ("best", 1, 1),
        ("short", 2, 2),
        ("worst", 3, 3),
    ]
    (tmp_path / "board.csv").write_text(run("export", "--suite", "support", "--format", "csv").out)
    table, read_back = pd.read_csv(tmp_path / "board.csv"), estimator.read(tmp_path / "board.csv")
    for at, row in enumerate(rows):
        score = estimator.read(folders[row["model"]])[0].estimates()["support"]
        shown = [row["average"], row["benchmarks"]["support"], read_back[at].estimates()["support"].to_dict()]
        shown.append({"value": table.average[at], "low": table.average_low[at], "high": table.average_high[at]})
        for figures in shown:
            assert [figures[part] for part in ("value", "low", "high")] == pytest.approx(
                [score.value, score.low, score.high]
            )
    assert "3 rows of other suites. --suite chooses one, such as support~" in run("export").err


def test_rows_share_a_board_only_as_far_as_their_questions_and_metric_agree(run, submit, log, home):
    last = int(item_order({"support": SIZE})[-1].split(":")[1])
    ours = submit(log("ours"))
    submit(log("ours-in-part", count=120, seed=3), "--seed", 3)
    submit(log("edited", other=[last]))
    submit(log("theirs", count=120, other=range(SIZE)))
    submit(log("by-f1", metrics=["f1"]))
    together = next(models for models in boards(home) if "ours-in-part" in models)
    assert len(boards(home)) == 4 and together in (["ours", "ours-in-part"], ["edited", "ours-in-part"])
    keys = re.findall(r"support~\w+", run("export", "--suite", "support", status=2).err)
    exported = [sorted(row["model"] for row in json.loads(run("export", "--suite", key).out)) for key in keys]
    assert sorted(exported) == boards(home)
    run("withdraw", ours)
    assert set(Context.open(Settings(home)).directory().boards) <= set(keys)


def test_question_files_of_one_name_and_size_never_mix(home):
    runs = [own_run("a", [1] * 50), own_run("b", [0] * 20, size=50), own_run("c", [1] * 50, questions="f" * 16)]
    LocalStore(home / "board").add([Submission.of(each, each.model) for each in runs])
    assert boards(home) == [["a", "b"], ["c"]]


def write_table(path, ids, questions=None, miss=4, heading="question"):
    columns = {"id": ids, "correct": [int(at % miss > 0) for at in range(len(ids))], "reply": "a private reply"}
    pd.DataFrame(columns | ({heading: questions} if questions else {})).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("form", ["{}", "T-{}"])
def test_a_bare_table_says_that_it_is_unchecked_and_one_with_questions_is_checked(run, submit, home, tmp_path, form):
    ids = list(map(form.format, range(60)))
    for name, topic in (("ours", "parcel"), ("ours-too", "parcel"), ("theirs", "invoice")):
        submit(write_table(tmp_path / f"{name}.csv", ids, [f"Where is {topic} {at}?" for at in ids]))
    assert boards(home) == [["ours", "ours-too"], ["theirs"]]
    assert "[unchecked]" in run("submit", write_table(tmp_path / "bare.csv", [f"q{at}" for at in ids])).err
    context = Context.open(Settings(home))
    tables = [board_table(context.board(key), View()) for key in context.directory().boards]
    assert [">bare<" in table for table in tables] == ["questions not checked" in table for table in tables]
    assert sum(">bare<" in table for table in tables) == 1


@pytest.mark.parametrize(
    ("heading", "reworded", "status"), [("question", 60, 2), ("question", 1, 0), ("prompt", 60, 0)]
)
def test_tables_of_other_questions_are_not_compared_but_a_new_wording_is(
    run, submit, home, tmp_path, heading, reworded, status
):
    rows = []
    for name, count in (("ours", 0), ("theirs", reworded)):
        texts = [f"Where is {'invoice' if at < count else 'parcel'} {at}?" for at in range(60)]
        rows.append(submit(write_table(tmp_path / f"{name}.csv", range(60), texts, heading=heading)))
    assert boards(home) == [["ours"], ["theirs"]]
    for pair in (rows, (tmp_path / "ours.csv", tmp_path / "theirs.csv")):
        said = run("compare", *pair, "--tolerance", 20, status=status)
        assert "were asked different questions" in said.err if status else "text of the questions" in said.out


@pytest.mark.parametrize("count", [30, 590])
def test_a_table_that_lacks_some_ids_has_not_other_questions_for_that(run, tmp_path, count):
    def table(name, topic, size):
        return write_table(tmp_path / name, [f"q{at}" for at in range(size)], [f"{topic} {at}?" for at in range(size)])

    whole = table("whole.csv", "Parcel", 600)
    assert "text of the questions" not in run("compare", whole, table("part.csv", "Parcel", count)).out
    assert "different questions" in run("compare", whole, table("other.csv", "Invoice", 590), status=2).err


def test_a_prompts_name_says_nothing_of_the_questions(run, home, tmp_path):
    for name in ("v1", "v2"):
        table = write_table(tmp_path / f"{name}.csv", [f"q{at}" for at in range(40)], [name] * 40, heading="prompt")
        assert "[unchecked]" in run("submit", table).err
    assert boards(home) == [["v1", "v2"]]


def test_a_task_with_a_benchmarks_name_is_exported_while_that_has_no_rows(run, home):
    LocalStore(home / "board").add([Submission.of(own_run("", [1, 0] * 20, "mmlu"), "own")])
    assert [row["model"] for row in json.loads(run("export", "--suite", "mmlu").out)] == ["own"]
    LocalStore(home / "board").add([Submission.of(make_run(), "tiny")])
    exported = run("export", "--suite", "mmlu")
    assert [row["model"] for row in json.loads(exported.out)] == ["tiny"] and "such as mmlu~" in exported.err


def test_no_text_is_stored_and_a_row_still_pairs_with_its_file(run, submit, home, tmp_path):
    ids = [f"How do I reset customer {at}'s password?" for at in range(300)]
    old, new = write_table(tmp_path / "old.csv", ids), write_table(tmp_path / "new.csv", ids[::-1], miss=2)
    row = submit(old)
    stored = "".join(file.read_text() for file in home.rglob("*.json")) + run("submit", old, "--dry-run").out
    assert "old" in stored and "password" not in stored and "private" not in stored
    assert submit(old) == row
    direct, by_row = (
        json.loads(run("compare", first, new, "--json").out)["differences"]["questions"] for first in (old, row)
    )
    assert all(by_row[name] == direct[name] for name in ("value", "low", "high"))
    assert sorted(by_row["lost_ids"]) == sorted(direct["lost_ids"]) != []


def test_real_results_of_other_tools_get_boards(shared, home):
    places = [*(shared / "results" / "inspect").glob("*/*"), *(shared / "results" / "lm-eval").iterdir()]
    runs = [each for place in places for each in estimator.read(place)]
    own = [each for each in runs if any(not answers.tiny_count for answers in each.benchmarks.values())]
    rows = [Submission.of(each, f"lab/{at}") for at, each in enumerate(own)]
    LocalStore(home / "board").add(rows)
    context = Context.open(Settings(home))
    assert len(own) > 5
    for each, row in zip(own, rows, strict=True):
        boards_by_task = context.directory().of_run(each)
        for key, score in each.estimates().items():
            if not score.tiny:
                shown = context.board(boards_by_task[key].key).select(View()).set_index("id").loc[row.id]
                assert (shown.average, shown.average_margin) == pytest.approx((score.value, score.margin))


def test_the_link_of_two_rows_leads_to_the_same_verdict(run, submit, log, home, monkeypatch):
    rows = submit(log("old")), submit(log("new", miss=2))
    monkeypatch.setenv("TINYBOARD_URL", "https://board.example/team/")
    link = run("compare", *rows, "--tolerance", 1.5, status=1).out.splitlines()[-1]
    assert link == f"https://board.example/team/?compare={rows[0]},{rows[1]}&tolerance=1.5"
    query, context = dict(parse_qsl(urlsplit(link).query)), Context.open(Settings(home))
    decision = decision_on([context.entry(key, Visit()).run for key in query["compare"].split(",")], query)
    printed = json.loads(run("compare", *rows, "--tolerance", 1.5, "--json", status=1).out)
    assert printed["link"] == link and decision.to_dict()["gate"] == printed["gate"]


@pytest.mark.parametrize("name", ["model", "id", "chat", "average", "<b>=x"])
def test_a_task_may_have_any_name(run, home, name):
    LocalStore(home / "board").add([Submission.of(own_run("lab/a", [1, 0] * 20, name), "lab/a")])
    context = Context.open(Settings(home))
    (key,) = context.directory().boards
    table = pd.read_csv(io.StringIO(run("export", "--suite", key, "--format", "csv").out))
    assert (table.model[0], table.average[0]) == ("lab/a", pytest.approx(0.5))
    assert "<b>=x" not in board_table(context.board(key), View()) and not context.board("chat").submissions


def test_a_mostly_unanswered_row_gets_no_rank(home):
    runs = [own_run("gaps", [1] * 10 + [np.nan] * 90), own_run("whole", [1, 0] * 50)]
    LocalStore(home / "board").add([Submission.of(each, each.model) for each in runs])
    rows = Context.open(Settings(home)).board("support").select(View())
    assert rows.model.tolist() == ["whole", "gaps"] and rows.rank_best.isna().tolist() == [False, True]


def test_one_boards_new_rows_neither_redraw_nor_hold_up_another(home):
    store = LocalStore(home / "board")
    store.add([Submission.of(own_run("lab/a", [1, 0] * 20, "small"), "lab/a")])
    context = Context.open(Settings(home))
    small, count = context.board("small"), SCORED_WHILE_WAITING + 1
    store.add([Submission.of(own_run("", [1, 0] * 20, "large"), f"lab/{at}") for at in range(count)])
    with pytest.raises(LoadingError):
        context.board("large", waits=False)
    assert context.board("small", waits=False) is small
    eventually(lambda: not context.live("large").is_catching_up(context.service.contents()))
    assert len(context.board("large", waits=False).submissions) == count


def test_the_plot_tells_one_models_rows_apart(tmp_path):
    rows = [Submission.of(own_run("", [1] * right + [0] * (50 - right)), "lab/one") for right in (40, 30)]
    LocalStore(tmp_path / "board").add([*rows, Submission.of(own_run("", [1, 0] * 25), "lab/two")])
    figure = leaders(Context.open(Settings(tmp_path)).board("support"), View())
    ticks = [text.strip() for text in figure["layout"]["yaxis"]["ticktext"]]
    assert ticks == [*(f"lab/one · {row.id[:6]}" for row in rows), "lab/two"]
