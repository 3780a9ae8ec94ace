"""What a run's setup keeps of a table's column of questions."""

import heapq
import zlib
from collections.abc import Mapping

QUESTIONS_CHECKSUM, QUESTIONS_SAMPLE = "questions", "some_questions"
SAMPLE_SIZE, MIN_SHARED = 8, 3


def question_checksums(marks: Mapping[str, int], are_prompts: bool) -> dict[str, str]:
    """Return a checksum of all ids with their questions' marks, and the marks of a few ids that other tables pick too.

    Prompts get no sample, since two runs may word the same questions in two ways.
    """
    if are_prompts and 2 * len(set(marks.values())) <= len(marks):  # the name of a prompt, such as "v2"
        return {}
    by_id = {zlib.crc32(name.encode(errors="replace")): mark for name, mark in marks.items()}
    sample = "-".join(f"{key:x}.{by_id[key] % 2**16:x}" for key in heapq.nsmallest(SAMPLE_SIZE, by_id))
    total = sum(zlib.crc32(b"%d:%d" % pair) for pair in by_id.items())
    return {QUESTIONS_CHECKSUM: f"{total:x}"} | ({} if are_prompts else {QUESTIONS_SAMPLE: sample})


def are_other_questions(setup: Mapping[str, str], other: Mapping[str, str]) -> bool:
    """Return whether two tables have other questions under all the sampled ids that they share."""
    one, two = (
        dict(pair.partition(".")[::2] for pair in each.get(QUESTIONS_SAMPLE, "").split("-")) for each in (setup, other)
    )
    shared = one.keys() & two.keys()
    return len(shared) >= MIN_SHARED and all(one[key] != two[key] for key in shared)
