"""Every tool takes a pipeline that ends in the classifier."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from hedgerow.analysis.drift import Monitor
from hedgerow.analysis.explain import explain
from hedgerow.analysis.labelling import recalibrate, suggest
from hedgerow.analysis.online import predict_online
from hedgerow.analysis.probabilities import Probabilities
from hedgerow.analysis.proximity import proximity_map
from hedgerow.analysis.shortlist import shortlist
from hedgerow.analysis.triage import triage
from hedgerow.metrics.evaluation import evaluate
from tests.analysis.worlds import draw
from tests.estimators.examples import small_model

(X, Y), (NEW, TRUTH) = draw(0, 900), draw(1, 400)
TOOLS = {
    "evaluate": lambda model, f: evaluate(model, f(NEW), TRUTH).to_dict(),
    "triage": lambda model, f: triage(model, f(NEW), budget=0.1).decisions.tolist(),
    "shortlist": lambda model, f: shortlist(model, f(NEW)).q_values.tolist(),
    "suggest": lambda model, f: suggest(model, f(NEW), 5).tolist(),
    "probabilities": lambda model, f: Probabilities.calibrate(model).predict(f(NEW)).tolist(),
    "monitor": lambda model, f: Monitor(model).update(f(NEW), TRUTH).watches,
    "explain": lambda model, f: explain(model, f(NEW[:1]), f(X), Y),
    "map": lambda model, f: proximity_map(model, f(X), Y, most_rows=20).points.tolist(),
    "online": lambda model, f: predict_online(model, f(NEW[:5]), TRUTH[:5]).prediction.p.tolist(),
    "recalibrate": lambda model, f: evaluate(recalibrate(model, f(NEW), TRUTH), f(X), Y).to_dict(),
}


@pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
@pytest.mark.parametrize("tool", TOOLS)
def test_the_result_is_that_for_the_transformed_table(tool):
    pipeline = make_pipeline(FunctionTransformer(np.negative), "passthrough", small_model()).fit(X, Y)
    assert TOOLS[tool](pipeline, np.positive) == TOOLS[tool](pipeline[-1], np.negative)
