"""A question file as people save it, and the prompts that it gives."""

import datetime
import gzip
import json

import openpyxl
import pandas as pd
import pytest

from estimator import InputError
from estimator.question_files.table import MAX_QUESTIONS
from estimator.rounds.choosing import choose_questions

ROWS = [
    {"id": "a", "question": 'Is "x; y", or z|w, {right}?', "answer": "yes", "category": "Logic"},
    {"id": "b", "question": "Two lines:\nwhat is größer?", "answer": "7", "category": "Sums & more"},
    {"id": "c", "question": "And {{ 1 + 1 }}?", "answer": "no", "category": "logic."},
]
FRAME = pd.DataFrame(ROWS)
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Who's there?"}]
SAVED = {
    "semicolons.csv": lambda path: FRAME.to_csv(path, sep=";", index=False, encoding="utf-8-sig"),
    "tabs.txt": lambda path: FRAME.to_csv(path, sep="\t", index=False, encoding="utf-16", lineterminator="\r\n"),
    "index.csv": lambda path: FRAME.to_csv(path),
    "titled.csv": lambda path: path.write_text(f"Our questions, answers\n\n{FRAME.to_csv(index=False)},,,\n", "utf-8"),
    "sorted.csv": lambda path: FRAME.iloc[::-1, ::-1].to_csv(path, index=False),
    "named.csv": lambda path: FRAME.set_axis(["ID", "Prompt", "Expected answer", "Topic"], axis=1).to_csv(path),
    "noted.csv": lambda path: FRAME.drop(columns="id").assign(notes="see me", output="old reply").to_csv(path),
    "packed.csv.gz": lambda path: path.write_bytes(gzip.compress(FRAME.to_csv().encode())),
    "book.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "table.parquet": FRAME.to_parquet,
    "lines.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "list.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
}


@pytest.fixture
def own(tmp_path):
    def read(rows, template=None, grader="exact", name="support.csv"):
        path = tmp_path / name
        if isinstance(rows, bytes):
            path.write_bytes(rows)
        elif name.endswith(".jsonl"):
            path.write_text("\n".join(map(json.dumps, rows)))
        else:
            pd.DataFrame(rows).to_csv(path, index=False)
        return choose_questions(path, grader, template).own

    return read


def prompts(questions):
    return sorted(prompt for of_task in questions.prompts.values() for prompt in of_task)


@pytest.mark.parametrize("name", SAVED)
def test_the_same_questions_are_the_same_task_however_they_are_saved(own, tmp_path, name):
    SAVED[name](path := tmp_path / f"support.{name.partition('.')[2]}")
    saved, clean = choose_questions(path, "exact", None).own, own(ROWS)
    assert saved.task == clean.task and saved.task.parts == {"support_logic": 2, "support_sums_more": 1}
    assert prompts(saved) == sorted(row["question"] for row in ROWS)


def test_an_answer_is_read_as_its_author_sees_it(tmp_path):
    cells = {
        "25%": (0.25, "0%"),
        "12.5%": (0.125, "0%"),
        "00123": (123, "00000"),
        "0.33": (1 / 3, "0.00"),
        "19.90": (19.9, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)'),
        "9:30": (datetime.time(9, 30), "h:mm"),
        "1:05 PM": (datetime.time(13, 5), "h:mm AM/PM"),
        "2024-03-15": (datetime.date(2024, 3, 15), "dd/mm/yyyy"),
        "True": (True, "General"),
    }
    book = openpyxl.Workbook()
    book.active.append(["question", "answer"])
    for shown, (value, form) in cells.items():
        book.active.append([shown, value])
        book.active.cell(book.active.max_row, 2).number_format = form
    book.save(tmp_path / "own.xlsx")
    pd.DataFrame({"question": ["19.99"], "answer": [19.99]}).astype({"answer": "f4"}).to_parquet(
        tmp_path / "own.parquet"
    )
    for name, answers in (("own.xlsx", cells), ("own.parquet", ["19.99"])):
        questions = choose_questions(tmp_path / name, "exact", None).own.file.questions
        assert [question.answers[0] for question in questions] == list(answers)


def test_a_markdown_table_with_amounts_as_options_and_an_old_response(own):
    table = b"| question | options | ideal response | response |\n|---|:--|--:|---|\n| Cost? | 1,000, 2,000 | B | A |\n"
    (question,) = own(table, grader="choice").file.questions
    assert (question.options, question.answers) == (("1,000", "2,000"), ("B",))


@pytest.mark.parametrize("change", [{"answer": "maybe"}, {"question": "Other?"}, {"category": "Sums & more"}])
def test_one_other_cell_makes_another_task(own, change):
    assert own([ROWS[0] | change, *ROWS[1:]]).task != own(ROWS).task


