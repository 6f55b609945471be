from contextlib import contextmanager

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from hedgerow import ConformalForestClassifier

# For a busy machine.
PATIENT = {"distributed.comm.timeouts.connect": "300s"}


@pytest.fixture(scope="session")
def start_cluster():
    """Start two worker processes. The client is not Dask's default, so other tests keep the threaded scheduler."""

    @contextmanager
    def start(memory_limit=None):
        with (
            dask.config.set(PATIENT),
            LocalCluster(
                n_workers=2,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=memory_limit,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client

    return start


@pytest.fixture(scope="session")
def shared_client(start_cluster):
    with start_cluster() as client:
        yield client


@pytest.fixture
def client(shared_client):
    """The shared cluster, as Dask's scheduler for this test."""
    with dask.config.set(scheduler=shared_client):
        yield shared_client


@pytest.fixture
def own_client(start_cluster):
    """A cluster for a test that kills a worker."""
    with start_cluster() as client, dask.config.set(scheduler=client):
        yield client


@pytest.fixture(scope="session")
def make_payments():
    """Make a table with two numbers, gaps, a city, and a label that is "fraud" in about a tenth of the rows."""

    def make(rows, seed=0):
        random = np.random.default_rng(seed)
        fraud = random.random(rows) < 0.1
        columns = {
            "amount": random.normal(size=rows) + 2 * fraud,
            "age": np.where(random.random(rows) < 0.05, np.nan, random.integers(18, 80, rows)),
            "city": random.choice(["Paris", "Lyon", "Nice"], rows),
            "label": np.where(fraud, "fraud", "ok"),
        }
        return pd.DataFrame(columns)

    return make


@pytest.fixture(scope="session")
def model(make_payments):
    table = make_payments(800)
    return ConformalForestClassifier(smoothing=True, random_state=0).fit(table.drop(columns="label"), table["label"])
