"""The files that describe the project agree with each other."""

import re
import subprocess
import tomllib
from importlib.metadata import version

import pytest
import yaml
from packaging.requirements import Requirement

import estimator
from estimator.answers.diagnosis import BROKEN
from estimator.benchmarks.items import question_of
from estimator.scoring import estimates
from tests.support.logs import rows_of
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs" / "reference"


def requirements(name):
    return [Requirement(line) for line in (ROOT / name).read_text().splitlines() if not line.startswith("#")]


def test_requirements_are_the_projects_dependencies_at_their_locked_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {entry.name: entry for entry in map(Requirement, project["dependencies"])}
    listed, locked = requirements("requirements.txt"), requirements("requirements.lock")
    pinned = [entry for entry in listed if entry.name != "pydantic"]
    assert {(e.name, e.specifier, e.marker) for e in pinned} == {
        (e.name, e.specifier, e.marker) for e in locked if e.name in wanted and e.name != "pydantic"
    }
    assert {(entry.name, *entry.extras) for entry in listed} == {
        (entry.name, *entry.extras) for entry in wanted.values()
    }
    assert all(next(iter(entry.specifier)).version in wanted[entry.name].specifier for entry in pinned)


def test_the_readme_makes_a_space_of_what_is_tested():
    start, header, _ = (ROOT / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    space = yaml.safe_load(header)
    assert (start, space["sdk"], space["app_file"], space["hf_oauth"]) == ("", "gradio", "app.py", True)
    assert (space["sdk_version"], space["python_version"]) == (version("gradio"), "3.11")
    assert len(space["short_description"]) <= 60


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def links_of(page):
    """Return the file and the anchor of each link within the project."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page):
    """Return the anchors that GitHub makes of the headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_in_the_docs_lead_somewhere(page):
    links = links_of(page)
    assert [target for target, _ in links if not target.exists()] == []
    assert [f"{target.name}#{anchor}" for target, anchor in links if anchor and anchor not in anchors_of(target)] == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) - {target for target, _ in links_of(readme)} == set()


@pytest.mark.parametrize("name", estimator.__all__)
def test_each_public_name_is_documented(name):
    assert re.search(rf"`{name}[`(]", (REFERENCE / "library.md").read_text(encoding="utf-8"))


def test_the_manual_explains_each_warning_code():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "estimator").rglob("*.py"))
    codes = {*re.findall(r'Notice\(\s*"(\w+)"', source), *BROKEN, *estimates._MESSAGES}
    page = (REFERENCE / "warnings.md").read_text(encoding="utf-8")
    assert len(codes) > 12 and {code for code in codes if f"`{code}`" not in page} == set()


def test_the_library_imports_nothing_of_the_app():
    pattern = re.compile(r"^\s*(from|import) (gradio|plotly|huggingface_hub|datasets|leaderboard)\b", re.MULTILINE)
    assert [
        path for path in (ROOT / "estimator").rglob("*.py") if pattern.search(path.read_text(encoding="utf-8"))
    ] == []


def test_no_benchmark_question_is_committed(shared):
    names = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    committed = b"".join((ROOT / name).read_bytes() for name in names)
    questions = [question_of(item["doc"]) for path in (shared / "data" / "items").iterdir() for item in rows_of(path)]
    assert len(questions) == 600
    assert [question for question in questions if len(question) > 20 and question[:60].encode() in committed] == []
