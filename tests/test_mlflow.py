"""A model that MLflow's own server runs on this machine's loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hedgerow import ConformalForestClassifier, HedgerowError, fix_policy, reasons, triage
from hedgerow.cli.running import run
from tests.estimators.examples import claims
from tests.regression.examples import fitted, uneven

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


@pytest.fixture(scope="module")
def model():
    model = ConformalForestClassifier(random_state=0).fit(*claims((500, 100)))
    return fix_policy(model, triage(model, claims((500, 100), 1)[0], budget=0.2))


@pytest.fixture(scope="module")
def post(model, tmp_path_factory):
    """Send JSON to a running server, and get the status and the answer."""
    folder = tmp_path_factory.mktemp("served")
    model.save(folder / "model")
    assert run(["export", str(folder / "model"), "-o", str(folder / "served"), "--reasons", "2"]) == 0
    assert not [path for path in folder.rglob("*") if path.suffix in (".pkl", ".pickle")]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def request(method, path, body=None):
        with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            return (response := connection.getresponse()).status, response.read().decode()

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        "served",
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    server = subprocess.Popen(command, cwd=folder, env=os.environ | {"PATH": path}, start_new_session=True)
    try:
        for _ in range(1200):
            assert server.poll() is None, "the server has stopped"
            with suppress(ConnectionError):
                if request("GET", "/ping")[0] == 200:
                    break
            time.sleep(0.1)
        yield lambda body: request("POST", "/invocations", json.dumps(body))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def records(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


@pytest.mark.parametrize("form", ["dataframe_records", "inputs"])
@pytest.mark.parametrize("rows", [1, 60])
def test_the_server_gives_the_librarys_answers_for_raw_rows(model, post, form, rows):
    X = claims((50, 20), 2)[0][:rows]
    status, answer = post({form: records(X)})
    assert status == 200, answer
    served = pd.DataFrame(json.loads(answer)["predictions"])
    np.testing.assert_array_equal(served[["p_fraud", "p_ok"]], model.predict_p(X))
    assert served["prediction_set"].tolist() == model.predict_frame(X)["prediction_set"].tolist()
    assert served["decision"].tolist() == triage(model, X).decisions.tolist()
    np.testing.assert_array_equal(served["effect_2"], reasons(model, X, 2)["effect_2"])
    assert served["reason_1"].fillna("").tolist() == reasons(model, X, 2)["reason_1"].fillna("").tolist()


def test_bad_rows_get_a_clear_error_and_the_server_lives_on(post):
    good = {"amount paid": 1.5, "age": None, "city": "Oslo"}
    for row, said in ((good | {"amount paid": "lots"}, "'lots'"), ({"age": 3, "city": "Oslo"}, "amount paid")):
        status, answer = post({"dataframe_records": [row]})
        assert status == 400 and said in json.loads(answer)["message"] and "Traceback" not in answer
    status, answer = post({"dataframe_records": [good | {"amount paid": 1e6, "city": "Atlantis"}]})
    assert status == 200 and json.loads(answer, parse_constant=pytest.fail)["predictions"][0]["decision"] != "accept"


def test_a_regressor_is_logged_and_loaded_and_nothing_is_overwritten(tmp_path, monkeypatch):
    import mlflow

    from hedgerow.mlflow import log_model, save_model

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/runs.db")
    X, y = uneven()
    with mlflow.start_run():
        logged = log_model(regressor := fitted(X, y))
    served = mlflow.pyfunc.load_model(logged.model_uri).predict(X[:5])
    np.testing.assert_array_equal(served[["lower", "upper"]], regressor.predict_interval(X[:5]))
    assert "reason_3" in served
    with pytest.raises(HedgerowError, match="not an empty folder"):
        save_model(regressor, tmp_path)
