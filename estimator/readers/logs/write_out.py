"""Rows of harness 0.3's `--write_out`. They hold no document, and `doc_id` counts after a shuffle.

So an item is known by the end of its prompts, each of which is the examples, the question and one option in one text.
"""

import os
import re
from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

from estimator.answers.samples import Exchange, Sample
from estimator.benchmarks.items import gist
from estimator.readers.logs.values import first, number, whole_number

_LETTERED = re.compile(r"\n[A-D]\. ")


def handles(row: Mapping[str, Any]) -> bool:
    return "prompt_0" in row and "doc" not in row


def _numbered(row: Mapping[str, Any], name: str) -> list[Any]:
    return [row[key] for key in takewhile(row.__contains__, (f"{name}_{at}" for at in count()))]


def _gist(prompts: list[str]) -> str:
    """Hash the same texts that `gist_of` takes from a document."""
    asked, answer, ending = prompts[0].rpartition("\nAnswer:")
    if answer and ending.strip() == "A" and _LETTERED.search(asked):
        block = re.split(r"\nAnswer: [A-D]\n\n|\A[^\n]*\n\n", asked)[-1]
        return gist(_LETTERED.split(block.removeprefix("Question: ").replace("\nChoices:\n", "\n")))
    if answer and "Question: " in asked:
        options = [prompt[len(asked + answer) :] for prompt in prompts] if len(prompts) > 1 else []
        return gist([asked.rpartition("Question: ")[2], *options])
    if "\nQ: " in prompts[0]:
        return gist([prompts[0].rpartition("\nQ: ")[2].partition("\nA:")[0]])
    last = prompts[0].rpartition("\n\n")[2]
    # Four endings follow a context under its activity's name; two options fill a blank.
    return gist([last.partition(": ")[2] if len(prompts) > 2 else last])


def sample(line: int, row: Mapping[str, Any]) -> Sample:
    prompts = [str(prompt) for prompt in _numbered(row, "prompt")] or [""]
    # This release calls GSM8K's metric acc, and logs both of TruthfulQA's.
    renamed = {"acc": row["mc2"]} if "mc2" in row else {"exact_match": row.get("acc")} if len(prompts) == 1 else {}
    return Sample(line, whole_number(row.get("doc_id")), None, None, {**row, **renamed}, exchange, _gist(prompts))


def exchange(row: Mapping[str, Any]) -> Exchange:
    prompts, responses = list(map(str, _numbered(row, "prompt"))), list(map(first, _numbered(row, "logit")))
    if len(prompts) == 1:
        reply = responses[0] if responses and isinstance(responses[0], str) else None
        answer = re.search(r"#### (\S+)", reply or "")
        extracted, target = answer and answer[1], str(row.get("truth"))
        return Exchange(tuple(prompts), reply=reply, extracted=extracted, target=target, is_filtered=True)
    values = [value for response in responses if (value := number(response)) is not None]
    right = whole_number(row.get("truth"))
    shared = len(os.path.commonprefix(prompts).rpartition(" ")[0])
    return Exchange(
        prompts=tuple(prompt[:shared] for prompt in prompts),
        endings=tuple(prompt[shared:] for prompt in prompts),
        likelihoods=tuple(values) if len(values) == len(prompts) else (),
        right=() if right is None or right >= len(values) else (right,),
    )
