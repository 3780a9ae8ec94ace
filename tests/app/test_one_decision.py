"""Library, terminal, JSON, page and reports show the same decision."""

import html
import json
import re
import shutil
from dataclasses import dataclass, field

import gradio as gr
import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

import estimator
from leaderboard.common.display import bounds, percent
from leaderboard.common.settings import Settings
from leaderboard.ui.context import Context
from leaderboard.ui.downloads import report_route
from leaderboard.ui.tabs.compare import CompareTab
from leaderboard.ui.widgets import Arrival
from tests.support.logs import STAMP, log_path, write_results
from tests.support.runs import as_lists, make_run

STATUSES = {None: 0, "within": 0, "worse": 1, "undecided": 4}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, shared, smollm, gpt2):
    """By name, a path that holds one run."""
    folder = tmp_path_factory.mktemp("inputs")

    def logs(name, source, model, model_args="", benchmarks=("arc", "gsm8k")):
        write_results(folder / name, model, model_args=model_args)
        for key in benchmarks:
            task = estimator.BENCHMARKS[key].task
            shutil.copy(log_path(source, key), folder / name / f"samples_{task}_{STAMP}.jsonl")

    logs("base", smollm, "lab/model")
    logs("rerun", gpt2, "lab/model")
    logs("checkpoint-500", gpt2, "lab/model")
    logs("checkpoint-2000", smollm, "lab/model")
    logs("cached", smollm, "lab/model", ",load_in_4bit=True")
    logs("four-bit", gpt2, "lab/model", ",load_in_4bit=True")
    logs("arc-only", gpt2, "lab/other", benchmarks=["arc"])
    for name, seed, ability in (("strong", 1, 1), ("close", 1, 0.95), ("weak", 1, -2), ("borderline", 1, 0.2)):
        (folder / f"{name}.json").write_text(json.dumps(as_lists(make_run(seed, ability))))
    saved = {"runs": [estimator.Scorecard(estimator.read(folder / "base")[0]).to_dict()]}
    (folder / "committed.json").write_text(json.dumps({"calibration": "any"} | saved))
    faults = {name: shared / "faults" / f"{name}.tar.gz" for name in ("ties", "healthy", "wrong_format")}
    chat = shared / "faults" / "chat" / "healthy_chat.tar.gz"
    return {path.stem: path for path in folder.iterdir()} | faults | {"chat": chat}


@dataclass
class Case:
    names: str
    outcome: str | None
    points: float | None = 5
    only: list[str] = field(default_factory=list)
    flexible: bool = False
    says: str = ""

    @property
    def flags(self):
        tolerance = [] if self.points is None else ["--tolerance", self.points]
        return [*tolerance, *(["--only", *self.only] if self.only else []), *["--flexible"] * self.flexible]


DECIDED = [
    Case("base checkpoint-500", "worse"),
    Case("checkpoint-500 base", "undecided", says="no task is left to judge"),
    Case("checkpoint-2000 checkpoint-500", "worse"),
    Case("base rerun", "worse"),
    Case("committed rerun", "worse"),
    Case("base four-bit", "worse", says="lab/model (4-bit)"),
    Case("base cached", "undecided", 50, says="ARC: identical"),
    Case("base rerun", "undecided", 6, ["gsm8k"], says="The baseline scores 0.7 on GSM8K"),
    Case(
        "base base",
        "within",
        6,
        says="The verdict rests on 100 of 1,172 questions, the tiny set. Set aside: GSM8K.",
    ),
    Case("base arc-only", "worse", only=["arc"]),
    Case("strong close", "within", 10, ["arc", "mmlu"], says="at most 10 points against strong on ARC and MMLU."),
    Case("strong close", "undecided", 0),
    Case("strong close", None, None),
    Case("strong close weak borderline", "worse", 8, says="21 tests over 3 candidates"),
    Case("ties ties", "undecided", 50, says="Winogrande: ties"),
    Case("ties healthy", "undecided", 50, says="Winogrande: ties"),
    Case("ties ties", "undecided", 50, ["winogrande"], says="Winogrande: ties"),
    Case("ties healthy", "within", 50, ["gsm8k"]),
    Case("healthy wrong_format", "undecided", 100, ["gsm8k"], says="GSM8K: format"),
    Case("healthy wrong_format", "within", 8, ["gsm8k"], flexible=True, says="GSM8K (exact_match,flexible-extract)"),
]
REFUSED = [
    Case("base chat", None, says="Both have GSM8K, but not under the same metric"),
    Case("chat base", None, None, says="is a run of the chat suite, and lab/model of the classic suite"),
    Case("base arc-only", None, says="lab/other lacks GSM8K"),
    Case("arc-only base", None, only=["gsm8k"], says="lab/other lacks GSM8K"),
    Case("healthy ties", None, 50, says="lacks Winogrande (left out: ties)"),
]


