"""A message names its remedy as each surface calls it, and nothing else in it is reworded."""

import pickle

import pytest
import yaml

from estimator import InputError, Notice
from estimator.messages import IN_LIBRARY, Message, Option, worded
from leaderboard.common.display import IN_API, IN_TERMINAL, ON_PAGE
from tests.support.runs import plausible_scores


@pytest.mark.parametrize("names", [IN_API, IN_TERMINAL, ON_PAGE])
def test_each_surface_names_every_option(names):
    assert names.keys() == IN_LIBRARY.keys()


def test_an_option_survives_being_quoted_in_another_message():
    error = InputError(Message("Undo it with ", Option("undo_interleave", 8), "."))
    notice = pickle.loads(pickle.dumps(Notice("skipped", Message("{a}.csv: ", error))))
    assert notice.message == "{a}.csv: Undo it with `undo_interleave(scores, 8)`, or --undo-interleave 8."
    assert worded(notice.message, ON_PAGE) == "{a}.csv: Undo it with the button Undo the 8-process interleave."
    assert "with --undo-interleave 8." in yaml.safe_dump(notice.to_dict(IN_TERMINAL))


def test_a_users_text_that_reads_like_an_option_stays_as_it_is(run, tmp_path):
    path = tmp_path / "the argument `suite`.json"
    path.write_text(str(plausible_scores("arc").tolist()))
    said = run("score", path, status=2).err
    assert f"{path}: nothing says" in said and "Choose one with --benchmark" in said
    assert path.name in run("score", path, "--benchmark", "arc", "--label", path.name).out
