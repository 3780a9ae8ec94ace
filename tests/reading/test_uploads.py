"""Folders, archives, several runs at once, and the limits."""

import gzip
import io
import shutil
import tarfile
import zipfile

import pytest

import estimator
from estimator import InputError
from estimator.readers.files import limits
from leaderboard.records import Submission, encode
from tests.support.logs import LATER, STAMP, log_path, rows_of, write_results, write_rows
from tests.support.runs import as_lists, codes
from tests.support.tasks import reply_rows, write_tasks


def put_log(folder, source, benchmark, stamp=STAMP):
    folder.mkdir(parents=True, exist_ok=True)
    task = estimator.BENCHMARKS[benchmark].task
    return shutil.copyfile(log_path(source, benchmark), folder / f"samples_{task}_{stamp}.jsonl")


def scores_in(source, benchmark):
    return as_lists(estimator.read(log_path(source, benchmark))[0])[benchmark]


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar", "zip in zip", "gz", "loose", "folder"])
def test_every_packing_gives_the_same_run(smollm, tmp_path, kind):
    inner = shutil.copytree(smollm, tmp_path / "out" / "deep" / "er", copy_function=shutil.copyfile)
    inner.chmod(0o755)
    (inner / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (inner / f"._{log_path(smollm, 'arc').name}").write_bytes(b"\0\5\26\7")
    write_rows(inner / f"samples_piqa_{STAMP}.jsonl", [{"doc_id": 0, "doc": {"goal": "Boil an egg"}, "acc": 1}])
    paths = [tmp_path / "out"] if kind == "folder" else list(inner.iterdir())
    if kind == "gz":
        for path in list(inner.glob("*.json*")):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
            path.unlink()
        paths = [inner]
    elif kind not in ("folder", "loose"):
        paths = [shutil.make_archive(tmp_path / "packed" / "upload", kind.split()[0], tmp_path / "out")]
        if kind == "zip in zip":
            paths = [shutil.make_archive(tmp_path / "outer", "zip", tmp_path / "packed")]
    (run,), (clean,) = estimator.read(paths), estimator.read(smollm)
    assert (as_lists(run), run.model, run.details) == (as_lists(clean), clean.model, clean.details)
    notes = " ".join(warning.message for warning in run.warnings)
    assert "samples_piqa" in notes
    assert "2 macOS" in notes


def test_two_models_in_one_folder_stay_apart(smollm, gpt2):
    runs = estimator.read(
        [*smollm.iterdir(), *gpt2.iterdir()], names=[p.name for f in (smollm, gpt2) for p in f.iterdir()]
    )
    assert {run.model: as_lists(run) for run in runs} == {
        run.model: as_lists(run) for folder in (smollm, gpt2) for run in estimator.read(folder)
    }


def test_one_models_benchmarks_come_together_and_the_later_run_counts(smollm, gpt2, tmp_path):
    for stamp, source, benchmarks in ((STAMP, smollm, ("arc", "mmlu")), (LATER, gpt2, ("arc", "winogrande"))):
        write_results(tmp_path, "lab/model", stamp)
        for benchmark in benchmarks:
            put_log(tmp_path, source, benchmark, stamp)
    (run,) = estimator.read(tmp_path)
    sources = {"arc": gpt2, "mmlu": smollm, "winogrande": gpt2}
    assert as_lists(run) == {key: scores_in(source, key) for key, source in sources.items()}
    assert "the later run counts" in run.warnings[0].message


@pytest.mark.parametrize("difference", [",revision=step2", ",peft=lab/adapter", ",load_in_4bit=True"])
def test_variants_of_a_model_are_not_merged(smollm, tmp_path, difference):
    write_results(tmp_path, "lab/model")
    write_results(tmp_path, "lab/model", LATER, model_args=difference)
    put_log(tmp_path, smollm, "arc")
    put_log(tmp_path, smollm, "mmlu", LATER)
    assert [list(run.benchmarks) for run in estimator.read(tmp_path)] == [["arc"], ["mmlu"]]


def test_logs_of_unknown_models_are_not_merged(smollm, gpt2, tmp_path):
    put_log(tmp_path, smollm, "arc")
    put_log(tmp_path, gpt2, "mmlu", LATER)
    runs = estimator.read(tmp_path)
    assert len(runs) == 2
    assert "separate" in codes(runs[0].warnings)


@pytest.mark.parametrize(
    ("results", "cause"),
    [({"shots": {"tinyArc": 0}}, "0 shots instead of 25"), ({"chat_template": "{{ x }}"}, "a chat template")],
)
def test_another_protocol_is_warned_of_and_stays_with_the_submission(smollm, tmp_path, results, cause):
    write_results(tmp_path, "lab/model", **results)
    put_log(tmp_path, smollm, "arc")
    stored = Submission.of(estimator.read(tmp_path)[0], "lab/model").run
    assert cause in next(w.message for w in stored.estimates()["arc"].warnings if w.code == "protocol")


def test_nothing_private_reaches_a_record(smollm, tmp_path):
    write_results(tmp_path, "/home/private-folder/checkpoint-5", model_args=",api_key=private-key,dtype=float16")
    path = put_log(tmp_path, smollm, "gsm8k")
    (run,) = estimator.read(tmp_path)
    record = encode(Submission.of(run, run.model)).decode()
    assert (run.model, run.details.precision) == ("checkpoint-5", "float16")
    for secret in ("private", "samples_", rows_of(path)[0]["doc"]["question"][:15]):
        assert secret not in record


def test_a_results_file_alone_is_refused(smollm):
    with pytest.raises(InputError, match="--log_samples"):
        estimator.read(next(smollm.glob("results*")))


def test_nothing_is_unpacked_to_a_path_that_an_archive_names(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    with zipfile.ZipFile("upload.zip", "w") as archive:
        archive.writestr("../arc.json", str([1] * 100))
    with tarfile.open("upload.tar", "w") as archive:
        link = tarfile.TarInfo("mmlu.json")
        link.type, link.linkname = tarfile.SYMTYPE, "upload.zip"
        archive.addfile(link)
    assert [list(run.benchmarks) for run in estimator.read(["upload.zip", "upload.tar"])] == [["arc"]]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["upload.tar", "upload.zip", "work"]


def zip_of(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def nested(content, levels):
    return nested(zip_of({"inner.zip": content}), levels - 1) if levels else content


def tar_that_claims(size):
    header = tarfile.TarInfo("huge.jsonl")
    header.size = size
    return gzip.compress(header.tobuf() + bytes(4096))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: zip_of({f"{number}.txt": "" for number in range(2001)}), "2,000 files"),
        (lambda: tar_that_claims(3 * 1024**3), "2 GB unpacked"),
        (lambda: nested(b"1", 5), "nested past the limit of 4"),
        (lambda: gzip.compress(b'{"doc": "' + b"x" * (33 << 20), 1), "32 MB a line"),
        (lambda: b"[" * 5000, "nested past the limit"),
        (lambda: b'{"doc": ' + b"[" * 5000, "nested too deep"),
        (lambda: zip_of({"a.json": "1" * 5000})[:-30], "cannot be read"),
        (lambda: zip_of({}), "no log or score vector"),
    ],
)
def test_past_a_limit_the_refusal_is_clear(tmp_path, content, cause):
    (tmp_path / "upload").write_bytes(content())
    with pytest.raises(InputError, match=f"upload.*{cause}"):
        estimator.read(tmp_path / "upload")


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zip_of({"log.jsonl": content})])
def test_what_unpacks_to_more_than_the_limit_is_refused(smollm, tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_BYTES", 1024**2)
    (tmp_path / "upload").write_bytes(pack(log_path(smollm, "arc").read_bytes()))
    with pytest.raises(InputError, match="unpacked"):
        estimator.read(tmp_path / "upload")


def test_progress_rises_to_the_end(smollm):
    shares = []
    estimator.read(smollm, progress=lambda share, name: shares.append(share))
    assert shares == sorted(shares)
    assert (len(set(shares)) > 8, shares[-1]) == (True, 1)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_of_a_run_folder_leaves_out_its_hidden_answers_as_the_folder_does(tmp_path, kind):
    folder = write_tasks(tmp_path / "run", {"quiz": reply_rows([1.0] * 30)})
    write_tasks(folder / ".ahead", {"quiz": reply_rows([0.0] * 40)})
    for path in (folder, shutil.make_archive(tmp_path / "packed", kind, folder)):
        (run,) = estimator.read(path)
        assert (run.estimates()["quiz"].raw, run.warnings) == (1, ())
