import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from hedgerow.core.errors import HedgerowError
from hedgerow.core.parts import arrays_in
from hedgerow.core.rows import Sample
from hedgerow.encoding.feed import BrokenFeedError, FeedCheck
from hedgerow.encoding.profile import Profile
from hedgerow.encoding.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.core.errors.HedgerowWarning", "error::RuntimeWarning")


def make(rows, seed):
    random = np.random.default_rng(seed)
    yen = random.random(rows) < 0.06
    columns = {
        "amount": random.lognormal(4, 1.5, rows),
        "share": random.uniform(0, 100, rows).round(1),
        "centred": random.normal(size=rows),
        "price": random.lognormal(2, 0.3, rows) * np.where(yen, 150, 1),
        "balance": random.exponential(500, rows) * (random.random(rows) < 0.7),
        "test": np.where(random.random(rows) < 0.3, np.nan, random.normal(9, 1, rows)),
        "flag": random.integers(0, 2, rows),
        "city": random.choice(["Paris", "Lyon", "Nice"], rows),
        "month": np.repeat([f"month {seed}-{month}" for month in range(10)], rows // 10),
    }
    return pl.DataFrame(columns)


def profile_of(schema, table):
    return Profile.learn(schema, Sample(schema.rows(table), np.zeros(len(table), int), 1))


TRAIN, NEW = make(3000, 0), make(20_000, 1)
SCHEMA = Schema.learn(TRAIN)
PROFILE = profile_of(SCHEMA, TRAIN)


def refused(table, batch_rows=10**6, **options):
    """The column that is found broken, or None."""
    check = FeedCheck(SCHEMA, PROFILE, **options)
    for batch in table.iter_slices(batch_rows):
        check.add(SCHEMA.encode(batch))
    try:
        check.finish()
    except BrokenFeedError as error:
        return pickle.loads(pickle.dumps(error)).column
    return None


@pytest.mark.parametrize("column", ["amount", "share", "centred", "balance", "test"])
@pytest.mark.parametrize("factor", [100, 1000, 0.01, 0, np.nan])
def test_a_rescaled_blank_or_zero_column_is_found(column, factor):
    broken = NEW[:500].with_columns(pl.col(column) * factor)
    assert refused(broken) == refused(broken, 50) == column


def test_a_break_in_the_last_rows_of_a_batch_is_found():
    assert refused(pl.concat([NEW[:4000], NEW[:120].with_columns(pl.col("share") * 100)])) == "share"


def test_renamed_categories_are_found_in_any_order_but_not_among_segments():
    renamed = NEW[:300].with_columns(pl.col("city").str.to_uppercase())
    assert refused(renamed) == refused(renamed.sort("city")[:280]) == "city"
    assert refused(renamed.with_columns(city=0)) == "city"
    assert refused(renamed, segments=[SCHEMA.feature_of("city")]) is None


@pytest.mark.parametrize("column", TRAIN.columns)
def test_a_sorted_table_is_sound_in_batches_of_any_size(column):
    assert refused(NEW.sort(column)) is refused(NEW.sort(column), 150) is None


@pytest.mark.parametrize(
    "segment", [pl.col("price") > 200, pl.col("balance") == 0, pl.col("test").is_nan(), pl.col("flag") == 0]
)
def test_a_batch_from_one_segment_is_sound(segment):
    assert refused(NEW.filter(segment)[:200]) is None


def test_only_columns_that_move_the_answers_count():
    def answers(matrix):
        return np.clip(matrix[:, [1]] / 100, 0, 1)

    broken = NEW[:300].with_columns(pl.col("amount") * 1000)
    assert refused(broken, answers=answers) is None
    assert refused(broken, answers=answers, required=[0]) == "amount"
    assert refused(broken.with_columns(pl.col("share") * 1000), answers=answers) == "share"


def test_a_profile_holds_no_measurement_and_no_id():
    table = TRAIN.select("amount", "centred", id=pl.format("c{}", pl.int_range(pl.len())))
    schema = Schema.learn(table)
    held = np.concatenate([array.ravel() for array in arrays_in(profile_of(schema, table))])
    assert not np.isin(np.abs(schema.encode(table)), np.abs(held)).any()


def test_a_damaged_profile_is_refused():
    PROFILE.check(TRAIN.width)
    for change in ({"sizes": PROFILE.sizes[1:]}, {"blank": PROFILE.blank + 1}, {"rows": 0}):
        with pytest.raises(HedgerowError):
            replace(PROFILE, **change).check(TRAIN.width)
