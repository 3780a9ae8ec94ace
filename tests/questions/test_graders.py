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
        ("contains", "30天", ["是**30**天内", "30 天"], ["130天"]),
        ("exact", "東京", ["東京。"], ["東京都"]),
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
        ("number", "25%", ["0.25", "25", "25 percent"], ["0.25%", "2500%"]),
        ("number", "0.25", ["25%"], ["25"]),
        ("number", "19.90", ["19.899", "19.9"], ["19.94"]),
        ("number", "0.01", ["0.010"], ["0.014"]),
        ("number", "$1.2M", ["1.2 million", "$1.2m", "1,200,000", "12,00,000"], ["$1.20", "1.2 m"]),
        ("number", "5k", ["5000", "five thousand"], ["5", "5 kg"]),
        ("number", "12", ["12 m^2", "12 m2", "12 m²", r"$12 \text{ cm}^2$", "12 g of CO2", "It is 12 [1].",
                          "Answer:\n1. take 3\n2. add 9\nSo 12", "12 (that is 3 x 4)", "12 out of 20", "12, not 5",
                          "12. That is all.", "20 minus 8 is 12", "It is a dozen (about 12)"],
         ["The answer is not 12", "negative 12", "minus twelve"]),
        ("number", "100", ["10²", "10^2", "one hundred"], ["10", "102"]),
        ("number", "1", ["One.", "Just one"], ["I cannot answer this one.", "No one knows", "one of them"]),
        ("number", "25", ["twenty-five"], ["twenty", "five"]),
        ("exact", '{"a": 1}', ['{"a":1}', '```json\n{"a": 1}\n```'], ['{"a": 11}']),
        ("exact", "1000", ["1 000", "1'000"], ["100 0"]),
        *(("exact", code, [code, f"`{code}`"], [other])
          for code, other in (("2**3", "23"), ("10²", "102"), ("__a__", "a"), ("*.txt", ".txt"), ("cd ..", "cd"))),
        ("contains", "10 kg", ["10kg", "up to *10* kg"], ["110 kg"]),
        ("contains", "refundable", ["Not cheap, but refundable.", "It is not only refundable", "Not? Refundable."],
         ["It is not refundable.", "It isn’t **refundable**", "It is no longer refundable", "It cannot be refundable"]),
        ("contains", "30 days", ["No more than 30 days", "Not 30 days? Yes, 30 days."], ["14 days, not 30 days"]),
        ("contains", "not covered", ["It is not covered."], ["It is covered."]),
        ("number", "30", ["You have 30 days, see section 4.", "See page 30."], ["You have 14 days, per clause 30."]),
        ("contains", "50%", ["50 %"], ["150%"]),
        ("contains", "$5.50", ["$5.5"], ["$5.55"]),
        ("contains", "$5", ["$5.00"], ["$5.50"]),
        ("contains", "3.10", ["Python 3.10"], ["Python 3.1"]),
        ("contains", "e-mail", ["by e\u2011mail"], []),
        ("contains", "refundable", ["It is refundable."], ["non-refundable"]),
        ("contains", "500", ["500 of them"], ["1 500", "1/500", "500:1"]),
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
        *((reply, "B") for reply in ("Option A is incorrect; it is Paris.", "A is wrong. B is right.", "答案是B。")),
        *((reply, "B") for reply in ("Not A. It is Paris.", "Paris, not London", "Paris, at 20 °C", "B over A")),
        ("The answer is B. Note the answer is not A.", "B"),
        ("The correct answer is Paris. Plan D failed.", "B"),
        ("A is a city in England, so B is correct.", "B"),
        ("**B. Paris**\n\nA. London is in England.\nD. Rome is in Italy.", "B"),
        ("B\n\nWhy not:\nA. no\nC. no", "B"),
        ("A. London\n\nThe others:\nB. Paris is in France.", "A"),
        ("A. London\nB. Paris is wrong.", "A"),
        *((reply, None) for reply in ("The answer isn't A", "It is not Paris.", "A\nB\nC\nD", "London, Rome")),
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


def test_a_letter_in_an_options_text_is_no_letter(keyed):
    (question,) = keyed("choice", ["A"], ["Vitamin C", "Vitamin D", "Iron"])
    assert GRADERS["choice"].grade("It is vitamin C.", question) == (True, "A")


@pytest.mark.parametrize("answers", [["yes", "no"], ["Y", "N"], ["T", "F"], ["TRUE", "FALSE"]])
def test_yes_and_no_have_several_spellings_and_no_before_a_noun_is_none(keyed, answers):
    taken = dict.fromkeys(("Yes, there is no fee.", "There is no doubt about it. Yes.", "True", "Y"), "yes")
    taken |= dict.fromkeys(("No.", "No it is not", "That is false."), "no") | {"I have no idea.": None}
    question = keyed("choice", answers)[0]
    assert {reply: GRADERS["choice"].grade(reply, question) for reply in taken} == {
        reply: (label == "yes", label) for reply, label in taken.items()
    }


def test_a_label_that_is_denied_is_not_chosen(keyed):
    assert GRADERS["choice"].grade("This is not spam", keyed("choice", ["spam", "ham"])[0]) == (False, None)


def test_a_column_with_decimal_commas_is_read_so_throughout(keyed):
    assert [each.answers for each in keyed("number", ["3,5", "1,250", "2.000"])] == [("3.5",), ("1.250",), ("2000",)]


@pytest.mark.parametrize(
    ("grader", "answers", "options", "words"),
    [
        ("number", ["4", "four or 5 or 6"], None, "line 3: the answer 'four or 5 or 6' is not one number"),
        ("number", ["2024-01-05"], None, "is not one number"),
        *(("number", [cell], None, "is not one number") for cell in ("<5", "1.2M", "2π", "√2")),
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
