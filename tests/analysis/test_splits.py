import numpy as np
import pytest

from hedgerow import HedgerowError
from hedgerow.analysis.splits import random_splits

Y = np.repeat([0, 1], [900, 100])


def test_each_class_is_cut_70_30_twice():
    first, second = random_splits(Y, 2, random_state=0)
    parts = first.growing, first.calibrating, first.test
    assert [np.bincount(Y[part]).tolist() for part in parts] == [[441, 49], [189, 21], [270, 30]]
    assert sorted(np.concatenate(parts)) == list(range(1000))
    assert set(first.test) != set(second.test)
    assert np.array_equal(first.test, random_splits(Y, 2, random_state=0)[0].test)


def test_a_group_stays_in_one_part():
    groups = np.arange(1000) % 40
    (split,) = random_splits(Y, 1, groups=groups, random_state=0)
    assert sum(len(set(groups[part])) for part in (split.growing, split.calibrating, split.test)) == 40


@pytest.mark.parametrize(("most", "sizes"), [(20, [10, 10]), (120, [90, 30])])
def test_sampled_rows_are_even_by_class_and_weigh_what_they_stand_for(most, sizes):
    (whole,) = random_splits(Y, 1, random_state=0)
    split = whole.sampled(Y, most)
    assert np.bincount(Y[split.test]).tolist() == sizes
    assert np.bincount(Y[split.test], split.weights) == pytest.approx([270, 30])
    assert set(split.test) < set(whole.test)
    assert whole.sampled(Y, 300).weights is None


def test_a_sample_for_an_online_run_has_the_natural_mix_although_the_table_is_sorted():
    split = random_splits(Y, 1, random_state=0)[0].sampled(Y, 100, by_class=False)
    assert len(split.test) == 100 and split.weights is None
    assert 3 <= Y[split.test].sum() <= 18


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: random_splits(Y, 0), "repeats=0"),
        (lambda: random_splits(Y, test_share=30), "test_share=30"),
        (lambda: random_splits(Y, groups=[1, 2]), "each of 1000 rows"),
        (lambda: random_splits(Y, groups=Y), "no rows to test on"),
        (lambda: random_splits([0, 0, 1, 1]), "no rows to calibrate on"),
        (lambda: random_splits(Y, 1)[0].sampled(Y, 1), "cannot cover 2 classes"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(HedgerowError, match=words):
        mistake()
