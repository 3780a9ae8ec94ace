"""The project's top-level files, which a wheel carries inside the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
TOP = PACKAGE / "_space" if (PACKAGE / "_space").is_dir() else PACKAGE.parent
METHOD = "docs/method.md"
TOP_FILES = ("app.py", "LICENSE", "README.md", "requirements.txt", METHOD)
