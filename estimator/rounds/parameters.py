"""A request's parameters: from a task's generation settings, and around what a server refuses."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from estimator.answers import protocol
from estimator.rounds.server import RequestError

# A server may apply the penalties of a model's own files unless a request sets them. The last two are one penalty.
NEUTRAL_PENALTIES = {"frequency_penalty": 0, "presence_penalty": 0, "repetition_penalty": 1, "repeat_penalty": 1}
MAX_STOP_STRINGS = 4
_WINDOW = re.compile(
    r"(?:context (?:size|length|window|limit)|max_model_len|max_total_tokens|max_new_tokens\W+must be <=)"
    r"\D{0,24}(\d{3,})",
    re.IGNORECASE,
)
_REPLY_CAP = re.compile(
    r"(?:at most|less than or equal to|<=|\[1,|model limit of|\d >|\(inclusive\) to)\W{1,2}(\d{3,})( \(exclusive)?"
)
_LEAST_LIMIT = re.compile(r"(?:>=|at least|greater than or equal to|minimum (?:value )?(?:of|is))\W{1,2}(\d{1,3})\b")
_OTHER_LIMIT_NAME = re.compile("max_completion_tokens|unsupported|not support", re.IGNORECASE)
_LIMIT_NAMES = r"max_\w*tokens|maxOutputTokens|(?:completion|output) tokens"


def stop_strings(settings: Mapping[str, Any]) -> list[str]:
    given = (settings.get(name) or () for name in ("until", "stop"))
    return [stop for stops in given for stop in ([stops] if isinstance(stops, str) else stops) if stop]


def _names(error: RequestError, parameter: str) -> bool:
    """Return whether a refusal is about this parameter, by the field for that or else by its text."""
    field = re.search(r'"param": ?"(max_\w+|temperature|seed|stop|\w+_penalty)"', error.detail)
    return bool(re.search(rf"(?<![a-z_])(?:{parameter})(?![a-z])", field[1] if field else error.detail, re.IGNORECASE))


def is_named_in(error: RequestError, parameters: Iterable[str]) -> str | None:
    return next((name for name in parameters if _names(error, re.escape(name))), None)


def window_in(error: RequestError) -> int | None:
    return int(match[1]) if (match := _WINDOW.search(error.detail)) else None


def reply_cap_in(error: RequestError) -> int | None:
    match = _REPLY_CAP.search(error.detail)
    return int(match[1]) - bool(match[2]) if match and _names(error, _LIMIT_NAMES) else None


def _forces_temperature(error: RequestError, sent: Mapping[str, Any]) -> bool:
    """Return whether a refusal allows only the server's own temperature, and is not about the user's choices."""
    is_out_of_range = sent.get("temperature") and re.search("range|between|less than|<=|maximum", error.detail)
    is_clash = is_named_in(error, sent.keys() & {"top_p", "top_k", "min_p"})
    return "temperature" in sent and _names(error, "temperature") and not (is_out_of_range or is_clash)


class Parameters:
    """What one server is sent. It starts as the harness would have it, with neutral penalties."""

    def __init__(self, seed: int, default_limit: int) -> None:
        self._seed, self._default_limit = seed, default_limit
        self._limit_name, self._least_limit = "max_tokens", 0
        self._penalties: dict[str, float] = dict(NEUTRAL_PENALTIES)
        self.sends_stops = True
        """Whether they go to the server, which would end a model's reasoning at one too."""
        self.forced: dict[str, Any] = {}
        """What is sent whatever a task says, with None for a parameter that is left out."""

    def of(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters for a task's generation settings."""
        own = {name: x for name, x in settings.items() if name not in ("until", "do_sample", *protocol.TOKEN_LIMITS)}
        limit = max(protocol.token_limit(settings) or self._default_limit, self._least_limit)
        repetition = own.get("repetition_penalty") or own.get("repeat_penalty")
        penalties = {name: neutral and (repetition or neutral) for name, neutral in self._penalties.items()}
        usual = {self._limit_name: limit, "temperature": 0, "seed": self._seed, **penalties}
        stops = {"stop": (self.sends_stops and stop_strings(settings)[:MAX_STOP_STRINGS]) or None}
        return {name: value for name, value in (usual | own | stops | self.forced).items() if value is not None}

    def as_sent(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return generation settings as a log should have them. Stop strings stay, since replies are cut at them."""
        changed = {"temperature": self.forced["temperature"]} if "temperature" in self.forced else {}
        logged = {name: value for name, value in settings.items() if name != "seed" or name not in self.forced}
        if (protocol.token_limit(settings) or self._default_limit) < self._least_limit:
            changed |= {name: self._least_limit for name in protocol.TOKEN_LIMITS if name in settings}
        return logged | changed

    @property
    def changes(self) -> list[str]:
        """How the parameters differ from the harness's, in words. Nothing is lost with a neutral penalty."""
        temperature = "no temperature" if self.forced.get("temperature") is None else "temperature 1"
        changes = {
            "max_completion_tokens for max_tokens": self._limit_name != "max_tokens",
            f"a limit of at least {self._least_limit} tokens": self._least_limit,
            f"{temperature} (so its answers count as sampled)": "temperature" in self.forced,
            "no seed": "seed" in self.forced,
            "no stop strings (replies are cut at them afterwards)": "stop" in self.forced,
        }
        return [change for change, applies in changes.items() if applies]

    def adapt(self, error: RequestError, sent: Mapping[str, Any]) -> bool:
        """Give way on the least that the refusal of these parameters asks for. Return False if nothing is left to.

        Some servers repeat the whole request in a refusal, so the temperature, which changes answers, comes last.
        """
        if error.status in (None, 404, 429) or error.is_unauthorised:
            return False
        least = _LEAST_LIMIT.search(error.detail)
        if refused := [name for name in self._penalties if _names(error, name)]:
            self._penalties = {name: value for name, value in self._penalties.items() if name not in refused}
        elif refused := [name for name in ("seed", "stop") if name in sent and _names(error, rf"(?:\w+_)?{name}")]:
            self.forced |= dict.fromkeys(refused)
        elif least and int(least[1]) > sent[self._limit_name] and _names(error, _LIMIT_NAMES):
            self._least_limit = int(least[1])
        elif "max_tokens" in sent and _names(error, "max_tokens") and _OTHER_LIMIT_NAME.search(error.detail):
            self._limit_name = "max_completion_tokens"
        elif _forces_temperature(error, sent):
            self.forced["temperature"] = None if sent["temperature"] == 1 else 1
        elif self._penalties and error.status in (400, 422):  # it names nothing, and these are the least usual
            self._penalties = {}
        else:
            return False
        return True
