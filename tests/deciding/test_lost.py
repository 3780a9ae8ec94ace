"""The questions that a candidate lost are shown with the replies that were given to them."""

import csv
import gzip
import json
import shlex

import numpy as np
import pytest

import estimator
from estimator.answers import transcripts
from tests.support.logs import log_path
from tests.support.processes import unwrapped
from tests.support.tasks import reply_rows, right_on, with_flips, write_tasks

BEFORE = right_on(0.8, 300)
AFTER = with_flips(BEFORE, lost=60, gained=7)
LOST = np.flatnonzero(AFTER < BEFORE).tolist()


def comparison_of(*paths, **options):
    baseline, candidate = (estimator.read(path, keep_replies=True)[0] for path in paths)
    return estimator.judge(baseline, candidate, **options).candidates[0][0]


@pytest.fixture
def logs(tmp_path):
    return [write_tasks(tmp_path / name, {"quiz": reply_rows(x)}) for name, x in (("old", BEFORE), ("new", AFTER))]


def test_each_lost_question_of_any_task_has_its_own_replies(logs):
    comparison = comparison_of(*logs)
    shown = {item.id: (item.question, item.answer, item.baseline, item.candidate) for item in comparison.lost("quiz")}
    assert shown == {
        f"quiz:{at}": (f"What of quiz {at}?", f"item{at}", (1, f"item{at}", None), (0, f"item{at + 1}", None))
        for at in LOST
    }
    assert [item.change for item in comparison.gained("quiz")] == [1] * 7


def test_a_subtask_of_a_group_keeps_its_replies(shared):
    folders = [shared / "results" / "lm-eval" / f"minerva_math_{name}" for name in "ab"]
    key = "minerva_math_geometry"
    files = (gzip.decompress(next(folder.rglob(f"samples_{key}_*")).read_bytes()) for folder in folders)
    logged = [{row["doc_id"]: row for row in map(json.loads, file.splitlines())} for file in files]
    lost = comparison_of(*folders, only=[key]).lost(key)
    assert len(lost) == 43
    for item in lost:
        rows = [side[int(item.id.rpartition(":")[2])] for side in logged]
        assert item.question[:50] == rows[0]["doc"]["problem"][:50]
        assert [reply.text[:80] for reply in (item.baseline, item.candidate)] == [x["resps"][0][0][:80] for x in rows]


@pytest.mark.parametrize("key", ["arc", "hellaswag", "mmlu", "winogrande"])
def test_a_lost_choice_shows_the_right_option_and_the_one_that_was_chosen(smollm, gpt2, key):
    comparison = comparison_of(log_path(smollm, key), log_path(gpt2, key))
    lost = comparison.lost(key)
    assert len(lost) == len(comparison.differences[key].lost) > 10
    for item in lost:
        assert item.question and item.baseline.text == item.answer
        assert item.candidate.text not in (None, item.answer)


def write_table(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "repeat", "question", "expected", "response", "score"), *rows])
    return path


def test_a_table_pairs_replies_by_id_and_shows_the_repeat_that_was_lost(tmp_path):
    def rows(name, ids, is_right):
        return [(f"q{at}", n, f"Why {at}?", at, f"{name} {at}.{n}", int(is_right(at, n))) for n in (0, 1) for at in ids]

    old = write_table(tmp_path / "old.csv", rows("old", range(40), lambda at, n: at != 7 or n))
    new = write_table(tmp_path / "new.csv", rows("new", range(44, 2, -1), lambda at, n: at != 7 and (at, n) != (9, 1)))
    lost = [
        (x.id, x.question, x.answer, x.baseline.text, x.candidate.text)
        for x in comparison_of(old, new).lost("questions")
    ]
    assert lost == [("q7", "Why 7?", "7", "old 7.1", "new 7.0"), ("q9", "Why 9?", "9", "old 9.0", "new 9.1")]


def test_an_inspect_log_keeps_its_replies(shared):
    paths = (next((shared / "results" / "inspect" / "popularity").glob(f"*_{name}*")) for name in ("DN2w", "A2Ld"))
    lost = comparison_of(*paths).lost("popularity")
    assert [(x.id, x.baseline.text, x.candidate.text) for x in lost] == [(at, "Yes", "No") for at in ("23", "45", "63")]


