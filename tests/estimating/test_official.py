import functools
import hashlib
import json
import os
import pickle
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

import estimator
from estimator import CalibrationError, InputError
from estimator.official.loading import fetch
from tests.support.logs import rows_of
from tests.support.processes import tinyboard


@pytest.fixture(scope="module")
def standin(shared):
    return shared / "official-format" / "standin.pkl"


@pytest.fixture(scope="module")
def cases(standin):
    return rows_of(standin.with_name("cases.jsonl"))


def assert_parity(calibration, cases):
    for case in cases:
        result = estimator.evaluate(case["y"], case["bench"], calibration=calibration)
        assert list(result) == list(case["expected"])
        for scenario, expected in case["expected"].items():
            assert result[scenario] == pytest.approx(expected, abs=1e-4)


def test_the_authors_reference_outputs_are_matched(standin, cases):
    assert {case["bench"] for case in cases} == {*estimator.BENCHMARKS, "lb", "alpaca"}
    assert_parity(estimator.load_official(standin), cases)


def test_helm_lite_fits_one_ability_to_its_own_group(standin, cases, tmp_path):
    """There is no reference output for it, so the parameters of `lb` stand in under its name."""
    (tmp_path / "file.pkl").write_bytes(pickle.dumps({"helm_lite": pickle.loads(standin.read_bytes())["lb"]}))
    case = next(case for case in cases if case["bench"] == "lb")
    assert_parity(estimator.load_official(tmp_path / "file.pkl"), [case | {"bench": "helm_lite"}])


def as_lists(value):
    if isinstance(value, dict):
        return {key: as_lists(entry) for key, entry in value.items()}
    return np.asarray(value).tolist()


@pytest.mark.parametrize("form", ["protocol 2", "protocol 5", "numpy 1", "lists"])
def test_every_form_of_the_file_reads_alike(standin, cases, tmp_path, form):
    content = pickle.loads(standin.read_bytes())
    dumped = pickle.dumps(as_lists(content) if form == "lists" else content, 5 if form == "protocol 5" else 2)
    (tmp_path / "file.pkl").write_bytes(dumped.replace(b"numpy._core", b"numpy.core") if form == "numpy 1" else dumped)
    assert_parity(estimator.load_official(tmp_path / "file.pkl"), cases[::5])


def test_all_wrong_and_all_right_stay_finite(standin, cases):
    calibration = estimator.load_official(standin)
    for bench, length in {case["bench"]: len(case["y"]) for case in cases}.items():
        for score in (0, 1):
            for figures in estimator.evaluate([score] * length, bench, calibration).values():
                assert list(figures.values()) == pytest.approx([score] * 3, abs=0.35)


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "file.pkl").write_bytes(pickle.dumps({"lb": MakesFolder()}))
    with pytest.raises(CalibrationError, match="only arrays are allowed"):
        estimator.load_official(tmp_path / "file.pkl")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda group: group.pop("optimal_lambdas"), "'optimal_lambdas' is missing"),
        (lambda group: group.update(seen_examples=group["seen_examples"][1:]), "seen_examples has 99 entries"),
        (lambda group: group["irt_parameters"].update(A=np.ones((3, 3))), "shapes"),
        (lambda group: group.update(seen_examples=np.array([None])), "array of object"),
    ],
)
def test_a_wrong_layout_is_refused(standin, tmp_path, damage, cause):
    content = pickle.loads(standin.read_bytes())
    damage(content["mmlu"])
    (tmp_path / "file.pkl").write_bytes(pickle.dumps(content))
    with pytest.raises(CalibrationError, match=cause):
        estimator.load_official(tmp_path / "file.pkl")


def test_the_download_is_checked_and_cached(tmp_path):
    (tmp_path / "served").write_bytes(b"parameters")
    digest, target = hashlib.sha256(b"parameters").hexdigest(), tmp_path / "cache" / "file.pkl"
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/served"
        with pytest.raises(CalibrationError, match="pinned SHA-256"):
            fetch(url, "0" * 64, target)
        assert not target.exists()
        fetch(url, digest, target)
        server.shutdown()
    assert fetch(url, digest, target).read_bytes() == b"parameters"
    target.write_bytes(b"damaged")
    with pytest.raises(CalibrationError, match="on a connected machine"):
        fetch(url, digest, target)


def test_the_authors_groups_need_their_calibration(standin):
    with pytest.raises(CalibrationError, match="load_official"):
        estimator.evaluate([1] * 600, "lb")
    with pytest.raises(InputError, match="expected 600"):
        estimator.evaluate([1] * 100, "lb", estimator.load_official(standin))


def test_score_uses_and_names_the_chosen_calibration(standin, cases):
    case = next(case for case in cases if case["bench"] == "arc")
    result = tinyboard("score", "-", "--benchmark", "arc", "--calibration", standin, "--json", stdin=str(case["y"]))
    report = json.loads(result.stdout)
    assert report["calibration"].startswith("official-format-")
    assert report["runs"][0]["benchmarks"]["arc"]["value"] == pytest.approx(case["expected"]["arc"]["gpirt"], abs=1e-4)
