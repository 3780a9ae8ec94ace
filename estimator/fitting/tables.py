"""Read a table of many models' results, as users save it."""

import gzip
import io
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.parameters.curves import Array
from estimator.readers.files.streams import decode
from estimator.readers.vectors import cells
from estimator.readers.vectors.grids import separator_of

_LOOKED_AT = 30


def _text(path: Path) -> str:
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        return pd.read_excel(io.BytesIO(content), header=None, dtype=str).to_csv(header=False, index=False, sep="\t")
    return decode(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)


def read_cells(path: Path) -> pd.DataFrame:
    """Text cells under their headings, indexed by line. Titles, empty rows and empty columns are dropped."""
    try:
        lines = re.split(r"\r\n|\r|\n", _text(path).rstrip("\x1a"))
        filled = [line for line in lines if line.strip()][:_LOOKED_AT]
        separator = separator_of([line[:2000] for line in filled] or [""]) or " "
        width = Counter(line.count(separator) for line in filled).most_common(1)[0][0] if filled else 0
        # The heading is the first line with about as many filled cells as the rows have.
        start = next(at for at, line in enumerate(lines) if 2 * sum(map(bool, line.split(separator))) > width + 1)
        text = io.StringIO("\n".join(lines[start:]))
        options = {"header": None, "dtype": object, "na_filter": False, "skip_blank_lines": False}
        grid = pd.read_csv(text, sep=separator, skipinitialspace=True, **options).to_numpy()  # type: ignore[call-overload]
    except (OSError, EOFError, ValueError, StopIteration) as error:
        cause = getattr(error, "strerror", None) or str(error).strip() or "it is empty"
        raise InputError(f"{path}: cannot be read as a table ({cause}). Check the path, and save it as CSV.") from error
    is_filled = grid != ""
    rows = is_filled[:, 1:].any(axis=1) & (grid != grid[0]).any(axis=1)
    columns = is_filled.any(axis=0)
    heading = [str(cell).strip() for cell in grid[0, columns]]
    return pd.DataFrame(grid[rows][:, columns], np.flatnonzero(rows) + start + 1, heading, dtype=object)


def named(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    """The columns of these names, in any letter case."""
    places = {str(name).lower(): at for at, name in enumerate(table.columns)}
    if absent := [name for name in names if name.lower() not in places]:
        raise InputError(f"{path}: the column {absent[0]!r} is missing. See docs/method.md for the format.")
    return table.iloc[:, [places[name.lower()] for name in names]].set_axis(names, axis=1)


def fractions(table: pd.DataFrame, path: Path) -> Array:
    """Every cell as a number from 0 to 1; NaN for an empty one."""
    codes, texts = pd.factorize(table.to_numpy().ravel())
    values = [cells.value_of(str(text).strip()) for text in texts]
    for code, value in enumerate(values):
        if value is None or value < 0 or value > 1.0001:
            row, column = divmod(int(np.argmax(codes == code)), table.shape[1])
            raise InputError(
                f"{path}, line {table.index[row]}: {excerpt(texts[code])} under {excerpt(table.columns[column])} is "
                "not a fraction between 0 and 1. Write 1 for right, 0 for wrong, and nothing for unknown."
            )
    return np.array(values, dtype=float).clip(0, 1)[codes].reshape(table.shape)
