"""Say what a file seems to be, if it is of a kind that is not read, and what to do."""

from collections.abc import Collection

from estimator.readers.files.limits import IrrelevantError

_SAVE = "Save the item scores as CSV, .xlsx, Parquet or JSON Lines."
_GIVE = "Give a harness log, or a table with an id and a score for each item."
_UNPACK = "Unpack it, or pack it as .zip or .gz."
_BY_START = {
    b"\xd0\xcf\x11\xe0": (
        "an old .xls workbook, or one with a password",
        "Save it as .xlsx or CSV, without a password.",
    ),
    b"SQLite format": ("an SQLite database", _SAVE),
    (b"ARROW1", b"\xff\xff\xff\xff", b"FEA1"): ("an Arrow or Feather table", _SAVE),
    b"\x89HDF": ("an HDF5 file", _SAVE),
    b"\x80": ("a pickle, and pickles never are opened", _SAVE),
    b"%PDF-": ("a PDF document", _GIVE),
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8"): ("an image", _GIVE),
    b"GGUF": ("a model's weights", "Evaluate the model with `tinyboard run`."),
    (b"\x28\xb5\x2f\xfd", b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!"): (
        "packed with zstd, bzip2, xz, 7z or RAR",
        _UNPACK,
    ),
    (b"<!DOCTYPE html", b"<!doctype html", b"<html", b"<?xml"): ("a web page or XML", _GIVE),
    b"version https://git-lfs": ("a Git LFS pointer", "Fetch the file itself with `git lfs pull`."),
}
_BY_MEMBER = {
    "content.xml": ("an OpenDocument file", "Save it as .xlsx or CSV."),
    "xl/workbook.bin": ("a binary .xlsb workbook", "Save it as .xlsx or CSV."),
    "Index/Document.iwa": ("a Numbers document", "Export it as .xlsx or CSV."),
    "[Content_Types].xml": ("a Word or PowerPoint document", _GIVE),
}


def _refusal(where: object, kind: str, remedy: str) -> IrrelevantError:
    return IrrelevantError(f"{where}: it seems to be {kind}. {remedy}")


def refusal_of(head: bytes, where: str) -> IrrelevantError | None:
    """Return the refusal of a file that starts so, unless it may be text with scores."""
    known = (words for start, words in _BY_START.items() if head.startswith(start))  # type: ignore[arg-type]
    # A broken model's replies may hold a few NUL bytes.
    is_binary = head.startswith(b"\0") or head.count(b"\0") > 1 + len(head) / 1000
    words = next(known, ("a binary file of a kind that is not read", _SAVE) if is_binary else None)
    return _refusal(where, *words) if words else None


def refusal_of_zip(members: Collection[str], where: object) -> IrrelevantError | None:
    """Return the refusal of a zip file that is one document."""
    return next((_refusal(where, *words) for member, words in _BY_MEMBER.items() if member in members), None)
