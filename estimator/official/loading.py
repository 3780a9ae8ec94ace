"""Fetch, unpickle and check the authors' parameter file."""

import hashlib
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from estimator.errors import CalibrationError
from estimator.official.scoring import ITEMS, Group, Indices, Items, OfficialCalibration, Scenario
from estimator.parameters.curves import Array
from estimator.resources import home, write_atomically

URL = (
    "https://raw.githubusercontent.com/felipemaiapolo/tinyBenchmarks/"
    "74577e0bd1921dd2adf489d3487a6e1ccbb08b82/tinyBenchmarks/tinyBenchmarks.pkl"
)
SHA256 = "c3b6e426dfe7b100fe6d0ee960398e10a8763254bcead3be80cc6bc15abca284"
MAX_BYTES = 64 * 1024**2
GROUPS = ("lb", "mmlu", "alpaca", "helm_lite")


def _numeric_dtype(*arguments: Any) -> np.dtype[Any]:
    dtype = np.dtype(*arguments)
    if dtype.kind not in "biufU":  # an array of objects could be made to point at any memory
        raise pickle.UnpicklingError(f"it holds an array of {dtype}")
    return dtype


_ARRAY_TYPE = object()  # stands in for numpy.ndarray, so that the file can name the class but not call it
_ALLOWED = {
    ("numpy", "ndarray"): _ARRAY_TYPE,
    ("numpy", "dtype"): _numeric_dtype,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: np.frombuffer(data, dtype)[0],
    ("numpy.core.numeric", "_frombuffer"): lambda data, dtype, shape, order: np.frombuffer(data, dtype).reshape(
        shape, order=order
    ),
    ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),
    ("collections", "OrderedDict"): dict,
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        try:
            return _ALLOWED[module.replace("numpy._core", "numpy.core"), name]
        except KeyError:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only arrays are allowed") from None


def _numbers(value: Any, what: str) -> Array:
    numbers = np.asarray(value, dtype=float)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{what} holds values that are not finite")
    return numbers


def _indices(value: Any, count: int, what: str) -> Indices:
    indices = np.asarray(value)
    if indices.ndim != 1 or indices.dtype.kind not in "iu" or not ((indices >= 0) & (indices < count)).all():
        raise ValueError(f"{what} is not a list of item numbers below {count}")
    return indices.astype(np.intp)


def _group(content: Any) -> Group:
    a, b = (_numbers(content["irt_parameters"][name], name) for name in "AB")
    if a.ndim != 3 or len(a) != 1 or a.shape != b.shape:
        raise ValueError(f"A and B have the shapes {a.shape} and {b.shape}, not both 1 × D × items")
    items, count = Items(a[0], b[0]), a.shape[2]
    seen = _indices(content["seen_examples"], count, "seen_examples")
    if len(seen) != ITEMS * len(content["scenarios_position"]):
        raise ValueError(f"seen_examples has {len(seen)} entries, not {ITEMS} per scenario")
    scenarios = {}
    for anchors, (name, positions) in zip(seen.reshape(-1, ITEMS), content["scenarios_position"].items(), strict=True):
        members = _indices(positions, count, f"scenarios_position of {name}")
        weights = _numbers(content["examples_weights"][name], f"examples_weights of {name}")
        blend = float(content["optimal_lambdas"][name])
        if weights.shape != (ITEMS,) or not np.isin(anchors, members).all() or not 0 <= blend <= 1:
            raise ValueError(f"{name} needs {ITEMS} seen items of its own, {ITEMS} weights and a λ from 0 to 1")
        balance, parts = np.ones(count), content["subscenarios_position"][name]
        for part in parts.values():
            balance[_indices(part, count, f"subscenarios_position of {name}")] = len(members) / (len(parts) * len(part))
        unseen = members[~np.isin(members, anchors)]
        scenarios[name] = Scenario(
            anchors, weights, balance[anchors], items.select(unseen), balance[unseen], len(members), blend
        )
    return Group(items, scenarios)


def fetch(url: str, sha256: str, target: Path) -> Path:
    """Download a file unless `target` already has the right hash."""
    import http.client
    import urllib.request

    if target.is_file() and hashlib.sha256(target.read_bytes()).hexdigest() == sha256:
        return target
    remedy = f"Fetch {url} on a connected machine, then save it as {target} or pass its path."
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read(MAX_BYTES)
        if hashlib.sha256(content).hexdigest() != sha256:
            raise CalibrationError(f"The downloaded parameter file does not have the pinned SHA-256 hash. {remedy}")
        write_atomically(target, content)
    except (OSError, http.client.HTTPException) as error:
        raise CalibrationError(f"The authors' parameter file could not be downloaded ({error}). {remedy}") from error
    return target


def load_official(path: str | Path | None = None) -> OfficialCalibration:
    """Read the tinyBenchmarks authors' parameters. The file is a pickle; only arrays and containers are let in.

    Args:
        path: Their `tinyBenchmarks.pkl`. Without it, the pinned file is downloaded once into the cache.

    Returns:
        The calibration, for any function that takes one.

    Raises:
        CalibrationError: The file cannot be fetched or read, or is not theirs.

    Examples:
        >>> load_official("absent.pkl")
        Traceback (most recent call last):
        estimator.errors.CalibrationError: absent.pkl: cannot be read (No such file or directory). Check the path.
    """
    path = fetch(URL, SHA256, home() / "cache" / "tinyBenchmarks.pkl") if path is None else Path(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES)
    except OSError as error:
        raise CalibrationError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    place = "the file"
    try:
        loaded = _DataUnpickler(io.BytesIO(content)).load()
        groups = {}
        for name in (name for name in GROUPS if name in loaded):
            place = f"group {name!r}"
            groups[name] = _group(loaded[name])
        if not groups:
            raise ValueError(f"it has none of the groups {', '.join(GROUPS)}")
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise CalibrationError(
            f"{path}: not the authors' parameter file; in {place}, {cause}. Get it again from {URL}"
        ) from error
    digest = hashlib.sha256(content).hexdigest()
    return OfficialCalibration("official" if digest == SHA256 else f"official-format-{digest[:8]}", groups)
