import numpy as np
import pytest

from hedgerow.core.errors import HedgerowWarning
from hedgerow.encoding.schema import Schema

random = np.random.default_rng(0)
SAMPLE = random.permutation(10_000)[:1000]


def learn(name, values, **options):
    other = np.linspace(0, 1, len(values))
    return Schema.learn(np.column_stack([values, other]) if name is None else {name: values, "b": other}, **options)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", [907, 3, 3, 55]),
        ("column 1", ["1", "2", "3"]),
        ("index", [907, 3, 55]),
        ("index", np.tile(np.arange(300), 3)),
        ("claim", np.arange(1, 61)),
        ("claim", random.permutation(500)[:300] + 70_000),
        ("claim_id", SAMPLE + 70_000),
        (None, np.arange(60)),
        (None, SAMPLE),
    ],
)
def test_row_numbers_are_left_out(name, values):
    with pytest.warns(HedgerowWarning, match="only number the rows"):
        assert learn(name, values).used == [1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("amount", SAMPLE),
        (None, np.unique(random.lognormal(11, 1, 1000).round())),
        (None, np.arange(18, 91)),
        (None, np.sort(random.integers(18, 91, 1000))),
        (None, np.arange(1000) * 5),
        ("index", random.integers(0, 12, 100)),
        ("index", np.arange(100) / 3),
        ("column 1", ["2024-01-01", "2024-01-02"]),
    ],
)
def test_real_features_stay(name, values):
    assert len(learn(name, values).used) == 2


def test_row_numbers_stay_if_they_are_asked_for_or_alone():
    assert len(learn("index", np.arange(60), keep=["index"]).used) == 2
    with pytest.warns(HedgerowWarning, match="like an id"):
        assert len(learn("index", np.arange(60), unused=["b"]).used) == 1
    with pytest.warns(HedgerowWarning, match="like an id"):
        assert len(learn("index", np.arange(60), strict=False, frozen=True).used) == 2
