"""The usual headings of a table's columns, in lower-case letters and digits. Earlier ones are preferred."""

from collections.abc import Sequence

from estimator.benchmarks.benchmark import letters_and_digits

# A heading stands within this many rows of the top.
TITLE_ROWS = 20

POSITIONS = ("position", "pos")
IDS = (
    *("docid", "id", "itemid", "questionid", "qid", "problemid", "exampleid", "instanceid", "promptid", "sampleid"),
    *("taskid", "testid", "caseid", "uniqueid", "uid", "uuid", "item"),
)
# These may be a mere count of rows.
COUNTERS = ("index", "idx", "row", "no", "nr", "number", "unnamed0", "indexlevel0")
QUESTIONS = ("question", "problem")
# These may have a template around the question.
FILLED_PROMPTS = ("prompt", "input", "query")
SCORES = (
    *("score", "scores", "correct", "iscorrect", "correctness", "pass", "passed", "success", "solved", "resolved"),
    *("result", "outcome", "grade", "reward", "acc", "accuracy", "value", "y"),
)
METRICS = ("accnorm", "exactmatch", "em")
TASKS = ("benchmark", "task", "taskname", "dataset", "eval")
SUBJECTS = ("subject", "subtask", "subset", "category", "split")
MODELS = ("model", "modelname", "modelid")
# They tell one model's runs apart, or the models where no column does.
VARIANTS = ("method", "quantization", "quantisation", "quant", "checkpoint", "variant", "system", "runname", "runid")
# So do these, if they have several values.
SETTINGS = ("step", "globalstep", "temperature")
REPEATS = ("repeat", "epoch", "trial", "attempt", "rep", "repetition", "seed", "run", "sample", "sampleid", "iteration")
# Often numbers from 0 to 1, or different in every row, but neither an id nor a score on which higher is better.
OTHERS = (
    *("label", "target", "gold", "answer", "expected", "reference", "prediction", "pred", "predicted", "output"),
    *("reply", "response", "completion", "latency", "time", "seconds", "duration", "cost", "tokens", "error", "loss"),
    *("confidence", "probability", "prob", "temperature", "weight", "difficulty", "timestamp", "notes"),
    *("wrong", "incorrect", "failed", "refused", "truncated", "hallucinated", "toxic", "wer", "cer", "changed", "diff"),
)
# What a model replied: all of it, or else the answer that was taken from it.
REPLIES = (
    *("reply", "response", "rawoutput", "modeloutput", "modelresponse", "completion", "generation", "output"),
    *("prediction", "pred", "predicted", "modelanswer"),
)
# Of a file of questions to ask.
PROMPTS = (
    *("question", "questions", "prompt", "prompts", "input", "query", "messages", "conversation", "conversations"),
    *("problem", "instruction", "text", "questiontext", "q"),
)
ANSWER_LISTS = ("answers", "acceptedanswers", "references", "targets")
ANSWERS = (
    *("answer", "expected", "expectedanswer", "expectedoutput", "correctanswer", "rightanswer", "ideal", "target"),
    *("gold", "goldanswer", "reference", "referenceanswer", "groundtruth", "answerkey", *ANSWER_LISTS),
    *("idealanswer", "idealresponse", "expectedresponse", "referenceresponse", "correctresponse"),
)
# These are the answer only where none of those is there. The last may also head the first option.
LOOSE_ANSWERS = ("label", "solution", "output", "response", "completion", "correct", "pattern", "regex", "a")
_HEADINGS = {*POSITIONS, *IDS, *COUNTERS, *SCORES, *METRICS, *TASKS, *MODELS}


def is_heading(cell: str) -> bool:
    return letters_and_digits(cell[:80]) in _HEADINGS


def is_any_heading(cell: str) -> bool:
    """Return whether it heads a column of a table of scores, or of a file of questions."""
    return is_heading(cell) or letters_and_digits(cell[:80]) in (*PROMPTS, *ANSWERS)


def columns_named(heading: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the columns that have one of these names, in the order of the names."""
    bare = [letters_and_digits(cell) for cell in heading]
    return [at for name in names for at, cell in enumerate(bare) if cell == name]


def column_named(heading: Sequence[str], names: Sequence[str]) -> int | None:
    return next(iter(columns_named(heading, names)), None)
