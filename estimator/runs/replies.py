"""Classify one generated reply as fine, empty, cut off or in the wrong format."""

import re
import zlib
from typing import Literal

from estimator.runs.samples import Exchange

Reply = Literal["fine", "empty", "reasoning", "reasoned", "unfinished", "misformatted"]

_TAGS = "think|thinking|thought|reasoning|reason|analysis"
_OPENS = re.compile(rf"[<\[◁](?:\w+:)?(?:{_TAGS})[>\]▷]|<\|begin_of_thought\|>|<\|channel\|>analysis", re.IGNORECASE)
_CLOSES = re.compile(rf"[<\[◁]/(?:\w+:)?(?:{_TAGS})[>\]▷]|<\|end_of_thought\|>|<\|channel\|>final", re.IGNORECASE)
_FINAL = re.compile(r"-?\d[\d,]*(?:\.\d+)?|\b[A-J]\b")
_ENDS_WELL = re.compile(r"""[.!?)\]}*$"'`>]\s*\Z""")
# The harness's default limit of 256 tokens gives at least this many characters.
LONG = 400
# A weak model goes round in circles until the limit. Its reply shrinks below this share when compressed.
LOOPING = 0.4


def _last_answer(text: str, is_number: bool) -> str | None:
    candidates = [word for word in _FINAL.findall(text[-300:]) if word.isalpha() != is_number]
    return re.sub(r",|\.0+$", "", candidates[-1]) if candidates else None


def _is_looping(reply: str) -> bool:
    end = reply[-600:].encode("utf-8", "replace")
    return len(zlib.compress(end)) < LOOPING * len(end)


def judge(exchange: Exchange) -> Reply:
    """Classify a reply.

    "reasoned" closed its reasoning; "unfinished" stops mid-sentence, with no tag that shows why.
    """
    reply = exchange.reply or ""
    if not reply.strip():
        return "empty"
    prompt_end = exchange.prompts[0][-40:].rstrip() if exchange.prompts else ""
    opened = _OPENS.search(reply) or any(match.end() == len(prompt_end) for match in _OPENS.finditer(prompt_end))
    closed = _CLOSES.search(reply)
    if opened and not closed:
        return "reasoning"
    if exchange.extracted is None and exchange.target:
        target = exchange.target.strip()
        is_number = not target[-1:].isalpha()
        if (answer := _last_answer(reply, is_number)) and answer == _last_answer(target, is_number):
            return "misformatted"
    if closed:
        return "reasoned"
    unfinished = len(reply) > LONG and not _ENDS_WELL.search(reply[-20:]) and "####" not in reply[-40:]
    return "unfinished" if unfinished and not _is_looping(reply) else "fine"
