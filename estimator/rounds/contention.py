"""Find out whether two served models are faster in turns than at once.

Two llama.cpp servers that each take all of a processor's cores wait for one another's threads, and an Ollama with room
for one model loads them by turns.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from estimator.rounds.model import Model
from estimator.rounds.served import ServedModel

_REQUESTS_EACH = 3
# At once must take this much longer, both as a ratio and in seconds, so that noise does not decide.
_MIN_RATIO, _MIN_SECONDS = 1.3, 0.3


def _seconds_for(models: Sequence[ServedModel], at_a_time: int) -> float:
    start = time.monotonic()
    with ThreadPoolExecutor(at_a_time) as pool:
        list(pool.map(lambda model: model.ask_briefly(_REQUESTS_EACH), models))
    return time.monotonic() - start


def slow_each_other(models: Sequence[Model]) -> bool:
    """Time a few short replies of each model in turns and at once, and return whether at once is clearly slower."""
    local = [model for model in models if isinstance(model, ServedModel) and model.may_share_hardware]
    if len(local) < 2:
        return False
    in_turns = _seconds_for(local, 1)
    return _seconds_for(local, len(local)) > max(_MIN_RATIO * in_turns, in_turns + _MIN_SECONDS)
