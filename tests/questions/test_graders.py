"""What each grader forgives, and what it does not."""

import csv

import pytest

from estimator import InputError
from estimator.question_files.graders import GRADERS
from estimator.question_files.reading import read_question_file

CITIES = ["London", "Paris", "Paris, Texas", "Rome"]


@pytest.fixture
def keyed(tmp_path):
    def read(grader, answers, options=None):
        rows = [[f"Question {at}?", answer, *(options or ())] for at, answer in enumerate(answers)]
        with (path := tmp_path / "own.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["question", "answer", *"ABCDEFGHIJ"[: len(options or ())]], *rows])
        return GRADERS[grader].keyed(read_question_file(path, has_template=False).questions)

    return read


@pytest.mark.parametrize(
    ("grader", "answer", "right", "wrong"),
    [
        ("exact", "Paris", ["paris", " Paris.\n", "**Paris**", '"Paris"', "Answer: Paris", "The answer is Paris."],
         ["Paris, France", "not Paris", "Pari", ""]),
        ("exact", "5", ["5.", "5.0", "The answer is: 5"], ["-5", ".5", "55", "5.5", "Answer: -5"]),
        ("exact", "C", ["c"], ["C++", "C#"]),
        ("exact", "don't", ["Don’t!"], ["dont"]),
        ("exact", "[1, 2]", ["[1,  2]"], ["1", "2"]),
        ("contains", "30 days", ["Within **30  Days**.", "30\ndays"], ["130 days", "1.30 days", "30 daysx", ""]),
        ("contains", "4", ["It is 4.", "(4)", "$4", "4.0 in all"], ["42", "4.5", "1,400", "-4", "0.4", "B4", "3,4"]),
        ("contains", "1,000", ["1000 units", "1,000"], ["21,000", "1,000,000"]),
        ("contains", "no", ["No, never."], ["I know", "nothing"]),
        ("contains", "can", ["You can."], ["You can't.", "You cannot."]),
        ("contains", "C", ["Use C."], ["Use C++.", "Use C#."]),
        ("contains", "東京", ["首都は東京です"], ["京都です"]),
        ("contains", "a.b*", ["so A.B* it is"], ["axbbb"]),
        ("number", "1,250", ["1250", "$1,250.00", "First 3, then 1 250.", "The answer is 1250, for 2 days", "1.25e3"],
         ["1.250", "-1250", "1250 or 7", "none"]),
        ("number", "0.5", ["1/2", ".5", r"\boxed{\frac{1}{2}}", "0,5", "½"], ["5", "0.54", "2"]),
        ("number", "5", ["five", "5.0", "**5** of 9"], [".5", "twenty-five", "1/5", "five or six", "5 million"]),
        ("number", "3.14", ["3.14159"], ["3.1", "3.149"]),
        ("number", "-$3", ["-3", "−3", "It is -$3."], ["3", "5-3"]),
        *(("number", cell, ["–3.5"], ["3.5", "2–3.5"]) for cell in ("(3.50)", "$(3.5)", "($3.5)", "3.5-", "–3.5")),
        ("number", "12 %", ["12%", "12 percent"], ["120"]),
        ("number", "10000000001", ["10,000,000,001"], ["10000000002"]),
        ("regex", r"^\d{3}-\w+$", ["123-ABC\n"], ["x123-abc", ""]),
        ("regex", "refund.*bank", ["A Refund goes\nto your bank"], ["bank refund"]),
    ],
)  # fmt: skip
def test_a_grader_forgives_the_form_and_not_the_content(keyed, grader, answer, right, wrong):
    (question,) = keyed(grader, [answer])
    assert [reply for reply in right + wrong if GRADERS[grader].grade(reply, question).is_right] == right


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *((reply, "B") for reply in ("B", "b", "(B)", "B. Paris", "b) Paris", "**B**", "Option B", "paris.")),
        *((reply, "B") for reply in ("The answer is B.", "A good guess is B", "It is Paris.", r"\boxed{\text{B}}")),
        ("A is wrong, and C too.\nAnswer: B", "B"),
        ("The correct answer is:\n\nB. Paris\n\nA. London is wrong.", "B"),
        ("The answer is b", "B"),
        ("I think it is Paris, Texas.", "C"),
        ("A", "A"),
        *((reply, None) for reply in ("A or B", "A, B", "A. London\nB. Paris", "London or Rome", "E", "A city.", "")),
    ],
)
def test_choice_takes_the_one_option_that_a_reply_names(keyed, reply, letter):
    (question,) = keyed("choice", ["B"], CITIES)
    assert GRADERS["choice"].grade(reply, question) == (letter == "B", letter)


@pytest.mark.parametrize(
    "answers", [["a", "(D)"], ["london", "Rome"], ["0", "3"], ["1", "4"], ["A. London", "Rome"], ["0.0", "3.0"]]
)
def test_an_option_is_named_by_its_letter_its_text_or_its_number(keyed, answers):
    assert [question.answers for question in keyed("choice", answers, CITIES)] == [("A",), ("D",)]


def test_without_options_the_answers_are_the_labels_and_a_reply_must_name_one(keyed):
    question = keyed("choice", ["Urgent", "not urgent"] * 2)[0]
    replies = ["URGENT!", "Not urgent.", "Urgent. Some would say not urgent.", "Urgent or not urgent"]
    assert [GRADERS["choice"].grade(reply, question).is_right for reply in replies] == [True, False, True, False]


def test_a_column_with_decimal_commas_is_read_so_throughout(keyed):
    assert [each.answers for each in keyed("number", ["3,5", "1,250", "2.000"])] == [("3.5",), ("1.25",), ("2000",)]


@pytest.mark.parametrize(
    ("grader", "answers", "options", "words"),
    [
        ("number", ["4", "four or 5 or 6"], None, "line 3: the answer 'four or 5 or 6' is not one number"),
        ("number", ["2024-01-05"], None, "is not one number"),
        ("number", ["<5"], None, "is not one number"),
        ("regex", ["ok", "(open"], None, "line 3: .* no usable regular expression"),
        ("regex", ["yes|"], None, "every reply would match"),
        ("choice", ["B", "Oslo"], CITIES, "line 3: the answer 'Oslo' is none of its 4 options"),
        ("choice", ["1", "2"], CITIES, "from 0 or from 1"),
        ("choice", ["one thing", "another", "a third"], None, "has no options"),
    ],
)
def test_an_answer_that_does_not_fit_its_grader_is_refused_with_its_line(keyed, grader, answers, options, words):
    with pytest.raises(InputError, match=words):
        keyed(grader, answers, options)
