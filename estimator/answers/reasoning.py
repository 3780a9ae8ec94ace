"""The markers with which model families open and close their reasoning."""

import re

_TAGS = r"(?:\w+:)?(?:think|thinking|thought|reasoning|reason|analysis|scratchpad)"
_OPENINGS = (
    rf"[<◁]\|?{_TAGS}\|?[>▷]",  # DeepSeek, Qwen, GLM, Phi, EXAONE, Seed, Kimi
    r"\[THINK\]",  # Magistral
    r"<\|(?:begin_of_thought|start_thinking|inner_prefix)\|>",  # OpenThinker, Command, Apertus
    r"<\|channel\|?>(?:analysis|thought)|<unused94>",  # gpt-oss, Gemma
    r"\A\s*(?-i:analysis(?=[A-Z]))",  # gpt-oss, with its special tokens dropped
    r"\A\s*(?:Here (?:is my thought process|are my reasoning steps):|Thinking\.\.\.\n)",  # Granite, Apriel, Ollama
)
_CLOSINGS = (
    rf"[<\[◁]\|?/{_TAGS}\|?[>\]▷]",
    r"<\|(?:end_of_thought|end_thinking|inner_suffix)\|>",
    r"<\|channel\|>final(?:<\|message\|>)?|<channel\|>|<unused95>",
    r"assistantfinal",
    r"(?<=\S)\s{1,4}Here is my response:|\[BEGIN FINAL RESPONSE\]|\.\.\.done thinking\.",
)
_OPENS, _CLOSES = (re.compile("|".join(markers), re.IGNORECASE) for markers in (_OPENINGS, _CLOSINGS))
_START = 200


def is_opened_in(reply: str) -> bool:
    return bool(_OPENS.search(reply[:_START]))


def is_opened_by(prompt: str) -> bool:
    """Return whether a chat template ends the prompt by opening the reasoning."""
    end = prompt[-40:].rstrip()
    return any(match.end() == len(end) for match in _OPENS.finditer(end))


def closing_marker(reply: str) -> str | None:
    """Return the marker that ends the reply's reasoning, as the reply writes it."""
    markers = _CLOSES.findall(reply)
    return markers[-1].strip() if markers else None


def after_reasoning(reply: str) -> str | None:
    """Return what follows the reasoning, or None if the reply closes none."""
    ends = [match.end() for match in _CLOSES.finditer(reply)]
    return reply[ends[-1] :] if ends else None
