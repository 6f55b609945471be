import os
import signal
import threading
import warnings
from collections import Counter
from copy import copy

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from hedgerow import ConformalForestClassifier, HedgerowError, HedgerowWarning
from hedgerow.distributed import predict_frame


@pytest.fixture
def new(make_payments):
    return make_payments(1200, seed=1).rename(index=lambda row: 7 * row).rename_axis("payment")


def notes_of(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work()
    return [str(warning.message) for warning in caught if warning.category is HedgerowWarning]


def test_a_cluster_gives_the_frame_of_one_process(client, model, new):
    alpha = {"fraud": 0.2}
    lazy = predict_frame(model, dd.from_pandas(new, 5), alpha)
    expected = model.predict_frame(new, alpha)
    pd.testing.assert_frame_equal(lazy.compute(), expected, check_exact=True)
    assert lazy.dtypes.equals(expected.dtypes) and lazy.known_divisions


def test_a_worker_killed_midway_changes_nothing(own_client, model, new, tmp_path):
    marker, caller = tmp_path / "killed", os.getpid()

    def die_once(part, partition_info=None):
        if partition_info["number"] == 6 and os.getpid() != caller and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    table = dd.from_pandas(new, 12)
    results = predict_frame(model, table.map_partitions(die_once, meta=table._meta)).compute()
    assert int(marker.read_text()) not in own_client.run(os.getpid).values()
    pd.testing.assert_frame_equal(results, model.predict_frame(new), check_exact=True)


def test_the_model_does_not_travel_with_each_partition(client, model, new, tmp_path):
    log = tmp_path / "arrivals"

    class Tracer:
        def __getstate__(self):
            return True

        def __setstate__(self, state):
            with log.open("a") as file:
                print(os.getpid(), file=file)

    traced = copy(model)
    traced.tracer = Tracer()
    predict_frame(traced, dd.from_pandas(new, 30)).compute()
    arrivals = Counter(map(int, log.read_text().split()))
    # A worker whose task is handed to the other has unpacked the model once in vain.
    assert 1 <= max(arrivals[worker] for worker in client.run(os.getpid).values()) <= 2


def test_workers_start_no_threads_of_ours(client, model, make_payments):
    busy = copy(model).set_params(n_jobs=4)
    predict_frame(busy, dd.from_pandas(make_payments(4000), 2)).compute()
    threads = client.run(lambda: [thread.name for thread in threading.enumerate()])
    assert not [name for names in threads.values() for name in names if name.startswith("hedgerow")]
    assert busy.n_jobs == 4


def test_a_workers_note_reaches_the_caller_without_repeating(client, model, new):
    def score():
        predict_frame(model, dd.from_pandas(new.assign(city="Oslo"), 12)).compute()
        # Notes come by another channel than results. What each worker sends after them arrives after them.
        arrived = threading.Semaphore(0)
        client.subscribe_topic("flushed", lambda event: arrived.release())
        client.get_events("flushed")
        while not arrived.acquire(timeout=0.2):
            client.run(lambda dask_worker: dask_worker.log_event("flushed", True))

    notes = notes_of(score)
    assert 1 <= len(notes) <= 2
    assert all("100 cell(s) hold a category never seen in training: 100 in 'city'" in note for note in notes)


def test_each_kind_of_note_comes_once_from_a_process(make_payments, new):
    table = make_payments(900).assign(shop=lambda rows: np.where(rows.index % 2, "north", "south"))
    model = ConformalForestClassifier(segments="city", random_state=0).fit(table.drop(columns="label"), table["label"])
    new = new.assign(city="Oslo", shop=["north"] * 1199 + ["east"])
    notes = notes_of(lambda: predict_frame(model, dd.from_pandas(new, 6), alpha=0.001).compute())
    topics = ("in 'city'", "in 'shop'", "segment that training did not have", "in every prediction set")
    assert [sum(topic in note for note in notes) for topic in topics] == [1, 1, 1, 1]


@pytest.mark.parametrize("least", [7000, 8393, 10**6], ids=["some rows", "one row", "no rows"])
def test_empty_partitions(model, new, least):
    table = dd.from_pandas(new.reset_index(), 6)
    results = predict_frame(model, table[table["payment"] >= least]).compute()
    expected = model.predict_frame(new.reset_index().query("payment >= @least"))
    pd.testing.assert_frame_equal(results, expected, check_exact=True, check_index_type=False)


def test_kept_columns_come_first_and_never_replace_a_result(model, new):
    new = new.assign(confidence=np.arange(len(new))).set_axis([0] * len(new))
    with pytest.warns(HedgerowWarning, match="written as 'input_confidence'"):
        results = predict_frame(model, dd.from_pandas(new, 3, sort=False), keep=["LABEL", "confidence"]).compute()
    assert list(results.columns[:3]) == ["label", "input_confidence", "prediction"]
    assert results["input_confidence"].tolist() == new["confidence"].tolist()
    assert results["confidence"].tolist() == model.predict_frame(new)["confidence"].tolist()


def test_a_folder_keeps_its_index_and_order(model, new, tmp_path):
    dd.from_pandas(new, 12).to_parquet(tmp_path)
    pd.testing.assert_frame_equal(predict_frame(model, tmp_path).compute(), model.predict_frame(new))


def test_a_pipeline_gets_its_own_columns(make_payments, new):
    table = make_payments(600)
    encoding = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    model = ConformalForestClassifier(make_pipeline(encoding, LogisticRegression()), random_state=0)
    model.fit(table[["city", "amount"]], table["label"])
    pd.testing.assert_frame_equal(predict_frame(model, dd.from_pandas(new, 3)).compute(), model.predict_frame(new))


def test_columns_without_names_go_by_position(model, new):
    new = new.drop(columns="label").set_axis(range(3), axis=1)
    pd.testing.assert_frame_equal(predict_frame(model, dd.from_pandas(new, 3)).compute(), model.predict_frame(new))


def test_mistakes_are_refused_before_any_work(model, new):
    table = dd.from_pandas(new, 3)
    with pytest.raises(HedgerowError, match="'amount' is missing"):
        predict_frame(model, table.drop(columns="amount"))
    with pytest.raises(HedgerowError, match="no label 'theft'"):
        predict_frame(model, table, alpha={"theft": 0.1})
    with pytest.raises(HedgerowError, match="DataFrame from pandas: give a Dask DataFrame"):
        predict_frame(model, new)


def test_a_bad_cell_is_found_by_partition_and_row(model, new):
    amounts = new["amount"].astype(str)
    amounts.iloc[804] = "lots"
    with pytest.raises(HedgerowError, match="Partition 2: In column 'amount', row 5 holds 'lots'"):
        predict_frame(model, dd.from_pandas(new.assign(amount=amounts), 3)).compute()
