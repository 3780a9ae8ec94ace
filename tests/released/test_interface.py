"""Programs written against a release keep working. `names.json` is from 597a8cb, and the other two from 9b8c36d."""

import json
from importlib import import_module
from pathlib import Path

import pytest

from tests.support.interface import public_interface

HERE = Path(__file__).parent


def still_accepts(released, today):
    """Whether every call that fitted the released parameters fits today's."""
    positional = [name for name in released if not name.startswith("*")]
    kept_order = [name.rstrip("=") for name in today[: len(positional)]] == [name.rstrip("=") for name in positional]
    kept_names = {name.strip("*=") for name in released} <= {name.strip("*=") for name in today}
    required = [{name.lstrip("*") for name in names if not name.endswith("=")} for names in (today, released)]
    return kept_order and kept_names and required[0] <= required[1]


def test_every_public_name_and_member_keeps_its_parameters():
    released, today = json.loads((HERE / "interface.json").read_bytes()), public_interface()
    assert set(released) - set(today) == set()
    assert [name for name in released if not still_accepts(released[name].split(), today[name])] == []


@pytest.mark.parametrize("today", ["b a *c=", "a b *c=", "a b=", "a b= *c= *d", "a *b= *c="])
def test_a_changed_signature_would_be_noticed(today):
    assert still_accepts(["a", "b=", "*c="], ["a=", "b=", "c=", "*d="])
    assert not still_accepts(["a", "b=", "*c="], today.split())


def test_released_import_paths_work():
    for module in (HERE / "modules.txt").read_text().split():
        import_module(module)
    names = json.loads((HERE / "names.json").read_bytes())
    lost = [
        f"{module}.{name}" for module in names for name in names[module] if not hasattr(import_module(module), name)
    ]
    assert lost == []
