"""The examples of the README and the guides print what the pages show. `make manual` rewrites what they show."""

import gzip
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.manual.transcripts import as_shown, with_outputs
from tests.support.processes import ROOT

GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
EXAMPLES = Path("docs", "examples")


def logs(shell, shared):
    shutil.copytree(shared / "logs" / "smollm2-360m", "out", ignore=shutil.ignore_patterns("*_mc1_*"))


def quantisations(shell, shared):
    shutil.copytree(ROOT / EXAMPLES, EXAMPLES)
    for port, precision in enumerate(("f16", "Q8_0", "Q4_0", "Q2_K"), 8080):
        shell.replay(port, precision)


def questions(shell, shared):
    shutil.copytree(ROOT / EXAMPLES, EXAMPLES)
    shell.replay(8080, "Q8_0")


def tables(shell, shared):
    for table in (shared / "results" / "tables" / "quantised").glob("*.mmlu.jsonl.gz"):
        Path(re.match("[a-z0-9]+", table.name)[0] + ".jsonl").write_bytes(gzip.decompress(table.read_bytes()))


def checkpoints(shell, shared):
    with tarfile.open(shared / "faults" / "checkpoints.tar.gz") as archive:
        archive.extractall(filter="data")


# What each page's reader has at hand.
PREPARATIONS = {
    "README.md": (logs, quantisations),
    "score.md": (logs,),
    "gate.md": (quantisations,),
    "questions.md": (questions,),
    "other-tools.md": (tables,),
    "checkpoints.md": (checkpoints,),
    "hosting.md": (logs,),
}


@pytest.mark.parametrize("page", [ROOT / "README.md", *GUIDES], ids=lambda page: page.name)
def test_a_page_shows_what_its_commands_print(page, shell, shared):
    for prepare in PREPARATIONS[page.name]:
        prepare(shell, shared)
    written = page.read_text(encoding="utf-8")
    current = with_outputs(written, shell)
    if os.environ.get("REWRITE_MANUAL"):
        page.write_text(current, encoding="utf-8")
    else:
        assert written == current, "The output has changed. If it should have, run `make manual`."


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_guide_opens_on_an_example(page):
    assert "```console\n$ " in page.read_text(encoding="utf-8").partition("\n## ")[0]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [("", ""), ("old\n", "a\n\nb\nc\n\nd\n"), ("…\nold\n", "…\nd\n"), ("old\n\nold\n…\n", "a\n\nb\nc\n…\n")],
)
def test_a_page_may_show_nothing_or_some_paragraphs(shown, expected):
    assert as_shown("a\n\nb  \nc\n\nd\n", shown) == expected


def test_the_librarys_examples_run(smollm, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("out").symlink_to(smollm)
    page = (ROOT / "docs" / "reference" / "library.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert capsys.readouterr().out.endswith("within\n")
