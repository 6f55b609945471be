"""Every forest, measure, scheme and pool either works, or is refused at ``fit`` with a way out that works."""

import re

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from hedgerow import HedgerowError, LocalClusters, RandomForest
from hedgerow.conformal.measures import MEASURES
from hedgerow.conformal.measures.base import VoteMeasure
from hedgerow.conformal.schemes import SCHEMES
from tests.estimators.examples import assert_well_formed, blobs, fitted

X, Y = blobs((48, 24, 12), gap=6)
CENTRES = 6.0 * np.arange(3).repeat(3).reshape(3, 3)
HELD_OUT = {"auto", "proven", "split", "cross", "blocks"}
# Each forest, and the schemes that it supports.
FORESTS = {
    "default": (None, set(SCHEMES)),
    "plain": (RandomForest(20), set(SCHEMES)),
    "balanced": (RandomForest(20, balanced=True), set(SCHEMES)),
    "local clusters": (LocalClusters(2, forest=RandomForest(20)), HELD_OUT | {"local"}),
    "other trees": (ExtraTreesClassifier(4, min_samples_leaf=2), HELD_OUT),
    "no trees": (LogisticRegression(), HELD_OUT),
    "frozen": (
        FrozenEstimator(RandomForest(20, random_state=0).fit(*blobs((40, 20, 9), 1, 6))),
        {"auto", "proven", "split"},
    ),
}


def assert_works(settings):
    model = fitted(X, Y, folds=2, **settings)
    result = model.assess(CENTRES)
    assert_well_formed(result.p, 3, 3)
    np.testing.assert_array_equal(model.predict_p(CENTRES[2:]), result.p[2:])
    assert np.diag(result.p).mean() > result.p.mean()
    smoothed = model.set_params(smoothing=True).predict_p(CENTRES)
    assert ((smoothed > 0) & (smoothed < result.p)).all()
    assert all(
        (promise.bound is None) == (promise.scheme in ("local", "blocks")) for promise in model.guarantees_.values()
    )


@pytest.mark.parametrize("conditional", ["class", "marginal"])
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("name", FORESTS)
def test_a_combination_works_or_names_one_that_does(name, measure, scheme, conditional):
    forest, supported = FORESTS[name]
    settings = {"forest": forest, "measure": measure, "calibration": scheme, "conditional": conditional}
    alone = issubclass(MEASURES[measure], VoteMeasure)
    if scheme in supported and (scheme != "oob" or alone) and (name != "no trees" or (alone and measure != "rfP")):
        assert_works(settings)
        return
    with pytest.raises(HedgerowError) as refusal:
        fitted(X, Y, **settings)
    if "use the default measure" in str(refusal.value):
        assert_works(settings | {"measure": "probability"})
        return
    option, values = re.search(r"; use (\w+)=(.*)", str(refusal.value)).groups()
    named = re.findall(r"'(\w+)'", values)
    assert option == "measure" or set(named) <= supported
    assert_works(settings | {option: named[-1]} | ({"measure": "probability"} if name == "no trees" else {}))
