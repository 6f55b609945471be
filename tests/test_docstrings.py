"""``help()`` must be enough for every public name."""

import doctest
import inspect
import re

import matplotlib as mpl
import pytest

import hedgerow
from hedgerow import distributed, metrics, plots

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (hedgerow, metrics, plots, distributed)
    for name in module.__all__
    if callable(getattr(module, name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_parameters_have_types_and_results_are_described(name):
    item = PUBLIC[name]
    text = inspect.cleandoc(item.__doc__)
    typed = {each for names in re.findall(r"^([\w, *]+) : \S", text, re.MULTILINE) for each in names.split(", ")}
    if inspect.isfunction(item) or hasattr(item, "get_params"):
        assert set(inspect.signature(item).parameters) <= typed
    if inspect.isfunction(item) and inspect.signature(item).return_annotation is not None:
        assert re.search(r"^(Returns|Yields)\n-+$", text, re.MULTILINE)


@pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mpl.use("Agg")
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
