"""How the harness was called, in a form that may be public."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Invocation:
    """The arguments of `lm_eval` that decide a benchmark's answers. It is never stored."""

    arguments: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    """The words in `arguments` that stand for something private, or for something that the logs do not tell."""
    tasks: tuple[str, ...] = ()
    uses_plugin: bool = False
    """Whether the tasks are among those that `tinyboard tasks` gives."""

    def with_flag(self, flag: str, value: object) -> "Invocation":
        return replace(self, arguments=(*self.arguments, flag, str(value)))

    def with_unknown(self, flag: str) -> "Invocation":
        placeholder = flag.removeprefix("--").upper()
        return replace(self.with_flag(flag, placeholder), placeholders=(*self.placeholders, placeholder))


WITHOUT_RESULTS_FILE = Invocation(("--model", "BACKEND", "--model_args", "MODEL_ARGS"), ("BACKEND", "MODEL_ARGS"))
