"""The dataset card. Its header tells `datasets.load_dataset` the files and the columns."""

import re
from typing import Any

import yaml

from leaderboard.records.schema import StoredSubmission

_TYPES = {"integer": "int64", "number": "float64", "string": "string", "boolean": "bool"}
_HEADER = re.compile(rb"---\r?\n(.*?\n)---\r?\n", re.DOTALL)
_TEXT = """
# Submissions to a tinyboard leaderboard

Each row is one model's scores on the few items of each benchmark in a suite, such as
[tinyBenchmarks](https://arxiv.org/abs/2402.14992), in the items' canonical order, or on the items of any other task.
Results are self-reported. Estimates of the full scores are not stored: the app derives them.

```python
from datasets import load_dataset

submissions = load_dataset("{repo}", split="train")
```

The table includes withdrawn submissions, which the records under `withdrawals/` name by `id`, and amended ones, which
a later row names under `replaces`. An amendment's `account` is who made it, which may be an admin.
A row has no value in the columns that came with a later format. `deeper` holds the answers beyond the tiny items,
and all those to a task that has none.
The app writes these files and merges small ones. It skips a record that was edited.
"""


def _feature(schema: dict[str, Any], definitions: dict[str, Any]) -> Any:
    """Describe a JSON schema as a feature for `datasets`: a type's name, or an object's fields."""
    schema = next((choice for choice in schema.get("anyOf", [schema]) if choice.get("type") != "null"), schema)
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    if "properties" in schema:
        fields = ((name, _feature(field_schema, definitions)) for name, field_schema in schema["properties"].items())
        keys: dict[type, str] = {list: "struct", str: "dtype"}
        return [
            {"name": name, **(kind if isinstance(kind, dict) else {keys[type(kind)]: kind})} for name, kind in fields
        ]
    if schema["type"] == "array":
        return {"list": _feature(schema["items"], definitions)}
    return "timestamp[s]" if schema.get("format") == "date-time" else _TYPES[schema["type"]]


def _features() -> list[dict[str, Any]]:
    schema = StoredSubmission.model_json_schema()
    return _feature(schema, schema["$defs"])


def _names(features: list[dict[str, Any]]) -> set[str]:
    """Return the columns' names, and those of the fields in their lists."""
    nested = (
        f"{feature['name']}.{field['name']}"
        for feature in features
        if isinstance(feature.get("list"), list)
        for field in feature["list"]
    )
    return {feature["name"] for feature in features}.union(nested)


def _card(header: dict[str, Any], text: bytes) -> bytes:
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n".encode() + text


def dataset_card(repo: str) -> bytes:
    header = {
        "pretty_name": "tinyboard submissions",
        "tags": ["leaderboard", "tinybenchmarks"],
        "configs": [{"config_name": "default", "data_files": [{"split": "train", "path": "submissions/*/*.json*"}]}],
        "dataset_info": {"features": _features()},
    }
    return _card(header, _TEXT.format(repo=repo).encode())


def updated_card(card: bytes) -> bytes | None:
    """Return the card with today's columns, and all else as its owner left it.

    None if it lacks none, or is not ours.
    """
    try:
        match = _HEADER.match(card)
        header = yaml.safe_load(match[1]) if match else {}
        named = _names(header["dataset_info"]["features"])
    except (yaml.YAMLError, LookupError, TypeError):
        return None
    if not match or named >= _names(_features()):
        return None
    header["dataset_info"]["features"] = _features()
    return _card(header, card[match.end() :])