def test_the_terminal_shows_a_few_and_its_command_reports_all(run, logs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = run("compare", *logs, "--tolerance", 2, status=1).out
    assert "3 of the 60 questions that lab/new lost" in printed and printed.count("What of quiz") == 3
    run(*shlex.split(printed.splitlines()[-1])[1:])
    report = (tmp_path / "lost.html").read_text()
    assert all(f"What of quiz {at}?" in report for at in LOST) and report.count("What of quiz") == 60


def test_nothing_that_is_made_to_be_shared_has_a_question_unless_it_is_asked_for(run, logs, tmp_path):
    run("report", *logs, "--tolerance", 2, "--details", "--out", tmp_path / "report.md")
    run("submit", logs[0])
    shared = [run("compare", *logs, "--json").out, run("score", logs[0], "--json").out, run("export").out]
    assert not any("What of" in text or "item17" in text for text in [(tmp_path / "report.md").read_text(), *shared])


def test_a_baseline_without_replies_says_so(run, logs, tmp_path):
    (tmp_path / "old.json").write_text(run("score", logs[0], "--json").out)
    assert "Baseline (not kept) Candidate item" in unwrapped(run("compare", tmp_path / "old.json", logs[1]).out)


def test_a_reply_stays_text(run, tmp_path):
    reply = "<script>alert(1)</script> [x](http://a.example) @someone \x1b[2J\n# Heading"
    rows = [row | {"resps": [[reply]]} if not row["exact_match"] else row for row in reply_rows(AFTER)]
    paths = write_tasks(tmp_path / "old", {"quiz": reply_rows(BEFORE)}), write_tasks(tmp_path / "new", {"quiz": rows})
    assert "?[2J" in run("compare", *paths).out
    for name in ("lost.html", "lost.md"):
        run("report", *paths, "--replies", "--out", tmp_path / name)
        assert "&lt;script&gt;alert" in (tmp_path / name).read_text()
    assert not any(markup in (tmp_path / "lost.md").read_text() for markup in ("[x](", "@someone", "\n# Heading"))


def test_past_the_limit_of_text_the_items_are_still_counted(run, logs, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_CHARACTERS", 10_000)
    lost = comparison_of(*logs).lost("quiz")
    assert len(lost) == 60 and 0 < sum(item.has_text for item in lost) < 60
    assert len(json.loads(run("compare", *logs, "--json").out)["differences"]["quiz"]["lost_ids"]) == 60


def test_questions_that_serve_as_ids_stay_out_of_reports_and_committed_baselines(run, tmp_path):
    for name, scores in (("old", BEFORE), ("new", AFTER[:290])):
        rows = [f"What ails patient {at}?,{'' if at == 5 else f'{score:g}'}" for at, score in enumerate(scores)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["question,score", *rows]))
    old, new, saved = (tmp_path / name for name in ("old.csv", "new.csv", "baseline.json"))
    run("report", old, new, "--tolerance", 2, "--details", "--out", tmp_path / "report.md")
    saved.write_text(run("score", old, "--json").out)
    tables = (run("table", old, new, "--format", form).out for form in ("json", "csv", "markdown"))
    assert not any("patient" in text for text in ((tmp_path / "report.md").read_text(), saved.read_text(), *tables))
    gates = (json.loads(run("compare", path, new, "--tolerance", 2, "--json", status=1).out) for path in (old, saved))
    from_table, from_saved = (each["differences"]["questions"] for each in gates)
    assert from_saved["value"] == from_table["value"] and sorted(from_saved["lost_ids"]) == sorted(
        from_table["lost_ids"]
    )


def test_ids_that_only_their_tasks_name_makes_look_like_questions_are_saved_as_they_are(run, tmp_path):
    name = "退货与退款问题"
    sizes = {"n-samples": {name: {"original": 1000, "effective": 300}}}
    folder, saved = write_tasks(tmp_path / "old", {name: reply_rows(BEFORE)}, **sizes), tmp_path / "baseline.json"
    saved.write_text(run("score", folder, "--json").out, encoding="utf-8")
    (kept,) = estimator.read(saved)
    assert kept.benchmarks[name].definition.listed_ids == tuple(f"{name}:{at}" for at in range(300))