def test_one_question_about_different_texts_is_told_apart_by_those(own):
    first, second = (
        own([{"question": "Is it kind?", "review": text, "answer": "yes"} for text in pair]) for pair in ("ab", "cd")
    )
    assert first.task != second.task


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ("{Context}: {question}", "{answer} {{context}} \\1 {% raise %}: Why {context}?"),
        ("{{ context }}\\n{{question}}", "{answer} {{context}} \\1 {% raise %}\nWhy {context}?"),
        ('{question} Reply {"a": {}} in \\boxed\\{answer}', 'Why {context}? Reply {"a": {}} in \\boxed{answer}'),
    ],
)
def test_a_template_is_filled_once_and_cells_stay_text(own, template, prompt):
    row = {"question": "Why {context}?", "context": "{answer} {{context}} \\1 {% raise %}", "answer": "so"}
    assert prompts(own([row], template)) == [prompt]


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{questoin}", "'questoin' in braces, but .* has no such column"),
        ("{question.__class__}", "no such column"),
        ("{question} {answer}", "tell the model the answer"),
        ("Be brief.", "names no column"),
    ],
)
def test_a_faulty_template_is_refused(own, template, words):
    with pytest.raises(InputError, match=words):
        own(ROWS, template)


@pytest.mark.parametrize(
    "options",
    [
        {"A": "Oslo", "B": "Rome, Italy", "C": ""},
        {"Option 1": "Oslo", "Option 2": "Rome, Italy"},
        {"choices": ["Oslo", "Rome, Italy"]},
        {"options": {"A": "Oslo", "B": "Rome, Italy"}},
        {"options": "Oslo | Rome, Italy"},
        {"options": "a) Oslo\nb) Rome, Italy"},
    ],
)
@pytest.mark.parametrize("name", ["cities.csv", "cities.jsonl"])
def test_options_follow_the_question_unless_the_template_places_them(own, options, name):
    rows = [{"question": "Which?", "answer": "rome, italy"} | options]
    shown = "A. Oslo\nB. Rome, Italy"
    assert prompts(own(rows, None, "choice", name)) == [
        f"Which?\n\n{shown}\n\nAnswer with the letter of the right option."
    ]
    assert prompts(own(rows, "{options}\n{question}", "choice", name)) == [f"{shown}\nWhich?"]


@pytest.mark.parametrize(
    ("row", "name"),
    [
        ({"question": json.dumps(CHAT), "answer": "me"}, "chat.csv"),
        ({"question": CHAT, "answer": "me"}, "chat.csv"),
        ({"input": CHAT, "ideal": ["me"]}, "chat.jsonl"),
        ({"messages": [*CHAT, {"role": "assistant", "content": "me"}]}, "chat.jsonl"),
    ],
)
def test_a_question_may_be_chat_messages(own, row, name):
    (question,) = own([row], name=name).file.questions
    assert (question.earlier, question.text, question.answers) == ((CHAT[0],), "Who's there?", ("me",))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no column is headed `question`"),
        (b"question,answer\n", "no question under the headings"),
        (b"frage,antwort\nWas?,so", "no column is headed `question` .*'frage', 'antwort'"),
        (b"question,reply\nWhy?,so", "no column is headed `answer`"),
        (b"question,answer,expected\nWhy?,so,thus", "'answer' and 'expected' could each be the answer"),
        (b"instruction,input,output\nAdd,1 2,3", "could each be the question"),
        (b"question,answer\nWhy?,so\nWell, why?,so", "line 3: it has 3 cells under 2 headings"),
        (b"question,answer\nWhy?,so\nHow?,", "line 3: it has no answer"),
        (b"question,answer\nWhy?,so\n,so", "line 3: it has no question"),
        (b"id,question,answer\n1,Why?,so\n1,How?,so", "line 3: the id '1' is in line 2 too"),
        ("question,answer\nWhy?,so\nGröße?,so".encode("cp1252"), "line 3: the text is not UTF-8"),
        (b'question,answer\n"[{""role"": ""user""",so', "line 2: the list of messages is broken"),
        (b'question,answer\n"Why?,so\nHow?,so', "line 2: a cell opens a quote"),
        (b'question\tanswer\n"To be\tor\nHow?\tso\nIs it 5"\tno', "line 2: a cell opens a quote"),
        (b'{"question": "Why?", "answer": "so"}\n{"question": "Ho', "line 2: the record is cut off"),
        (b"question,answer,category\n" + b"".join(b"q,a,c%d\n" % at for at in range(201)), "201 categories"),
        (b"question,answer\n" + b"q,a\n" * (MAX_QUESTIONS + 1), "past the limit of 100,000 questions"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_its_place(own, content, words):
    with pytest.raises(InputError, match=f"support.csv.*{words}"):
        own(content)
