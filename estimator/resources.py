"""Where the project's data and the user's files live."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries data/ inside the package; a checkout or a Space has it beside the package.
DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent / "data"


# No write takes this long, so a draft of this age is a killed process's.
DRAFT_SECONDS = 600


def home() -> Path:
    """Return the folder of the local store, the Hub mirror and caches."""
    if chosen := os.environ.get("TINYBOARD_HOME"):
        return Path(chosen).expanduser()
    try:
        import platformdirs
    except ModuleNotFoundError:  # an install for scoring alone, which keeps only caches
        return Path.home() / ".cache" / "tinyboard"
    return platformdirs.user_data_path("tinyboard", appauthor=False)


def sweep_draft(path: Path) -> None:
    """Delete the file if it is the draft of a write that never ended."""
    with suppress(OSError):
        if path.match(".*.tmp") and path.stat().st_mtime < time.time() - DRAFT_SECONDS:
            path.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Write so that a crash leaves either the whole file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(0o644)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the rename is durable only once its folder is
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
