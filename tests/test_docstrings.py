"""Each public function explains its parameters and its result, and its example runs."""

import doctest
import inspect

import pytest

import estimator

PUBLIC = {name: getattr(estimator, name) for name in estimator.__all__}
FUNCTIONS = [function for function in PUBLIC.values() if inspect.isfunction(function)]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_public_function_is_explained_and_its_example_holds(function, tmp_path, monkeypatch):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert [name for name in signature.parameters if f"\n    {name}: " not in text] == []
    assert ("Returns:" in text) == (signature.return_annotation is not None)

    monkeypatch.chdir(tmp_path)  # examples write files
    (example,) = doctest.DocTestFinder().find(function, globs=dict(PUBLIC))
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
