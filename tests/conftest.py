import atexit
import os
import shutil
import tarfile
import tempfile

# Several test processes share the cores, where BLAS threads only wait for each other. NumPy reads this on import.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import HealthCheck, settings

from tests.support.processes import ROOT
from tests.support.standin_hub import StandInHub

# The Hub client reads its endpoint when it is imported, so the stand-in starts before any test module loads.
_HUB = StandInHub()
_SCRATCH = tempfile.mkdtemp(prefix="tinyboard-tests-")
atexit.register(shutil.rmtree, _SCRATCH, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(("HF_", "TINYBOARD_", "SPACE_", "GRADIO_"))]:
    del os.environ[_name]
os.environ |= {
    "HF_ENDPOINT": _HUB.url,
    "HF_HOME": _SCRATCH,
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "TINYBOARD_HOME": _SCRATCH,
}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYBOARD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def hub():
    _HUB.reset()
    return _HUB


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "logs").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared, with the real data and logs, is absent")
    return folder


@pytest.fixture(scope="session")
def own_suite(tmp_path_factory):
    """The files of a benchmark of 37 items and one of 250."""
    from tests.support.suites import SIZES, write_benchmark

    folder = tmp_path_factory.mktemp("suite")
    return [write_benchmark(folder, name, method="tracking") for name in SIZES]


@pytest.fixture(scope="session")
def smollm(shared):
    return shared / "logs" / "smollm2-360m"


@pytest.fixture(scope="session")
def gpt2(shared):
    return shared / "logs" / "gpt2"


@pytest.fixture
def run(capsys):
    """The command line, in this process."""
    from leaderboard.cli import main

    def call(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return call


@pytest.fixture
def verdicts(shared, tmp_path):
    """Unpack one of the shared archives of runs that once got a wrong verdict."""

    def unpack(name):
        with tarfile.open(shared / "faults" / "verdicts" / f"{name}.tar.gz") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path

    return unpack
