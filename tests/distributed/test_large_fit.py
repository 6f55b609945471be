import os

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from hedgerow import ConformalForestClassifier
from hedgerow.distributed import fit

WORKER_BYTES = 700 * 10**6
PARTITIONS, ROWS, COLUMNS, RARE_SHARE = 80, 125_000, 20, 0.0005


def test_a_table_larger_than_all_workers_memory_keeps_the_bound_in_each_class(start_cluster):
    def rows_at(time, rare, random):
        """Both classes drift with time, so a sample from only some partitions would break the bound."""
        values = random.random((COLUMNS, len(rare)))
        values[0] += 0.5 * rare + time
        return pd.DataFrame({f"x{column}": cells for column, cells in enumerate(values)} | {"label": rare})

    def partition(number):
        random = np.random.default_rng([0, number])
        return rows_at(number / PARTITIONS, random.random(ROWS) < RARE_SHARE, random)

    first = partition(0)
    assert first.memory_usage().sum() * PARTITIONS > 2 * WORKER_BYTES
    table = dd.from_map(partition, range(PARTITIONS), meta=first[:0])
    alpha = 0.1
    with start_cluster(WORKER_BYTES) as client, dask.config.set(scheduler=client):
        workers = client.run(os.getpid)
        assert set(client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()) == {WORKER_BYTES}
        model = fit(
            ConformalForestClassifier(alpha=alpha, time=False, random_state=0), table, "label", rows_per_class=10_000
        )
        assert client.run(os.getpid) == workers

    assert model.class_counts_.sum() == PARTITIONS * ROWS
    random, tested = np.random.default_rng(1), 20_000
    for code, rare in enumerate(model.classes_.tolist()):
        fresh = rows_at(random.integers(PARTITIONS, size=tested) / PARTITIONS, np.full(tested, rare), random)
        sets = model.predict_set(fresh)
        noise = np.sqrt(alpha * (1 - alpha) * (1 / tested + 1 / model.guarantees_[rare].calibration_rows))
        assert abs(1 - sets[:, code].mean() - alpha) < 4.5 * noise
        assert sets[:, 1 - code].mean() < 0.75