def _words(markup):
    """The text of HTML, Markdown or a terminal, without layout."""
    text = re.sub(r"<script.*?</script>|<[^>]+>|\\|\|", " ", markup.replace("\\_", "_"), flags=re.DOTALL)
    return " ".join(html.unescape(text).split())


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Uploads each path alone, and opens Compare. Returns what it shows, and what its report links give."""
    context = Context.open(Settings(tmp_path_factory.mktemp("home")))
    with gr.Blocks():
        tab = CompareTab(context)
    client = TestClient(Starlette(routes=[report_route(context)]))

    def open_compare(paths, case):
        visit = context.visits.of(str(len(context.visits)))
        keys = [key for path in paths for key in visit.add(estimator.read(path))]
        query = {"compare": ",".join(keys), "tolerance": "" if case.points is None else str(case.points)}
        query |= {"only": ",".join(case.only), "flexible": str(case.flexible).lower()}
        shown = "".join(value for value in tab.open(Arrival(query, visit)).values() if isinstance(value, str))
        links = re.findall(r'href="(download/report[^"]+)"', shown)[:2]
        return shown, [client.get(html.unescape(f"/{link}&details=true")).raise_for_status().text for link in links]

    return open_compare


@pytest.mark.parametrize("case", DECIDED, ids=lambda case: " ".join([case.names, *map(str, case.flags)]))
def test_every_surface_gives_the_same_outcome_baseline_names_and_figures(run, page, inputs, tmp_path, case):
    paths = [inputs[name] for name in case.names.split()]
    baseline, *candidates = (estimator.read(path)[0] for path in paths)
    tolerance = None if case.points is None else case.points / 100
    decision = estimator.judge(baseline, candidates, tolerance, only=case.only, flexible=case.flexible)
    assert decision.outcome == case.outcome
    assert len({card.run.title for card in decision.cards}) == len(paths)

    printed = json.loads(run("compare", *paths, *case.flags, "--json", status=STATUSES[case.outcome]).out)
    for name in ("baseline", "outcome", "metrics", "tolerance", "correction"):
        assert printed[name] == decision.to_dict()[name]
    for entry, (comparison, judged) in zip(printed["candidates"], decision.candidates, strict=True):
        assert entry["label"] == comparison.candidate.run.name
        assert (entry["differences"], entry["gate"]) == (
            comparison.to_dict()["differences"],
            judged and judged.to_dict(),
        )

    shown, downloads = page(paths, case)
    terminal = run("compare", *paths, *case.flags, "--details", status=STATUSES[case.outcome]).out
    for name in ("report.html", "report.md"):
        run("report", *paths, *case.flags, "--details", "--out", tmp_path / name)
    written = [(tmp_path / name).read_text(encoding="utf-8") for name in ("report.html", "report.md")]
    assert downloads == written

    assert _words(terminal).startswith(decision.verdict)
    for surface, text in zip(("terminal", "page", "html", "md"), map(_words, (terminal, shown, *written)), strict=True):
        assert case.says in text and decision.verdict in text, surface
        verdicts = set(re.findall(r"(?:Within the|Worse than the|Undecided).*?\.(?!\d)", text))
        assert verdicts == {judged.wording.verdict for _, judged in decision.candidates if judged}, surface
        for (comparison, _), reason in zip(decision.candidates, decision.reasons, strict=True):
            assert all(part in text for part in (reason.basis, *reason.remarks, *reason.commands)), surface
            for key, change in comparison.differences.items():
                before, after = map(percent, comparison.scores(key))
                assert f"{before} {after} {float(after) - float(before):+z.1f} {bounds(change)}" in text, surface
                assert float(after) - float(before) == pytest.approx(100 * change.value, abs=0.1001)


@pytest.mark.parametrize("case", REFUSED, ids=lambda case: " ".join([case.names, *map(str, case.flags)]))
def test_every_surface_refuses_for_the_same_cause(run, page, inputs, tmp_path, case):
    paths = [inputs[name] for name in case.names.split()]
    assert case.says in run("compare", *paths, *case.flags, status=2).err
    assert case.says in run("report", *paths, *case.flags, "--out", tmp_path / "report.md", status=2).err
    shown, downloads = page(paths, case)
    assert case.says in _words(shown) and "data-gate" not in shown and "no benchmark in common" not in shown
    assert (downloads, list(tmp_path.glob("report*"))) == ([], [])


def test_the_correction_counts_every_candidate(inputs):
    strong, close, borderline = (estimator.read(inputs[name])[0] for name in ("strong", "close", "borderline"))
    points = next(at for at in range(100) if estimator.judge(strong, borderline, (at + 1) / 100).outcome != "worse")
    alone, among = (estimator.judge(strong, [borderline, *[close] * more], points / 100) for more in (0, 20))
    assert [decision.candidates[0][1].outcome for decision in (alone, among)] == ["worse", "undecided"]


def test_a_report_on_loose_files_keeps_their_runs_whole_and_in_order(run, inputs, tmp_path):
    files = [file for name in ("checkpoint-2000", "checkpoint-500") for file in sorted(inputs[name].iterdir())]
    printed = run("report", *files, "--tolerance", 5, "--out", tmp_path / "report.md").out
    assert "lab/model (step 500) loses more than 5 points against lab/model (step 2000) on ARC." in _words(printed)


def test_no_other_run_stands_in_for_a_baseline_that_cannot_be_read(run, inputs, shared, tmp_path):
    paths = shared / "faults" / "predict_only.tar.gz", inputs["rerun"], inputs["checkpoint-2000"]
    assert "--predict_only" in run("report", *paths, "--tolerance", 5, "--out", tmp_path / "report.md", status=2).err


@pytest.mark.parametrize(("fault", "broken"), [("ties", "winogrande"), ("wrong_format", "gsm8k")])
def test_a_broken_run_stays_broken_in_every_file_that_tinyboard_writes(run, inputs, tmp_path, fault, broken):
    run("submit", inputs[fault])
    commands = [("score", inputs[fault], "--json")]
    commands += [
        (*command, "--format", form) for command in (("table", inputs[fault]), ("export",)) for form in ("csv", "json")
    ]
    for command in commands:
        (tmp_path / "saved").write_text(run(*command).out, encoding="utf-8")
        printed = run("compare", tmp_path / "saved", tmp_path / "saved", "--tolerance", 100, "--json", status=4)
        assert json.loads(printed.out)["gate"]["broken"][broken][0] == fault.removeprefix("wrong_"), command
        assert not re.search(r"\b0 (items|replies)", printed.err)
        run("submit", tmp_path / "saved", "--model", "lab/again", "--dry-run")


def test_a_report_on_one_run_says_that_it_has_no_verdict(run, inputs, tmp_path):
    assert "no verdict" in run("report", inputs["base"], "--tolerance", 5, "--out", tmp_path / "report.md").err
