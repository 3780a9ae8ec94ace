"""The healthy chat run, with its replies edited and graded again."""

import json
import re
import tarfile

from tests.support.logs import rows_of, write_rows

_FILTERS = {
    "flexible-extract": lambda text: ["".join(pair) for pair in re.findall(r"(-?[$0-9.,]{2,})|(-?[0-9]+)", text)][-1:],
    "strict-match": lambda text: re.findall(r"#### (-?[0-9.,]+)", text)[:1],
    "custom-extract": lambda text: re.findall(r"answer is \(?([A-J])\)?", text)[:1],
}


def reply_of(row):
    return row["resps"][0][0]


def truth_of(row):
    return row["target"].rpartition("#### ")[2].replace(",", "")


def with_reply(row, text):
    """GSM8K and MMLU-Pro are graded as the harness does it. IFEval keeps its score."""
    if row["filter"] not in _FILTERS:
        return row | {"resps": [[text]], "filtered_resps": [text]}
    (extracted,) = _FILTERS[row["filter"]](text) or ["[invalid]"]
    is_right = re.sub(r"[,$]|\.$", "", extracted) == truth_of(row)
    return row | {"resps": [[text]], "filtered_resps": [extracted], "exact_match": float(is_right)}


def unpack_healthy(shared, folder):
    with tarfile.open(shared / "faults" / "chat" / "healthy_chat.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return next(folder.rglob("results*")).parent


def copy_run(source, folder, task="", reply=None, row=None, results=None, day="26"):
    """Copy the logs whose name holds `task`. `reply(row)` gives a new text or None; `row` and `results` edit those."""
    for path in (path for path in source.glob("samples_*") if task in path.name):
        rows = [with_reply(old, new) if reply and (new := reply(old)) is not None else old for old in rows_of(path)]
        write_rows(folder / path.name.replace("12-26", f"12-{day}"), map(row or dict, rows))
    path = next(source.glob("results*"))
    content = json.loads(path.read_bytes())
    (results or dict)(content)
    (folder / path.name.replace("12-26", f"12-{day}")).write_text(json.dumps(content))
    return folder
